"""Restructures the recurrences of additions, comparisons and selects that a cycle is too short for.

Only what depends on the last iteration is *late*. Everything else can be worked out in earlier
stages, so it is moved off the cycle: `x + 1 < n` becomes `x < n - 1`, and `(c ? a : b) + y` becomes
`c ? a + y : b + y`. What remains is one adder or comparison beside the others, and then selects.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from math import ceil

from clhls.analysis.recurrences import recurrences
from clhls.arith.operators import composites
from clhls.cost.chaining import Chain
from clhls.cost.delays import Clock
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Const, Loop, Node, Op, const, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code
from clhls.target import Target

_MOST_ARMS = 4
"""Each arm of a choice has an adder of its own."""


def shorten_recurrences(
    kernel: Kernel, target: Target, lower: Callable[[Kernel], Kernel]
) -> Kernel:
    """Changes only the loops whose interval falls, as judged once `lower` has narrowed them."""
    clock = Clock(target, {})
    if not any(cycles > 1 for cycles in _cycles(kernel, clock).values()):
        return kernel
    before = _cycles(lower(kernel), clock)
    slow = {label for label, cycles in before.items() if cycles > 1}
    after = _cycles(lower(_Shortener(kernel, slow).run(kernel)), clock) if slow else {}
    gaining = {label for label in slow if after.get(label, 1) < before[label]}
    return dead_code(_Shortener(kernel, gaining).run(kernel)) if gaining else kernel


def _cycles(kernel: Kernel, clock: Clock) -> dict[int, int]:
    """By label: what each innermost loop's slowest recurrence of simple operators takes."""
    leaders = recurrences(kernel.body)
    found = {}
    for loop in walk(kernel.body):
        if isinstance(loop, Loop) and not any(isinstance(x, Loop) for x in loop.body):
            groups: dict[Node, list[Node]] = {}
            for node in (each for each in [*loop.carried, *loop.body] if each in leaders):
                groups.setdefault(leaders[node], []).append(node)
            delays = (_delay_ps(group, clock) for group in groups.values() if _is_simple(group))
            found[loop.hints.label] = ceil(max(delays, default=0) / clock.budget_ps)
    return found


def _is_simple(group: list[Node]) -> bool:
    return all(isinstance(node, Op | Carried) for node in group) and not composites(group)


def _delay_ps(group: list[Node], clock: Clock) -> int:
    """With the LUT that chooses between a carried value's next and its first, if one does."""
    chain = Chain(clock)
    for op in (node for node in group if isinstance(node, Op)):
        chain.place(op, clock.timing(op), op.args, 0)
    is_loaded = any(isinstance(x, Carried) and not isinstance(x.init, Const) for x in group)
    return max((x.time_ps for x in chain.ready.values()), default=0) + is_loaded * clock.lut_ps


@dataclass(frozen=True)
class _Sum:
    late: Node | None
    early: Node
    """Signed, and a bit wider than the value."""
    is_exact: bool = True
    """Whether the source promises that the sum does not overflow."""


@dataclass(frozen=True)
class _Choice:
    condition: Node
    if_true: _Form
    if_false: _Form


_Form = _Sum | _Choice


def _arms(form: _Form) -> set[_Sum]:
    return {form} if isinstance(form, _Sum) else _arms(form.if_true) | _arms(form.if_false)


def _depth(form: _Form) -> int:
    return 0 if isinstance(form, _Sum) else 1 + max(_depth(form.if_true), _depth(form.if_false))


class _Shortener(Rewriter):
    def __init__(self, kernel: Kernel, labels: Container[int]) -> None:
        super().__init__()
        leaders = recurrences(kernel.body)
        loops = (x for x in walk(kernel.body) if isinstance(x, Loop) and x.hints.label in labels)
        inside = (node for loop in loops for node in [*loop.carried, *loop.body])
        self._leaders = {node: leaders[node] for node in inside if node in leaders}
        self._forms: dict[Node, _Form] = {}

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op) or node not in self._leaders:
            return super().node(node)
        late = [self._leaders.get(arg) is self._leaders[node] for arg in node.args]
        if node.code in (Opcode.EQ, Opcode.SLT, Opcode.ULT) and sum(late) == 1:
            return self._compare(node, self._form(node.args[late[1]], node), late[1])
        form = self._formed(node, late)
        if form is None or max(len(_arms(form)), _depth(form)) > _MOST_ARMS:
            return super().node(node)
        self._forms[node] = form
        return self._built(form, node.width)

    def _formed(self, op: Op, late: list[bool]) -> _Form | None:
        b = self.b
        match op.code, late:
            case Opcode.SELECT, _ if op.width > 1:
                condition, *arms = op.args
                return self._choice(condition, op, *(self._form(each, op) for each in arms))
            case (Opcode.ADD, [True, False] | [False, True]) | (Opcode.SUB, [True, False]):
                term = b.resize(self.value(op.args[late[0]]), op.width + 1, signed=True)
                term = b.sub(0, term) if op.code is Opcode.SUB else term
                return self._plus(self._form(op.args[late[1]], op), term, op.no_wrap)
        return None

    def _choice(self, condition: Node, select: Op, if_true: _Form, if_false: _Form) -> _Form:
        """The early part of a condition picks first, so that the late part has one select left."""
        leader = self._leaders[select]
        if isinstance(condition, Op) and condition.code in (Opcode.AND, Opcode.OR):
            early, late = sorted(condition.args, key=lambda x: self._leaders.get(x) is leader)
            if self._leaders.get(late) is leader is not self._leaders.get(early):
                first = _Choice(self.value(early), if_true, if_false)
                arms = (first, if_false) if condition.code is Opcode.AND else (if_true, first)
                return _Choice(self.value(late), *arms)
        return _Choice(self.value(condition), if_true, if_false)

    def _form(self, value: Node, user: Op) -> _Form:
        if self._leaders.get(value) is not self._leaders[user]:
            return _Sum(None, self.b.resize(self.value(value), value.width + 1, signed=True))
        return self._forms.get(value) or _Sum(self.value(value), const(value.width + 1, 0))

    def _plus(self, form: _Form, term: Node, is_exact: bool) -> _Form:
        if isinstance(form, _Sum):
            return _Sum(form.late, self.b.add(form.early, term), form.is_exact and is_exact)
        arms = (self._plus(each, term, is_exact) for each in (form.if_true, form.if_false))
        return _Choice(form.condition, *arms)

    def _built(self, form: _Form, width: int) -> Node:
        b = self.b
        if isinstance(form, _Choice):
            arms = (self._built(each, width) for each in (form.if_true, form.if_false))
            return b.select(form.condition, *arms)
        early = b.resize(form.early, width)
        return early if form.late is None else b.add(form.late, early)

    def _compare(self, test: Op, form: _Form, side: int) -> Node:
        """`form` stands for the operand on that side. The other is early."""
        b, other = self.b, self.value(test.args[1 - side])
        if isinstance(form, _Choice):
            arms = (self._compare(test, each, side) for each in (form.if_true, form.if_false))
            return b.select(form.condition, *arms)
        pair = [self._built(form, other.width), other]
        if form.late is not None and pair[0] is not form.late:
            if test.code is Opcode.EQ:
                pair = [form.late, b.sub(other, b.resize(form.early, other.width))]
            elif test.code is Opcode.SLT and form.is_exact:
                wide = (form.late, other, form.early)
                late, limit, early = (b.resize(x, other.width + 2, signed=True) for x in wide)
                pair = [late, b.sub(limit, early)]
        return b.op(test.code, 1, pair[::-1] if side else pair)
