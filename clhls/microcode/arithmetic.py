"""The IR's integer operations, of any width, in microinstructions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, product

from clhls.ir.nodes import Op
from clhls.ir.opcodes import Opcode
from clhls.microcode.bits import (
    Value,
    halves,
    literal,
    literal_of,
    pack,
    pack_word,
    pieces,
    resized,
    unpack,
)
from clhls.microcode.emitter import Emitter
from clhls.microcode.isa import (
    HIGH,
    LOW,
    ONES,
    PLACE_BITS,
    WORD_BITS,
    ZERO,
    Bit,
    Code,
    Field,
    Word,
    constant,
    word_count,
)

_MOST_RUNS = 4
"""A mask that leaves more pieces is cheaper to apply than they are to join."""
_HALVES = Code.LOW, Code.HIGH


class Arithmetic:
    def __init__(self, emit: Emitter) -> None:
        self._emit = emit

    def operate(self, op: Op, args: Sequence[Value], unused: int = 0) -> Value:
        """Nothing needs the lowest `unused` bits of the result."""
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
                return self.add(a, b, unused) if op.code is Opcode.ADD else self.subtract(a, b)
            case Opcode.MUL, [a, b]:
                return self._multiply(a, b, unused)
            case Opcode.EQ, [a, b]:
                return [self.equal(a, b)]
            case Opcode.ULT | Opcode.SLT, [a, b]:
                return [self.less(a, b, signed=op.code is Opcode.SLT)]
            case Opcode.SELECT, [[bit], a, b]:
                return self.select(bit, a, b)
            case Opcode.SHL, [a, count]:
                is_shorter = word_count(len(a) - unused) + unused // WORD_BITS < word_count(len(a))
                padding = -unused % WORD_BITS * is_shorter
                return self.shift_left([LOW] * padding + a, count)[padding:]
            case Opcode.LSHR | Opcode.ASHR, [a, count]:
                dropped = unused * (len(a) > WORD_BITS)
                fill = a[-1] if op.code is Opcode.ASHR else LOW
                return [LOW] * dropped + self.shift_right(a[dropped:], count, fill)
            case Opcode.CLZ, [a]:
                return self._leading_zeros(a)
            case Opcode.PARITY, [a] if isinstance(op.attr, tuple):
                return [self._parity(a, mask) for mask in op.attr]
        raise AssertionError(op.code)

    def select(self, bit: Bit, a: Value, b: Value) -> Value:
        if bit.is_constant or a == b:
            return a if bit.inverted else b
        if len(a) == 1:
            return [self._select_bit(bit, a[0], b[0])]
        emit, result = self._emit, list[Bit]()
        for x, y in zip(pieces(a), pieces(b), strict=True):
            field = emit.pure(Code.SELECT, pack_word(emit, x), pack_word(emit, y), bit)
            chosen = unpack([field], len(x))
            result += (
                p if p == q and p.is_constant else r for p, q, r in zip(x, y, chosen, strict=True)
            )
        return result

    def add(self, a: Value, b: Value, unused: int = 0) -> Value:
        if all(LOW in pair for pair in zip(a, b, strict=True)):
            return self._bitwise(Opcode.OR, a, b)
        for x, y in (a, b), (b, a):
            if all(bit == LOW for bit in y[1:]) and not y[0].is_constant:
                return self._sum(x, [LOW] * len(x), y[0])
            if unused and x[0] in (HIGH, y[0]) and not y[0].is_constant:  # a carry in
                return [LOW if x[0] == y[0] else ~y[0], *self._sum(x[1:], y[1:], y[0])]
            is_inverted = all(bit.inverted or bit.is_constant for bit in y)
            if (known := literal_of(x)) is not None and is_inverted:
                most = sum(bit.inverted << k for k, bit in enumerate(y))
                taken = [LOW if bit.is_constant else ~bit for bit in y]
                return self.subtract(literal(known + most, len(x)), taken)
        return self._sum(a, b, LOW)

    def subtract(self, a: Value, b: Value) -> Value:
        return self._sum(a, b, HIGH, Code.SUBTRACT, Code.ABOVE)

    def _sum(
        self, a: Value, b: Value, carry: Bit, code: Code = Code.ADD, carrying: Code = Code.CARRY
    ) -> Value:
        emit, words = self._emit, []
        for x, y in zip(pack(emit, a), pack(emit, b), strict=True):
            words.append(emit.pure(code, x, y, carry))
            carry = _flag(emit.pure(carrying, x, y, carry))
        return unpack(words, len(a))

    def equal(self, a: Value, b: Value) -> Bit:
        pairs = [(x, y) for x, y in zip(a, b, strict=True) if x != y]
        if any(x == ~y for x, y in pairs):
            return LOW
        if len(pairs) == 1:
            return ~self._bitwise(Opcode.XOR, *([bit] for bit in pairs[0]))[0]
        emit, same = self._emit, HIGH
        if literal_of(b) is None:
            for x, y in zip(pack(emit, a, clean=True), pack(emit, b, clean=True), strict=True):
                same = _flag(emit.pure(Code.EQUAL, x, y, same))
            return same
        # Bits can be compared with a constant where they lie.
        wanted = {(bit.word, bit.position, bit.inverted != known.inverted) for bit, known in pairs}
        for word in dict.fromkeys(bit.word for bit, _ in pairs):
            zeros, ones = (
                sum(1 << k for x, k, y in wanted if x is word and y is side)
                for side in (False, True)
            )
            if zeros & ones:
                return LOW
            field = self._masked(word, zeros | ones)
            same = _flag(emit.pure(Code.EQUAL, field, constant(ones), same))
        return same

    def _masked(self, word: Word, mask: int) -> Field:
        run = Field(word, 0, (mask & -mask).bit_length() - 1, mask.bit_length())
        fields = (each for each in (Field(word), run) if not each.mask & ~mask)
        return next(fields, None) or self._emit.pure(Code.AND, Field(word), constant(mask))

    def less(self, a: Value, b: Value, *, signed: bool = False) -> Bit:
        emit, width = self._emit, word_count(len(a)) * WORD_BITS
        if signed and literal_of(b) == 0:
            return a[-1]
        xs, ys = (pack(emit, resized(x, width, x[-1] if signed else LOW)) for x in (a, b))
        at_least = HIGH
        for k, (x, y) in enumerate(zip(xs, ys, strict=True), 1):
            code = Code.GREATER if signed and k == len(xs) else Code.ABOVE
            if x.is_whole or y.signed:
                at_least = ~_flag(emit.pure(code, y, x, ~at_least))
            else:
                at_least = _flag(emit.pure(code, x, y, at_least))
        return ~at_least

    def shift_right(
        self, a: Value, count: Value, fill: Bit = LOW, width: int | None = None
    ) -> Value:
        """Gives the lowest `width` bits, or as many as `a` has."""
        emit, width = self._emit, width or len(a)
        if (distance := literal_of(count)) is not None:
            return resized(a[distance:], width, fill)
        near = max((len(a) - 1).bit_length(), PLACE_BITS)
        a = resized(a, word_count(len(a)) * WORD_BITS, fill)
        for k, bit in enumerate(count[PLACE_BITS:near], PLACE_BITS):
            a = self.select(bit, resized(a[1 << k :], len(a), fill), a)
        by, words = self._count(count), pack(emit, a)
        shifted = [
            emit.pure(Code.RIGHT, low, emit.pure(Code.RIGHT_OUT, high, ZERO, by), by)
            for low, high in pairwise(words)
        ]
        last = Code.RIGHT if fill == LOW else Code.SIGNED_RIGHT
        bits = unpack([*shifted, emit.pure(last, words[-1], ZERO, by)], len(a))
        return self.select(self._is_zero(count[near:]), resized(bits, width, fill), [fill] * width)

    def shift_left(self, a: Value, count: Value) -> Value:
        emit, width = self._emit, len(a)
        if (distance := literal_of(count)) is not None:
            return resized([LOW] * min(distance, width) + a, width)
        near = max((width - 1).bit_length(), PLACE_BITS)
        for k, bit in enumerate(count[PLACE_BITS:near], PLACE_BITS):
            a = self.select(bit, resized([LOW] * (1 << k) + a, width), a)
        by = self._count(count)
        shifted = [
            emit.pure(Code.LEFT, high, emit.pure(Code.LEFT_OUT, low, ZERO, by), by)
            for low, high in pairwise([ZERO, *pack(emit, a)])
        ]
        return self.select(self._is_zero(count[near:]), unpack(shifted, width), [LOW] * width)

    def _count(self, count: Value) -> Bit:
        """The operand that makes a shift go by the count, modulo a word."""
        return Bit(self._emit.whole(pack_word(self._emit, resized(count, PLACE_BITS))).word)

    def _is_zero(self, a: Value) -> Bit:
        return self.equal(a, [LOW] * len(a))

    def _select_bit(self, bit: Bit, a: Bit, b: Bit) -> Bit:
        """One side stays where it lies, and the other is brought to match it."""
        if a.is_constant and b.is_constant:
            return bit if a.inverted else ~bit
        emit, stays = self._emit, a if b.is_constant else b

        def matching(side: Bit) -> Field:
            flips = constant(ONES * (side.inverted != stays.inverted))
            distance = (side.position - stays.position) % WORD_BITS
            return emit.pure(Code.XOR, Field(side.word, distance), flips)

        chosen = emit.pure(Code.SELECT, matching(a), matching(b), bit)
        result = unpack([chosen], WORD_BITS)[stays.position]
        return ~result if stays.inverted else result

    def _bitwise(self, code: Opcode, a: Value, b: Value) -> Value:
        known = [_folded(code, x, y) or _folded(code, y, x) for x, y in zip(a, b, strict=True)]
        if all(known) and (len(a) == 1 or _runs(filter(None, known)) <= _MOST_RUNS):
            return list(filter(None, known))
        if len(a) == 1 and code is not Opcode.XOR:
            (bit,), kept = (b, a) if b[0].inverted else (a, b)  # a condition is inverted for free
            return self.select(bit, *((kept, [LOW]) if code is Opcode.AND else ([HIGH], kept)))
        if len(a) == 1 and (a[0].inverted or b[0].inverted):
            (bit,) = self._bitwise(code, *([x[0]._replace(inverted=False)] for x in (a, b)))
            return [bit if a[0].inverted == b[0].inverted else ~bit]
        emit = self._emit
        pairs = zip(pack(emit, a), pack(emit, b), strict=True)
        words = [emit.pure(Code[code.name], p, q) for p, q in pairs]
        computed = zip(known, unpack(words, len(a)), strict=True)
        return [bit if bit and bit.is_constant else other for bit, other in computed]

    def _multiply(self, a: Value, b: Value, unused: int) -> Value:
        width = len(a)
        zeros = [next((k for k, bit in enumerate(x) if bit != LOW), width) for x in (a, b)]
        top = max(width - sum(zeros), 0)
        x, y = (each[k : k + top] for each, k in zip((a, b), zeros, strict=True))
        if top > WORD_BITS and max(_significant(x), _significant(y)) <= WORD_BITS:
            bits = self._multiply_words(x, y, max(unused - sum(zeros), 0))
        else:
            bits = self._multiply_long(x, y)
        return resized([LOW] * sum(zeros) + bits, width)

    def _multiply_long(self, a: Value, b: Value) -> Value:
        emit, total = self._emit, [LOW] * len(a)
        for (i, x), (j, y) in product(enumerate(pack(emit, a)), enumerate(pack(emit, b))):
            if (low := WORD_BITS * (i + j)) < len(a):
                both = [emit.pure(Code.LOW, x, y), emit.pure(Code.HIGH, x, y)]
                total[low:] = self.add(total[low:], unpack(both, len(a) - low))
        return total

    def _multiply_words(self, a: Value, b: Value, unused: int) -> Value:
        """Of factors that fit a word. They move up, if the high word then has all that is used."""
        emit, width = self._emit, len(a)
        spare = [WORD_BITS - _significant(each) for each in (a, b)]
        lift = max(WORD_BITS - unused, 0)
        lift *= lift <= sum(spare) and width + lift <= 2 * WORD_BITS
        lifts = min(lift, spare[0]), max(lift - spare[0], 0)
        x, y = (([LOW] * k + each)[:WORD_BITS] for k, each in zip(lifts, (a, b), strict=True))
        factors = pack_word(emit, x), pack_word(emit, y)
        low, high = (unpack([emit.pure(each, *factors)], WORD_BITS) for each in _HALVES)
        for sign, other in (a[-1], y), (b[-1], x):
            if sign != LOW:
                high = self.subtract(high, self.select(sign, other, [LOW] * WORD_BITS))
        fill = LOW if a[-1] == b[-1] == LOW else high[-1]
        return resized([*low, *high][lift:], width, fill)

    def _leading_zeros(self, a: Value) -> Value:
        """Word by word from the lowest: one that is all zeros adds the count of those below it."""
        emit, count = self._emit, [LOW] * WORD_BITS
        padding = -len(a) % WORD_BITS
        stop = [HIGH] if padding and HIGH not in a[: WORD_BITS - padding] else []
        for piece in pieces([LOW] * (padding - len(stop)) + stop + a):
            own = unpack([emit.pure(Code.ZEROS, *halves(emit, piece))], WORD_BITS)
            count = self.add(own, self.select(own[PLACE_BITS], count, [LOW] * WORD_BITS))
        return resized(count[: len(a).bit_length()], len(a))

    def _parity(self, a: Value, mask: int) -> Bit:
        bits = [bit for k, bit in enumerate(a) if mask >> k & 1] or [LOW]
        while len(bits) > 1:
            half = -(-len(bits) // 2)
            bits = self._bitwise(Opcode.XOR, bits[:half], resized(bits[half:], half))
        return bits[0]


def _flag(field: Field) -> Bit:
    return unpack([field], 1)[0]


def _significant(a: Value) -> int:
    """The bits below the zeros that lead it, or else up to and with its sign."""
    length = next((k + 1 for k in reversed(range(len(a))) if a[k] != a[-1]), 0)
    return length + (a[-1] != LOW)


def _runs(bits: Iterable[Bit]) -> int:
    """How many stretches of it lie side by side in one register."""
    places = [(x.word, x.position - k) for k, x in enumerate(bits)]
    return sum(word is not ZERO.word for (word, _), _ in groupby(places))


def _folded(code: Opcode, known: Bit, other: Bit) -> Bit | None:
    if not known.is_constant:
        return None
    if code is Opcode.XOR:
        return ~other if known.inverted else other
    return other if known.inverted == (code is Opcode.AND) else known
