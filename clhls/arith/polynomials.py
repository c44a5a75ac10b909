"""Smooth functions as a table of polynomials, fitted when a kernel first needs them.

The top bits of the argument choose a segment, and Horner's rule runs on the rest. Each polynomial
meets its function at the segment's Chebyshev extrema. Those include both ends, so a value such
as 2**0 is exact. The arithmetic is mpmath's, which gives the same tables on every machine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import accumulate, count, pairwise
from typing import Any, TypeAlias

import mpmath

from clhls.arith.bits import Bits
from clhls.arith.fixed import Fixed, width_for

MP = mpmath.MPContext()
MP.prec = 128

Number: TypeAlias = Any
"""A number of mpmath's, or a Python number that is exact."""

_INDEX_BITS = 8
"""The most segments, as a power of two. A quadratic may have twice as many."""

_LUT_INDEX_BITS = 5
"""A table too long for LUTs goes in block RAM, where more segments are free and narrow the rest."""

_TABLE_WIDTH = 36
"""Of the commonest block RAM."""

_ERROR_UNITS = 4
"""More than the fit and the rounding of Horner's rule can be out by, in the last place."""


@dataclass(frozen=True)
class Curve:
    """`scale * function(x)` from `start` to `stop`; if `over_x`, divided by x."""

    function: Callable[[Number], Number]
    start: float = 0
    stop: float = 1
    over_x: bool = False
    scale: Number = 1

    def __call__(self, position: Number) -> Number:
        x = self.start + (self.stop - self.start) * MP.mpf(position)
        if not self.over_x:
            return self.scale * self.function(x)
        x = x or MP.ldexp(1, -MP.prec)
        return self.scale * self.function(x) / x


def fraction(value: Number) -> Fraction:
    return Fraction(int(MP.ldexp(value, MP.prec)), 1 << MP.prec)


def approximate(x: Fixed, point: int, *curves: Curve) -> Fixed:
    """The curves laid side by side from 0 to 1, at the fraction of x, to `point` fraction bits.

    Their number is a power of two.
    """
    fit = _fit(curves, point)
    x = x.fraction()
    x = x.at(max(x.point, fit.index_bits + 1))
    index, offset = x.bits[-fit.index_bits :], x.scaled(fit.index_bits).fraction()
    value = x.const(0)
    for coefficient in _looked_up(index, fit):
        value = coefficient + value.times(offset, fit.point)
    margin = Fraction(_ERROR_UNITS, 1 << point)
    return value.truncated(point).within(fit.least - margin, fit.most + margin)


@dataclass(frozen=True)
class _Fit:
    index_bits: int
    point: int
    coefficients: tuple[tuple[int, ...], ...]
    """For each power of the offset into a segment, from the zeroth, an entry for each segment."""
    least: Fraction
    most: Fraction


def _looked_up(index: Bits, fit: _Fit) -> Iterator[Fixed]:
    """The coefficients from the highest power down. Neighbours share a table where they fit."""
    tables: list[list[tuple[int, ...]]] = [[]]
    for column in reversed(fit.coefficients):
        if tables[-1] and sum(map(_width, [*tables[-1], column])) > _TABLE_WIDTH:
            tables.append([])
        tables[-1].append(column)
    for columns in tables:
        starts = list(accumulate(map(_width, columns), initial=0))
        places = list(zip(columns, pairwise(starts), strict=True))
        rows = [
            sum((column[k] << low) % (1 << high) for column, (low, high) in places)
            for k in range(1 << fit.index_bits)
        ]
        row = index.look_up(rows, starts[-1])
        for column, (low, high) in places:
            yield Fixed(row[low:high], min(column), max(column), fit.point)


def _width(column: tuple[int, ...]) -> int:
    return width_for(min(column), max(column))


@cache
def _fit(curves: tuple[Curve, ...], point: int) -> _Fit:
    degree, index_bits = _shape(curves, point)
    segments = (1 << index_bits) // len(curves)
    samples = [_samples(curve, k, segments, degree) for curve in curves for k in range(segments)]
    point += degree.bit_length() - (degree <= 2)
    rows = [[int(MP.nint(MP.ldexp(c, point))) for c in _through(values)] for values in samples]
    least, most = (fraction(extreme(map(extreme, samples))) for extreme in (min, max))
    return _Fit(index_bits, point, tuple(zip(*rows, strict=True)), least, most)


def _shape(curves: tuple[Curve, ...], point: int) -> tuple[int, int]:
    """The lowest degree that the longest table allows, and the index bits for that degree."""

    def close(degree: int, index_bits: int) -> bool:
        segments = (1 << index_bits) // len(curves)
        tried = {segments - 1, *range(0, segments, max(segments // 4, 1))}
        tried.update(1 << k for k in range(segments.bit_length() - 1))
        errors = (_error(curve, k, segments, degree) for curve in curves for k in sorted(tried))
        return all(error < MP.ldexp(1, -point) for error in errors)

    degree = next(n for n in count(1) if close(n, _INDEX_BITS + (n == 2)))
    index_bits = _INDEX_BITS + (degree == 2)
    while 1 << index_bits > max(len(curves), 2) and close(degree, index_bits - 1):
        index_bits -= 1
    return degree, index_bits if index_bits <= _LUT_INDEX_BITS else max(index_bits, _INDEX_BITS)


def _error(curve: Curve, segment: int, segments: int, degree: int) -> Number:
    terms = list(enumerate(_through(_samples(curve, segment, segments, degree))))
    between = ((a + b) / 2 for a, b in pairwise(_nodes(degree)))
    return max(
        abs(sum(c * t**k for k, c in terms) - curve((segment + t) / segments)) for t in between
    )


def _samples(curve: Curve, segment: int, segments: int, degree: int) -> list[Number]:
    return [curve((segment + t) / segments) for t in _nodes(degree)]


def _through(values: list[Number]) -> list[Number]:
    """The coefficients of the polynomial that has these values at the nodes."""
    return [MP.fdot(row, values) for row in _inverse_vandermonde(len(values) - 1)]


@cache
def _nodes(degree: int) -> list[Number]:
    return [(1 - MP.cospi(MP.mpf(k) / degree)) / 2 for k in range(degree + 1)]


@cache
def _inverse_vandermonde(degree: int) -> list[list[Number]]:
    powers = MP.matrix([[t**k for k in range(degree + 1)] for t in _nodes(degree)])
    return list(MP.inverse(powers).tolist())
