"""Unrolls the short inner loops of an outlined loop fully."""

from __future__ import annotations

from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    Const,
    Loop,
    Op,
    cone,
    walk,
)
from clhls.nests.outline import loops_in, tidied
from clhls.passes.loops.unroll import unroll_fully

MOST_COPIES = 64
MOST_NODES = 4000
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
    is_small = count <= MOST_COPIES and nodes <= MOST_NODES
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
