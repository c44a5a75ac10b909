"""Predicates as conjunctions: which imply each other, and which are never true together."""

from __future__ import annotations

from collections.abc import Iterable

from clhls.ir.builder import Builder
from clhls.ir.nodes import TRUE, Const, Node, Op
from clhls.ir.opcodes import Opcode

Literal = tuple[Node, bool]
"""A one-bit node, and the value that it must have."""


def literals(*preds: Node) -> dict[Literal, None]:
    """What holds when all the predicates are 1, as an ordered set."""
    found: dict[Literal, None] = {}
    seen: set[Literal] = set()
    pending = [(pred, True) for pred in reversed(preds)]
    while pending:
        literal = node, wanted = pending.pop()
        if literal in seen or literal == (TRUE, True):
            continue
        seen.add(literal)
        code = node.code if isinstance(node, Op) else None
        if code is Opcode.NOT:
            pending.append((node.args[0], not wanted))
        elif code is (Opcode.AND if wanted else Opcode.OR):
            pending += [(arg, wanted) for arg in reversed(node.args)]
        else:
            found[literal] = None
    return found


def conjunction(b: Builder, wanted: Iterable[Literal]) -> Node:
    """Builds the predicate that has these literals."""
    pred: Node = TRUE
    for node, value in wanted:
        pred = b.and_(pred, node if value else b.not_(node))
    return pred


def implies(a: Node, b: Node) -> bool:
    return a is b or literals(b).keys() <= literals(a).keys()


def exclusive(a: Node, b: Node) -> bool:
    return contradict(literals(a, b))


def contradict(wanted: Iterable[Literal]) -> bool:
    """Whether the literals want a bit to be both 0 and 1, or a value to equal two constants."""
    values: dict[Node, int] = {}
    for node, bit in wanted:
        if values.setdefault(node, bit) != bit:
            return True
        match node:
            case Op(code=Opcode.EQ, args=[x, Const(value=value)]) if bit:
                if values.setdefault(x, value) != value:
                    return True
    return False
