"""Sizes the units between a pipeline and global memory, and states their latency and area.

A stride and an interval are hints: a unit is correct for any addresses at any pace.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from clhls.ir.nodes import AtomicKind, LsuKind
from clhls.schedule import unit_areas
from clhls.schedule.queues import QueuePlan, plan_queue
from clhls.schedule.unit_areas import interconnect_area
from clhls.schedule.unit_plans import AtomicPlan, LoadPlan, Shape, StorePlan
from clhls.target import Resources, Target

__all__ = [
    "AtomicPlan",
    "LoadPlan",
    "QueuePlan",
    "StorePlan",
    "interconnect_area",
    "plan_atomic",
    "plan_load",
    "plan_queue",
    "plan_store",
]

LINGER_CYCLES = 8
"""The longest that a word waits for others to make a burst with."""
BURST_WORDS = 8
PREFETCH_BURST_WORDS = 16
CONTENTION_CYCLES = 8
"""How much later than planned an answer may come, behind other units' bursts, at no cost."""
COMBINE_CYCLES = 36
"""The longest that a word waits for the rest of its bytes."""
CACHE_BYTES = 4096
CACHE_LINES = 256
"""By default a cache has the smaller of these two sizes."""
READ_CYCLES = 3
WRITE_CYCLES = 3
"""What the interconnect adds, the wait for a turn included."""


@dataclass(frozen=True)
class _Pace:
    """What the hints lead one to expect."""

    words: float
    """Words on the bus for each request."""
    cycles: int
    """From one request to the next."""
    rising: bool
    """Whether each word is the neighbour above the one before."""

    @property
    def word_cycles(self) -> float:
        return self.cycles / self.words

    def requests_in(self, cycles: int) -> int:
        return math.ceil(cycles / self.cycles)

    def words_in(self, cycles: int) -> int:
        return math.ceil(self.requests_in(cycles) * self.words)


def _pace(shape: Shape, stride_bytes: int | None, interval: int, *, reuse: bool) -> _Pace:
    words = 1 + (shape.granules - 1) / shape.places
    rising = False
    if reuse and stride_bytes is not None:
        words = min(words, (abs(stride_bytes) or shape.size_bytes) / shape.word_bytes)
        rising = 0 < stride_bytes <= max(shape.word_bytes, shape.size_bytes)
    return _Pace(words, max(interval, math.ceil(words)), rising)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _shape(size_bytes: int, align_bytes: int, target: Target, *, narrow: bool, gap: int) -> Shape:
    """Words are beats, or if `narrow` as short as `gap` cycles between requests allow."""
    beat_bytes = target.bus_width // 8
    word_bytes = beat_bytes
    if narrow and (size_bytes <= align_bytes or gap > 1):
        word_bytes = _power_of_two(size_bytes)
        if gap >= 4 * -(-size_bytes // align_bytes):
            word_bytes = min(word_bytes, align_bytes)
    return Shape(size_bytes, align_bytes, min(word_bytes, beat_bytes), target.address_bits)


def _entrance(width: int, busy_cycles: int, interval: int, target: Target) -> QueuePlan:
    """One register serves if there is a cycle to spare after each request."""
    return plan_queue(width, 1 if interval > busy_cycles + 1 else 2, target, "registers")


def _roomy(width: int, depth: int, target: Target) -> QueuePlan:
    """At least `depth`, and more where the RAM has it for nothing."""
    plan = plan_queue(width, depth, target)
    if plan.storage == "registers":
        return plan
    return plan_queue(width, max(16, _power_of_two(depth) - 1, depth), target, plan.storage)


def _bursts(shape: Shape, pace: _Pace, stride_bytes: int | None) -> tuple[int, int]:
    """The most words in a burst, and how long its first word waits for the others."""
    if pace.rising and pace.word_cycles <= LINGER_CYCLES:
        words = min(BURST_WORDS, 1 << int(1 + LINGER_CYCLES / pace.word_cycles).bit_length() - 1)
        return BURST_WORDS if words > 2 else words, math.ceil((words - 1) * pace.word_cycles)
    if shape.span > 2 and (stride_bytes is None or stride_bytes >= 0):
        return BURST_WORDS, min(shape.span, BURST_WORDS) - 1
    if stride_bytes is None and pace.cycles <= 2:
        return BURST_WORDS, 0
    return 1, 0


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
    least: bool = False,
) -> LoadPlan:
    """A load unit for a request every `interval` cycles, with every queue at its `least` or not.

    If it is not `conditional`, all its requests must be enabled.
    """
    reuse = kind != "pipelined"
    shape = _shape(size_bytes, align_bytes, target, narrow=not reuse, gap=interval)
    pace = _pace(shape, stride_bytes, interval, reuse=reuse)
    falling = stride_bytes is not None and stride_bytes < 0
    backwards = reuse and falling and (shape.span > 1 or kind == "prefetching")
    narrow = 8 * shape.word_bytes < target.bus_width
    burst_words, linger_cycles = _bursts(shape, pace, stride_bytes)
    if kind == "prefetching":
        burst_words = PREFETCH_BURST_WORDS // (2 if shape.word_bytes >= 16 else 1)
        linger_cycles = burst_words
    if backwards or narrow or kind == "cached" or (not reuse and shape.span <= 2):
        burst_words, linger_cycles = 1, 0

    fetch_cycles = (burst_words > 1) + linger_cycles + READ_CYCLES + narrow
    fetch_cycles += target.memory_latency_cycles + shape.span - 1
    round_trip = fetch_cycles + 3 + CONTENTION_CYCLES
    words = pace.words_in(round_trip) + (pace.words < 1 and pace.cycles < round_trip)
    ahead_words = max(burst_words, words) if kind == "prefetching" else 0
    if ahead_words:
        words += ahead_words + burst_words
    arrivals = _queue(8 * shape.word_bytes, words, target, least)

    source_cycles = {"prefetching": 2, "cached": 5}.get(kind, 0)
    waiting = pace.requests_in(round_trip + source_cycles) * math.ceil(pace.words)
    direct = not (reuse or conditional) and shape.span == shape.places == 1
    steps = (
        None if direct else _queue(1 + (shape.span > 1) + shape.place_bits, waiting, target, least)
    )
    lines = _cache_lines(shape, cache_bytes) if kind == "cached" else 0
    notes = None
    if kind in ("prefetching", "cached"):
        note_bits = max(lines - 1, 0).bit_length() + 1
        notes = _queue(note_bits, pace.words_in(round_trip + source_cycles) + 2, target, least)

    split_cycles = 2 if shape.span > 1 else int(reuse)
    select_cycles = 0 if direct else 1 + -(-shape.place_bits // 3)
    pipeline_cycles = 1 + backwards + split_cycles + source_cycles + select_cycles
    plan = LoadPlan(
        kind=kind,
        shape=shape,
        latency_cycles=pipeline_cycles + fetch_cycles + arrivals.latency_cycles,
        capacity=max(1, (steps or arrivals).depth // math.ceil(pace.words)),
        backwards=backwards,
        burst_words=burst_words,
        linger_cycles=linger_cycles,
        outstanding=min(
            arrivals.depth, words // (2 if linger_cycles > 2 * pace.word_cycles else 1) + 1
        ),
        requests=_entrance(shape.aligned_bits + 1, 0, 2 if least else interval, target),
        steps=steps,
        arrivals=arrivals,
        ahead_words=ahead_words,
        cache_lines=lines,
        notes=notes,
        area=Resources(),
    )
    return replace(plan, area=unit_areas.load_area(plan, target))


def _queue(width: int, depth: int, target: Target, least: bool) -> QueuePlan:
    return plan_queue(width, 1, target) if least else _roomy(width, depth, target)


def _cache_lines(shape: Shape, cache_bytes: int | None) -> int:
    lines = min(CACHE_BYTES // shape.word_bytes, CACHE_LINES)
    if cache_bytes is not None:
        lines = _power_of_two(max(4, -(-cache_bytes // shape.word_bytes)))
    return min(lines, 1 << shape.index_bits)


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
    least: bool = False,
) -> StorePlan:
    """A store unit for a request every `interval` cycles, with every queue at its `least` or not.

    Any kind but "pipelined" gives "burst-coalesced".
    """
    coalesces = kind != "pipelined"
    shape = _shape(size_bytes, align_bytes, target, narrow=not coalesces, gap=interval)
    pace = _pace(shape, stride_bytes, interval, reuse=coalesces)
    falling = stride_bytes is not None and stride_bytes < 0
    realigns = shape.span > 1 and shape.places > 1
    backwards = coalesces and falling and realigns

    combine_cycles = 0
    if coalesces and shape.places > 1:
        filling = pace.cycles * shape.word_bytes // (abs(stride_bytes or 0) or size_bytes)
        combine_cycles = filling + 4 if filling + 4 <= COMBINE_CYCLES else 4
        if combine_cycles <= pace.cycles:
            pace = replace(pace, words=max(pace.words, 1))
    burst_words, linger_cycles = _bursts(shape, pace, stride_bytes)
    # A queue of beats is large, so only a unit that keeps the bus busy gets one.
    if not coalesces or backwards or not linger_cycles or pace.word_cycles > 4:
        burst_words, linger_cycles = 1, 0
    beats = bursts = None
    if burst_words > 1:
        strobe_bits = shape.word_bytes // shape.grain_bytes(lanes)
        width = 8 * shape.word_bytes + (strobe_bits if strobe_bits > 1 else 0)
        beats = _queue(
            width, 2 * burst_words if pace.word_cycles > 1 else 3 * burst_words, target, least
        )

    chunks = -(-shape.granules // shape.places)
    compares = bool(combine_cycles or beats or counted)
    cycles = 1 + backwards + (chunks if chunks > 1 else 0) + 2 * realigns + compares
    cycles += (1 + (beats is None)) if combine_cycles else 0
    cycles += (
        0 if beats is None else max(2, beats.latency_cycles) + min(shape.span, burst_words) - 1
    )
    cycles += WRITE_CYCLES + target.memory_latency_cycles
    held_cycles = combine_cycles + linger_cycles + burst_words - 1

    per_burst = 2 if linger_cycles > 2 * pace.word_cycles else 1
    outstanding = 1 if least else pace.words_in(cycles + CONTENTION_CYCLES) // per_burst + 1
    if pace.cycles >= cycles:
        outstanding = 1 if least else shape.span
    elif outstanding > 2:
        outstanding = max(15, _power_of_two(outstanding) - 1, outstanding)
    inside = 1 if least else pace.requests_in(cycles + held_cycles + CONTENTION_CYCLES)
    count_bits = inside.bit_length() if counted else 0
    if beats is not None:
        width = shape.index_bits + burst_words.bit_length() - 1 + count_bits
        bursts = plan_queue(width, 1 if least or pace.rising else 2, target, "registers")

    width = shape.aligned_bits + 8 * size_bytes + lanes
    plan = StorePlan(
        kind="burst-coalesced" if coalesces else "pipelined",
        shape=shape,
        lanes=lanes,
        latency_cycles=cycles,
        held_cycles=held_cycles,
        backwards=backwards,
        burst_words=burst_words,
        linger_cycles=linger_cycles,
        outstanding=outstanding,
        combine_cycles=combine_cycles,
        count_bits=count_bits,
        requests=_entrance(width, chunks - 1, chunks + 1 if least else interval, target),
        beats=beats,
        bursts=bursts,
        counts=plan_queue(count_bits, outstanding, target) if counted else None,
        area=Resources(),
    )
    return replace(plan, area=unit_areas.store_area(plan, target))


def plan_atomic(
    kind: AtomicKind, target: Target, *, interval: int = 1, least: bool = False
) -> AtomicPlan:
    """One site. Its latency is that of a read and then a write, with the engine to itself."""
    cycles = 2 * target.memory_latency_cycles + READ_CYCLES + WRITE_CYCLES + 11
    answers = _queue(32, math.ceil((cycles + CONTENTION_CYCLES) / interval), target, least)
    width = target.address_bits - 1 + (64 if kind == "cmpxchg" else 32)
    plan = AtomicPlan(
        kind=kind,
        address_bits=target.address_bits,
        latency_cycles=cycles,
        capacity=answers.depth,
        requests=_entrance(width, 0, 2 if least else interval, target),
        answers=answers,
        order=plan_queue(1, answers.depth, target),
        area=Resources(),
    )
    return replace(plan, area=unit_areas.atomic_area(plan, target))
