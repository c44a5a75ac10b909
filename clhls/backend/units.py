"""Makes the components that the plans of queues and memory units describe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from clhls.cost.queues import plan_queue
from clhls.plan.design import ScoreboardPlan
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan, UnitPlan
from clhls.rtl_templates.bus.arbiter import MemoryInterconnect
from clhls.rtl_templates.bus.ports import Element, Words
from clhls.rtl_templates.lsu.atomic import AtomicUnit
from clhls.rtl_templates.lsu.line_pair import LinePair
from clhls.rtl_templates.lsu.load import LoadUnit
from clhls.rtl_templates.lsu.load_fetch import Cache, Fetcher, Prefetcher, WordSource
from clhls.rtl_templates.lsu.scoreboard import Scoreboard
from clhls.rtl_templates.lsu.store import StoreUnit
from clhls.rtl_templates.stream.queue import Queue, Room
from clhls.target import Target


def queue(plan: QueuePlan) -> Queue:
    return Queue(plan.width, plan.depth, plan.storage)


def load_unit(plan: LoadPlan) -> LoadUnit:
    fetcher = Fetcher(
        _words(plan),
        _room(plan.arrivals),
        plan.linger_cycles,
        buffered=plan.buffered,
        paired=plan.paired,
    )
    source: WordSource = fetcher
    if plan.notes is not None and plan.cache_lines:
        source = Cache(fetcher, plan.cache_lines, _room(plan.notes))
    elif plan.notes is not None:
        source = Prefetcher(fetcher, plan.ahead_words, _room(plan.notes))
    return LoadUnit(
        _element(plan),
        source,
        requests=_room(plan.requests),
        steps=_optional_room(plan.steps),
        in_place=plan.in_place,
        reuse=plan.kind != "pipelined",
        backwards=plan.backwards,
        responses=_optional_room(plan.responses),
        sequential=plan.sequential,
        steady=plan.steady,
    )


def line_pairs(units: Iterable[Any]) -> list[LinePair]:
    """The RAMs of the paired loads among these units."""
    shelves = [unit.shelf for unit in units if isinstance(unit, LoadUnit) and unit.shelf]
    return [LinePair(pair) for pair in zip(shelves[::2], shelves[1::2], strict=True)]


def store_unit(plan: StorePlan) -> StoreUnit:
    return StoreUnit(
        _element(plan),
        plan.lanes,
        _words(plan),
        requests=None if plan.passes_stalls else _room(plan.requests),
        buffered=plan.buffered,
        combine_cycles=plan.combine_cycles,
        beats=_optional_room(plan.beats),
        bursts=_optional_room(plan.bursts),
        linger_cycles=plan.linger_cycles,
        count_bits=plan.count_bits,
        counts=_optional_room(plan.counts),
        backwards=plan.backwards,
        sequential=plan.sequential,
    )


def atomic_unit(plan: AtomicPlan) -> AtomicUnit:
    return AtomicUnit(
        plan.kind,
        plan.address_bits,
        requests=_room(plan.requests),
        answers=_room(plan.answers),
        order=plan.order.storage,
        polls=plan.polls,
    )


def scoreboard(plan: ScoreboardPlan, address_bits: int, count_bits: list[int]) -> Scoreboard:
    return Scoreboard(address_bits, plan.granule_bits, count_bits, plan.age_bits, _room(plan.queue))


def interconnect(
    readers: Sequence[Any], writers: Sequence[Any], atomics: Sequence[Any], target: Target
) -> MemoryInterconnect:
    """Joins the units' `bus` ports to the target's AXI4 port."""
    return MemoryInterconnect(
        readers,
        writers,
        atomics,
        data_bits=target.bus_width,
        address_bits=target.address_bits,
        room_for=lambda width, depth: _room(plan_queue(width, depth, target)),
    )


def _room(plan: QueuePlan) -> Room:
    return Room(plan.depth, plan.storage)


def _optional_room(plan: QueuePlan | None) -> Room | None:
    return None if plan is None else _room(plan)


def _element(plan: UnitPlan) -> Element:
    return Element(plan.size_bytes, plan.shape.align_bytes, plan.shape.word_bytes)


def _words(plan: UnitPlan) -> Words:
    shape = plan.shape
    return Words(
        shape.word_bytes, shape.address_bits, plan.burst_words, plan.outstanding, plan.sparse
    )
