"""Integer multiplication, from DSP products, rows of adders, or shifts of one factor."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.arith.bits import Bits, cat
from clhls.arith.extents import trailing_zeros, trimmed
from clhls.arith.fixed import Fixed, total
from clhls.arith.steps import iterates, repeat, sections
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import to_signed

DSP_WORTH_LUTS = 100
"""A product that takes no more LUTs than this leaves the DSP for a wider one."""

_Pair = tuple[Fixed, Fixed]


def multiply(a: Bits, b: Bits, dsp_bits: int, extra_bits: int = 0) -> Bits:
    """The product, modulo the operands' width. A constant operand comes second.

    One operand of a DSP may have `extra_bits` more than the other.
    """
    width = a.width
    zeros = trailing_zeros(a.node), trailing_zeros(b.node)
    top = width - sum(zeros)
    if top <= 0:
        return a.const(0, width)
    x, y = (_factor(bits, low, top) for bits, low in zip((a, b), zeros, strict=True))
    return _product(x, y, top, dsp_bits, extra_bits).at(0).word(top).padded(sum(zeros))


def _factor(bits: Bits, zeros: int, top: int) -> Fixed:
    """The bits above the trailing zeros that reach a product of `top` bits."""
    factor = trimmed(bits).at(-zeros).scaled(-zeros)
    return trimmed(factor.word(top)) if factor.bits.width > top else factor


def _product(x: Fixed, y: Fixed, top: int, dsp_bits: int, extra_bits: int) -> Fixed:
    if not dsp_bits:
        x, y = _rows_of(x, y)
        in_steps = y.bits.value is None and iterates(y.bits, y.bits.width)
        return _in_steps(x, y, top) if in_steps else _in_luts(x, y, top)
    pairs = list(_limb_pairs(x, y, top, dsp_bits, extra_bits))
    on_dsps = sum(min(_luts(*pair, top), DSP_WORTH_LUTS) + dsp_bits for pair in pairs) - dsp_bits
    if _luts(x, y, top) <= on_dsps:
        return _in_luts(x, y, top)
    terms = [
        _in_luts(p, q, top) if _luts(p, q, top) <= DSP_WORTH_LUTS else _on_dsp(p, q, top)
        for p, q in pairs
    ]
    return total(_abutted(terms), top=top)


def _limb_pairs(x: Fixed, y: Fixed, top: int, dsp_bits: int, extra_bits: int) -> Iterator[_Pair]:
    """The pairs of DSP-sized pieces whose products reach below bit `top`."""
    # The sign of a factor as wide as the product changes none of its bits.
    x, y = (Fixed.of(f.bits) if f.bits.width >= top else f for f in (x, y))
    # Synthesis gives both operands of a DSP one signedness, which costs an unsigned one a bit.
    step = dsp_bits - (x.signed or y.signed)
    is_wider = x.bits.width >= y.bits.width
    for p in _limbs(x, step + extra_bits * is_wider):
        for q in _limbs(y, step + extra_bits * (not is_wider)):
            if (reach := top + p.point + q.point) > 0:
                yield _cut(p, reach), _cut(q, reach)


def _limbs(x: Fixed, step: int) -> Iterator[Fixed]:
    low = 0
    while x.bits.width - low > step + x.signed:
        yield Fixed.of(x.bits[low : low + step], -low)
        low += step
    yield x.at(-low)


def _cut(limb: Fixed, width: int) -> Fixed:
    return Fixed.of(limb.bits[:width], limb.point) if limb.bits.width > width else limb


def _on_dsp(x: Fixed, y: Fixed, top: int) -> Fixed:
    # In one order, the two cross products of a square are one node.
    x, y = sorted((x, y), key=lambda factor: (factor.point, factor.bits.width))
    point, b = x.point + y.point, x.bits.b
    width = min(x.bits.width + y.bits.width, top + point)
    node = b.op(Opcode.PRODUCT, width, [x.bits.node, y.bits.node], (int(x.signed), int(y.signed)))
    return Fixed.of(Bits(b, node), point, signed=x.signed or y.signed)


def _abutted(terms: list[Fixed]) -> list[Fixed]:
    """The same sum in fewer terms: two that do not overlap are one word."""
    joined: list[Fixed] = []
    for term in sorted(terms, key=lambda term: -term.point):
        for k, lower in enumerate(joined):
            if not lower.signed and lower.bits.width <= (gap := lower.point - term.point):
                word = cat(lower.word(gap), term.bits)
                joined[k] = Fixed.of(word, lower.point, signed=term.signed)
                break
        else:
            joined.append(term)
    return joined


def _digits(y: Fixed, top: int) -> list[tuple[int, bool]]:
    """The position of each digit of a factor that may be nonzero, and whether it subtracts.

    A constant is written in canonical signed digits, no two of which are adjacent.
    """
    width = y.bits.width
    if (value := y.bits.value) is None:
        return [(k, y.signed and k == width - 1) for k in range(min(width, top))]
    value = to_signed(value, width) if y.signed else value
    digits = []
    for position in range(top):
        if value & 1:
            minus = bool(value & 2) and value != 3 and position < top - 1
            digits.append((position, minus))
            value += 1 if minus else -1
        value >>= 1
    return digits


def _rows_of(x: Fixed, y: Fixed) -> _Pair:
    """The factor to repeat, then the one that says where: a constant, or else the narrower."""
    if y.bits.value is None and (x.bits.value is not None or x.bits.width < y.bits.width):
        return y, x
    return x, y


def _luts(x: Fixed, y: Fixed, top: int) -> int:
    """An estimate for `_in_luts`: an adder for each row but the first, and a gate for each bit."""
    x, y = _rows_of(x, y)
    reach = top + x.point + y.point
    rows = [min(x.bits.width + 1, reach - position) for position, _ in _digits(y, reach)]
    return sum(rows[1:]) + (sum(rows) if y.bits.value is None else 0)


def _in_luts(x: Fixed, y: Fixed, top: int) -> Fixed:
    x, y = _rows_of(x, y)
    reach = top + x.point + y.point
    digits = _digits(y, reach)
    rows: tuple[list[Fixed], list[Fixed]] = [], []
    if y.bits.value is None and (pairs := sum(not minus for _, minus in digits) // 2) > 1:
        first, second, *others = _paired_rows(x, y, pairs, reach)
        rows[0].extend([first.plus(second, top=top), *others])
        digits = digits[2 * pairs :]
    for position, minus in digits:
        row = _cut(x, reach - position).scaled(position - y.point)
        if y.bits.value is None:
            row = row.const(0, row.point).unless(y.bits[position], row)
        rows[minus].append(row)
    return total(*rows, top=top) if any(rows) else x.const(0)


def _paired_rows(x: Fixed, y: Fixed, pairs: int, reach: int) -> Iterator[Fixed]:
    """Two bits of `y` choose among 0, x, 2x and 3x, so all the pairs share one adder."""
    once = x.scaled(x.point)
    twice = once.scaled(1)
    thrice = once.plus(twice, top=reach)
    for position in range(0, 2 * pairs, 2):
        odd, high = y.bits[position], y.bits[position + 1]
        row = twice.const(0).unless(high, twice).unless(odd, once.unless(high, thrice))
        yield _cut(row, reach - position).scaled(position - x.point - y.point)


def _in_steps(x: Fixed, y: Fixed, top: int) -> Fixed:
    """One adder takes the rows in turn, the most significant first."""
    width, signed = min(x.bits.width + y.bits.width, top), x.signed or y.signed

    def step(digits: Bits, so_far: Bits) -> tuple[Bits, Bits]:
        return digits.padded(1), so_far.padded(1)[:width] + digits[-1].pick(x.word(width), 0)

    digits = y.word(width) if y.signed else y.bits
    product = digits.const(0, width)
    for each in reversed(sections(digits, digits.width)):
        _, product = repeat(len(each), step, digits[each.start : each.stop], product)
    return Fixed.of(product, signed=signed)
