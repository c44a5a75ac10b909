"""Restructures the recurrences of integer logic that a cycle is too short for.

`x + 1 < n` becomes `x < n - 1`, `(c ? a : b) + y` becomes `c ? a + y : b + y`, and
`x + (y - x >> 3)` becomes `7 * x + y >> 3`. What remains on the cycle is one adder or comparison
beside the others, and then selects. `late_forms` has the rules.
"""

from __future__ import annotations

from collections.abc import Container

from clhls.analysis.counted import constant_step
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Carried, Const, Loop, Node, Op, Undef, const, walk
from clhls.ir.opcodes import COMPARISONS, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.late_forms import Form, Forms, Line, arms, depth
from clhls.passes.loops.recurrence_cycles import Cycles, recurrence_cycles
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.dead_code import dead_code
from clhls.target import Target

_MOST_ARMS = 4
"""Each arm of a choice has an adder of its own, and each pair of arms a comparison."""


def shorten_recurrences(kernel: Kernel, target: Target) -> Kernel:
    """Changes only the loops whose interval falls. Needs their labels."""
    return shortened(kernel, target)[0]


def shortened(kernel: Kernel, target: Target) -> tuple[Kernel, dict[int, Cycles]]:
    """With the `recurrence_cycles` that are left. The ways that cost less are tried first."""
    slow = recurrence_cycles(kernel, target)
    for regroups, adds_inits in (False, False), (True, False), (True, True):
        if not slow or (adds_inits and not any(map(_loaded, _loops(kernel, slow)))):
            break
        start = balance(kernel) if regroups else kernel
        after = recurrence_cycles(_Shortener(start, slow, adds_inits).run(start), target)
        if gaining := {label for label in slow if after.get(label, Cycles()) < slow[label]}:
            kernel = dead_code(_Shortener(start, gaining, adds_inits).run(start))
            slow = {k: after[k] if k in gaining else slow[k] for k in slow if k in after}
    return kernel, slow


def _loops(kernel: Kernel, labels: Container[int]) -> list[Loop]:
    return [x for x in walk(kernel.body) if isinstance(x, Loop) and x.hints.label in labels]


def _loaded(loop: Loop) -> list[Carried]:
    """The values that need a select to start them. One that may be persistent is left to be."""
    loaded = (x for x in loop.carried if not isinstance(x.init, Const | Undef | Carried))
    return [each for each in loaded if each.width > 1 and not constant_step(each)]


class _Shortener(Rewriter):
    """With `adds_inits`, a register starts from 0, and the first iteration adds its true start."""

    def __init__(self, kernel: Kernel, labels: Container[int], adds_inits: bool) -> None:
        super().__init__()
        leaders, loops = recurrences(kernel.body), _loops(kernel, labels)
        inside = (node for loop in loops for node in [*loop.carried, *loop.body])
        self._leaders = {node: leaders[node] for node in inside if node in leaders}
        self._added = {x for loop in loops for x in _loaded(loop) if adds_inits and x in leaders}
        self._forms: dict[Node, Form] = {}
        self._early_bits: set[Node] = {TRUE, FALSE}

    def iteration(self, loop: Loop, copy: Loop) -> None:
        b, registers = self.b, {}
        first = None if self._added.isdisjoint(loop.carried) else b.carried(TRUE, "first")
        for old in loop.carried:
            b.span, init = old.span, self.value(old.init)
            if first and old in self._added:
                first.next = FALSE
                registers[old] = register = b.carried(const(old.width, 0), old.name)
                self.new[old] = b.select(first, init, register)
                early = self._rules(old).early(b.select(first, init, 0)).early
                self._forms[old] = Line(register, early)
            else:
                self.new[old] = registers[old] = b.carried(init, old.name)
        self.body(loop.body)
        for old, register in registers.items():
            register.next = self.value(old.next)
        copy.again = self.value(loop.again)

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op) or node not in self._leaders:
            return super().node(node)
        if node.code in COMPARISONS:
            return self._comparison(node)
        form = self._formed(node) if node.width > 1 else None
        if form is None or max(len(arms(form)), depth(form)) > _MOST_ARMS:
            return super().node(node)
        self._forms[node] = form
        return self._rules(node).built(form)

    def _rules(self, value: Node) -> Forms:
        return Forms(self.b, value.width, self._early_bits)

    def _is_late(self, value: Node, user: Op) -> bool:
        return self._leaders.get(value) is self._leaders[user]

    def _form(self, value: Node, user: Op) -> Form:
        if not self._is_late(value, user):
            return self._rules(value).early(self.value(value))
        return self._forms.get(value) or self._rules(value).late(self.value(value))

    def _comparison(self, test: Op) -> Node | None:
        x, y = (self._form(each, test) for each in test.args)
        if len(arms(x)) * len(arms(y)) > _MOST_ARMS:
            return super().node(test)
        return self._rules(test.args[0]).compare(test.code, x, y)

    def _formed(self, op: Op) -> Form | None:
        rules = self._rules(op)
        match op.code, op.args:
            case Opcode.SELECT, [condition, x, y]:
                return self._choice(condition, op, self._form(x, op), self._form(y, op))
            case Opcode.ADD, [x, y]:
                return rules.add(self._form(x, op), self._form(y, op), op.no_wrap)
            case Opcode.SUB, [x, y]:
                negated = rules.times(self._form(y, op), -1, True)
                return negated and rules.add(self._form(x, op), negated, op.no_wrap)
            case Opcode.MUL, [x, Const(signed=factor)]:
                return rules.times(self._form(x, op), factor, op.no_wrap)
            case Opcode.SHL, [x, Const(value=count)]:
                return rules.times(self._form(x, op), 1 << count, op.no_wrap)
            case Opcode.ASHR, [x, Const(value=count)]:
                return rules.shifted_right(self._form(x, op), count)
            case Opcode.SEXT | Opcode.SLICE, [x] if not op.attr:
                return rules.resized(self._form(x, op), is_cut=op.code is Opcode.SLICE)
        return None

    def _choice(self, condition: Node, select: Op, if_true: Form, if_false: Form) -> Form:
        """The early part of a condition picks first, so that the late part has one select left."""
        choose = self._rules(select).choose
        if not self._is_late(condition, select):
            self._early_bits.add(self.value(condition))
        elif isinstance(condition, Op) and condition.code in (Opcode.AND, Opcode.OR):
            early, late = sorted(condition.args, key=lambda x: self._is_late(x, select))
            if not self._is_late(early, select):
                self._early_bits.add(self.value(early))
                first = choose(self.value(early), if_true, if_false)
                pair = (first, if_false) if condition.code is Opcode.AND else (if_true, first)
                return choose(self.value(late), *pair)
        return choose(self.value(condition), if_true, if_false)
