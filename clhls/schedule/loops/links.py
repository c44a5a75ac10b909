"""Sizes the queues between a body's clusters, so that they hide the latency beside them."""

from __future__ import annotations

from math import ceil

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.duration import Durations, fewest_trips, short_trips
from clhls.cost.queues import plan_queue
from clhls.ir.nodes import (
    Access,
    Loop,
    Node,
    Store,
)
from clhls.oplib.lsu.kinds import COLD_CYCLES
from clhls.oplib.lsu.traffic import CONTENTION_CYCLES
from clhls.plan.design import (
    Body,
    Cluster,
    LoopPlan,
)
from clhls.plan.queues import DEEPEST_SIDE_QUEUE
from clhls.plan.units import LoadPlan, StorePlan
from clhls.schedule.loops.context import Facts
from clhls.schedule.pipeline.layout import Layout


def most_tokens(body: Body, first: int, last: int) -> int | None:
    """How many can be between two places, if the orders say."""
    if body.single:
        return 1
    return min((each.distance for each in body.orders if each.covers(first, last)), default=None)


class Links:
    """Of a body whose inner loops are planned, and which takes a token every `interval` cycles."""

    def __init__(self, facts: Facts, body: Body, layout: Layout, interval: int) -> None:
        self._facts, self._body, self._layout, self._interval = facts, body, layout, interval

    def answers_waiting(self, load: Access) -> int:
        """How many the load's unit must have room for."""
        index = self._layout.index[load]
        return max(self._batch_after(index), self._invocations_beside(index))

    def plan(self, end: Node | None) -> None:
        """Needs the body's units. A queue that carries only the bit `end` is just a counter."""
        facts, body = self._facts, self._body
        for index, (values, sim_only) in enumerate(self._layout.crossing()):
            cluster = body.clusters[index]
            if body.single:
                cluster.link = facts.link([], [], 1)
                continue
            depth = self._depth(index)
            cluster.link = link = facts.link(values, sim_only, depth)
            if values == [end] and link.queue.storage != "registers":
                link.queue = plan_queue(1, depth, facts.target, "counter")
            elif link.queue.storage == "lutram" and (trimmed := self._trimmed(cluster, depth)):
                link.queue = plan_queue(link.queue.width, trimmed, facts.target, "lutram")
            self._deepen_responses(cluster, depth)

    def _depth(self, index: int) -> int:
        body, cluster, interval = self._body, self._body.clusters[index], self._interval
        needs = [self._in_flight(operation) for operation in cluster.variable_latency]
        if cluster.variable_latency:
            needs.append(self._batch_after(index))
        for order in body.orders:
            if isinstance(order.source, Store) and order.sink == index + 1:
                cycles = Durations(short_trips).write(body, order.source)
                needs.append(ceil(cycles / interval) + 2)
        depth = min(max(needs, default=2), self._most_after(index))
        return depth + ceil((cluster.stages + 2) / interval) if cluster.stall_free else depth

    def _trimmed(self, cluster: Cluster, depth: int) -> int | None:
        """A load's own queues fill their RAMs, so the queue beside them would just overflow one.
        The power of two below will do if it hides the latency with time to spare."""
        units = [self._body.units[x] for x in cluster.variable_latency if isinstance(x, Access)]
        loads = [x for x in units if isinstance(x, LoadPlan) and not x.lead_cycles]
        if cluster.stall_free or not 0 < len(loads) == len(cluster.variable_latency):
            return None
        words = 1 << depth.bit_length() - 1
        cycles = max(each.latency_cycles for each in loads) + CONTENTION_CYCLES
        is_enough = words >= max(ceil(cycles / self._interval) + 2, LUTRAM_WORDS)
        fills_ram = depth == min(each.capacity for each in loads) + 2 == words + 1
        return words if is_enough and fills_ram else None

    def _deepen_responses(self, cluster: Cluster, depth: int) -> None:
        """A loop's results may have to wait for the others, or come in a batch to slow units."""
        for plan in self._loops_of(cluster):
            batch = _batch(plan) if self._interval >= COLD_CYCLES else 0
            waiting = depth if len(cluster.variable_latency) > 1 else batch
            if waiting and not plan.tag:  # a reorder buffer has room for all
                response = plan.response
                plan.response = self._facts.link(response.values, response.sim_only, waiting)

    def _in_flight(self, operation: Node) -> int:
        """The tokens that must be able to wait beside an operation for it never to starve."""
        interval = self._interval
        if isinstance(operation, Access):
            unit = self._body.units[operation]
            assert not isinstance(unit, StorePlan)
            lead_cycles = unit.lead_cycles if isinstance(unit, LoadPlan) else 0
            return min(unit.capacity, ceil((2 * unit.latency_cycles + lead_cycles) / interval)) + 2
        assert isinstance(operation, Loop)
        plan = self._body.loops[operation]
        if plan.exclusive:
            return 3
        if plan.tag:
            return plan.response.queue.depth
        circling = plan.interleaving if plan.back_edge else 0
        if circling and not plan.turn:
            return circling + 4
        cycles = Durations(short_trips).invocation(plan, fewest_trips(plan)).duration_cycles
        return circling + min(ceil(cycles / interval), plan.body.capacity) + 4

    def _batch_after(self, index: int) -> int:
        """How many invocations must come at once for a short ring's tokens to share their loads.

        One that comes a lap late stays an iteration behind, and so does each that takes its slot.
        """
        later = (x for loop, x in self._body.loops.items() if self._layout.index[loop] > index)
        sharing = (x for x in later if any(each.strides[1:2] == (0,) for each in x.body.units))
        return max(map(_batch, sharing), default=0)

    def _invocations_beside(self, index: int) -> int:
        """How many a loop that starts at this cluster has under way."""
        plans = self._loops_of(self._body.clusters[index])
        times = (Durations(short_trips).invocation(x) for x in plans if not x.exclusive)
        needs = [ceil(each.duration_cycles / each.cycles) for each in times]
        needs += [x.response.queue.depth if x.tag else x.interleaving + 1 for x in plans if x.head]
        return min(max(needs, default=0), self._most_after(index))

    def _most_after(self, index: int) -> int:
        return most_tokens(self._body, 2 * index + 1, 2 * index + 2) or DEEPEST_SIDE_QUEUE

    def _loops_of(self, cluster: Cluster) -> list[LoopPlan]:
        return [self._body.loops[x] for x in cluster.variable_latency if isinstance(x, Loop)]


def _batch(plan: LoopPlan) -> int:
    """How many invocations of a short ring start together and end together; 0 for other loops."""
    if plan.tag or not plan.turn:
        return 0
    is_short = plan.interleaving < Durations(short_trips).latency(plan.body) / 2
    return plan.interleaving if is_short else 0
