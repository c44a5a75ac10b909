"""Makes a Python function an OpenCL entry point. Its annotations give the C function's parameters.

`int` is a pointer or a `size_t`. An `Object` is a handle, which has been checked. A `Parameters`
class stands for several in a row. A function that returns an object or a pointer also has
`errcode_ret`, which the library fills in.
"""

from __future__ import annotations

import inspect
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NewType, Self, TypeVar

from clhls.icd.host import WORD_BYTES
from clhls.icd.objects import Object, Session
from clhls.icd.status import Refusal, Status, require

UInt = NewType("UInt", int)
"""`cl_uint`, `cl_int` or `cl_bool`."""
Bits = NewType("Bits", int)
"""`cl_bitfield`."""

_C_TYPES: dict[object, str] = {UInt: "uint32_t", Bits: "uint64_t"}
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Parameters:
    TYPES: ClassVar[tuple[object, ...]]

    @classmethod
    def from_words(cls, cl: Session, *words: int) -> Self:
        """A dataclass of the session and the words needs no more than this."""
        make: Callable[..., Self] = cls
        return make(cl, *words)


@dataclass(frozen=True)
class Blocked:
    """What a function returns when its caller must wait. Other threads' calls go on meanwhile."""

    status: Callable[[], Status | None]
    """None until the call may return."""
    result: int = 0


class Pointer(Blocked):
    """The same, for a call that returns a pointer."""


@dataclass(frozen=True)
class Entry:
    name: str
    function: Callable[..., Any]

    @cached_property
    def _annotations(self) -> list[Any]:
        """Those of the parameters after the session, and then that of the result."""
        return list(inspect.get_annotations(self.function, eval_str=True).values())[1:]

    @property
    def c_types(self) -> list[str]:
        flat = [one for kind in self._annotations[:-1] for one in getattr(kind, "TYPES", [kind])]
        return [_C_TYPES.get(kind, "uintptr_t") for kind in flat]

    @property
    def returns_pointer(self) -> bool:
        return self._annotations[-1] not in (None, Blocked, Blocked | None)

    def __call__(self, cl: Session, words: Sequence[int]) -> Blocked | int:
        rest = iter(words)
        result = self.function(cl, *(_argument(cl, kind, rest) for kind in self._annotations[:-1]))
        return result.handle if isinstance(result, Object) else result or 0


ENTRIES: dict[int, Entry] = {}
"""By their place in the loader's dispatch table."""


def entry(name: str, slot: int) -> Callable[[_Function], _Function]:
    def enter(function: _Function) -> _Function:
        assert slot not in ENTRIES
        ENTRIES[slot] = Entry(name, function)
        return function

    return enter


def reference_counted(kind: type[Object], noun: str, slot: int) -> None:
    """Enters clRetain and clRelease for a kind of object. Their slots are next to each other."""

    @entry(f"clRetain{noun}", slot)
    def retain(cl: Session, handle: int) -> None:
        kind.find(cl, handle).retain()

    @entry(f"clRelease{noun}", slot + 1)
    def release(cl: Session, handle: int) -> None:
        kind.find(cl, handle).release()


def _argument(cl: Session, kind: Any, words: Iterator[int]) -> object:
    if hasattr(kind, "TYPES"):
        return kind.from_words(cl, *islice(words, len(kind.TYPES)))
    return kind.find(cl, next(words)) if hasattr(kind, "INVALID") else next(words)


Answer = bytes | Callable[[], bytes] | None
"""A function is called only if it is asked for. None is for a query that does not apply."""


@dataclass(frozen=True)
class Query(Parameters):
    """The end of every clGet...Info call."""

    TYPES = (UInt, int, int, int)

    cl: Session
    name: int
    room_bytes: int
    value: int
    size_result: int

    def answer(self, first_name: int, **answers: Answer) -> None:
        """OpenCL numbers an object's queries consecutively, and `answers` are in that order."""
        found = dict(enumerate(answers.values(), first_name)).get(self.name)
        if found is None:
            raise Refusal(Status.INVALID_VALUE)
        self.give(found() if callable(found) else found)

    def give(self, data: bytes) -> None:
        require(not self.value or self.room_bytes >= len(data), Status.INVALID_VALUE)
        self.cl.host.write(self.value, data)
        self.cl.host.write(self.size_result, words(len(data)))


@dataclass(frozen=True)
class Listing(Parameters):
    """The end of a call that gives a list: the room for it, where it goes, and its length."""

    TYPES = (UInt, int, int)

    cl: Session
    room: int
    items: int
    count_result: int

    def give(self, items: Sequence[bytes]) -> None:
        require(self.room or not self.items, Status.INVALID_VALUE)
        self.cl.host.write(self.items, b"".join(items[: self.room]))
        self.cl.host.write(self.count_result, uint(len(items)))


def uint(value: int) -> bytes:
    return struct.pack("I", value & 0xFFFF_FFFF)


def ulong(value: int) -> bytes:
    return struct.pack("Q", value)


def words(*values: int) -> bytes:
    """Pointers, or `size_t`."""
    return struct.pack(f"{len(values)}N", *values)


def handle(of: Object | None) -> bytes:
    return words(of.handle if of else 0)


def string(text: str) -> bytes:
    return text.encode(errors="replace") + b"\0"


def read_text(cl: Session, address: int) -> str:
    return cl.host.read_string(address).decode(errors="surrogateescape") if address else ""


def read_properties(cl: Session, address: int, code: str = "N") -> Iterable[tuple[int, int]]:
    """The names and values of a list that ends with 0. `code` is `struct`'s for their type."""
    size_bytes = WORD_BYTES if code == "N" else struct.calcsize(code)

    def item(index: int) -> int:
        return int(struct.unpack(code, cl.host.read(address + index * size_bytes, size_bytes))[0])

    index = 0
    while address and (name := item(index)):
        yield name, item(index + 1)
        index += 2
