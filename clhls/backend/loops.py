"""The loop controllers: the stream, and the one that runs an iteration at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from amaranth import Cat, Const, Module, Signal, Value

from clhls.backend.body import BodyBuilder, InnerLoop
from clhls.backend.carried import CarriedValues
from clhls.backend.links import Lane, Offer
from clhls.backend.pipeline import Invariant
from clhls.backend.rings import build_ring
from clhls.backend.shared import Shared
from clhls.ir.nodes import TRUE, Node
from clhls.plan.design import Feedback, Link, LoopPlan
from clhls.plan.units import StorePlan, UnitPlan


def build_loop(parent: Module, shared: Shared, plan: LoopPlan, invariant: Invariant) -> InnerLoop:
    m = Module()
    parent.submodules[shared.name(f"loop_line{plan.loop.span.line}", plan.loop)] = m
    if plan.back_edge:
        ports = build_ring(m, shared, plan, invariant, build_loop)
    else:
        builder = _LoopBuilder(m, shared, plan, invariant)
        ports = builder.stream() if plan.controller == "stream" else builder.serial()
    if shared.monitors and plan.loop.hints.origin == "source":
        shared.core.probes.loops.append((plan.loop.span, _running(m, ports)))
    return ports


def _running(m: Module, ports: InnerLoop) -> Signal:
    request, response = ports.request.offer, ports.response
    waiting, running = Signal(16, name="invocations"), Signal(name="running")
    entered, left = (each.valid & each.taken for each in (request, response))
    m.d.sync += waiting.eq(waiting + entered - left)
    m.d.comb += running.eq(request.valid | (waiting != 0))
    return running


class _LoopBuilder:
    def __init__(self, m: Module, shared: Shared, plan: LoopPlan, outer: Invariant) -> None:
        self._m, self._shared, self._plan, self._outer = m, shared, plan, outer
        request = self._lane(plan.request, "request")
        self._request, self._response = request.offer, self._lane(plan.response, "response")
        self._ports = InnerLoop(request, self._response.offer, {})
        self._own: dict[Node, Value] = dict(request.offer.values) if plan.exclusive else {}
        """What is invariant in this loop, but not in the body round it."""
        self._body = BodyBuilder(m, shared, plan.body, self._invariant, build_loop)
        unwanted = () if shared.monitors else plan.sim_only
        self._carried = [carried for carried in plan.carried if carried not in unwanted]
        self._results = [result for result in plan.results if result not in unwanted]
        self._taken, self._idle = Signal(name="taken"), Signal(init=1, name="idle")
        self._start, self._skip = Signal(name="start"), Signal(name="skip")

    def _lane(self, link: Link, name: str) -> Lane:
        return Lane(self._m, link, name, monitors=self._shared.monitors)

    def _invariant(self, node: Node) -> Value:
        return self._own[node] if node in self._own else self._outer(node)

    def _one_at_a_time(self, ends: Value, result: Callable[[Node], Value]) -> None:
        """Keeps the request, and with it the loop's inputs, until the results have gone."""
        m, response = self._m, self._response
        finished = Signal()
        answers = finished & response.ready
        m.d.sync += finished.eq(ends | self._skip | finished & ~response.ready)
        m.d.sync += self._idle.eq(self._idle & ~self._start & ~self._skip | answers)
        m.d.comb += self._request.taken.eq(answers)
        values: dict[Node, Value] = {each: result(each.value) for each in self._results}
        response.push(answers, values.__getitem__)
        self._ports.kept = values

    def _starts(self) -> Signal:
        """High in the cycle before an invocation's first token, where they come one at a time."""
        comb, settled = self._m.d.comb, []
        for access, plan in self._plan.body.units.items():
            if isinstance(plan, UnitPlan) and plan.sequential:
                unit = self._shared.units[access]
                comb += unit.restart.eq(self._start)
                settled += [unit.settled] if isinstance(plan, StorePlan) else []
        comes = Cat(self._request.valid, self._idle, *settled).all()
        entered = self._invariant(self._plan.entered or TRUE)
        comb += [self._start.eq(comes & entered), self._skip.eq(comes & ~entered)]
        return self._start

    def _loads(self, start: Value, feedback: Feedback) -> Value:
        """When a FIFO takes its initial values. A result must last until the next start.

        Other slots can heed a register. In a large cluster they have one of their own, which may
        lie far from the controller, if the first token takes a cycle more to come.
        """
        body, results = self._plan.body, {each.value for each in self._results}
        if any(slot.next in results for slot in feedback.slots):
            return start
        if not any(each.stall_free and feedback in each.nodes for each in body.clusters[1:]):
            return self._idle
        was_idle = Signal(name="was_idle", reset_less=True)
        self._m.d.sync += was_idle.eq(self._idle)
        return was_idle

    def stream(self) -> InnerLoop:
        m, plan, body, taken = self._m, self._plan, self._body, self._taken
        start = self._starts() if plan.exclusive else Const(0)
        issuing = Signal() if plan.exclusive else self._request.valid
        values = {} if plan.exclusive else dict(self._request.values)
        if plan.stop is not None:
            values[plan.last] = stopping = Signal(name="stopping")
        loads = partial(self._loads, start)
        carried = CarriedValues(m, self._shared, plan.body, self._invariant, plan.last, loads)
        for cluster, pipe in zip(plan.body.clusters, body.pipes, strict=True):
            carried.lend(cluster, pipe)
        beyond = None if plan.exclusive else self._response
        body.build(Offer(issuing, taken, values), beyond, carried)
        carried.finish()

        issues_last = taken & body.pipes[0].value(plan.last, 0)
        ends = body.leaves & body.at_exit(plan.last)
        if plan.stop is not None:
            m.d.sync += stopping.eq(body.strobe(plan.stop) | stopping & ~taken)
        if plan.exclusive:
            m.d.sync += issuing.eq(start | issuing & ~issues_last)
            self._one_at_a_time(
                ends, lambda v: carried.latest[v] if v in carried.latest else body.held(v)
            )
        else:
            m.d.comb += self._request.taken.eq(issues_last)
            self._response.push(ends, body.result)
        body.finish()
        return self._ports

    def serial(self) -> InnerLoop:
        m, body, start = self._m, self._body, self._starts()
        registers = {each: self._shared.signal(each, reset_less=True) for each in self._carried}
        self._own.update(registers.items())
        issuing = Signal()
        body.build(Offer(issuing, self._taken, {}), None, None)

        last = body.at_exit(self._plan.last)
        repeats = Signal()
        m.d.comb += repeats.eq(body.leaves & ~last)
        m.d.sync += issuing.eq(start | repeats | issuing & ~self._taken)
        inits = [register.eq(self._invariant(each.init)) for each, register in registers.items()]
        nexts = [register.eq(body.at_exit(each.next)) for each, register in registers.items()]
        with m.If(start):
            m.d.sync += inits
        with m.Elif(repeats):
            m.d.sync += nexts
        self._one_at_a_time(body.leaves & last, body.held)
        body.finish()
        return self._ports
