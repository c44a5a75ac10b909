"""How the compute units of a kernel learn which work-groups to run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from clhls.ir.nodes import Role
from clhls.ir.objects import Channel


@dataclass(eq=False, kw_only=True)
class Dispatch(Channel):
    """A channel that belongs to no module. A dispatcher writes it, and each unit reads its share.

    Bit 0 of an element is 1 for a work-group, and 0 when none is left. Above it are, for each
    dimension, the group's id and its first global id, in 32 bits each.
    """

    @staticmethod
    def of(dimensions: int) -> Dispatch:
        return Dispatch(name="work_groups", width=1 + 64 * dimensions)

    @property
    def dimensions(self) -> int:
        return self.width // 64

    @staticmethod
    def fields(dimension: int) -> tuple[int, int]:
        """The lowest bits of the id and of the first global id."""
        return 1 + 64 * dimension, 33 + 64 * dimension

    def elements(self, inputs: Callable[[Role, int], int]) -> Iterator[int]:
        """What a unit reads in a launch if it has no other to share with."""

        def along(d: int) -> list[int]:
            offset, size = inputs(Role.GLOBAL_OFFSET, d), inputs(Role.LOCAL_SIZE, d)
            id_bit, origin_bit = self.fields(d)
            groups = range(inputs(Role.NUM_GROUPS, d))
            return [group << id_bit | offset + group * size << origin_bit for group in groups]

        for parts in product(*map(along, reversed(range(self.dimensions)))):
            yield 1 + sum(parts)
        yield 0
