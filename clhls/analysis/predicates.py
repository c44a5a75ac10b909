"""Predicates as conjunctions: which imply each other, and which are never true together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from clhls.ir.builder import Builder
from clhls.ir.nodes import TRUE, Const, Node, Op
from clhls.ir.opcodes import Opcode

Literal = tuple[Node, bool]
"""A one-bit node, and the value that it must have."""

_ORDERS = Opcode.SLT, Opcode.ULT
_DEEPEST_CASE = 5


def literals(*preds: Node) -> dict[Literal, None]:
    """What holds when all the predicates are 1, as an ordered set."""
    return _following([(pred, True) for pred in reversed(preds)])


def common_literals(preds: Iterable[Node]) -> list[Literal]:
    """What holds when any of the predicates is 1, in the order of the first."""
    first, *others = map(literals, preds)
    return [each for each in first if all(each in other for other in others)]


def _following(pending: list[Literal]) -> dict[Literal, None]:
    found: dict[Literal, None] = {}
    seen: set[Literal] = set()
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
    """It looks into the cases of a few `||`, and at what comparisons say of each other."""

    def is_impossible(wanted: list[Literal], depth: int) -> bool:
        if contradict(wanted) or _are_out_of_order(wanted):
            return True
        if any(_leave_no_value(wanted, order) for order in _ORDERS):
            return True
        for place, (node, bit) in enumerate(wanted if depth else ()):
            if isinstance(node, Op) and node.code is (Opcode.OR if bit else Opcode.AND):
                rest = wanted[:place] + wanted[place + 1 :]
                cases = ([*rest, *_following([(arg, bit)])] for arg in node.args)
                return all(is_impossible(each, depth - 1) for each in cases)
        return False

    return is_impossible([*literals(a, b)], _DEEPEST_CASE)


def _are_out_of_order(wanted: list[Literal]) -> bool:
    """Whether they want `x < y`, and also `y < x` or `x == y`."""
    holding = {(x.code, *x.args) for x, bit in wanted if bit and isinstance(x, Op)}
    less = (each for each in holding if each[0] in _ORDERS)
    return any(
        not holding.isdisjoint([(code, y, x), (Opcode.EQ, x, y), (Opcode.EQ, y, x)])
        for code, x, y in less
    )


def _leave_no_value(wanted: list[Literal], order: Opcode) -> bool:
    """By their comparisons with constants, in the signed or the unsigned order."""
    lows: dict[Node, float] = defaultdict(lambda: -inf)
    highs: dict[Node, float] = defaultdict(lambda: inf)
    for node, bit in wanted:
        if isinstance(node, Op) and (node.code is order or (node.code is Opcode.EQ and bit)):
            value, limit = sorted(node.args, key=lambda each: isinstance(each, Const))
            if isinstance(limit, Const):
                at = limit.signed if order is Opcode.SLT else limit.value
                is_below, strict = (value is node.args[0]) == bit, bit and node.code is order
                if is_below or node.code is Opcode.EQ:
                    highs[value] = min(highs[value], at - strict)
                if not is_below or node.code is Opcode.EQ:
                    lows[value] = max(lows[value], at + strict)
    return any(low > highs[value] for value, low in lows.items())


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
