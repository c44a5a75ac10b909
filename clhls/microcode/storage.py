"""Loads, stores and tables, from memories that give and take only whole, aligned words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clhls.ir.nodes import TRUE, Access, Load, Node, Store, undef
from clhls.ir.objects import Memory, Space
from clhls.ir.semantics import bits_for
from clhls.microcode.arithmetic import Arithmetic
from clhls.microcode.bits import Value, literal, pack, pack_word, pieces, resized, unpack
from clhls.microcode.emitter import Emitter
from clhls.microcode.isa import (
    LOW,
    STORE_DISTANCE,
    WORD_BITS,
    WORD_BYTES,
    Bit,
    Code,
    Field,
    constant,
)
from clhls.microcode.ports import Surroundings, trap

_LONGEST_UNFOLDED = 64
"""A longer table of narrow entries has several in each word, which costs a shift."""
_BYTE_BITS = 2
"""Of a byte's place in its word."""


@dataclass
class Contents:
    """All arrays lie in one RAM, and all tables in one ROM."""

    starts: dict[Memory, int] = field(default_factory=dict)
    array_bytes: int = 0
    stores_bytes: set[Memory | None] = field(default_factory=set)
    """The buffers, and with None the RAM, of which some store writes only part of a word."""
    rom: list[int] = field(default_factory=list)
    _free_byte: int = 0
    _columns: dict[tuple[int, tuple[int, ...]], tuple[int, int]] = field(default_factory=dict)
    _filled: dict[range, int] = field(default_factory=dict)
    """The bits that are in use in each stretch of the ROM."""

    def start(self, memory: Memory) -> int:
        if memory not in self.starts:
            assert memory.size_bytes is not None
            self.starts[memory] = self._free_byte
            self._free_byte += -(-memory.size_bytes // WORD_BYTES) * WORD_BYTES
            self.array_bytes = max(self.array_bytes, self._free_byte)
        return self.starts[memory]

    def next_kernel(self) -> None:
        """Its arrays take the same RAM, since the kernels never run together."""
        self.starts, self._free_byte = {}, 0

    def column(self, entries: tuple[int, ...], width: int) -> tuple[int, int]:
        """The first word and the lowest bit of entries that fit a word.

        Columns of one length lie side by side, so that two with one index take one instruction.
        """
        if (width, entries) not in self._columns:
            free = (x for x, used in self._filled.items() if used + width <= WORD_BITS)
            fresh = range(len(self.rom), len(self.rom) + len(entries))
            rows = next((x for x in reversed([*free]) if len(x) == len(entries)), fresh)
            self.rom += [0] * (rows.stop - len(self.rom))
            low = self._filled.get(rows, 0)
            for row, entry in zip(rows, entries, strict=True):
                self.rom[row] |= entry << low
            self._columns[width, entries], self._filled[rows] = (rows.start, low), low + width
        return self._columns[width, entries]


class Storage:
    def __init__(self, emit: Emitter, contents: Contents, surroundings: Surroundings) -> None:
        self._emit, self._contents, self._surroundings = emit, contents, surroundings
        self._arithmetic = Arithmetic(emit)

    def load(self, load: Load, pred: Bit, offset: Value) -> Value:
        place, steps = self._words(load, offset)
        if load.memory.space is Space.GLOBAL:
            words = [self._trap(load, [self._address(offset, each)], pred)[0] for each in steps]
        else:
            base = pack_word(self._emit, offset)
            words = [self._emit.ordered(Code.LOAD, base, constant(each)) for each in steps]
        bits = unpack(words, WORD_BITS * len(words))
        return self._arithmetic.shift_right(bits, [LOW] * 3 + place, width=load.width)

    def store(self, store: Store, pred: Bit, offset: Value, value: Value, mask: Value) -> None:
        emit, shift_left = self._emit, self._arithmetic.shift_left
        place, steps = self._words(store, offset)
        lanes = [bit for bit in mask for _ in range(store.size_bytes // len(mask))]
        lanes = shift_left(resized(lanes, WORD_BYTES * len(steps)), place)
        value = shift_left(resized(value, WORD_BITS * len(steps)), [LOW] * 3 + place)
        is_buffer = store.memory.space is Space.GLOBAL
        for k, (step, data) in enumerate(zip(steps, pack(emit, value), strict=True)):
            skipped = [~bit for bit in lanes[WORD_BYTES * k : WORD_BYTES * (k + 1)]]
            if skipped != [LOW] * WORD_BYTES:
                self._contents.stores_bytes.add(store.memory if is_buffer else None)
            address, enable = self._address(offset, step), self._enable(pred, skipped)
            if is_buffer:
                self._trap(store, [address, data], enable)
            else:
                emit.ordered(Code.STORE, address, data, enable, delay=STORE_DISTANCE)

    def _enable(self, pred: Bit, skipped: Value) -> Bit:
        """A bit with the predicate, in a register that names the skipped bytes."""
        field = pack_word(self._emit, [pred._replace(inverted=False), *skipped])
        return Bit(self._emit.whole(field).word, 0, pred.inverted)

    def look_up(self, entries: tuple[int, ...], width: int, index: Value) -> Value:
        entry = self._entry(entries[: 1 << len(index)], width, index[: bits_for(len(entries))])
        if len(entries) >= 1 << len(index):
            return entry
        is_past = self._arithmetic.less(literal(len(entries) - 1, len(index)), index)
        return self._arithmetic.select(is_past, [LOW] * width, entry)

    def _entry(self, entries: tuple[int, ...], width: int, index: Value) -> Value:
        if len(entries) == 1:
            return literal(entries[0], width)
        zeros = (width - 1).bit_length()
        together = WORD_BITS >> zeros
        if together > 1 and not together < len(entries) <= _LONGEST_UNFOLDED:
            rows = (entries[k : k + together] for k in range(0, len(entries), together))
            words = tuple(sum(x << (k << zeros) for k, x in enumerate(row)) for row in rows)
            inner = bits_for(together)
            word = self._entry(words, WORD_BITS, index[inner:])
            return self._arithmetic.shift_right(word, [LOW] * zeros + index[:inner], width=width)
        (row,), bits = pack(self._emit, index, clean=True), list[Bit]()
        for piece in pieces([LOW] * width):
            column = tuple(each >> len(bits) & (1 << len(piece)) - 1 for each in entries)
            first, low = self._contents.column(column, len(piece))
            found = self._emit.pure(Code.TABLE, row, constant(first))
            bits += unpack([found], low + len(piece))[low:]
        return bits

    def _words(self, access: Access, offset: Value) -> tuple[Value, range]:
        """Where in its first word an access starts, and what its offset lacks of each address."""
        align = min(access.align_bytes, WORD_BYTES)
        zeros = align.bit_length() - 1
        start = 0 if access.memory.space is Space.GLOBAL else self._contents.start(access.memory)
        end = start + WORD_BYTES - align + access.size_bytes
        return [LOW] * zeros + offset[zeros:_BYTE_BITS], range(start, end, WORD_BYTES)

    def _address(self, offset: Value, step: int) -> Field:
        emit = self._emit
        return emit.pure(Code.ADD, pack_word(emit, offset), constant(step))

    def _trap(self, access: Access, words: Sequence[Field], enable: Bit) -> list[Field]:
        """The port is an access of one word, and it ignores the low bits of the offset."""
        is_store = isinstance(access, Store)
        args: list[Node] = [TRUE, undef(WORD_BITS), *[undef(WORD_BITS), TRUE] * is_store]
        node = replace(access, width=0 if is_store else WORD_BITS, args=args)
        port = self._surroundings.port(
            (type(access), access.memory), node, range(1, 1 + len(words))
        )
        return trap(self._emit, port, words, enable)
