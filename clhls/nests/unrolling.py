"""Rewrites of an outlined loop that only unroll: its short inner loops, or the loop itself."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.ranges import Ranges
from clhls.analysis.reductions import Family, accumulations, family
from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Const, Loop, Op, Store, cone, walk
from clhls.nests.independence import Independence
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.passes.loops.unroll import unroll_fully, unroll_partly

_MOST_COPIES = 64
_MOST_NODES = 4000
"""Neither is a judgement of cost. They bound the time that is spent on finding one."""


def copies(loop: Loop) -> int | None:
    """Of its deepest body, if the loop were unrolled with all that it holds; None if too many."""
    if not isinstance(loop.repeats, Const):
        return None
    loops = loops_in(walk([loop]))
    counts = {x: x.repeats.value + 1 for x in loops if isinstance(x.repeats, Const)}
    if sloping := [each for each in loops if each not in counts]:
        counters = {carried for each in loops for carried in each.carried}
        sources = cone(each.repeats or each for each in sloping)
        if not all(isinstance(node, Op | Const) or node in counters for node in sources):
            return None
        ranges = Ranges([loop], is_whole=False)
        counts |= {x: ranges.given(x.repeats, x).unsigned[1] + 1 for x in sloping if x.repeats}

    def size(each: Loop) -> tuple[int, int]:
        """The copies of the deepest body, and all the nodes."""
        inner = [size(x) for x in loops_in(each.body)]
        deepest, nodes = max([1, *(x for x, _ in inner)]), sum(x for _, x in inner)
        return counts[each] * deepest, counts[each] * (len(each.body) + nodes)

    count, nodes = size(loop)
    is_small = count <= _MOST_COPIES and nodes <= _MOST_NODES
    return count if is_small and not any(each.hints.rolled for each in loops) else None


def unrolled_inside(kernel: Kernel, depth: int = 1) -> Kernel | None:
    """With all the loops below the outermost `depth` unrolled. None if one of them is too long."""
    if not all(map(copies, _loops_below(kernel, depth))):
        return None
    flat = kernel
    # A level at a time, so that the empty rows of a triangle are gone before they are counted.
    while (flatter := unroll_fully(flat, also=set(_loops_below(flat, depth)))) is not flat:
        flat = flatter
    return kernel if flat is kernel else tidied(flat)


def _loops_below(kernel: Kernel, depth: int) -> list[Loop]:
    inner = loops_in(kernel.body)
    for _ in range(depth):
        inner = [each for loop in inner for each in loops_in(loop.body)]
    return inner


def runs_unevenly(root: Loop) -> bool:
    """Whether its inner loops store nothing to global memory, and one has no fixed count."""
    inside = list(walk(loops_in(root.body)))
    if any(isinstance(node, Store) and is_global(node) for node in inside):
        return False
    own = set(walk([root]))
    return any(each.repeats is None or each.repeats in own for each in loops_in(inside))


def widest(kernel: Kernel) -> int:
    """How many iterations of the outlined loop might run at once."""
    root = root_of(kernel)
    if root is None or root.repeats is None:
        return 1
    nest, sums = Nest(kernel, root), accumulations(root)
    for carried in (each for each in root.carried if nest.step(each) is None):
        if carried not in sums or Family.FLOAT_SUM in map(family, sums[carried]):
            return 1
    if not Independence(nest, may_assume=False).holds(root):
        return 1
    nodes = len(root.body) + sum(len(each.body) for each in loops_in(walk(root.body)))
    return min(nest.most_trips(root), _MOST_COPIES, _MOST_NODES // (1 + nodes))


def widened(kernel: Kernel, lanes: int) -> Kernel:
    body = [
        replace(node, hints=replace(node.hints, unroll=lanes)) if isinstance(node, Loop) else node
        for node in kernel.body
    ]
    return tidied(unroll_partly(replace(kernel, body=body), Diagnostics()))
