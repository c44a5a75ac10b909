"""Works out, before a loop, what one of its values is in the first iteration."""

from __future__ import annotations

from collections.abc import Container, Mapping

from clhls.analysis.affine import Affine
from clhls.ir.nodes import Carried, Loop, Node, Op
from clhls.ir.rewriter import Rewriter


def makers(value: Node, loop: Loop, affine: Affine, given: Container[Node] = ()) -> list[Node]:
    """The nodes that one iteration makes the value from, in program order, but those `given`."""
    found: set[Node] = set()
    pending = [value]
    while pending:
        node = pending.pop()
        if node not in found and node not in given and loop in affine.nest(node):
            found.add(node)
            pending += node.args if isinstance(node, Op) else ()
    return sorted(found, key=affine.order.__getitem__)


def first_value(
    copier: Rewriter, value: Node, loop: Loop, affine: Affine, given: Mapping[Node, Node] = {}
) -> Node:
    """Its `makers` must all be operations or carried values."""
    first = dict(given)
    for node in makers(value, loop, affine, given):
        if isinstance(node, Op):
            args = [first.get(arg) or copier.value(arg) for arg in node.args]
            first[node] = copier.b.op(node.code, node.width, args, node.attr)
        elif isinstance(node, Carried):
            first[node] = copier.value(node.init)
    return first.get(value) or copier.value(value)
