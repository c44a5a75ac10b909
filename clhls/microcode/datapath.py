"""The datapath, as one pipelined loop of ordinary IR. It runs instructions until one traps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

from clhls.cost.cells import bram_count
from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, TRUE, Carried, Const, Node, Op, undef
from clhls.ir.objects import Ivdep, LoopHints, Memory, MemoryHints, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for
from clhls.microcode import logic
from clhls.microcode.assemble import Assembled
from clhls.microcode.encoding import Encoding, rom, rom_brams
from clhls.microcode.isa import (
    OPERANDS,
    PLACE_BITS,
    SHIFTS,
    STORE_DISTANCE,
    WORD_BITS,
    WORD_BYTES,
    WRITES_NOTHING,
    Code,
    word_count,
)
from clhls.microcode.logic import Shape
from clhls.microcode.translate import Program
from clhls.target import Family


@dataclass(frozen=True)
class Trap:
    """What the datapath has stopped for."""

    port: Node
    words: list[Node]
    enable: Node
    resume: Node
    """The address of the next instruction."""


class Datapath:
    """It has only the units that the program uses."""

    def __init__(self, b: Builder, program: Program, assembled: Assembled, family: Family) -> None:
        self._b, self._program, self._family = b, program, family
        self._encoding, self._distance = Encoding(assembled, family), assembled.distance
        self._in_use = {(each.code, each.number) for each in assembled.instructions}
        self._register_bits = bits_for(len(assembled.initial))
        self.address_bits = bits_for(len(assembled.instructions))
        contents = b"".join(each.to_bytes(WORD_BYTES, "little") for each in assembled.initial)
        ports = OPERANDS - (program.design.cycles > 1)
        hints = MemoryHints(banks=1, max_replicas=ports)
        self.registers = self._ram("registers", len(contents), contents, hints)
        self._stores_bytes = None in program.contents.stores_bytes
        hints = MemoryHints(banks=WORD_BYTES if self._stores_bytes else 1)
        self._arrays = self._ram("arrays", program.contents.array_bytes, None, hints)
        outside = (x.size_bytes or 0 for x in program.outside if x.space is not Space.GLOBAL)
        array_bytes = program.contents.array_bytes, *outside
        self.brams = (
            self._encoding.brams
            + rom_brams(family, program.contents.rom, WORD_BITS)
            + bram_count(family, WORD_BITS, len(assembled.initial)) * ports
            + sum(bram_count(family, WORD_BITS, word_count(8 * each)) for each in array_bytes)
        )

    def run(self, start: Node, answer: Node, hints: LoopHints) -> Trap:
        """From the instruction at `start`. `answer` is what the last port gave."""
        b, cycles = self._b, self._program.design.cycles
        promises = Ivdep(self._distance, (self.registers,)), Ivdep(STORE_DISTANCE, (self._arrays,))
        with b.loop(TRUE, replace(hints, ivdep=promises, ii=cycles, ii_is_goal=True)) as loop:
            address = b.carried(start, "microcode address")
            # The instructions that have started before a jump takes effect do nothing.
            jumps = self._delay_line(FALSE, "jump")
            targets = self._delay_line(undef(start.width), "jump address")
            self._is_real = b.not_(logic.any_of(b, jumps))
            self._read(address)
            following, is_taken = b.add(address, 1), self._fires(Code.JUMP)
            address.next = b.select(jumps[-1], targets[-1], following)
            jumps[0].next = b.or_(is_taken, b.and_(self._fetched.pauses, self._is_real))
            targets[0].next = b.select(is_taken, b.resize(self._whole[0], start.width), following)
            self._write(self._results(answer))
            self._store_and_check()
            enable = b.slice(self._whole[2], 0, 1 + WORD_BYTES)
            words = [self._fetched.target, following, enable, self._x, self._y, *self._pushed()]
            loop.again = b.not_(self._fires(Code.TRAP))
        port, resume, enable, *words = (b.result(loop, x, undef(x.width)) for x in words)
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

    def _delay_line(self, first: Node, name: str) -> list[Carried]:
        line = [self._b.carried(first, name) for _ in range(self._distance - 1)]
        for earlier, later in pairwise(line):
            later.next = earlier
        return line

    def _read(self, address: Node) -> None:
        """The instruction, its three registers, and from those its fields and its bit."""
        b = self._b
        self._fetched = fetched = self._encoding.fetch(b, address)
        # If they share the ports, the second operand can best wait.
        x, z, y = (
            b.load(TRUE, self.registers, self._register(each), WORD_BITS, align_bytes=WORD_BYTES)
            for each in (fetched.sources[k] for k in (0, 2, 1))
        )
        self._whole, (first, second) = (x, y, z), fetched.shapes
        self._x = logic.cut_out(b, x, self._shifted(first, z), logic.sign_of(b, x, first))
        self._y = logic.cut_out(b, y, second, FALSE)
        self._bit = b.xor(logic.bit_of(b, z, fetched.number), fetched.inverts)

    def _shifted(self, shape: Shape, count: Node) -> Shape:
        """A shift is a field whose shape comes from a register."""
        b, is_ = self._b, self._is
        n = b.slice(count, 0, PLACE_BITS)
        rest = b.op(Opcode.TABLE, PLACE_BITS + 1, [n], tuple(range(WORD_BITS, 0, -1)))
        rotation: list[Node] = []
        borrow: Node = FALSE
        for k, own in enumerate(logic.bits_of(b, shape.rotation, PLACE_BITS)):
            turn = b.xor(b.slice(n, k), b.and_(is_(Code.LEFT, Code.LEFT_OUT), borrow))
            rotation.append(b.select(is_(*SHIFTS), turn, own))
            borrow = b.or_(borrow, b.slice(n, k))

        def bound(own: Node, by_count: Node, by_rest: Node) -> Node:
            options = (TRUE, own), (by_count, n), (by_rest, rest)
            return logic.any_of(b, [b.resize(logic.gated(b, *x), rest.width) for x in options])

        low = bound(shape.low, is_(Code.LEFT), is_(Code.RIGHT_OUT))
        cut = bound(shape.cut, is_(Code.RIGHT, Code.SIGNED_RIGHT), is_(Code.LEFT_OUT))
        return Shape(b.concat(*rotation), low, cut, shape.signed)

    def _register(self, field: Node) -> Node:
        b = self._b
        return b.resize(b.append_zeros(b.resize(field, self._register_bits), 2), WORD_BITS)

    def _is(self, *codes: Code) -> Node:
        table = tuple(int(each in codes) for each in self._encoding.codes)
        return self._b.op(Opcode.TABLE, 1, [self._fetched.code], table) if any(table) else FALSE

    def _is_numbered(self, code: Code, number: int) -> Node:
        if (code, number) not in self._in_use:
            return FALSE
        return self._b.and_(self._is(code), self._b.eq(self._fetched.number, number))

    def _numbered(self, code: Code, words: list[Node]) -> list[tuple[Node, Node]]:
        return [(self._is_numbered(code, k), word) for k, word in enumerate(words)]

    def _fires(self, code: Code) -> Node:
        b = self._b
        return b.and_(b.and_(self._is(code), self._is_real), self._bit)

    def _write(self, results: list[tuple[Node, Node]]) -> None:
        b = self._b
        if used := [each for each in results if each[0] is not FALSE]:
            pred = b.and_(b.not_(self._is(*WRITES_NOTHING)), self._is_real)
            offset = self._register(self._fetched.target)
            b.store(pred, self.registers, offset, logic.one_of(b, used), align_bytes=WORD_BYTES)

    def _results(self, answer: Node) -> list[tuple[Node, Node]]:
        """Each unit's condition and result, those that come late last."""
        b, x, y, is_ = self._b, self._x, self._y, self._is
        total, flag = self._adder()
        product = b.mul(b.resize(x, 2 * WORD_BITS), b.resize(y, 2 * WORD_BITS))
        offset = self._array_offset(total)
        loaded = b.load(is_(Code.LOAD), self._arrays, offset, WORD_BITS, align_bytes=WORD_BYTES)
        table = rom(b, self._family, self._program.contents.rom or [0], WORD_BITS, total)
        inputs = [logic.words_of(b, leaf)[k] for leaf, k in self._program.surroundings.inputs]
        bitwise = self._bitwise()
        return [
            *self._numbered(Code.INPUT, inputs),
            *self._numbered(Code.ANSWER, logic.words_of(b, answer)),
            *self._numbered(Code.GET, self._steppers()),
            (is_(Code.SELECT, Code.AND, Code.OR, Code.XOR, *SHIFTS), bitwise),
            (is_(Code.ADD, Code.SUBTRACT), total),
            (is_(Code.CARRY, Code.ABOVE, Code.GREATER, Code.EQUAL), b.resize(flag, WORD_BITS)),
            (is_(Code.ZEROS), b.op(Opcode.CLZ, WORD_BITS, [bitwise])),
            (is_(Code.TABLE), table),
            (is_(Code.LOAD), loaded),
            (is_(Code.LOW), b.slice(product, 0, WORD_BITS)),
            (is_(Code.HIGH), b.slice(product, WORD_BITS, WORD_BITS)),
            *self._numbered(Code.CIRCUIT, [*map(self._circuit, self._program.circuits)]),
        ]

    def _bitwise(self) -> Node:
        """Two signals choose among a, b, AND and XOR, so that each bit takes one LUT."""
        b, x, y, is_ = self._b, self._x, self._y, self._is
        first = b.select(is_(Code.SELECT), self._bit, is_(Code.AND))
        value = b.select(
            is_(Code.SELECT), b.select(first, x, y), b.select(first, b.and_(x, y), b.xor(x, y))
        )
        return b.or_(value, logic.gated(b, is_(Code.OR), x))

    def _adder(self) -> tuple[Node, Node]:
        """The sum, and the bit that a comparison gives."""
        b, x, y, low = self._b, self._x, self._y, self._bit
        addend = b.select(self._is(Code.SUBTRACT, Code.ABOVE, Code.GREATER), b.not_(y), y)
        total = b.add(b.concat(TRUE, x, FALSE), b.concat(low, addend, FALSE))
        signs_differ = b.xor(b.slice(x, WORD_BITS - 1), b.slice(y, WORD_BITS - 1))
        carry = b.xor(b.slice(total, WORD_BITS + 1), b.and_(self._is(Code.GREATER), signs_differ))
        flag = b.select(self._is(Code.EQUAL), b.and_(b.eq(x, y), low), carry)
        return b.slice(total, 1, WORD_BITS), flag

    def _circuit(self, form: Op) -> Node:
        b, pairs = self._b, zip(form.args, self._whole, strict=False)
        args = [x if isinstance(x, Const) else b.resize(word, x.width) for x, word in pairs]
        return b.resize(b.op(form.code, form.width, args, form.attr), WORD_BITS)

    def _steppers(self) -> list[Node]:
        b, words, span = self._b, [], self._b.span
        for each in self._program.steppers.values():
            strobes = [b.and_(self._is_numbered(Code.SET, k), self._is_real) for k in each.sets]
            words += each.build(b, strobes, self._x)
        b.span = span
        return words

    def _array_offset(self, address: Node) -> Node:
        return logic.word_offset(self._b, address, bits_for(self._program.contents.array_bytes))

    def _store_and_check(self) -> None:
        b = self._b
        pred, offset = self._fires(Code.STORE), self._array_offset(self._x)
        if self._stores_bytes:
            for k in range(WORD_BYTES):
                enabled = b.and_(pred, b.slice(logic.store_mask(b, self._whole[2]), k))
                b.store(enabled, self._arrays, b.add(offset, k), b.slice(self._y, 8 * k, 8))
        else:
            b.store(pred, self._arrays, offset, self._y, align_bytes=WORD_BYTES)
        for number, check in self._program.surroundings.checks.values():
            pred = b.and_(self._fires(Code.CHECK), b.eq(self._fetched.target, number))
            offset = b.resize(b.concat(self._x, self._y), check.args[1].width)
            b.append(replace(check, args=[pred, offset]))

    def _pushed(self) -> list[Node]:
        """A shift register, two words wide, for as many as the widest port takes."""
        b, ports = self._b, self._program.surroundings.ports.values()
        sizes = (sum(word_count(x.node.args[k].width) for k in x.given) for x in ports)
        words: list[Node] = [self._x, self._y]
        for k in range(max(sizes, default=0) - 2):
            words.append(held := b.carried(undef(WORD_BITS), "port operand"))
            held.next = b.select(b.and_(self._is(Code.PUSH), self._is_real), words[k], held)
        return words[2:]
