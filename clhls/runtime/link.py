"""What the serial link and the packet link have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from clhls.rtl_templates.board.link_shell import STATUS_ADDRESS
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.word_bus import Space

LONG_TRANSFER_SECONDS = 2

Set = tuple[Space, int, int]
"""A space, a byte address in it, and a word."""


class BoardLink(ABC):
    """A `registers.Link`. Whatever it returns has passed a CRC, and no word is set twice."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read(self, space: Space, address: int, size_bytes: int) -> bytes: ...

    @abstractmethod
    def write(self, space: Space, address: int, data: bytes) -> None:
        """The last word is filled up with zeros."""

    @abstractmethod
    def set_words(self, sets: Sequence[Set]) -> None:
        """Each exactly once, and in this order."""

    def reset(self) -> None:
        """Stops every kernel and empties every channel. Global memory keeps its contents."""
        self.set_words([(Space.SHELL, STATUS_ADDRESS, 0)])

    def write_registers(self, writes: Sequence[tuple[int, int]]) -> None:
        self.set_words([(Space.REGISTERS, address, word) for address, word in writes])

    def read_register(self, address: int) -> int:
        return self.read_word(Space.REGISTERS, address)

    def write_memory(self, address: int, data: bytes) -> None:
        self.write(Space.MEMORY, address, data)

    def read_memory(self, address: int, size_bytes: int) -> bytes:
        return self.read(Space.MEMORY, address, size_bytes)

    def read_word(self, space: Space, address: int) -> int:
        return int.from_bytes(self.read(space, address, WORD_BYTES), "little")


def whole_words(size_bytes: int) -> int:
    return size_bytes + -size_bytes % WORD_BYTES


def progress_bar(verb: str, size_bytes: int, seconds: float) -> Progress:
    """With one task. It shows only for a transfer that will take long."""
    columns = (*Progress.get_default_columns(), DownloadColumn())
    short = seconds < LONG_TRANSFER_SECONDS
    progress = Progress(*columns, console=Console(stderr=True), disable=short)
    progress.add_task(f"{verb} the board's memory", total=size_bytes)
    return progress
