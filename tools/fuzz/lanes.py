"""Loops whose lanes depend on each other: filters, checksums, histograms and sparse rows."""

from __future__ import annotations

from dataclasses import replace

from clhls.boards import find_target
from tools.fuzz.nests import Nests
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case

_UPDATES = [
    ["T += 1;", "T += X;", "T -= X;", "T = X + T + 3;", "T++;"],
    ["T |= X;", "T = T | 1 << (X & 7);"],
    ["T &= X;"],
    ["T ^= X;"],
    ["T = max(T, X);", "if (X > T) T = X;", "if (T <= X) T = X;"],
    ["T = min(X, T);", "if (X < T) T = X;", "if (!(T < X)) T = X;"],
]
_ORDERED = [
    "T = X - T;",
    "T = X;",
    "s += T++;",
    "T += T & X;",
    "if (T < 9) T++;",
    "if (X > T) { T = X; s++; }",
    "if (X > T) T = X / 2;",
    "T = (X & 1) ? T + 1 : X;",
    "s += T;",
]
"""These must keep a table from having copies."""


class Lanes(Nests):
    def case(self) -> Case:
        """At a faster clock, the copies of a table forward their last updates."""
        case = super().case()
        faster = replace(find_target("generic"), clock_mhz=130)
        return replace(case, target=faster) if self.chance(0.5) else case

    def _nests(self) -> Piece:
        rng, self._margin, self._is_ndrange = self.rng, 0, False
        if self._type == "uint" and self.chance(0.8):
            return self._atomics()
        kind = rng.choice(
            [self._filter, self._checksum, self._histogram, self._histogram, self._rows]
        )
        return fixed("uint s = k;\n@d[999] = s & 127;\n", kind())

    def _input(self) -> str:
        return (
            f"(uint)(int){self.rng.choice('ab')}[{self.rng.choice(['i', 'i', 'i + 1', '2 * i'])}]"
        )

    def _over_inputs(self, body: Piece) -> Piece:
        rng, (n, m, k) = self.rng, self._sizes.values()
        head = f"for (int i = {rng.choice('001k')}; i < {rng.choice([f'{n} * {m}', n, '8'])}; i++)"
        outer = f"for (int h = 0; h < {k}; h++)\n" * self.chance(0.25)
        leaves = statement("if (i == w + 4)\nbreak;" * self.chance(0.1))
        return statement(f"{outer}{head} {{\n@@}}", body, leaves)

    def _filter(self) -> Piece:
        rng, taps = self.rng, self.rng.choice([5, 17, 18, 19])
        newest = self._input() + rng.choice(["", "", "", " + s", " ^ s >> 1"])
        shift = f"for (int t = {taps - 1}; t >= 0; t--)\nline[t] = t ? line[t - 1] : {newest};"
        each, when = f"for (int t = 0; t < {taps}; t++)", rng.choice(["1", "1", "i & 2"])
        total = f"s = 0;\n{each}\ns += line[t] * (t + w);\nc[i] = s & 127;"
        loop = self._over_inputs(statement(f"if ({when})\n{shift}\n{total}"))
        last = rng.choice(["", f"{each}\ns += line[t];", "s += line[1];", "s += line[flags & 3];"])
        start = rng.choice([" = {0};", f";\n{each}\nline[t] = t * n;"])
        return fixed(f"uint line[{taps}]{start}\n@@", loop, statement(last))

    def _checksum(self) -> Piece:
        rng, mask = self.rng, f"{self.rng.getrandbits(32)}u"
        step = rng.choice(
            [
                f"s = s & 1 ? s >> 1 ^ {mask} : s >> 1;",
                f"s = s & 0x8000 ? s << 1 ^ {mask} : s << 1;",
                f"s = s >> 1 ^ -(s & 1) & {mask};",
                f"s = (s & 4) == 4 ? (int)s >> 3 ^ {mask} : (int)s >> 3;",
                f"s = (s & 6) == 4 ? s >> 1 ^ {mask} : s >> 1;",
                "{ s ^= s << 13; s ^= s >> 17; }",
                "s = s << 1 | (s >> 6 ^ s >> 5) & 1;",
                "s = s * 31 + t;",
                "s += s << 5;",
                "s = (s - t) * w + (s << (i & 3));",
                "s = i & 2 ? k : 7 - s;",
                "s = s * s + 1;",
            ]
        )
        body = [
            statement(f"s {rng.choice(['^=', '^=', '^=', '+='])} {self._input()};"),
            statement(f"for (int t = 0; t < {rng.choice('138')}; t++)\n{step}"),
            statement("c[i] = s & 127;" * self.chance(0.3)),
        ]
        result = statement("for (int t = 0; t < 5; t++)\nd[t] = s >> 7 * t & 127;")
        return sequence([self._over_inputs(sequence(body)), result])

    def _histogram(self) -> Piece:
        rng, bins = self.rng, self.rng.choice([3, 8, 20, 40])
        is_buffer = self._type != "float" and self.chance(0.4)
        kind = self._type if is_buffer else rng.choice(["uint", "int", "short", "uchar", "ulong"])
        table, forms = "c" if is_buffer else "bins", rng.choice(_UPDATES)

        def update() -> Piece:
            form = rng.choice(rng.choice([forms] * 8 + [_ORDERED, rng.choice(_UPDATES)]))
            term = f"({kind})({self._input()} % 200 - {rng.choice([0, 99])})"
            place = f"{table}[{self._input()} % {bins}{rng.choice(['', ' + 70']) * is_buffer}]"
            guard = rng.choice(["", "", f"if ({self._input()} & 1) "])
            return statement(guard + "{ " + form.replace("T", place).replace("X", term) + " }")

        loop = self._over_inputs(sequence(update() for _ in range(rng.choice([1, 1, 2]))))
        if is_buffer:
            return loop
        each = f"for (int t = 0; t < {bins}; t++)"
        return fixed(
            f"{kind} bins[{bins}];\n{each}\nbins[t] = t * w;\n@{each}\nd[t] = bins[t];\n", loop
        )

    def _atomics(self) -> Piece:
        """A second buffer is updated in another way, or is read."""
        rng, self._is_ndrange = self.rng, self.chance(0.6)

        def update(table: str) -> str:
            name = rng.choice(["add", "sub", "and", "or", "xor", "min", "max"])
            pointer = f"(__global {rng.choice(['int', 'uint'])} *){table}"
            place = rng.choice([f"{self._input()} % 20", f"{self._input()} % 7 + 70", "3"])
            guard = rng.choice(["", "", f"if ({self._input()} & 1) "])
            return f"{guard}atomic_{name}({pointer} + {place}, {self._input()} - 99);"

        in_order = ["d[i] = atomic_inc(c);", "d[i] = c[3];", update("c")] * (not self._is_ndrange)
        body = statement(f"{update('c')}\n@", statement(rng.choice(["", update("d"), *in_order])))
        if self._is_ndrange:
            return fixed("int i = get_global_id(0);\n@", body)
        return self._over_inputs(body)

    def _rows(self) -> Piece:
        rng, (n, _, _) = self.rng, self._sizes.values()
        gathered = f"{rng.choice('bbc')}[{self._input()} & 63]"
        step = rng.choice([f"y += a[i] * {gathered};", f"y = max(y, ({self._sum}){gathered});"])
        return statement(
            f"for (int row = 0; row < {n}; row++) {{\n{self._sum} y = 0;\n"
            f"for (int i = row * w; i < row * w + ((int)b[row] & 7); i++)\n{step}\nc[row] = y;\n}}"
        )
