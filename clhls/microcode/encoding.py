"""The program as the contents of ROMs, and the logic that reads an instruction from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from clhls.cost.cells import bram_count, rom_count
from clhls.cost.delays import is_rom
from clhls.ir.builder import Builder
from clhls.ir.nodes import Node, Op, const
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for
from clhls.microcode.assemble import Assembled
from clhls.microcode.isa import WORD_BITS, Code, Field, Instruction
from clhls.microcode.logic import Shape
from clhls.target import Family

_Row = tuple[int, ...]
_SHAPE_COLUMNS = 4
_MOST_BITS_IN_LUTS = 1024
"""Of the last piece of a ROM."""


@dataclass(frozen=True)
class Fetched:
    code: Node
    pauses: Node
    target: Node
    """The register to write. The number of a check or a port can be large, so it goes here too."""
    sources: list[Node]
    number: Node
    """Or the position of the bit c."""
    inverts: Node
    shapes: tuple[Shape, Shape]


class Encoding:
    """An instruction has a *head*, which is needed at once, and *details* about its operands.

    Where it saves block RAM, the details are in a ROM of their own, which has each set of them
    once. That is read in the same cycle as the registers.
    """

    def __init__(self, assembled: Assembled, family: Family) -> None:
        self._family, self._numbers = family, assembled.numbers
        instructions = assembled.instructions
        used = {each.code for each in instructions}
        self.codes = [code for code in Code if code in used]
        heads, details = [*map(self._head, instructions)], [*map(_details, instructions)]
        places = {row: k for k, row in enumerate(dict.fromkeys(details))}
        together = [_Rows([(*x, *y) for x, y in zip(heads, details, strict=True)])]
        apart = [_Rows([(*x, places[y]) for x, y in zip(heads, details, strict=True)])]
        apart.append(_Rows([*places]))
        options = [apart, together] if apart[1].brams(family) else [together]
        self._roms = min(options, key=lambda roms: sum(x.brams(family) for x in roms))
        self.brams = sum(each.brams(family) for each in self._roms)

    def _head(self, each: Instruction) -> _Row:
        target = self._numbers[each.target] if each.target else each.number * _is_call(each)
        sources = (self._numbers[word] for word in each.operands)
        return self.codes.index(each.code), each.pauses, target, *sources

    def fetch(self, b: Builder, address: Node) -> Fetched:
        columns = [address]
        for each in self._roms:
            columns += each.read(b, self._family, columns.pop())
        code, pauses, target, x, y, z, number, inverts, *rest = columns
        shapes = Shape(*rest[:_SHAPE_COLUMNS]), Shape(*rest[_SHAPE_COLUMNS:])
        return Fetched(code, pauses, target, [x, y, z], number, inverts, shapes)


def _is_call(each: Instruction) -> bool:
    return each.code in (Code.TRAP, Code.CHECK)


def _details(each: Instruction) -> _Row:
    first = each.a._replace(signed=True) if each.code is Code.SIGNED_RIGHT else each.a
    number = each.c.position + each.number * (not _is_call(each))
    return number, each.c.inverted, *_shape(first), *_shape(each.b)


def _shape(field: Field) -> _Row:
    return field.rotation, field.low, WORD_BITS - field.high, field.signed


class _Rows:
    """Each column is as wide as its largest entry."""

    def __init__(self, rows: Sequence[_Row]) -> None:
        self._widths = [max(column).bit_length() for column in zip(*rows, strict=True)]
        *self._lows, width = accumulate(self._widths, initial=0)
        self._width = max(width, 1)
        self._entries = [sum(x << k for x, k in zip(row, self._lows, strict=True)) for row in rows]

    def brams(self, family: Family) -> int:
        return rom_brams(family, self._entries, self._width)

    def read(self, b: Builder, family: Family, index: Node) -> list[Node]:
        word = rom(b, family, self._entries, self._width, index)
        pairs = zip(self._lows, self._widths, strict=True)
        return [b.slice(word, low, width) if width else const(1, 0) for low, width in pairs]


def rom_brams(family: Family, entries: Sequence[int], width: int) -> int:
    is_large = is_rom(Op(code=Opcode.TABLE, width=width, attr=tuple(entries)))
    return bram_count(family, width, len(entries)) * is_large


def rom(b: Builder, family: Family, entries: Sequence[int], width: int, index: Node) -> Node:
    """In pieces whose lengths are powers of two, where that takes fewer block RAMs."""
    bits = bits_for(len(entries))
    if rom_count(family, width, len(entries)) == bram_count(family, width, len(entries)):
        return b.op(Opcode.TABLE, width, [b.resize(index, bits)], tuple(entries))
    head, tail = entries[: 1 << bits - 1], list(entries[1 << bits - 1 :])
    if len(tail) * width > _MOST_BITS_IN_LUTS:
        tail += [0] * (family.bram_shapes[0][0] - len(tail))
    pieces = (rom(b, family, each, width, index) for each in (tail, head))
    return b.select(b.slice(b.resize(index, bits), bits - 1), *pieces)
