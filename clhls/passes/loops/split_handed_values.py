"""Gives an outer loop a copy of its own of each value that it reads before handing it on.

In `start[i] = at; for (...) out[at++] = ...`, the store then no longer keeps `at` from being
persistent in the inner loop. It takes the copy, which is known once the last invocation has ended.
"""

from __future__ import annotations

from collections import Counter

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Carried, Loop, Node, Result, walk
from clhls.ir.rewriter import Rewriter


def split_handed_values(kernel: Kernel) -> Kernel:
    """Innermost loops come first, since a split reads the value once more in the loop round it."""
    if not any(_shared(each) for each in _loops(kernel)):
        return kernel
    kernel = Rewriter().run(kernel)
    for outer in reversed(_loops(kernel)):
        for inner, carried, result in _shared(outer):
            read = carried.init
            handed = Carried(width=read.width, name=read.name, span=read.span)
            back = Result(width=read.width, args=[carried.next, handed], span=result.span)
            handed.args, carried.args[0], back.name = [read.args[0], back], handed, result.name
            outer.carried.append(handed)
            inner.results.append(back)
            _redirect(outer, result, back)
    return kernel


def _loops(kernel: Kernel) -> list[Loop]:
    return [node for node in walk(kernel.body) if isinstance(node, Loop)]


def _shared(outer: Loop) -> list[tuple[Loop, Carried, Result]]:
    """The values that an inner loop is handed and hands back, and that something else reads."""
    found = []
    for inner in (node for node in outer.body if isinstance(node, Loop)):
        for carried in (each for each in inner.carried if each.init in outer.carried):
            result = carried.init.args[1]
            if isinstance(result, Result) and result in inner.results:
                passes_by = result.skipped is carried.init
                if result.value is carried.next and (passes_by or inner.pred is TRUE):
                    found.append((inner, carried, result, 1 + passes_by))
    nodes = [*walk([outer])] if found else []
    uses = Counter(arg for node in nodes for arg in node.args)
    return [(inner, x, result) for inner, x, result, own in found if uses[x.init] > own]


def _redirect(outer: Loop, old: Node, new: Node) -> None:
    for node in walk([outer]):
        node.args[:] = [new if arg is old else arg for arg in node.args]
