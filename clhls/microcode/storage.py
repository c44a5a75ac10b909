"""Loads, stores and tables, from memories that give and take only whole, aligned words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clhls.ir.nodes import TRUE, Access, Load, Node, Store, undef
from clhls.ir.objects import Memory, Space
from clhls.microcode.arithmetic import Arithmetic
from clhls.microcode.bits import (
    LOW,
    Bit,
    Value,
    condition,
    literal,
    pack,
    pieces,
    resized,
    unpack,
)
from clhls.microcode.emitter import ZERO, Emitter
from clhls.microcode.isa import PLACE_BITS, WORD_BITS, WORD_BYTES, Code, Word
from clhls.microcode.ports import Surroundings, trap

_BYTE_BITS = 2
"""Of a byte's place in its word."""


@dataclass
class Contents:
    """All the kernel's arrays lie in one RAM, and all its tables in one ROM."""

    starts: dict[Memory, int] = field(default_factory=dict)
    array_bytes: int = 0
    stores_bytes: set[Memory | None] = field(default_factory=set)
    """The buffers, and with None the RAM, of which some store writes only part of a word."""
    tables: dict[tuple[int, ...], int] = field(default_factory=dict)
    """The first word of each."""
    rom: list[int] = field(default_factory=list)

    def start(self, memory: Memory) -> int:
        if memory not in self.starts:
            assert memory.size_bytes is not None
            self.starts[memory] = self.array_bytes
            self.array_bytes += -(-memory.size_bytes // WORD_BYTES) * WORD_BYTES
        return self.starts[memory]

    def table(self, entries: tuple[int, ...], stride_bits: int) -> int:
        if (key := (stride_bits, *entries)) not in self.tables:
            self.tables[key] = len(self.rom)
            text = "".join(f"{each:0{stride_bits}b}"[::-1] for each in entries)
            words = range(0, len(text), WORD_BITS)
            self.rom += (int(text[k : k + WORD_BITS][::-1], 2) for k in words)
        return self.tables[key]


class Storage:
    def __init__(self, emit: Emitter, contents: Contents, surroundings: Surroundings) -> None:
        self._emit, self._contents, self._surroundings = emit, contents, surroundings
        self._arithmetic = Arithmetic(emit)

    def load(self, load: Load, pred: Bit, offset: Value) -> Value:
        place, addresses = self._words(load, offset)
        bits = [bit for each in addresses for bit in self._load_word(load, pred, each)]
        return self._arithmetic.shift_right(bits, [LOW] * 3 + place, width=load.width)

    def store(self, store: Store, pred: Bit, offset: Value, value: Value, mask: Value) -> None:
        emit, shift_left = self._emit, self._arithmetic.shift_left
        place, addresses = self._words(store, offset)
        lanes = [bit for bit in mask for _ in range(store.size_bytes // len(mask))]
        lanes = shift_left(resized(lanes, WORD_BYTES * len(addresses)), place)
        value = shift_left(resized(value, WORD_BITS * len(addresses)), [LOW] * 3 + place)
        is_buffer = store.memory.space is Space.GLOBAL
        for k, (address, data) in enumerate(zip(addresses, pieces(value), strict=True)):
            skipped = [~bit for bit in lanes[WORD_BYTES * k : WORD_BYTES * (k + 1)]]
            if skipped != [LOW] * WORD_BYTES:
                self._contents.stores_bytes.add(store.memory if is_buffer else None)
            (word,), (enable,) = pack(emit, data), pack(emit, [pred, *skipped])
            if is_buffer:
                self._trap(store, [address, word], enable)
            else:
                emit.ordered(Code.STORE, address, word, enable)

    def look_up(self, entries: tuple[int, ...], width: int, index: Value) -> Value:
        """An entry takes a whole number of nibbles, so that a wide one wastes little."""
        arithmetic, emit = self._arithmetic, self._emit
        used = max(len(entries) - 1, 1).bit_length()
        stride = -(-width // 4) * 4 if width > 2 else width
        position = [LOW] * WORD_BITS
        for k in (k for k in range(stride.bit_length()) if stride >> k & 1):
            position = arithmetic.add(position, resized([LOW] * k + index[:used], WORD_BITS))
        grain = min(stride & -stride, WORD_BITS)
        zeros = grain.bit_length() - 1
        place = [LOW] * zeros + position[zeros:PLACE_BITS]
        first, bits = self._contents.table(entries, stride), []
        for k in range(-(-(WORD_BITS - grain + width) // WORD_BITS)):
            row = resized(position[PLACE_BITS:], WORD_BITS)
            (address,) = pack(emit, arithmetic.add(row, literal(first + k, WORD_BITS)))
            bits += unpack([emit.pure(Code.TABLE, address)], WORD_BITS)
        entry = arithmetic.shift_right(bits, place, width=width)
        if len(entries) >= 1 << len(index):
            return entry
        is_past = arithmetic.less(literal(len(entries) - 1, len(index)), index)
        return arithmetic.select(is_past, [LOW] * width, entry)

    def _words(self, access: Access, offset: Value) -> tuple[Value, list[Word]]:
        """Where in its first word an access starts, and the addresses of all that it may touch."""
        align = min(access.align_bytes, WORD_BYTES)
        zeros = align.bit_length() - 1
        start = 0 if access.memory.space is Space.GLOBAL else self._contents.start(access.memory)
        end = start + WORD_BYTES - align + access.size_bytes
        addresses = [
            pack(self._emit, self._arithmetic.add(offset, literal(each, WORD_BITS)))[0]
            for each in range(start, end, WORD_BYTES)
        ]
        return [LOW] * zeros + offset[zeros:_BYTE_BITS], addresses

    def _load_word(self, load: Load, pred: Bit, address: Word) -> Value:
        if load.memory.space is Space.GLOBAL:
            return unpack(self._trap(load, [address], condition(self._emit, pred)), WORD_BITS)
        return unpack([self._emit.ordered(Code.LOAD, address, ZERO)], WORD_BITS)

    def _trap(self, access: Access, words: Sequence[Word], enable: Word) -> list[Word]:
        """The port is an access of one word, and it ignores the low bits of the offset."""
        is_store = isinstance(access, Store)
        args: list[Node] = [TRUE, undef(WORD_BITS), *[undef(WORD_BITS), TRUE] * is_store]
        node = replace(access, width=0 if is_store else WORD_BITS, args=args)
        port = self._surroundings.port(
            (type(access), access.memory), node, range(1, 1 + len(words))
        )
        return trap(self._emit, port, words, enable)
