"""What a host needs to know to read the probes of a board's design: `probes.json`.

The sites are those of the planned hardware, so they are not in the manifest.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import msgspec

from clhls.diagnostics import Span
from clhls.errors import ToolchainError

FORMAT = 1
FILE_NAME = "probes.json"
COUNT_BITS = 40

# The words of the link's space of probes. `ProbeTable` says where the rest are.
SIGNATURE = 0
STUCK = 1
"""Reads 1 if no token has moved for a long time."""
FAULT = 2
"""Reads one more than the number of the first check that failed. Its offset follows, in 2 words."""
WAITS = 5
"""A bit for each wait."""


@dataclass(frozen=True)
class PrintSite:
    """It sends its number and then its arguments, each in whole words, through the last pipe."""

    format: str
    widths: tuple[int, ...]


@dataclass(frozen=True)
class CheckSite:
    kernel: str
    span: Span
    writes: bool
    size_bytes: int
    offset_bits: int
    memory: str
    element_bytes: int
    memory_bytes: int
    argument: int | None
    """If the launch gives the memory's size."""


@dataclass(frozen=True)
class ProbeTable:
    prints: tuple[PrintSite, ...] = ()
    waits: tuple[tuple[str, str], ...] = ()
    """Each the place of a blocking channel call, and what to say while it holds a token."""
    checks: tuple[CheckSite, ...] = ()
    limits: tuple[tuple[str, int], ...] = ()
    """The kernel and the argument of each word that the host sets to a size in bytes."""
    counters: int = 0
    """Each has two words. Reading the low one latches the high one."""
    format: int = FORMAT

    @property
    def first_limit(self) -> int:
        return WAITS + -(-len(self.waits) // 32)

    @property
    def first_counter(self) -> int:
        end = self.first_limit + len(self.limits)
        return end + end % 2

    @property
    def signature(self) -> int:
        """0 if there are no probes. It leaves out the places, as the design's id does."""
        if self == ProbeTable():
            return 0
        checks = [(x.kernel, x.memory, x.writes, x.size_bytes) for x in self.checks]
        waits = [text for _, text in self.waits]
        facts = self.prints, waits, checks, self.limits, self.counters
        return zlib.crc32(ascii(facts).encode()) | 1

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @staticmethod
    def from_json(text: str) -> ProbeTable:
        try:
            table = msgspec.json.decode(text, type=ProbeTable)
        except msgspec.MsgspecError as cause:
            raise ToolchainError(f"{FILE_NAME} is damaged: {cause}") from cause
        if table.format != FORMAT:
            raise ToolchainError(
                f"{FILE_NAME} has format {table.format}; this clhls reads {FORMAT}"
            )
        return table
