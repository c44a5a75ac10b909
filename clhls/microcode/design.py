"""Chooses what a kernel's datapath has, for the most speed from the area that it may spend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from clhls.cost.trips import Trips, typical_size
from clhls.ir.nodes import Loop, Node, Op
from clhls.ir.opcodes import Opcode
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
_PRODUCTS = 4
"""The DSPs that a multiplier takes, if it has one cycle."""

# What each part adds, as the cost model counts it for a typical program.
_FULL_PACE_LUTS = 250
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
    """First comes the pace, and then whatever saves the most instructions for each LUT."""
    design = Design(multiplies=bool(target.family.dsp_bits) and 2 * room.dsps >= _PRODUCTS)
    if room.luts >= _FULL_PACE_LUTS:
        lacks_dsps = design.multiplies and room.dsps < _PRODUCTS
        design = replace(design, cycles=max(least_cycles, 1 + lacks_dsps))
        room -= Resources(luts=_FULL_PACE_LUTS)
    turns = min(design.cycles, 2)  # of each DSP in an instruction's time
    room = replace(room, dsps=turns * room.dsps - _PRODUCTS * design.multiplies)
    counts = Counter[Op]()
    for body in bodies if room.luts else ():
        for op, count in _executions(body, Trips(body, typical_size(body)), 1):
            counts[general_form(op)] += count

    def executed(each: Design) -> float:
        works = ((each.work(form), count) for form, count in counts.items())
        total = sum((work.executed + work.waits) * count for work, count in works)
        return total * (1 if each.two_fields else 1 + _MOVES)

    while True:
        now = executed(design)
        offers = [
            (now - executed(better), area, better)
            for better, area in _upgrades(design, counts, target)
            if area.luts <= room.luts and area.dsps <= room.dsps
        ]
        if not (worthy := [each for each in offers if each[0] > _LEAST_GAIN * now]):
            return design
        _, area, design = max(worthy, key=lambda each: each[0] / each[1].luts)
        room -= area


def _upgrades(
    design: Design, forms: Counter[Op], target: Target
) -> Iterator[tuple[Design, Resources]]:
    if not design.two_fields:
        yield replace(design, two_fields=True), Resources(luts=_SECOND_FIELD_LUTS)
    for form in forms:
        key = kind(form)
        if not is_large(form, multiplies=design.multiplies) or key in design.circuits:
            continue
        loops = expansion(form, multiplies=design.multiplies).loops
        if loops and key not in design.steppers:
            bits = sum(each.width for loop in loops for each in loop.carried)
            area = Resources(luts=round(_STEPPER_LUTS_PER_BIT * bits))
            yield replace(design, steppers=design.steppers | {key}), area
        # A long circuit would make every instruction wait as long.
        if form.code is not Opcode.MATH and not (loops and form.code in _ITERATED):
            area = operator_cost(form, target).area + Resources(luts=_CIRCUIT_LUTS)
            yield replace(design, circuits=design.circuits | {key}), area


def _executions(body: list[Node], trips: Trips, count: int) -> Iterator[tuple[Op, int]]:
    for node in body:
        if isinstance(node, Op) and node.code is not Opcode.TABLE:
            yield node, count
        elif isinstance(node, Loop):
            yield from _executions(node.body, trips, round(count * trips[node]))
