"""Networks of kernels and channels, whose results do not depend on timing.

Every kernel runs the same number of rounds. In a round it reads its inputs, then writes its
outputs. A channel holds at least what a round puts in it, or what a back edge delays, so running
the kernels round by round never blocks. In a Kahn network, no other order then deadlocks either.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements, Weights
from tools.fuzz.typesystem import (
    INT,
    SHORT,
    UCHAR,
    UINT,
    Array,
    Number,
    Record,
    Variable,
    leaves,
    random_array,
)

_MOST_ROUNDS = 20


@dataclass(frozen=True)
class _Link:
    name: str
    kind: Number | Record
    writer: int
    reader: int
    rate: int
    """Elements a round."""
    when: str
    """The rounds in which it is used."""
    delay: int
    """Rounds between a write and its read."""
    is_unrolled: bool


class Channels(Statements):
    scalars = (UINT, UINT, INT, SHORT, UCHAR)
    vector_chance = 0.15
    exotic_chance = 0.03
    most_loops = 1

    def weights(self) -> Weights:
        return {self.assignment: 6, self.branch: 1, self.loop: 1, self.jump: 0.5}

    def case(self) -> Case:
        rng, count = self.rng, self.rng.randint(2, 4)
        self.definitions.append(fixed("#pragma OPENCL EXTENSION cl_intel_channels : enable\n"))
        if self.chance(0.3):
            self.define_record()
        styles = [
            rng.choice(["task", "task", "ndrange", *["autorun"] * 2 * (0 < k < count - 1)])
            for k in range(count)
        ]
        edges = [(rng.randrange(k), k) for k in range(1, count)]
        edges += [
            (a, b) for a, b in (rng.sample(range(count), 2) for _ in range(rng.randint(0, 2)))
        ]
        links = [self._link(a, b) for a, b in edges]
        rounds, calls, kernels = rng.randint(1, _MOST_ROUNDS), [], []
        for k, style in enumerate(styles):
            kernels.append(self._kernel(k, style, links))
            if style != "autorun":
                arrays = random_array(rng, UINT, _MOST_ROUNDS), np.zeros(_MOST_ROUNDS, np.uint32)
                items = rounds if style == "ndrange" else 1
                calls.append(Call(f"k{k}", *arrays, np.int32(rounds), global_size=items))
        rng.shuffle(calls)
        return Case(sequence([*self.definitions, *kernels]), calls, has_channels=True)

    def _link(self, writer: int, reader: int) -> _Link:
        rng, back = self.rng, writer > reader
        link = _Link(
            self.name("ch"),
            rng.choice(self.value_types()),
            writer,
            reader,
            rate=1 if back else rng.choice([1, 1, 2, 3]),
            when="1" if back or self.chance(0.7) else rng.choice(["i & 1", "i % 3 == 0", "i > 2"]),
            delay=rng.randint(1, 3) * back,
            is_unrolled=self.chance(0.3),
        )
        depth = max(link.rate, link.delay, rng.choice([0, 0, 5, 40]))
        attribute = f" __attribute__((depth({depth})))" * (depth > 1)
        self.definitions.append(fixed(f"channel {link.kind} {link.name}{attribute};\n"))
        return link

    def _kernel(self, number: int, style: str, links: list[_Link]) -> Piece:
        self.variables = [Variable("h", UINT), Variable("i", INT, False, addressable=False)]
        if style != "autorun":
            self.variables.append(Variable("in", Array(UINT, _MOST_ROUNDS), False, "__global"))
        # A group's items take a loop round a channel call in step, which is not round by round.
        loops = style != "ndrange"
        reads = [self._read(link, loops) for link in links if link.reader == number]
        self.budget = 3
        work = self.block()
        writes = [self._write(link, loops) for link in links if link.writer == number]
        self.rng.shuffle(reads)
        self.rng.shuffle(writes)
        body = sequence([*reads, work, *writes])
        if style == "autorun":
            header = f"__attribute__((max_global_work_dim(0), autorun))\n__kernel void k{number}()"
            return fixed(f"{header}\n{{\nuint h = 1;\nfor (int i = 0; ; i++) {{\n@}}\n}}\n", body)
        parameters = "__global const uint *restrict in, __global uint *restrict out, int n"
        rounds = "for (int i = 0; i < n; i++) {" if loops else "{\nint i = get_global_id(0);"
        return fixed(
            f"__kernel void k{number}({parameters})\n{{\nuint h = 1;\n{rounds}\n@@@}}\n}}\n",
            statement("h += in[i];"),
            body,
            statement("out[i] = h;"),
        )

    def _read(self, link: _Link, may_loop: bool) -> Piece:
        take = f"x = read_channel_intel({link.name});"
        if may_loop and self.chance(0.15):
            take = f"for (bool ok = false; !ok;) x = read_channel_nb_intel({link.name}, &ok);"
        mixed = " ^ ".join(name for _, name in leaves(link.kind, "x"))
        once = f"{{\n{link.kind} x;\n{take}\nh = h * 5 + ({mixed});\n}}\n"
        when = f"i >= {link.delay}" if link.delay else link.when
        return self._repeated(link, when, fixed(once), may_loop)

    def _write(self, link: _Link, may_loop: bool) -> Piece:
        give = f"write_channel_intel({link.name}, x);"
        if may_loop and self.chance(0.15):
            give = f"while (!write_channel_nb_intel({link.name}, x));"
        _, first = next(leaves(link.kind, "x"))
        once = f"{{\n{link.kind} x = @;\n{first} ^= h++;\n{give}\n}}\n"
        return self._repeated(link, link.when, fixed(once, self.expression(link.kind, 1)), may_loop)

    def _repeated(self, link: _Link, when: str, once: Piece, may_loop: bool) -> Piece:
        piece = sequence([once] * link.rate)
        if may_loop and link.rate > 1 and self.chance(0.5):
            piece = fixed(f"for (int r = 0; r < {link.rate}; r++) @", once)
        if may_loop and link.is_unrolled:  # by a factor, as the compiler does not know the count
            pragma = f"#pragma unroll {self.rng.choice('234')}\n"
            piece = fixed(f"{pragma}for (int r = 0; r < {link.rate} + (i >> 20); r++) @", once)
        return piece if when == "1" else fixed(f"if ({when}) {{\n@}}\n", piece)
