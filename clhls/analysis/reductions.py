"""Operations that may be regrouped, and the carried values that they accumulate."""

from __future__ import annotations

from enum import Enum, auto

from clhls.ir.builder import Builder
from clhls.ir.nodes import Carried, Const, Loop, Node, Op, const
from clhls.ir.opcodes import FloatMode, Opcode

_MOST_OWNERS = 8


class Family(Enum):
    SUM = auto()  # with differences
    FLOAT_SUM = auto()  # the one that is not associative
    AND = auto()
    OR = auto()
    XOR = auto()
    SMIN = auto()
    SMAX = auto()
    UMIN = auto()
    UMAX = auto()

    def neutral(self, width: int) -> Const:
        """The term that changes nothing. For floats that is minus zero."""
        sign = 1 << width - 1
        others = {Family.FLOAT_SUM: sign, Family.SMAX: sign, Family.SMIN: sign - 1}
        return const(width, -1 if self in (Family.AND, Family.UMIN) else others.get(self, 0))


_BY_CODE = {
    Opcode.ADD: Family.SUM,
    Opcode.SUB: Family.SUM,
    Opcode.AND: Family.AND,
    Opcode.OR: Family.OR,
    Opcode.XOR: Family.XOR,
}
_EXTREMES = {Opcode.SLT: (Family.SMIN, Family.SMAX), Opcode.ULT: (Family.UMIN, Family.UMAX)}

Path = dict[Op, int | None]
"""The operations from a carried value to its next, in program order. Each is a select between two
running values, given with None, or joins a running value and a term, given with the term's place
among its `terms`."""


def family(node: Node) -> Family | None:
    if not isinstance(node, Op):
        return None
    match node.code, node.args, node.attr:
        case Opcode.SELECT, [Op(code=Opcode.SLT | Opcode.ULT as code, args=compared), x, y], _:
            return _EXTREMES[code][compared[0] is y] if compared in ([x, y], [y, x]) else None
        case Opcode.FADD, _, FloatMode(rounding="rte"):
            return Family.FLOAT_SUM
    return _BY_CODE.get(node.code)


def terms(op: Op) -> list[Node]:
    return op.args[-2:]


def combine(b: Builder, like: Op, x: Node, y: Node) -> Node:
    """Does to other terms what an operation of some family does to its own."""
    if like.code is not Opcode.SELECT:
        return b.op(like.code, like.width, [x, y], like.attr)
    kind = family(like)
    less = b.lt(x, y, signed=kind in (Family.SMIN, Family.SMAX))
    return b.select(less, x, y) if kind in (Family.SMIN, Family.UMIN) else b.select(less, y, x)


def accumulations(loop: Loop) -> dict[Carried, Path]:
    """The carried values that only have terms joined to them, by operations of one family."""
    # A sum of two carried values may run from either, unless that one's next came earlier.
    owners: dict[Node, list[Carried]] = {carried: [carried] for carried in loop.carried}
    order: dict[Node, int] = {}
    for op in loop.body:
        if not isinstance(op, Op) or not (op.code is Opcode.SELECT or family(op)):
            continue
        first, second = (owners.get(each, []) for each in terms(op))
        if family(op):
            either = dict.fromkeys(first if op.code is Opcode.SUB else first + second)
            owners[op] = [c for c in either if c.next not in order][:_MOST_OWNERS]
        else:
            owners[op] = [carried for carried in first if carried in second]
        order[op] = len(order)
    found = {}
    for carried in loop.carried:
        if carried.next is not carried and carried in owners.get(carried.next, []):
            path = _path(carried, owners)
            if len({family(op) for op in path} - {None}) == 1:
                found[carried] = {op: path[op] for op in sorted(path, key=order.__getitem__)}
    return found


def _path(carried: Carried, owners: dict[Node, list[Carried]]) -> Path:
    path: Path = {}
    pending = [carried.next]
    while pending:
        op = pending.pop()
        if not isinstance(op, Op) or op in path:
            continue
        if family(op):
            running = 0 if carried in owners.get(terms(op)[0], []) else 1
            path[op] = 1 - running
            pending.append(terms(op)[running])
        else:
            path[op] = None
            pending += terms(op)
    return path
