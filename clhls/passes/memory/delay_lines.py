"""Puts the long stretches of a shift register, between its taps, in circular buffers.

A shift register is an array that an unrolled loop shifts, and whose other accesses are at constant
offsets once their loops are unrolled. The shifting loop itself is never unrolled, so its length
costs no time. What is left of the array is for `promote`. Needs `count_loops` first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from clhls.analysis.affine import Affine
from clhls.analysis.sweeps import Fill, Shift, Sweep, reach, sweeps
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Const, Declare, Load, Loop, Node, Store, const, walk
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.loops.unroll import unroll_fully
from clhls.passes.memory.promote import has_one_user
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.simplify import simplify

_LONG_WORDS = 32
_WIDE_WORDS, _WIDE_BITS = 8, 2048
"""A stretch goes to RAM if it is long, or if it is shorter but has this many bits."""
_MOST_MOVES = 20_000

Range = tuple[int, int]
"""The bytes from one offset up to another."""


def delay_lines(kernel: Kernel) -> Kernel:
    """Unrolls the other loops on the way. Gives the same kernel if no loop shifts an array."""
    long = _long_copying_loops(kernel)
    if not any(isinstance(n, Load) for loop in long if loop.hints.unroll for n in walk(loop.body)):
        return kernel
    flat = dead_code(simplify(unroll_fully(kernel, spare=long)))
    affine = Affine(flat.body)
    loops = {loop: found for loop in _long_copying_loops(flat) if (found := sweeps(loop, affine))}
    loops = {
        loop: found
        for loop, found in loops.items()
        if _is_unrolled(loop) or all(isinstance(each, Fill) for each in found)
    }
    lines = _lines(flat, loops)
    return _Replacer(loops, lines).run(flat) if lines else kernel


def _is_unrolled(loop: Loop) -> bool:
    factor = loop.hints.unroll
    return factor == "full" or (
        isinstance(loop.repeats, Const) and (factor or 0) > loop.repeats.value
    )


def _long_copying_loops(kernel: Kernel) -> list[Loop]:
    """The loops that might be sweeps once those inside them are unrolled."""

    def is_long(node: Node) -> bool:
        repeats = node.repeats if isinstance(node, Loop) else None
        return isinstance(repeats, Const) and repeats.value >= _WIDE_WORDS

    def trips(loop: Loop) -> int:
        return loop.repeats.value if isinstance(loop.repeats, Const) else 0

    found = []
    for loop in walk(kernel.body):
        if isinstance(loop, Loop) and is_long(loop) and not loop.results:
            nodes = dict.fromkeys(walk(loop.body))
            stores = [node for node in nodes if isinstance(node, Store)]
            copies = all(isinstance(s.value, Load) or s.value not in nodes for s in stores)
            on_chip = all(has_one_user(kernel, n.memory) for n in nodes if isinstance(n, Access))
            longest = all(trips(n) < trips(loop) for n in nodes if isinstance(n, Loop))
            if stores and copies and on_chip and longest:
                found.append(loop)
    inner = {node for loop in found for node in walk(loop.body)}
    return [loop for loop in found if loop not in inner]


def _variable(name: str, size_bytes: int, like: Memory) -> Memory:
    return Memory(name=name, space=Space.PRIVATE, size_bytes=size_bytes, span=like.span)


@dataclass(eq=False)
class _Buffer:
    """Stretches of one shift that are equally long, side by side in one RAM."""

    shift: Shift
    words: int
    fills: tuple[Fill, ...]
    gaps: list[Range]
    ram: Memory = field(init=False)
    position: Memory = field(init=False)
    filled: Memory = field(init=False)
    """Whether every word has been written since the last fill. Until then, `blank` stands in."""
    blank: Memory = field(init=False)

    def __post_init__(self) -> None:
        array, word_bytes = self.shift.memory, abs(self.shift.distance_bytes) * len(self.gaps)
        # Offsets are multiples of a power of two, so that they cost no multiplier.
        stride = 1 << (word_bytes - 1).bit_length()
        self.ram = replace(
            _variable(array.name, stride * (self.words + 1), array),
            element_bytes=stride,
            hints=MemoryHints(storage=array.hints.storage),
            reuse_distance=self.words,
        )
        self.position = _variable(f"{array.name} position", 4, array)
        self.filled = _variable(f"{array.name} filled", 1, array)
        self.blank = _variable(f"{array.name} blank", word_bytes, array)


@dataclass
class _Line:
    buffers: list[_Buffer]
    kept: list[Range]
    """The bytes that stay in the array, in order."""


def _lines(kernel: Kernel, loops: dict[Loop, list[Sweep]]) -> dict[Memory, _Line]:
    swept = set(walk(loops))
    taps: dict[Memory, list[Range]] = defaultdict(list)
    dynamic = set()
    for node in walk(kernel.body):
        if isinstance(node, Access) and node not in swept:
            if isinstance(node.offset, Const):
                taps[node.memory].append((node.offset.value, node.offset.value + node.size_bytes))
            else:
                dynamic.add(node.memory)
    by_memory: dict[Memory, list[Sweep]] = defaultdict(list)
    for sweep in (each for found in loops.values() for each in found):
        if sweep.memory not in dynamic and sweep.memory.hints.storage != "registers":
            by_memory[sweep.memory].append(sweep)
    lines = {memory: _line(found, taps[memory]) for memory, found in by_memory.items()}
    return {
        memory: line
        for memory, line in lines.items()
        if line.buffers
        and sum(end - start for start, end in line.kept) <= _MOST_MOVES * memory.element_bytes
    }


def _line(found: list[Sweep], taps: list[Range]) -> _Line:
    shifts = [sweep for sweep in found if isinstance(sweep, Shift)]
    fills = [sweep for sweep in found if isinstance(sweep, Fill)]
    buffers: list[_Buffer] = []
    for shift in shifts:
        word = abs(shift.distance_bytes)
        touched = [*taps, *(reach(other) for other in shifts if other is not shift)]
        for fill in fills:
            edges = [(edge - 1, edge + 1) for edge in (fill.start, fill.end)]
            touched += (
                edges if word % fill.period_bytes == 0 or _is_uniform(fill) else [reach(fill)]
            )
        alike: dict[tuple[int, tuple[Fill, ...]], list[Range]] = defaultdict(list)
        for start, end in _gaps(shift, touched):
            covering = tuple(fill for fill in fills if fill.start <= start < fill.end)
            alike[(end - start) // word, covering].append((start, end))
        for (words, covering), gaps in alike.items():
            # A word of RAM is a power of two of bytes, so stretches go together in such numbers.
            while gaps:
                count = 1 << len(gaps).bit_length() - 1
                buffers.append(_Buffer(shift, words, covering, gaps[:count]))
                gaps = gaps[count:]
    used = _union([*taps, *map(reach, shifts)])
    gaps = [gap for buffer in buffers for gap in buffer.gaps]
    return _Line(buffers, [part for each in used for part in _without(each, gaps)])


def _is_uniform(fill: Fill) -> bool:
    return all(isinstance(value, Const) and value.value == 0 for value in fill.pattern)


def _gaps(shift: Shift, touched: list[Range]) -> Iterator[Range]:
    """The runs of whole words, worth a RAM, that nothing but the shift reads or writes."""
    word = abs(shift.distance_bytes)
    # Each run has a word that the shift writes after it, and one that it reads before it.
    inner = (
        (shift.start + word, shift.end)
        if shift.distance_bytes > 0
        else (shift.start, shift.end - word)
    )
    for start, end in _without(inner, touched):
        start += (shift.start - start) % word
        words = (end - start) // word
        if words >= _LONG_WORDS or (words >= _WIDE_WORDS and 8 * word * words >= _WIDE_BITS):
            yield start, start + words * word


def _union(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _without(whole: Range, holes: Iterable[Range]) -> Iterator[Range]:
    start, end = whole
    for low, high in [*_union(holes), (end, end)]:
        if start < min(low, end):
            yield start, min(low, end)
        start = max(start, high)


def _elements(ranges: Iterable[Range], sweep: Sweep, size_bytes: int) -> Iterator[Range]:
    """What the sweep writes of the ranges, cut at the edges of its elements."""
    for start, end in ranges:
        start, end = max(start, sweep.start), min(end, sweep.end)
        while start < end:
            stop = min(start + size_bytes - (start - sweep.start) % size_bytes, end)
            yield start, stop
            start = stop


class _Replacer(IterationCopier):
    def __init__(self, loops: dict[Loop, list[Sweep]], lines: dict[Memory, _Line]) -> None:
        super().__init__()
        self._loops, self._lines = loops, lines
        for memory, line in lines.items():
            self.memories[memory] = replace(memory, hints=MemoryHints())
            if memory.space is Space.LOCAL:
                self._declare(line)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Declare) and node.memory in self._lines:
            self._declare(self._lines[node.memory])
        return super().node(node)

    def _declare(self, line: _Line) -> None:
        for buffer in line.buffers:
            for memory in buffer.ram, buffer.position, buffer.filled, buffer.blank:
                self.b.append(Declare(memory=memory))
            self._restart(buffer, TRUE)

    def _restart(self, buffer: _Buffer, pred: Node) -> None:
        self._write(pred, buffer.position, 0, const(32, 0))
        self._write(pred, buffer.filled, 0, const(8, 0))

    def _read(self, memory: Memory, start: int, end: int) -> Node:
        return self.b.load(
            TRUE, self.memories.get(memory, memory), const(32, start), 8 * (end - start)
        )

    def _write(self, pred: Node, memory: Memory, start: int, value: Node) -> None:
        self.b.store(pred, self.memories.get(memory, memory), const(32, start), value)

    def loop(self, loop: Loop) -> None:
        found = [each for each in self._loops.get(loop, []) if each.memory in self._lines]
        for sweep in found:
            pred = self.b.and_(self.value(loop.pred), self.value(sweep.pred))
            if isinstance(sweep, Shift):
                self._shift(sweep, self._lines[sweep.memory], pred)
            elif isinstance(sweep, Fill):
                self._fill(sweep, self._lines[sweep.memory], pred)
        if found:
            gone = {n for n in loop.body if isinstance(n, Access) and n.memory in self._lines}
            if not any(isinstance(node, Store) and node not in gone for node in loop.body):
                return
            loop = replace(loop, body=[node for node in loop.body if node not in gone])
        super().loop(loop)

    def _fill(self, fill: Fill, line: _Line, pred: Node) -> None:
        period = fill.period_bytes
        pattern = self.b.concat(*(self.value(value) for value in fill.pattern))

        def value(start: int, end: int) -> Node:
            parts = _elements([(start, end)], fill, period)
            return self.b.concat(
                *(
                    self.b.slice(pattern, 8 * ((a - fill.start) % period), 8 * (z - a))
                    for a, z in parts
                )
            )

        for start, end in _elements(line.kept, fill, period):
            self._write(pred, fill.memory, start, value(start, end))
        for buffer in line.buffers:
            if fill in buffer.fills:
                word = abs(buffer.shift.distance_bytes)
                blank = self.b.concat(*(value(start, start + word) for start, _ in buffer.gaps))
                self._write(pred, buffer.blank, 0, blank)
                self._restart(buffer, pred)

    def _shift(self, shift: Shift, line: _Line, pred: Node) -> None:
        """Reads everything that moves, and only then writes it."""
        distance, word = shift.distance_bytes, abs(shift.distance_bytes)
        moves: list[tuple[int, Node]] = []
        outlets: list[Range] = []
        for buffer in (each for each in line.buffers if each.shift is shift):
            ends = [
                (end, start - word) if distance > 0 else (start - word, end)
                for start, end in buffer.gaps
            ]
            entering = [self._read(shift.memory, inlet, inlet + word) for inlet, _ in ends]
            leaving = self._exchange(buffer, self.b.concat(*entering), pred)
            for k, (_, outlet) in enumerate(ends):
                moves.append((outlet, self.b.slice(leaving, 8 * word * k, 8 * word)))
                outlets.append((outlet, outlet + word))
        plain = [part for each in line.kept for part in _without(each, outlets)]
        for start, end in _elements(plain, shift, shift.element_bytes):
            moves.append((start, self._read(shift.memory, start + distance, end + distance)))
        for start, value in moves:
            self._write(pred, shift.memory, start, value)

    def _exchange(self, buffer: _Buffer, entering: Node, pred: Node) -> Node:
        """Stores a word, and gives the one that was stored `buffer.words` shifts before."""
        b, stride = self.b, buffer.ram.element_bytes
        position = b.slice(self._read(buffer.position, 0, 4), 0, buffer.words.bit_length())
        wraps = b.eq(position, buffer.words)
        following = b.add(position, 1)
        if buffer.words + 1 != 1 << position.width:
            following = b.select(wraps, 0, following)
        here, there = (b.mul(b.resize(each, 32), stride) for each in (position, following))
        leaving = b.load(pred, buffer.ram, there, 8 * stride, align_bytes=stride)
        b.store(pred, buffer.ram, here, b.resize(entering, 8 * stride), align_bytes=stride)
        filled = b.or_(b.slice(self._read(buffer.filled, 0, 1), 0), wraps)
        self._write(pred, buffer.position, 0, b.resize(following, 32))
        self._write(pred, buffer.filled, 0, b.resize(filled, 8))
        blank = self._read(buffer.blank, 0, entering.width // 8)
        return b.select(filled, b.slice(leaving, 0, entering.width), blank)
