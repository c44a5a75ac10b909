"""Puts a store unit together from its parts, and sizes their queues."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.delays import is_fast
from clhls.cost.memory import memory_timing
from clhls.cost.queues import plan_queue
from clhls.ir.nodes import LsuKind
from clhls.oplib.lsu.traffic import (
    BUS_CYCLES,
    CONTENTION_CYCLES,
    SPARSE_WORD_CYCLES,
    Traffic,
    luts_after,
    power_of_two,
    stage,
    traffic,
)
from clhls.plan.units import StorePlan
from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.bursts import Gatherer
from clhls.rtl_templates.lsu.direct_combiner import HELD_CYCLES, DirectCombiner
from clhls.rtl_templates.lsu.part import Part, total
from clhls.rtl_templates.lsu.store import StoreEntrance, StoreMirror, StorePart, Writer
from clhls.rtl_templates.lsu.store_beats import (
    BeatRegister,
    BurstBuffer,
    Combiner,
    LivePieces,
    SingleBeats,
    Tagger,
)
from clhls.rtl_templates.lsu.store_pieces import Chopper, Placer, Realigner
from clhls.rtl_templates.lsu.walker import BlockCounter
from clhls.target import Target

COMBINE_CYCLES = 36
"""How long a word waits for the rest of its bytes. If it were only as long as a stream needs, a
crowded bus would break words up, and so crowd itself further."""
STORE_BURST_CYCLES = 4
"""A queue of beats is large. So if the memory does not need bursts, a store makes them only if it
fills a word this often."""
_WRITERS_LUTS = 3
"""The levels that the interconnect takes to choose among the data of eight stores."""
_PATIENCE = 16
"""A burst that the memory needs waits for its words even if they come this many times as slowly as
planned. Whatever waits for the store flushes it, so that delays nothing."""
_LONGEST_WAIT_CYCLES = 1 << 16


def plan_store(
    size_bytes: int,
    align_bytes: int,
    lanes: int,
    stride_bytes: int | None,
    kind: LsuKind,
    target: Target,
    *,
    interval: int = 1,
    counted: bool = False,
    burst_words: int = 1,
    sequential: bool = False,
    steady: bool = False,
    near: bool = False,
    alone: bool = False,
    least: bool = False,
) -> StorePlan:
    """A unit for a request every `interval` cycles. Every kind but "pipelined" coalesces.

    A `counted` unit tells how many of its requests have been acknowledged. `burst_words` is what
    the memory needs to run near its peak. The unit is `near` if its stall has few registers to
    reach in the pipeline, and `alone` if its loop has no other store and no inner loop. A
    sequential unit is `steady` if each run writes all its elements or none, and can wait for the
    acknowledgements of the run before.
    """
    coalesced = kind != "pipelined"
    flow = traffic(
        size_bytes, align_bytes, stride_bytes, target, interval, coalesced=coalesced, least=least
    )
    needed_words = burst_words if coalesced and flow.may_rise else 1
    hints = counted, needed_words, sequential, steady, near, alone
    planner = _StorePlanner(flow, lanes, coalesced, *hints)
    draft = planner.plan(outstanding=1, count_bits=int(counted))
    if least:
        return draft
    cycles = draft.latency_cycles + CONTENTION_CYCLES
    inside = flow.requests_in(cycles + draft.held_cycles)
    return planner.plan(planner.writes_in(cycles), inside.bit_length() if counted else 0)


@dataclass(frozen=True)
class _StorePlanner:
    flow: Traffic
    lanes: int
    coalesced: bool
    counted: bool
    needed_burst_words: int
    sequential: bool
    steady: bool
    near: bool
    alone: bool

    def plan(self, outstanding: int, count_bits: int) -> StorePlan:
        flow, element, target = self.flow, self.flow.element, self.flow.target
        words = self._port(outstanding)
        counts = plan_queue(count_bits, outstanding, target) if count_bits else None
        sending: tuple[Part[Any], ...] = (
            *self._sender(words, count_bits),
            Writer(words, BUS_CYCLES + target.memory_latency_cycles, counts),
            *[BlockCounter(words, flow.loading)] * words.counts_blocks,
        )
        is_direct = self._early_places(words) is not None
        entrance = self._entrance(words, ends_stalls=is_direct or total(sending).ends_stalls)
        inner = (*self._cutters, *self._collectors(words, count_bits, entrance.blanks), *sending)
        if flow.falling and any(isinstance(part, Realigner) for part in inner):
            inner = (StoreMirror(element, inner),)
        return StorePlan(
            kind="burst-coalesced" if self.coalesced else "pipelined",
            element=element,
            words=words,
            parts=(entrance, *inner),
            lanes=self.lanes,
        )

    def _port(self, outstanding: int) -> Words:
        flow, element, (burst_words, _) = self.flow, self.flow.element, self._bursts
        buffered = burst_words == 1 and flow.contends
        sparse = flow.sparse or (buffered and flow.word_cycles >= SPARSE_WORD_CYCLES)
        writes_all = self.steady and not (self.counted or flow.narrow)
        return Words(
            element.word_bytes,
            element.address_bits,
            burst_words,
            outstanding,
            sparse,
            holds=sparse and buffered and not flow.falling,
            counts_blocks=writes_all and (buffered or burst_words > 1),
            bounded=True,
        )

    def _early_places(self, words: Words) -> int | None:
        """For a `DirectCombiner`, if one would lose no cycle: no other access may keep its beats
        waiting, and its timer may not cut them short."""
        flow = self.flow
        is_stream = self.sequential and self.coalesced and not self.counted
        has_bus = self.alone and memory_timing(flow.target).duplex and not is_fast(flow.target)
        if not (is_stream and has_bus and words.holds and flow.word_cycles < COMBINE_CYCLES):
            return None
        places = math.ceil(HELD_CYCLES / flow.interval)
        return places if places < flow.element.places else None

    def writes_in(self, cycles: int) -> int:
        """More than the hints call for, since a higher limit costs only a bit of a counter."""
        flow, span = self.flow, self.flow.element.span
        if flow.request_cycles >= cycles:
            return span
        if self.needed_burst_words > 1:  # such a memory takes one burst at a time
            cycles = min(cycles, flow.target.memory_latency_cycles)
        writes = max(flow.bursts_for(flow.words_in(cycles), self._bursts[0]), span) + 1
        return max(LUTRAM_WORDS, power_of_two(writes)) - 1 if flow.contends else writes + 1

    @property
    def _grain_bytes(self) -> int:
        return self.flow.element.grain_bytes(self.lanes)

    @cached_property
    def _patience_cycles(self) -> int:
        """Not all that waits for a counted store flushes it."""
        if self.needed_burst_words == 1 or self.counted:
            return 0
        cycles = _PATIENCE * self.needed_burst_words * self.flow.word_cycles
        return min(math.ceil(cycles), _LONGEST_WAIT_CYCLES)

    @cached_property
    def _bursts(self) -> tuple[int, int]:
        """The most words in a burst, and how long its first word waits for the others."""
        streams = self.coalesced and self.flow.word_cycles <= STORE_BURST_CYCLES
        burst_words, linger_cycles = self.flow.bursts() if streams else (1, 0)
        if self.needed_burst_words > 1:
            linger_cycles = max(linger_cycles, self._patience_cycles or COMBINE_CYCLES)
        return max(burst_words, self.needed_burst_words), linger_cycles

    def _entrance(self, words: Words, *, ends_stalls: bool) -> StoreEntrance:
        flow, element = self.flow, self.flow.element
        is_simple = self.sequential and not self.counted
        passes_stalls = self.near and is_simple and ends_stalls
        passes_stalls &= not (flow.has_gaps or is_fast(flow.target))
        chunks = math.ceil(element.granules / element.places)
        has_gaps = flow.least or flow.interval > chunks
        bits = (0 if self.sequential else element.aligned_bits) + 8 * element.size_bytes
        return StoreEntrance(
            element,
            self.lanes,
            stage(bits + self.lanes, has_gaps or passes_stalls, flow.target),
            passes_stalls,
            walk_block_bits=words.block_bits if self.sequential else None,
            blanks=is_simple and not has_gaps,
            loading=flow.loading,
            word_bits=words.kept_bits,
        )

    @property
    def _cutters(self) -> tuple[StorePart, ...]:
        element, grain_bytes = self.flow.element, self._grain_bytes
        choppers: tuple[StorePart, ...] = ()
        if element.granules > element.places:
            chopper = Chopper(element, grain_bytes)
            choppers, element = (chopper,), chopper.chunk
        return *choppers, (Realigner if element.span > 1 else Placer)(element, grain_bytes)

    def _collectors(self, words: Words, count_bits: int, blanks: bool) -> list[StorePart]:
        element, parts = self.flow.element, list[StorePart]()
        combines = self.coalesced and element.places > 1
        compares = (combines or words.burst_words > 1) and not self.sequential
        if compares or count_bits:
            block_bits = words.block_bits if compares else None
            parts.append(Tagger(element, self._grain_bytes, block_bits, count_bits))
        if not combines:
            return [*parts, LivePieces()]
        cycles = COMBINE_CYCLES if self.flow.interval < COMBINE_CYCLES else 1
        cycles, foresees = max(cycles, self._patience_cycles), self.sequential and not count_bits
        if places := self._early_places(words):
            return [DirectCombiner(element, words, self._grain_bytes, places, cycles, blanks)]
        eager = foresees and is_fast(self.flow.target)
        return [*parts, Combiner(words, self._grain_bytes, cycles, foresees, blanks, eager)]

    def _sender(self, words: Words, count_bits: int) -> tuple[StorePart, ...]:
        flow, burst_words = self.flow, words.burst_words
        if burst_words == 1:
            waits = flow.contends and self._early_places(words) is None
            waiting = (BeatRegister(words, self._grain_bytes),) if waits else ()
            return *waiting, SingleBeats(words)
        # Room for a burst that is gathered, one that waits and, at full rate, one that leaves.
        strobes = words.word_bytes // self._grain_bytes
        beat_bits = words.word_bits + (strobes if strobes > 1 else 0)
        beats = flow.queue(beat_bits, burst_words * (2 if flow.word_cycles > 1 else 3))
        burst_bits = words.kept_bits + words.block_bits + words.counts_blocks + count_bits
        has_gaps = flow.least or flow.rising or words.counts_blocks  # a counter may step late
        bursts = stage(burst_bits, has_gaps, flow.target)
        direct = luts_after(beats.storage, flow.target) >= _WRITERS_LUTS
        gatherer = Gatherer(words, self._bursts[1])
        return (BurstBuffer(gatherer, beats, bursts, flow.element.span, direct),)
