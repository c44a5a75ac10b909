"""Makes the components that the plans of queues and memory units describe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from clhls.cost.delays import registers_reads
from clhls.cost.queues import plan_queue
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.rtl_templates.bus.arbiter import MemoryInterconnect
from clhls.rtl_templates.lsu.atomic import AtomicUnit
from clhls.rtl_templates.lsu.load import LoadUnit
from clhls.rtl_templates.lsu.part import find
from clhls.rtl_templates.lsu.shared_buffer import BufferShare, SharedBuffer
from clhls.rtl_templates.lsu.store import StoreUnit
from clhls.rtl_templates.stream.queue import Queue, Room
from clhls.target import Target


def queue(plan: QueuePlan) -> Queue:
    return Queue(plan.width, plan.depth, plan.storage)


def load_unit(plan: LoadPlan) -> LoadUnit:
    return LoadUnit(plan.element, plan.words, plan.parts)


def shared_buffers(units: Iterable[tuple[Any, Any]]) -> list[SharedBuffer]:
    """The RAMs that some of one body's units share. Each unit comes after its plan."""
    groups: dict[int, list[tuple[BufferShare, Any]]] = defaultdict(list)
    for plan, unit in units:
        if isinstance(plan, LoadPlan) and (share := find(plan.parts, BufferShare)):
            groups[share.group].append((share, unit.share))
    return [SharedBuffer(each[0][0], [port for _, port in each]) for each in groups.values()]


def store_unit(plan: StorePlan) -> StoreUnit:
    return StoreUnit(plan.element, plan.lanes, plan.words, plan.parts, plan.count_bits)


def atomic_unit(plan: AtomicPlan) -> AtomicUnit:
    return AtomicUnit(
        plan.kind,
        plan.address_bits,
        requests=_room(plan.requests),
        answers=_room(plan.answers),
        order=plan.order.storage,
        polls=plan.polls,
        width=plan.width,
    )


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
        registers_reads=registers_reads(target),
        room_for=lambda width, depth: _room(plan_queue(width, depth, target)),
    )


def _room(plan: QueuePlan) -> Room:
    return Room(plan.depth, plan.storage)
