"""How many cycles a Plan takes for a launch of a likely size, to weigh one Plan against another."""

from __future__ import annotations

from collections.abc import Iterable

from clhls.cost.memory import Transfer, memory_timing
from clhls.ir.nodes import Access, Store
from clhls.plan.design import Body, LoopPlan
from clhls.plan.units import AtomicPlan
from clhls.target import Target


def likely_trips(plan: LoopPlan) -> float:
    """A fallback loop runs only in the rare launch whose buffers overlap."""
    hints = plan.loop.hints
    return (
        0
        if hints.origin == "fallback"
        else plan.trips or (hints.likely_trips or 1) / hints.unrolled
    )


def bus_cycles(plan: LoopPlan, accesses: Iterable[Access], target: Target) -> float:
    """For which these accesses of an iteration keep the memory's data bus busy, at the least."""
    timing, transfers = memory_timing(target), []
    for access in accesses:
        unit, strides = plan.body.units[access], access.strides[plan.interleaving > 1 :]
        stride = strides[0] if strides else "unknown"
        moved = max(access.size_bytes, timing.beat_bytes)
        if isinstance(unit, AtomicPlan) or unit.kind == "cached":
            continue
        if stride != "scattered" and unit.kind != "pipelined":
            moved = min(moved, abs(stride)) if isinstance(stride, int) else access.size_bytes
        transfers.append(Transfer(moved, isinstance(access, Store)))
    return timing.cost(transfers).data


def own_lap_cycles(body: Body) -> int:
    """For one token to pass, if its inner loops took no time."""

    def waits(accesses: Iterable[object]) -> int:
        return max(
            (body.units[x].latency_cycles for x in accesses if isinstance(x, Access)), default=0
        )

    return sum(each.stages + waits(each.variable_latency) for each in body.clusters)


def iteration_cycles(plan: LoopPlan, target: Target) -> float:
    return Durations([plan, *plan.body.all_loops()], target).iteration[plan]


def launch_cycles(body: Body, target: Target) -> float:
    return Durations(body.all_loops(), target).lap(body)


class Durations:
    def __init__(self, loops: list[LoopPlan], target: Target) -> None:
        """Each of `loops` comes before those inside it."""
        self._target = target
        self.iteration: dict[LoopPlan, float] = {}
        """From one iteration of each loop to the next, with its inner loops and the memory."""
        self._bus: dict[LoopPlan, float] = {}
        for plan in reversed(loops):
            self._time(plan)

    def invocation(self, plan: LoopPlan) -> float:
        """From one invocation to the next."""
        fills = plan.exclusive and not plan.body.single
        start = 4 * plan.exclusive + fills * self._fill(plan.body)
        return start + likely_trips(plan) * self.iteration[plan]

    def alone(self, plan: LoopPlan) -> float:
        """For an iteration that has the loop to itself, and runs its inner loops in turn."""
        inner = plan.body.loops.values()
        fills = sum(self._fill(each.body) for each in inner if not each.exclusive)
        lone = (likely_trips(x) * x.lap_cycles for x in inner if x.interleaving > 1)
        return own_lap_cycles(plan.body) + sum(map(self.invocation, inner)) + fills + sum(lone)

    def _fill(self, body: Body) -> float:
        inner = (self._fill(each.body) for each in body.loops.values() if not each.exclusive)
        return own_lap_cycles(body) + sum(inner)

    def lap(self, body: Body) -> float:
        """Loops that start together run side by side."""
        groups = (
            [p for x, p in body.loops.items() if x in c.variable_latency] for c in body.clusters
        )
        return own_lap_cycles(body) + sum(max(map(self.invocation, x), default=0) for x in groups)

    def _time(self, plan: LoopPlan) -> None:
        body, inner = plan.body, plan.body.loops.values()
        own = bus_cycles(plan, body.units, self._target)
        self._bus[plan] = own + sum(likely_trips(each) * self._bus[each] for each in inner)
        places = 2 * len(body.clusters) - 2
        alone = body.single or any(x.distance == 1 and x.covers(1, places) for x in body.orders)
        if not inner:
            cycles: float = plan.iteration_cycles
        elif alone or (plan.controller == "ring" and plan.interleaving == 1):
            cycles = self.lap(body)
        else:
            cycles = max(*(each.ii for each in body.clusters), *map(self.invocation, inner))
        self.iteration[plan] = max(cycles, self._bus[plan])
