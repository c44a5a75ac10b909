"""The math, common and geometric functions (OpenCL C 6.12.2, 6.12.4 and 6.12.5).

Those that need an algorithm of their own become `Opcode.MATH`; the rest are composed here.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from clhls.frontend import tree
from clhls.frontend.library.generic import REALS, Lane, lanewise, whole
from clhls.frontend.library.real import Real
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.types import DOUBLE, FLOAT, HALF, ULONG, USHORT, Int, shaped_like
from clhls.ir.nodes import Node, const
from clhls.ir.opcodes import Opcode, Rounding

_FAST = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan"

# The library's functions, by signature.
_LIBRARY = {
    "T T": "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf erfc exp "
    "exp2 exp10 expm1 lgamma log log2 log10 log1p logb rsqrt sin sinh sinpi tan tanh tanpi tgamma",
    "T T T": "atan2 atan2pi fmod hypot nextafter pow powr remainder",
    "T T I": "ldexp pown rootn",
    "I T": "ilogb",
}
_SECOND_RESULTS = {
    "frexp": ("T T *I", "frexp_exponent"),
    "remquo": ("T T T *I", "remquo_quotient"),
    "lgamma_r": ("T T *I", "lgamma_sign"),
}
_FIRST_RESULTS = {"lgamma_r": "lgamma"}
_ROUNDINGS: dict[str, Rounding] = {
    "rint": "rte",
    "trunc": "rtz",
    "ceil": "rtp",
    "floor": "rtn",
    "round": "away",
}


def _library(name: str, signature: str) -> Callable[..., Node]:
    width = 32 if signature[0] == "I" else None
    return lambda lane, x, *rest: Real(lane, x).math(name, *rest, width=width)


def _with_second(first: str, second: str) -> Callable[..., tuple[Node, Node]]:
    def function(lane: Lane, x: Node, *rest: Node) -> tuple[Node, Node]:
        return Real(lane, x).math(first, *rest), Real(lane, x).math(second, *rest, width=32)

    return function


def formula(signature: str, function: Callable[..., Any]) -> Handler:
    """For a function from `Real`s to a `Real`, a pair of them or a truth."""

    def on_nodes(lane: Lane, *operands: Node) -> Any:
        result = function(*(Real(lane, x) for x in operands))
        if isinstance(result, tuple):
            return tuple(part.node for part in result)
        return result.node if isinstance(result, Real) else result

    return lanewise(signature, REALS, on_nodes)


def _rounding(rounding: Rounding) -> Handler:
    return formula("T T", lambda x: x.rounded(rounding))


def _fdim(x: Real, y: Real) -> Real:
    b = x.lane.b
    return x.of(0).unless(b.or_(x > y, b.or_(x.is_nan, y.is_nan)), x - y)


def _fract(x: Real) -> tuple[Real, Real]:
    floor, below_one = x.rounded("rtn"), x.from_bits(x.lane.b.sub(x.of(1).node, 1))
    part = (x - floor).op(Opcode.FMIN, below_one)
    part = part.unless(x.lane.b.or_(x.is_infinite, x.is_zero), x.of(0).with_sign_of(x))
    return part.unless(x.is_nan, x), floor


def _modf(x: Real) -> tuple[Real, Real]:
    whole_part = x.rounded("rtz")
    return (x - whole_part).unless(x.is_infinite, 0).with_sign_of(x), whole_part


def _maxmag(x: Real, y: Real) -> Real:
    return x.op(Opcode.FMAX, y).unless(abs(x) > abs(y), x).unless(abs(y) > abs(x), y)


def _minmag(x: Real, y: Real) -> Real:
    return x.op(Opcode.FMIN, y).unless(abs(x) < abs(y), x).unless(abs(y) < abs(x), y)


def _sign(x: Real) -> Real:
    return x.of(1).unless(x.is_zero, 0).with_sign_of(x).unless(x.is_nan, 0)


def _smoothstep(low: Real, high: Real, x: Real) -> Real:
    t = ((x - low) / (high - low)).op(Opcode.FMAX, 0).op(Opcode.FMIN, 1)
    return t * t * (t.of(3) - t * 2)


def _nan(site: Site) -> tree.Expr:
    site.expect(1)
    code = site.types[0]
    type = DOUBLE if code.lane == ULONG else HALF if code.lane == USHORT else FLOAT
    site.convert(0, shaped_like(code, Int(type.bits, False)))
    quiet = const(type.bits, type.form.nan)
    return site.pure(shaped_like(code, type), lambda cx, given: [quiet for _ in given[0]])


def _geometric(signature: str, function: Callable[..., list[Real]]) -> Handler:
    def on_nodes(lane: Lane, *operands: list[Node]) -> list[Node]:
        vectors = ([Real(lane, x) for x in operand] for operand in operands)
        return [result.node for result in function(*vectors)]

    return whole(signature, (3, 4) if function is _cross else (1, 2, 3, 4, 8, 16), on_nodes)


def _dot(p: list[Real], q: list[Real]) -> Real:
    return reduce(operator.add, [x * y for x, y in zip(p, q, strict=True)])


def _cross(p: list[Real], q: list[Real]) -> list[Real]:
    lanes = [p[j] * q[k] - p[k] * q[j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return lanes + [p[0].of(0)] * (len(p) - 3)


def _difference(p: list[Real], q: list[Real]) -> list[Real]:
    return [x - y for x, y in zip(p, q, strict=True)]


def _scaled(p: list[Real]) -> tuple[list[Real], Real]:
    """The vector times a power of two that keeps its squares in range, and the factor back."""
    first, b = p[0], p[0].lane.b
    bias = first.lane.type.form.bias
    reach = (bias + 1) * 3 // 8
    largest = reduce(lambda x, y: b.select(b.lt(x, y), y, x), [x.exponent for x in p])
    large = b.lt(bias + reach, largest)
    small = b.lt(largest, bias - reach)
    far = 2.0 ** (2 * reach)
    there = first.of(1).unless(large, 1 / far).unless(small, far)
    back = first.of(1).unless(large, far).unless(small, 1 / far)
    return [x * there for x in p], back


def _fast_length(p: list[Real]) -> Real:
    return abs(p[0]) if len(p) == 1 else _dot(p, p).op(Opcode.FSQRT)


def _length(p: list[Real]) -> Real:
    if len(p) == 1:
        return abs(p[0])
    scaled, back = _scaled(p)
    return _fast_length(scaled) * back


def _fast_normalize(p: list[Real]) -> list[Real]:
    squares = _dot(p, p)
    factor = squares.from_bits(squares.math("rsqrt")).unless(squares.is_zero, 1)
    return [x * factor for x in p]


def _normalize(p: list[Real]) -> list[Real]:
    """OpenCL C 7.5.1: if any lane is infinite, those that are count as 1 and the others as 0."""
    infinite = reduce(p[0].lane.b.or_, [x.is_infinite for x in p])
    units = [x.of(0).unless(x.is_infinite, 1).with_sign_of(x).unless(x.is_nan, x) for x in p]
    scaled, _ = _scaled(p)
    return _fast_normalize(
        [x.unless(infinite, unit) for x, unit in zip(scaled, units, strict=True)]
    )


def handlers() -> dict[str, Handler]:
    table = {
        name: lanewise(signature, REALS, _library(name, signature))
        for signature, names in _LIBRARY.items()
        for name in names.split()
    }
    for prefix in ("native_", "half_"):
        for signature, names in (("T T", _FAST), ("T T T", "divide powr")):
            for name in (prefix + name for name in names.split()):
                table[name] = lanewise(signature, (FLOAT,), _library(name, signature))
    for name, (signature, second) in _SECOND_RESULTS.items():
        table[name] = lanewise(
            signature, REALS, _with_second(_FIRST_RESULTS.get(name, name), second)
        )
    return table | {name: _rounding(how) for name, how in _ROUNDINGS.items()} | _composed()


def _composed() -> dict[str, Handler]:
    return {
        "sqrt": formula("T T", lambda x: x.op(Opcode.FSQRT)),
        "fma": formula("T T T T", lambda x, y, z: x.op(Opcode.FMA, y, z)),
        "mad": formula("T T T T", lambda x, y, z: x * y + z),
        "fmin": formula("T T T", lambda x, y: x.op(Opcode.FMIN, y)),
        "fmax": formula("T T T", lambda x, y: x.op(Opcode.FMAX, y)),
        "fabs": formula("T T", abs),
        "copysign": formula("T T T", Real.with_sign_of),
        "fdim": formula("T T T", _fdim),
        "fract": formula("T T *T", _fract),
        "modf": formula("T T *T", _modf),
        "sincos": formula(
            "T T *T", lambda x: tuple(x.from_bits(x.math(f)) for f in ("sin", "cos"))
        ),
        "maxmag": formula("T T T", _maxmag),
        "minmag": formula("T T T", _minmag),
        "nan": _nan,
        "degrees": formula("T T", lambda x: x * (180 / math.pi)),
        "radians": formula("T T", lambda x: x * (math.pi / 180)),
        "mix": formula("T T T T", lambda x, y, a: x + (y - x) * a),
        "step": formula("T T T", lambda edge, x: x.of(1).unless(x < edge, 0)),
        "smoothstep": formula("T T T T", _smoothstep),
        "sign": formula("T T", _sign),
        "dot": _geometric("E T T", lambda p, q: [_dot(p, q)]),
        "cross": _geometric("T T T", _cross),
        "length": _geometric("E T", lambda p: [_length(p)]),
        "distance": _geometric("E T T", lambda p, q: [_length(_difference(p, q))]),
        "normalize": _geometric("T T", _normalize),
        "fast_length": _geometric("E T", lambda p: [_fast_length(p)]),
        "fast_distance": _geometric("E T T", lambda p, q: [_fast_length(_difference(p, q))]),
        "fast_normalize": _geometric("T T", _fast_normalize),
    }
