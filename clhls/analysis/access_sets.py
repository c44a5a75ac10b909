"""Sets of accesses that answer "which of you may touch these bytes?" without asking each member.

An unrolled loop has many accesses, but most differ only by a constant.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.overlap import Overlap, may_alias
from clhls.ir.nodes import Access, Loop
from clhls.ir.objects import Memory, Space

T = TypeVar("T")
_Shape = tuple[Polynomial, int, tuple[Loop, ...]]
"""An offset but for its constant, a size, and the loops round the access."""
_Members = dict[int, dict[Access, None]]
"""By the constants of their offsets."""


class AccessSet:
    def __init__(self, affine: Affine, overlap: Overlap, accesses: Iterable[Access] = ()) -> None:
        self._affine, self._overlap = affine, overlap
        self._memories: dict[Memory, dict[_Shape, _Members]] = {}
        self._places: dict[Access, tuple[_Shape, int]] = {}
        self._spans: dict[_Shape, tuple[int, int]] = {}
        """The least and the greatest constant that a member of each shape has had."""
        for access in accesses:
            self.add(access)

    def __iter__(self) -> Iterator[Access]:
        return (access for memory in self._memories for access in self.of(memory))

    def __contains__(self, access: Access) -> bool:
        shape, start = self._place(access)
        return access in self._memories.get(access.memory, {}).get(shape, {}).get(start, {})

    @property
    def memories(self) -> list[Memory]:
        return list(self._memories)

    def of(self, memory: Memory) -> Iterator[Access]:
        for members in self._memories.get(memory, {}).values():
            for alike in members.values():
                yield from alike

    def add(self, access: Access) -> None:
        shape, start = self._place(access)
        members = self._memories.setdefault(access.memory, {}).setdefault(shape, {})
        members.setdefault(start, {})[access] = None
        low, high = self._spans.get(shape, (start, start))
        self._spans[shape] = min(low, start), max(high, start)

    def remove(self, access: Access) -> None:
        shape, start = self._place(access)
        shapes = self._memories[access.memory]
        del shapes[shape][start][access]
        if not shapes[shape][start]:
            del shapes[shape][start]
        if not shapes[shape]:
            del shapes[shape]
        if not shapes:
            del self._memories[access.memory]

    def meeting(self, access: Access, depth: int | None = None) -> Iterator[Access]:
        """The members that may overlap the access while the outermost `depth` loops are fixed.

        By default those are the loops that the two share. Other buffers count, if they may alias.
        """
        if access.memory in self._memories:
            yield from self._meeting_in_its_memory(access, depth)
        for memory in self._memories if access.memory.space is Space.GLOBAL else ():
            if may_alias(access, next(self.of(memory))):
                yield from self.of(memory)

    def _meeting_in_its_memory(self, access: Access, depth: int | None) -> Iterator[Access]:
        (_, _, nest), start = self._place(access)
        for shape, members in self._memories[access.memory].items():
            _, size, other_nest = shape
            shared = sum(x is y for x, y in zip(nest, other_nest, strict=False))
            fixed = shared if depth is None else min(depth, shared)
            period = self._overlap.period(access, _first(_first(members.values())), fixed)
            low, high = self._spans[shape]
            near = range(start - size + 1, start + access.size_bytes)
            starts: Iterable[int] = members
            if len(near) <= period and len(near) * ((high - low) // period + 1) < len(members):
                alike = (range(low + (each - low) % period, high + 1, period) for each in near)
                starts = (each for each in chain(*alike) if each in members)
            for each in starts:
                if not self._overlap.plainly_apart(access, _first(members[each]), fixed):
                    apart = self._overlap.apart
                    yield from (x for x in members[each] if not apart(access, x, fixed))

    def _place(self, access: Access) -> tuple[_Shape, int]:
        if access not in self._places:
            offset = self._affine[access.offset]
            shape = offset - offset.offset, access.size_bytes, self._affine.nest(access)
            self._places[access] = shape, offset.offset
        return self._places[access]


def _first(things: Iterable[T]) -> T:
    return next(iter(things))
