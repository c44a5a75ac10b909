"""The text of a kernel's `printf`, the same on every back end."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence

from clhls.ir.nodes import Print
from clhls.ir.semantics import to_signed

_CONVERSION = re.compile(r"%([-+ #0]*)(\d*)(?:\.(\d*))?([diouxXcfFeEgGaAp%])")
_FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


def format_print(node: Print, values: Sequence[int]) -> str:
    """What the node prints when its arguments after the predicate have these bits."""
    return format_values(node.format, [arg.width for arg in node.args[1:]], values)


def format_values(text: str, widths: Sequence[int], values: Sequence[int]) -> str:
    operands = zip(values, widths, strict=True)

    def convert(match: re.Match[str]) -> str:
        flags, field, digits, letter = match.groups()
        if letter == "%":
            return "%"
        bits, width = next(operands)
        precision = None if digits is None else int(digits or 0)
        if letter == "c":
            prefix, body, zeros = "", chr(bits & 0xFF), False
        elif letter in "fFeEgGaA":
            (number,) = struct.unpack(_FLOAT_CODES[width], bits.to_bytes(width // 8, "little"))
            prefix = _sign(bits >> width - 1 == 1, flags)
            if letter in "aA" and math.isfinite(number):
                prefix += "0x"
            body, zeros = _float(abs(number), flags, precision, letter), math.isfinite(number)
        else:
            prefix, body = _integer(bits, width, flags, precision, letter)
            zeros = precision is None
        if letter.isupper():
            prefix, body = prefix.upper(), body.upper()
        if "-" in flags:
            return (prefix + body).ljust(int(field or 0))
        if "0" in flags and zeros:
            return prefix + body.rjust(int(field or 0) - len(prefix), "0")
        return (prefix + body).rjust(int(field or 0))

    return _CONVERSION.sub(convert, text)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(
    bits: int, width: int, flags: str, precision: int | None, letter: str
) -> tuple[str, str]:
    """The sign or base, and the digits."""
    number = to_signed(bits, width) if letter in "di" else bits
    digits = format(abs(number), "o" if letter == "o" else "x" if letter in "xXp" else "d")
    if precision is not None:
        digits = digits.lstrip("0").rjust(precision, "0")
    if letter in "di":
        return _sign(number < 0, flags), digits
    if letter == "p" or ("#" in flags and letter in "xX" and number):
        return "0x", digits
    return "", "0" * ("#" in flags and letter == "o" and not digits.startswith("0")) + digits


def _float(magnitude: float, flags: str, precision: int | None, letter: str) -> str:
    if not math.isfinite(magnitude):
        return str(magnitude)
    point = "#" if "#" in flags else ""
    if letter not in "aA":
        return f"%{point}.{6 if precision is None else precision}{letter}" % magnitude
    significand, exponent = magnitude.hex().removeprefix("0x").split("p")
    whole, fraction = significand.split(".")
    fraction = fraction.rstrip("0")
    if precision is not None:
        scaled = round(float.fromhex(significand) * 16 ** min(precision, 13))
        digits = format(scaled, "x").rjust(min(precision, 13) + 1, "0").ljust(precision + 1, "0")
        whole, fraction = digits[0], digits[1:]
    return f"{whole}{'.' if fraction or point else ''}{fraction}p{exponent}"
