"""The functions of C's library, in terms of OpenCL C's (C99 7.12, 7.20.6 and 7.21)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from clhls.frontend import tree
from clhls.frontend.check import conversions
from clhls.frontend.library import blocks
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.types import DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Type

# By their parameters: T is the float or the double, I an int, and P a pointer.
_MATH = {
    "T": "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 exp10 expm1 fabs "
    "floor ilogb lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh "
    "tgamma trunc",
    "TT": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "TTT": "fma",
    "TI": "ldexp scalbn",
    "TP": "frexp modf",
    "TTP": "remquo",
}
_SYNONYMS = {"nearbyint": "rint", "scalbn": "ldexp"}
_AS_IN_OPENCL = (
    "isfinite isinf isnan isnormal signbit isgreater isgreaterequal isless islessequal "
    "islessgreater isunordered printf"
)


def _typed(
    handler: Handler, types: Sequence[Type | None], result: Type | None, site: Site
) -> tree.Expr:
    """C has no overloading: the name decides the types, and the arguments are converted."""
    site.expect(len(types))
    for index, type in enumerate(types):
        if type is not None:
            site.convert(index, type)
    call = handler(site)
    return conversions.to(call, result) if result else call


def handlers(opencl: Mapping[str, Handler]) -> dict[str, Handler]:
    table = {name: opencl[name] for name in _AS_IN_OPENCL.split()} | blocks.handlers()

    def add(name: str, like: str, types: Sequence[Type | None], result: Type | None = None) -> None:
        table[name] = partial(_typed, opencl[like], types, result)

    for suffix, real in ("", DOUBLE), ("f", FLOAT):
        for letters, names in _MATH.items():
            types = [{"T": real, "I": INT, "P": None}[letter] for letter in letters]
            for name in names.split():
                add(name + suffix, _SYNONYMS.get(name, name), types)
        for name in "lround", "llround", "lrint", "llrint":
            add(name + suffix, name.lstrip("l"), [real], LONG)
    for prefix, signed, unsigned in ("", INT, UINT), ("l", LONG, ULONG), ("ll", LONG, ULONG):
        add(f"{prefix}abs", "abs", [signed], signed)
        for name in "clz", "ctz", "popcount":
            add(f"__builtin_{name}{prefix}", name, [unsigned], INT)
    return table
