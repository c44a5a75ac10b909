"""What full unrolling will make of a kernel, for an interpreter that runs it before the passes.

A shift register is written as a loop over thousands of words, and takes no time in hardware. So
such a loop is run once on symbols, and from then on is a few block moves.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from clhls.ir import semantics
from clhls.ir.nodes import (
    TRUE,
    Access,
    Carried,
    Check,
    Const,
    Leaf,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Store,
    walk,
)
from clhls.ir.objects import Memory, Space

_MOST_STEPS = 2_000_000

_Byte = tuple[Memory, int]


class Unrolling:
    def __init__(self, body: list[Node]) -> None:
        nodes = list(walk(body))
        loops = [node for node in nodes if isinstance(node, Loop)]
        owners = {node: loop for loop in loops for node in (*loop.carried, *loop.results)}
        self._varying = {n for n in nodes if not isinstance(n, Op | Carried | Result)}
        self._varying |= {n for n, loop in owners.items() if loop.hints.unroll != "full"}
        count = -1
        while count != len(self._varying):
            count = len(self._varying)
            for node in nodes:
                control = owners[node].args if isinstance(node, Result) else []
                if not all(map(self._is_constant, [*node.args, *control])):
                    self._varying.add(node)
        accesses = [node for node in nodes if isinstance(node, Access)]
        self.registers = {n.memory for n in accesses if n.memory.space is not Space.GLOBAL}
        """The arrays that only constants index."""
        self.registers -= {n.memory for n in accesses if not self._is_constant(n.offset)}

    def vanishes(self, loop: Loop) -> bool:
        """Whether the loop will be unrolled, so that its iterations cost no cycles."""
        ends = loop.repeats or loop.again
        return loop.hints.unroll == "full" and ends is not TRUE and self._is_constant(ends)

    def _is_constant(self, node: Node) -> bool:
        return isinstance(node, Const) or not (isinstance(node, Leaf) or node in self._varying)


@dataclass(frozen=True)
class Move:
    target: Memory
    to: int
    source: Memory
    start: int
    size_bytes: int


@dataclass(frozen=True)
class Summary:
    moves: list[Move]
    """To be made all at once."""
    results: dict[Result, int]


def summarise(loop: Loop) -> Summary | None:
    """What a loop does when it runs, if that is only to copy bytes between fixed places on chip."""
    if not any(isinstance(node, Store) and isinstance(node.value, Load) for node in walk([loop])):
        return None
    trace = _Trace()
    try:
        trace.loop(loop)
        results = {result: trace.number(result.value) for result in loop.results}
    except _NotFixed:
        return None
    moves = []
    for target, sources in trace.sources.items():
        # Along a run of bytes that move together, none of these three changes.
        keyed = [
            ((to - k, sources[to][0], sources[to][1] - to), to)
            for k, to in enumerate(sorted(sources))
        ]
        for (_, source, distance), run in groupby(keyed, lambda pair: pair[0]):
            places = [to for _, to in run]
            moves.append(Move(target, places[0], source, places[0] + distance, len(places)))
    return Summary(moves, results)


class _NotFixed(Exception):
    pass


class _Trace:
    """Runs a loop on constants. A loaded value is the list of places that its bytes came from."""

    def __init__(self) -> None:
        self.sources: dict[Memory, dict[int, _Byte]] = {}
        self._values: dict[Node, int | list[_Byte] | None] = {}
        self._steps = 0

    def number(self, node: Node) -> int:
        if not isinstance(value := self._value(node), int):
            raise _NotFixed
        return value

    def loop(self, loop: Loop) -> None:
        carried, iteration = {each: self._value(each.init) for each in loop.carried}, 0
        while True:
            self._steps += 1 + len(loop.body)
            if self._steps > _MOST_STEPS:
                raise _NotFixed
            self._values.update(carried.items())
            for node in loop.body:
                self._node(node)
            if not self.number(loop.again) or (
                loop.repeats and iteration == self.number(loop.repeats)
            ):
                return
            carried, iteration = {c: self._value(c.next) for c in loop.carried}, iteration + 1

    def _value(self, node: Node) -> int | list[_Byte] | None:
        return node.value if isinstance(node, Const) else self._values.get(node)

    def _node(self, node: Node) -> None:
        if isinstance(node, Op):
            widths = tuple(arg.width for arg in node.args)
            compute = semantics.function(node.code, node.width, widths, node.attr)
            self._values[node] = compute(*map(self.number, node.args))
        elif isinstance(node, Loop):
            if runs := self.number(node.pred):
                self.loop(node)
            self._values.update({r: self._value(r.args[not runs]) for r in node.results})
        elif not isinstance(node, Check | Load | Store):
            raise _NotFixed
        elif self.number(node.pred):
            self._access(node)
        else:
            self._values[node] = None

    def _access(self, node: Check | Load | Store) -> None:
        memory, start = node.memory, self.number(node.args[1])
        places = range(start, start + node.size_bytes)
        owned = memory.argument is None and memory.space in (Space.PRIVATE, Space.LOCAL)
        if not owned or places.stop > (memory.size_bytes or 0):
            raise _NotFixed
        sources = self.sources.setdefault(memory, {})
        if isinstance(node, Load):
            self._values[node] = [sources.get(at, (memory, at)) for at in places]
        elif isinstance(node, Store):
            if node.mask is not TRUE or not isinstance(value := self._value(node.value), list):
                raise _NotFixed
            sources.update(zip(places, value, strict=True))
