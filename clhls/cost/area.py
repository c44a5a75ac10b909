"""Counts what a plan will take on the device, before any tool has run.

`tools/calibrate_area.py` holds the count against synthesis.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from clhls.cost.cells import delay_area, logic, ram_area, tally_area
from clhls.cost.datapath import ARGUMENTS, datapath_areas
from clhls.cost.delays import is_rom, varying_bits
from clhls.cost.operators import operator_area
from clhls.cost.unit_areas import cache_area, interconnect_area, unit_area
from clhls.diagnostics import Span
from clhls.ir.dispatch import Dispatch
from clhls.ir.kinds import waits_to_read
from clhls.ir.nodes import ChannelAccess, ChannelRead, Op, Store
from clhls.ir.objects import Channel, Memory
from clhls.ir.opcodes import Opcode
from clhls.plan.design import Body, Cluster, KernelPlan, LoopPlan, Plan
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.target import Family, Resources, Target


@dataclass(frozen=True)
class Item:
    span: Span
    what: str
    """In plain words."""
    area: Resources
    body: Body | None = None
    """The body whose schedule decides it, if one does."""
    array: Memory | None = None
    """What it holds, if it is a RAM."""


def total(items: list[Item]) -> Resources:
    return sum((item.area for item in items), Resources())


def program_area(plan: Plan) -> Resources:
    kernels = total([item for each in plan.kernels for item in kernel_area(each, plan.target)])
    return sum((queue.area * count for _, queue, count in used_channels(plan)), kernels)


def used_channels(plan: Plan) -> Iterator[tuple[Channel, QueuePlan, int]]:
    """Each with the number of its queues that are built."""
    clusters = (x for each in plan.kernels for body in each.body.walk() for x in body.clusters)
    calls = (x for cluster in clusters for x in cluster.nodes if isinstance(x, ChannelAccess))
    used = Counter(channel for channel, _ in {(each.channel, each.index) for each in calls})
    return ((each, queue, used[each]) for each, queue in plan.channels.items() if used[each])


_COUNTED: WeakKeyDictionary[KernelPlan, list[Item]] = WeakKeyDictionary()


def kernel_area(plan: KernelPlan, target: Target) -> list[Item]:
    """With all its compute units, and as if it had the bus to itself. Channels are not in it.

    `target` is the one that it was planned for.
    """
    if plan not in _COUNTED:
        _COUNTED[plan] = _count(plan, target)
    return _COUNTED[plan]


def _count(plan: KernelPlan, target: Target) -> list[Item]:
    kernel, family = plan.kernel, target.family
    units = 1 if kernel.kind == "autorun" else kernel.attributes.compute_units
    parts = datapath_areas(plan, target)
    arguments = parts.pop(ARGUMENTS, Resources())
    bodies = list(plan.body.walk())
    homes = {node: body for body in bodies for each in body.clusters for node in each.nodes}
    items = [Item(x.span, what, area, homes.get(x)) for (x, what), area in parts.items() if x]
    items += [replace(item, body=body) for body in bodies for item in _body(body, target)]
    tables = [(node, node) for node in homes]
    tables += [(each.sites[0], x) for each in plan.operators for x in each.circuit.cluster.nodes]
    for site, table in tables:
        if isinstance(table, Op) and (is_rom(table) or table.code is Opcode.EXTERNAL):
            items.append(Item(site.span, "operators", operator_area(table, target), homes[site]))
    caches = {ram.memory: ram.cache for ram, *_ in plan.rams if ram.cache}
    items += [Item(x.span, f"cache of '{x.name}'", cache_area(caches[x], target)) for x in caches]
    for ram, *beside in (lanes for lanes in plan.rams if not lanes[0].cache):
        replica = ram_area(family, ram.storage, ram.width * (1 + len(beside)), ram.depth)
        what = f"on-chip memory '{ram.memory.name}'"
        for k, port in enumerate(ram.readers):
            body = homes[port[0]] if k else None
            items.append(Item(ram.memory.span, what, replica, body, ram.memory))
    items = [replace(item, area=item.area * units) for item in items]

    lsus = [unit for body in plan.body.walk() for unit in body.units.values()] * units
    lsus += [unit for each in caches.values() for unit in (each.loader, each.storer)]
    if lsus:
        loads = [unit for unit in lsus if isinstance(unit, LoadPlan)]
        stores = [unit for unit in lsus if isinstance(unit, StorePlan)]
        atomics = [unit for unit in lsus if isinstance(unit, AtomicPlan)]
        bus = interconnect_area(loads, stores, atomics, target)
        items.append(Item(kernel.span, "memory interconnect", bus))
    nodes = (node for body in plan.body.walk() for each in body.clusters for node in each.nodes)
    for channel in dict.fromkeys(x.channel for x in nodes if isinstance(x, ChannelRead)):
        if isinstance(channel, Dispatch):
            dealer = _dispatcher(channel.dimensions, units, family)
            items.append(Item(kernel.span, "dispatcher of work-groups", dealer))
    if kernel.guests:
        turns = len(kernel.guests) + 1
        items.append(
            Item(kernel.span, "arbiter of launches", logic(family, 3 * turns + 6, turns + 4))
        )
    if kernel.kind != "autorun":
        items.append(Item(kernel.span, "control registers", _control(plan, family) + arguments))
    return items


def _control(plan: KernelPlan, family: Family) -> Resources:
    """The cycle counter and the read register, and an address decoder for each input's words."""
    words = sum(-(-leaf.width // 32) for leaf in plan.inputs)
    return logic(family, 70 + words, 92 + words)


def _dispatcher(dimensions: int, units: int, family: Family) -> Resources:
    """A dimension has three 32-bit sums and a comparison. Each unit has a register for a group."""
    return logic(family, 160 * dimensions + 4 * units, 96 * dimensions, units * 32 * dimensions)


def _body(body: Body, target: Target) -> Iterator[Item]:
    family = target.family
    for access, unit in body.units.items():
        yield Item(
            access.span, f"load-store unit of '{access.memory.name}'", unit_area(unit, target)
        )
    for plan in body.loops.values():
        yield from _loop(plan, family)
    for order in body.orders:
        most = order.distance + body.capacity * isinstance(order.source, Store)
        credits = logic(family, 3 * most.bit_length() + 2, most.bit_length())
        yield Item(order.reason.span, "counters that keep the program's order", credits)
    for cluster in (each for each in body.clusters if each.nodes):
        yield from _cluster(cluster, family)


def _cluster(cluster: Cluster, family: Family) -> Iterator[Item]:
    span = (cluster.variable_latency or cluster.nodes)[-1].span
    stages = max([cluster.stages, *cluster.spacings])
    control = logic(
        family, 4 + len(cluster.variable_latency) + len(cluster.spacings) // 3, 0, stages - 1
    )
    if cluster.link:
        yield Item(span, "queues", cluster.link.queue.area)
        control += tally_area(family, cluster.link.queue.depth) * cluster.stall_free
    yield Item(span, "pipeline control", control)
    for (value, _), steps in cluster.delays.items():
        yield Item(value.span, "pipeline registers", delay_area(family, value.width, steps))
    for lock in cluster.interlocks:
        bits = varying_bits(lock.load.offset)
        comparisons = logic(family, len(lock.stages) * (2 * bits // 3 + 1), 0)
        yield Item(lock.load.span, "comparisons with addresses under way", comparisons)
    set_aside = [node for node in cluster.nodes if waits_to_read(node)][:-1]
    for call in (node for node in cluster.nodes if isinstance(node, ChannelAccess)):
        bits = call.width * (call in set_aside)
        yield Item(call.span, "channel call", logic(family, 3 + bits, 1, bits))


def _loop(plan: LoopPlan, family: Family) -> Iterator[Item]:
    links = (plan.request, plan.response, plan.head, plan.back_edge)
    queues = [link.queue for link in links if link]
    queues += [queue for each, queue in plan.trailing.items() if each.slots[0] not in plan.sim_only]
    yield Item(plan.loop.span, "queues", sum((each.area for each in queues), Resources()))
    count_bits = plan.interleaving.bit_length() if plan.head else 0
    control = logic(family, 6 + 8 * count_bits, 3 + 2 * count_bits)
    for spacing in filter(None, map(plan.spacing, plan.body.clusters)):
        control += tally_area(family, plan.interleaving) + logic(family, 2, 0, spacing)
    yield Item(plan.loop.span, "loop control", control)
