"""The bytes of a memory object. They belong to a context, and move to the program in need."""

from __future__ import annotations

import numpy as np

from clhls.icd.host import Bytes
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
