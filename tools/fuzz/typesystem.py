"""The types and variables of a generated kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

_INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}


@dataclass(frozen=True)
class Number:
    """A scalar or a vector."""

    kind: str
    """"i", "u" or "f", as in NumPy."""
    bits: int
    lanes: int = 1

    def __str__(self) -> str:
        if self.kind == "f":
            name = "float" if self.bits == 32 else "double"
        else:
            name = "u" * (self.kind == "u") + _INTEGER_NAMES[self.bits]
        return name if self.lanes == 1 else f"{name}{self.lanes}"

    @property
    def scalar(self) -> Number:
        return replace(self, lanes=1)

    def of_kind(self, kind: str) -> Number:
        return replace(self, kind=kind)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.kind}{self.bits // 8}")


@dataclass(frozen=True)
class Array:
    element: Type
    length: int


@dataclass(frozen=True)
class Record:
    """A struct, or a union whose members are all the same size."""

    name: str
    fields: tuple[tuple[str, Type], ...]
    is_union: bool = False

    def __str__(self) -> str:
        return self.name


Type = Number | Array | Record

INTEGERS = [Number(kind, bits) for bits in _INTEGER_NAMES for kind in "iu"]
CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG = INTEGERS
FLOAT, DOUBLE = Number("f", 32), Number("f", 64)


@dataclass(frozen=True)
class Variable:
    name: str
    """Any expression that designates it."""
    type: Type
    writable: bool = True
    space: str = "__private"
    addressable: bool = True
    retarget: Callable[[], Any] | None = None
    """For a pointer, which has the type of the array it points into: makes a new value for it."""
    bound: int | None = None
    """For a loop counter: it is at least 0 and at most this."""


def declarator(kind: Type, name: str) -> str:
    if isinstance(kind, Array):
        return declarator(kind.element, f"{name}[{kind.length}]")
    return f"{kind} {name}"


def leaves(kind: Type, name: str) -> Iterator[tuple[Number, str]]:
    """Each scalar in a variable, and its name."""
    match kind:
        case Number(lanes=1):
            yield kind, name
        case Number():
            yield from ((kind.scalar, f"{name}.s{k:x}") for k in range(kind.lanes))
        case Array():
            for k in range(kind.length):
                yield from leaves(kind.element, f"{name}[{k}]")
        case Record():
            for field, inner in kind.fields:
                yield from leaves(inner, f"{name}.{field}")


def contains(kind: Type, wanted: Type) -> bool:
    """Whether a member, an element or a swizzle of `kind` has the wanted type."""
    match kind:
        case Number():
            fits = isinstance(wanted, Number) and wanted.lanes <= kind.lanes
            return fits and isinstance(wanted, Number) and wanted.scalar == kind.scalar
        case Array():
            return contains(kind.element, wanted)
    return kind == wanted or any(contains(inner, wanted) for _, inner in kind.fields)


def interesting(rng: Random, kind: Number) -> int | float:
    """A value of the scalar type: often small, often at an edge."""
    if kind.kind == "f":
        limits = np.finfo(kind.dtype)
        edges = [0.0, 1.0, 0.5, 2.5, np.inf, np.nan, limits.max, limits.tiny, limits.eps]
        ordinary = rng.random() * 2.0 ** rng.randint(-12, 12)
        subnormal = float(limits.smallest_subnormal) * rng.getrandbits(20)
        number = rng.choice([rng.choice(edges), subnormal, rng.randint(0, 9), *[ordinary] * 6])
        return float(kind.dtype.type(number)) * rng.choice([1, -1])
    edge = (1 << rng.choice([7, 8, 15, 16, 31, 32, kind.bits - 1])) - rng.randint(0, 1)
    bits = rng.choice([rng.randint(-3, 3), rng.randint(0, 40), edge, *[rng.getrandbits(64)] * 2])
    bits &= (1 << kind.bits) - 1
    return bits - (bits >> kind.bits - 1 << kind.bits) if kind.kind == "i" else bits


def random_array(rng: Random, kind: Number, length: int) -> NDArray[Any]:
    return np.array([interesting(rng, kind) for _ in range(length * kind.lanes)], kind.dtype)
