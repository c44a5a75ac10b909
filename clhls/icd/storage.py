"""The bytes of a memory object. They belong to a context, and move to the program in need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clhls.icd.host import Bytes
from clhls.icd.status import Status, require
from clhls.ir.kernel import Size3
from clhls.runtime.device import Buffer, Device


class Storage:
    """They are in one place at a time: in the server, or in the memory of one program's device."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self.device: Device | None = None
        self.launches = 0
        """Those that have been given it and have not finished. While there are any, it stays."""
        self.is_ahead = False
        """A command or a kernel may have written it, so a copy in the host may be out of date."""
        self._place: bytearray | Buffer = bytearray(size_bytes)

    def read(self, start: int, size_bytes: int) -> Bytes:
        if isinstance(self._place, bytearray):
            return self._place[start : start + size_bytes]
        return self._place.view(start, size_bytes).read(wait=False).data

    def write(self, start: int, data: Bytes) -> None:
        self.is_ahead = True
        if isinstance(self._place, bytearray):
            self._place[start : start + len(data)] = data
        else:
            self._place.view(start, len(data)).write(np.frombuffer(data, np.uint8), wait=False)

    def on(self, device: Device) -> Buffer:
        if self.device is not device:
            self.withdraw()
            assert isinstance(self._place, bytearray)
            self._place, self.device = device.buffer(np.frombuffer(self._place, np.uint8)), device
        assert isinstance(self._place, Buffer)
        return self._place

    def withdraw(self) -> None:
        """Brings the bytes back to the server."""
        if self.device:
            data = bytearray(self.read(0, self.size_bytes))
            self.discard()
            self._place = data

    def discard(self) -> None:
        if isinstance(self._place, Buffer):
            self._place.release()
        self._place, self.device = bytearray(), None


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
