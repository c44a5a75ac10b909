"""Asks the cost model what the parts of a datapath take, before there is one to schedule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from clhls.cost.cells import logic
from clhls.cost.chaining import pipeline_cycles
from clhls.cost.operators import gates_area
from clhls.cost.time import Time, iteration_time
from clhls.cost.trips import TYPICAL
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Loop, Node, Op, Role, launch_input, walk
from clhls.ir.objects import LoopHints
from clhls.microcode.hot_loops import LoopCall
from clhls.microcode.isa import PLACE_BITS, WORD_BITS, WORD_BYTES, word_count
from clhls.microcode.logic import Shape, cut_out
from clhls.microcode.steppers import Stepper
from clhls.nests.model import Model
from clhls.nests.outline import loops_in, outline
from clhls.nests.prices import Prices
from clhls.nests.units import Unit
from clhls.target import Resources, Target

_RAM_READS = 2
"""An instruction, and then its registers."""


@dataclass(frozen=True)
class Pipelined:
    """A loop that stays in hardware."""

    area: Resources
    cycles: float
    """Of one invocation."""


class Parts:
    def __init__(self, target: Target) -> None:
        self._target, self._prices = target, Prices(target, target.free)
        self.stepper, self.pipelined = cache(self._stepper), cache(self._pipelined)
        self._word_in = self._prices.selector(WORD_BITS, 4) - self._prices.selector(WORD_BITS, 3)
        """One more input to the multiplexer of results."""

        b = Builder()
        first, second, *shape = _inputs([WORD_BITS] * 2 + [PLACE_BITS] * 3)
        self._field = cut_out(b, second, Shape(shape[0], shape[1], shape[2], FALSE), FALSE)
        self._field_ops = _ops(b.body)
        b.add(first, self._field)
        self.stages = _RAM_READS + pipeline_cycles(b.body, target)
        """Of a datapath without circuits."""

    def cycles(self, instructions: float, traps: float, interval_cycles: int) -> float:
        """What the datapath takes for so many instructions, and to serve so many ports."""
        running = iteration_time(float(interval_cycles), 0.0, 0.0).repeated(instructions)
        return running.then(self._trap.repeated(traps)).duration_cycles

    @cached_property
    def second_field(self) -> Resources:
        return gates_area(self._field_ops, [self._field], self._target) + self._registers(WORD_BITS)

    def circuit(self, form: Op, others: Iterable[Op]) -> Resources:
        """If it is the longest, the others' result must wait for it."""
        cycles = self._prices.operator_cycles
        added = max(cycles(form) - max(map(cycles, others), default=1), 0)
        waiting = self._registers(WORD_BITS * added)
        return self._prices.operator_area(form) + self._word_in * word_count(form.width) + waiting

    @cached_property
    def _trap(self) -> Time[float]:
        """The datapath runs empty, and the loop round it passes its load and its store unit."""
        units = (Unit(WORD_BYTES, WORD_BYTES, None, "pipelined", x) for x in (False, True))
        latency = self.stages + sum(map(self._prices.unit_cycles, units))
        return iteration_time(1.0, float(latency), 0.0).drained()

    def _pipelined(self, kernel: Kernel, loop: Loop, trips: float) -> Pipelined:
        """With the registers that hand it its operands, and the way back for its results."""
        alone = outline(kernel, loop, {node: k for k, node in enumerate(walk(kernel.body))})
        model, call = Model(alone.kernel, self._prices), LoopCall.of(loop)
        (copy,) = loops_in(alone.kernel.body)
        estimate = model.as_written(copy)
        given = self._registers(WORD_BITS * sum(word_count(each.width) for each in call.args))
        area = estimate.size.area + given + self._word_in * 2 * word_count(call.width)
        time = estimate.time.repeated(trips / model.trips[copy])
        return Pipelined(area, float(time.duration_cycles[TYPICAL]))

    def _stepper(self, loop: Loop) -> Resources:
        b, stepper = Builder(), Stepper(loop, 0, 0)
        word, *strobes = _inputs([WORD_BITS] + [1] * len(stepper.sets))
        with b.loop(TRUE, LoopHints()) as running:
            got = stepper.build(b, strobes, word)
        steps = gates_area(_ops(b.body), [each.next for each in running.carried], self._target)
        return steps + self._word_in * len(got)

    def _registers(self, bits: float) -> Resources:
        return logic(self._target.family, 0, 0, bits)


def _inputs(widths: list[int]) -> list[Node]:
    return [launch_input(Role.VALUE, k, width) for k, width in enumerate(widths)]


def _ops(body: list[Node]) -> list[Op]:
    return [node for node in walk(body) if isinstance(node, Op)]
