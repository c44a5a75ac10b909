"""Makes one loop of a nest marked `loop_coalesce`, or says why not. Needs `count_loops` first.

Inner loops follow each other with no gap anyway, so this is done only where it loses nothing: in a
perfect, rectangular nest whose addresses run on from the end of one row to the start of the next.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.affine import ZERO, Affine
from clhls.analysis.counted import hands_back, varying
from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Access, Carried, Check, Loop, Node, Op, Result, walk
from clhls.ir.objects import LoopHints
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code


def flatten_nests(kernel: Kernel, diagnostics: Diagnostics) -> Kernel:
    """Joins the innermost two levels of each nest, again and again."""
    for loop in (node for node in walk(kernel.body) if isinstance(node, Loop)):
        if loop.hints.coalesce not in (None, 1) and not _inner(loop):
            diagnostics.remark(loop.span, "'loop_coalesce' is ignored: no loop is left inside this")
    while any(_levels(node) > 1 for node in walk(kernel.body)):
        kernel = dead_code(_Flattener(Affine(kernel.body), diagnostics).run(kernel))
    return kernel


def _levels(node: Node) -> int:
    """How many levels are asked for, of those that there are."""
    if not isinstance(node, Loop) or node.hints.coalesce is None:
        return 0
    return min(node.hints.coalesce or _height(node), _height(node))


def _inner(loop: Loop) -> list[Loop]:
    return [node for node in loop.body if isinstance(node, Loop)]


def _height(loop: Loop) -> int:
    return 1 + max(map(_height, _inner(loop)), default=0)


class _Flattener(Rewriter):
    def __init__(self, affine: Affine, diagnostics: Diagnostics) -> None:
        super().__init__()
        self._affine, self._diagnostics = affine, diagnostics
        self._due: set[Loop] = set()

    def loop(self, loop: Loop) -> None:
        if _levels(loop) > 1:
            nest = [loop, *(node for node in walk(loop.body) if isinstance(node, Loop))]
            if obstacle := self._obstacle(nest):
                self._diagnostics.remark(
                    loop.span,
                    f"'loop_coalesce' is ignored from here down, because {obstacle}",
                    "each inner loop already starts with no gap after the last",
                )
                loop = replace(loop, hints=replace(loop.hints, coalesce=None))
            else:
                self._due.add(nest[-2])
        if loop in self._due:
            self._join(loop, _inner(loop)[0])
        else:
            super().loop(loop)

    def _obstacle(self, nest: list[Loop]) -> str | None:
        if len(nest) != _height(nest[0]):
            return "the nest has loops side by side"
        if len(nest) != _levels(nest[0]):
            return "it does not reach the innermost loop"
        outer, inner = nest[-2:]
        if not all(isinstance(node, Op) or node is inner for node in outer.body):
            return f"the loop on line {outer.span.line} does more than run the one inside it"
        inside = varying(outer)
        if not (outer.repeats and inner.repeats) or inner.pred in inside or inner.repeats in inside:
            return "the trip counts are not known before the nest starts"
        if replace(outer.hints, coalesce=None) != LoopHints() or inner.hints.ivdep:
            return "its loops have pragmas that would lose their meaning"
        if inner.pred is not TRUE and not all(_passes_through(r, outer) for r in outer.results):
            return "a variable changes even if the inner loop does not run"
        for node in inner.body:
            if isinstance(node, Access | Check) and self._runs_on(node, outer, inner) is False:
                return f"the rows of '{node.memory.name}' are not adjacent in memory"
        return None

    def _runs_on(self, node: Access | Check, outer: Loop, inner: Loop) -> bool | None:
        """Whether each row's offsets go on from the last row's. None if they have no stride."""
        assert inner.repeats
        affine, offset = self._affine, self._affine[node.args[1]]
        if (step := affine.stride(offset, inner)) is None:
            return None
        row = affine.product(step, affine[inner.repeats] + 1)
        return affine.stride(offset.start(inner), outer) == row

    def _repeats(self, outer: Loop, inner: Loop) -> Node:
        assert outer.repeats and inner.repeats
        rows, columns = self.value(outer.repeats), self.value(inner.repeats)
        width = rows.width + columns.width
        # A nest that steps through memory has fewer iterations than there are addresses.
        for node in inner.body:
            if isinstance(node, Access) and node.pred is TRUE and self._runs_on(node, outer, inner):
                step = self._affine.stride(self._affine[node.offset], inner) or ZERO
                width = min(width, 32) if step.constant else width
        rows, columns = self.b.resize(rows, width), self.b.resize(columns, width)
        return self.b.add(self.b.mul(rows, self.b.add(columns, 1)), columns)

    def _join(self, outer: Loop, inner: Loop) -> None:
        b = self.b
        assert inner.repeats
        pred = b.and_(self.value(outer.pred), self.value(inner.pred))
        skipped = {result: self.value(result.skipped) for result in outer.results}
        if inner.pred is not TRUE:
            for result in outer.results:
                start = self.value(_passes_through(result, outer) or result.skipped)
                skipped[result] = b.select(self.value(outer.pred), start, skipped[result])
        hints = replace(inner.hints, coalesce=None)
        with b.loop(pred, hints, self._repeats(outer, inner)) as flat:
            columns = self.value(inner.repeats)
            left, first = b.carried(columns, "trips left"), b.carried(TRUE, "row start")
            first.next = last = b.eq(left, 0)
            left.next = b.select(last, columns, b.sub(left, 1))
            self._iteration(outer, inner, first, last)
        for result in outer.results:
            self.new[result] = b.result(
                flat, self.value(result.value), skipped[result], result.name
            )

    def _iteration(self, outer: Loop, inner: Loop, first: Node, last: Node) -> None:
        """Offsets come from a second copy, in which the first row never ends."""
        b, endless = self.b, Rewriter(self.b)
        endless.new = dict(self.new)
        place = outer.body.index(inner)
        slow = {old: b.carried(self.value(old.init), old.name) for old in outer.carried}
        self.new |= slow.items()
        endless.new |= {old: new.init for old, new in slow.items()}.items()
        self.body(outer.body[:place])
        endless.body(outer.body[:place])
        fast = {old: b.carried(endless.value(old.init), old.name) for old in inner.carried}
        running = {old: b.carried(endless.value(old.init), old.name) for old in inner.carried}
        endless.new |= running.items()
        for old, new in fast.items():
            plain = self.value(old.init) is new.init or hands_back(old, inner)
            self.new[old] = new if plain else b.select(first, self.value(old.init), new)
        for node in inner.body:
            self._copy_twice(node, endless, outer, inner)
        for old, new in fast.items():
            restarts = self.value(old.init) is new.init
            new.next = b.select(last if restarts else FALSE, new.init, self.value(old.next))
            running[old].next = endless.value(old.next)
        self.new |= {result: self.value(result.value) for result in inner.results}.items()
        self.body(outer.body[place + 1 :])
        for old, new in slow.items():
            new.next = b.select(last, self.value(old.next), new)

    def _copy_twice(self, node: Node, endless: Rewriter, outer: Loop, inner: Loop) -> None:
        if isinstance(node, Access | Check) and self._runs_on(node, outer, inner):
            self.b.span, args = node.span, self.args(node)
            args[1] = endless.value(node.args[1])
            if copy := self.copy(node, args):
                self.bind(node, copy)
        else:
            self.body([node])
        if isinstance(node, Op):
            endless.body([node])
        elif node in self.new:
            endless.new[node] = self.new[node]


def _passes_through(result: Result, outer: Loop) -> Node | None:
    """What an outer result is if the inner loop never runs, where that is plain."""
    value = result.value
    if isinstance(value, Result) and isinstance(kept := value.skipped, Carried):
        return kept.init if kept in outer.carried and kept.next is value else None
    return None
