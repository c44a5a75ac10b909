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
_STATE = "abcd"


class Recurrences(Statements):
    """`int` state only has small terms added to it, so it cannot overflow. Other types wrap."""

    def case(self) -> Case:
        rng, name = self.rng, f"k{self.tag}"
        self._kind = kind = rng.choice(["int", "int", "int", "uint", "uint", "short", "uchar"])
        parameters = "__global const uint *restrict in, __global uint *restrict out"
        header = fixed(f"__kernel void {name}({parameters}, int n, {kind} p, {kind} q)")
        starts = ", ".join(f"{each} = {rng.choice(['0', '0', '1', 'p', 'q'])}" for each in _STATE)
        steps = sequence(self._step() for _ in range(rng.randint(1, 1 + self.budget // 2)))
        read = f"{kind} x = {'(char)' * (kind == 'int')}in[i] >> {rng.choice('005')};"
        mixed = "(uint)a + 3u * b + 5u * c + 7u * d"
        loop = f"for (int i = 0; i < n; i++) {{\n{read}\n@@}}\n"
        loop = f"{kind} {starts};\n{loop}out[{_TRIPS} + r] = {mixed};\n"
        rounds = f"for (int r = 0; r < {rng.choice(['1', '1', 'n % 4'])}; r++) {{\n{loop}}}\n"
        source = self.program(header, fixed(rounds, steps, statement(f"out[i] = {mixed};")))
        dtype = {"int": np.int32, "uint": np.uint32, "short": np.int16, "uchar": np.uint8}[kind]
        limits = [-3, -1, 0, 1, 2, 3, 5, 40] + [2**31 - 1, -(2**31), 2**15 - 1] * (kind != "int")
        calls = []
        for n in rng.choice([0, 1, 2]), _TRIPS - 1, _TRIPS - 2:
            arrays = random_array(rng, UINT, _TRIPS), np.zeros(_TRIPS + 4, np.uint32)
            p, q = np.array(rng.choices(limits, k=2)).astype(dtype)
            calls.append(Call(name, *arrays, np.int32(n), p, q))
        target = replace(find_target("generic"), clock_mhz=rng.choice([100, 100, 130, 170]))
        return Case(source, calls, target=target)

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
        if kind != "int":
            kinds += [
                f"{u} += {v} + ({w} ^ {u} >> 3) + ({u} & {v} ^ ~{u} & {w}) + {s};",
                f"{u} = ({v} - {w}) {plus} ({u} ^ {s}) - {t};",
            ]
        return statement(rng.choice(kinds))
