"""Kernels full of large operators, in code that has time to share them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from clhls.boards import find_target
from tools.fuzz.expressions import Form
from tools.fuzz.pieces import Piece, statement
from tools.fuzz.statements import Case, Signature, Weights
from tools.fuzz.tasks import Language
from tools.fuzz.typesystem import DOUBLE, FLOAT, INT, SHORT, UCHAR, UINT, ULONG, Number, Variable

_TARGETS = [
    ("generic", 100),
    ("generic", 200),  # a step of a divider takes more than one cycle
    ("icebreaker", 24),  # a DSP stands between registers
    ("hx8k-breakout", 50),  # there are no DSPs
]


class Cold(Language):
    """Outside loops, round long inner loops, and in loops whose II is above 1."""

    vector_chance = 0.05
    most_loops = 2

    def case(self) -> Case:
        rng, signature = self.rng, Signature()
        integers = [INT, UINT, rng.choice([SHORT, UCHAR, ULONG])]
        self.scalars = [*integers, *[rng.choice([FLOAT] * 6 + [DOUBLE])] * rng.choice([0, 4, 4])]
        for name, kind in ("in", self._row), ("more", INT):
            self.buffer(signature, name, kind, 16, writable=False)
        signature.add(f"__global {self._row} *restrict rows", np.zeros(8, self._row.dtype))
        body = [self.declaration(self.scalar()) for _ in range(3)]
        body += [self.blocks(), self.results(signature)]
        name, clock_mhz = rng.choice(_TARGETS)
        target = replace(find_target(name), clock_mhz=clock_mhz)
        return replace(self.task(signature, body), target=target)

    @property
    def _row(self) -> Number:
        return self.scalars[-1]

    def weights(self) -> Weights:
        return {self.assignment: 4, self.loop: 1.5, self.branch: 1, self._slowed: 2, self._nest: 1}

    def _forms(self, kind: Number) -> list[Form]:
        if kind.lanes > 1 or self.chance(0.3):
            return super()._forms(kind)
        if kind.kind == "f":
            forms = [*["(@ + @)", "(@ - @)", "(@ * @)", "(@ / @)"] * 2, "sqrt(fabs(@))"]
            forms += [f"(({kind})1 / @)", f"(@ * ({kind})1.7)", "fma(@, @, @)"]
        else:
            divisor = f"({kind})((@ & ({kind})~1) | ({kind})2)"
            forms = [f"({kind})(@ / {divisor})", f"({kind})(@ % {divisor})", f"({kind})(@ / 7)"]
            forms += [f"({kind})((ulong)@ * (ulong)@)"] * 2
        return [(form, [kind] * form.count("@")) for form in forms]

    def _term(self, counter: str) -> Piece:
        """An expression that changes with a counter, and reads no variable that is written."""
        with self.scope():
            self.variables = [each for each in self.variables if not each.writable]
            self.variables.append(Variable(counter, INT, False, addressable=False, bound=7))
            return self.expression(self._row, 3)

    def _slowed(self) -> Piece | None:
        """A loop that is slowed by a pragma, by a recurrence or by both."""
        if self.loops:
            return None
        k, kind, total = self.name("k"), self._row, self.name("v")
        carries = self.chance(0.5)
        ii = self.rng.choice([0, 30, 80] if carries else [2, 3, 5, 9, 40, 80])
        update = f"({total} {'+' if kind.kind == 'f' else '^'} @)" if carries else "@"
        head = f"{kind} {total} = 1;\n" + f"#pragma ii {ii}\n" * (ii > 0)
        loop = f"for (int {k} = 0; {k} < 8; {k}++) rows[{k}] = {total} = {update};"
        return statement(f"{{\n{head}{loop}\n}}", self._term(k))

    def _nest(self) -> Piece | None:
        """An outer loop whose inner one is long enough to hide slow operators."""
        if self.loops:
            return None
        j, k, trips = self.name("j"), self.name("k"), self.rng.choice([2, 5, 36, 70])
        inner = f"uint s = 0;\nfor (int {k} = 0; {k} < {trips}; {k}++) s += more[{k} & 15] ^ {j};"
        text = f"for (int {j} = 0; {j} < 5; {j}++) {{\n{inner}\nrows[{j}] = s & 1 ? @ : @;\n}}"
        return statement(text, self._term(j), self._term(j))
