"""Memories that many lanes access at once, and the cautious search for races on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from clhls.ir.interpreter.lockstep.operators import Array
from clhls.ir.nodes import AtomicKind

Use = Literal["read", "write", "update"]

UPDATES: dict[AtomicKind, np.ufunc] = {
    "add": np.add,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "smin": np.minimum,
    "smax": np.maximum,
    "umin": np.minimum,
    "umax": np.maximum,
}
"""The atomics that leave the same value in whatever order they are made."""


class Doubt(Exception):
    """The launch may have a mistake, or is no faster in lockstep."""


@dataclass(frozen=True)
class Stamps:
    """A stamp says who made an access: from the top, the group plus 1, its phase, and the item.

    Two accesses are ordered if they are by one item, or by one group in different phases. A field
    of all ones stands for several items, or several groups.
    """

    item_bits: int
    group_shift: int

    @staticmethod
    def of(group_items: int, groups: int) -> Stamps:
        return Stamps(group_items.bit_length(), 63 - (groups + 1).bit_length())

    def first(self, groups: Array, items: Array) -> Array:
        return (groups + 1) << self.group_shift | items

    def unordered(self, records: Array, stamps: Array) -> Array:
        apart = records ^ stamps
        same_phase = (apart > 0) & (apart < 1 << self.item_bits)
        return (records != 0) & (apart >= 1 << self.group_shift) | same_phase

    def clash(self, records: Array, stamps: Array) -> bool:
        """Whether any are unordered. Most cells are fresh, or were last used by the same lane."""
        is_clear = not records.any() or np.array_equal(records, stamps)
        return not is_clear and bool(self.unordered(records, stamps).any())

    def widened(self, records: Array, stamps: Array) -> Array:
        """Stamps that also stand for the records, which are unordered with them."""
        several_items = stamps | (1 << self.item_bits) - 1
        return np.where(records ^ stamps >= 1 << self.group_shift, (1 << 63) - 1, several_items)


class History:
    """For each cell of a memory and each kind of use, who was the last to make it."""

    def __init__(self, size_bytes: int, cell_bytes: int, uses: set[Use], stamps: Stamps) -> None:
        self._cell_bytes, self._stamps = cell_bytes, stamps
        self._records = {use: np.zeros(size_bytes // cell_bytes, np.int64) for use in uses}

    def note(self, use: Use, places: Array, size_bytes: int, stamps: Array) -> None:
        for start in range(0, size_bytes, self._cell_bytes):
            cells = (places + start) // self._cell_bytes
            for earlier, records in self._records.items():
                conflicts = earlier != use or use == "write"
                if conflicts and self._stamps.clash(records[cells], stamps):
                    raise Doubt
            self._record(use, cells, stamps)

    def _record(self, use: Use, cells: Array, stamps: Array) -> None:
        records = self._records[use]
        if use == "write":
            records[cells] = stamps
            if (records[cells] != stamps).any():
                raise Doubt
            return
        before = records[cells]
        records[cells] = stamps
        # Of lanes that share a cell, one has left its stamp there, and the others now see it.
        for others in (records[cells], before):
            if self._stamps.clash(others, stamps):
                shared = self._stamps.unordered(others, stamps)
                wider = self._stamps.widened(others[shared], stamps[shared])
                np.maximum.at(records, cells[shared], wider)


class LaneMemory:
    """Bytes that lanes access at their own places. On chip, each group or item has a copy in it."""

    def __init__(
        self, data: Array, history: History | None = None, undefined: Array | None = None
    ) -> None:
        self.data, self.history, self.undefined = data, history, undefined

    def read(self, places: Array, size_bytes: int) -> Array:
        return _words(self.data, size_bytes)[places].astype(np.uint64)

    def is_undefined(self, places: Array, size_bytes: int) -> Array | None:
        return None if self.undefined is None else _words(self.undefined, size_bytes)[places] != 0

    def write(self, places: Array, size_bytes: int, values: Array, undefined: Array | None) -> None:
        _words(self.data, size_bytes)[places] = values
        if self.undefined is not None:
            ones = np.uint64((1 << 8 * size_bytes) - 1)
            _words(self.undefined, size_bytes)[places] = (
                0 if undefined is None else undefined * ones
            )

    def update(self, kind: AtomicKind, places: Array, size_bytes: int, operands: Array) -> None:
        """The places are aligned to the size."""
        dtype = f"<{'i' if kind in ('smin', 'smax') else 'u'}{size_bytes}"
        words = self.data[: len(self.data) // size_bytes * size_bytes].view(dtype)
        UPDATES[kind].at(words, places // size_bytes, operands.astype(dtype))


def _words(data: Array, size_bytes: int) -> Array:
    """A view with the word that starts at each byte."""
    return np.ndarray(len(data) - size_bytes + 1, f"<u{size_bytes}", data, strides=(1,))
