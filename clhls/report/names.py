"""Values and operations in the user's words."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from clhls.arith.operators import COMPOSITE, operator_name
from clhls.cost.delays import is_wiring
from clhls.diagnostics import Span
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    ARGUMENT_ROLES,
    Access,
    Atomic,
    Carried,
    ChannelAccess,
    ChannelRead,
    Const,
    Input,
    Loop,
    Node,
    Op,
    Result,
    Role,
    Store,
    Undef,
)
from clhls.ir.opcodes import Opcode
from clhls.plan.design import KernelPlan
from clhls.report.data import listed

# The values that the compiler adds: their names in the IR and in the report, and their purposes.
_ADDED = (
    (r"trips[_ ]left", "trips left", "counts down to the last iteration"),
    (r"trips?", "trip", "counts the iterations"),
    (r"(.+)_address", r"address in \1", r"steps through '\1', in place of a multiplication"),
    (r"(global|local|group)_id(\d)", r"\1 id \2", r"counts get_\1_id(\2)"),
    (r"origin(\d)", r"group origin \1", "holds the first global id of the work-group"),
    (r"item", "work-item", "counts the work-items of a group"),
    (r"last_trip", "last trip", "marks the last iteration"),
    (r"trips_match|two_trips", "trip test", "finds the last iteration ahead of time"),
    (r"wraps", "counter wraps", "marks the iteration after which a counter starts again"),
    (r"alive", "still running", "switches off the iterations that start after the last"),
    (r"first|first_trip|row start", "first trip", "marks the first iteration"),
    (r"active|any_active", "active", "marks the work-items that are still in the loop"),
    (r"copy", "private copy", "picks the iteration's own copy of an array"),
)
_VERBS = {
    Opcode.ADD: "add",
    Opcode.SUB: "subtract",
    **dict.fromkeys([Opcode.EQ, Opcode.ULT, Opcode.SLT], "compare"),
    **dict.fromkeys([Opcode.SHL, Opcode.LSHR, Opcode.ASHR], "shift"),
    Opcode.SELECT: "select",
    Opcode.TABLE: "table look-up",
    Opcode.EXTERNAL: "library call",
    Opcode.PARITY: "xor tree",
    Opcode.PRODUCT: "multiply",
}
_LOGIC = "logic"
_FURTHEST_SEARCH = 500
"""Nodes: enough to get out of a float operator."""


class Names:
    def __init__(self, plan: KernelPlan) -> None:
        self._plan, self._kernel, notes = plan, plan.kernel, plan.kernel.notes
        self._functions: dict[Span, list[str]] = defaultdict(list)
        for span, name in notes.functions:
            self._functions[span].append(name)
        self._operators: dict[Span, Counter[tuple[str, int | None]]] = defaultdict(Counter)
        for each in notes.operators:
            self._operators[each.span][each.name, each.loop] += 1
        circuits = {each.name for each in notes.operators} | {name for _, name in notes.functions}
        self._circuits = circuits - notes.variables

    def added(self, node: Node) -> tuple[str, str] | None:
        """The name and the purpose of a value that the compiler added."""
        if node.name and node.name not in self._kernel.notes.variables:
            for pattern, name, purpose in _ADDED:
                if found := re.fullmatch(pattern, node.name):
                    return found.expand(name), found.expand(purpose)
            if isinstance(node, Carried) and node.name not in self._circuits:
                return node.name, f"keeps a value of '{node.name}' at hand for a later iteration"
        return None

    def is_circuit(self, span: Span) -> bool:
        """Whether the expression is one operator that was expanded into many."""
        return span in self._functions or bool(self._operators[span])

    def variable(self, node: Node) -> str:
        """What holds the value, without an index or a member; "" if nothing does."""
        if not node.name or node.name in self._circuits:
            return ""
        added = self.added(node)
        return added[0] if added else _stem(node.name)

    def value(self, node: Node) -> tuple[str, Span]:
        """What to call a value, and where it was made. One with no name goes by its sources."""
        while not self.variable(node) and (is_wiring(node) or isinstance(node, Result)):
            varying = [arg for arg in node.args if not isinstance(arg, Const | Undef)]
            if len(varying) != 1:
                break
            node = varying[0]
        if isinstance(node, Input):
            return self._input(node)
        if name := self._own_name(node):
            return name, node.span
        kind = (
            "condition on" if node.width == 1 and not self.is_circuit(node.span) else "value from"
        )
        sources = listed(self._sources(node), 2)
        return f"{kind} {sources}" if sources else kind.split()[0], node.span

    def _own_name(self, node: Node) -> str:
        if isinstance(node, Input):
            return self._input(node)[0]
        is_effect = isinstance(node, Access | ChannelAccess)
        own = self.variable(node) or self._results.get(node, "")
        return own or (f"{effect(node)[1]}[]" if is_effect else "")

    @cached_property
    def _results(self) -> dict[Node, str]:
        """An expanded operator leaves its result in pieces, with no variable's name on them."""
        operators = self._kernel.notes.operators
        assigned = {
            (x.span, x.loop): x.variable for x in operators if x.variable not in self._circuits
        }
        loops = self._plan.body.all_loops()
        bodies = [(None, self._plan.body), *((x.loop.hints.label, x.body) for x in loops)]
        return {
            node: _stem(assigned[node.span, label])
            for label, body in bodies
            for cluster in body.clusters
            for node in cluster.nodes
            if (node.span, label) in assigned
        }

    def _sources(self, node: Node) -> Iterator[str]:
        """The nearest values before it that have names."""
        pending, seen = deque(node.args), {node}
        while pending and len(seen) < _FURTHEST_SEARCH:
            if (source := pending.popleft()) not in seen:
                seen.add(source)
                if name := self._own_name(source):
                    yield name
                else:
                    pending += source.args

    def _input(self, leaf: Input) -> tuple[str, Span]:
        span = self._kernel.span
        if leaf.role is Role.DISTINCT:
            return "buffers are distinct", span
        if leaf.role not in ARGUMENT_ROLES:
            has_dimension = leaf.role not in (Role.WORK_DIM, Role.GROUP_ITEMS, Role.TOTAL_GROUPS)
            return leaf.role.value.replace("_", " ") + f" {leaf.index}" * has_dimension, span
        argument = self._kernel.arguments[leaf.index]
        form = {Role.ADDRESS: "address of {}", Role.NULL: "{} is null"}.get(leaf.role, "{}")
        name = form.format(argument.name)
        return name, argument.memory.span if argument.memory else span

    def operation(self, ops: Sequence[Node], counted_in: Sequence[int | None] = ()) -> str:
        """For the operations of an expression or a line. A circuit, such as a float add, is one.

        They are counted only if the labels of the loops that hold them are given.
        """
        by_span: dict[Span, list[Op]] = defaultdict(list)
        for op in ops:
            if isinstance(op, Op):
                by_span[op.span].append(op)
        counts: Counter[str] = Counter()
        for span, inside in by_span.items():
            counts += self._count(span, inside, counted_in)
        if len(counts) > 1:
            del counts[_LOGIC]
        elif _LOGIC in counts:
            return _LOGIC
        return listed(
            f"{count} \N{MULTIPLICATION SIGN} {name}" if count > 1 and counted_in else name
            for name, count in counts.most_common()
        )

    def _count(self, span: Span, ops: list[Op], labels: Sequence[int | None]) -> Counter[str]:
        if span in self._functions:
            return Counter(self._functions[span])
        made = self._operators[span]
        circuits = dict.fromkeys(filter(None, map(self._circuit, ops)))
        if not circuits:
            return Counter(_VERBS.get(op.code, _LOGIC) for op in ops)
        counts = {name: sum(made[name, each] for each in labels) for name in circuits}
        return Counter({name.replace("_", " "): max(count, 1) for name, count in counts.items()})

    def _circuit(self, op: Op) -> str:
        """The operator that the node is, if it is shared, or else is inside of."""
        if op.code in COMPOSITE:
            return operator_name(op.code, op.width, op.args[0].width)
        return op.name if op.name in self._circuits else ""


def _stem(name: str) -> str:
    return re.split(r"[.\[]", name)[0]


def effect(node: Node) -> tuple[str, str]:
    """What an access or an inner loop does, and to what."""
    if isinstance(node, ChannelAccess):
        return "receive" if isinstance(node, ChannelRead) else "send", node.channel.name
    if isinstance(node, Loop):
        return "loop", ""
    assert isinstance(node, Access)
    if is_global(node):
        verb = "store" if isinstance(node, Store) else "load"
        return "atomic" if isinstance(node, Atomic) else verb, node.memory.name
    return "write" if isinstance(node, Store) else "read", node.memory.name
