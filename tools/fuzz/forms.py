"""Nests that must change their whole form first: grid strides, scatters, uneven and time loops."""

from __future__ import annotations

from dataclasses import replace

from tools.fuzz.nests import Nests
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case


class Forms(Nests):
    """Half are for a memory so small that counts are cut, and copies have lean units."""

    def case(self) -> Case:
        return replace(super().case(), target=self.rng.choice(["icebreaker", "ulx3s-85f"]))

    def _nests(self) -> Piece:
        if self._is_ndrange or self.chance(0.7):
            return super()._nests()
        self._margin, self._is_flat = 5 * 16, self.chance(0.2)
        if self.chance(0.3):
            return self._factorisation()
        pairs = self.rng.choice(
            [["cd", "dc"], ["cd", "dc"], ["cd"], ["ac", "cd", "dc"], ["dc", "cc"]]
        )
        sweeps = sequence([self._time_sweep(*each) for each in pairs])
        return fixed("for (int t = flags & 1; t < flags; t++) {\n@}\n", sweeps)

    def _factorisation(self) -> Piece:
        """In place. Only the bounds of the outer loop can show that the rows are independent."""
        rng, n = self.rng, self._sizes["n"]
        pitch = rng.choice([n, n, "16"])
        first, end = rng.choice(["j + 1"] * 3 + ["j", "0"]), rng.choice(["j"] * 3 + ["j + 1", n])
        own, left, above = (
            f"c[{y} * {pitch} + {x}]" for y, x in ("ij", "ip", rng.choice(["jp", "pj"]))
        )
        total = f"{self._sum} s = {own};\nfor (int p = 0; p < {end}; p++)\ns -= {left} * {above};"
        total = total.replace("s -= ", f"s -= ({self._sum})") + f"\n{own} = s / 64;"
        rows = statement(f"for (int i = {first}; i < {n}; i++) {{\n{total}\n}}")
        diagonal = statement(f"c[j * {pitch} + j] += a[j];")
        return fixed(f"for (int j = 0; j < {n}; j++) {{\n@@}}\n", diagonal, rows)

    def _time_sweep(self, read: str, written: str) -> Piece:
        """A stencil in a time loop. Some reach past the row, where the next row may begin."""
        rng, (n, m, _), rows = self.rng, self._sizes.values(), 0 if self._is_flat else 1
        margin, is_guarded = rng.choice([0, 1, 1, 2]), self.chance(0.3)

        def tap(array: str) -> str:
            reach = (margin or is_guarded or self.chance(0.2)) * (
                array != written or self.chance(0.1)
            )
            y, x = rows * reach * rng.randint(-2, 1), rng.randint(-1, 1) * reach * max(margin, 1)
            load = f"{array}[(i + {y}) * {self._pitch} + j + {x}]"
            return f"(j + {x} >= 0 && j + {x} < {m} ? {load} : 1)" if is_guarded else load

        terms = [tap(rng.choice([read] * 4 + [written, "b"])) for _ in range(rng.randint(1, 3))]
        value = " + ".join([*terms, rng.choice(["1", "t", "i", "j", "b[t]", "a[j]"])])
        guard = rng.choice([""] * 4 + ["if (j > 0)\n", f"if ({tap(read)} > 99)\n", "if (t != 2)\n"])
        loops = rng.choice([""] * 5 + ["if (t & 2)\n", "if (k > 2)\n"])
        loops += f"for (int i = {rng.choice('01')}; i < {n}; i++)\n" * rows
        loops += f"for (int j = {margin}; j < {m} - {margin}; j++)\n"
        store = f"{written}[i * {self._pitch} + j] {rng.choice(['=', '=', '+='])} {value};"
        return statement(f"{{\nint i = 0;\n{loops}{guard}{store}\n}}")

    def _nest(self, read: str, written: str) -> Piece:
        if self.chance(0.2):
            return super()._nest(read, written)
        self._read, self._written, self._planes = read, written, False
        if self.chance(0.4):
            return self._over_rows(self.rng.choice([self._uneven, self._skipping])())
        if not self._is_ndrange:
            return self._scatter()
        return self._partial_sums() if self.chance(0.4) else self._shared_out()

    def _striding(self, name: str, dimension: int, size: str, scale: int = 1) -> str:
        rng, d = self.rng, dimension
        item, items = rng.choice(
            [(f"get_global_id({d})", f"get_global_size({d})")] * 3
            + [
                (
                    f"(get_group_id({d}) * get_local_size({d}) + get_local_id({d}))",
                    f"get_num_groups({d}) * get_local_size({d})",
                )
            ]
        )
        kind, first = rng.choice(["int", "int", "uint"]), rng.choice(["0", "0", "1", "k"])
        first = rng.choice([first, "-2"]) if name == "p" else first
        test = f"{name} {rng.choice(['<', '<', '<='])} {size}"
        return (
            f"for ({kind} {name} = {item} * {scale} + {first}; {test}; {name} += {items} * {scale})"
        )

    def _shared_out(self) -> Piece:
        """Some have an effect of a work-item's own, which must keep them as they are."""
        rng, (n, m, _) = self.rng, self._sizes.values()
        self._pitch = "32"
        rows = rng.choice([self._striding("u", 1, f"{n} + 6"), "int u = get_global_id(1);"])
        columns = self._striding("v", 0, f"3 * {m}", rng.choice([1, 1, 2]))
        own = [
            "",
            "",
            "",
            f"{self._written}[u * 32 + v] += get_global_id(0);",
            "if (v == 13) break;",
        ]
        value = f"{self._read[0]}[u * 32 + v + 1] + {self._operand('k')}"
        body = fixed(f"{self._written}[u * 32 + v] += {value};\n@", statement(rng.choice(own)))
        return fixed(f"{rows} {{\n{columns} {{\nint i = u, j = v, p = 1;\n@}}\n}}\n", body)

    def _partial_sums(self) -> Piece:
        rng, (n, m, _) = self.rng, self._sizes.values()
        loop = self._striding("p", 0, f"{n} * {m}", rng.choice([1, 1, 3]))
        x, y = (f"{each}[(int)p + {rng.choice(['0', 'i * 9'])}]" for each in self._read)
        update = rng.choice([f"s += {x} * {y};", f"s = s * 3 + {x};", f"if ({x} > s) s = {y} + p;"])
        start = f"int i = get_global_id(1), j = get_global_id(0);\n{self._sum} s = j;"
        return fixed(f"{start}\n{loop}\n{update}\n{self._written}[i * 16 + j] = s;\n")

    def _uneven(self) -> Piece:
        """The data decide how long each point's loop runs."""
        rng, (a, b) = self.rng, self._read
        loop = rng.choice([f"while (j < 5 && {a}[i + j] > s)", "while (j < (i & 3) + (s > 9))"])
        step = f"s = s / 2 + {rng.choice(['j', f'{b}[j]'])};"
        store = f"{self._written}[{rng.choice(['i', 'i', '2 * i', 'i / 2 * flags'])}] += s + j;"
        store = f"{self._written}[i] = s + j;" if self._is_ndrange else store
        return fixed(f"int j = 0;\n{self._sum} s = {b}[i];\n{loop} {{\n{step}\nj++;\n}}\n{store}\n")

    def _skipping(self) -> Piece:
        """A product whose summing loop is not innermost, and skips some of its rows."""
        rng, (_, m, k), (a, b) = self.rng, self._sizes.values(), self._read
        skip = rng.choice(["x > 99", "p == i", f"p >= {m}", "flags & 2"])
        out = f"{self._written}[i * 16 + j]"
        update = f"for (int j = 0; j < {m}; j++)\n{out} = {out} / 2 + x * {b}[p * 16 + j];"
        return fixed(
            f"for (int p = 0; p < {k}; p++) {{\n{self._sum} x = {a}[i * 16 + p];\n@{update}\n}}\n",
            statement(f"if ({skip})\ncontinue;"),
        )

    def _scatter(self) -> Piece:
        rng, (n, m, _) = self.rng, self._sizes.values()
        place = rng.choice(["i + j", "i + j", "i - j", "j - i + k", "-i - j", "2 * i + j"])
        out = f"{self._written}[{place}]"
        x = f"{self._read[0]}[{rng.choice(['i', 'i', 'i + j', 'j * 3'])}]"
        y = f"{self._read[1]}[{rng.choice(['j', 'j', 'i - j'])}]"
        update = rng.choice([f"{out} += {x} * {y};", f"{out} = {out} / 2 + {x};", f"{out} = {y};"])
        loops = [
            rng.choice(
                [f"for (int {name} = {rng.choice('001')}; {name} < {size}; {name}++)"] * 3
                + [f"for (int {name} = {size} - 1; {name} >= 0; {name}--)"]
            )
            for name, size in (("i", n), ("j", rng.choice([m, m, "w", "3"])))
        ]
        rng.shuffle(loops)
        return statement("\n".join(loops) + " {\n@}", statement(f"@{update}", self._guard()))
