"""Finds the float sums and products whose terms may be taken in any order, through whole nests."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from clhls.ir.nodes import Carried, Loop, Node, Op, Result, Undef, walk
from clhls.ir.opcodes import FloatMode, Opcode


@dataclass(frozen=True)
class Running:
    """A value that is a carried one with terms added to it, or multiplied into it."""

    base: Carried
    code: Opcode
    mode: FloatMode


def reordered_as(node: Node) -> tuple[Opcode, FloatMode] | None:
    """FADD or FMUL, if the node is one that may be reassociated. An FMA is an add of a product."""
    if isinstance(node, Op) and isinstance(node.attr, FloatMode) and node.attr.reassociate:
        code = Opcode.FADD if node.code is Opcode.FMA else node.code
        if code in (Opcode.FADD, Opcode.FMUL) and node.attr.rounding == "rte":
            return code, node.attr
    return None


def running_values(body: list[Node]) -> dict[Node, Running]:
    """The values of each reduction, in its loop and in the loops inside that.

    Nothing uses them but each other and the results of the reduction's outermost loop.
    """
    places = {node: place for place, node in enumerate(walk(body))}
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in places:
        for arg in node.args:
            users[arg].append(node)
    loops = [node for node in places if isinstance(node, Loop)]
    owner = {node: loop for loop in loops for node in (*loop.carried, *loop.results)}
    found: dict[Node, Running] = {}
    for loop in loops:
        exits = set(loop.results)
        for root in loop.carried:
            if root in found:
                continue
            bases = _bases(sorted(_family(root, exits, users), key=places.__getitem__), owner)
            kinds = [kind for node in bases if (kind := reordered_as(node))]
            if len({code for code, _ in kinds}) == 1:
                found |= {node: Running(base, *kinds[0]) for node, base in bases.items()}
    return found


def _family(root: Carried, exits: set[Result], users: dict[Node, list[Node]]) -> set[Node]:
    """All that follows from the root; nothing if some of it cannot be part of a reduction."""
    family: set[Node] = set()
    pending: list[Node] = [root]
    while pending:
        node = pending.pop()
        if node in family or node in exits:
            continue
        chooses = isinstance(node, Op) and node.code is Opcode.SELECT
        if not (chooses or reordered_as(node) or isinstance(node, Carried | Result)):
            return set()
        family.add(node)
        pending += users[node]
    return family


def _bases(family: list[Node], owner: dict[Node, Loop]) -> dict[Node, Carried]:
    """The carried value that each runs from; nothing unless each holds that value exactly once."""
    bases: dict[Node, Carried] = {}
    for node in family:
        base: Carried | None = None
        match node, [bases.get(arg) for arg in node.args]:
            case Carried() as carried, [init, _] if init or not bases:
                base = carried
            case Result() as result, [Carried() as inner, skipped] if owner[inner] is owner[node]:
                if skipped is bases.get(inner.init) or isinstance(result.skipped, Undef):
                    base = bases.get(inner.init)
            case Op(code=Opcode.SELECT), [None, first, second] if first is second:
                base = first
            case Op(code=Opcode.FMA), [None, None, addend]:
                base = addend
            case Op(code=Opcode.FADD | Opcode.FMUL), [only, None] | [None, only]:
                base = only
        if base is None:
            return {}
        bases[node] = base
    closed = all(bases.get(node.next) is node for node in family if isinstance(node, Carried))
    return bases if closed else {}
