"""Each math function's error, against the processor's long double arithmetic or mpmath."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
from numpy.random import Generator

from clhls.arith.library import FUNCTIONS, REDUCED_POINTS, TAKES_AN_INT
from clhls.ir.floats import FORMATS
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Node
from clhls.ir.opcodes import FloatMode, MathFunction, Opcode
from clhls.passes.lower.expand import expand_math
from tools.numerics.evaluate import Circuit, Words, operand, operation
from tools.numerics.operands import as_floats, as_words, floats, mixed

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))
GIVES_AN_INT = ("frexp_exponent", "ilogb", "lgamma_sign", "remquo_quotient")


def _sinpi(x: Words) -> Words:
    whole = np.rint(x)
    value = np.sin(PI * (x - whole)) * (1 - 2 * np.abs(np.fmod(whole, 2)))
    return np.where(value == 0, np.copysign(0, x), value)


def _cospi(x: Words) -> Words:
    return np.asarray(_sinpi(0.5 - np.abs(np.fmod(x, 2))) + 0)


def _by_mpmath(function: Callable[[Any], Any], reach: float) -> Callable[[Words], Words]:
    """For a function that no longer changes, in any format, beyond `reach`. NaN at a pole."""

    def one(x: float) -> Any:
        try:
            with mpmath.workprec(80):
                mantissa, exponent = mpmath.frexp(function(mpmath.mpf(min(max(x, -reach), reach))))
                return np.ldexp(
                    WIDE(int(mpmath.ldexp(mantissa, 62))), max(min(exponent, 9999), -9999) - 62
                )
        except ValueError:
            return WIDE("nan")

    return lambda x: np.array([one(value) for value in x.astype(float).tolist()], WIDE)


def _tgamma(x: Words) -> Words:
    far = np.where(x < -300, -1 / _sinpi(-x) * WIDE(2) ** -9999, np.inf)
    value = np.where(np.abs(x) > 300, far, _by_mpmath(mpmath.gamma, 300)(x))
    return np.select([x == 0, (x < 0) & (x == np.rint(x))], [1 / x, np.nan], value)


def _lgamma(x: Words) -> Words:
    value = _by_mpmath(lambda z: mpmath.loggamma(z).real, np.finfo(float).max)(x)
    return np.where(np.isinf(x) | (x <= 0) & (x == np.rint(x)), np.inf, value)


def _lgamma_sign(x: Words) -> Words:
    return np.where(x < 0, np.sign(np.nan_to_num(_sinpi(x))), np.sign(x))


def _remquo(x: Words, y: Words) -> tuple[Words, Words]:
    size = np.abs(y)
    reduced = np.fmod(np.abs(x), 128 * size)
    rest = np.fmod(reduced, size)
    quotient = np.rint((reduced - rest) / size)
    up = (2 * rest > size) | (2 * rest == size) & (quotient % 2 == 1)
    sign = np.copysign(1, x)
    quotient = np.nan_to_num((quotient + up) % 128 * sign * np.copysign(1, y))
    return np.where(up, rest - size, rest) * sign, quotient


def _powr(x: Words, y: Words) -> Words:
    return np.where(np.isnan(y * np.log(x)), np.nan, np.abs(x) ** y)


def _rootn(x: Words, n: Words) -> Words:
    value = np.copysign(np.abs(x) ** (1 / n), np.where(n % 2, x, 1))
    return np.where((n == 0) | (x < 0) & (n % 2 == 0), np.nan, value)


def _logb(x: Words) -> Words:
    return np.select([x == 0, np.isfinite(x)], [-np.inf, np.frexp(x)[1] - WIDE(1)], np.abs(x))


REFERENCES: dict[str, tuple[float | None, Callable[..., Words]]] = {
    "acos": (4, np.arccos),
    "acosh": (4, np.arccosh),
    "acospi": (5, lambda x: np.arccos(x) / PI),
    "asin": (4, np.arcsin),
    "asinh": (4, np.arcsinh),
    "asinpi": (5, lambda x: np.arcsin(x) / PI),
    "atan": (5, np.arctan),
    "atan2": (6, np.arctan2),
    "atan2pi": (6, lambda y, x: np.arctan2(y, x) / PI),
    "atanh": (5, np.arctanh),
    "atanpi": (5, lambda x: np.arctan(x) / PI),
    "cbrt": (2, np.cbrt),
    "cos": (4, np.cos),
    "cosh": (4, np.cosh),
    "cospi": (4, _cospi),
    "divide": (2.5, np.divide),
    "erf": (16, lambda x: np.copysign(_by_mpmath(mpmath.erf, 30)(x), x)),
    "erfc": (16, _by_mpmath(mpmath.erfc, 30)),
    "exp": (3, np.exp),
    "exp10": (3, lambda x: WIDE(10) ** x),
    "exp2": (3, np.exp2),
    "expm1": (3, np.expm1),
    "fmod": (0, np.fmod),
    "frexp": (0, lambda x: np.frexp(x)[0]),
    "frexp_exponent": (0, lambda x: np.where(np.isfinite(x), np.frexp(x)[1], 0)),
    "hypot": (4, np.hypot),
    "ilogb": (0, lambda x: np.nan_to_num(_logb(x), True, 2**31 - 1, 2**31 - 1, -(2**31))),
    "ldexp": (0.5, lambda x, n: np.ldexp(x, np.clip(n, -9999, 9999).astype(np.int32))),
    "lgamma": (None, _lgamma),
    "lgamma_sign": (0, _lgamma_sign),
    "log": (3, np.log),
    "log10": (3, np.log10),
    "log1p": (2, np.log1p),
    "log2": (3, np.log2),
    "logb": (0, _logb),
    "nextafter": (0, np.nextafter),
    "pow": (16, np.power),
    "pown": (16, np.power),
    "powr": (16, _powr),
    "recip": (2.5, np.reciprocal),
    "remainder": (0, lambda x, y: _remquo(x, y)[0]),
    "remquo": (0, lambda x, y: _remquo(x, y)[0]),
    "remquo_quotient": (0, lambda x, y: _remquo(x, y)[1]),
    "rootn": (16, _rootn),
    "rsqrt": (2, lambda x: 1 / np.sqrt(x)),
    "sin": (4, np.sin),
    "sinh": (4, np.sinh),
    "sinpi": (4, _sinpi),
    "sqrt": (3, np.sqrt),
    "tan": (5, np.tan),
    "tanh": (5, np.tanh),
    "tanpi": (6, lambda x: _sinpi(x) / _cospi(x)),
    "tgamma": (16, _tgamma),
}
"""The limit in ULPs, from section 7.4 of OpenCL 1.2, and the function."""

SLOW_REFERENCES = ("erf", "erfc", "lgamma", "tgamma")
_BINARY = (
    "atan2",
    "divide",
    "fmod",
    "hypot",
    "nextafter",
    "pow",
    "remainder",
    "remquo",
    "rootn",
    "ldexp",
)
_HALF_LIMIT = 8192
_NATIVE_ANGLE = 100


@dataclass(frozen=True)
class Function:
    name: str
    width: int

    @property
    def base(self) -> str:
        """The name without "native_" or "half_"."""
        return self.name.removeprefix("native_").removeprefix("half_")

    @property
    def limit(self) -> float | None:
        if self.name == self.base:
            return REFERENCES[self.name][0]
        return _HALF_LIMIT if self.name.startswith("half_") else None

    @property
    def widths(self) -> list[int]:
        second = 32 if self.name in TAKES_AN_INT else self.width
        return [self.width, second] if self.base.startswith(_BINARY) else [self.width]

    def kernel(
        self, constants: dict[int, Node] | None = None, flush_denormals: bool = False
    ) -> Kernel:
        args = [(constants or {}).get(k, operand(k, width)) for k, width in enumerate(self.widths)]
        width = 32 if self.name in GIVES_AN_INT else self.width
        function = MathFunction(self.name, FloatMode(flush_denormals=flush_denormals))
        return expand_math(operation(Opcode.MATH, width, args, function))

    def operands(self, rng: Generator, count: int) -> list[Words]:
        """Every pairing of special values, then `count` random ones."""
        columns = [_specials(self.width), _specials(self.width)][: len(self.widths)]
        x, y = (_spread(rng, count, self.width) for _ in range(2))
        if self.name in TAKES_AN_INT:
            columns[1] = np.array([0, 1, 2, 3, -1, -2, -3, 2**31 - 1, -(2**31)]).astype(np.uint32)
            y = (
                rng.integers(-(2**31), 2**31, count) >> rng.integers(0, 45, count).clip(0, 29)
            ).astype(np.uint32)
        elif self.base.startswith("pow"):
            with np.errstate(all="ignore"):
                goal = rng.uniform(-1.2, 1.1, count) * FORMATS[self.width].bias
                y = mixed(
                    rng, y, as_words(goal / np.log2(np.abs(as_floats(x, self.width))), self.width)
                )
        paired = np.array(list(itertools.product(*(c.tolist() for c in columns))), np.uint64).T
        return [
            np.concatenate([s, r.astype(np.uint64)]) for s, r in zip(paired, (x, y), strict=False)
        ]

    def errors(self, operands: list[Words], results: Words) -> Words:
        """In ULPs. A wrong NaN, sign of zero or exact infinity is an infinite error."""
        with np.errstate(all="ignore"):
            args = [as_floats(x, self.width) for x in operands]
            if self.name in TAKES_AN_INT:
                args[1] = operands[1].astype(np.uint32).view(np.int32)
            wide = args if self.name == "nextafter" else [x.astype(WIDE) + WIDE(-0.0) for x in args]
            expected = REFERENCES[self.base][1](*wide).astype(WIDE)
            if self.name in GIVES_AN_INT:
                wrong = results.astype(np.uint32).view(np.int32) != expected
                return np.where(wrong & ~np.isnan(expected), np.inf, 0)
            errors = _ulps(
                as_floats(results, self.width).astype(WIDE), expected, self.width, self._floor()
            )
            return np.where(self._unspecified(wide, expected), 0, errors)

    def _floor(self) -> float:
        """Below this magnitude the error is absolute: in places of this number."""
        absolute = self.name in ("lgamma", "native_sin", "native_cos", "native_tan")
        return 1 if absolute else 2.0 ** (1 - FORMATS[self.width].bias)

    def _unspecified(self, args: list[Words], expected: Words) -> Words:
        """The smaller forms flush subnormals, and the native angles have a limited range."""
        skipped = np.zeros(len(expected), bool)
        if self.name != self.base:
            for x in (*args, expected):
                skipped |= (x != 0) & (np.abs(x) < 2.0**-125)
        if self.name in ("native_sin", "native_cos", "native_tan"):
            skipped |= np.isfinite(args[0]) & (np.abs(args[0]) > _NATIVE_ANGLE)
            skipped |= np.abs(expected) > 10
        return skipped

    def worst_error(self, count: int, seed: int = 0) -> tuple[float, list[str]]:
        """In ULPs, and the operands that give it."""
        operands = self.operands(np.random.default_rng(seed), count)
        errors = self.errors(operands, Circuit.of(self.kernel())(*operands))
        worst = int(np.argmax(errors))
        return float(errors[worst]), [hex(x[worst]) for x in operands]


def every_function() -> list[Function]:
    doubles = [name for name in FUNCTIONS if not name.startswith(tuple(REDUCED_POINTS))]
    return [*(Function(name, 32) for name in FUNCTIONS), *(Function(name, 64) for name in doubles)]


def _ulps(got: Words, expected: Words, width: int, floor: float) -> Words:
    form = FORMATS[width]
    beyond = WIDE(2) ** (form.bias + 1)
    ours, theirs = np.clip(got, -beyond, beyond), np.clip(expected, -beyond, beyond)
    exponent = np.frexp(np.clip(np.abs(theirs), floor, beyond * 0.75))[1]
    errors = np.abs(ours - theirs) / np.ldexp(WIDE(1), exponent - form.precision)
    exact = (expected == 0) | np.isinf(expected)
    wrong = exact & ((got != expected) | (np.signbit(got) != np.signbit(expected)))
    wrong |= np.isnan(got) != np.isnan(expected)
    return np.where(wrong, np.inf, np.nan_to_num(errors))


def _specials(width: int) -> Words:
    form = FORMATS[width]
    edges = [1, 1 << form.fraction_bits, form.one - 1, form.one + 1, form.infinity - 1, form.nan]
    # The nearest that a float, and a double, come to a multiple of pi / 2.
    hardest = 16367173 * 2.0**72 if width == 32 else 6381956970095103 * 2.0**797
    plain = np.array(
        [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 10, 2.0**form.fraction_bits + 1, hardest, np.inf]
    )
    positive = np.concatenate([as_words(plain, width), np.array(edges, np.uint64)])
    return np.concatenate([positive, positive | np.uint64(form.sign)])


def _spread(rng: Generator, count: int, width: int) -> Words:
    """Corners, and the ranges where functions vary: small numbers, near 1, and near multiples."""
    signs = rng.choice([-1, 1], count)
    moderate = signs * np.exp2(rng.uniform(-16, FORMATS[width].exponent_bits, count))
    close = np.exp2(rng.uniform(-FORMATS[width].precision, 0, count))
    multiples = rng.integers(-200, 200, count) * rng.choice([0.5, np.pi / 2], count)
    ranges = moderate, rng.uniform(-1, 1, count), rng.uniform(-12, 12, count), 1 + signs * close
    words = (as_words(x, width) for x in (*ranges, multiples + signs * close**2))
    return mixed(
        rng, floats(rng, count, width), rng.integers(0, 1 << width, count, np.uint64), *words
    )
