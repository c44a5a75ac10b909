"""Plans a loop as a ring, in which invocations are interleaved.

An iteration may start once the one before has found its carried values. Those that decide nothing,
such as a sum of loads, need not be waited for: they *trail* the tokens in FIFOs of their own, and
the ring closes before the loads. So it is short, and a lone invocation loses little in it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import ceil

from clhls.cost.duration import Durations, short_trips
from clhls.cost.memory import BURST_LOSS, Transfer, memory_timing
from clhls.cost.queues import LATENCY_CYCLES, plan_queue, plan_reorder_buffer
from clhls.ir.kinds import has_variable_latency
from clhls.ir.nodes import Carried, Loop, Node, Op
from clhls.plan.design import BackEdge, Body, LoopPlan, Trailing
from clhls.plan.queues import DEEPEST_SIDE_QUEUE, QueuePlan
from clhls.rtl_templates.stream.reorder import tag_bits
from clhls.schedule.loops.bodies import PlanLoop, Shape, iteration_cycles, plan_body
from clhls.schedule.loops.context import Facts, Setting
from clhls.target import Target

_LARGEST_RING = 250
_EDGE_CYCLES = LATENCY_CYCLES["bram"] + LATENCY_CYCLES["registers"]
"""The most that a token spends in the back edge and the head."""
_LONGEST_OVER_MEAN = 8
"""A reorder buffer lets an invocation take this many times the mean, and hold no other up."""


def plan_ring(
    facts: Facts,
    loop: Loop,
    setting: Setting,
    stream: Body,
    draft: Callable[[Body], LoopPlan],
    plan_loop: PlanLoop,
) -> LoopPlan:
    """`stream` is the body as a stream has it. `draft` gives a plan that lacks only the ring."""
    planner = _RingPlanner(facts, loop, setting, stream, draft, plan_loop)
    if trailing := planner.trailing():
        plan = planner.plan(trailing)
        if _closes_before_its_trail(plan):
            return plan
    return planner.plan([])


def _closes_before_its_trail(plan: LoopPlan) -> bool:
    assert plan.turn is not None
    index, real = plan.body.index, (x for x in plan.trailing if x.slots[0] not in plan.sim_only)
    return all(index(each.slots[0]) == index(each) > index(plan.turn) for each in real)


def _gains_by_slots(body: Body, lap_cycles: float, target: Target) -> bool:
    """Whether a longer lap saves the memory's time: it makes longer bursts, or shares more loads.

    The second is not worth crowding a cache in which each row has a line of its own.
    """
    strides = {x: (*x.strides, "unknown", "unknown")[:2] for x in body.units}
    if any(outer == x.size_bytes != inner for x, (inner, outer) in strides.items()):
        return True
    shared = [x for x, (inner, outer) in strides.items() if outer == 0 != inner]
    if any(unit.kind == "cached" and x not in shared for x, unit in body.units.items()):
        return False
    cycles = memory_timing(target).cycles([Transfer(each.size_bytes) for each in shared])
    return cycles > BURST_LOSS * lap_cycles


class _RingPlanner:
    def __init__(
        self,
        facts: Facts,
        loop: Loop,
        setting: Setting,
        stream: Body,
        draft: Callable[[Body], LoopPlan],
        plan_loop: PlanLoop,
    ) -> None:
        self._facts, self._loop, self._setting, self._stream = facts, loop, setting, stream
        self._draft, self._plan_loop = draft, plan_loop
        self._last, self._depth = facts.lowered.loops[loop].last, facts.depths[loop] + 1
        self._carried = [each for each in loop.carried if each in facts.liveness.live]
        caps = setting.most_invocations, loop.hints.max_interleaving, loop.hints.max_concurrency
        self._most = min(cap for cap in (*caps, _LARGEST_RING) if cap)
        self._window = None if self._ends_in_order() else self._choose_window()

    def trailing(self) -> list[Trailing]:
        """For the carried values that wait for a load which the next iteration does not need."""
        facts, loop = self._facts, self._loop
        hazards = (each for each in facts.hazards.of(loop) if each.source is not each.sink)
        if self._stream.loops or any(each.distance for each in hazards):
            return []
        loads = [x for x in loop.body if has_variable_latency(x) and x in facts.liveness.live]
        deciding = self._cone([self._last, *(arg for each in loads for arg in each.args)])
        awaited = self._cone([self._last, *deciding.intersection(self._carried)])
        late = self._after(each for each in loads if each not in awaited)
        sim_only = facts.liveness.sim_only
        if late.difference(sim_only).isdisjoint(self._carried):
            return []
        budget = facts.decisions.ii_budget(loop.hints.label)
        # The FIFO's multiplexers may take a stage more than the stream's recurrence does.
        cycles = self._stream.scheduled_ii + 1
        distance = ceil(cycles / budget.interval_cycles) if budget.slowing else cycles
        first = Node(width=1, name="first")
        return [
            Trailing(
                args=[each.next, self._last],
                slots=[each],
                restart="first",
                distance=distance,
                first=first,
                name=each.name,
                span=each.next.span if each.next.args else each.span,
            )
            for each in self._carried
            if each in late or each in sim_only
        ]

    def plan(self, trailing: list[Trailing]) -> LoopPlan:
        facts, loop, last = self._facts, self._loop, self._last
        apart = {each.slots[0] for each in trailing}
        leading = [each for each in self._carried if each not in apart]
        tag = Node(width=tag_bits(self._window), name="tag") if self._window else None
        # What the body reads from outside goes round with each token. Initial values need not.
        circling = [*facts.liveness.reads[loop], *([(loop, tag)] if tag else [])]
        results = [(x, x.value) for x in loop.results if x in facts.liveness.live]
        returning = [(loop, last), *((each, each.next) for each in leading)]
        back = self._varying([*returning, *([] if tag or trailing else results), *circling])
        shape = Shape(loop, single=False, trailing=trailing, exit_stalls=bool(trailing and not tag))
        leaving = [(loop, last), *results, *([(loop, tag)] if tag else [])]
        if trailing:
            shape.turn, shape.sim_only_turning = BackEdge(args=back[0], span=loop.span), back[1]
        else:
            leaving += [*returning, *circling]
        shape.outputs, shape.sim_only_outputs = self._varying(leaving)
        plan = self._draft(plan_body(facts, shape, self._setting, self._plan_loop)[0])

        starts = [(each.slots[0], x) for each in trailing for x in (each.slots[0].init, each.first)]
        plan.head = facts.link(*self._varying([*((x, x) for x in leading), *circling, *starts]), 2)
        plan.turn, plan.tag = shape.turn, tag
        link = facts.link(*back, self._slots(plan, trailing))
        plan.back_edge = replace(link, queue=self._queue(link.queue.width, link.queue.depth))
        plan.trailing = {each: self._trail(plan, each) for each in trailing}
        if self._window:
            buffer = plan_reorder_buffer(plan.response.queue.width, self._window, facts.target)
            plan.response = replace(plan.response, queue=buffer)
        plan.ii = plan.body.ii if plan.body.loops else ceil(iteration_cycles(plan))
        return plan

    def _varying(self, uses: Sequence[tuple[Node, Node]]) -> tuple[list[Node], list[Node]]:
        facts, (real, sim_only) = self._facts, self._facts.liveness.split(uses)
        return self._setting.varying(facts, real), self._setting.varying(facts, sim_only)

    def _slots(self, plan: LoopPlan, trailing: list[Trailing]) -> int:
        """Enough to fill the ring, or the whole body if that saves the memory's time."""
        body, durations, target = plan.body, Durations(short_trips), self._facts.target
        interval = durations.interval(body)
        lags = (body.clusters[body.index(each)].lag(each) + 1 for each in trailing)
        lap = max([durations.reach(plan) + _EDGE_CYCLES + interval, *lags])
        if _gains_by_slots(body, lap, target):
            lap = max(lap, durations.latency(body) + _EDGE_CYCLES + interval)
        return min(ceil(lap / interval), self._most)

    def _trail(self, plan: LoopPlan, feedback: Trailing) -> QueuePlan:
        """A RAM is slower than registers, which a short ring has no time for on its slowest way."""
        body, slot, depth = plan.body, feedback.slots[0], plan.interleaving
        lag = body.clusters[body.index(feedback)].lag(feedback)
        depth += not lag  # a token then pushes while its own value is still there
        cheapest = self._queue(slot.width, depth)
        is_late = lag + cheapest.latency_cycles > plan.interleaving * body.ii
        if slot in plan.sim_only or (is_late and self._loop.hints.feedback_storage is None):
            return plan_queue(slot.width, depth, self._facts.target, "registers")
        return cheapest

    def _queue(self, width: int, depth: int) -> QueuePlan:
        asked, target = self._loop.hints.feedback_storage, self._facts.target
        cheapest = plan_queue(width, depth, target)
        if asked is None or (asked == "ram" and cheapest.storage != "registers"):
            return cheapest
        in_luts = asked != "bram" and target.family.has_lutram
        return plan_queue(
            width, depth, target, asked if asked == "registers" else "lutram" if in_luts else "bram"
        )

    def _choose_window(self) -> int:
        """How many invocations may have started since the oldest: all that its tags can tell."""
        facts, durations = self._facts, Durations(short_trips)
        if facts.least_queues:
            return 1
        cycles = durations.latency(self._stream) + _EDGE_CYCLES
        inner = [short_trips(each) for each in self._stream.loops.values()]  # at an II of 1
        under_way = min(ceil(cycles / max([1, *inner])), self._most)
        spread = 1 if self._loop.hints.label in facts.decisions.lean else _LONGEST_OVER_MEAN
        window = (1 << (spread * under_way).bit_length()) - 1
        return min(window, self._setting.most_invocations or window, DEEPEST_SIDE_QUEUE)

    def _ends_in_order(self) -> bool:
        """Whether the exit test takes the same course in all the invocations that overlap."""
        facts, inside = self._facts, self._cone([self._last])
        given = (arg for node in inside for arg in node.args if arg not in inside)
        return all(isinstance(node, Op | Carried) for node in inside) and all(
            self._setting.is_invariant(facts, value)
            for value in [*given, *([] if inside else [self._last])]
        )

    def _cone(self, roots: Iterable[Node]) -> set[Node]:
        """What they are computed from within the loop, in any iteration."""
        found, pending, depths = set(), list(roots), self._facts.depths
        while pending:
            node = pending.pop()
            if node not in found and depths.get(node, 0) >= self._depth:
                found.add(node)
                pending += node.args
        return found

    def _after(self, sources: Iterable[Node]) -> set[Node]:
        """What is computed from them within the loop, in any iteration."""
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in [*self._loop.carried, *self._loop.body]:
            for arg in node.args:
                users[arg].append(node)
        found, pending = set(), list(sources)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += users[node]
        return found
