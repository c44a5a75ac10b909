"""How long planned bodies and loops take. The scheduler, the refiner and the report all ask here.

A trip count that only the launch knows must be guessed, and each question has its own best guess.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from math import ceil

from clhls.cost.memory import MemoryCost, memory_timing, token_stride
from clhls.cost.time import Time, iteration_time
from clhls.cost.traffic import transfers
from clhls.ir.nodes import Access, Loop, Node, Store
from clhls.plan.design import Body, Cluster, LoopPlan, Order
from clhls.plan.units import AtomicPlan
from clhls.target import Target

Guess = Callable[[LoopPlan], float]
"""The iterations of one invocation of a loop."""

_SHORT_TRIPS = 32
_FEWEST_OUTER_TRIPS = 4
PROMPT_SHARE = 0.5
"""An idle memory may answer in this share of the time that a unit is planned for."""


def likely_trips(plan: LoopPlan) -> float:
    """For the time of a whole launch. A fallback runs only in the rare one with overlaps."""
    hints = plan.loop.hints
    if hints.origin == "fallback":
        return 0
    return hints.likely_share * (plan.trips or (hints.likely_trips or 1) / hints.unrolled)


def short_trips(plan: LoopPlan) -> float:
    """For choosing a controller, since what it costs to start and end shows only in short runs."""
    return plan.trips or _SHORT_TRIPS


def few_trips(plan: LoopPlan) -> float:
    """For sizing queues, which must keep up when an innermost loop runs just once."""
    return plan.trips or (_FEWEST_OUTER_TRIPS if plan.body.loops else 1)


def fewest_trips(plan: LoopPlan) -> float:
    """Of an invocation that is not skipped."""
    return plan.trips or 1


def sure_trips(plan: LoopPlan) -> float:
    """A skipped invocation takes as long as one iteration."""
    return fewest_trips(plan) if plan.is_never_skipped else 1


def bus_cost(plan: LoopPlan, accesses: Iterable[Access], target: Target) -> MemoryCost:
    """Of these accesses of an iteration. A cache is taken to hit, and atomics to be merged."""
    timing, moves = memory_timing(target), []
    for access in accesses:
        unit = plan.body.units[access]
        if not isinstance(unit, AtomicPlan) and unit.kind != "cached":
            stride = token_stride(access, interleaved=plan.interleaving > 1)
            moves += transfers(access, unit, stride, timing.beat_bytes)
    return timing.cost(moves)


def likely_durations(target: Target) -> Durations:
    """For a launch of a likely size, at the rate that the target's memory allows."""
    return Durations(likely_trips, bus=lambda plan: bus_cost(plan, plan.body.units, target).cycles)


def least_durations() -> Durations:
    """Every loop is as short as it can be, and the memory is prompt."""
    return Durations(sure_trips, latency_share=PROMPT_SHARE)


class Durations:
    """It remembers its answers, so make a new one for a plan that has changed.

    `bus` gives the cycles of the memory that an iteration of a loop takes, without its inner
    loops. By default the memory keeps up.
    """

    def __init__(
        self,
        trips: Guess,
        *,
        bus: Callable[[LoopPlan], float] = lambda plan: 0,
        latency_share: float = 1,
    ) -> None:
        self.trips, self._own_bus, self._latency_share = trips, bus, latency_share
        self._places = cache(self._find_places)
        self.iteration = cache(self._iteration)

    def latency(self, body: Body) -> float:
        """For a token to pass."""
        drain = self._drain(body, body.clusters) if body.single else 0
        return max(self._places(body)[-1] + drain, self._inner_bus(body))

    def interval(self, body: Body) -> float:
        """From one token to the next."""
        orders = (x for x in body.orders if x.distance and not x.aliased and not body.single)
        return max([self.busiest(body), *(self.order(body, each) for each in orders)])

    def busiest(self, body: Body) -> float:
        """The longest that a token keeps any one part of the body from the next token."""
        if body.single:
            return self.latency(body)
        inner = (ceil(self.invocation(each).cycles) for each in body.loops.values())
        return max([body.scheduled_ii, *inner])

    def order(self, body: Body, order: Order) -> int:
        """The interval that an order allows."""
        places = self._places(body)
        if isinstance(store := order.source, Store):
            end = places[2 * body.index(store) + 1] + self.write(body, store)
        else:
            end = places[store] + self._drain(body, body.clusters[order.sink : store // 2 + 1])
        return ceil((end + 1 - places[2 * order.sink]) / order.distance)

    def write(self, body: Body, store: Store) -> float:
        """Until a store in or below the body is acknowledged, if nothing flushes it."""
        unit = body.store_unit(store)
        return self._latency_share * (unit.latency_cycles + unit.held_cycles)

    def wait(self, body: Body, cluster: Cluster) -> float:
        """From a cluster's exit to the next one's entry. What it starts runs side by side."""
        own = cluster.link.queue.latency_cycles if cluster.link else 1
        return max([own, *(self._answer(body, each) for each in cluster.variable_latency)])

    def lap(self, plan: LoopPlan) -> float:
        """From an iteration in a ring to the next, if no other invocation is in its way."""
        links = sum(link.queue.latency_cycles for link in (plan.head, plan.back_edge) if link)
        return max(self.reach(plan) + links, *map(plan.spacing, plan.body.clusters))

    def reach(self, plan: LoopPlan) -> float:
        """For a token to get to a ring's back edge."""
        if plan.turn is None:
            return self.latency(plan.body)
        index = plan.body.index(plan.turn)
        return self._places(plan.body)[2 * index] + plan.body.clusters[index].stage[plan.turn] + 1

    def alone(self, plan: LoopPlan) -> float:
        """For an iteration that has the loop to itself, and runs its inner loops in turn."""
        body = plan.body
        groups = ([x for x in c.variable_latency if isinstance(x, Loop)] for c in body.clusters)
        answers = ([self._answer(body, each) for each in group] for group in groups)
        return self.latency(body) + sum(sum(each) - max(each, default=0) for each in answers)

    def bypass(self, plan: LoopPlan) -> float:
        """What an invocation takes beside its iterations, and so all that a skipped one does."""
        edges = plan.request.queue.latency_cycles + plan.response.queue.latency_cycles
        return edges + 2 * plan.exclusive

    def invocation(self, plan: LoopPlan, trips: float | None = None) -> Time[float]:
        """From a request to its response. `trips` replaces the guess for this loop alone."""
        trips = self.trips(plan) if trips is None else trips
        if not trips:
            return Time(0.0, 0.0, 0.0)
        time = self.iteration(plan).repeated(trips)
        fill = time.fill_cycles * (trips if plan.controller == "ring" else 1)
        fill += self.latency(plan.body) - self.reach(plan) if plan.turn else 0
        time = Time(time.cycles, time.bus_cycles, fill + self.bypass(plan))
        return time.drained() if plan.exclusive else time

    def _iteration(self, plan: LoopPlan) -> Time[float]:
        """Its `cycles` are to the next iteration of any invocation."""
        body = plan.body
        bus = self._own_bus(plan) + self._inner_bus(body)
        if plan.controller == "stream":
            return iteration_time(self.interval(body), self.latency(body), bus)
        lap = self.lap(plan)
        return iteration_time(max(self.interval(body), lap / plan.interleaving), lap, bus)

    def _find_places(self, body: Body) -> list[float]:
        """The cycle in which a token passes each place, from the entry of the first cluster."""
        steps = (x for each in body.clusters for x in (each.stages - 1, self.wait(body, each)))
        return list(accumulate(steps, initial=0))

    def _answer(self, body: Body, operation: Node) -> float:
        if isinstance(operation, Access):
            return self._latency_share * body.units[operation].latency_cycles
        assert isinstance(operation, Loop)
        return self.invocation(body.loops[operation]).duration_cycles

    def _drain(self, body: Body, clusters: Iterable[Cluster]) -> float:
        stores = (x for each in clusters for x, aliased in each.drains.items() if not aliased)
        cycles = max((body.store_unit(each).latency_cycles for each in stores), default=0)
        return self._latency_share * cycles

    def _inner_bus(self, body: Body) -> float:
        return sum(self.invocation(each).bus_cycles for each in body.loops.values())
