"""Turns private variables that live in memory into plain values, and so into registers.

That suits a variable whose offsets are all constants. It also suits one with dynamic offsets,
through selects, if it is small, if most of it is read at once, or if its attribute says so.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from clhls.analysis.conditions import chosen
from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    FALSE,
    Access,
    Atomic,
    Carried,
    Const,
    Declare,
    Load,
    Loop,
    Node,
    Op,
    Store,
    accesses_by_memory,
    cone,
    undef,
    walk,
)
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.unroll import unroll_fully
from clhls.passes.scalar.simplify import simplify

_TINY_SCALARS = 4
_SMALL_SCALARS = 16
"""Up to this size, any access at a constant offset is reason enough: a RAM would need ports."""
_MOST_SELECTED_SCALARS = 512
_MOST_FILL_TRIPS = 16_384


def promote(kernel: Kernel) -> Kernel:
    """Gives the same kernel if there is nothing to promote."""
    fills = [node for node in walk(kernel.body) if isinstance(node, Loop) and _is_fill(node)]
    in_fills = _fixed_by_unrolling(fills)
    accesses = accesses_by_memory(walk(kernel.body))
    chosen_memories = {
        memory
        for memory, sites in accesses.items()
        if _suits_registers(kernel, memory, sites, in_fills)
    }
    if not chosen_memories:
        return kernel
    needed = {
        loop
        for loop in fills
        if any(isinstance(n, Access) and n.memory in chosen_memories for n in loop.body)
    }
    if needed:
        kernel = simplify(unroll_fully(kernel, also=needed))
        accesses = accesses_by_memory(walk(kernel.body))
    # Unrolling leaves alone the variables of the loops round the fills.
    accesses = {memory: sites for memory, sites in accesses.items() if memory in chosen_memories}
    return _Promoter(kernel, accesses).run(kernel)


def _is_fill(loop: Loop) -> bool:
    short = isinstance(loop.repeats, Const) and loop.repeats.value < _MOST_FILL_TRIPS
    task = loop.hints.task
    is_tally = task is not None and task.kind in ("clear copies", "merge copies")
    return short and loop.hints.origin == "generated" and not is_tally


def _fixed_by_unrolling(fills: list[Loop]) -> set[Node]:
    """What is in them, but for the loads that a loop round them moves, as a tile's do."""
    counters = {carried for loop in fills for carried in loop.carried}

    def moves(load: Load) -> bool:
        return any(isinstance(x, Carried) and x not in counters for x in cone([load.offset]))

    nodes = (node for loop in fills for node in loop.body)
    return {node for node in nodes if not (isinstance(node, Load) and moves(node))}


def has_one_user(kernel: Kernel, memory: Memory) -> bool:
    """Whether the memory is private, or as good as that: the local memory of a task."""
    alone = memory.space is Space.LOCAL and kernel.kind != "ndrange" and memory.argument is None
    return alone or memory.space is Space.PRIVATE


def _suits_registers(
    kernel: Kernel, memory: Memory, sites: list[Access], in_fills: set[Node]
) -> bool:
    if not has_one_user(kernel, memory) or memory.reuse_distance:
        return False
    if any(isinstance(site, Atomic) for site in sites):
        return False
    if memory.hints != MemoryHints():
        return memory.hints.storage == "registers"
    dynamic = [s for s in sites if not isinstance(s.offset, Const) and s not in in_fills]
    if not dynamic:
        return True
    assert memory.size_bytes is not None
    scalars = memory.size_bytes // min(site.size_bytes for site in dynamic)
    fixed_loads = {s.offset for s in sites if isinstance(s, Load) and isinstance(s.offset, Const)}
    wanted_at_once = 2 * len(fixed_loads) >= scalars
    # Work-items that take turns in a loop would each need their own registers.
    is_circulated = kernel.kind == "ndrange" and any(isinstance(s, Store) for s in dynamic)
    has_fixed = any(isinstance(s.offset, Const) for s in sites)
    small = _SMALL_SCALARS if has_fixed and not is_circulated else _TINY_SCALARS
    if scalars <= (_MOST_SELECTED_SCALARS if wanted_at_once else small):
        return True
    # An array that is given constants once, and is only read after that, becomes a table.
    stores = [site for site in sites if isinstance(site, Store)]
    written = sum(memory.size_bytes if site in in_fills else site.size_bytes for site in stores)
    once = written == memory.size_bytes
    constant = all(
        isinstance(site.value, Const) or _copies_table(site, in_fills) for site in stores
    )
    constant &= len({site.pred for site in stores}) == 1
    return once and constant and all(isinstance(site, Load) for site in dynamic)


def _copies_table(store: Store, in_fills: set[Node]) -> bool:
    return store in in_fills and isinstance(store.value, Op) and store.value.code is Opcode.TABLE


@dataclass(frozen=True)
class _Piece:
    """The bytes `start` up to `end`, which every load takes whole or not at all."""

    memory: Memory
    start: int
    end: int

    @property
    def name(self) -> str:
        memory = self.memory
        if memory.size_bytes == self.end - self.start:
            return memory.name
        return f"{memory.name}[{self.start // memory.element_bytes}]"


class _Promoter(Rewriter):
    def __init__(self, kernel: Kernel, accesses: dict[Memory, list[Access]]) -> None:
        super().__init__()
        sites = [site for each in accesses.values() for site in each]
        dynamic = any(not isinstance(site.offset, Const) for site in sites)
        ranges = Ranges(kernel.body) if dynamic else None
        self._places = {site: _places(site, ranges) for site in sites}
        self._pieces = {memory: self._cut(memory, each) for memory, each in accesses.items()}
        self._values: dict[_Piece, Node] = {}
        self._entries: dict[Loop, tuple[Loop, dict[_Piece, Node]]] = {}

    def _cut(self, memory: Memory, sites: list[Access]) -> list[_Piece]:
        """Cuts at the ends of accesses, but for constant stores, and keeps what is loaded."""
        cuts: set[int] = set()
        loaded: set[int] = set()
        for site in sites:
            for start in self._places[site]:
                if isinstance(site, Load):
                    loaded.update(range(start, start + site.size_bytes))
                if isinstance(site, Load) or not isinstance(site.args[2], Const):
                    cuts |= {start, start + site.size_bytes}
        return [_Piece(memory, a, b) for a, b in pairwise(sorted(cuts)) if a in loaded]

    def _overlapping(self, memory: Memory, start: int, size_bytes: int) -> list[_Piece]:
        pieces = self._pieces[memory]
        first = bisect_right(pieces, start, key=lambda piece: piece.end)
        return pieces[first : bisect_left(pieces, start + size_bytes, key=lambda p: p.start)]

    def _current(self, piece: _Piece) -> Node:
        return self._values.get(piece) or undef(8 * (piece.end - piece.start))

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access | Declare) or node.memory not in self._pieces:
            return super().node(node)
        if isinstance(node, Load):
            return self._load(node, self._places[node])
        if isinstance(node, Store):
            for start, hit in self._hits(self.value(node.offset), self._places[node]):
                self._store(node, start, self.b.and_(self.value(node.pred), hit))
        else:
            for piece in self._pieces[node.memory]:
                self._values.pop(piece, None)
        return None

    def _load(self, load: Load, places: Sequence[int]) -> Node:
        """A tree of selects on the bits in which the places differ, or a table."""
        if not places:
            return undef(load.width)
        pred, offset = self.args(load)
        words = {}
        for start in places:
            pieces = self._overlapping(load.memory, start, load.size_bytes)
            words[start] = self.b.concat(*(chosen(self._current(each), pred) for each in pieces))
        low, bits = _differing_bits(places)
        if len(places) > 2 and all(isinstance(word, Const) for word in words.values()):
            entries = [0] * (1 << bits)
            for start, word in words.items():
                entries[(start >> low) % len(entries)] = getattr(word, "value", 0)
            index = self.b.slice(offset, low, bits)
            return self.b.op(Opcode.TABLE, load.width, [index], tuple(entries))
        level = {start >> low: word for start, word in words.items()}
        for bit in range(low, low + bits):
            choice = self.b.slice(offset, bit)
            level = {
                key >> 1: self.b.select(choice, level.get(key | 1, word), level.get(key & ~1, word))
                for key, word in level.items()
            }
        return next(iter(level.values()))

    def _hits(self, offset: Node, places: Sequence[int]) -> Iterator[tuple[int, Node]]:
        """Each place, with the condition that the offset is that one, given that it is some one."""
        low, bits = _differing_bits(places)
        for start in places:
            index = self.b.slice(offset, low, bits) if bits else FALSE
            yield start, self.b.eq(index, start >> low if bits else 0)

    def _store(self, store: Store, start: int, pred: Node) -> None:
        b, value, lanes = self.b, self.value(store.value), self.value(store.mask)
        lane_bytes = store.size_bytes // lanes.width
        for lane in range(lanes.width):
            first, enable = start + lane * lane_bytes, b.and_(pred, b.slice(lanes, lane))
            for piece in self._overlapping(store.memory, first, lane_bytes):
                low, high = max(first, piece.start), min(first + lane_bytes, piece.end)
                old, at, width = self._current(piece), 8 * (low - piece.start), 8 * (high - low)
                written = b.slice(value, 8 * (low - start), width)
                parts = [b.slice(old, 0, at)] if at else []
                parts.append(b.select(enable, written, b.slice(old, at, width)))
                if at + width < old.width:
                    parts.append(b.slice(old, at + width, old.width - at - width))
                self._values[piece] = b.concat(*parts)

    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        if entry := self._entries.pop(loop, None):
            copy, before = entry
            for piece, value in before.items():
                self._values[piece] = self.b.result(copy, self._current(piece), value, piece.name)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        written, declared = self._changes(loop)
        before = {piece: self._current(piece) for piece in written if piece.memory not in declared}
        carried = {}
        for piece, value in before.items():
            self.b.span = piece.memory.span
            self._values[piece] = carried[piece] = self.b.carried(value, piece.name)
        super().iteration(loop, copy)
        for piece, each in carried.items():
            each.next = self._current(piece)
        for piece in written.keys() - before.keys():
            self._values.pop(piece, None)
        self._entries[loop] = copy, before

    def _changes(self, loop: Loop) -> tuple[dict[_Piece, None], set[Memory]]:
        written: dict[_Piece, None] = {}
        declared = set()
        for node in walk(loop.body):
            if isinstance(node, Declare):
                declared.add(node.memory)
            elif isinstance(node, Store) and node.memory in self._pieces:
                for start in self._places[node]:
                    written |= dict.fromkeys(self._overlapping(node.memory, start, node.size_bytes))
        return written, declared


def _places(site: Access, ranges: Ranges | None) -> list[int]:
    """The offsets within bounds that the access may have."""
    assert site.memory.size_bytes is not None
    last = site.memory.size_bytes - site.size_bytes
    if isinstance(site.offset, Const):
        return [site.offset.value] if site.offset.value <= last else []
    assert ranges
    known = ranges.given(site.offset, site)
    low, high = known.unsigned
    return [
        start
        for start in range(0, min(last, high) + 1, site.align_bytes)
        if start >= low and not start & known.zeros and not ~start & known.ones
    ]


def _differing_bits(places: Sequence[int]) -> tuple[int, int]:
    """The lowest bit in which the places differ, and how many there are up to the highest."""
    differing = 0
    for start in places:
        differing |= start ^ places[0]
    low = max((differing & -differing).bit_length() - 1, 0)
    return low, differing.bit_length() - low
