"""Makes one work-item do the work of `num_simd_work_items` neighbours along dimension 0.

Afterwards the ids of dimension 0 are those of lane 0. The lanes run in lockstep, node by node, so
the copies of an access stand side by side, ready to merge. What the lanes agree on exists once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from clhls.analysis.uniformity import Vote, varying_nodes
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    Access,
    Atomic,
    Declare,
    Effect,
    Load,
    Loop,
    Node,
    Print,
    Role,
    launch_input,
    walk,
)
from clhls.ir.objects import Memory, Space
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.lockstep import run_in_lockstep

_LANE_IDS = (launch_input(Role.LOCAL_ID, 0), launch_input(Role.GLOBAL_ID, 0))


def widen(kernel: Kernel) -> Kernel:
    if kernel.attributes.simd == 1:
        return kernel
    kernel = run_in_lockstep(kernel, _varying(kernel), lambda loop: True)
    lanes = _Lanes(kernel)
    lanes.body(kernel.body)
    return replace(kernel, body=lanes.b.body)


def _varying(kernel: Kernel) -> set[Node]:
    # Lanes that load from one address share the load, whichever of them want it.
    return varying_nodes(
        kernel.body, _LANE_IDS, lambda node: node.args[1:] if isinstance(node, Load) else node.args
    )


class _Lanes:
    def __init__(self, kernel: Kernel) -> None:
        self.b = Builder()
        self._varying = _varying(kernel)
        self._lanes = [Rewriter(self.b) for _ in range(kernel.attributes.simd)]
        for index, lane in enumerate(self._lanes):
            lane.new = {leaf: self.b.add(leaf, index) for leaf in _LANE_IDS}
        self._arrays: dict[Memory, list[Memory]] = {
            node.memory: [replace(node.memory) for _ in self._lanes]
            for node in walk(kernel.body)
            if isinstance(node, Access | Declare) and node.memory.space is Space.PRIVATE
        }

    def body(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self.b.span = node.span
            if isinstance(node, Loop):
                self._loop(node)
            elif isinstance(node, Vote):
                self._bind(self._lanes, node, self._any(self._lanes, node.args[0]))
            elif isinstance(node, Access | Declare) and node.memory in self._arrays:
                for lane, memory in zip(self._lanes, self._arrays[node.memory], strict=True):
                    copy = lane.copy(replace(node, memory=memory), lane.args(node))
                    self._bind([lane], node, copy)
            elif isinstance(node, Effect) and not isinstance(node, Atomic | Print):
                self._shareable(node)
            else:
                for lane in self._lanes:
                    lane.body([node])

    def _shareable(self, node: Effect) -> None:
        """Makes the effect once for all the lanes that give it the same operands."""
        alike: dict[tuple[Node, ...], list[Rewriter]] = {}
        for lane in self._lanes:
            alike.setdefault(tuple(lane.args(node)[1:]), []).append(lane)
        for operands, lanes in alike.items():
            self._bind(lanes, node, lanes[0].copy(node, [self._any(lanes, node.pred), *operands]))

    def _loop(self, loop: Loop) -> None:
        b, first = self.b, self._lanes[0]
        repeats = loop.repeats and first.value(loop.repeats)
        hints = loop.hints.with_memories(lambda old: self._arrays.get(old, [old]))
        with b.loop(first.value(loop.pred), hints, repeats) as copy:
            carried = []
            for old in loop.carried:
                for lanes in self._sharing(old):
                    new = b.carried(lanes[0].value(old.init), old.name)
                    new.span = old.span
                    self._bind(lanes, old, new)
                    carried.append((lanes[0], old, new))
            self.body(loop.body)
            for lane, old, new in carried:
                new.next = lane.value(old.next)
            copy.again = first.value(loop.again)
        for result in loop.results:
            for lanes in self._sharing(result):
                value, skipped = lanes[0].args(result)
                self._bind(lanes, result, b.result(copy, value, skipped, result.name))

    def _sharing(self, node: Node) -> list[list[Rewriter]]:
        return [[lane] for lane in self._lanes] if node in self._varying else [self._lanes]

    def _any(self, lanes: Sequence[Rewriter], bit: Node) -> Node:
        return reduce(self.b.or_, dict.fromkeys(lane.value(bit) for lane in lanes))

    @staticmethod
    def _bind(lanes: Sequence[Rewriter], node: Node, copy: Node | None) -> None:
        if copy is not None:
            for lane in lanes:
                lane.bind(node, copy)
