"""Runs two nests over the same points as one, so that the second takes values from the first.

What the first has just stored or loaded then need not be loaded again. An array that only passed
values from one to the other disappears.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

from clhls.analysis.affine import Affine
from clhls.analysis.directions import Directions
from clhls.diagnostics import Span
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Access, Check, Declare, Load, Loop, Node, Op, Store, walk
from clhls.ir.rewriter import Rewriter
from clhls.nests.independence import MOST_PAIRS
from clhls.nests.outline import Outline, inline, loops_in, outline, tidied
from clhls.nests.restrictions import left_alone
from clhls.passes.memory.forward_across_iterations import forward_across_iterations


def fused(kernel: Kernel) -> Kernel | None:
    """None if no fusion saves a load. The buffers must be distinct. The notes say what was done."""
    result, refused = kernel, set[tuple[Span, Span]]()
    while pair := next((x for x in _neighbours(result) if _spans(*x) not in refused), None):
        if better := _fused(result, *pair):
            result = better
        else:
            refused.add(_spans(*pair))
    return None if result is kernel else tidied(result)


def _spans(first: Loop, second: Loop) -> tuple[Span, Span]:
    return first.span, second.span


def _neighbours(kernel: Kernel) -> Iterator[tuple[Loop, Loop]]:
    fixed = left_alone(kernel)
    for body in kernel.body, *(each.body for each in loops_in(walk(kernel.body))):
        for first, second in pairwise(loops_in(body)):
            read = {each.memory for each in _accesses(second) if isinstance(each, Load)}
            shares = any(each.memory in read for each in _accesses(first))
            if shares and fixed.isdisjoint((first, second)) and _are_alike(first, second):
                yield first, second


def _are_alike(first: Loop, second: Loop) -> bool:
    """Whether they make the same iterations, and the source lets them be fused."""
    is_free = all(x.hints.origin == "source" and x.hints.fuse is not False for x in (first, second))
    return is_free and first.repeats is not None and first.args == second.args


def _fused(kernel: Kernel, first: Loop, second: Loop) -> Kernel | None:
    pairs = [
        (a, b)
        for a, b in product(_accesses(first), _accesses(second))
        if a.memory is b.memory and (isinstance(a, Store) or isinstance(b, Store))
    ]
    body = _joined(kernel.body, first, second) if len(pairs) <= MOST_PAIRS else None
    if body is None:
        return None
    affine = Affine(body)
    loop = next(each for each in loops_in(affine.order) if each.args is first.args)
    directions, outside = Directions(affine), "=" * len(affine.nest(loop))
    vectors = (each for pair in pairs for each in directions.between(*pair, outside))
    if any(each.lstrip("=").startswith(">") for each in vectors):
        return None
    both = outline(kernel, loop, affine.order)
    lean = tidied(forward_across_iterations(tidied(both.kernel)))
    if _loads(lean) >= _loads(both.kernel):
        return None
    result = _Replacer(loop, replace(both, kernel=lean)).run(replace(kernel, body=body))
    rewrite = Rewrite(second.span, f"fuses the loop with the one at line {first.span.line}")
    return replace(result, notes=replace(kernel.notes, rewrites=(*kernel.notes.rewrites, rewrite)))


class _Replacer(Rewriter):
    def __init__(self, old: Loop, new: Outline) -> None:
        super().__init__()
        self._old, self._outline = old, new

    def loop(self, loop: Loop) -> None:
        if loop is self._old:
            inline(self, loop, self._outline)
        else:
            super().loop(loop)


def _joined(body: list[Node], first: Loop, second: Loop) -> list[Node] | None:
    """The body with the two as one loop, wherever they stand in it. Their nodes are not copied."""
    if first not in body:
        k, outer = next((k, x) for k, x in enumerate(body) if first in walk([x]))
        assert isinstance(outer, Loop)
        inner = _joined(outer.body, first, second)
        return inner and [*body[:k], replace(outer, body=inner), *body[k + 1 :]]
    start, end = body.index(first), body.index(second)
    moved, results = body[start + 1 : end], set[Node](first.results)
    written = {each.memory for each in _accesses(first) if isinstance(each, Store)}
    if any(arg in results for node in walk([*moved, second]) for arg in node.args):
        return None
    if not all(
        isinstance(x, Op | Check | Declare) or (isinstance(x, Load) and x.memory not in written)
        for x in moved
    ) or any(isinstance(x, Declare) and x.memory in written for x in moved):
        return None
    both = [*first.body, *second.body]
    ends, starts = loops_in(first.body)[-1:], loops_in(second.body)[:1]
    if ends and starts and _are_alike(*ends, *starts):
        both = _joined(both, *ends, *starts) or both
    loop = replace(
        first,
        carried=[*first.carried, *second.carried],
        body=both,
        results=[*first.results, *second.results],
        hints=replace(first.hints, ivdep=()),
    )
    return [*body[:start], *moved, loop, *body[end + 1 :]]


def _accesses(loop: Loop) -> list[Access]:
    return [node for node in walk(loop.body) if isinstance(node, Access)]


def _loads(kernel: Kernel) -> int:
    return sum(isinstance(node, Load) for node in walk(kernel.body))
