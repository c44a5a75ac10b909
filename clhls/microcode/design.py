"""Chooses what a kernel's datapath has, for the most speed from the area that it may spend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from clhls.cost.trips import Trips, typical_size
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Effect, Loop, Node, Op
from clhls.ir.opcodes import Opcode
from clhls.microcode.hot_loops import can_stay, loop_key
from clhls.microcode.operators import (
    Work,
    expansion,
    general_form,
    is_large,
    kind,
    primitive_work,
)
from clhls.microcode.parts import Parts
from clhls.target import Resources, Target

SLOWEST_CYCLES = 3
_PRODUCTS = 4
"""The DSPs that a multiplier takes, if it has one cycle."""

_MOVES = 0.25
"""The instructions that only move a second field to a register, as a share of the others."""
_LEAST_GAIN = 0.02
_ITERATED = (Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM, Opcode.FDIV, Opcode.FSQRT)


@dataclass(frozen=True)
class Design:
    multiplies: bool
    cycles: int = SLOWEST_CYCLES
    """From one instruction to the next."""
    two_fields: bool = False
    """Whether an instruction's second operand may be a field too, or only a whole register."""
    circuits: frozenset[Hashable] = frozenset()
    """The kinds of large operation that stay in hardware."""
    steppers: frozenset[Hashable] = frozenset()
    """Those whose loops do."""
    loops: frozenset[Hashable] = frozenset()
    """The kernel's own loops that stay pipelines."""

    def work(self, op: Op) -> Work:
        if not is_large(op, multiplies=self.multiplies):
            return primitive_work(op)
        if kind(op) in self.circuits:
            return Work(1, 1, 1)
        inside = expansion(general_form(op), multiplies=self.multiplies)
        return inside.work(stepped=kind(op) in self.steppers)


def choose_design(
    kernels: Sequence[Kernel], room: Resources, target: Target, parts: Parts, least_cycles: int
) -> Design:
    """First comes the issue rate, and then whatever saves the most time for each LUT."""
    design = Design(multiplies=bool(target.family.dsp_bits) and 2 * room.dsps >= _PRODUCTS)
    if room.luts <= 0:
        return design
    lacks_dsps = design.multiplies and room.dsps < _PRODUCTS
    design = replace(design, cycles=max(least_cycles, 1 + lacks_dsps))
    turns = min(design.cycles, 2)  # of each DSP in an instruction's time
    room = replace(room, dsps=turns * room.dsps - _PRODUCTS * design.multiplies)
    choices = _Choices(kernels, parts, design)
    while True:
        now = choices.cycles(design)
        offers = [
            (now - choices.cycles(better), area, better)
            for better, area in choices.upgrades(design)
            if area.luts <= room.luts and area.dsps <= room.dsps
        ]
        if not (worthy := [each for each in offers if each[0] > _LEAST_GAIN * now]):
            return design
        _, area, design = max(worthy, key=lambda each: each[0] / each[1].luts)
        room -= area


@dataclass(frozen=True, eq=False)
class _Run:
    """What one body does in a launch, without the loops in it."""

    loop: Loop | None
    invocations: float
    iterations: float
    forms: Counter[Op]
    effects: int
    traps: int

    def instructions(self, design: Design, distance: float) -> float:
        """The places that an iteration takes, if a result can be read `distance` places later."""
        works = [(design.work(form), count) for form, count in self.forms.items()]
        idle = distance * sum(work.looped * count for work, count in works)
        count = self.effects + sum((work.executed + work.waits) * count for work, count in works)
        return idle + (count if design.two_fields else count * (1 + _MOVES))


def _runs(loop: Loop | None, body: list[Node], trips: Trips, invocations: float) -> Iterator[_Run]:
    iterations = invocations * (trips[loop] if loop else 1)
    forms = Counter(
        general_form(x) for x in body if isinstance(x, Op) and x.code is not Opcode.TABLE
    )
    effects, traps = sum(isinstance(node, Effect) for node in body), sum(map(is_global, body))
    yield _Run(loop, invocations, iterations, forms, effects, traps)
    for node in body:
        if isinstance(node, Loop):
            yield from _runs(node, node.body, trips, iterations)


class _Choices:
    """What could be added to the `bare` design, and how long a launch of each kernel takes."""

    def __init__(self, kernels: Sequence[Kernel], parts: Parts, bare: Design) -> None:
        self._parts = parts
        self._runs = {
            run: each
            for each in kernels
            for run in _runs(None, each.body, Trips(each.body, typical_size(each.body)), 1)
        }
        forms = (form for each in self._runs for form in each.forms)
        self._large = {kind(x): x for x in forms if is_large(x, multiplies=bare.multiplies)}
        least = _LEAST_GAIN * self.cycles(bare)
        self._pipelined = {
            run.loop: parts.pipelined(kernel, run.loop, run.iterations / run.invocations)
            for run, kernel in self._runs.items()
            if run.loop and can_stay(run.loop) and self._cycles(run, bare) > least
        }

    def cycles(self, design: Design) -> float:
        return sum(self._cycles(each, design) for each in self._runs)

    def upgrades(self, design: Design) -> Iterator[tuple[Design, Resources]]:
        """Each with what it adds."""
        parts = self._parts
        if not design.two_fields:
            yield replace(design, two_fields=True), parts.second_field
        for loop, each in self._pipelined.items():
            yield replace(design, loops=design.loops | {loop_key(loop)}), each.area
        for key, form in ((k, x) for k, x in self._large.items() if k not in design.circuits):
            steps = expansion(form, multiplies=design.multiplies).loops
            if steps and key not in design.steppers:
                area = sum(map(parts.stepper, steps), Resources())
                yield replace(design, steppers=design.steppers | {key}), area
            # A long circuit would make every instruction wait as long.
            if form.code is not Opcode.MATH and not (steps and form.code in _ITERATED):
                area = parts.circuit(form, (self._large[each] for each in design.circuits))
                yield replace(design, circuits=design.circuits | {key}), area

    def _cycles(self, run: _Run, design: Design) -> float:
        if run.loop and loop_key(run.loop) in design.loops and run.loop in self._pipelined:
            call = self._parts.cycles(0, 1, design.cycles)
            return run.invocations * (call + self._pipelined[run.loop].cycles)
        instructions = run.instructions(design, self._parts.stages / design.cycles)
        return run.iterations * self._parts.cycles(instructions, run.traps, design.cycles)
