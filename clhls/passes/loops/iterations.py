"""Copies a loop's iterations into the body round it, for the passes that remove or widen loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from clhls.ir.nodes import FALSE, TRUE, Access, Check, Declare, Effect, Loop, Node
from clhls.ir.objects import LoopHints, Memory
from clhls.ir.rewriter import Rewriter


class IterationCopier(Rewriter):
    """`guard` joins the predicate of each effect that is copied into the open body."""

    def __init__(self) -> None:
        super().__init__()
        self.guard: Node = TRUE
        self.memories: dict[Memory, Memory] = {}
        """What stands for each variable that is declared in a copied iteration."""
        self._repeating = False

    @contextmanager
    def guarded(self, guard: Node) -> Iterator[None]:
        outer, self.guard = self.guard, guard
        yield
        self.guard = outer

    def copy_iteration(self, loop: Loop, carried: Sequence[Node], guard: Node) -> list[Node]:
        """Copies the body once, with its own variables. Gives the next carried values."""
        self.new.update(zip(loop.carried, carried, strict=True))
        outer, self._repeating = self._repeating, True
        with self.guarded(guard):
            self.body(loop.body)
        self._repeating = outer
        self.b.span = loop.span
        return [self.value(each.next) for each in loop.carried]

    def inline(self, loop: Loop, trips: int) -> None:
        """Copies iterations until the loop must have ended, `trips` at most. Binds its results."""
        carried = [self.value(each.init) for each in loop.carried]
        results = [self.value(result.skipped) for result in loop.results]
        running = self.value(loop.pred)
        for trip in range(1, trips + 1):
            if running is FALSE:
                break
            carried = self.copy_iteration(loop, carried, self.b.and_(self.guard, running))
            again = self.value(loop.again)
            if trip == trips:
                again = FALSE
            elif loop.repeats:
                again = self.b.le(trip, self.value(loop.repeats))
            going_on = self.b.and_(running, again)
            if going_on is not running:
                results = self.results_if(loop, running, results)
            running = going_on
        for result, value in zip(loop.results, results, strict=True):
            self.bind(result, value)

    def results_if(self, loop: Loop, ran: Node, earlier: Sequence[Node]) -> list[Node]:
        """The loop's results as of the iteration just copied, if that one ran."""
        pairs = zip(loop.results, earlier, strict=True)
        return [self.b.select(ran, self.value(result.value), before) for result, before in pairs]

    def copy(self, node: Node, args: list[Node]) -> Node | None:
        if isinstance(node, Effect):
            args = [self.b.and_(self.guard, args[0]), *args[1:]]
        if isinstance(node, Declare) and self._repeating:
            self.memories[node.memory] = replace(node.memory)
        if isinstance(node, Access | Check | Declare) and node.memory in self.memories:
            node = replace(node, memory=self.memories[node.memory])
        return super().copy(node, args)

    def loop(self, loop: Loop) -> None:
        self.rebuild(loop, loop.hints, loop.repeats and self.value(loop.repeats))

    def rebuild(self, loop: Loop, hints: LoopHints, repeats: Node | None) -> None:
        """Copies a loop as a loop, with these hints and this count, and binds its results."""
        pred = self.b.and_(self.guard, self.value(loop.pred))
        if pred is FALSE:
            self.new.update({result: self.value(result.skipped) for result in loop.results})
            return
        hints = hints.with_memories(lambda old: [self.memories.get(old, old)])
        with self.b.loop(pred, hints, repeats) as copy, self.guarded(TRUE):
            self.iteration(loop, copy)
            values = self.last_values(loop)
        for result, value in zip(loop.results, values, strict=True):
            self.new[result] = self.result(copy, value, self.value(result.skipped), result.name)

    def last_values(self, loop: Loop) -> list[Node]:
        """The values of the results, while the copy of the loop is still open."""
        return [self.value(result.value) for result in loop.results]

    def result(self, copy: Loop, value: Node, skipped: Node, name: str) -> Node:
        return self.b.result(copy, value, skipped, name)
