"""The datapath, as one pipelined loop of ordinary IR. It runs instructions until one traps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from clhls.cost.cells import bram_count, rom_count
from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, TRUE, Node, undef
from clhls.ir.objects import Ivdep, LoopHints, Memory, MemoryHints, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for
from clhls.microcode.assemble import Assembled
from clhls.microcode.isa import (
    PLACE_BITS,
    RESULT_DISTANCE,
    WORD_BITS,
    WORD_BYTES,
    WRITES_NOTHING,
    Code,
    word_count,
)
from clhls.microcode.translate import Program
from clhls.target import Family

_INSTRUCTION_CYCLES = 3
"""With fewer, results would have to be forwarded, which makes the datapath a quarter larger."""
_READ_PORTS = 2


@dataclass(frozen=True)
class Trap:
    """What the datapath has stopped for."""

    port: Node
    words: list[Node]
    enable: Node
    resume: Node
    """The address of the next instruction."""


def chosen(b: Builder, options: Sequence[tuple[Node, Node]]) -> Node:
    """The value whose condition holds, through a tree of selects. If none does, any of them."""
    if len(options) == 1:
        return options[0][1]
    first, second = options[: len(options) // 2], options[len(options) // 2 :]
    return b.select(reduce(b.or_, (bit for bit, _ in first)), chosen(b, first), chosen(b, second))


def word_offset(b: Builder, address: Node, bits: int = WORD_BITS) -> Node:
    """The offset of the word that has this byte, if addresses have so many bits."""
    return b.resize(b.append_zeros(b.slice(address, 2, max(bits - 2, 1)), 2), WORD_BITS)


def store_mask(b: Builder, enable: Node) -> Node:
    return b.not_(b.slice(enable, 1, WORD_BYTES))


class Datapath:
    """It has only the units that the program uses."""

    def __init__(self, b: Builder, program: Program, assembled: Assembled, family: Family) -> None:
        self._family = family
        self._b, self._program, self._assembled = b, program, assembled
        instructions = assembled.instructions
        self._codes = [code for code in Code if any(x.code is code for x in instructions)]
        self._register_bits = bits_for(len(assembled.initial))
        self.address_bits = bits_for(len(instructions))
        contents = b"".join(each.to_bytes(WORD_BYTES, "little") for each in assembled.initial)
        hints = MemoryHints(banks=1, max_replicas=_READ_PORTS)
        self._registers = self._ram("registers", len(contents), contents, hints)
        self._stores_bytes = None in program.contents.stores_bytes
        hints = MemoryHints(banks=WORD_BYTES if self._stores_bytes else 1)
        self._arrays = self._ram("arrays", program.contents.array_bytes, None, hints)

    def run(self, start: Node, answer: Node, hints: LoopHints) -> Trap:
        """From the instruction at `start`. `answer` is what the last port gave."""
        b, promise = self._b, Ivdep(RESULT_DISTANCE, (self._registers,))
        with b.loop(
            TRUE, replace(hints, ivdep=(promise,), ii=_INSTRUCTION_CYCLES, ii_is_goal=True)
        ) as loop:
            address = b.carried(start, "microcode address")
            # A jump is known only after the next instruction has started, which then does nothing.
            jumped, target = b.carried(FALSE, "jump"), b.carried(undef(start.width), "jump address")
            self._decode(address, jumped)
            following = b.add(address, 1)
            address.next = b.select(jumped, target, following)
            jumped.next, target.next = self._fires(Code.JUMP), b.resize(self._x, start.width)
            self._write(self._results(answer))
            self._store_and_check()
            words = [b.slice(self._z, 0, 1 + WORD_BYTES), self._x, self._y, *self._pushed()]
            loop.again = b.not_(self._fires(Code.TRAP))
        port, resume, enable, *words = (
            b.result(loop, each, undef(each.width)) for each in (self._target, following, *words)
        )
        return Trap(port, words, enable, resume)

    def _ram(
        self, name: str, size_bytes: int, contents: bytes | None, hints: MemoryHints
    ) -> Memory:
        return Memory(
            name=f"microcode {name}",
            space=Space.PRIVATE,
            size_bytes=size_bytes,
            element_bytes=WORD_BYTES,
            span=self._b.span,
            contents=contents,
            hints=hints,
        )

    def _decode(self, address: Node, is_void: Node) -> None:
        """The fields are the code, a register to write, a number, and three registers to read.

        The number of a check or a port can be large, so it takes the place of the first register.
        """
        b, numbers = self._b, self._assembled.numbers
        rows = [
            (
                self._codes.index(each.code),
                *((numbers[each.target], each.number) if each.target else (each.number, 0)),
                *(numbers[word] for word in each.operands),
            )
            for each in self._assembled.instructions
        ]
        widths = [bits_for(max(column) + 1) for column in zip(*rows, strict=True)]
        lows = [sum(widths[:k]) for k in range(len(widths))]
        entries = tuple(sum(x << low for x, low in zip(row, lows, strict=True)) for row in rows)
        word = self._rom(entries, sum(widths), address)
        word.name = "microcode"
        self._code, self._target, self._number, *fields = map(
            b.slice, [word] * len(lows), lows, widths
        )
        self._is_real = b.not_(is_void)
        self._x, self._y, self._z = (
            b.load(TRUE, self._registers, self._register(each), WORD_BITS, align_bytes=WORD_BYTES)
            for each in fields
        )

    def _register(self, field: Node) -> Node:
        b = self._b
        return b.resize(b.append_zeros(b.resize(field, self._register_bits), 2), WORD_BITS)

    def _is(self, *codes: Code) -> Node:
        b, used = self._b, [self._codes.index(each) for each in codes if each in self._codes]
        return reduce(b.or_, [b.eq(self._code, each) for each in used] or [FALSE])

    def _fires(self, code: Code) -> Node:
        b = self._b
        return b.and_(b.and_(self._is(code), self._is_real), b.slice(self._z, 0))

    def _write(self, results: list[tuple[Node, Node]]) -> None:
        b, used = self._b, [each for each in results if each[0] is not FALSE]
        if used:
            pred = b.and_(b.not_(self._is(*sorted(WRITES_NOTHING, key=str))), self._is_real)
            offset = self._register(self._target)
            b.store(pred, self._registers, offset, chosen(b, used), align_bytes=WORD_BYTES)

    def _results(self, answer: Node) -> list[tuple[Node, Node]]:
        """Each unit's condition and result, those that come late last."""
        b, x, y, is_ = self._b, self._x, self._y, self._is
        total, flag = self._adder()
        product = b.mul(b.resize(x, 2 * WORD_BITS), b.resize(y, 2 * WORD_BITS))
        loaded = b.load(
            is_(Code.LOAD), self._arrays, self._array_offset(), WORD_BITS, align_bytes=WORD_BYTES
        )
        return [
            (is_(Code.INPUT), self._word_of(self._inputs())),
            (is_(Code.ANSWER), self._word_of(_words_of(b, answer))),
            (is_(Code.XOR), b.xor(x, y)),
            (is_(Code.ADD, Code.SUBTRACT), total),
            (is_(Code.CARRY, Code.ABOVE, Code.GREATER, Code.EQUAL), b.resize(flag, WORD_BITS)),
            (is_(Code.ZEROS), b.op(Opcode.CLZ, WORD_BITS, [x])),
            (is_(Code.SELECT, Code.MERGE, Code.FUNNEL), self._shifter()),
            (is_(Code.TABLE), self._rom(self._program.contents.rom or [0], WORD_BITS, x)),
            (is_(Code.LOAD), loaded),
            (is_(Code.LOW), b.slice(product, 0, WORD_BITS)),
            (is_(Code.HIGH), b.slice(product, WORD_BITS, WORD_BITS)),
        ]

    def _adder(self) -> tuple[Node, Node]:
        """The sum, and the bit that a comparison gives."""
        b, x, y, low = self._b, self._x, self._y, self._b.slice(self._z, 0)
        addend = b.select(self._is(Code.SUBTRACT, Code.ABOVE, Code.GREATER), b.not_(y), y)
        total = b.add(b.concat(TRUE, x, FALSE), b.concat(low, addend, FALSE))
        signs_differ = b.xor(b.slice(x, WORD_BITS - 1), b.slice(y, WORD_BITS - 1))
        carry = b.xor(b.slice(total, WORD_BITS + 1), b.and_(self._is(Code.GREATER), signs_differ))
        flag = b.select(self._is(Code.EQUAL), b.and_(b.eq(x, y), low), carry)
        return b.slice(total, 1, WORD_BITS), flag

    def _shifter(self) -> Node:
        """A funnel shift, and then a choice for each bit."""
        b, x, y, z = self._b, self._x, self._y, self._z
        funnels, selects = self._is(Code.FUNNEL), self._is(Code.SELECT)
        number = b.resize(self._number, PLACE_BITS)
        distance = b.select(funnels, b.slice(z, 0, PLACE_BITS), b.select(selects, 0, number))
        shifted = b.slice(b.lshr(b.concat(x, b.select(funnels, y, x)), distance), 0, WORD_BITS)
        takes_all = b.or_(funnels, b.slice(b.lshr(z, number), 0))
        picks = b.select(self._is(Code.MERGE), z, b.resize(takes_all, WORD_BITS, signed=True))
        return b.or_(b.and_(shifted, picks), b.and_(y, b.not_(picks)))

    def _inputs(self) -> list[Node]:
        return [_words_of(self._b, leaf)[k] for leaf, k in self._program.surroundings.inputs]

    def _word_of(self, words: list[Node]) -> Node:
        """The one that the instruction names."""
        b, level = self._b, words or [undef(WORD_BITS)]
        for k in range(bits_for(len(level))):
            bit = b.slice(b.resize(self._number, k + 1), k)
            pairs = [level[n : n + 2] for n in range(0, len(level), 2)]
            level = [b.select(bit, each[-1], each[0]) for each in pairs]
        return level[0]

    def _rom(self, entries: Sequence[int], width: int, index: Node) -> Node:
        """In pieces whose lengths are powers of two, where that takes fewer block RAMs."""
        b, bits = self._b, bits_for(len(entries))
        head, tail = entries[: 1 << bits - 1], entries[1 << bits - 1 :]
        padded, exact = (
            count(self._family, width, len(entries)) for count in (rom_count, bram_count)
        )
        if padded == exact:
            return b.op(Opcode.TABLE, width, [b.resize(index, bits)], tuple(entries))
        return b.select(
            b.slice(index, bits - 1), *(self._rom(x, width, index) for x in (tail, head))
        )

    def _array_offset(self) -> Node:
        return word_offset(self._b, self._x, bits_for(self._program.contents.array_bytes))

    def _store_and_check(self) -> None:
        b = self._b
        pred, offset = self._fires(Code.STORE), self._array_offset()
        if self._stores_bytes:
            for k in range(WORD_BYTES):
                enabled = b.and_(pred, b.slice(store_mask(b, self._z), k))
                b.store(enabled, self._arrays, b.add(offset, k), b.slice(self._y, 8 * k, 8))
        else:
            b.store(pred, self._arrays, offset, self._y, align_bytes=WORD_BYTES)
        for number, check in self._program.surroundings.checks.values():
            pred = b.and_(self._fires(Code.CHECK), b.eq(self._target, number))
            b.append(
                replace(
                    check, args=[pred, b.resize(b.concat(self._x, self._y), check.args[1].width)]
                )
            )

    def _pushed(self) -> list[Node]:
        """A shift register, two words wide, for as many as the widest port takes."""
        b, ports = self._b, self._program.surroundings.ports.values()
        sizes = (sum(word_count(x.node.args[k].width) for k in x.given) for x in ports)
        words: list[Node] = [self._x, self._y]
        for k in range(max(sizes, default=0) - 2):
            words.append(held := b.carried(undef(WORD_BITS), "port operand"))
            held.next = b.select(b.and_(self._is(Code.PUSH), self._is_real), words[k], held)
        return words[2:]


def _words_of(b: Builder, value: Node) -> list[Node]:
    lows = range(0, value.width, WORD_BITS)
    return [b.resize(b.slice(value, k, min(WORD_BITS, value.width - k)), WORD_BITS) for k in lows]
