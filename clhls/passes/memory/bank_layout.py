"""Chooses the bits of a word's index that pick its bank.

Two words whose indices differ by an odd multiple of 2**s always differ in bit s, whatever else is
known of them. So if that bit picks the bank they never meet, and can share one *round*: one use of
each bank's port, through a network that rotates them to their banks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from math import gcd
from typing import Literal, NamedTuple

from clhls.analysis.affine import Affine
from clhls.analysis.ranges import Ranges
from clhls.ir.nodes import Access, Loop, Store
from clhls.ir.objects import Memory, Space
from clhls.passes.memory.bank_rows import Rows
from clhls.target import MOST_LUTRAM_BITS, Family

_WIDEST_WORD_BYTES = 8
_MOST_BANK_BITS = 8
_FEWEST_WORDS = 16
"""A RAM costs as much as one this deep, however shallow it is."""
_LOGIC_WORDS = 32
"""A word's multiplexer, or the division of an index, is as dear as this many words of RAM."""


def word_bytes(sites: list[Access]) -> int:
    return gcd(_WIDEST_WORD_BYTES, *(gcd(site.size_bytes, site.align_bytes) for site in sites))


@dataclass(frozen=True)
class Word:
    """One word of an access, and what is known of its index when the access happens."""

    access: Access
    part: int
    place: int
    """The index, less whatever it shares with its neighbours'."""
    known: int
    value: int


def halves(words: Sequence[Word], bit: int) -> tuple[list[Word], list[Word]]:
    return [w for w in words if not w.place >> bit & 1], [w for w in words if w.place >> bit & 1]


class Cost(NamedTuple):
    waits: int
    """The cycles that loops spend waiting for ports."""
    words: int
    """Of RAM, with logic counted in."""
    picking: int
    """The multiplexers of loads that could reach several banks."""


class Layout:
    """`groups` are the memory's accesses, with neighbours together."""

    def __init__(
        self,
        groups: list[list[Access]],
        rows: Rows | None,
        affine: Affine,
        ranges: Ranges,
        family: Family,
    ) -> None:
        self.groups, self.rows, self._family = groups, rows, family
        self.sites = [site for group in groups for site in group]
        self.memory = memory = self.sites[0].memory
        assert memory.size_bytes is not None
        self.word_bytes = word_bytes(self.sites)
        self.shift = self.word_bytes.bit_length() - 1
        self._offsets = range(0, memory.size_bytes, self.word_bytes)
        self._depth = self._index(self._offsets[-1]) + 1
        self.index_bits = (self._depth - 1).bit_length()
        self.words = {site: list(self._words(site, affine, ranges)) for site in self.sites}
        self._loops = {site: (None, *affine.nest(site))[-1] for site in self.sites}
        self.is_asked = any(
            (memory.hints.banks, memory.hints.bank_bits, memory.hints.bank_width_bytes)
        )
        self.bits = [] if memory.cache_bytes else self._asked_bits() or self._choose_bits()
        self.rest = [bit for bit in range(self.index_bits) if bit not in self.bits]
        self.cost = self._cost(self.bits)

    def _index(self, offset: int) -> int:
        return (self.rows.padded(offset) if self.rows else offset) >> self.shift

    def _words(self, site: Access, affine: Affine, ranges: Ranges) -> Iterator[Word]:
        offset, fact = affine[site.offset], ranges.given(site.offset, site)
        fixed = (offset - offset.offset).alignment - 1
        known = (fact.zeros | fact.ones | fixed | site.align_bytes - 1) >> self.shift
        value = (fact.ones & ~fixed | offset.offset & fixed) >> self.shift
        lowest_unknown = ~known & (known + 1)
        for k in range(site.size_bytes // self.word_bytes):
            carries = value % lowest_unknown + k >= lowest_unknown
            mask = lowest_unknown - 1 if carries else known
            yield Word(site, k, (offset.offset >> self.shift) + k, mask, value + k)

    def _asked_bits(self) -> list[int]:
        """The attributes count in words of `bankwidth`. A word wider than ours is several banks."""
        hints = self.memory.hints
        if not self.is_asked:
            return []
        width_bytes = hints.bank_width_bytes or self.memory.element_bytes
        within = max(width_bytes // self.word_bytes - 1, 0).bit_length()
        chosen = hints.bank_bits or range(((hints.banks or 1) - 1).bit_length())
        bits = [*range(within), *sorted(within + bit for bit in chosen)]
        return [bit for bit in bits if bit < self.index_bits]

    def _choose_bits(self) -> list[int]:
        bits: list[int] = []
        cost = self._cost(bits)
        while len(bits) < _MOST_BANK_BITS and self.memory.hints.banks is None:
            options = [sorted([*bits, bit]) for bit in range(self.index_bits) if bit not in bits]
            least, best = min(((self._cost(each), each) for each in options), default=(cost, bits))
            if least >= cost:
                break
            cost, bits = least, best
        return bits

    def rotation(self, group: list[Access], bits: list[int]) -> list[list[Word]] | None:
        """The group's rounds, if they take fewer turns at a bank than its words do one by one."""
        words = [word for site in group for word in self.words[site]]
        loop = self._loops[group[0]]
        if len(words) == 1 or loop is None or any(isinstance(x, Loop) for x in loop.body):
            return None
        rounds = self._rounds(words, bits, 0)
        together, alone = (_turns(each, bits).values() for each in (rounds, [[w] for w in words]))
        return rounds if max(together) < max(alone) else None

    def _rounds(self, words: list[Word], bits: list[int], bit: int) -> list[list[Word]]:
        if len(words) < 2 or bit > max(bits, default=-1):
            return [[word] for word in words]
        even, odd = (self._rounds(half, bits, bit + 1) for half in halves(words, bit))
        if bit not in bits:
            return even + odd
        return [[*x, *y] for x, y in zip_longest(even, odd, fillvalue=())]

    def _cost(self, bits: list[int], groups: list[list[Access]] | None = None) -> Cost:
        uses: dict[tuple[bool, Loop | None], Counter[int]] = defaultdict(Counter)
        chosen, picking, rotating = sum(1 << bit for bit in bits), 0, 0
        for group in self.groups if groups is None else groups:
            words = [word for site in group for word in self.words[site]]
            rounds, is_store = self.rotation(group, bits), isinstance(group[0], Store)
            uses[is_store, self._loops[group[0]]] += _turns(rounds or [[w] for w in words], bits)
            unknown = [(chosen & ~word.known).bit_count() for word in words]
            if rounds:
                rotating += sum(unknown)
            elif not is_store:
                picking += sum((1 << count) - 1 for count in unknown)
        waits: Counter[Loop] = Counter()
        replicas: Counter[int] = Counter()
        for (is_store, loop), turns in uses.items():
            ports = 1 if is_store else self.memory.hints.max_replicas
            if loop and ports:
                waits[loop] = max(waits[loop], (max(turns.values()) - 1) // ports)
            if not is_store:
                replicas |= turns if loop else Counter(turns.keys())
        dividing = len(self.sites) - len(self.rows.splits) if self.rows else 0
        depth = max(-(-self._depth >> len(bits)), _FEWEST_WORDS)
        ram = replicas.total() * (self._whole_blocks(depth) if rotating or picking else depth)
        return Cost(waits.total(), ram + _LOGIC_WORDS * (rotating + dividing), picking)

    def _whole_blocks(self, depth: int) -> int:
        """Banks that are picked at run time seldom pair up, so they cannot share a block RAM."""
        width, shapes = 8 * self.word_bytes, self._family.bram_shapes
        if self._family.has_lutram and width * depth <= MOST_LUTRAM_BITS:
            return depth
        return max([depth, shapes[0][0], *(words for words, bits in shapes if bits >= width)])

    @property
    def is_plain(self) -> bool:
        """Whether every access has a port to itself, with no replica and no rotation."""
        once = max(self._depth, _FEWEST_WORDS << len(self.bits)) + (1 << len(self.bits))
        return not self.cost.waits and self.cost.words <= once and not self.rotates

    @cached_property
    def rotates(self) -> bool:
        return any(self.rotation(group, self.bits) for group in self.groups)

    @cached_property
    def banks(self) -> dict[int, Memory]:
        """Those that hold any word at all, by the bits that pick them."""
        if not self.bits:
            return {0: self._bank(self._depth)}
        chosen = sum(1 << bit for bit in self.bits)
        depths: dict[int, int] = {}
        for index in map(self._index, self._offsets):
            place = index
            for bit in reversed(self.bits):
                place = place >> bit + 1 << bit | place & (1 << bit) - 1
            depths[index & chosen] = place + 1
        return {key: self._bank(depth) for key, depth in depths.items()}

    def _bank(self, depth: int) -> Memory:
        memory, size = self.memory, self.word_bytes
        return replace(
            memory,
            size_bytes=size * depth,
            element_bytes=size,
            argument=memory.argument if memory.space is Space.CACHED else None,
            bank_of=memory.bank_of or memory,
            bank_bits=tuple(self.bits),
            banked_for=self._purpose,
            rotates=self.rotates,
            padded_rows=(self.rows.size_bytes, self.rows.pitch_bytes) if self.rows else None,
        )

    @cached_property
    def _purpose(self) -> Literal["attribute", "stores", "loads"] | None:
        if self.is_asked:
            return "attribute"
        if not self.bits:
            return None
        stores = [group for group in self.groups if isinstance(group[0], Store)]
        waits, unbanked = (self._cost(bits, stores).waits for bits in (self.bits, []))
        return "stores" if waits < unbanked else "loads"


def _turns(rounds: list[list[Word]], bits: list[int]) -> Counter[int]:
    """How many of the rounds can reach each bank."""
    chosen = sum(1 << bit for bit in bits)
    patterns = Counter(
        frozenset((chosen & ~word.known, chosen & word.known & word.value) for word in words)
        for words in rounds
    )
    turns: Counter[int] = Counter()
    for pattern, count in patterns.items():
        banks = {value | free for unknown, value in pattern for free in _subsets(unknown)}
        turns.update(dict.fromkeys(banks, count))
    return turns


def _subsets(mask: int) -> Iterator[int]:
    subset = mask
    while subset:
        yield subset
        subset = subset - 1 & mask
    yield 0
