"""Chooses each loop's controller, by planning it each likely way and comparing."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Literal

from clhls.cost.duration import Durations, short_trips
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Loop, Node, cone
from clhls.plan.design import Body, Bottleneck, Link, LoopPlan
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.schedule.loops.bodies import Shape, iteration_cycles, plan_body
from clhls.schedule.loops.context import Facts, Setting
from clhls.schedule.loops.feedback import feedbacks
from clhls.schedule.loops.rings import plan_ring
from clhls.schedule.pipeline.hazards import Hazard

_RING_GAIN = 0.9
"""A ring is larger than a stream, so it must take at most this much of the stream's time."""
_SERIAL_LOSS = 1.15
"""One iteration at a time is much the smallest, so it may take this much of the stream's time."""


def plan_loop(facts: Facts, loop: Loop, setting: Setting) -> LoopPlan:
    """A plan that `runs_on` with no `stop` is only a draft: its loop needs a guard."""
    if (loop, setting) not in facts.plans:
        facts.plans[loop, setting] = _LoopPlanner(facts, loop, setting).choose()
    return replace(facts.plans[loop, setting])  # a copy: the body round it may deepen its queue


def _likely_collision(body: Body) -> Bottleneck | None:
    """Of the accesses that a scoreboard orders. If just one stays in place, they seldom meet."""
    for load, watches in body.watches.items():
        for store in (each.store for each in watches):
            if (load.strides[0] == 0) == (store.strides[0] == 0):
                return Hazard(store, load, 1).reason
    return None


def _colliding_cycles(body: Body) -> float:
    """What an iteration costs whose load waits for a store to the same place."""
    stores = (each.store for watches in body.watches.values() for each in watches)
    return max(Durations(short_trips).write(body, store) for store in stores)


def _inner_recurrence(body: Body) -> Bottleneck | None:
    """One that an inner loop could hide, if its invocations came from different ones of this."""
    reasons = (each.bottleneck for each in body.loops.values() if each.controller == "stream")
    return next((each for each in reasons if each and each.kind in ("recurrence", "memory")), None)


class _LoopPlanner:
    def __init__(self, facts: Facts, loop: Loop, setting: Setting) -> None:
        self._facts, self._loop, self._setting = facts, loop, setting
        self._control = facts.lowered.loops[loop]
        self._depth = facts.depths[loop] + 1
        live = facts.liveness.live
        self._carried = [carried for carried in loop.carried if carried in live]
        self._results = [result for result in loop.results if result in live]
        self._split = facts.liveness.split
        self._exclusive = setting.exclusive or loop.hints.max_interleaving == 1

    def choose(self) -> LoopPlan:
        hints = self._loop.hints
        if hints.max_concurrency == 1:
            return self._serial(self._pragma("max_concurrency"))
        if hints.label in self._facts.decisions.state_machines:
            return self._serial(Bottleneck("area", "", self._loop.span))
        best = stream = self._stream()
        inner_results = [result for inner in stream.body.loops for result in inner.results]
        if stream.runs_on and not cone([self._control.last]).isdisjoint(inner_results):
            best = self._serial(Bottleneck("exit", "", self._control.last.span))
        elif hints.ii is None and any(order.distance == 1 for order in stream.body.orders):
            serial = self._serial(stream.bottleneck)
            if iteration_cycles(serial) <= _SERIAL_LOSS * iteration_cycles(stream):
                best = serial
        collision = _likely_collision(best.body)
        hidden = best.bottleneck or collision or _inner_recurrence(best.body)
        budget = self._facts.decisions.ii_budget(hints.label)
        is_fast_enough = budget.slowing and iteration_cycles(best) <= budget.interval_cycles
        if hidden and hidden.kind != "port" and not is_fast_enough and self._may_interleave():
            ring = self._ring(stream.body, hidden)
            cycles = max(iteration_cycles(best), _colliding_cycles(best.body) if collision else 1)
            if self._ring_cycles(ring) <= _RING_GAIN * cycles:
                best = ring
        elif self._may_interleave() and self._wastes_the_bus(best):
            ring = self._ring(stream.body, Bottleneck("bus", "", self._loop.span))
            best = best if ring.tag else ring
        return best

    def _ring_cycles(self, ring: LoopPlan) -> float:
        """A short loop round it, whose own invocations come one at a time, cannot fill it."""
        cycles, around = iteration_cycles(ring), self._facts.hazards.nests[self._loop]
        if self._setting.invariant_depth < len(around) or not around[-1].hints.likely_trips:
            return cycles
        tokens = around[-1].hints.likely_trips / around[-1].hints.unrolled
        return max(cycles, Durations(short_trips).lap(ring) / tokens)

    def _wastes_the_bus(self, plan: LoopPlan) -> bool:
        """Whether each load jumps far, though the next invocation's would read its neighbour."""
        target = self._facts.target
        loads = [x for x, unit in plan.body.units.items() if unit.kind == "pipelined"]
        return (
            isinstance(target.memory, SdramChip)
            and 0 < len(loads) == len(plan.body.units)
            and all(x.strides[1:2] == (x.size_bytes,) for x in loads)
        )

    def _pragma(self, name: str) -> Bottleneck:
        return Bottleneck("pragma", name, self._loop.span)

    def _may_interleave(self) -> bool:
        loop, setting, hazards = self._loop, self._setting, self._facts.hazards
        if self._exclusive or setting.hazards or loop.hints.ii is not None:
            return False
        if loop in self._facts.lowered.in_sequence:
            return False
        return not any(loop in hazards.nests[effect] for effect in setting.in_order)

    def _inside(self, exclusive: bool) -> Setting:
        invariant_depth = self._depth if exclusive else self._setting.invariant_depth
        return replace(self._setting, invariant_depth=invariant_depth)

    def _stream(self) -> LoopPlan:
        """An innermost body is most of the work, and little of its setting matters to it."""
        inside, body = self._inside(self._exclusive), self._loop.body
        if not any(isinstance(node, Loop) for node in body):
            waits = inside.exclusive and any(map(is_global, body))
            inside = Setting(inside.invariant_depth, waits, hazards=inside.hazards)
        key = self._loop, self._exclusive, inside
        if key not in self._facts.streams:
            self._facts.streams[key] = self._plan_stream(inside)
        known = self._facts.streams[key]
        plan = self._plan("stream", self._exclusive, known.body, known.last)
        return replace(plan, stop=known.stop, runs_on=known.runs_on)

    def _plan_stream(self, inside: Setting) -> LoopPlan:
        facts, loop, control, exclusive = self._facts, self._loop, self._control, self._exclusive
        # A speculating stream marks its own last token, once it has been told to stop.
        last = Node(width=1, name="last") if control.stop else control.last
        outputs, sim_only_outputs = self._split(
            [] if exclusive else [(r, r.value) for r in self._results]
        )
        sim_only = facts.liveness.sim_only
        parts = [[c for c in self._carried if (c in sim_only) == side] for side in (False, True)]
        shape = Shape(
            loop,
            single=False,
            feedbacks=[
                f
                for part in parts
                for f in feedbacks(part, facts.lowered.persistent, exclusive, facts.target.family)
            ],
            outputs=[last, *outputs],
            sim_only_outputs=sim_only_outputs,
            urgent=[control.stop or control.last],
            exit_stalls=not exclusive,
            end=last if exclusive else None,
            least_ii=loop.hints.ii or 1,
        )
        if (most := loop.hints.max_concurrency) is not None:
            shape.limits.append((None, most, self._pragma("max_concurrency")))
        if control.stop and (ahead := loop.hints.speculated_iterations) is not None:
            shape.limits.append((control.stop, ahead + 1, self._pragma("speculated_iterations")))
        body, layout = plan_body(facts, shape, inside, plan_loop)
        if body.ii > 1 and body.bottleneck is None:
            body.bottleneck = self._pragma("ii")
        # To steer the controller in the cycle that its token enters, the bit must come early.
        clock = facts.limits.clock
        in_time = body.clusters[0].ready_ps.get(last, 0) <= max(
            clock.budget_ps - 2 * clock.lut_ps, clock.lut_ps
        )
        plan = self._plan("stream", exclusive, body, last)
        plan.stop = control.stop
        plan.runs_on = control.stop is not None or layout.ready(last) != (0, 0) or not in_time
        return plan

    def _serial(self, reason: Bottleneck | None) -> LoopPlan:
        outputs, _ = self._split([(carried, carried.next) for carried in self._carried])
        shape = Shape(self._loop, single=True, outputs=[self._control.last, *outputs])
        body, _ = plan_body(self._facts, shape, self._inside(True), plan_loop)
        body.bottleneck = reason
        return self._plan("ring", True, body, self._control.last)

    def _ring(self, stream: Body, hidden: Bottleneck) -> LoopPlan:
        draft = partial(self._plan, "ring", False, last=self._control.last)
        plan = plan_ring(self._facts, self._loop, self._setting, stream, draft, plan_loop)
        plan.bottleneck = hidden
        return plan

    def _plan(
        self, controller: Literal["stream", "ring"], exclusive: bool, body: Body, last: Node
    ) -> LoopPlan:
        alive, loop = self._facts.liveness, self._loop
        return LoopPlan(
            loop=loop,
            carried=self._carried,
            results=self._results,
            controller=controller,
            exclusive=exclusive,
            body=body,
            request=self._edge(*alive.inputs(loop)),
            response=self._edge(*self._split([(result, result) for result in self._results])),
            last=last,
            ii=body.ii,
            is_never_skipped=self._control.is_never_skipped,
            entered=self._control.entered,
            sim_only=[node for node in [*self._carried, *self._results] if node in alive.sim_only],
            trips=self._control.trips,
            bottleneck=body.bottleneck,
        )

    def _edge(self, real: list[Node], sim_only: list[Node]) -> Link:
        """A queue between the loop and the body round it."""
        facts, outside = self._facts, self._setting
        is_unbuffered = self._loop.hints.label in facts.decisions.unbuffered
        depth = 1 if outside.exclusive or is_unbuffered else 2
        return facts.link(outside.varying(facts, real), outside.varying(facts, sim_only), depth)
