"""The IR's integer operations, of any width, in microinstructions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, product

from clhls.ir.nodes import Op
from clhls.ir.opcodes import Opcode
from clhls.microcode.bits import (
    HIGH,
    LOW,
    Bit,
    Value,
    literal,
    literal_of,
    pack,
    pieces,
    resized,
    unpack,
)
from clhls.microcode.emitter import ONE, ZERO, Emitter, constant
from clhls.microcode.isa import ONES, PLACE_BITS, WORD_BITS, Code, Word, word_count


class Arithmetic:
    def __init__(self, emit: Emitter) -> None:
        self._emit = emit

    def operate(self, op: Op, args: Sequence[Value]) -> Value:
        match op.code, args:
            case Opcode.SLICE, [a] if isinstance(op.attr, int):
                return a[op.attr : op.attr + op.width]
            case Opcode.CONCAT | Opcode.ZEXT | Opcode.REG, _:
                return resized([bit for each in args for bit in each], op.width)
            case Opcode.SEXT, [a]:
                return resized(a, op.width, a[-1])
            case Opcode.NOT, [a]:
                return [~bit for bit in a]
            case Opcode.AND | Opcode.OR | Opcode.XOR, [a, b]:
                return self._bitwise(op.code, a, b)
            case Opcode.ADD | Opcode.SUB, [a, b]:
                return self.add(a, b, subtract=op.code is Opcode.SUB)
            case Opcode.MUL, [a, b]:
                return self._multiply(a, b)
            case Opcode.EQ, [a, b]:
                return [self.equal(a, b)]
            case Opcode.ULT | Opcode.SLT, [a, b]:
                return [self.less(a, b, signed=op.code is Opcode.SLT)]
            case Opcode.SELECT, [[bit], a, b]:
                return self.select(bit, a, b)
            case Opcode.SHL, [a, count]:
                return self.shift_left(a, count)
            case Opcode.LSHR | Opcode.ASHR, [a, count]:
                return self.shift_right(a, count, a[-1] if op.code is Opcode.ASHR else LOW)
            case Opcode.CLZ, [a]:
                return self._leading_zeros(a)
            case Opcode.PARITY, [a] if isinstance(op.attr, tuple):
                return [self._parity(a, mask) for mask in op.attr]
        raise AssertionError(op.code)

    def select(self, bit: Bit, a: Value, b: Value) -> Value:
        if bit.inverted:
            bit, a, b = ~bit, b, a
        if bit == LOW or a == b:
            return b
        if len(a) == 1:
            return [self._select_bit(bit, a[0], b[0])]
        emit, result = self._emit, list[Bit]()
        for x, y in zip(pieces(a), pieces(b), strict=True):
            (first,), (second,) = pack(emit, x), pack(emit, y)
            chosen = unpack([emit.pure(Code.SELECT, first, second, bit.word, bit.position)], len(x))
            result += (
                p if p == q and p.is_constant else r for p, q, r in zip(x, y, chosen, strict=True)
            )
        return result

    def add(self, a: Value, b: Value, *, subtract: bool = False) -> Value:
        emit, width = self._emit, len(a)
        if not subtract and all(LOW in pair for pair in zip(a, b, strict=True)):
            return self._bitwise(Opcode.OR, a, b)
        summing, carrying = (Code.SUBTRACT, Code.ABOVE) if subtract else (Code.ADD, Code.CARRY)
        carry, words = constant(int(subtract)), []
        for x, y in zip(pack(emit, a), pack(emit, b), strict=True):
            words.append(emit.pure(summing, x, y, carry))
            carry = emit.pure(carrying, x, y, carry)
        return unpack(words, width)

    def equal(self, a: Value, b: Value) -> Bit:
        pairs = [(x, y) for x, y in zip(a, b, strict=True) if x != y]
        if any(x == ~y for x, y in pairs):
            return LOW
        if len(pairs) == 1:
            return ~self._bitwise(Opcode.XOR, *([bit] for bit in pairs[0]))[0]
        emit, same = self._emit, ONE
        if literal_of(b) is None:
            for x, y in zip(pack(emit, a, clean=True), pack(emit, b, clean=True), strict=True):
                same = emit.pure(Code.EQUAL, x, y, same)
            return unpack([same], 1)[0]
        # Bits can be compared with a constant where they lie.
        wanted = {(bit.word, bit.position, bit.inverted != known.inverted) for bit, known in pairs}
        for word in dict.fromkeys(bit.word for bit, _ in pairs):
            zeros, ones = (
                sum(1 << k for x, k, y in wanted if x is word and y is side)
                for side in (False, True)
            )
            if zeros & ones:
                return LOW
            if word.mask & ~(zeros | ones):
                word = emit.pure(Code.MERGE, word, ZERO, constant(zeros | ones))
            same = emit.pure(Code.EQUAL, word, constant(ones), same)
        return unpack([same], 1)[0]

    def shift_right(
        self, a: Value, count: Value, fill: Bit = LOW, width: int | None = None
    ) -> Value:
        """Gives the lowest `width` bits, or as many as `a` has."""
        width = width or len(a)
        if (distance := literal_of(count)) is not None:
            return resized(a[distance:], width, fill)
        near = max(len(a).bit_length(), PLACE_BITS)
        for k, bit in enumerate(count[PLACE_BITS:near], PLACE_BITS):
            a = self.select(bit, resized(a[1 << k :], len(a), fill), a)
        shifted = self._funnel(resized(a, width + 2 * WORD_BITS, fill), count, width)
        return self.select(self._is_zero(count[near:]), shifted, [fill] * width)

    def shift_left(self, a: Value, count: Value) -> Value:
        width = len(a)
        if (distance := literal_of(count)) is not None:
            return resized([LOW] * min(distance, width) + a, width)
        near = max(width.bit_length(), PLACE_BITS)
        for k, bit in enumerate(count[PLACE_BITS:near], PLACE_BITS):
            a = self.select(bit, resized([LOW] * (1 << k) + a, width), a)
        # To the left by 31, and back by the complement of the count.
        back = [~bit for bit in resized(count, PLACE_BITS)]
        raised = resized([LOW] * (WORD_BITS - 1) + a, width + 2 * WORD_BITS)
        return self.select(
            self._is_zero(count[near:]), self._funnel(raised, back, width), [LOW] * width
        )

    def _funnel(self, a: Value, count: Value, width: int) -> Value:
        """Shifts right by less than a word. `a` must reach a word past the result's last."""
        emit, words = self._emit, pack(self._emit, a)
        (distance,) = pack(emit, resized(count, PLACE_BITS))
        pairs = pairwise(words[: word_count(width) + 1])
        return unpack([emit.pure(Code.FUNNEL, low, high, distance) for low, high in pairs], width)

    def _is_zero(self, a: Value) -> Bit:
        return self.equal(a, [LOW] * len(a))

    def _select_bit(self, bit: Bit, a: Bit, b: Bit) -> Bit:
        """One side stays where it lies, and the other is brought to match it."""
        if a.is_constant and b.is_constant:
            return bit if a.inverted else ~bit
        emit, stays = self._emit, a if b.is_constant else b

        def matching(side: Bit) -> Word:
            flips = constant(ONES * (side.inverted != stays.inverted))
            distance = (side.position - stays.position) % WORD_BITS
            moved = emit.pure(Code.MERGE, side.word, ZERO, constant(ONES), distance)
            return emit.pure(Code.XOR, moved, flips)

        word = emit.pure(Code.SELECT, matching(a), matching(b), bit.word, bit.position)
        return stays._replace(word=word)

    def _bitwise(self, code: Opcode, a: Value, b: Value) -> Value:
        known = [_folded(code, x, y) or _folded(code, y, x) for x, y in zip(a, b, strict=True)]
        if all(known):
            return list(filter(None, known))
        emit = self._emit
        if len(a) == 1 and code is not Opcode.XOR:
            return (
                self.select(a[0], b, [LOW]) if code is Opcode.AND else self.select(a[0], [HIGH], b)
            )
        words = []
        for p, q in zip(pack(emit, a), pack(emit, b), strict=True):
            operands = {Opcode.AND: (p, ZERO, q), Opcode.OR: (q, p, q), Opcode.XOR: (p, q, ZERO)}
            words.append(emit.pure(Code.XOR if code is Opcode.XOR else Code.MERGE, *operands[code]))
        computed = zip(known, unpack(words, len(a)), strict=True)
        return [bit if bit and bit.is_constant else other for bit, other in computed]

    def less(self, a: Value, b: Value, *, signed: bool = False) -> Bit:
        emit, width = self._emit, word_count(len(a)) * WORD_BITS
        xs, ys = (pack(emit, resized(x, width, x[-1] if signed else LOW)) for x in (a, b))
        above = ZERO
        for k, (x, y) in enumerate(zip(xs, ys, strict=True), 1):
            above = emit.pure(Code.GREATER if signed and k == len(xs) else Code.ABOVE, y, x, above)
        return unpack([above], 1)[0]

    def _multiply(self, a: Value, b: Value) -> Value:
        emit, width = self._emit, len(a)
        zeros = [next((k for k, bit in enumerate(x) if bit != LOW), width) for x in (a, b)]
        top = max(width - sum(zeros), 0)
        xs, ys = (pack(emit, x[k : k + top]) for x, k in zip((a, b), zeros, strict=True))
        total = [LOW] * top
        for (i, x), (j, y) in product(enumerate(xs), enumerate(ys)):
            if (low := WORD_BITS * (i + j)) < top:
                halves = [emit.pure(Code.LOW, x, y), emit.pure(Code.HIGH, x, y)]
                total[low:] = self.add(total[low:], unpack(halves, top - low))
        return resized([LOW] * sum(zeros) + total, width)

    def _leading_zeros(self, a: Value) -> Value:
        """Word by word from the lowest: one that is not zero overrules those below it."""
        emit, count = self._emit, list[Bit]()
        for k, (piece, word) in enumerate(
            zip(pieces(a), pack(emit, a, clean=True), strict=True), 1
        ):
            own = unpack([emit.pure(Code.ZEROS, word)], WORD_BITS)
            own = self.add(own, literal(len(a) - k * WORD_BITS, WORD_BITS))
            count = own if k == 1 else self.select(self._is_zero([*piece]), count, own)
        return resized(count[: len(a).bit_length()], len(a))

    def _parity(self, a: Value, mask: int) -> Bit:
        bits = [bit for k, bit in enumerate(a) if mask >> k & 1] or [LOW]
        while len(bits) > 1:
            half = -(-len(bits) // 2)
            bits = self._bitwise(Opcode.XOR, bits[:half], resized(bits[half:], half))
        return bits[0]


def _folded(code: Opcode, known: Bit, other: Bit) -> Bit | None:
    if not known.is_constant:
        return None
    if code is Opcode.XOR:
        return ~other if known.inverted else other
    return other if known.inverted == (code is Opcode.AND) else known
