"""Loops whose state goes round through sums, comparisons and choices, as in counters and scores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from clhls.boards import find_target
from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements
from tools.fuzz.typesystem import UINT, random_array

_TRIPS = 24
_OUT_WORDS = 8 * _TRIPS
_STATE = "abcd"
_MIXED = "(uint)a + 3u * b + 5u * c + 7u * d"


class Recurrences(Statements):
    """`int` state only has small terms added to it, so it cannot overflow. Other types wrap."""

    def case(self) -> Case:
        rng, name = self.rng, f"k{self.tag}"
        self._kind = kind = rng.choice(["int", "int", "int", "uint", "uint", "short", "uchar"])
        parameters = "__global const uint *restrict in, __global uint *restrict out"
        header = fixed(f"__kernel void {name}({parameters}, int n, {kind} p, {kind} q)")
        starts = ", ".join(
            f"{x} = {rng.choice(['0', '0', '1', 'p', 'q', 'p + 1'])}" for x in _STATE
        )
        steps = sequence(self._step() for _ in range(rng.randint(1, 1 + self.budget // 2)))
        rounds = self._rows(starts, steps) if self.chance(0.4) else self._rounds(starts, steps)
        source = self.program(header, rounds)
        dtype = {"int": np.int32, "uint": np.uint32, "short": np.int16, "uchar": np.uint8}[kind]
        limits = [-3, -1, 0, 1, 2, 3, 5, 40] + [2**31 - 1, -(2**31), 2**15 - 1] * (kind != "int")
        calls = []
        for n in rng.choice([0, 1, 2]), _TRIPS - 1, _TRIPS - 2:
            arrays = random_array(rng, UINT, _TRIPS), np.zeros(_OUT_WORDS, np.uint32)
            p, q = np.array(rng.choices(limits, k=2)).astype(dtype)
            calls.append(Call(name, *arrays, np.int32(n), p, q))
        target = replace(find_target("generic"), clock_mhz=rng.choice([100, 100, 130, 170]))
        return Case(source, calls, target=target)

    def _read(self, index: str) -> str:
        kind = self._kind
        return f"{kind} x = {'(char)' * (kind == 'int')}in[{index}] >> {self.rng.choice('005')};"

    def _rounds(self, starts: str, steps: Piece) -> Piece:
        """The state starts afresh in each round."""
        loop = f"for (int i = 0; i < n; i++) {{\n{self._read('i')}\n@@}}\n"
        loop = f"{self._kind} {starts};\n{loop}out[{_TRIPS} + r] = {_MIXED};\n"
        rounds = f"for (int r = 0; r < {self.rng.choice(['1', '1', 'n % 4'])}; r++) {{\n{loop}}}\n"
        return fixed(rounds, steps, statement(f"out[i] = {_MIXED};"))

    def _rows(self, starts: str, steps: Piece) -> Piece:
        """The state and an output position go on from row to row, and change between rows too."""
        rng = self.rng

        def between() -> Piece:
            value = rng.choice(["r", "r", "a", _MIXED])
            kinds = [f"out[at++] = {value};", f"if (x & 1) out[at++] = {value};", "at++;"]
            kinds += [
                "a >>= 1;",
                "a += x;",
                "if (x & 2) b = 0;",
                f"out[{_OUT_WORDS - 2} - r] = at;",
            ]
            return sequence(statement(each) for each in rng.sample(kinds, rng.choice([0, 1, 1, 2])))

        trips = rng.choice(["(in[r] & 3)", "(in[r] & 3)", "n % 5", "r % 3"])
        guard = rng.choice(["", "if (x & 4) "])
        inner = f"for (int i = 0; i < {trips}; i++) {{\n{self._read('(r + i) % 16')}\n@@}}\n"
        rows = f"for (int r = 0; r < n / 2; r++) {{\n{self._read('r')}\n@{inner}@}}\n"
        text = (
            f"{self._kind} {starts};\nint at = 0;\n{rows}out[{_OUT_WORDS - 1}] = at + {_MIXED};\n"
        )
        body = steps if self.chance(0.4) else self._step()
        return fixed(text, between(), body, statement(f"{guard}out[at++] = a + i;"), between())

    def _step(self) -> Piece:
        rng, kind = self.rng, self._kind
        u, v, w = rng.choice(_STATE[:2]), *rng.sample(_STATE, 2)
        s, t = (rng.choice(["x", "x", "p", "q", "1", "1", "3"]) for _ in range(2))
        test, plus = rng.choice(["<", "<=", ">", ">=", "==", "!="]), rng.choice("++-")
        pick = rng.choice(["max", "min"])
        kinds = [
            f"if (++{u} {test} {s}) {{\n{u} = 0;\nif (++{v} {test} {t}) {v} = {s}, {w}++;\n}}",
            f"{u} = {u} {plus} {s} {test} {t} ? {u} {plus} {s} : {rng.choice(['0', v, t])};",
            f"{u} = {pick}(({kind})({v} {plus} {s}), ({kind})({rng.choice(['0', w])} {plus} {t}));",
            f"{u} = {pick}({u}, {v}) {plus} {s};",
            f"{u} {plus}= {s};\nif ({u} {test} {t}) {u} -= {t};",
            f"if (x < 3 || {u} {test} {t}) {u} = 0;\n{u}++;",
            f"{u} = clamp(({kind})({u} {plus} {s}), ({kind})1, ({kind})90);",
            f"if ({v} {test} {w}) {u} {plus}= {s}; else {u} = {v} {plus} {t};",
            f"{v} = {w}, {w} = {u};",
            f"for (int k = 0; k < {rng.choice('23')}; k++) {u} = {u} & 1 ? {u} + {s} : {u} >> 1;",
        ]
        shift, factor = rng.choice("134"), rng.choice("1357")
        kinds += [
            f"{u} += ({s} - {u}) >> {shift};",
            f"{u} = {t} {plus} (({u} - ({u} {test} 64 ? 0 : 127)) * {factor} >> 4);",
            f"{u} += {s};\nif ({factor} * {u} {test} ({v} >> {shift}) + {t}) {u} -= {t}, {w}++;",
            f"{u} = (short)({u} {plus} {s}) {test} {t} ? (char)({u} + 3) : {t} - {u};",
        ]
        if kind != "int":
            kinds += [
                f"{u} += {v} + ({w} ^ {u} >> 3) + ({u} & {v} ^ ~{u} & {w}) + {s};",
                f"{u} = ({v} - {w}) {plus} ({u} ^ {s}) - {t};",
            ]
        return statement(rng.choice(kinds))
