"""Float comparisons, minimum and maximum. Each is one carry chain and two LUTs deep."""

from __future__ import annotations

from clhls.arith.bits import Bits
from clhls.arith.packing import Float


def equal(x: Float, y: Float) -> Bits:
    return x.magnitude.eq(y.magnitude) & (x.sign.eq(y.sign) | y.zero) & ~y.nan


def less(x: Float, y: Float) -> Bits:
    return _before(x, y) & ~(equal(x, y) | x.nan | y.nan)


def less_or_equal(x: Float, y: Float) -> Bits:
    return _before(x, y) & ~(x.nan | y.nan) | equal(x, y)


def minimum(x: Float, y: Float) -> Bits:
    return _extreme(x, y, _before(x, y))


def maximum(x: Float, y: Float) -> Bits:
    return _extreme(x, y, ~_before(x, y))


def _before(x: Float, y: Float) -> Bits:
    """Whether x is below y, with -0 below +0. If their bits are equal it may say either."""
    return (x.sign ^ y.sign).pick(x.sign, x.magnitude.lt(y.magnitude) ^ x.sign)


def _extreme(x: Float, y: Float, first_wins: Bits) -> Bits:
    chosen = (y.nan | first_wins & ~x.nan).pick(x.bits, y.bits)
    return (x.nan & y.nan).pick(x.form.nan, chosen)
