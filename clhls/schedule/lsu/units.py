"""Sizes the units between a pipeline and global memory, and states their latency and area.

A stride and an interval are hints: a unit is correct for any addresses at any pace. With `least`,
every queue has the least depth that is still correct.
"""

from __future__ import annotations

import math
from dataclasses import replace

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.delays import is_fast
from clhls.cost.queues import LATENCY_CYCLES, cheapest, plan_queue
from clhls.cost.unit_areas import atomic_area, load_area, store_area
from clhls.ir.nodes import AtomicKind, LsuKind
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, Shape, StorePlan
from clhls.schedule.lsu.traffic import CONTENTION_CYCLES, Traffic, power_of_two, traffic
from clhls.target import Target

BUS_CYCLES = 3
"""What the interconnect adds to a read or a write, with a cycle's wait for a turn."""
SOURCE_CYCLES: dict[LsuKind, int] = {"prefetching": 2, "cached": 5}
ATOMIC_CYCLES = 11
"""What a site and the engine add to a read and a write."""
SELECT_BITS_PER_STAGE = 3
FAR_STALL_LUTS = 8
"""What a stall takes to cross a unit with wide words or a cache, in levels of LUTs."""
WIDE_WORD_BYTES = 16
SPARSE_WORD_CYCLES = 4
CHAIN_WORD_CYCLES = 8
"""A stream that takes this long over a word can wait for it to fall through a chain."""
COMBINE_CYCLES = 36
"""How long a word waits for the rest of its bytes. If it were only as long as a stream needs, a
crowded bus would break words up, and so crowd itself further."""
STORE_BURST_CYCLES = 4
"""A queue of beats is large, so a store makes bursts only if it fills a word this often."""
CACHE_BYTES = 4096
CACHE_LINES = 256
"""By default a cache has the smaller of these two sizes."""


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
    sequential: bool = False,
    steady: bool = False,
    least: bool = False,
) -> LoadPlan:
    """A unit for a request every `interval` cycles, each of them enabled unless `conditional`.

    `rivals` is the number of other loads that run at the same time.
    """
    reuse = kind != "pipelined"
    flow = traffic(size_bytes, align_bytes, stride_bytes, target, interval, coalesced=reuse)
    shape = flow.shape
    backwards = flow.falling and (shape.span > 1 or kind == "prefetching")
    burst_words, linger_cycles = _load_bursts(flow, kind)
    buffered = burst_words > 1 or (flow.contends and kind != "cached")
    direct = (steady or not (reuse or conditional)) and shape.span == shape.places == 1

    fetch_cycles = buffered + linger_cycles + BUS_CYCLES + flow.narrow + shape.span - 1
    fetch_cycles += target.memory_latency_cycles + SOURCE_CYCLES.get(kind, 0)
    contention = min(max(2 * rivals, CONTENTION_CYCLES), 3 * CONTENTION_CYCLES)
    round_trip = fetch_cycles + LATENCY_CYCLES["bram"] + contention
    words = flow.words_in(round_trip) + (shape.places > 1 and flow.request_cycles < round_trip)
    ahead_words = max(burst_words, words) if kind == "prefetching" else 0
    spare_words = ahead_words + burst_words if ahead_words else 0
    arrivals = _queue(8 * shape.word_bytes, words + spare_words, target, least)
    if sequential and not least and flow.word_cycles >= CHAIN_WORD_CYCLES:
        chain = plan_queue(8 * shape.word_bytes, max(words + spare_words, 3), target, "chain")
        arrivals = cheapest([arrivals, chain])
    steps_each = max(1, flow.words)
    step_bits = 0 if steady else 1 + (shape.span > 1) + shape.place_bits
    steps = _queue(step_bits, math.ceil(flow.requests_in(round_trip) * steps_each), target, least)
    cache_lines = _cache_lines(shape, cache_bytes) if kind == "cached" else 0
    notes = _queue(max(1, cache_lines.bit_length()), words, target, least)

    in_place = shape.granules == 1 and shape.places >= 4 and arrivals.depth > 2
    responses = None
    if not direct and _far_to_stall(flow, kind, target, alone=interval > round_trip):
        responses = _entrance(8 * size_bytes, least or interval > 1, target)
    select_stages = math.ceil(shape.place_bits / SELECT_BITS_PER_STAGE)
    stages = 1 + backwards + (2 if shape.span > 1 else reuse and not sequential)
    stages += 0 if direct else 1 + select_stages
    stages += responses is not None and not in_place
    request_bits = int(not steady) if sequential else shape.aligned_bits + 1
    bursts = _bursts_for(words, flow, burst_words)
    if steady:  # nothing breaks its bursts up
        bursts = min(bursts, math.ceil(words / (1 + linger_cycles // flow.word_cycles)))
    plan = LoadPlan(
        kind=kind,
        shape=shape,
        latency_cycles=stages + fetch_cycles + arrivals.latency_cycles,
        capacity=math.ceil((arrivals if direct else steps).depth / steps_each),
        backwards=backwards,
        sequential=sequential,
        steady=steady,
        buffered=buffered,
        sparse=_sparse(flow, target),
        burst_words=burst_words,
        linger_cycles=linger_cycles,
        outstanding=min(arrivals.depth, bursts),
        requests=_entrance(request_bits, least or interval > 1, target),
        steps=None if direct else steps,
        arrivals=arrivals,
        words_needed=words + spare_words,
        responses=responses,
        in_place=in_place,
        ahead_words=ahead_words,
        cache_lines=cache_lines,
        notes=notes if kind in SOURCE_CYCLES else None,
    )
    return replace(plan, area=load_area(plan, target))


def _far_to_stall(flow: Traffic, kind: LsuKind, target: Target, *, alone: bool) -> bool:
    """Whether a stall of the pipeline could not reach all of a load unit within its cycle.

    Little can stall a token that is `alone`, and its loop pays for every cycle of latency.
    """
    is_large = kind in SOURCE_CYCLES or flow.shape.word_bytes >= WIDE_WORD_BYTES
    return is_fast(target) or (is_large and not alone and is_fast(target, FAR_STALL_LUTS))


def _load_bursts(flow: Traffic, kind: LsuKind) -> tuple[int, int]:
    if kind == "cached" or flow.falling:
        return 1, 0
    if kind == "prefetching":
        return flow.long_burst_words, flow.long_burst_words - 1
    burst_words, linger_cycles = flow.bursts()
    if flow.interval > math.ceil(flow.words):  # a gap between requests sends the burst off
        linger_cycles = min(linger_cycles, flow.shape.span - 1)
    # Unknown addresses may still be neighbours. They merge only while the bus is busy.
    if kind == "burst-coalesced" and flow.stride_bytes is None and flow.contends:
        burst_words = flow.long_burst_words
    return burst_words, linger_cycles


def _cache_lines(shape: Shape, cache_bytes: int | None) -> int:
    lines = min(CACHE_BYTES // shape.word_bytes, CACHE_LINES)
    if cache_bytes is not None:
        lines = power_of_two(max(4, math.ceil(cache_bytes / shape.word_bytes)))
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
    sequential: bool = False,
    near: bool = False,
    least: bool = False,
) -> StorePlan:
    """A unit for a request every `interval` cycles. Every kind but "pipelined" coalesces.

    It is `near` if its stall has few registers to reach in the pipeline.
    """
    coalesced = kind != "pipelined"
    flow = traffic(size_bytes, align_bytes, stride_bytes, target, interval, coalesced=coalesced)
    shape = flow.shape
    realigns = shape.span > 1 and shape.places > 1
    backwards = flow.falling and realigns
    combine_cycles = 0
    if coalesced and shape.places > 1:
        combine_cycles = COMBINE_CYCLES if interval < COMBINE_CYCLES else 1
    streams = coalesced and flow.word_cycles <= STORE_BURST_CYCLES
    burst_words, linger_cycles = flow.bursts() if streams else (1, 0)
    beats = _beats(flow, lanes, burst_words, target, least) if burst_words > 1 else None
    buffered = beats is None and flow.contends

    chunks = math.ceil(shape.granules / shape.places)
    cycles = 1 + backwards + (chunks if chunks > 1 else 0) + 2 * realigns + buffered
    compares = bool(combine_cycles or beats) and not sequential
    cycles += (compares or counted) + bool(combine_cycles)
    if beats is not None:
        cycles += max(2, beats.latency_cycles) + min(shape.span, burst_words) - 1
    cycles += BUS_CYCLES + target.memory_latency_cycles
    held_cycles = combine_cycles + linger_cycles + burst_words - 1
    outstanding = 1 if least else _writes_in(cycles + CONTENTION_CYCLES, flow, burst_words)
    inside = 1 if least else flow.requests_in(cycles + held_cycles + CONTENTION_CYCLES)
    count_bits = inside.bit_length() if counted else 0

    burst_bits = shape.index_bits + burst_words.bit_length() - 1 + count_bits
    request_bits = (0 if sequential else shape.aligned_bits) + 8 * size_bytes + lanes
    ends_stalls = beats is not None or (buffered and flow.word_cycles >= SPARSE_WORD_CYCLES)
    is_simple = sequential and ends_stalls and not counted
    passes_stalls = near and is_simple and interval == 1 and not (least or is_fast(target))
    plan = StorePlan(
        kind="burst-coalesced" if coalesced else "pipelined",
        shape=shape,
        lanes=lanes,
        latency_cycles=cycles,
        held_cycles=held_cycles,
        backwards=backwards,
        sequential=sequential,
        buffered=buffered,
        sparse=flow.word_cycles >= SPARSE_WORD_CYCLES and (buffered or _sparse(flow, target)),
        burst_words=burst_words,
        linger_cycles=linger_cycles,
        outstanding=outstanding,
        passes_stalls=passes_stalls,
        combine_cycles=combine_cycles,
        count_bits=count_bits,
        requests=_entrance(request_bits, least or interval > chunks or passes_stalls, target),
        beats=beats,
        bursts=None if beats is None else _entrance(burst_bits, least or flow.rising, target),
        counts=plan_queue(count_bits, outstanding, target) if counted else None,
    )
    return replace(plan, area=store_area(plan, target))


def _beats(flow: Traffic, lanes: int, burst_words: int, target: Target, least: bool) -> QueuePlan:
    """Room for a burst that is gathered, one that waits and, at full rate, one that leaves."""
    strobes = flow.shape.word_bytes // flow.shape.grain_bytes(lanes)
    width = 8 * flow.shape.word_bytes + (strobes if strobes > 1 else 0)
    return _queue(width, burst_words * (2 if flow.word_cycles > 1 else 3), target, least)


def _writes_in(cycles: int, flow: Traffic, burst_words: int) -> int:
    """More than the hints call for, since a higher limit costs only a bit of a counter."""
    if flow.request_cycles >= cycles:
        return flow.shape.span
    writes = max(_bursts_for(flow.words_in(cycles), flow, burst_words), flow.shape.span) + 1
    return max(LUTRAM_WORDS, power_of_two(writes)) - 1 if flow.contends else writes + 1


def plan_atomic(
    kind: AtomicKind, target: Target, *, interval: int = 1, least: bool = False
) -> AtomicPlan:
    """One site. Its latency is that of a read and then a write, with the engine to itself."""
    cycles = 2 * (target.memory_latency_cycles + BUS_CYCLES) + ATOMIC_CYCLES
    answers = _queue(32, math.ceil((cycles + CONTENTION_CYCLES) / interval), target, least)
    request_bits = target.address_bits - 1 + (64 if kind == "cmpxchg" else 32)
    plan = AtomicPlan(
        kind=kind,
        address_bits=target.address_bits,
        latency_cycles=cycles,
        capacity=answers.depth,
        requests=_entrance(request_bits, least or interval > 1, target),
        answers=answers,
        order=plan_queue(1, answers.depth, target),
    )
    return replace(plan, area=atomic_area(plan, target))


def _sparse(flow: Traffic, target: Target) -> bool:
    """Whether the clock is too fast for a stall of the bus to reach a unit's entrance at once."""
    return is_fast(target) and flow.word_cycles >= SPARSE_WORD_CYCLES


def _bursts_for(words: int, flow: Traffic, burst_words: int) -> int:
    """How many bursts that many words make, if a stream's bursts come out short."""
    return words // 2 + 1 if flow.rising and burst_words > 2 else words


def _entrance(width: int, has_gaps: bool, target: Target) -> QueuePlan:
    """One register, with no multiplexer, serves if there is a cycle to spare after each token."""
    return plan_queue(width, 1 if has_gaps else 2, target, "registers")


def _queue(width: int, depth: int, target: Target, least: bool) -> QueuePlan:
    """At least `depth`, and more where the RAM has it for nothing."""
    plan = plan_queue(width, 1 if least else depth, target)
    if plan.storage == "registers":
        return plan
    depth = max(LUTRAM_WORDS, power_of_two(depth) - 1, depth)
    return plan_queue(width, depth, target, plan.storage)
