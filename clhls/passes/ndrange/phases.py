"""Cuts a work-item's body at its barriers into phases, each of which the whole group runs in turn.

A barrier cuts whatever its predicate is: where no item reaches it, waiting does no harm.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from clhls.analysis.uniformity import varying_nodes
from clhls.ir.nodes import (
    Access,
    Atomic,
    Barrier,
    Declare,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Store,
    walk,
)
from clhls.ir.objects import Memory, Space
from clhls.passes.ndrange.ids import ITEM_IDS


@dataclass(eq=False)
class Phase:
    """Nodes with no barrier among them."""

    nodes: list[Node] = field(default_factory=list)

    @property
    def effects(self) -> list[Effect]:
        return [node for node in self.nodes if _does_work(node) and isinstance(node, Effect)]


@dataclass(eq=False)
class BarrierLoop:
    """A loop that the group runs as one. Its steps, like the kernel's, start and end in a phase."""

    loop: Loop
    steps: list[Step]


Step = Phase | BarrierLoop


def has_barrier(body: Iterable[Node]) -> bool:
    return any(isinstance(node, Barrier) for node in walk(body))


def cooperates(body: list[Node]) -> bool:
    """Whether the work-items of a group wait for each other, or share local memory."""
    return has_barrier(body) or bool(memories(body, Space.LOCAL))


def split(body: Iterable[Node]) -> list[Step]:
    """A barrier with no work on one side of it makes no cut."""
    steps: list[Step] = [phase := Phase()]
    busy = False
    cut: int | None = None
    for node in body:
        if isinstance(node, Barrier):
            cut = len(phase.nodes) if busy else None
        elif isinstance(node, Loop) and has_barrier(node.body):
            steps += [BarrierLoop(node, split(node.body)), phase := Phase()]
            busy, cut = False, None
        else:
            if _does_work(node) and cut is not None:
                earlier, phase = phase, Phase(phase.nodes[cut:])
                del earlier.nodes[cut:]
                steps.append(phase)
                cut = None
            busy |= _does_work(node)
            phase.nodes.append(node)
    return steps


def _does_work(node: Node) -> bool:
    return isinstance(node, Effect) and not isinstance(node, Fence)


def phases(steps: Iterable[Step]) -> Iterator[Phase]:
    """In program order."""
    for step in steps:
        yield from [step] if isinstance(step, Phase) else phases(step.steps)


def memories(nodes: Iterable[Node], space: Space) -> list[Memory]:
    """The memories of one space that the nodes use, in order of first use."""
    used = (node.memory for node in walk(nodes) if isinstance(node, Access | Declare))
    return [memory for memory in dict.fromkeys(used) if memory.space is space]


def varying_in_group(body: list[Node]) -> set[Node]:
    """Loads from one address agree, unless their phase, or something outside, may write there."""
    sources: list[Node] = list(ITEM_IDS)
    for phase in phases(split(body)):
        accesses = [node for node in walk(phase.nodes) if isinstance(node, Access)]
        written = {node.memory for node in accesses if isinstance(node, Store | Atomic)}
        sources += [
            node
            for node in accesses
            if isinstance(node, Load)
            and (node.volatile or any(_may_overlap(node.memory, other) for other in written))
        ]
    return varying_nodes(body, sources)


def _may_overlap(a: Memory, b: Memory) -> bool:
    return a is b or (a.space is b.space is Space.GLOBAL and not (a.restrict or b.restrict))
