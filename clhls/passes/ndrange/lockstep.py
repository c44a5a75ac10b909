"""Makes work-items agree on the loops that they must run together.

SIMD lanes share every loop, and the items of a work-group share each loop that has a barrier.
Such a loop now runs while any of them is active, and the effects of the others are masked. Its
predicate and its exit test are uniform or a `Vote`, and its trip count, if kept, is uniform.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from clhls.analysis.uniformity import Vote
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Carried, Effect, Load, Loop, Node, Op, const, undef
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter


def run_in_lockstep(kernel: Kernel, varying: set[Node], shared: Callable[[Loop], bool]) -> Kernel:
    """`shared` picks the loops, and must hold for every loop round one that it picks."""
    return _Lockstep(varying, shared).run(kernel)


class _Lockstep(Rewriter):
    def __init__(self, varying: set[Node], shared: Callable[[Loop], bool]) -> None:
        super().__init__()
        self._varying = varying
        self._shared = shared
        self._active: Node = TRUE

    def node(self, node: Node) -> Node | None:
        args = self.args(node)
        # Some item is always active, and would make a uniform load anyway: unmasked, it stays so.
        uniform_load = isinstance(node, Load) and self._varying.isdisjoint([node, node.pred])
        if isinstance(node, Effect) and not uniform_load:
            args[0] = self.b.and_(args[0], self._active)
        return self.copy(node, args)

    def loop(self, loop: Loop) -> None:
        outer = self._active
        pred = self.value(loop.pred)
        if self._shared(loop) and pred is not FALSE:
            self._shared_loop(loop, pred)
        elif loop in self._varying:
            self._active = TRUE
            guard = Node(width=1)
            self.new[guard] = self.b.and_(pred, outer)
            super().loop(replace(loop, args=[guard, *loop.args[1:]]))
        else:
            super().loop(loop)
        self._active = outer

    def _shared_loop(self, loop: Loop, pred: Node) -> None:
        b = self.b
        entered = pred
        if loop.pred in self._varying:
            self._active = b.and_(pred, self._active)
            entered = self._vote(self._active)
        ragged = not self._varying.isdisjoint(loop.args[1:])
        repeats = loop.repeats and self.value(loop.repeats)
        with b.loop(entered, loop.hints, None if ragged else repeats) as copy:
            if ragged:
                values = self._ragged_iteration(loop, copy, repeats)
            else:
                self._iteration(loop)
                copy.again = self.value(loop.again)
                values = [self.value(result.value) for result in loop.results]
        for result, value in zip(loop.results, values, strict=True):
            skipped = self.value(result.skipped)
            if result in self._varying:
                last = b.result(copy, value, undef(value.width), result.name)
                self.bind(result, b.select(pred, last, skipped))
            else:
                self.new[result] = b.result(copy, value, skipped, result.name)

    def _ragged_iteration(self, loop: Loop, copy: Loop, repeats: Node | None) -> list[Node]:
        """Items leave at different times. Gives each result's value as of the item's last trip."""
        b = self.b
        self._active = active = b.carried(self._active, "active")
        self._iteration(loop)
        if repeats is None:
            again = self.value(loop.again)
        else:
            trip = b.carried(const(repeats.width, 0), "trip")
            trip.next = b.add(trip, 1)
            again = b.ne(trip, repeats)
        active.next = b.and_(active, again)
        copy.again = self._vote(active.next)
        values = []
        for result in loop.results:
            kept = b.carried(const(result.width, 0), result.name)
            kept.next = b.select(active, self.value(result.value), kept)
            values.append(kept.next)
        return values

    def _iteration(self, loop: Loop) -> None:
        """A value that moves by uniform steps becomes its start plus a uniform distance."""
        b = self.b
        copies = {}
        for old in loop.carried:
            init = self.value(old.init)
            if self._has_uniform_step(old):
                copies[old] = b.carried(const(old.width, 0), old.name)
                self.bind(old, b.add(init, copies[old]))
            else:
                self.new[old] = copies[old] = b.carried(init, old.name)
            copies[old].span = old.span
        self.body(loop.body)
        for old, new in copies.items():
            if self._has_uniform_step(old):
                assert isinstance(old.next, Op)
                operands = [new if arg is old else self.value(arg) for arg in old.next.args]
                new.next = b.op(old.next.code, old.width, operands)
            else:
                new.next = self.value(old.next)

    def _has_uniform_step(self, carried: Carried) -> bool:
        match carried.next:
            case Op(code=Opcode.ADD | Opcode.SUB, args=[base, step]) if base is carried:
                pass
            case Op(code=Opcode.ADD, args=[step, base]) if base is carried:
                pass
            case _:
                return False
        return carried in self._varying and step not in self._varying

    def _vote(self, bit: Node) -> Node:
        return self.b.append(Vote(width=1, args=[bit]))
