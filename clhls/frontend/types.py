"""OpenCL C's types, with the host's layout."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from clhls.diagnostics import Span
from clhls.ir.floats import FORMATS, Format
from clhls.ir.objects import BUFFER_ALIGN_BYTES

if TYPE_CHECKING:
    from clhls.frontend.tree import Expr

AddressSpace = Literal["private", "global", "local", "constant", "generic", "channel"]
"""Channels have a space of their own, so that no pointer to data can lead to one."""

VECTOR_LENGTHS = (2, 3, 4, 8, 16)


@dataclass(frozen=True)
class Qualifiers:
    """Of an object. Those of an array are those of its elements."""

    space: AddressSpace = "private"
    const: bool = False
    volatile: bool = False
    restrict: bool = False
    align_bytes: int | None = field(default=None, compare=False)
    """Where it is not the type's own, as for a member of a packed struct."""

    @property
    def read_only(self) -> bool:
        return self.const or self.space == "constant"

    def __str__(self) -> str:
        space = "" if self.space in ("private", "generic", "channel") else f"__{self.space} "
        return space + "const " * self.const + "volatile " * self.volatile


class Type:
    @property
    def depth(self) -> int:
        """How many types it is built round."""
        return 0

    @property
    def size_bytes(self) -> int:
        return 1

    @property
    def align_bytes(self) -> int:
        return self.size_bytes

    @property
    def complete(self) -> bool:
        return True

    @property
    def scalar_count(self) -> int:
        return 1

    @property
    def has_pointers(self) -> bool:
        return False

    @property
    def lane(self) -> Type:
        """A vector's element; any other type itself."""
        return self

    @cached_property
    def layout(self) -> Layout:
        """The scalars that a value is split into, each with its byte offset."""
        return ((0, self),)

    @cached_property
    def offsets(self) -> list[int]:
        return [offset for offset, _ in self.layout]


Layout = tuple[tuple[int, Type], ...]


@dataclass(frozen=True)
class Void(Type):
    @property
    def complete(self) -> bool:
        return False

    @cached_property
    def layout(self) -> Layout:
        return ()

    def __str__(self) -> str:
        return "void"


@dataclass(frozen=True)
class Number(Type):
    bits: int

    @property
    def size_bytes(self) -> int:
        return 1 << ((self.bits - 1) // 8).bit_length()

    @property
    def align_bytes(self) -> int:
        return min(self.size_bytes, BUFFER_ALIGN_BYTES)


@dataclass(frozen=True)
class Int(Number):
    signed: bool
    arbitrary: bool = False
    """One of ihc_apint.h, which is not promoted."""

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.signed) - 1

    def __str__(self) -> str:
        name = f"int{self.bits}_t" if self.arbitrary else _INT_NAMES[self.bits]
        return name if self.signed or self == BOOL else f"u{name}"


@dataclass(frozen=True)
class Float(Number):
    literal: Span | None = field(default=None, compare=False)
    """The literal with no suffix, if that is all that makes the value a double."""

    @property
    def form(self) -> Format:
        return FORMATS[self.bits]

    def __str__(self) -> str:
        return {16: "half", 32: "float", 64: "double"}[self.bits]


@dataclass(frozen=True)
class Vector(Type):
    element: Number
    count: int

    @property
    def size_bytes(self) -> int:
        return self.element.size_bytes * (4 if self.count == 3 else self.count)

    @property
    def scalar_count(self) -> int:
        return self.count

    @property
    def lane(self) -> Type:
        return self.element

    @cached_property
    def layout(self) -> Layout:
        return repeated(self.element, self.count)

    def __str__(self) -> str:
        return f"{self.element}{self.count}"


@dataclass(frozen=True)
class Pointer(Type):
    target: Type
    qualifiers: Qualifiers = Qualifiers()

    @cached_property
    def depth(self) -> int:
        return self.target.depth + 1

    @property
    def size_bytes(self) -> int:
        return 4

    @property
    def has_pointers(self) -> bool:
        return True

    def __str__(self) -> str:
        return f"{self.qualifiers}{self.target} *".replace("* *", "**")


@dataclass(frozen=True)
class Endpoint(Type):
    """A channel or a pipe. Its size is 1, so an offset into an array of them is an index."""

    payload: Type
    pipe: Literal["read_only", "write_only", "read_write"] | None = None
    """A pipe at program scope is both its ends."""
    blocking: bool = False

    @property
    def has_pointers(self) -> bool:
        return True

    def __str__(self) -> str:
        kind = f"{'blocking ' * self.blocking}{self.pipe} pipe" if self.pipe else "channel"
        return f"{kind} {self.payload}"


@dataclass(frozen=True)
class Array(Type):
    element: Type
    count: int | None

    @cached_property
    def depth(self) -> int:
        return self.element.depth + 1

    @cached_property
    def size_bytes(self) -> int:
        return self.element.size_bytes * (self.count or 0)

    @property
    def align_bytes(self) -> int:
        return self.element.align_bytes

    @property
    def complete(self) -> bool:
        return self.count is not None

    @property
    def scalar_count(self) -> int:
        return self.element.scalar_count * (self.count or 0)

    @property
    def has_pointers(self) -> bool:
        return self.element.has_pointers

    @cached_property
    def layout(self) -> Layout:
        return repeated(self.element, self.count or 0)

    def __str__(self) -> str:
        base, bracket, inner = str(self.element).partition("[")
        return f"{base}[{self.count or ''}]{bracket}{inner}"


@dataclass(frozen=True)
class VariableArray(Array):
    """A row of a C parameter such as `double a[n][n]`, whose size is known only at run time."""

    length: Expr = field(compare=False)


@dataclass(frozen=True)
class Field:
    name: str | None
    """None for an anonymous struct or union."""
    type: Type
    qualifiers: Qualifiers
    offset_bytes: int


class Record(Type):
    """A struct or a union. A union's value is split into plain words."""

    def __init__(self, name: str, *, union: bool) -> None:
        self.name = name
        self.union = union
        self.fields: list[Field] = []
        self._size_bytes = self._align_bytes = self._scalar_count = self._depth = 0
        self._has_pointers = False

    def define(self, fields: list[Field], align_bytes: int) -> None:
        self.fields = fields
        self._align_bytes = align_bytes
        end = max(field.offset_bytes + field.type.size_bytes for field in fields)
        self._size_bytes = round_up(end, align_bytes)
        self._scalar_count = sum(part.scalar_count for _, part in self.parts)
        self._has_pointers = any(field.type.has_pointers for field in fields)
        self._depth = max(field.type.depth for field in fields) + 1

    @property
    def depth(self) -> int:
        return self._depth

    @property
    def parts(self) -> list[tuple[int, Type]]:
        """What covers the value once, by byte offset."""
        if not self.union:
            return [(field.offset_bytes, field.type) for field in self.fields]
        word_bytes = min(self._align_bytes, 8)
        return [(0, Array(Int(8 * word_bytes, False), self._size_bytes // word_bytes))]

    @property
    def size_bytes(self) -> int:
        return self._size_bytes

    @property
    def align_bytes(self) -> int:
        return self._align_bytes or 1

    @property
    def complete(self) -> bool:
        return bool(self.fields)

    @property
    def scalar_count(self) -> int:
        return self._scalar_count

    @property
    def has_pointers(self) -> bool:
        return self._has_pointers

    @cached_property
    def layout(self) -> Layout:
        return tuple((start + at, leaf) for start, part in self.parts for at, leaf in part.layout)

    def path_to(self, name: str) -> list[Field]:
        """The anonymous members that lead to a member, and then that member; or nothing."""
        for member in self.fields:
            if member.name == name:
                return [member]
            inner = member.type if member.name is None else None
            if isinstance(inner, Record) and (rest := inner.path_to(name)):
                return [member, *rest]
        return []

    def __str__(self) -> str:
        return self.name or ("unnamed union" if self.union else "unnamed struct")


_INT_NAMES = {1: "bool", 8: "char", 16: "short", 32: "int", 64: "long"}

VOID = Void()
BOOL = Int(1, False)
CHAR, SHORT, INT, LONG = (Int(bits, True) for bits in (8, 16, 32, 64))
UCHAR, USHORT, UINT, ULONG = (Int(bits, False) for bits in (8, 16, 32, 64))
HALF, FLOAT, DOUBLE = Float(16), Float(32), Float(64)
INTEGERS = (CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG)

NUMERIC_TYPES: dict[str, Type] = {
    str(type): type
    for scalar in (*INTEGERS, HALF, FLOAT, DOUBLE)
    for type in (scalar, *(Vector(scalar, count) for count in VECTOR_LENGTHS))
}
NAMED_TYPES: dict[str, Type] = NUMERIC_TYPES | {
    "bool": BOOL,
    "size_t": UINT,
    "ptrdiff_t": INT,
    "intptr_t": INT,
    "uintptr_t": UINT,
    "event_t": UINT,
    "cl_mem_fence_flags": UINT,
}


def repeated(element: Type, count: int) -> Layout:
    """The layout of `count` elements side by side."""
    stride = element.size_bytes
    return tuple((k * stride + at, leaf) for k in range(count) for at, leaf in element.layout)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def alignment_at(align_bytes: int, offset_bytes: int) -> int:
    """What is left of an alignment at an offset from it."""
    return min(align_bytes, offset_bytes & -offset_bytes) if offset_bytes else align_bytes


def align_of(pointer: Pointer) -> int:
    """The alignment of what it points to."""
    return pointer.qualifiers.align_bytes or pointer.target.align_bytes


def lanes_of(element: Number, count: int) -> Type:
    """A vector, or for one lane the element itself."""
    return Vector(element, count) if count > 1 else element


def innermost(type: Type) -> Type:
    """An array's element, through all its dimensions."""
    while isinstance(type, Array):
        type = type.element
    return type


def shaped_like(shape: Type, lane: Number) -> Type:
    return Vector(lane, shape.count) if isinstance(shape, Vector) else lane


def mask_type(type: Type) -> Type:
    """What comparing two vectors of the type gives."""
    return shaped_like(type, Int(8 * type.lane.size_bytes, True))


def promoted(type: Type) -> Type:
    return INT if isinstance(type, Int) and type.bits < 32 and not type.arbitrary else type


def common_type(left: Type, right: Type) -> Type:
    """The usual arithmetic conversions (C99 6.3.1.8) on two scalars."""

    def rank(type: Type) -> tuple[int, ...]:
        if isinstance(type, Int):
            return 0, type.bits, not type.signed, not type.arbitrary
        return 1, type.size_bytes, isinstance(type, Float) and type.literal is None

    return max(promoted(left), promoted(right), key=rank)


def numpy_name(type: Type) -> str | None:
    """NumPy's name for a number, for a vector's element, or for the words of a wide integer."""
    match type.lane:
        case Int(bits=bits) if bits > 64:
            return "uint64"
        case Int(signed=signed) as lane:
            return f"{'int' if signed else 'uint'}{8 * lane.size_bytes}"
        case Float(bits=bits):
            return f"float{bits}"
    return None
