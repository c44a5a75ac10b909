"""Kernels that pass data through global memory, and signal by channels or by flags.

Each stage of a chain reads what the one before it has announced. Launches that depend on the chain,
and that it depends on, are queued round it with no wait. No result depends on timing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Statements
from tools.fuzz.typesystem import UINT, random_array

_MOST_ROUNDS = 8
_FENCE = "mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_CHANNEL_MEM_FENCE);\n"
_BY_CHANNEL = (
    ("write_channel_intel({0}, 0);", "while (!write_channel_nb_intel({0}, 0));"),
    ("read_channel_intel({0});", "for (bool ok = false; !ok;) read_channel_nb_intel({0}, &ok);"),
)
_BY_FLAG = (
    ("{0} = {1};", "atomic_xchg(&{0}, {1});", "atomic_max(&{0}, {1});"),
    (
        "while ({0} < {1});",
        "while (atomic_add(&{0}, 0) < {1});",
        "for (int seen = 0; seen < {1};) seen = {0};",
    ),
)
"""The ways to send, and to receive. The holes are the channel or the flag, and a count."""


@dataclass(frozen=True)
class _Signal:
    send: str
    receive: str


@dataclass(frozen=True)
class _Link:
    """From one stage to the next."""

    ready: _Signal
    taken: _Signal | None
    """If there is one, each element goes through the same word, and has to be acknowledged."""
    at_once: bool
    """One signal announces all the elements."""


class Handovers(Statements):
    def case(self) -> Case:
        rng, stages = self.rng, self.rng.choice([2, 2, 3])
        self.definitions.append(fixed("#pragma OPENCL EXTENSION cl_intel_channels : enable\n"))
        links = [None, *(self._link(2 * k) for k in range(stages - 1)), None]
        kernels = [self._stage(k, links[k], links[k + 1]) for k in range(stages)]
        data = [random_array(rng, UINT, _MOST_ROUNDS) for _ in range(stages + 1)]
        flags, rounds = np.zeros(2 * stages, np.int32), np.int32(rng.randint(1, _MOST_ROUNDS))
        chain = [Call(f"k{k}", data[k], data[k + 1], flags, rounds) for k in range(stages)]
        rng.shuffle(chain)
        before = self._queued([data[0], data[-1]])
        after = self._queued(data)
        kernels += [self._mixer(name) for name in {c.kernel: 0 for c in [*before, *after]}]
        source = sequence([*self.definitions, *kernels])
        return Case(source, [*before, *chain, *after], has_channels=True)

    def _link(self, flag: int) -> _Link:
        style = self.rng.choice(["each", "each", "at once", "acknowledged"])
        at_once = style == "at once"
        taken = self._signal(flag + 1, "i + 1") if style == "acknowledged" else None
        return _Link(self._signal(flag, "n" if at_once else "i + 1"), taken, at_once)

    def _signal(self, flag: int, count: str) -> _Signal:
        ways, name = _BY_FLAG, f"flags[{flag}]"
        if self.chance(0.5):
            name = self.name("ch")
            self.definitions.append(fixed(f"channel int {name};\n"))
        send, receive = (
            self.rng.choice(each).format(name, count) + "\n"
            for each in (ways if name.startswith("flags") else _BY_CHANNEL)
        )
        return _Signal(_FENCE * self.chance(0.3) + send, receive + _FENCE * self.chance(0.1))

    def _stage(self, number: int, source: _Link | None, sink: _Link | None) -> Piece:
        rng, first, before, between, after, last = self.rng, "", "", "", "", ""
        places, place = ["i", "i", "i / 2", "0", "h % (i + 1)"], "i"
        if source and source.at_once:
            first, places = source.ready.receive, [*places, "n - 1 - i"]
        elif source:
            before = source.ready.receive
        if source and source.taken:
            between, places = source.taken.send, ["0"]
        if sink and sink.at_once:
            last = sink.ready.send
        elif sink:
            after = sink.ready.send
        if sink and sink.taken:
            after, place = after + sink.taken.receive, "0"
        loads = [statement(f"h = h * 5 + in[{rng.choice(places)}];") for _ in range(2)]
        restrict = "restrict " * self.chance(0.7)
        parameters = (
            f"__global const uint *{restrict}in, __global uint *{restrict}out, "
            f"__global volatile int *{restrict}flags, int n"
        )
        pragma = "#pragma unroll 2\n" * self.chance(0.1)
        store = f"out[{place}] {rng.choice(['=', '=', '^='])} h + i;\n"
        loop = f"{pragma}for (int i = 0; i < n; i++) {{\n{before}@{between}{store}{after}}}\n"
        return fixed(
            f"__kernel void k{number}({parameters})\n{{\nuint h = 1;\n{first}{loop}{last}}}\n",
            sequence(loads[: rng.randint(1, 2)]),
        )

    def _queued(self, buffers: list[np.ndarray]) -> list[Call]:
        """Launches that each read one of the buffers and update another."""
        names = self.rng.choices(["mix", "mix", "stir"], k=self.rng.randint(0, 2))
        return [
            Call(name, *self.rng.sample(buffers, 2), global_size=_MOST_ROUNDS) for name in names
        ]

    def _mixer(self, name: str) -> Piece:
        place = self.rng.choice(["i", f"{_MOST_ROUNDS - 1} - i"])
        return fixed(
            f"__kernel void {name}(__global const uint *restrict in, __global uint *restrict out)\n"
            f"{{\nint i = get_global_id(0);\nout[i] = 3 * out[i] + in[{place}];\n}}\n"
        )
