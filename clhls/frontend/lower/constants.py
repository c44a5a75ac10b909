"""Evaluates constant expressions, by lowering them: the builder folds what it can."""

from __future__ import annotations

from clhls.frontend import limits, tree
from clhls.frontend.lower import expressions, values
from clhls.frontend.lower.objects import Objects
from clhls.frontend.lower.state import Budget, Lowering, NotConstant
from clhls.frontend.types import Int, Type
from clhls.ir.nodes import Const
from clhls.ir.opcodes import FloatMode


def _evaluator() -> Lowering:
    """Its budget is enough for any table that is written out in the source."""
    return Lowering(FloatMode(), Objects(), Budget(2 * limits.TOKENS))


def integer(expr: tree.Expr) -> int | None:
    """The value of an integer constant expression."""
    if not isinstance(expr.type, Int):
        return None
    data = image(expr.type, tree.Initialiser([(0, expr)]))
    return None if data is None else int.from_bytes(data, "little", signed=expr.type.signed)


def image(type: Type, initialiser: tree.Initialiser) -> bytes | None:
    """The bytes of an object, if they are all known."""
    if type.has_pointers:
        return None
    cx = _evaluator()
    data = bytearray(type.size_bytes)
    for offset, part in initialiser.parts:
        try:
            scalars = values.nodes(expressions.value(cx, part))
        except NotConstant:
            return None
        for (at, leaf), scalar in zip(part.type.layout, scalars, strict=True):
            bits = values.stored(cx.b, scalar, leaf)
            if cx.b.body or not isinstance(bits, Const):
                return None
            start, size = offset + at, leaf.size_bytes
            data[start : start + size] = bits.value.to_bytes(size, "little")
    return bytes(data)


def are_addresses(initialiser: tree.Initialiser) -> bool:
    """Whether each part is a constant, or the address of one."""
    cx = _evaluator()
    try:
        for _, part in initialiser.parts:
            expressions.value(cx, part)
    except NotConstant:
        return False
    return not cx.b.body
