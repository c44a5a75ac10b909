"""Finds the work in a loop that only its first iteration has to do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from clhls.ir.nodes import Access, Barrier, Check, Declare, Load, Loop, Node, Op, Store, walk
from clhls.ir.objects import Memory


def varying_nodes(loop: Loop, owners: Mapping[Memory, Memory]) -> list[Node]:
    """The body, less the nodes that would give the same value, or store it, in every iteration.

    With a barrier that is all of it, since the search for races needs each phase's accesses.
    """
    inside = list(walk(loop.body))
    if any(isinstance(node, Barrier) for node in inside):
        return loop.body
    owner = {x: owners.get(x.memory, x.memory) for x in inside if isinstance(x, Access | Declare)}
    writers = Counter(memory for node, memory in owner.items() if not isinstance(node, Load))

    def repeats(node: Node) -> bool:
        if isinstance(node, Load | Store):
            return writers[owner[node]] == isinstance(node, Store)
        return isinstance(node, Op | Check)

    varying: set[Node] = {*loop.carried}
    for node in loop.body:
        if not repeats(node) or not varying.isdisjoint(node.args):
            varying.update([node, *(node.results if isinstance(node, Loop) else ())])
    return [node for node in loop.body if node in varying]
