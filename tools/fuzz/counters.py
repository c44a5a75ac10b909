"""Loops whose counters wrap, and are compared as other types than their own.

The generator runs each loop header itself, and keeps those that end soon with no signed overflow.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass

import numpy as np

from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, statement
from tools.fuzz.statements import Case, Signature, Statements
from tools.fuzz.typesystem import UINT, random_array

_MOST_TRIPS = 24
_WORDS = 16
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TESTS["!="] = operator.ne


@dataclass(frozen=True)
class _Kind:
    bits: int
    signed: bool

    def __str__(self) -> str:
        return "u" * (not self.signed) + {8: "char", 16: "short", 32: "int", 64: "long"}[self.bits]

    def wrap(self, value: int) -> int:
        lowest = -(self.signed << self.bits - 1)
        return (value - lowest) % (1 << self.bits) + lowest


@dataclass(frozen=True)
class _Header:
    counter: _Kind
    compared: _Kind
    start: int
    step: int
    test: str
    bound: int

    def trips(self) -> int | None:
        """None if there are too many, or if the counter overflows as an `int` or a `long`."""
        x = self.start
        for trips in range(_MOST_TRIPS):
            if not _TESTS[self.test](self.compared.wrap(x), self.bound):
                return trips
            x, exact = self.counter.wrap(x + self.step), x + self.step
            if x != exact and self.counter.signed and self.counter.bits >= 32:
                break
        return None


class Counters(Statements):
    def case(self) -> Case:
        self._signature = signature = Signature()
        for name in "ab":
            signature.add(f"__global uint *restrict {name}", random_array(self.rng, UINT, _WORDS))
        loops = [self._loop(nested=self.chance(0.25)) for _ in range(1 + self.budget // 4)]
        name = f"k{self.tag}"
        header = fixed(f"__kernel void {name}({signature})")
        source = self.program(header, fixed("uint h = 1;\n"), *loops, statement("b[0] = h;"))
        return Case(source, [Call(name, *signature.arguments)])

    def _loop(self, nested: bool) -> Piece:
        header, x = self._header(), self.name("x")
        start = self._number(header.counter, header.start)
        step = self._number(header.counter, header.step)
        bound = self._number(header.compared, header.bound)
        test = f"({header.compared}){x} {header.test} {bound}"
        uses = [
            f"h = h * 5 + (uint){x};",
            f"h += (uint)((long){x} >> 7) + ({x} < 0);",
            f"a[{x} & {_WORDS - 1}] += h++;",
            f"if ((uint){x} < {_WORDS}) a[(uint){x}] += h++;",
            f"if ((uint){x} < {4 * _WORDS}) ((__global uchar *)b)[(uint){x}]++;",
        ]
        body = [statement(use) for use in self.rng.sample(uses, 2)]
        body += [self._loop(nested=False)] if nested else []
        pragma = self.rng.choice(["", "", "", "#pragma unroll 2\n"])
        loop = f"{pragma}for ({x} = {start}; {test}; {x} += {step}) {{\nh++;\n{'@' * len(body)}}}"
        return statement(f"{{\n{header.counter} {x};\n{loop}\nh ^= (uint){x};\n}}", *body)

    def _header(self) -> _Header:
        rng, least = self.rng, self.rng.choice([0, 2, 3, 3])
        while True:
            counter = _Kind(rng.choice([8, 16, 32, 32, 32, 64]), self.chance(0.3))
            compared = _Kind(rng.choice([counter.bits] * 3 + [8, 32, 64]), self.chance(0.5))
            start, step = self._edge(counter), self._edge(counter)
            reached = compared.wrap(counter.wrap(start + rng.randrange(_MOST_TRIPS) * step))
            bound = rng.choice([reached, self._edge(compared)])
            header = _Header(counter, compared, start, step, rng.choice(list(_TESTS)), bound)
            if (trips := header.trips()) is not None and trips >= least:
                return header

    def _edge(self, kind: _Kind) -> int:
        """Mostly close to where the type, or its other sign, wraps."""
        rng, half = self.rng, 1 << kind.bits - 1
        near = rng.choice([0, 0, half, half >> 1]) + rng.choice([0, 0, 1, rng.randint(-9, 9)])
        return kind.wrap(rng.getrandbits(kind.bits) if self.chance(0.2) else near)

    def _number(self, kind: _Kind, value: int) -> str:
        """A literal, or an argument that has the value."""
        if self.chance(0.5):
            return f"({kind}){value % (1 << kind.bits):#x}UL"
        name = self.name("v")
        scalar = np.dtype(f"{'ui'[kind.signed]}{kind.bits // 8}").type(value)
        self._signature.add(f"{kind} {name}", scalar)
        return name
