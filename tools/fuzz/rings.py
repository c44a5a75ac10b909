"""Rows and work-items with slow recurrences, which interleave, and with loops that are skipped."""

from __future__ import annotations

import numpy as np

from clhls.boards import find_target
from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements
from tools.fuzz.typesystem import UINT, random_array

_ROWS = 20
_IN_WORDS = 64
_MOST_TRIPS = 8
_ALIASED = "__global const uint *in, __global uint *out"
_DISTINCT = "__global const uint *restrict in, __global uint *restrict out"


class Rings(Statements):
    """Row `r` writes only its own words of `out`, so the rows may be work-items."""

    def case(self) -> Case:
        rng, name, are_items = self.rng, f"k{self.tag}", self.chance(0.35)
        header = fixed(f"__kernel void {name}({rng.choice([_ALIASED, _DISTINCT])}, int n, uint p)")
        total = "" if are_items or self.chance(0.7) else "total"
        loops = sequence(self._loop(2) for _ in range(rng.choice([1, 1, 2])))
        row = (
            f"uint a = {total or rng.choice(['0', 'r', 'p', 'in[r]'])}, b = 1, c = r;\n@"
            f"out[r] = a + 3u * b + 5u * c;\n{total and 'total = a ^ r;'}\n"
        )
        if are_items:
            text = f"int r = get_global_id(0);\nif (r < n) {{\n{row}}}\n"
        else:
            text = f"uint total = 0;\nfor (int r = 0; r < n; r++) {{\n{row}}}\n"
        calls = []
        for n in rng.choice([0, 1, 2]), _ROWS, rng.randint(3, _ROWS):
            words = _ROWS * (1 + _MOST_TRIPS)
            arrays = random_array(rng, UINT, _IN_WORDS), np.zeros(words, np.uint32)
            sizes = {"global_size": (_ROWS,)} if are_items else {}
            calls.append(Call(name, *arrays, np.int32(n), np.uint32(rng.randrange(6)), **sizes))
        target = find_target(rng.choice(["generic", "generic", "ulx3s-85f"]))
        return Case(self.program(header, fixed(text, loops)), calls, target=target)

    def _loop(self, levels: int) -> Piece:
        rng, i = self.rng, "ji"[levels - 1]
        trips = rng.choice(["p", "p", "in[r] % 8", "(in[r] % 4 ? 1 : 7)", "r % 3", "5"])
        more = rng.choice(["", "", "", " && b % 5", f" && in[(r + {i}) % {_IN_WORDS}] % 4"])
        count = rng.randint(1, 1 + self.budget // 4)
        steps = [self._step(i) for _ in range(count)]
        if levels > 1 and self.chance(0.2):
            steps.insert(rng.randrange(count + 1), self._loop(levels - 1))
        guard = rng.choice(["", "", "", "if (in[r + 1] & 2)\n", "if (r == p)\n"])
        pragma = rng.choice(["unroll 1"] * 5 + ["unroll 2", "max_interleaving 3"])
        head = f"for (int {i} = 0; {i} < {trips}{more}; {i}++)"
        return statement(f"{guard}#pragma {pragma}\n{head} {{\n@}}", sequence(steps))

    def _step(self, i: str) -> Piece:
        rng = self.rng
        place = rng.choice(
            [f"r + {i}", f"r * 2 + {i}", f"r + 5 * {i}", i, "c % 64", f"in[{i}] % 64"]
        )
        x = f"in[{place}]"
        kinds = [f"a = a * (a | 1) + {x};"] * 3 + [
            f"a = (a + {x}) * p ^ a >> 7;",
            f"b = b * b + {rng.choice(['a', 'r', '3', x])};",
            f"c += {x} & 3;",
            f"c = c * c + {i};",
            f"if ({x} & 1) a *= a + 2;",
            "c = b, b = a;",
            f"out[{_ROWS} + r * {_MOST_TRIPS} + {i}] {rng.choice(['=', '=', '+='])} a;",
        ]
        return statement(rng.choice(kinds))
