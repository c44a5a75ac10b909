"""The values of numbers, characters and strings (C99 6.4.4 and 6.4.5)."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fractions import Fraction

from clhls.diagnostics import Span
from clhls.frontend.problems import Invalid
from clhls.frontend.types import DOUBLE, FLOAT, HALF, INT, LONG, UINT, ULONG, Float, Int
from clhls.ir.floats import encode

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)(u?l{0,2}|l{1,2}u)")
_DECIMAL = re.compile(r"(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:e([+-]?[0-9]+))?([fhl]?)")
_HEXADECIMAL = re.compile(r"0x(?=\.?[0-9a-f])([0-9a-f]*)\.?([0-9a-f]*)p([+-]?[0-9]+)([fhl]?)")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|u(\w{4})|(.))", re.DOTALL)
_ESCAPED = dict(zip(b"abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_LONGEST_NUMBER = 1_100
"""Enough for every digit of any double."""


def is_float(text: str) -> bool:
    text = text.lower()
    return "." in text or ("p" if text.startswith("0x") else "e") in text


def integer(text: str, span: Span) -> tuple[int, Int]:
    if len(text) > _LONGEST_NUMBER or not (match := _INTEGER.fullmatch(text.lower())):
        help = f"a float needs a point: '{text[:-1]}.0f'" if re.fullmatch(r"\d+[fF]", text) else ""
        raise Invalid(span, f"'{text[:40]}' is not a valid number", help)
    digits, suffix = match.groups()
    value = int(digits, 8) if digits.isdigit() and digits[0] == "0" else int(digits, 0)
    if "u" in suffix:
        candidates = [UINT, ULONG]
    else:
        candidates = [INT, UINT, LONG, ULONG] if digits[0] == "0" else [INT, LONG, ULONG]
    for candidate in candidates:
        if value <= candidate.highest and (candidate.bits == 64 or "l" not in suffix):
            return value, candidate
    raise Invalid(span, f"'{text[:40]}' is too large for any integer type")


def real(text: str, span: Span) -> tuple[Fraction, Float | None]:
    """The exact value, and the type if a suffix gives one."""
    hexadecimal = text.lower().startswith("0x")
    pattern = _HEXADECIMAL if hexadecimal else _DECIMAL
    if len(text) > _LONGEST_NUMBER or not (match := pattern.fullmatch(text.lower())):
        raise Invalid(span, f"'{text[:40]}' is not a valid number")
    whole, fraction, exponent, suffix = match.groups()
    # Further out than this, every value is zero or infinite.
    power = max(-8 * _LONGEST_NUMBER, min(8 * _LONGEST_NUMBER, int(exponent or 0)))
    if hexadecimal:
        value = int(whole + fraction, 16) * Fraction(2) ** (power - 4 * len(fraction))
    else:
        value = int(whole + fraction) * Fraction(10) ** (power - len(fraction))
    return value, {"f": FLOAT, "h": HALF, "l": DOUBLE}.get(suffix)


def float_bits(value: Fraction, type: Float) -> int:
    """The nearest float to a value that is not negative, rounded once."""
    return encode(value, type.form)


def string(text: str, span: Span) -> bytes:
    """The bytes between the quotes."""

    def unescape(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, universal, letter = match.groups()
        try:
            if universal:
                return chr(int(universal, 16)).encode()
            if letter:
                return bytes([_ESCAPED[letter[0]]])
            return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])
        except (KeyError, ValueError):
            escape = match.group()[:12].decode(errors="replace")
            raise Invalid(span, f"'{escape}' is not a valid escape sequence") from None

    return _ESCAPE.sub(unescape, text[1:-1].encode(errors="replace"))


def strings(texts: Iterable[str], span: Span) -> bytes:
    """Of adjacent literals."""
    return b"".join(string(text, span) for text in texts)


def character(text: str, span: Span) -> int:
    data = string(text, span)
    if not 1 <= len(data) <= 4:
        raise Invalid(span, "a character constant holds one character")
    return int.from_bytes(data, "big", signed=len(data) in (1, 4))
