"""Puts a load unit together from its parts, and sizes their queues."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from clhls.cost.delays import STALL_LUTS, is_fast, registers_reads
from clhls.cost.queues import cheapest, plan_queue
from clhls.ir.nodes import LsuKind
from clhls.oplib.lsu.traffic import (
    BUS_CYCLES,
    CONTENTION_CYCLES,
    Traffic,
    luts_after,
    power_of_two,
    stage,
    traffic,
)
from clhls.plan.queues import DEEPEST_SIDE_QUEUE, QueuePlan
from clhls.plan.units import LoadPlan
from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.assembler import Assembler, WholeWords
from clhls.rtl_templates.lsu.bursts import Gatherer
from clhls.rtl_templates.lsu.cache import Cache
from clhls.rtl_templates.lsu.fetch import Fetcher, OwnBuffer, WordSource
from clhls.rtl_templates.lsu.load import Entrance, Exit, LoadPart, Mirror
from clhls.rtl_templates.lsu.load_steps import Coalescer, SingleStep, Splitter, Walk
from clhls.rtl_templates.lsu.part import find, substituted
from clhls.rtl_templates.lsu.prefetcher import Prefetcher
from clhls.rtl_templates.lsu.unpacker import Unpacker
from clhls.rtl_templates.lsu.walker import BlockCounter
from clhls.target import Target

CHAIN_WORD_CYCLES = 8
"""A stream that takes this long over a word can wait for it to fall through a chain."""
CACHE_BYTES = 4096
CACHE_LINES = 256
"""By default a cache has the smaller of these two sizes, if its lines are single words."""
_BURSTS_AHEAD = 3
"""One that is in use, one that is on its way, and one that grows while it waits for the bus."""
_PICKING_LUTS = 3
"""From the registers that pick an element of a word, through a queue's multiplexer."""


def plan_load(
    size_bytes: int,
    align_bytes: int,
    stride_bytes: int | None,
    kind: LsuKind,
    target: Target,
    *,
    interval: int = 1,
    cache_bytes: int | None = None,
    conditional: bool = True,
    rivals: int = 0,
    burst_words: int = 1,
    sequential: bool = False,
    steady: bool = False,
    least: bool = False,
) -> LoadPlan:
    """A unit for a request every `interval` cycles, each of them enabled unless `conditional`.

    `rivals` is the number of other loads that run at the same time. `burst_words` is what the
    memory needs to run near its peak. A cache takes it for the length of its lines.
    """
    coalesced = kind != "pipelined"
    flow = traffic(
        size_bytes, align_bytes, stride_bytes, target, interval, coalesced=coalesced, least=least
    )
    hints = cache_bytes, conditional, rivals, burst_words, sequential, steady
    return _LoadPlanner(flow, kind, *hints).plan()


def with_room(load: LoadPlan, answers: int, target: Target) -> LoadPlan:
    """The unit, with a deeper queue if it could not keep that many answers."""
    if answers <= load.capacity:
        return load
    if load.steady and not find(load.parts, Assembler):
        return _with_longer_buffer(load, answers, target)
    queue = plan_queue(8 * load.size_bytes, max(answers, 2), target)
    parts = substituted(load.parts, Assembler, lambda each: replace(each, queued=True))
    parts = (*(part for part in parts if not isinstance(part, Exit)), Exit(queue))
    return replace(load, parts=parts, capacity=load.capacity + queue.depth)


def _with_longer_buffer(load: LoadPlan, answers: int, target: Target) -> LoadPlan:
    """For a unit that answers unasked, so that no queue may follow it."""
    places, own = load.element.places, find(load.parts, OwnBuffer)
    assert own is not None
    words = math.ceil(answers / places) + (places > 1)
    parts = load.parts
    if words > own.depth:
        queue = plan_queue(own.width, max(words, 2), target)
        parts = substituted(parts, OwnBuffer, lambda each: replace(each, queue=queue))
        levels = luts_after(queue.storage, target)
        parts = substituted(parts, Unpacker, lambda each: replace(each, select_luts=levels))
    return replace(load, parts=parts, capacity=answers, words_needed=max(load.words_needed, words))


@dataclass(frozen=True)
class _LoadPlanner:
    flow: Traffic
    kind: LsuKind
    cache_bytes: int | None
    conditional: bool
    rivals: int
    burst_words: int
    sequential: bool
    steady: bool

    def plan(self) -> LoadPlan:
        flow, element, target = self.flow, self.flow.element, self.flow.target
        needed = self._words_in_flight + self._spare_words
        arrivals = flow.queue(8 * element.word_bytes, needed)
        if self.sequential and not flow.least and flow.word_cycles >= CHAIN_WORD_CYCLES:
            chain = plan_queue(8 * element.word_bytes, max(needed, 3), target, "chain")
            arrivals = cheapest([arrivals, chain])
        words = self._port(min(arrivals.depth, self._bursts_in_flight))
        source = self._source(words, arrivals, self._words_in_flight)

        always_fetches = self.steady or (self.kind == "pipelined" and not self.conditional)
        steps_each = max(1, flow.words)
        requests = flow.requests_in(self._round_trip_cycles + self._lead_cycles)
        if always_fetches and element.span == element.places == 1:
            back: tuple[LoadPart, ...] = (WholeWords(source, self.steady),)
            waiting = arrivals.depth
        elif self.steady and isinstance(source, Fetcher):
            back, waiting = (self._unpacker(source, arrivals),), 1 if flow.least else requests
        else:
            step_bits = 1 + (element.span > 1) + element.place_bits
            steps = flow.queue(step_bits, math.ceil(requests * steps_each))
            back, waiting = self._assembler(source, steps, arrivals), steps.depth
        return LoadPlan(
            kind=self.kind,
            element=element,
            words=words,
            parts=self._front(source.block_bits, back),
            capacity=math.ceil(waiting / steps_each),
            words_needed=needed,
            lead_cycles=self._lead_cycles,
        )

    def _front(self, block_bits: int, back: tuple[LoadPart, ...]) -> tuple[LoadPart, ...]:
        flow, element, reuse = self.flow, self.flow.element, self.kind != "pipelined"
        if self.sequential:
            requests = stage(int(not self.steady), flow.has_gaps, flow.target)
            word_bits = self._port(1).kept_bits
            return Walk(element, requests, block_bits, self.steady, flow.loading, word_bits), *back
        entrance = Entrance(element, stage(element.aligned_bits + 1, flow.has_gaps, flow.target))
        steps: LoadPart = Coalescer(element, block_bits) if reuse else SingleStep(element)
        if element.span > 1:
            steps = Splitter(element, block_bits, reuse)
        if flow.falling and (element.span > 1 or self.kind == "prefetching"):
            return entrance, Mirror(element, (steps, back[0])), *back[1:]
        return entrance, steps, *back

    def _assembler(
        self, source: WordSource, steps: QueuePlan, arrivals: QueuePlan
    ) -> tuple[LoadPart, ...]:
        element = self.flow.element
        in_place = element.granules == 1 and element.places >= 4 and arrivals.depth > 2
        if self.kind != "cached":
            source = substituted(source, OwnBuffer, lambda each: replace(each, direct=True))
        assembler = Assembler(element, source, steps, in_place, queued=False)
        answers = self._queue_after(assembler)
        return (replace(assembler, queued=True), Exit(answers)) if answers else (assembler,)

    def _unpacker(self, source: Fetcher, arrivals: QueuePlan) -> Unpacker:
        source = replace(source, buffer=OwnBuffer(arrivals, direct=True))
        levels = luts_after(arrivals.storage, self.flow.target)
        unpacker = Unpacker(self.flow.element, source, levels, None)
        queue = self._queue_after(unpacker)
        spaced = queue is not None and is_fast(self.flow.target, _PICKING_LUTS)
        return replace(unpacker, queue=queue, spaced=spaced)

    def _queue_after(self, part: LoadPart) -> QueuePlan | None:
        """One is needed if a stall of the pipeline could not cross the part within a cycle.

        Little can stall a token that is alone, and its loop pays for every cycle of latency.
        """
        flow = self.flow
        is_alone = flow.interval > self._round_trip_cycles
        if not is_fast(flow.target, STALL_LUTS + (0 if is_alone else part.figures.stall_luts)):
            return None
        return stage(8 * flow.element.size_bytes, flow.has_gaps, flow.target)

    def _port(self, outstanding: int) -> Words:
        flow, element, (burst_words, _) = self.flow, self.flow.element, self._bursts
        reads_all = self.steady and self.kind in ("burst-coalesced", "pipelined")
        return Words(
            element.word_bytes,
            element.address_bits,
            burst_words,
            outstanding,
            flow.sparse,
            counts_blocks=reads_all and self._gathers and not flow.narrow,
        )

    @property
    def _gathers(self) -> bool:
        return self._bursts[0] > 1 or (self.flow.contends and self.kind != "cached")

    def _source(self, words: Words, arrivals: QueuePlan, notes: int) -> WordSource:
        flow, (burst_words, linger_cycles) = self.flow, self._bursts
        bus_cycles = BUS_CYCLES + flow.narrow - (not registers_reads(flow.target))
        fetcher = Fetcher(
            words,
            Gatherer(words, linger_cycles) if self._gathers else None,
            bus_cycles + flow.target.memory_latency_cycles,
            OwnBuffer(arrivals),
            BlockCounter(words, flow.loading) if words.counts_blocks else None,
        )
        if self.kind == "prefetching":
            return Prefetcher(fetcher, max(burst_words, notes), flow.queue(1, notes))
        if self.kind == "cached":
            held_words = self._cache_words
            lookups = flow.queue(held_words.bit_length(), notes)
            return Cache(fetcher, held_words // burst_words, burst_words, lookups)
        return fetcher

    @cached_property
    def _bursts(self) -> tuple[int, int]:
        """The most words in a burst, and how long its first word waits for the others."""
        flow = self.flow
        if self.kind == "cached":
            line_words = 1 if flow.falling else min(self.burst_words, self._cache_words // 4)
            return line_words, line_words - 1
        if flow.falling:
            return 1, 0
        if self.kind == "prefetching":
            return flow.long_burst_words, flow.long_burst_words - 1
        burst_words, linger_cycles = flow.bursts()
        if flow.interval > math.ceil(flow.words):  # a gap between requests sends the burst off
            linger_cycles = min(linger_cycles, flow.element.span - 1)
        # Unknown addresses may still be neighbours. They merge only while the bus is busy.
        if self.kind == "burst-coalesced" and flow.stride_bytes is None and flow.contends:
            burst_words = flow.long_burst_words
        return max(burst_words, self._needed_burst_words), linger_cycles

    @cached_property
    def _needed_burst_words(self) -> int:
        """No word waits for these. They grow by themselves when the memory is the limit, provided
        that the requests can run far enough ahead of the answers."""
        if self.kind != "burst-coalesced" or not self.flow.may_rise:
            return 1
        reachable = power_of_two(DEEPEST_SIDE_QUEUE * self.flow.words / 2)
        return min(self.burst_words, reachable)

    @cached_property
    def _lead_cycles(self) -> int:
        flow = self.flow
        if self.kind == "cached" and self._bursts[0] > 1:  # all the lines may run out together
            return (DEEPEST_SIDE_QUEUE * flow.interval) // 2
        if self._needed_burst_words == 1:
            return 0
        wanted = math.ceil(_BURSTS_AHEAD * self._needed_burst_words * flow.word_cycles)
        most = DEEPEST_SIDE_QUEUE * flow.interval - self._round_trip_cycles
        return max(min(wanted, most), 0)

    @cached_property
    def _round_trip_cycles(self) -> int:
        """From a wanted word to its contents, with a buffer of the slowest kind."""
        flow = self.flow
        slowest = plan_queue(8 * flow.element.word_bytes, 4, flow.target, "bram")
        fetch_cycles = self._source(self._port(1), slowest, 1).figures.latency_cycles
        contention = min(max(2 * self.rivals, CONTENTION_CYCLES), 3 * CONTENTION_CYCLES)
        return fetch_cycles + flow.element.span - 1 + contention

    @cached_property
    def _words_in_flight(self) -> int:
        flow, cycles = self.flow, self._round_trip_cycles + self._lead_cycles
        in_use = flow.element.places > 1 and flow.request_cycles < cycles
        return flow.words_in(cycles) + in_use

    @property
    def _spare_words(self) -> int:
        """What a prefetcher may have read that nothing has asked for."""
        burst_words, _ = self._bursts
        ahead_words = max(burst_words, self._words_in_flight)
        return ahead_words + burst_words if self.kind == "prefetching" else 0

    @property
    def _bursts_in_flight(self) -> int:
        flow, (burst_words, linger_cycles) = self.flow, self._bursts
        words = self._words_in_flight - flow.words_in(self._lead_cycles)
        bursts = flow.bursts_for(words, burst_words)
        if self.steady:  # nothing breaks its bursts up
            bursts = min(bursts, math.ceil(words / (1 + linger_cycles // flow.word_cycles)))
        return max(bursts, 1)

    @property
    def _cache_words(self) -> int:
        element = self.flow.element
        lines = min(CACHE_BYTES // element.word_bytes, CACHE_LINES)
        words = lines * self.burst_words
        if self.cache_bytes is not None:
            words = power_of_two(max(4, self.cache_bytes / element.word_bytes))
        return min(words, 1 << element.index_bits)
