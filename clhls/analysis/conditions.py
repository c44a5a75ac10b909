"""What is known where a predicate holds. Each query takes a bounded time, whatever the logic."""

from __future__ import annotations

from collections.abc import Mapping

from clhls.ir.nodes import Const, Node, Op
from clhls.ir.opcodes import Opcode

Known = Mapping[Node, bool]
"""One-bit nodes, and their values."""

_MOST_KNOWN = 24


def assuming(pred: Node, truth: bool = True) -> dict[Node, bool]:
    """The values that follow from the predicate's, nearest first."""
    known: dict[Node, bool] = {}
    pending = [(pred, truth)]
    for node, value in pending:
        known[node] = value
        if isinstance(node, Op) and len(pending) < _MOST_KNOWN:
            if node.code is Opcode.NOT:
                pending.append((node.args[0], not value))
            elif node.code is (Opcode.AND if value else Opcode.OR):
                pending += [(arg, value) for arg in node.args]
    return known


def decided(known: Known, condition: Node, depth: int = 3) -> bool | None:
    """The condition's value, if it follows from what is known."""
    if isinstance(condition, Const):
        return bool(condition.value)
    if condition in known or not depth or not isinstance(condition, Op):
        return known.get(condition)
    if condition.code is Opcode.NOT:
        inner = decided(known, condition.args[0], depth)
        return None if inner is None else not inner
    if condition.code in (Opcode.AND, Opcode.OR):
        deciding = condition.code is Opcode.OR
        values = [decided(known, arg, depth - 1) for arg in condition.args]
        return deciding if deciding in values else None if None in values else not deciding
    return None


def chosen(node: Node, pred: Node, truth: bool = True) -> Node:
    """The node without the selects that the predicate's value decides."""
    known = None
    while isinstance(node, Op) and node.code is Opcode.SELECT:
        known = known or assuming(pred, truth)
        if (choice := decided(known, node.args[0])) is None:
            break
        node = node.args[1 if choice else 2]
    return node
