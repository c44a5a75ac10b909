"""Loops and nests whose indices move as the data decide: parsers, merges and compaction."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from clhls.boards import find_target
from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements

_MARGIN = 96
"""No iteration takes a cursor further than this past its bound."""
_TYPES = {"uchar": np.uint8, "ushort": np.uint16, "int": np.int32}


class Cursors(Statements):
    """Each loop tests its cursors, and counts down `fuel` in case they stand still."""

    def case(self) -> Case:
        rng, name = self.rng, f"k{self.tag}"
        kind, restrict = rng.choice([*_TYPES]), "restrict " * self.chance(0.7)
        longest = 12 * self.budget**2 if self.budget > 8 else 70
        length = 2 * (longest + _MARGIN)
        pointers = ", ".join(f"__global {kind} *{restrict}{each}" for each in "xyz")
        header = fixed(f"__kernel void {name}({pointers}, int n, int m, int skip)")
        start = f"__global {kind} *a = x + {_MARGIN}, *b = y + {_MARGIN}, *out = z + {_MARGIN};\n"
        start += "uint s = 1;\nint i = skip, j = 0, o = 0, fuel = n;\n"
        loops = {self._runs: 3, self._parser: 3, self._in_place: 4, self._modular: 1}
        loop = self.pick({**loops, self._swaps: 2})
        end = fixed("z[0] = s + (s >> 16), z[1] = i, z[2] = j, z[3] = o;\n")
        source = self.program(header, fixed(start), loop, end)
        data, calls = np.random.default_rng(rng.getrandbits(32)), []
        for n in rng.choice([0, 1, 2, 5]), longest // 7, longest:
            x, y, z = data.integers(0, rng.choice([2, 8, 8, 100]), (3, length)).astype(_TYPES[kind])
            scalars = map(np.int32, (n, rng.choice([-3, 1, 2, 7]), rng.randrange(5)))
            calls.append(Call(name, x, x if not restrict and n < longest else y, z, *scalars))
        target = replace(find_target("generic"), bus_width=rng.choice([32, 64, 256, 256]))
        small = find_target("icebreaker")
        has_room = 2 * len(calls) * 3 * x.nbytes <= 1 << small.address_bits
        return Case(source, calls, target=small if self.chance(0.2) and has_room else target)

    def _near(self, array: str, index: str) -> str:
        more = self.rng.choice(["", "", "", "", " + 1", " + 1", " - 1", " + 2", " + (s & 1)"])
        return f"{array}[{index}{more}]"

    def _test(self, first: str, second: str) -> str:
        tests = [f"{first} & 1", f"{first} < {second}", f"{first} == {second}", f"{first} != 1"]
        return self.rng.choice(tests)

    def _runs(self) -> Piece:
        rng, falls = self.rng, self.chance(0.3)
        sign, other = "-+"[not falls], rng.choice("abb")
        scale = rng.choice(["i"] * 5 + ["2 * i", "n / 2 - i"])

        def step() -> Piece:
            p, q = self._near("a", scale), self._near(other, "j")
            test, size = self._test(p, q), rng.choice("11123")
            kinds = [
                f"if ({test}) i += {size}; else j {sign}= 1;",
                f"i += {test};",
                f"j {sign}= {q} & 1;",
                f"if ({test}) s += a[++i];",
                f"s = s * 3 + {rng.choice([p, q])};",
            ]
            return statement(rng.choice(kinds))

        steps = sequence(step() for _ in range(rng.randint(1, 3)))
        bounds = f"i < {'n' if scale == 'i' else 'n / 2'} && {'j > 0' if falls else 'j < n'}"
        loop = f"while ({bounds} && fuel-- > 0)"
        loop = "for (int k = 0; k < n / 20; k++)" if self.chance(0.3) else loop
        return fixed(f"j = {'n' if falls else '0'};\n{loop} {{\n@@}}\n", steps, self._output())

    def _output(self) -> Piece:
        guard = self.rng.choice(["", "if (s & 2) "])
        more = self.rng.choice(["", "", "if (i & 1) out[j & 7] = s;", "if (i & 1) out[o++] = j;"])
        return statement(f"{guard}out[o++] = s + i + j;\n{more}")

    def _parser(self) -> Piece:
        rng = self.rng

        def field() -> Piece:
            test = self._test("a[i]", rng.choice(["c", "c", "2", "a[i + 1]"]))
            kinds = [
                f"while (i < n && {test}) s += a[i++];",
                f"while (i < n && {test}) i++;",
                "do c = a[i++], s = s * 3 + c; while (i < n && c & 1);",
                "for (int k = a[i++] & 3; k > 0; k--) s = s * 5 + a[i++];",
                "{\nint r = 1;\nwhile (r < 9 && a[i + r] == c) r++;\ni += r, s += r;\n}",
                "while (j < n && b[j] < a[i]) s ^= b[j++];",
                "if (c & 1) for (int k = c & 3; k--;) s += a[i++]; else s ^= a[i++];",
                "for (uint v = c; v > 1; v >>= 2) s = s * 3 + v;",
                "while (i < n && a[i] > 1) { if (a[i] == 2) i++; i++; }",
            ]
            between = [
                "c = a[i];",
                "c = a[i++];",
                "i++;",
                "if (c & 2) i++;",
                "if (a[i] == 1) i++;",
                "s += c * i;",
            ]
            return sequence([statement(rng.choice(kinds)), statement(rng.choice(between))])

        fields = sequence(field() for _ in range(rng.choice([1, 1, 2])))
        loop = rng.choice(["while (i < n && fuel-- > 0)", "for (int r = 0; r < n / 24; r++)"])
        first = rng.choice(["a[i]", "a[i]", "1"])
        return fixed(f"{loop} {{\nint c = {first};\n@@}}\n", fields, self._output())

    def _in_place(self) -> Piece:
        rng, array = self.rng, self.rng.choice(["a", "a", "out"])

        def step() -> Piece:
            held = f"{array}[o{rng.choice(['', '', ' - 1', ' + 1'])}]"
            new = f"a[k{rng.choice(['', '', '', ' + 1', ' - 1'])}]"
            test = self._test(new, held)
            kinds = [
                f"if ({test}) {array}[{rng.choice(['o++', '++o'])}] = {new};",
                f"if ({test}) o = k;",
                f"if ({test}) {array}[++o] = 0;\n{array}[o] += {new};",
                f"if ({test}) {{\nuint t = {held};\n{held} = {new}, {new} = t, o++;\n}}",
                f"if ({test}) {array}[b[k] & 3] = s;",
                f"s = s * 3 + {held};",
                f"uint t = a[k];\na[k] = a[{rng.choice(['j', 'j', 'j - 1'])}], a[j] = t + 1;",
            ]
            return statement(f"{{\n{rng.choice(kinds)}\n}}")

        steps = sequence(step() for _ in range(rng.choice([1, 1, 2])))
        bound = rng.choice(["k < j", "k <= j", "k < n / 2", "k < (n + 1) >> 1", "k < j + 2"])
        loop = f"for (int k = {rng.choice('01')}; {bound}; k++, j--)"
        first = rng.choice(["0", "0", "1", "skip"])
        return fixed(f"o = {first}, j = n - 1;\n{loop} {{\n@}}\n", steps)

    def _modular(self) -> Piece:
        rng = self.rng

        def step() -> Piece:
            value, divisor = rng.choice("ijs"), rng.choice(["m", "m", "3", "100", "255"])
            term = rng.choice(["1", "1", "2", "99", "a[k]", "(a[k] & 127)", "j"])
            update = f"{value} = ({value} + {term}) {rng.choice('%%%/')} {divisor};"
            return statement(rng.choice(["", "if (b[k] & 1) "]) + update)

        steps = sequence(step() for _ in range(rng.randint(1, 3)))
        return fixed("for (int k = 0; k < n; k++) {\n@@}\n", steps, self._output())

    def _swaps(self) -> Piece:
        """Two stores an iteration to an array on chip, at places that often meet."""
        rng = self.rng
        places = ["a[k] & 7", "b[k] & 7", "k & 7", "k + skip & 7", "o", "o - 1 & 7"]
        p, q, r = (f"t[{rng.choice(places)}]" for _ in range(3))
        stop = rng.choice(["break;", ""])
        kinds = [
            f"uint u = {p}, v = {q};\n{p} = u + v, {q} = u - v;",
            f"{p} += k;\nif (a[k] & 2) {q} ^= 5;",
            f"if (b[k] < 3) {p} = k;\ns += {r};\n{q} = {r} + 1;",
            f"if (a[k] < 1) {p} = s;\nif (a[k] > {rng.choice(['-1', '0', '1'])}) {q} = k;",
            f"switch (a[k]) {{\ncase 0: case 2: {p} = 1; {stop}\ncase 1: {q} = 2;\n}}",
        ]
        body = sequence([statement(f"{{\n{rng.choice(kinds)}\n}}"), statement(f"s += {r};")])
        whole = "#pragma nounroll\nfor (int k = 0; k < 8; k++)"
        loop = "for (int k = 0; k < n; k++, o = o + 1 & 7) {\n@}"
        return fixed(f"uint t[64];\n{whole} t[k] = b[k];\n{loop}\n{whole} out[k] = t[k];\n", body)
