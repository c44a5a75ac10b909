"""`printf` (OpenCL C 6.12.13), reduced to scalar conversions with no length modifiers."""

from __future__ import annotations

import re

from clhls.frontend import tree
from clhls.frontend.check import conversions
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, nodes
from clhls.frontend.problems import Invalid
from clhls.frontend.types import DOUBLE, FLOAT, INT, UINT, Float, Int, Number, Pointer, shaped_like
from clhls.ir.nodes import Print, const

_CONVERSION = re.compile(
    r"%(?P<style>[-+ #0]*[0-9]{0,3}(?:\.[0-9]{0,3})?)(?:v(?P<lanes>2|3|4|8|16))?"
    r"(?P<length>hh|hl|h|ll|l|z)?(?P<letter>[diouxXcfFeEgGaAsp%])?"
)
_LENGTH_BITS = {"hh": 8, "h": 16, "l": 64, "ll": 64}


def _text(expr: tree.Expr, subject: str) -> str:
    while isinstance(expr, tree.Convert):
        expr = expr.operand
    match expr:
        case tree.AddressOf(target=tree.Name(variable=tree.Variable(contents=bytes(contents)))):
            return contents.partition(b"\0")[0].decode(errors="replace")
    raise Invalid(expr.span, f"{subject} must be a string literal")


def _operand(site: Site, match: re.Match[str], given: tree.Expr) -> tree.Expr:
    """The argument, converted to what the conversion prints."""
    type, letter = given.type, match["letter"]
    if isinstance(type, Pointer) and letter in "pxXud":
        return conversions.to(given, UINT)
    lane = type.lane
    if not isinstance(lane, Number) or type.scalar_count != int(match["lanes"] or 1):
        raise Invalid(given.span, f"'{match.group()}' cannot print '{type}'")
    wanted: Number
    if letter in "fFeEgGaA":
        wanted = DOUBLE if lane.bits == 64 else FLOAT
    else:
        unmarked = lane.bits if match["lanes"] else 32
        wanted = Int(_LENGTH_BITS.get(match["length"], unmarked), letter in "di")
    if isinstance(lane, Float) != isinstance(wanted, Float):
        message = f"'{match.group()}' is given '{type}', which is converted for it"
        site.cx.problems.warn(given.span, message)
    return conversions.to(given, shaped_like(type, wanted))


def _printf(site: Site) -> tree.Expr:
    if not site.arguments:
        raise Invalid(site.span, "'printf' needs a format")
    first, *rest = site.arguments
    remaining, operands = iter(rest), []

    def reduced(match: re.Match[str]) -> str:
        letter, style = match["letter"], match["style"]
        if letter is None:
            shown = match.string[match.start() : match.end() + 1]
            raise Invalid(first.span, f"the format has an invalid conversion, {shown!r}")
        if letter == "%":
            return "%%"
        if (given := next(remaining, None)) is None:
            raise Invalid(first.span, f"there is no argument for '{match.group()}'")
        if letter == "s":
            return (f"%{style}s" % _text(given, "the argument of '%s'")).replace("%", "%%")
        operands.append(_operand(site, match, given))
        one = "0x%x" if letter == "p" else f"%{style}{letter}"
        return ",".join([one] * int(match["lanes"] or 1))

    format = _CONVERSION.sub(reduced, _text(first, "the format of 'printf'"))
    count = len(operands)
    site.arguments = [*operands, *remaining]
    if len(site.arguments) > count:
        site.cx.problems.warn(site.arguments[count].span, "the format does not use this argument")

    def emit(cx: Lowering, given: list[Value]) -> Value:
        if not cx.flow.dead:
            printed = [x for value in given[:count] for x in nodes(value)]
            cx.b.append(Print(args=[cx.flow.pred, *printed], format=format))
        return [const(32, 0)]

    return site.effect(INT, emit)


def handlers() -> dict[str, Handler]:
    return {"printf": _printf}
