"""Runs a kernel on on-chip copies of buffers whose addresses no analysis can bound.

The kernel runs on the first words of each such buffer. If it reaches past them, the attempt is
given up, and the next starts afresh with four times as many. Only an attempt that ends is written
back, and the stores to other buffers are the same each time, so one that is given up leaves no
trace. Where even the whole RAM is too small, the kernel runs from global memory after all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.nodes import FALSE, TRUE, Access, Const, Effect, Load, Loop, Node, const, walk
from clhls.ir.objects import LoopHints, Task
from clhls.ir.semantics import bits_for
from clhls.nests.residency import Mover, Resident, global_sites, word_bytes
from clhls.nests.restrictions import is_repeatable
from clhls.nests.selections import select_loaded
from clhls.passes.loops.iterations import IterationCopier

_FIRST_WORDS = 128
_GROWTH_BITS = 2
_MOST_LANES = 4
"""The words that are copied at once. Each needs a bank."""


def updated_buffers(kernel: Kernel) -> list[Resident]:
    """Those that the kernel both loads and stores, with no words yet. Empty if it can't rerun."""
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    in_order = all(each.hints.origin in ("source", "generated") for each in loops)
    if not (in_order and is_repeatable(kernel)):
        return []
    return [
        Resident(memory, accesses, 0, 0, word_bytes(accesses))
        for memory, accesses in global_sites(kernel).items()
        if len({isinstance(each, Load) for each in accesses}) == 2
    ]


def attempts(kernel: Kernel, residents: Sequence[Resident], beat_bytes: int) -> tuple[Kernel, Node]:
    """The kernel as it runs on chip, and the bit that says that it came to its end there.

    All the residents have as many words, which is a power of two.
    """
    speculator = _Speculator(residents)
    b, most = speculator.b, residents[0].words
    lanes = {x.memory: max(min(beat_bytes // x.word_bytes, _MOST_LANES), 1) for x in residents}

    def copy(move: Callable[[Resident, Node, Node, int], None], pred: Node, last: Node) -> None:
        for each in residents:
            count = lanes[each.memory]
            move(each, pred, b.lshr(last, count.bit_length() - 1), count)

    b.span, first = kernel.span, most
    while first >> _GROWTH_BITS >= _FIRST_WORDS:
        first >>= _GROWTH_BITS
    hints = LoopHints(origin="generated", task=Task("attempts"), likely_trips=1)
    with b.loop(TRUE, replace(hints, max_concurrency=1)) as loop:
        last = b.carried(const(bits_for(most), first - 1), "last word")
        last.next = b.or_(b.shl(last, _GROWTH_BITS), (1 << _GROWTH_BITS) - 1)
        copy(speculator.copy_in, TRUE, last)
        speculator.last_word = b.resize(last, 32)
        speculator.body(select_loaded(kernel, speculator.residents).body)
        b.span = kernel.span
        loop.again = b.and_(b.not_(speculator.fits), b.ne(last, most - 1))
    fits = FALSE if speculator.fits is FALSE else b.result(loop, speculator.fits, FALSE)
    words = b.result(loop, last, last.init)
    copy(speculator.write_back, fits, words)
    return replace(kernel, body=b.body), fits


def or_else(attempted: Kernel, fits: Node, fallback: Kernel) -> Kernel:
    joiner = IterationCopier()
    joiner.body(attempted.body)
    with joiner.guarded(joiner.b.not_(joiner.value(fits))):
        joiner.body(fallback.body)
    return replace(fallback, body=joiner.b.body)


def describe(kernel: Kernel, residents: Sequence[Resident]) -> Rewrite:
    reason = "its addresses follow from its data, so the kernel is tried on this much of it first"
    names = ", ".join(f"'{each.memory.name}'" for each in residents)
    kept = tuple(Kept(each.memory.name, each.size_bytes, reason) for each in residents)
    summary = f"works on {names} on chip, if it stays within {residents[0].words:,} words"
    return Rewrite(kernel.span, summary, kept=kept)


class _Speculator(Mover):
    def __init__(self, residents: Sequence[Resident]) -> None:
        super().__init__(residents)
        self.last_word: Node = const(32, 0)
        self.fits: Node = TRUE
        """No access so far has reached past the words that are on chip."""

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Access) and (resident := self.residents.get(node.memory)):
            b, (pred, offset, *_) = self.b, self.args(node)
            end = b.mul(b.add(self.last_word, 1), resident.word_bytes)
            is_past = b.lt(b.sub(end, node.size_bytes), offset)
            if isinstance(offset, Const) and offset.value >= resident.size_bytes:
                is_past = TRUE
            self.fits = b.and_(self.fits, b.not_(b.and_(pred, is_past)))
        return super().node(node)

    def copy(self, node: Node, args: list[Node]) -> Node | None:
        """Once values are wrong, nothing that outlasts the attempt may happen."""
        is_own = isinstance(node, Access) and self.is_copy(node.memory)
        if isinstance(node, Effect) and not (is_own or isinstance(node, Load)):
            args = [self.b.and_(self.fits, args[0]), *args[1:]]
        return super().copy(node, args)

    def loop(self, loop: Loop) -> None:
        b, before = self.b, self.fits
        pred = b.and_(before, self.value(loop.pred))
        if pred is FALSE:
            self.new.update({result: self.value(result.skipped) for result in loop.results})
            return
        repeats = loop.repeats and self.value(loop.repeats)
        # An innermost loop that counts is sure to end soon, and is faster for not testing.
        runs_out = repeats is not None and not any(isinstance(x, Loop) for x in loop.body)
        with b.loop(pred, loop.hints, repeats if runs_out else None) as copy:
            self.fits = carried = b.carried(TRUE, "fits")
            self.iteration(loop, copy)
            carried.next = self.fits
            if repeats and not runs_out:
                left = b.carried(repeats, "trips left")
                left.next, copy.again = b.sub(left, 1), b.ne(left, 0)
            if not runs_out:
                copy.again = b.and_(copy.again, self.fits)
        self.fits = b.and_(before, b.result(copy, self.fits, TRUE))
        for result in loop.results:
            value, skipped = self.args(result)
            self.new[result] = b.result(copy, value, skipped, result.name)
