"""Valid programs with a few tokens changed. Only `CompileError` may come of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

from tools.fuzz.pieces import Piece, sequence
from tools.fuzz.statements import Case

_ROOT = Path(__file__).parents[2]
_TOKEN = re.compile(r'[ \t]*(?:[\w.]*\d[\w.]*|\w+|"[^"\n]*"|<<|>>|&&|\|\||\+\+|->|[^\w\s]=?|\n)')
_STRAYS = """
    0 -1 1e999 0x7fffffff 4294967296 99999999999999999999999 0x 1.0h 08 '' 'ab' "text" " /* \\ # ##
    ( ) [ ] { } , ; : ? * & . -> ... = void bool half double int3 float16 size_t struct union enum
    typedef const static extern volatile restrict __kernel __global __local __constant channel pipe
    sizeof goto case default break return while __attribute__((packed)) __attribute__((aligned(0)))
    __VA_ARGS__ __LINE__ defined printf barrier get_global_id vload4 convert_int atomic_add é
"""


@cache
def directly_written() -> list[str]:
    paths = sorted(path for top in ("examples", "tests") for path in (_ROOT / top).rglob("*.cl"))
    return [path.read_text("utf-8-sig", errors="replace") for path in paths]


def mutant(rng: Random, originals: Sequence[str]) -> Case:
    text = re.sub(r"//.*", "", rng.choice(originals)).replace("@", "")
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        # A token of the same class mostly keeps the syntax, and so reaches the later stages.
        alike = [each for each in tokens if each[-1].isalnum() == tokens[at][-1].isalnum()]
        inserted = [
            [],
            [f" {rng.choice(_STRAYS.split())} "],
            [f" {rng.choice(alike).lstrip(' ')}"],
            [f" {rng.choice(alike).lstrip(' ')}"],
            tokens[other : other + rng.randint(1, 12)],
        ]
        tokens[at : at + rng.choice([0, 1, 1, 1, 1, 2, 5])] = rng.choice(inserted)
        tokens = tokens or ["\n"]
    lines = (Piece(line, (), "") for line in "".join(tokens).splitlines(keepends=True))
    return Case(sequence(lines), [])
