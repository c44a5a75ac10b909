"""Chooses what a kernel's datapath has, for the most speed from the area that it may spend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from clhls.cost.trips import Trips, typical_size
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Effect, Loop, Node, Op
from clhls.ir.opcodes import Opcode
from clhls.microcode.hot_loops import can_stay, loop_area, loop_key
from clhls.microcode.operators import (
    Work,
    expansion,
    general_form,
    is_large,
    kind,
    primitive_work,
)
from clhls.oplib import operator_cost
from clhls.target import Resources, Target

SLOWEST_CYCLES = 3
TRAP_CYCLES = 24
"""About what it takes to leave the datapath, serve a port and come back."""
_PRODUCTS = 4
"""The DSPs that a multiplier takes, if it has one cycle."""

# What each part adds, as the cost model counts it for a typical program.
_FULL_RATE_LUTS = 250
_SECOND_FIELD_LUTS = 300
_CIRCUIT_LUTS = 30
_STEPPER_LUTS_PER_BIT = 2.5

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
    bodies: Sequence[list[Node]], room: Resources, target: Target, least_cycles: int
) -> Design:
    """First comes the issue rate, and then whatever saves the most instructions for each LUT."""
    design = Design(multiplies=bool(target.family.dsp_bits) and 2 * room.dsps >= _PRODUCTS)
    if room.luts >= _FULL_RATE_LUTS:
        lacks_dsps = design.multiplies and room.dsps < _PRODUCTS
        design = replace(design, cycles=max(least_cycles, 1 + lacks_dsps))
        room -= Resources(luts=_FULL_RATE_LUTS)
    turns = min(design.cycles, 2)  # of each DSP in an instruction's time
    room = replace(room, dsps=turns * room.dsps - _PRODUCTS * design.multiplies)
    if room.luts <= 0:
        return design
    runs = [x for body in bodies for x in _runs(None, body, Trips(body, typical_size(body)), 1)]
    least = _LEAST_GAIN * sum(each.time(design) for each in runs)
    loops = {x.loop: loop_area(x.loop, target) for x in runs if x.loop and x.time(design) > least}
    while True:
        now = sum(each.time(design) for each in runs)
        offers = [
            (now - sum(each.time(better) for each in runs), area, better)
            for better, area in _upgrades(design, runs, loops, target)
            if area.luts <= room.luts and area.dsps <= room.dsps
        ]
        if not (worthy := [each for each in offers if each[0] > _LEAST_GAIN * now]):
            return design
        _, area, design = max(worthy, key=lambda each: each[0] / each[1].luts)
        room -= area


@dataclass(frozen=True)
class _Run:
    """What one body does in a launch, without the loops in it."""

    loop: Loop | None
    """If it is one that could stay a pipeline."""
    invocations: float
    iterations: float
    forms: Counter[Op]
    effects: int
    traps: int

    def time(self, design: Design) -> float:
        """In the places of instructions."""
        if self.loop and loop_key(self.loop) in design.loops:
            cycles = 2 * TRAP_CYCLES * self.invocations + max(self.traps, 1) * self.iterations
            return cycles / design.cycles
        works = ((design.work(form), count) for form, count in self.forms.items())
        count = self.effects + sum((work.executed + work.waits) * count for work, count in works)
        moves = 0 if design.two_fields else _MOVES * count
        return self.iterations * (count + moves + self.traps * TRAP_CYCLES / design.cycles)


def _runs(loop: Loop | None, body: list[Node], trips: Trips, invocations: float) -> Iterator[_Run]:
    iterations = invocations * (trips[loop] if loop else 1)
    forms = Counter(
        general_form(x) for x in body if isinstance(x, Op) and x.code is not Opcode.TABLE
    )
    effects, traps = sum(isinstance(node, Effect) for node in body), sum(map(is_global, body))
    yield _Run(
        loop if loop and can_stay(loop) else None, invocations, iterations, forms, effects, traps
    )
    for node in body:
        if isinstance(node, Loop):
            yield from _runs(node, node.body, trips, iterations)


def _upgrades(
    design: Design, runs: list[_Run], loops: dict[Loop, Resources], target: Target
) -> Iterator[tuple[Design, Resources]]:
    if not design.two_fields:
        yield replace(design, two_fields=True), Resources(luts=_SECOND_FIELD_LUTS)
    for loop, area in loops.items():
        yield replace(design, loops=design.loops | {loop_key(loop)}), area
    for form in dict.fromkeys(form for each in runs for form in each.forms):
        key = kind(form)
        if not is_large(form, multiplies=design.multiplies) or key in design.circuits:
            continue
        steps = expansion(form, multiplies=design.multiplies).loops
        if steps and key not in design.steppers:
            bits = sum(each.width for loop in steps for each in loop.carried)
            area = Resources(luts=round(_STEPPER_LUTS_PER_BIT * bits))
            yield replace(design, steppers=design.steppers | {key}), area
        # A long circuit would make every instruction wait as long.
        if form.code is not Opcode.MATH and not (steps and form.code in _ITERATED):
            area = operator_cost(form, target).area + Resources(luts=_CIRCUIT_LUTS)
            yield replace(design, circuits=design.circuits | {key}), area
