"""Makes a nest's atomic updates of a buffer in a table on chip, which is added to it afterwards.

That is legal if the updates of each buffer commute, nothing uses their results, and the nest ends
by itself and signals to nobody. Another kernel can then tell only that they came later. The table
is merged by atomics too, so the updates of other kernels are not lost.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.ranges import Ranges
from clhls.analysis.reductions import Family
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    TRUE,
    Access,
    Atomic,
    AtomicKind,
    Check,
    Declare,
    Effect,
    Loop,
    Node,
    accesses_by_memory,
    walk,
)
from clhls.ir.objects import Handover, Memory, Space
from clhls.nests.outline import loops_in, tidied
from clhls.nests.private_copies import each_word, joined
from clhls.nests.residency import Resident, reach
from clhls.nests.restrictions import is_ordinary
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.memory.promote import promote

_FAMILIES: dict[AtomicKind, Family] = {
    "add": Family.SUM,
    "and": Family.AND,
    "or": Family.OR,
    "xor": Family.XOR,
    "smin": Family.SMIN,
    "smax": Family.SMAX,
    "umin": Family.UMIN,
    "umax": Family.UMAX,
}


def with_local_tallies(kernel: Kernel, most_bytes: int) -> Kernel | None:
    """None if no outermost loop changes. The buffers must be distinct."""
    nodes = list(walk(kernel.body))
    if not any(isinstance(node, Atomic) for node in nodes):
        return None
    used, ranges = {arg for node in nodes for arg in node.args}, Ranges(kernel.body)
    parts = {}
    for loop in loops_in(kernel.body):
        found = [reach(x, sites, ranges) for x, sites in _updates(loop, used).items()]
        if found and all(0 < each.size_bytes <= most_bytes for each in found):
            parts[loop] = found
    if not parts:
        return None
    notes = replace(kernel.notes, rewrites=(*kernel.notes.rewrites, *map(_describe, parts.items())))
    return tidied(promote(tidied(replace(_Localiser(parts).run(kernel), notes=notes))))


def _updates(loop: Loop, used: set[Node]) -> dict[Memory, list[Access]]:
    """The loop's atomics. Empty unless all of them can wait until it has ended."""
    effects = [node for node in walk([loop]) if isinstance(node, Effect)]
    sites = accesses_by_memory(x for x in effects if isinstance(x, Atomic))

    def lets_them_wait(effect: Effect) -> bool:
        match effect:
            case Atomic(kind=kind, width=width):
                first = sites[effect.memory][0]
                is_alike = isinstance(first, Atomic) and (first.kind, first.width) == (kind, width)
                is_word = is_global(effect) and effect.align_bytes >= effect.size_bytes
                return is_alike and is_word and kind in _FAMILIES and effect not in used
            case Access():
                return effect.memory not in sites and is_ordinary(effect)
            case Loop():
                # `ivdep` would become a promise about the table.
                return effect.repeats is not None and not effect.hints.ivdep
        return isinstance(effect, Check)

    return sites if all(lets_them_wait(x) and x.handover == Handover() for x in effects) else {}


def _describe(pair: tuple[Loop, list[Resident]]) -> Rewrite:
    loop, parts = pair
    reason = "its atomic updates commute, so they are gathered here and made after the loop"
    names = ", ".join(f"'{each.memory.name}'" for each in parts)
    kept = tuple(Kept(each.memory.name, each.size_bytes, reason) for each in parts)
    return Rewrite(loop.span, f"makes the atomic updates of {names} on chip", kept=kept)


class _Localiser(IterationCopier):
    def __init__(self, parts: dict[Loop, list[Resident]]) -> None:
        super().__init__()
        self._parts = parts
        self._tables: dict[Memory, tuple[Memory, Resident]] = {}

    def loop(self, loop: Loop) -> None:
        pred, parts = self.value(loop.pred), self._parts.get(loop, [])
        for each in parts:
            self._clear(each, pred)
        hints, self.b.span = loop.hints, loop.span
        if self._tables and hints.counts_work_items:
            # Work-items now share a plain array, so they keep their order.
            hints = replace(hints, origin="source", max_concurrency=None)
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
        for each in parts:
            self._merge(each, pred)

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Atomic) or node.memory not in self._tables:
            return super().node(node)
        b, (table, part), (pred, offset, term) = self.b, self._tables[node.memory], self.args(node)
        offset, size = b.sub(offset, part.start_bytes), part.word_bytes
        old = b.load(pred, table, offset, node.width, align_bytes=size)
        b.store(pred, table, offset, joined(b, _FAMILIES[node.kind], old, term), align_bytes=size)
        return None

    def _clear(self, part: Resident, pred: Node) -> None:
        b, like, size = self.b, _first(part), part.word_bytes
        table = Memory(
            name=f"updates of {part.memory.name}",
            space=Space.PRIVATE,
            size_bytes=part.size_bytes,
            element_bytes=size,
            span=like.span,
        )
        self._tables[part.memory], b.span = (table, part), like.span
        b.append(Declare(memory=table))
        with each_word(b, pred, "clear copies", part) as word:
            neutral = _FAMILIES[like.kind].neutral(like.width)
            b.store(TRUE, table, b.mul(word, size), neutral, align_bytes=size)

    def _merge(self, part: Resident, pred: Node) -> None:
        """A word that no update has changed may lie past the end of the buffer."""
        b, like, size = self.b, _first(part), part.word_bytes
        (table, _), b.span = self._tables.pop(part.memory), like.span
        with each_word(b, pred, "merge copies", part) as word:
            total = b.load(TRUE, table, b.mul(word, size), like.width, align_bytes=size)
            changes = b.ne(total, _FAMILIES[like.kind].neutral(like.width))
            offset = b.add(b.mul(word, size), part.start_bytes)
            b.append(replace(like, args=[changes, offset, total], align_bytes=size))


def _first(part: Resident) -> Atomic:
    first = part.sites[0]
    assert isinstance(first, Atomic)
    return first
