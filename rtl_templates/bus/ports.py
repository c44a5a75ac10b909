"""The ports between the memory units and the interconnect, as the units see them.

A port moves *words*: a power of two of bytes, at most a beat of the AXI port. Its addresses count
words. A port whose words are narrower than a beat makes no bursts; the interconnect finds its
words in the beats, with one multiplexer for all such ports.

`address` is looser than a stream: a burst may grow while it waits. It is fixed when it is taken.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from amaranth import Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

WIDE_WORD_BYTES = 16
"""A stall takes most of a cycle to reach all the registers of a word this wide."""


@dataclass(frozen=True)
class Words:
    """The traffic of one port."""

    word_bytes: int
    address_bits: int
    """Of an address in bytes."""
    burst_words: int = 1
    """A power of two. No burst crosses a multiple of it."""
    outstanding: int = 1
    """How many bursts the interconnect should be able to keep in flight for this port."""
    sparse: bool = False
    """Whether the unit may lose a cycle after each burst. Its `ready` paths then end before the
    bus, which suits a fast clock."""
    holds: bool = False
    """Whether a write's address and its one word stay in registers until the word is `taken`."""
    counts_blocks: bool = False
    """Whether the unit goes through all the words of a run in turn, and keeps the upper part of its
    addresses in one counter. A *block* is `burst_words` words. The counter steps on `next_block`,
    which is high when the interconnect is done with the address of a burst that `ends` one."""

    bounded: bool = False
    """Whether the unit itself never has more than `outstanding` bursts in flight."""

    @property
    def word_bits(self) -> int:
        return 8 * self.word_bytes

    @property
    def index_bits(self) -> int:
        """Of an address in words."""
        return self.address_bits - (self.word_bytes - 1).bit_length()

    @property
    def block_bits(self) -> int:
        return int(ceil_log2(self.burst_words))

    @property
    def kept_bits(self) -> int:
        """Those of a word's address that the unit's stages keep."""
        return self.block_bits if self.counts_blocks else self.index_bits

    @property
    def block_address_bits(self) -> int:
        """Of a byte's address within its block."""
        return self.address_bits - self.index_bits + self.block_bits

    @property
    def burst(self) -> data.StructLayout:
        """`length` is the number of words after the first."""
        fields = {"word": self.index_bits, "length": self.block_bits}
        return data.StructLayout({**fields, "ends": int(self.counts_blocks)})


class ReadPort(wiring.Signature):
    """`data` cannot be refused: a unit reserves room for a word before it asks for it."""

    def __init__(self, words: Words) -> None:
        self.words = words
        super().__init__(
            {
                "address": Out(stream.Signature(words.burst)),
                "data": In(words.word_bits),
                "arrived": In(1),
                "next_block": In(1),
            }
        )


class WritePort(wiring.Signature):
    """A unit offers an address only when it can give all the burst's words without a pause.

    `taken` is high for each word, and for the first in the cycle that the address is taken, or
    later if the unit `holds` it. `acknowledged` is high once for each burst, at least three cycles
    after its address was taken.
    """

    def __init__(self, words: Words) -> None:
        self.words = words
        super().__init__(
            {
                "address": Out(stream.Signature(words.burst)),
                "data": Out(words.word_bits),
                "strobe": Out(words.word_bytes),
                "taken": In(1),
                "acknowledged": In(1),
                "next_block": In(1),
            }
        )


class AtomicPort(wiring.Signature):
    """Each request is answered twice, in order: `arrived` with the old value, then `acknowledged`.

    The second answer says that the new value is in memory. `word` counts in 32 bits.
    """

    def __init__(
        self, kind: str, address_bits: int, outstanding: int, polls: bool, width: int
    ) -> None:
        self.kind, self.polls = kind, polls
        self.outstanding = outstanding
        compare_bits = width * (kind == "cmpxchg")
        fields = {"word": address_bits - 2, "operand": width, "compare": compare_bits}
        super().__init__(
            {
                "request": Out(stream.Signature(data.StructLayout(fields))),
                "old": In(width),
                "arrived": In(1),
                "acknowledged": In(1),
            }
        )


@dataclass(frozen=True)
class Element:
    """How the elements of one access lie in words, counted in *granules*.

    A granule is the distance between the places in a word at which an element can start.
    """

    size_bytes: int
    align_bytes: int
    word_bytes: int
    address_bits: int

    @property
    def granule_bytes(self) -> int:
        return min(self.align_bytes, self.word_bytes)

    @property
    def granules(self) -> int:
        """In an element, the last perhaps in part."""
        return -(-self.size_bytes // self.granule_bytes)

    @property
    def places(self) -> int:
        """Granules in a word."""
        return self.word_bytes // self.granule_bytes

    @property
    def place_bits(self) -> int:
        return (self.places - 1).bit_length()

    @property
    def span(self) -> int:
        """The most words that an element touches."""
        return (self.places + self.granules - 2) // self.places + 1

    @property
    def aligned_bits(self) -> int:
        """The bits of an element's address that can be other than zero."""
        return self.address_bits + 1 - self.align_bytes.bit_length()

    @property
    def index_bits(self) -> int:
        """The bits of a word's address."""
        return self.address_bits + 1 - self.word_bytes.bit_length()

    def grain_bytes(self, lanes: int) -> int:
        """The most bytes that are always written together, if a mask has that many lanes."""
        return math.gcd(self.size_bytes // lanes, self.granule_bytes)

    def split(self, granule: Value) -> tuple[Value, Value]:
        """The place and the word of an address in granules."""
        return granule[: self.place_bits], granule[self.place_bits :]

    def mirror(self, granule: Value) -> Value:
        """Where the element at `granule` starts if memory is numbered from its other end."""
        return ~(granule + (self.granules - 1))[: len(granule)]
