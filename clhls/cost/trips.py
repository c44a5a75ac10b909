"""How often loops are likely to run. Only estimates of time use this, never results."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from math import floor, log, prod

from clhls.analysis.affine import Polynomial
from clhls.analysis.counted import constant_step
from clhls.analysis.predicates import literals
from clhls.ir.nodes import Carried, Const, Input, Loop, Node, Op, Role, launch_input, walk
from clhls.ir.opcodes import Opcode

ASSUMED_SIZES = (64, 100, 300, 256, 1000)
"""A size that only the launch knows is taken to be each of these in turn. Real ones are often
powers of two. The others make a design pay for its ragged edges."""
_LONE_SIZES = (2048, 3000, 30_000, 32_768, 300_000)

TYPICAL = 2
"""The place of the middle size."""

_SHIFTS = Opcode.SHL, Opcode.LSHR, Opcode.ASHR
_SCALINGS = *_SHIFTS, Opcode.MUL, Opcode.UDIV, Opcode.SDIV
_LARGEST = 1 << 64
"""A value beyond this has wrapped in the kernel, or is no count, and so is taken as unknown."""
_USUAL_GROUP_ITEMS = 64
_FIXED_INPUTS = {
    Role.GLOBAL_OFFSET: 0,
    Role.ADDRESS: 0,
    Role.NULL: 0,
    Role.LOCAL_SIZE: _USUAL_GROUP_ITEMS,
    Role.GROUP_ITEMS: _USUAL_GROUP_ITEMS,
}


def assumed_sizes(body: list[Node]) -> tuple[int, ...]:
    """Where no two loops of unknown length are nested, a large job has longer ones."""

    def depth(nodes: list[Node]) -> int:
        loops = (node for node in nodes if isinstance(node, Loop))
        return max((depth(x.body) + (not isinstance(x.repeats, Const)) for x in loops), default=0)

    return ASSUMED_SIZES if depth(body) > 1 else _LONE_SIZES


def typical_size(body: list[Node]) -> int:
    return assumed_sizes(body)[TYPICAL]


def _ratio(carried: Carried) -> float | None:
    """What each iteration multiplies the value by, if that is a constant other than 1."""
    match carried.next:
        case Op(code=code, args=[value, Const(value=amount)]) if value is carried:
            factor = 1 << min(amount, carried.width) if code in _SHIFTS else amount
            if code in _SCALINGS and factor > 1:
                return factor if code in (Opcode.SHL, Opcode.MUL) else 1 / factor
    return None


class Trips:
    """Typical values in a body, if every unknown integer is `size` unless `given` has it."""

    def __init__(
        self, body: list[Node], size: float, given: Mapping[Node, float] | None = None
    ) -> None:
        self.size = size
        self._values: dict[Node, float] = dict(given or {})
        self._trips: dict[Loop, float] = {}
        for node in walk(body):
            if isinstance(node, Loop):
                self._trips[node] = self._count(node)
                for carried in node.carried:
                    self._record(carried, partial(self._mean, carried, self._trips[node]))
            elif isinstance(node, Op):
                self._record(node, partial(self._compute, node))

    def __getitem__(self, loop: Loop) -> float:
        """The mean iterations of one invocation."""
        return self._trips[loop]

    def value(self, node: Node) -> float:
        """A loop's counter is at its mean."""
        if node in self._values:
            return self._values[node]
        if isinstance(node, Const) and abs(node.signed) <= _LARGEST:
            return node.signed if node.width >= 32 else node.value
        if isinstance(node, Input):
            return _FIXED_INPUTS.get(node.role, self.size)
        return min(self.size, 1 << node.width - 1)

    def evaluate(self, value: Polynomial) -> float:
        def factor(symbol: Node) -> float:
            return (self[symbol] - 1) / 2 if isinstance(symbol, Loop) else self.value(symbol)

        return sum(c * prod(map(factor, monomial)) for monomial, c in value.terms.items())

    def _record(self, node: Node, compute: Callable[[], float | None]) -> None:
        with suppress(OverflowError):
            if (value := compute()) is not None and abs(value) <= _LARGEST:
                self._values[node] = value

    def _mean(self, carried: Carried, trips: float) -> float | None:
        if step := constant_step(carried):
            return self.value(carried.init) + step * (trips - 1) / 2
        if (ratio := _ratio(carried)) and trips <= carried.width:
            growth: float = ratio**trips
            return self.value(carried.init) * ((growth - 1) / (ratio - 1) / trips)
        return None

    def _count(self, loop: Loop) -> float:
        if isinstance(loop.repeats, Const):
            return loop.repeats.value + 1
        if loop.hints.likely_trips:
            return max(loop.hints.likely_trips / loop.hints.unrolled, 1)
        if loop.repeats is None and loop.hints.origin == "groups":  # all compute units' together
            return self.value(launch_input(Role.TOTAL_GROUPS))
        if loop.repeats is None:
            return self._steps_to_exit(loop) or self._scalings_to_exit(loop) or self.size
        repeats = self.value(loop.repeats)
        return repeats + 1 if repeats >= 0 else self.size / loop.hints.unrolled

    def _steps_to_exit(self, loop: Loop) -> float | None:
        """For a loop that goes on while a counter is on one side of a constant."""
        for test, _ in literals(loop.again):
            match test:
                case (
                    Op(args=[Carried() as counter, Const() as bound])
                    | Op(args=[Const() as bound, Carried() as counter])
                ) if counter in loop.carried and (step := constant_step(counter)):
                    return max(floor((self.value(bound) - self.value(counter.init)) / step) + 2, 1)
        return None

    def _scalings_to_exit(self, loop: Loop) -> float | None:
        """For a loop that tests a value which it halves or doubles, as a tree reduction does."""
        tests = (test.args for test, _ in literals(loop.again) if isinstance(test, Op))
        for pair, carried in product(tests, loop.carried):
            if (ratio := _ratio(carried)) and len(pair) == 2 and carried.next in pair:
                start = max(self.value(carried.init), 1)
                end = max(self.value(pair[pair[0] is carried.next]), 1)
                return max(log(end / start, ratio) + (ratio < 1), 1)
        return None

    def _compute(self, op: Op) -> float | None:
        match op.code, [self.value(arg) for arg in op.args]:
            case Opcode.ADD, [a, _] if isinstance(amount := op.args[1], Const):
                return a + amount.signed
            case Opcode.ADD | Opcode.SUB, [a, b]:
                total = a + b if op.code is Opcode.ADD else a - b
                # Two unknowns that cancel, as in `width - taps`, are unlikely to be equal.
                cancels = min(abs(a), abs(b)) >= self.size / 2 and abs(total) <= 1
                is_known = any(isinstance(arg, Const) for arg in op.args)
                return max(a, b) / 2 if cancels and not is_known else total
            case Opcode.MUL, [a, b]:
                return a * b
            case Opcode.UDIV | Opcode.SDIV, [a, b] if b:
                return a // b
            case Opcode.SHL, [a, b] if 0 <= b < op.width:
                return a * (1 << int(b))
            case Opcode.LSHR | Opcode.ASHR, [a, b] if 0 <= b < op.width:
                return a // (1 << int(b))
            case Opcode.NOT, [a]:
                return 1 - a if op.width == 1 else -a - 1
            case Opcode.ULT | Opcode.SLT, [a, b]:
                return a < b
            case Opcode.EQ, [a, b] if isinstance(op.args[1], Const):
                return a == b
            case Opcode.SELECT, [condition, a, b]:
                return a if condition else b
            case Opcode.ZEXT | Opcode.SEXT, [a]:
                return a
            case Opcode.SLICE, [a] if isinstance(op.attr, int):
                return min(a // (1 << op.attr), (1 << op.width) - 1)
        return None
