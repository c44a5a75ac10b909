"""Random operands, weighted to the corners where arithmetic goes wrong."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from clhls.ir.floats import FORMATS, Format
from clhls.ir.opcodes import Opcode
from tools.numerics.evaluate import Words

REALS = {16: np.float16, 32: np.float32, 64: np.float64}
_WORDS = {16: np.uint16, 32: np.uint32, 64: np.uint64}


def as_floats(words: Words, width: int) -> Words:
    return words.astype(_WORDS[width]).view(REALS[width])


def as_words(values: Words, width: int) -> Words:
    with np.errstate(over="ignore"):
        return values.astype(REALS[width]).view(_WORDS[width]).astype(np.uint64)


def mixed(rng: Generator, *choices: Words) -> Words:
    """At each place, the element of one of the choices."""
    return np.asarray(np.choose(rng.integers(len(choices), size=len(choices[0])), choices))


def integers(rng: Generator, count: int, width: int) -> Words:
    """Uniform bits, runs of ones and of zeros, and short numbers of either sign."""
    mask = np.uint64((1 << width) - 1)

    def run() -> Words:
        return np.asarray(mask >> rng.integers(0, width + 1, count, np.uint64))

    noise = rng.integers(0, 1 << width, count, np.uint64)
    plain = mixed(rng, noise, noise & run(), noise & ~run(), run() ^ run(), run() & 1)
    return mixed(rng, plain, plain, ~plain, plain + 1) & mask


def floats(rng: Generator, count: int, width: int) -> Words:
    """Zeros, subnormals, the largest numbers, infinities and NaNs, as often as ordinary ones."""
    form = FORMATS[width]
    highest = 2 * form.bias + 1
    near = rng.integers(0, 3, count)
    spread = rng.integers(-form.precision - 2, max(form.precision + 2, 66), count)
    anywhere = rng.integers(0, highest + 1, count)
    field = mixed(rng, near, highest - near, form.bias + spread, form.bias + near - 1, anywhere)
    return _assembled(rng, field, form)


def operands_of(code: Opcode, rng: Generator, count: int, width: int) -> list[Words]:
    """Operands related so that results tie, cancel, underflow and overflow."""
    if code is Opcode.ITOF:
        return [integers(rng, count, width)]
    form = FORMATS[width]
    x = floats(rng, count, width)
    with np.errstate(all="ignore"):
        a = as_floats(x, width)
        match code:
            case Opcode.FMUL | Opcode.FDIV | Opcode.FMA:
                goal = as_floats(floats(rng, count, width), width)
                aimed = as_words(a / goal if code is Opcode.FDIV else goal / a, width)
                y = mixed(rng, floats(rng, count, width), _nudged(rng, aimed, form))
                if code is not Opcode.FMA:
                    return [x, y]
                return [x, y, _partner(rng, as_words(a * as_floats(y, width), width), form)]
            case Opcode.FSQRT:
                return [
                    mixed(rng, x, x & form.sign - 1, _nudged(rng, as_words(a * a, width), form))
                ]
            case Opcode.FROUND | Opcode.FCONVERT | Opcode.FTOI:
                edge = rng.choice([-149, -126, -24, -14, 15, 127], count) + rng.integers(
                    -2, 12, count
                )
                return [mixed(rng, x, x, _assembled(rng, form.bias + edge, form))]
    return [x, _partner(rng, x, form)]


def _assembled(rng: Generator, field: Words, form: Format) -> Words:
    count = len(field)
    field = np.clip(field, 0, 2 * form.bias + 1).astype(np.uint64)
    sign = rng.integers(0, 2, count, np.uint64) * np.uint64(form.sign)
    return np.asarray(sign | field << form.fraction_bits | integers(rng, count, form.fraction_bits))


def _nudged(rng: Generator, x: Words, form: Format) -> Words:
    """A few places up or down, and with either sign."""
    moved = x + rng.integers(0, 5, len(x), np.uint64) - 2 & form.sign - 1
    return np.asarray(moved | rng.integers(0, 2, len(x), np.uint64) * np.uint64(form.sign))


def _partner(rng: Generator, x: Words, form: Format) -> Words:
    """Something to add to x: unrelated, all but equal, or overlapping it."""
    field = (x >> form.fraction_bits & 2 * form.bias + 1).astype(np.int64)
    reach = mixed(rng, *(np.full(len(x), n) for n in (2, form.precision + 4, 3 * form.precision)))
    overlapping = _assembled(rng, field + rng.integers(-reach, reach + 1), form)
    return mixed(rng, floats(rng, len(x), form.width), _nudged(rng, x, form), overlapping)
