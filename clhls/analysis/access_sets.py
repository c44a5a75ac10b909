"""Sets of accesses that answer "which of you may touch these bytes?" without asking each member.

An unrolled loop has many accesses, but most differ only by a constant.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.overlap import Overlap, may_alias
from clhls.ir.nodes import Access, Loop
from clhls.ir.objects import Memory

_Shape = tuple[Polynomial, int, tuple[Loop, ...]]
"""An offset but for its constant, a size, and the loops round the access."""
_Members = dict[int, dict[Access, None]]
"""By the constants of their offsets."""


class AccessSet:
    def __init__(self, affine: Affine, overlap: Overlap, accesses: Iterable[Access] = ()) -> None:
        self._affine, self._overlap = affine, overlap
        self._memories: dict[Memory, dict[_Shape, _Members]] = {}
        for access in accesses:
            self.add(access)

    def __iter__(self) -> Iterator[Access]:
        return (access for memory in self._memories for access in self.of(memory))

    def of(self, memory: Memory) -> Iterator[Access]:
        for members in self._memories.get(memory, {}).values():
            for alike in members.values():
                yield from alike

    def add(self, access: Access) -> None:
        shape, start = self._place(access)
        members = self._memories.setdefault(access.memory, {}).setdefault(shape, {})
        members.setdefault(start, {})[access] = None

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
        """The members that may overlap the access while the outermost `depth` loops stand still.

        By default those are the loops that the two share. Other buffers count, if they may alias.
        """
        for memory in self._memories:
            if memory is access.memory:
                yield from self._meeting_in_its_memory(access, depth)
            elif may_alias(access, next(self.of(memory))):
                yield from self.of(memory)

    def _meeting_in_its_memory(self, access: Access, depth: int | None) -> Iterator[Access]:
        (base, _, nest), start = self._place(access)
        for (other_base, size, other_nest), members in self._memories[access.memory].items():
            shared = sum(x is y for x, y in zip(nest, other_nest, strict=False))
            still = shared if depth is None else depth
            starts: Iterable[int] = members
            near = range(start - size + 1, start + access.size_bytes)
            if (
                other_base == base
                and len(near) < len(members)
                and self._affine.is_fixed(base, still)
            ):
                starts = (each for each in near if each in members)
            for each in starts:
                if not self._overlap.apart(access, next(iter(members[each])), still):
                    yield from members[each]

    def _place(self, access: Access) -> tuple[_Shape, int]:
        offset = self._affine[access.offset]
        return (offset - offset.offset, access.size_bytes, self._affine.nest(access)), offset.offset
