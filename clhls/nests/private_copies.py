"""Gives each update of a tally a copy of the table, and merges the copies after the nest.

The copies start at the operation's neutral value. The merge touches only words that the source's
updates do, since the others may be another work-item's. A buffer's is stored only if it changes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce

from clhls.analysis.reductions import Family
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import TRUE, Access, Carried, Load, Loop, Node, Op, Store, const, walk
from clhls.ir.objects import LoopHints, Memory, Task, TaskKind
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.nests.buffers import Buffer, BufferShape
from clhls.nests.counters import positions
from clhls.nests.prices import Prices
from clhls.nests.residency import Resident

EXTREMES = {Opcode.SLT: (Family.SMIN, Family.SMAX), Opcode.ULT: (Family.UMIN, Family.UMAX)}
_OPCODES = {
    Family.SUM: Opcode.ADD,
    Family.AND: Opcode.AND,
    Family.OR: Opcode.OR,
    Family.XOR: Opcode.XOR,
}
_RECENT = 3
"""The updates that are under way between a block RAM's read and its write, at a fast clock."""


@dataclass(frozen=True)
class Tally:
    part: Resident
    """What the nest can reach of the table. Its sites are each load and then its store."""
    kind: Family


def with_private_copies(kernel: Kernel, tallies: Sequence[Tally], prices: Prices) -> Kernel:
    """For an outlined loop."""
    return _Privatiser(tallies, prices).run(kernel)


def joined(b: Builder, kind: Family, x: Node, y: Node) -> Node:
    for code, pair in EXTREMES.items():
        if kind in pair:
            return b.select(b.op(code, 1, [x, y]), *((x, y) if kind is pair[0] else (y, x)))
    return b.binary(_OPCODES[kind], x, y)


@contextmanager
def each_word(b: Builder, pred: Node, kind: TaskKind, part: Resident) -> Iterator[Node]:
    """Opens a loop over the words of a table, and gives its count."""
    hints = LoopHints(origin="generated", task=Task(kind, part.memory.name))
    with positions(b, pred, hints, const(bits_for(part.words), part.words - 1)) as at:
        yield at.count


class _Privatiser(Rewriter):
    def __init__(self, tallies: Sequence[Tally], prices: Prices) -> None:
        super().__init__()
        self._tallies, self._prices = {each.part.memory: each for each in tallies}, prices
        self._buffers: dict[Memory, Buffer] = {}
        self._updates = Counter[Memory]()
        """How many have been copied, which is the number of the copy that the next one uses."""
        self._partial: set[Node] = set()
        """The values of the copies, whose sums may overflow where the table's do not."""
        self._in_order: set[Node] = set()
        """The outermost loop's own nodes, if the scheduler keeps all of its dependences."""
        self._forwarded: dict[Memory, tuple[Node, Carried]] = {}
        """Of the update that is being copied: its old value, and the register for its new one."""

    def loop(self, loop: Loop) -> None:
        if self.b.depth:
            super().loop(loop)
            return
        pred = self.value(loop.pred)
        if loop.hints.origin == "source" and not loop.hints.ivdep:
            self._in_order = set(loop.body)
        stores = Counter(node.memory for node in walk(loop.body) if isinstance(node, Store))
        tallies = [each for memory, each in self._tallies.items() if stores[memory]]
        for each in tallies:
            self._clear(each, pred, stores[each.part.memory])
        self.b.span = loop.span
        super().loop(loop)
        for each in tallies:
            self._merge(each, pred)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Op) and not self._partial.isdisjoint(node.args):
            self._partial.add(node)
            return self.b.op(node.code, node.width, self.args(node), node.attr)
        if not isinstance(node, Access) or node.memory not in self._buffers:
            return super().node(node)
        b, tally, buffer = self.b, self._tallies[node.memory], self._buffers[node.memory]
        pred, offset, *rest = self.args(node)
        shift, bits = tally.part.word_bytes.bit_length() - 1, bits_for(buffer.shape.words)
        index = b.resize(b.slice(b.sub(offset, tally.part.start_bytes), shift, bits), 32)
        lane = (self._updates[node.memory] % buffer.shape.banks,)
        if isinstance(node, Load):
            self._partial.add(node)
            if node in self._in_order and self._would_stall(tally):
                return self._latest(tally, buffer.read(lane, index))
            return buffer.read(lane, index, pred)
        value = rest[0]
        if forwarded := self._forwarded.pop(node.memory, None):
            old, register = forwarded
            value = register.next = b.select(pred, value, old)
            pred = TRUE
        buffer.write(lane, index, value, pred)
        self._updates[node.memory] += 1
        return None

    def _would_stall(self, tally: Tally) -> bool:
        """Whether an update fits a cycle after a select, but not after a block RAM's read."""
        target = self._prices.target
        delays, bits = target.family.delays, 8 * tally.part.word_bytes
        adding_ps = delays.carry_base_ps + bits * delays.carry_bit_ps
        spare_ps = target.period_ps - delays.register_ps - delays.lut_ps - adding_ps
        return tally.kind in _OPCODES and 0 <= spare_ps < delays.bram_read_ps

    def _latest(self, tally: Tally, read: Node) -> Node:
        """Takes the word from one of the last few updates, if that had the same place.

        No lane then waits for a store. The outermost loop starts with the copy just cleared, as if
        those updates had left word 0 neutral. An iteration with no update stores what it has read.
        """
        b, offset, neutral = self.b, read.args[1], tally.kind.neutral(read.width)
        places = [b.carried(const(32, 0), "recent place") for _ in range(_RECENT)]
        words = [b.carried(neutral, "recent word") for _ in range(_RECENT)]
        for older, newer in zip(
            [*places, *words[1:]], [offset, *places[:-1], *words[:-1]], strict=True
        ):
            older.next = newer
        for place, word in zip(places[::-1], words[::-1], strict=True):
            read = b.select(b.eq(offset, place), word, read)
        self._forwarded[tally.part.memory] = read, words[0]
        return read

    def _clear(self, tally: Tally, pred: Node, copies: int) -> None:
        """Each copy has a word for every index, also for those of iterations with no update."""
        b, part = self.b, tally.part
        b.span, name = part.sites[1].span, f"copies of {part.memory.name}"
        shape = BufferShape(8 * part.word_bytes, 1 << bits_for(part.words), (copies,))
        buffer = Buffer(b, name, b.span, shape, self._prices.hints(shape))
        self._buffers[part.memory] = buffer
        buffer.declare()
        with each_word(b, pred, "clear copies", part) as word:
            for lane in range(copies):
                buffer.write((lane,), word, tally.kind.neutral(shape.width))

    def _merge(self, tally: Tally, pred: Node) -> None:
        b, part, buffer = self.b, tally.part, self._buffers[tally.part.memory]
        b.span, size, join = part.sites[1].span, part.word_bytes, partial(joined, b, tally.kind)
        with each_word(b, pred, "merge copies", part) as word:
            offset = b.add(b.mul(word, size), part.start_bytes)
            total = reduce(join, (buffer.read((x,), word) for x in range(buffer.shape.banks)))
            matters = b.ne(total, tally.kind.neutral(total.width))
            old = b.load(matters, part.memory, offset, 8 * size, align_bytes=size)
            new = join(old, total)
            changes = b.and_(matters, b.ne(new, old)) if is_global(old) else matters
            b.store(changes, part.memory, offset, new, align_bytes=size)
