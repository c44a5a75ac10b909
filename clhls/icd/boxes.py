"""The part of a buffer, an image or the host's memory that a command moves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from clhls.icd.status import Status, require
from clhls.ir.kernel import Size3


@dataclass(frozen=True)
class Box:
    """A range of bytes, or rows and slices of them. `region` is bytes, rows and slices."""

    start: int
    region: Size3
    row_pitch: int = 0
    slice_pitch: int = 0

    @staticmethod
    def at(origin: tuple[int, ...], region: Size3, row_pitch: int, slice_pitch: int) -> Box:
        """A pitch of 0 is the least that holds the region."""
        require(all(region), Status.INVALID_VALUE)
        row_pitch = row_pitch or region[0]
        slice_pitch = slice_pitch or region[1] * row_pitch
        require(row_pitch >= region[0], Status.INVALID_VALUE)
        require(slice_pitch >= region[1] * row_pitch, Status.INVALID_VALUE)
        start = origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch
        return Box(start, region, row_pitch, slice_pitch)

    @staticmethod
    def range(start: int, size_bytes: int) -> Box:
        return Box.at((start, 0, 0), (size_bytes, 1, 1), 0, 0)

    @property
    def stop(self) -> int:
        width, rows, slices = self.region
        return self.start + (slices - 1) * self.slice_pitch + (rows - 1) * self.row_pitch + width

    @property
    def size_bytes(self) -> int:
        return self.region[0] * self.region[1] * self.region[2]

    def moved(self, distance_bytes: int) -> Box:
        return Box(self.start + distance_bytes, self.region, self.row_pitch, self.slice_pitch)

    def runs(self) -> Iterator[tuple[int, int]]:
        """The start and the size of each unbroken part, in rising order."""
        if self.stop - self.start == self.size_bytes:
            yield self.start, self.size_bytes
            return
        width, rows, slices = self.region
        for z in range(slices):
            for y in range(rows):
                yield self.start + z * self.slice_pitch + y * self.row_pitch, width

    def overlaps(self, other: Box) -> bool:
        if self.stop <= other.start or other.stop <= self.start:
            return False
        reached = 0
        for start, size_bytes in sorted([*self.runs(), *other.runs()]):
            if start < reached:
                return True
            reached = start + size_bytes
        return False
