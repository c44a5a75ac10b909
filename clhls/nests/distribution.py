"""Cuts a loop of independent iterations into several, so that its inner loops make perfect nests.

`for (i) { c[i] = 0; for (j) ... }` becomes `for (i) c[i] = 0;` and then `for (i) for (j) ...`. Each
iteration still does its own work in the source's order, and no other iteration can tell.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Check, Declare, Load, Loop, Node, Op, walk
from clhls.ir.rewriter import Rewriter
from clhls.nests.band import only_counts
from clhls.nests.independence import Independence
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.nests.restrictions import left_alone


def distributed(kernel: Kernel) -> Kernel | None:
    """None if no loop can be cut. The kernel's notes say which were."""
    fixed = left_alone(kernel)
    loops = (x for x in loops_in(walk(kernel.body)) if any(map(_may_join_a_band, x.body)))
    pieces = {x: found for x in loops if x not in fixed and (found := _pieces(Nest(kernel, x)))}
    if not pieces:
        return None
    made = (Rewrite(x.span, f"splits the loop into {len(each)}") for x, each in pieces.items())
    notes = replace(kernel.notes, rewrites=(*kernel.notes.rewrites, *made))
    return replace(tidied(_Distributor(pieces).run(kernel)), notes=notes)


def _may_join_a_band(node: Node) -> bool:
    if not isinstance(node, Loop) or node.repeats is None or node.results:
        return False
    return all(constant_step(each) is not None for each in node.carried)


def _pieces(nest: Nest) -> list[Loop] | None:
    """Loops that share the root's counters. Each works out again the values that it needs."""
    root = nest.root

    def is_repeatable(node: Node) -> bool:
        return isinstance(node, Op) or (isinstance(node, Load) and nest.is_read_only(node.memory))

    effects = [node for node in root.body if not is_repeatable(node)]
    runs = [[*run] for _, run in groupby(effects, lambda x: x if _may_join_a_band(x) else None)]
    groups: list[list[Node]] = [[]]
    for run in runs:  # Checks alone are not worth a loop, and do not stand in a band's way.
        if not any(all(isinstance(x, Check) for x in each) for each in (groups[-1], run)):
            groups.append([])
        groups[-1] += run
    if len(groups) < 2 or any(isinstance(node, Declare) for node in root.body):
        return None
    if not (only_counts(nest, root) and Independence(nest, may_assume=False).holds(root)):
        return None
    bodies = [_body(root, set(each), set(effects)) for each in groups]
    return [replace(root, body=body) for body in bodies if body] if all(bodies) else None


def _body(root: Loop, own: set[Node], effects: set[Node]) -> list[Node] | None:
    """None if one of its own effects needs a value that only another piece can make."""
    body, missing = [], set[Node]()
    for node in root.body:
        lacks = any(arg in missing for each in walk([node]) for arg in each.args)
        if node in own and lacks:
            return None
        if node in own or not (lacks or node in effects):
            body.append(node)
        else:
            missing.update(walk([node]))
    return body


class _Distributor(Rewriter):
    def __init__(self, pieces: dict[Loop, list[Loop]]) -> None:
        super().__init__()
        self._pieces = pieces

    def body(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            super().body(self._pieces.get(node, [node]) if isinstance(node, Loop) else [node])
