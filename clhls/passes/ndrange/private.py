"""Gives each work-item a slice of every private array that lives across a barrier."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Declare, Loop, Node, walk
from clhls.ir.objects import Memory, Space
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.ids import ITEM
from clhls.passes.ndrange.phases import BarrierLoop, Phase, Step, phases, split


def slice_private_arrays(kernel: Kernel, items: int) -> tuple[Kernel, list[Memory]]:
    """Also gives the sliced memories, which belong to the group and are left undeclared.

    An array that only one phase uses stays the item's own, and is declared in that phase.
    """
    steps = split(kernel.body)
    users: dict[Memory, list[Phase]] = defaultdict(list)
    for phase in phases(steps):
        for node in walk(phase.nodes):
            if isinstance(node, Access) and phase not in users[node.memory]:
                users[node.memory].append(phase)
    scopes = _declaring_bodies(steps)
    sliced = {
        memory: replace(memory, size_bytes=items << _slice_bits(memory), reuse_distance=None)
        for memory, using in users.items()
        if memory.space is Space.PRIVATE
        and (len(using) > 1 or using[0] not in scopes.get(memory, steps))
    }
    return _Slicer(sliced).run(kernel), list(sliced.values())


def _declaring_bodies(steps: list[Step]) -> dict[Memory, list[Step]]:
    """A phase of any other body would meet the array again on the next trip of a loop."""
    scopes: dict[Memory, list[Step]] = {}
    for step in steps:
        if isinstance(step, BarrierLoop):
            scopes |= _declaring_bodies(step.steps)
        else:
            scopes |= {n.memory: steps for n in walk(step.nodes) if isinstance(n, Declare)}
    return scopes


def _slice_bits(memory: Memory) -> int:
    assert memory.size_bytes is not None
    return (memory.size_bytes - 1).bit_length()


class _Slicer(Rewriter):
    def __init__(self, sliced: dict[Memory, Memory]) -> None:
        super().__init__()
        self._sliced = sliced

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access | Declare) or node.memory not in self._sliced:
            return super().node(node)
        if isinstance(node, Declare):
            return None
        bits = _slice_bits(node.memory)
        pred, offset, *rest = self.args(node)
        offset = self.b.add(self.b.shl(ITEM, bits), offset)
        align_bytes = min(node.align_bytes, 1 << bits)
        moved = replace(node, memory=self._sliced[node.memory], align_bytes=align_bytes)
        return self.copy(moved, [pred, offset, *rest])

    def iteration(self, loop: Loop, copy: Loop) -> None:
        copy.hints = loop.hints.with_memories(lambda old: [self._sliced.get(old, old)])
        super().iteration(loop, copy)
