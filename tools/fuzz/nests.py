"""Nests for the loop-nest optimiser: sums, stencils and copies, as tasks and as NDRanges."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, render, sequence, statement
from tools.fuzz.statements import Case, Statements

_SIZES = (0, 1, 2, 3, 4, 5, 7, 8, 9)
_ROW = 16
"""Longer than any loop, and than any reach from it."""
_MARGIN = 5 * _ROW
"""More than any subscript lies below 0, unless it reaches into another plane."""
_LENGTH = _ROW**3 + 8 * _ROW**2
_BUDGETS = {"luts": (4000, 8000, 12000, 20000), "dsps": (0, 2, 8, 28), "brams": (4, 12, 40, 200)}
_TYPES = {"uint": np.uint32, "uchar": np.uint8, "ushort": np.uint16, "float": np.float32}


def _weight(code: Piece) -> int:
    """Its loops and accesses."""
    text = render(code)
    return text.count("for (") + text.count("[")


class Nests(Statements):
    """`a` and `b` are read, and `c` and `d` written, unless a launch passes one buffer twice."""

    def case(self) -> Case:
        rng, name = self.rng, f"k{self.tag}"
        self._type = kind = rng.choice([*_TYPES, "uint"])
        self._sum = "float" if kind == "float" else "uint"
        self._is_ndrange = self.chance(0.3)
        self._is_from_cuda = False
        is_fixed = self.chance(0.3)
        counts = map(str, self._counts(_SIZES[1:])) if is_fixed else "nmk"
        self._sizes = dict(zip("nmk", counts, strict=True))
        self._pitch = rng.choice([self._sizes["m"], self._sizes["m"], str(_ROW), "w"])
        restrict = "restrict " * self.chance(0.7)
        pointers = ", ".join(f"__global {kind} *{restrict}{x}0" for x in "abcd")
        header = fixed(f"__kernel void {name}({pointers}, int n, int m, int k, int w, int flags)")
        while not min(3 + self.budget, 6) <= _weight(nests := self._nests()) <= 4 + 2 * self.budget:
            pass
        start = "".join(f"__global {kind} *{x} = {x}0 + {self._margin};\n" for x in "abcd")
        limits = (f"--limit {kind}={rng.choice(amounts)}" for kind, amounts in _BUDGETS.items())
        is_random = self.chance(0.93)
        options = " ".join(["-O3" if is_random else rng.choice(["-O3", "-O2"]), *limits])
        source = self.program(header, fixed(start), nests)
        calls = self._calls(name, may_overlap=not (restrict or self._is_ndrange))
        target = rng.choice(["generic", "ulx3s-85f"])
        return Case(source, calls, target=target, options=options, random_choices=is_random)

    def _nests(self) -> Piece:
        rng, self._margin = self.rng, _MARGIN
        if self._is_ndrange or self.chance(0.3):
            return self._nest("ab", "c")
        if self.chance(0.45):
            return rng.choice([self._chain, self._time_steps, self._search])()
        first = self._nest("ab", "c")
        both = sequence([first, self._nest(rng.choice(["ac", "cb", "ab"]), rng.choice("dddb"))])
        return rng.choice([both, statement("for (int t = 0; t < (flags & 3); t++) {\n@}", both)])

    def _counts(self, choices: Sequence[int], loops: int = 3) -> tuple[int, ...]:
        """Of nested loops. Their product sets the time to simulate, so it is held to the size."""
        while True:
            counts = tuple(self.rng.choices(choices, k=loops))
            if prod(max(each, 1) for each in counts) <= 8 + 4 * self.budget**2:
                return counts

    def _calls(self, name: str, *, may_overlap: bool) -> list[Call]:
        rng, numbers = self.rng, np.random.default_rng(self.rng.getrandbits(32))
        a, b, c, d = (numbers.integers(0, 200, _LENGTH).astype(_TYPES[self._type]) for _ in "abcd")
        if self._type == "float":
            a, b = (each / np.float32(-77) + np.float32(1) for each in (a, b))
        calls = []
        for overlaps in False, False, may_overlap:
            n, m, k = self._counts([*_SIZES, *_SIZES[3:]])
            # Work-items may not write one place, so their rows never reach into each other.
            w = rng.choice([9, 11] if self._is_ndrange else [0, 1, 3, m, m, m + 1, 11])
            scalars = map(np.int32, (n, m, k, w, rng.randrange(8)))
            sizes = {"global_size": self._counts((*_SIZES[1:], 12), 2)} if self._is_ndrange else {}
            if self._is_from_cuda:
                side, (columns, rows) = rng.choice([4, 4, 2]), sizes["global_size"]
                sizes = {"global_size": (-(-columns // 4) * side, rows), "local_size": (side, 1)}
            aliased = [(a, b, a, d)] * 3 + [(a, b, b, d), (a, b, c, c), (a, b, c, a), (a, a, a, a)]
            buffers = rng.choice(aliased) if overlaps else (a, b, c, d)
            calls.append(Call(name, *buffers, *scalars, **sizes))
        return calls

    def _nest(self, read: str, written: str) -> Piece:
        rng, (n, m, k) = self.rng, self._sizes.values()
        self._read, self._written = read, written
        self._planes = not self._is_ndrange and self.chance(0.15)
        self._margin += _ROW * _ROW * self._planes
        if self.chance(0.2):
            return self._scans()
        if self.chance(0.1):
            return self._mirrored()
        kinds = [self._sweeps, self._sweeps, self._stencil, self._stencil, self._copy]
        body = rng.choice(kinds + [self._sift] * (not self._is_ndrange))()
        if self.chance(0.12):
            return self._flat(body)
        if self._is_ndrange:
            ids = "int j = get_global_id({}), i = get_global_id({});".format(*rng.sample("01", 2))
            if self.chance(0.25):
                self._is_from_cuda = True
                ids = ids.replace("get_global_id(0)", "get_group_id(0) * 4 + get_local_id(0)")
            return fixed(f"{ids}\nif (i < {n} && j < {m}) {{\n@}}\n", body)
        first, last = rng.choice([("0", m)] * 5 + [("1", f"{m} - 1"), ("i", m), ("0", "i + 1")])
        columns = f"for (int j = {first}; j < {last}; j++)"
        if self.chance(0.1):
            columns = f"for (int j = {last} - 1; j >= {first}; j--)"
        loops = [f"for (int i = {rng.choice('001')}; i < {n}; i++)", columns]
        if self.chance(0.15):
            loops = ["int i = 1;", columns]
        elif self.chance(0.15):
            loops.insert(rng.randrange(2), f"for (int p = 0; p < {k}; p++)")
            out, x, y = self._output(), self._operand("p"), self._operand("p")
            body = statement(f"@{out} = {out} - {x} * {y};", self._guard())
        elif (first, last) == ("0", m) and self.chance(0.25):
            loops.reverse()
        planes = [f"for (int h = 0; h < {k}; h++)"] * (self._planes and "for" in loops[0])
        start = "int h = 0;\n" * (self._planes and not planes)
        return statement("{\n" + start + "\n".join([*planes, *loops]) + " {\n@}\n}", body)

    def _flat(self, body: Piece) -> Piece:
        """One index is taken apart into a row and a column. It may start and end within a row."""
        rng, (n, m, _) = self.rng, self._sizes.values()
        kind, m = (
            rng.choice(["int", "int", "uint", "size_t"]),
            m if self._is_ndrange else rng.choice([m, m, "4"]),
        )
        column = rng.choice([f"id % {m}", f"id - i * {m}"])
        split = f"int h = 0, i = id / {m}, j = {column};"
        if self._is_ndrange:
            head = f"{kind} id = get_global_id(0);\nif (id < {n} * {m} && !get_global_id(1))"
        else:
            first, last = rng.choice("003k"), rng.choice([f"{n} * {m}"] * 2 + [f"{n} * {m} - 2"])
            head = f"if ({m} > 0 && {last} > 0)\nfor ({kind} id = {first}; id < {last}; id++)"
        return statement(f"{{\n{head} {{\n{split}\n@}}\n}}", body)

    def _time_steps(self) -> Piece:
        """Two grids take turns to be read and written."""
        nest, steps = self._nest("uu", "v"), "for (int t = flags >> 2; t < (flags & 3) + 1; t++)"
        pointer = f"__global {self._type} *"
        if self.chance(0.5):
            swap = f"{pointer}was = u;\nu = v;\nv = was;"
            return fixed(f"{pointer}u = c, *v = d;\n{steps} {{\n@{swap}\n}}\nu[0] = 1;\n", nest)
        odd = self.rng.choice(["t & 1", "t % 2"])
        return fixed(f"{steps} {{\n{pointer}u = {odd} ? c : d, *v = {odd} ? d : c;\n@}}\n", nest)

    def _search(self) -> Piece:
        """Each point's sums are its own, but what is done with them has an order."""
        rng, (n, m, _) = self.rng, self._sizes.values()
        self._planes, self._read, self._written = False, "ab", "c"
        uses = [
            "if (s < least) {\nleast = s;\nwhere = i * 16 + j;\n}",
            "if (s > 300)\nd[where++ & 63] = j;",
            f"for (int p = {rng.choice('0j')}; p < k; p++)\nwhere += {self._operand('p')} > 99;",
            f"for (int p = 0; p < k; p++)\nif ({rng.choice(['p', 'where'])} != j)\nwhere += p;",
            "d[(int)(s > 99) + (j & 1)] += 1;",
            f"for (int p = 0; p < (where & 3); p++)\nleast += {self._operand('p')};",
        ]
        body = sequence([self._sweeps(), *map(statement, rng.sample(uses, rng.randint(1, 2)))])
        loops = f"for (int i = 0; i < {n}; i++)\nfor (int j = {rng.choice('001')}; j < {m}; j++)"
        start = f"{self._sum} least = 9999;\nint where = 0;"
        return fixed(f"{start}\n{loops} {{\n@}}\nd[64] = least;\nd[65] = where;\n", body)

    def _over_rows(self, body: Piece) -> Piece:
        n = self._sizes["n"]
        if self._is_ndrange:
            return fixed(
                f"int i = get_global_id(0);\nif (i < {n} && !get_global_id(1)) {{\n@}}", body
            )
        return statement(f"for (int i = 0; i < {n}; i++) {{\n@}}", body)

    def _scans(self) -> Piece:
        """Each row or column is filled in by a recurrence, upwards or downwards, often in place."""
        rng, m, out = self.rng, self._sizes["m"], self._written
        self._planes, pitch = False, str(_ROW) if self._is_ndrange else self._pitch
        at = rng.choice([f"i * {pitch} + j + %d", f"(j + %d) * {pitch} + i"])
        parts = [
            fixed(f"{self._sum} s = {rng.choice(['1', f'{self._read[1]}[i]'])};\nint j = 0;\n")
        ]
        parts += [statement(f"{out}[{at % 0}] = 5;")] * self.chance(0.3)
        for _ in range(rng.choice([1, 1, 2])):
            loop = rng.choice(
                [f"for (j = 1; j < {m}; j++)"] * 2 + [f"for (j = {m} - 1; j > 0; j--)"]
            )
            loop = "for (int p = 0; p < 2; p++)\n" * self.chance(0.1) + loop
            x = f"{rng.choice([out, out, *self._read])}[{at % rng.choice([0, 0, 0, -1, 1])}]"
            kept = rng.choice(["s * 0.5f" if self._sum == "float" else "s * 3", "s", "1"])
            steps = [statement(f"s = {kept} + {x};")]
            if self.chance(0.85):
                steps.append(
                    statement(f"@{out}[{at % 0}] {rng.choice(['=', '=', '+='])} s;", self._guard())
                )
            guard = "if (i != 2)\n" * self.chance(0.2)
            parts.append(statement(f"{guard}{loop} {{\n@}}", sequence(steps)))
        parts += [statement(f"j = 0;\n{out}[{at % 0}] = s + {out}[{at % 1}];")] * self.chance(0.4)
        return self._over_rows(sequence(parts))

    def _mirrored(self) -> Piece:
        """A symmetric matrix, of which one triangle is worked out and copied to the other."""
        rng, (n, _, k), out = self.rng, self._sizes.values(), self._written
        self._planes = False
        pitch = rng.choice([n, n, str(_ROW), *["w"] * (not self._is_ndrange)])
        first = rng.choice(["i", "i + 1", *["0", "i - 1"] * (not self._is_ndrange)])
        own, other = f"{out}[i * {pitch} + j]", f"{out}[j * {pitch} + i]"
        total = (
            f"for (int p = 0; p < {k}; p++)\n{own} += {self._operand('p')} * {self._operand('p')};"
        )
        steps = [statement(f"{own} = 0;")] * self.chance(0.5)
        steps += [statement(total), statement(f"{other} = {own};")]
        diagonal = statement(f"{out}[i * {pitch} + i] {rng.choice(['=', '+='])} 1;")
        parts = [statement(f"for (int j = {first}; j < {n}; j++) {{\n@}}", sequence(steps))]
        parts = [diagonal] * self.chance(0.5) + parts + [diagonal] * self.chance(0.2)
        return self._over_rows(sequence(parts))

    def _chain(self) -> Piece:
        """Nests over the same points, each of which reads what the one before has written."""
        rng, (n, m, _) = self.rng, self._sizes.values()
        self._planes, self._read, source = False, "ab", "a"
        rows = rng.choice([f"for (int i = 0; i < {n}; i++)"] * 3 + ["int i = 2;"])
        nests = []
        for target in rng.choice(["cd", "cd", "ca", "cc", "cdc", "tc"]):
            reach = [(0, 0)] * 4 + [(0, -1), (0, 1), (-1, 1), (1, -1), (-1, 0)]
            taps = [(0, 0), rng.choice(reach)]
            places = (self._at(f"i + {y}", f"j + {x}") for y, x in taps)
            reads = [f"t[i * {_ROW} + j]" if source == "t" else f"{source}[{x}]" for x in places]
            out = f"t[i * {_ROW} + j]" if target == "t" else f"{target}[{self._at('i', 'j')}]"
            guard = fixed("") if target == "t" else self._guard()
            body = fixed(f"@{out} = {' + '.join(reads)};", guard)
            between = rng.choice(["", "", "", "c[1] = 3;", "d[i] = c[i];"]) * (target != "t")
            nests.append(
                fixed(
                    f"{{\n{rows} {{\nfor (int j = 0; j < {m}; j++) {{\n@}}\n{between}}}\n}}", body
                )
            )
            source = target
        return fixed(f"{self._type} t[{_ROW * _ROW}];\n@", sequence(nests))

    def _sift(self) -> Piece:
        """A step down a heap: of two neighbours, the greater is loaded again."""
        rng, out = self.rng, self._written
        start = rng.choice(["(i + j) & 7", f"(int){self._read[0]}[j] & 7", "i + j"])
        test = f"{'e < m && ' * self.chance(0.5)}{out}[e + 1] > {out}[e]"
        step = rng.choice([f"if ({test})\ne++;", f"e += {test};", f"e = {test} ? e : e + 1;"])
        between = statement(f"{out}[j & 7] += 1;" * self.chance(0.2))
        return fixed(f"int e = {start};\n{step}\n@{out}[i & 7] = {out}[e] + 1;\n", between)

    def _at(self, row: str, column: str, plane: str = "h") -> str:
        above = f"({plane}) * {_ROW * _ROW} + " * self._planes
        return f"{above}({row}) * {self._pitch} + {column}"

    def _output(self) -> str:
        turned = f"{self._at('0', '0')} + j * {_ROW} + i"
        return f"{self._written}[{turned if self.chance(0.15) else self._at('i', 'j')}]"

    def _guard(self) -> Piece:
        tests = ["flags & 1", "(i + j) & 1", "j > 0", "j <= i", f"{self._read[0]}[j] > 0"]
        return Piece(f"if ({self.rng.choice(tests)})\n" * self.chance(0.2), (), "")

    def _operand(self, step: str) -> str:
        pitch = self._sizes["k"]
        index = self.rng.choice(
            [f"i * {pitch} + {step}", self._at(step, "j")] * 3
            + [step, f"j + {step}", f"j - {step}", f"2 * j + {step}", f"j * {pitch} + {step}", "j"]
            + [self._at(f"i + {step}", "j + 1"), f"((int){self._read[0]}[{step}] & 7)"]
            + [self._at(f"min(i + {step}, 5)", "j"), f"max(j - {step}, 0)", f"(j + {step}) % 7"]
            + [self._at("max(i + p - 2, 0)", f"min(2 * j + {step.replace('p', '1')}, w)")]
        )
        return f"({self._sum}){self.rng.choice(self._read)}[{index}]"

    def _sweeps(self) -> Piece:
        rng, out = self.rng, self._output()
        in_memory = self.chance(0.3)
        total = out if in_memory else "s"
        first = rng.choice(["0", "1", out, f"{self._read[1]}[j]"])
        parts = [fixed(f"{self._sum} s = {first}, best = 50;\nint at = -1;\n")]
        parts += [statement(f"{out} {rng.choice(['= 0', '*= 3'])};")] * (
            in_memory and self.chance(0.7)
        )
        for _ in range(rng.choice([1, 1, 1, 2])):
            count = rng.choice([self._sizes["k"]] * 4 + ["3", "w", "i", "j + 1"])
            count = rng.choice([count] * 6 + ["w && p <= j", "min(w, i + 1)", "min(j - 2, k)"])
            loops, step = f"for (int p = 0; p < {count}; p++)", "p"
            if self.chance(0.15):
                loops = self._clipped("p", rng.choice("ij"), self._sizes["m"])
            if self.chance(0.25):
                parts.append(statement(f"@{loops} {{\n@}}", self._guard(), self._imperfect(total)))
                continue
            if self.chance(0.3):
                loops += f"\n{self._short_loop('q')}"
                step = rng.choice(["(p + q)", "(p * 3 + q)", "q"])
            x, y = self._operand(step), self._operand(rng.choice([step, "p"]))
            update = rng.choice(
                [f"{total} += {x} * {y};"] * 3
                + [f"{total} = {total} * 3 + {x};", f"if ({x} > 9) {total} += {y};"]
                + [f"if ({x} + {y} < best) {{\nbest = {x} + {y};\nat = p;\n}}"]
            )
            parts.append(statement(f"@{loops} {{\n{update}\n}}", self._guard()))
            parts += [statement("s = s * 2 + 1;")] * self.chance(0.2)
        value = f"({self._type})(s + best)" if self._sum == "float" else "s + best + at"
        return sequence([*parts, statement(f"@{out} {'+' * in_memory}= {value};", self._guard())])

    def _short_loop(self, name: str) -> str:
        count = self.rng.choice(["2", "3", "(flags & 3)", "w", "k"])
        return f"for (int {name} = 0; {name} < {count}; {name}++)"

    def _clipped(self, name: str, centre: str, size: str) -> str:
        """The head of a loop over the neighbours that lie within the borders."""
        rng, reach = self.rng, self.rng.choice(["1", "1", "2", "(flags & 3)", "w / 4", "flags"])
        first = rng.choice([f"max({centre} - {reach}, 0)"] * 3 + [centre, "1"])
        tests = [f"<= min({centre} + {reach}, {size} - 1)", f"< min({size}, {centre} + 2)"]
        return (
            f"for (int {name} = {first}; {name} {rng.choice([*tests, f'<= {centre}'])}; {name}++)"
        )

    def _imperfect(self, total: str) -> Piece:
        """The body of a loop over `p`, with statements round a loop that may be skipped."""
        rng, x, y = self.rng, self._operand("q"), self._operand("(p + q)")
        inner = rng.choice([f"own += {x} * {y};"] * 2 + [f"{total} += {x};", f"best = best - {y};"])
        if self.chance(0.2):
            inner = f"if (q != i)\n{self._short_loop('r')}\n{inner}\nown = own * 2 + q;"
        before = ["if (p + i < 2)\ncontinue;", "if (best < 20)\ncontinue;", "best += 1;"]
        after = ["if (own < best) {\nbest = own;\nat = p;\n}", f"{total} += own;"]
        after.append(f"best += own * {self._operand('p')};")
        return sequence(
            [
                fixed(f"{self._sum} own = {rng.choice(['0', 'best', self._operand('p')])};\n"),
                *map(statement, rng.sample(before, rng.choice([0, 0, 1]))),
                statement(f"{self._short_loop('q')} {{\n{inner}\n}}"),
                *map(statement, rng.sample(after, rng.choice([0, 1, 1, 2]))),
            ]
        )

    def _held(self, index: str, shift: int, size: str) -> str:
        """The index shifted, but not past the one border that it moves towards."""
        moved, border = f"{index} + {shift}", "0" if shift < 0 else f"{size} - 1"
        extreme, inside = ("max", ">") if shift < 0 else ("min", "<")
        forms = [f"{extreme}({moved}, {border})", f"clamp({moved}, 0, max({size} - 1, 0))"]
        forms += [f"({index} == {border} ? {x} : {moved})" for x in (index, border)]
        forms += [f"({index} {inside} {border} ? {moved} : {border})"]
        forms += [f"(int)min((uint)({moved}), (uint){size})"]
        return self.rng.choice(forms) if shift else index

    def _stencil(self) -> Piece:
        rng, (n, m, _) = self.rng, self._sizes.values()
        clamps, holds, guards = self.chance(0.25), self.chance(0.35), self.chance(0.2)

        def tap(array: str, plane: object, row: object, column: object) -> str:
            y, x = f"i + {row}", f"j + {column}"
            if clamps:
                y, x = f"min(max({y}, 0), {n} - 1)", f"min(max({x}, 0), {m} - 1)"
            elif holds and isinstance(row, int) and isinstance(column, int):
                y, x = self._held("i", row, n), self._held("j", column, rng.choice([m, m, m, "w"]))
            load = f"{array}[{self._at(y, x, f'h + {plane}')}]"
            return f"({x} >= 0 && {x} < {m} ? {load} : 0)" if guards else load

        parts = [fixed(f"{self._sum} s = 0;\n")]
        if self.chance(0.4):
            loops = (
                f"for (int y = -1; y <= {rng.randint(-1, 2)}; y++)\nfor (int x = -2; x < 1; x++)"
            )
            parts.append(statement(f"{loops}\ns = s * 3 + {tap(self._read[0], 0, 'y', 'x')};"))
        elif self.chance(0.3):
            loops = f"{self._clipped('y', 'i', n)}\n{self._clipped('x', 'j', m)}"
            parts.append(statement(f"{loops}\ns = s * 3 + {self._read[0]}[{self._at('y', 'x')}];"))
        for _ in range(rng.randint(1, 5)):
            reach = rng.randint(-1, 1), rng.randint(-2, 1), rng.randint(-3, 2)
            parts.append(statement(f"s = s * 3 + {tap(rng.choice(self._read), *reach)};"))
        store = f"@{self._output()} {rng.choice(['=', '=', '+='])} s;"
        return sequence([*parts, statement(store, self._guard())])

    def _copy(self) -> Piece:
        rng = self.rng
        index = rng.choice([f"j * {self._sizes['n']} + i", self._at("i", "j"), "j", "(i * j & 15)"])
        value = f"{self._read[0]}[{index}] + {self._read[1]}[{rng.choice('ij0')}]"
        target = self._output()
        if not self._is_ndrange and self.chance(0.3):
            target = f"{self._written}[(int){self._read[1]}[j] & 15]"
        return statement(f"@{target} {rng.choice(['=', '+='])} {value};", self._guard())
