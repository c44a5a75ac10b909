"""The math functions by their OpenCL names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from clhls.arith import circular, exact, exponential, special
from clhls.arith.bits import Bits
from clhls.arith.real import Operand
from clhls.ir.floats import FORMATS
from clhls.ir.opcodes import FloatMode, MathFunction

_Circuit = Callable[..., Bits]

_GUARD_BITS = 4
"""Beyond the result's own. They keep the error before rounding near half a place."""

REDUCED_POINTS = {"native_": 20, "half_": 14}
"""The fraction bits that the smaller forms work to. They also flush subnormals."""

FUNCTIONS: dict[str, _Circuit] = {
    "acos": circular.acos,
    "acosh": special.acosh,
    "acospi": partial(circular.acos, in_pi=True),
    "asin": circular.asin,
    "asinh": special.asinh,
    "asinpi": partial(circular.asin, in_pi=True),
    "atan": circular.atan,
    "atan2": circular.atan2,
    "atan2pi": partial(circular.atan2, in_pi=True),
    "atanh": special.atanh,
    "atanpi": partial(circular.atan, in_pi=True),
    "cbrt": exponential.cbrt,
    "cos": circular.cos,
    "cosh": special.cosh,
    "cospi": partial(circular.cos, reduce=circular.half_turns),
    "erf": special.erf,
    "erfc": special.erfc,
    "exp": exponential.exp,
    "exp10": partial(exponential.exp, base=10),
    "exp2": partial(exponential.exp, base=2),
    "expm1": exponential.expm1,
    "fmod": exact.fmod,
    "frexp": exact.frexp,
    "frexp_exponent": exact.frexp_exponent,
    "hypot": exponential.hypot,
    "ilogb": exact.ilogb,
    "ldexp": exact.ldexp,
    "lgamma": special.lgamma,
    "lgamma_sign": special.lgamma_sign,
    "log": exponential.log,
    "log10": partial(exponential.log, base=10),
    "log1p": exponential.log1p,
    "log2": partial(exponential.log, base=2),
    "logb": exact.logb,
    "nextafter": exact.nextafter,
    "pow": exponential.pow_,
    "pown": exponential.pown,
    "powr": exponential.powr,
    "remainder": exact.remainder,
    "remquo": exact.remquo,
    "remquo_quotient": exact.remquo_quotient,
    "rootn": exponential.rootn,
    "rsqrt": exponential.rsqrt,
    "sin": circular.sin,
    "sinh": special.sinh,
    "sinpi": partial(circular.sin, reduce=circular.half_turns),
    "tan": circular.tan,
    "tanh": special.tanh,
    "tanpi": partial(circular.tan, reduce=circular.half_turns),
    "tgamma": special.tgamma,
}

_WITH_SMALLER_FORMS: dict[str, _Circuit] = {
    **{name: FUNCTIONS[name] for name in ("exp", "exp2", "exp10", "log", "log2", "log10")},
    **{name: FUNCTIONS[name] for name in ("powr", "rsqrt", "sin", "cos", "tan")},
    "divide": exponential.divide,
    "recip": exponential.recip,
    "sqrt": exponential.sqrt,
}
FUNCTIONS |= {
    prefix + name: circuit
    for prefix in REDUCED_POINTS
    for name, circuit in _WITH_SMALLER_FORMS.items()
}
FUNCTIONS |= {
    f"native_{name}": partial(FUNCTIONS[name], reduce=circular.rough_radians)
    for name in ("sin", "cos", "tan")
}

TAKES_AN_INT = ("ldexp", "pown", "rootn")


def math_circuit(function: MathFunction, args: Sequence[Bits]) -> Bits:
    """The function in integer operations. Which operands are constants does not change its bits."""
    name, width = function.name, args[0].width
    mode = FloatMode(flush_denormals=function.mode.flush_denormals)
    point = FORMATS[width].fraction_bits + _GUARD_BITS
    for prefix, reduced in REDUCED_POINTS.items():
        if name.startswith(prefix):
            mode, point = replace(mode, flush_denormals=True), reduced
    if name in TAKES_AN_INT:
        return FUNCTIONS[name](Operand(args[0], mode, point), args[1])
    return FUNCTIONS[name](*(Operand(arg, mode, point) for arg in args))
