"""Nests that update arrays in place through run-time strides, and come back to what they stored."""

from __future__ import annotations

import numpy as np

from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements
from tools.fuzz.typesystem import UINT, random_array

_LONGEST = 7
_MARGIN = 24
_LENGTH = 2 * _MARGIN + 2 * (_LONGEST + 3) ** 2
_CACHE = """if (k == k0) v = v0;
if (k == k1) v = v1;
a[k] = v = v * 5 + 1;
k0 = k1, v0 = v1, k1 = k, v1 = v;
"""


class Places(Statements):
    """Most accesses of a nest follow one pattern, so that they lie a few iterations apart."""

    def case(self) -> Case:
        rng, name = self.rng, f"k{self.tag}"
        restrict = "restrict " * self.chance(0.4)
        pointers = f"__global uint *{restrict}x, __global uint *{restrict}y"
        header = fixed(f"__kernel void {name}({pointers}, int n, int m, int w, int flags)")
        on_chip = self.chance(0.4)
        start = f"uint s = 1, k0 = -1, k1 = -1, v0 = 0, v1 = 0, t[{_LENGTH}];\n"
        start += f"__global uint *b = y + {_MARGIN};\n"
        if on_chip:
            start += f"for (int i = 0; i < {_LENGTH}; i++) t[i] = x[i];\nuint *a = t + {_MARGIN};\n"
        else:
            start += f"__global uint *a = x + {_MARGIN};\n"
        end = f"for (int i = 0; i < {_LENGTH}; i++) x[i] = t[i];\n" * on_chip + "y[0] = s;\n"
        nests = [self._nest() for _ in range(rng.choice([1, 1, 2]))]
        source = self.program(header, fixed(start), *nests, fixed(end))
        x, y = (random_array(rng, UINT, _LENGTH) for _ in range(2))
        calls = []
        for aliased in False, False, not restrict:
            n, m, w = (rng.choice([0, 1, 2, 3, 5, _LONGEST, _LONGEST]) for _ in range(3))
            scalars = map(np.int32, (n, m, w, rng.randrange(4)))
            calls.append(Call(name, x, x if aliased else y, *scalars))
        return Case(source, calls)

    def _nest(self) -> Piece:
        rng = self.rng
        self._is_scattered = self.chance(0.3)
        self._pitch = rng.choice(["m", "m", "m", "w", "n", "4"])
        self._pattern = rng.choice(["{i} * {p} + {j}"] * 4 + ["{j} * {p} + {i}", "{j}", "2 * {j}"])
        first = rng.choice(["0", "0", "1", "i", "i + 1"])
        inner = rng.choice(
            [f"j = {first}; j < {bound}; j++" for bound in ("m", "m", "m - 1", "3", "i")]
            + [f"j = m - 1; j >= {first}; j--", f"j = {first}; j < m; j += 2"]
        )
        body = [self._step("j") for _ in range(rng.randint(1, 1 + self.budget // 3))]
        if self.chance(0.1):
            body.append(statement("if ((s & 7) == 1) break;"))
        before, after = (sequence(self._step("0") for _ in range(self.chance(0.3))) for _ in "ab")
        outer = f"for (int i = {rng.choice('001')}; i < {rng.choice('nnm')}; i++)"
        return statement(
            f"{outer} {{\n@for (int {inner}) {{\n@}}\n@}}", before, sequence(body), after
        )

    def _element(self, j: str) -> str:
        rng = self.rng
        if self.chance(0.2):
            index = rng.choice(["i", "i", "w", f"i * {self._pitch}", "(s & 3)", f"({j} & 1)"])
        elif self._is_scattered:
            indices = [f"b[{j} + i] & 7", f"b[{j}] >> 3 & 7", f"{j} ^ w", f"{j} * i & 7"]
            return f"a[{rng.choice(indices)}]"
        else:
            row = rng.choice(["i", "i", "i", "(i - 1)", "(i + 1)"])
            column = f"({j} + {rng.choice([0, 0, 0, -1, -1, 1, -2, 2])})"
            index = self._pattern.format(i=row, j=column, p=self._pitch)
        return f"{rng.choice('aaaab')}[{index}]"

    def _step(self, j: str) -> Piece:
        rng = self.rng
        p, q, r = (self._element(j) for _ in range(3))
        tests = ["flags & 1", "s & 2", f"{q} & 1", f"{j} > 0", f"{j} + 1 < m", f"{j} < i"]
        guard = Piece(f"if ({rng.choice(tests)})\n" * self.chance(0.4), (), "")
        kinds = [
            f"{p} += {q} + s;",
            f"{p} += {q} ^ {r};",
            f"{p} = s * 3 + {j};",
            f"s = s * 3 + {p};",
            f"{{\n{p} = {q};\n{p} += {r};\n}}",
            f"{{\nif (s & 4) {p} = s; else {p} = {q} + 1;\n}}",
            f"{{\nuint u = {p}, v = {q};\nif (u > v) {{\n{p} = v;\n{q} = u;\n}}\n}}",
            f"for (int k = 0; k < {rng.choice('23w')}; k++) {p} += b[k] + 1;",
            f"{{\n{p} = i + {j};\n{q} = b[{j}];\n}}",
            f"{{\nuint k = b[{j} + i] & 3, v = a[k];\n{_CACHE}}}",
        ]
        if self._is_scattered:
            update = rng.choice(["+= k", "+= k", "= k + i", f"^= {q}"])
            unrolled = "#pragma unroll\nfor (int k = 0; k < 8; k++)"
            kinds.append(f"{{\nuint u = b[{j}];\n{unrolled} a[u >> k & 7] {update};\n}}")
        return statement(f"@{rng.choice(kinds)}", guard)
