"""Places nodes in stages, chaining as many operators in each as the clock allows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from clhls.cost.delays import LUT_INPUTS, Clock
from clhls.ir.nodes import Const, Input, Node, Op
from clhls.ir.opcodes import Opcode
from clhls.plan.timing import Timing
from clhls.target import Target


class Arrival(NamedTuple):
    """When a value is ready."""

    stage: int
    time_ps: int = 0
    lut_inputs: frozenset[Node] | None = None
    """If it comes out of a LUT: what goes into that LUT."""
    ripples: bool = False
    """It comes off a carry chain, low bits first."""


class Chain:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.stage: dict[Node, int] = {}
        """Where each node takes its operands."""
        self.ready: dict[Node, Arrival] = {}

    def earliest(self, operands: Iterable[Node]) -> int:
        """An operand that has not been placed is there from the start."""
        ready = self.ready
        return max([0, *[ready[v].stage for v in operands if v in ready]])

    def first_fit(self, node: Node, timing: Timing, operands: list[Node], stage: int) -> int:
        """`stage`, or the next if the node would end too late. One that fits none has its own."""
        start_ps, arrival = self._follow(node, timing, operands, stage)
        return stage + (arrival.time_ps > self.clock.budget_ps and start_ps > 0)

    def place_first(self, node: Node, timing: Timing, operands: list[Node], stage: int) -> None:
        """Places the node at its `first_fit`."""
        start_ps, arrival = self._follow(node, timing, operands, stage)
        is_late = arrival.time_ps > self.clock.budget_ps and start_ps > 0
        if is_late or timing.latency:
            self.place(node, timing, operands, stage + is_late)
        else:
            self.stage[node], self.ready[node] = stage, arrival

    def place(self, node: Node, timing: Timing, operands: list[Node], stage: int) -> None:
        self.stage[node] = stage
        if timing.latency:
            self.ready[node] = Arrival(stage + timing.latency, timing.after_ps)
        else:
            self.ready[node] = self._follow(node, timing, operands, stage)[1]

    def span_ps(self, node: Node, timing: Timing) -> int:
        """The longest that the node can take, whatever it follows."""
        return timing.delay_ps + (self.clock.fanout_ps(node) if _is_select(node) else 0)

    def _follow(
        self, node: Node, timing: Timing, operands: list[Node], stage: int
    ) -> tuple[int, Arrival]:
        """When the last operand comes, and when the node would then end."""
        fresh: dict[Node, Arrival] = {}
        start_ps = 0
        for value in operands:
            if (arrival := self.ready.get(value)) is not None and arrival.stage == stage:
                fresh[value] = arrival
                start_ps = max(start_ps, arrival.time_ps)
        match timing.kind:
            case "inverter" if fresh:
                (operand,) = fresh.values()
                return start_ps, Arrival(stage, start_ps, operand.lut_inputs)
            case "logic":
                return start_ps, self._logic(node, fresh, stage)
            case "carry":
                ends = [
                    arrival.time_ps + (self.clock.carry_ps if arrival.ripples else timing.delay_ps)
                    for arrival in fresh.values()
                ]
                end_ps = max([timing.delay_ps, *ends])
                return start_ps, Arrival(stage, end_ps, ripples=node.width > 1)
        return start_ps, Arrival(stage, start_ps + timing.delay_ps)

    def _logic(self, node: Node, fresh: dict[Node, Arrival], stage: int) -> Arrival:
        """Joins the LUT of its latest operands if there are inputs to spare."""
        lut_ps = self.clock.lut_ps
        args = frozenset(arg for arg in node.args if not isinstance(arg, Const))
        times = {arg: fresh[arg].time_ps if arg in fresh else 0 for arg in args}
        widely_used = node.args[0] if _is_select(node) and self.clock.fanout_ps(node) else None
        if widely_used is not None:
            times[widely_used] += self.clock.fanout_ps(node)
        latest_ps = max(times.values(), default=0)
        late = {arg for arg, time_ps in times.items() if time_ps > latest_ps - lut_ps}
        inner = [fresh[arg].lut_inputs if arg in fresh else None for arg in late]
        if inner and None not in inner and widely_used not in late:
            merged = (args - late).union(*(inputs or () for inputs in inner))
            if len(merged) <= LUT_INPUTS:
                return Arrival(stage, latest_ps, merged)
        return Arrival(stage, latest_ps + lut_ps, args)


def _is_select(node: Node) -> bool:
    return isinstance(node, Op) and node.code is Opcode.SELECT


def chained(body: list[Node], clock: Clock, inputs: Mapping[Node, Arrival]) -> Chain:
    """Straight-line code, with each node as early as it can be."""
    chain = Chain(clock)
    chain.ready.update(inputs)
    for node in body:
        chain.place_first(node, clock.timing(node), node.args, chain.earliest(node.args))
    return chain


def pipeline_cycles(body: list[Node], target: Target) -> int:
    """The stages that straight-line code takes, if its inputs come from a feedback FIFO."""
    clock = Clock(target, {})
    inputs: list[Node] = [arg for node in body for arg in node.args if isinstance(arg, Input)]
    arrivals = {each: Arrival(0, clock.early_read_ps(each)) for each in inputs}
    return chained(body, clock, arrivals).earliest(body) + 1
