"""Turns a load whose index is held at a border into a choice among taps of a plain window.

`in[max(x - 1, 0)]` is not `in[x]` shifted, but it is always `in[x - 1]` or `in[x]`. How far an
index can pass its limit follows from the loops' bounds. If the launch gives those, it tests them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod

from clhls.analysis.affine import ZERO, Polynomial
from clhls.analysis.predicates import Literal, conjunction, literals
from clhls.cost.trips import ASSUMED_SIZES, TYPICAL, Trips
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Input, Load, Loop, Node, Op, Role, cone
from clhls.ir.opcodes import COMPARISONS, Opcode
from clhls.nests.band import Band
from clhls.nests.copier import Preamble
from clhls.nests.counters import iteration_number
from clhls.nests.outline import tidied

_MOST_CHOICES = 16
"""For one load, as at the corner of a 7 x 7 window."""
_DEEPEST_CHOICE = 4


def unbent(band: Band) -> Kernel | None:
    """None if the band has no such load."""
    unbender = _Unbender(band)
    unbender.body(band.nest.kernel.body[len(band.nest.preamble) :])
    if not unbender.has_changed:
        return None
    assumptions = *band.nest.kernel.assumptions, *unbender.tests
    return tidied(replace(band.nest.kernel, body=unbender.b.body, assumptions=assumptions))


class _Unbender(Preamble):
    def __init__(self, band: Band) -> None:
        super().__init__(band.nest)
        self._band, self._affine = band, band.nest.affine
        self._typical = Trips(band.nest.kernel.body, ASSUMED_SIZES[TYPICAL])
        self.tests: dict[Node, None] = {}
        self.has_changed = False
        self._numbers: dict[Node, Node] = {}

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Load) and node in self.nest.inside and (chosen := self._chosen(node)):
            self.has_changed = True
            return chosen
        return super().node(node)

    def _chosen(self, load: Load) -> Node | None:
        """The taps have no bounds checks. The source's own stays where it is."""
        b, nest, offset = self.b, self.nest, self._affine[load.offset]
        bent = [x for x in offset.symbols if not (isinstance(x, Loop) or nest.is_invariant(x))]
        tests: list[Node] = []
        forms = [self._forms(each, tests) for each in bent]
        if not (
            bent and nest.is_read_only(load.memory) and 0 < prod(map(len, forms)) <= _MOST_CHOICES
        ):
            return None
        tests = [each for each in tests if each is not TRUE]
        # A guard that varies may be what keeps the source within its borders.
        is_guarded = not all(nest.is_invariant(x) for x, _ in literals(load.pred))
        if tests and (is_guarded or not self._band.may_assume):
            return None
        if not all(map(nest.is_of_launch, tests)):
            return None
        self.tests |= dict.fromkeys(tests)
        value: Node | None = None
        for chosen in product(*forms):
            values = {x: self._here(form) for x, form in zip(bent, chosen, strict=True)}
            at = self.polynomial(offset, self._numbers | values)
            tap = b.load(TRUE, load.memory, at, load.width, align_bytes=load.align_bytes)
            is_it = conjunction(
                b, [(b.eq(self.value(x), form), True) for x, form in values.items()]
            )
            value = tap if value is None else b.select(is_it, tap, value)
        return value

    def _forms(self, value: Node, tests: list[Node]) -> list[Polynomial]:
        """Polynomials that move with the loops, of which the value is always one. Or else none."""
        arms = list(self._arms(value, []))
        moving = [form for form, _ in arms if _loops(form)]
        if not (moving and all(self.nest.is_affine(form) for form, _ in arms)):
            return []
        found: dict[Polynomial, None] = {}
        for form, conditions in arms:
            options = (self._held(moving[0] - form, each, tests) for each in reversed(conditions))
            if _loops(form):
                found[form] = None
            elif (gaps := next((each for each in options if each is not None), None)) is not None:
                found |= dict.fromkeys(moving[0] - gap for gap in gaps)
            else:
                return []
        return [*found]

    def _arms(
        self, value: Node, known: list[Literal]
    ) -> Iterator[tuple[Polynomial, list[Literal]]]:
        """The leaves of a tree of selects, each with what holds there."""
        is_choice = isinstance(value, Op) and value.code is Opcode.SELECT and value.width == 32
        if is_choice and not self.nest.is_invariant(value) and len(known) < _DEEPEST_CHOICE:
            test, *arms = value.args
            for arm, pred in zip(
                arms, (test, Op(code=Opcode.NOT, width=1, args=[test])), strict=True
            ):
                yield from self._arms(arm, [*known, *literals(pred)])
        elif value.width == 32:
            yield self._affine[value], known
        else:
            yield Polynomial({(value,): 1}), known

    def _held(self, gap: Polynomial, condition: Literal, tests: list[Node]) -> range | None:
        """The values that `gap` can have where the condition holds, if they are few."""
        test, holds = condition
        if not (isinstance(test, Op) and test.code in COMPARISONS and test.args[0].width == 32):
            return None
        first, second = (self._affine[each] for each in test.args)
        if not (self.nest.is_affine(first) and self.nest.is_affine(second)):
            return None
        if test.code is Opcode.EQ and not holds:
            return None
        low, high = (first + 1, second) if holds and test.code is not Opcode.EQ else (second, first)
        excess = high - low  # It is at least 0.
        sign = next((x for x in (1, -1) if (gap - excess * x).constant is not None), None)
        if sign is None:
            return None
        if (most := 0 if test.code is Opcode.EQ else self._most(test, excess, tests)) is None:
            return None
        start = (gap - excess * sign).offset
        return range(start, start + sign * (most + 1), sign)

    def _most(self, test: Op, excess: Polynomial, tests: list[Node]) -> int | None:
        """What it comes to where all sizes are equal, as those of a grid and its launch are."""
        b, sides = self.b, [self._affine[each] for each in test.args]
        corners = [self._corner(each) for each in (excess, *(x * -1 for x in sides))]
        if None in corners:
            return None
        greatest, *lowest = (each for each in corners if each is not None)
        most = round(self._typical.evaluate(greatest))
        # Two arguments may well differ, and then every launch would fail the test.
        inputs = (each for each in cone(greatest.symbols) if isinstance(each, Input))
        if most >= _MOST_CHOICES or sum(each.role is Role.VALUE for each in inputs) > 1:
            return None
        tests.append(b.le(self.polynomial(greatest), max(most, -1), signed=True))
        if test.code is Opcode.ULT:
            tests += (b.le(self.polynomial(each), 0, signed=True) for each in lowest)
        return max(most, -1)

    def _corner(self, value: Polynomial) -> Polynomial | None:
        """Its greatest value in the band."""
        for loop in _loops(value):
            step = value.stride(loop).constant
            if step is None or loop not in self._band.loops:
                return None
            assert loop.repeats is not None
            value = value.start(loop) + (self._affine[loop.repeats] * step if step > 0 else ZERO)
        return value

    def _here(self, value: Polynomial) -> Node:
        return self.polynomial(value, self._numbers)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self._numbers[loop] = iteration_number(self.b, "number")
        super().iteration(loop, copy)


def _loops(value: Polynomial) -> list[Loop]:
    return [each for each in value.symbols if isinstance(each, Loop)]
