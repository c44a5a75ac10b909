"""Builds a kernel in two versions, where assuming something of its launches gains anything.

The fast version is the kernel as if every pointer were `restrict`, so the passes need not think of
aliasing. A pass may add whatever else a launch can check to `Kernel.assumptions`. The fallback is
the source, rolled and sequential, for launches whose buffers overlap or that break an assumption.
Each goes through the passes as a kernel of its own, and `join_versions` makes one of them again.

Where the fast version comes out no better than the kernel as it was given, neither is built. The
scheduler then keeps the accesses in order with counters that distinct buffers switch off.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.overlap import may_overlap
from clhls.analysis.predicates import conjunction
from clhls.arith.operators import is_costly
from clhls.ir.dispatch import Dispatch
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    DISTINCT,
    Access,
    ChannelAccess,
    Check,
    Const,
    Declare,
    Loop,
    Node,
    Op,
    walk,
)
from clhls.ir.objects import Channel, LoopHints, MemoryHints, Space
from clhls.passes.loops.iterations import IterationCopier


def assume_distinct(kernel: Kernel) -> Kernel:
    """The fast version: every buffer is `restrict`."""
    copier = IterationCopier()
    copier.memories = {
        each.memory: replace(each.memory, restrict=True)
        for each in kernel.arguments
        if each.memory and each.memory.space is Space.GLOBAL
    }
    arguments = tuple(
        replace(each, memory=copier.memories.get(each.memory, each.memory)) if each.memory else each
        for each in kernel.arguments
    )
    notes = replace(kernel.notes, assumes_distinct=True)
    return replace(copier.run(kernel), arguments=arguments, notes=notes)


def roll_up(kernel: Kernel) -> Kernel:
    """The fallback: one lane, arrays of its own, and none of the pragmas that buy speed."""
    roller = _Roller()
    used = (node.memory for node in walk(kernel.body) if isinstance(node, Access | Check | Declare))
    roller.memories = {
        memory: replace(memory, hints=MemoryHints())
        for memory in dict.fromkeys(used)
        if memory.space in (Space.LOCAL, Space.PRIVATE)
    }
    return replace(roller.run(kernel), attributes=replace(kernel.attributes, simd=1))


class _Roller(IterationCopier):
    def loop(self, loop: Loop) -> None:
        hints = LoopHints(origin=loop.hints.origin, max_concurrency=1, id=loop.hints.id)
        if loop.hints.unroll == "full" and _is_better_unrolled(list(walk(loop.body))):
            hints = replace(hints, unroll="full")
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))


def _is_better_unrolled(nodes: list[Node]) -> bool:
    """Whether the loop picks channels from an array, or does little but move data on chip."""
    if any(isinstance(n, ChannelAccess) and not isinstance(n.index, Const) for n in nodes):
        return True
    return not any(is_global(n) or isinstance(n, ChannelAccess) or is_costly(n) for n in nodes)


def can_join(fast: Kernel, fallback: Kernel) -> bool:
    """Whether the fallback keeps to the fast version's channels, which no other kernel has."""
    return _ends(fallback) <= _ends(fast)


def _ends(kernel: Kernel) -> set[object]:
    calls = (node for node in walk(kernel.body) if isinstance(node, ChannelAccess))
    return {(type(call), _identity(call.channel), call.index) for call in calls}


def _identity(channel: Channel) -> object:
    """Each version makes a dispatcher of work-groups for itself, but they must share one."""
    return channel.width if isinstance(channel, Dispatch) else channel


def join_versions(fast: Kernel, fallback: Kernel, given: Kernel) -> Kernel:
    """One kernel, with the signature of `given`, in which each launch runs one of the versions."""
    joiner = _Joiner()
    joiner.b.span = given.span
    conditions = [*fast.assumptions, *([DISTINCT] if may_overlap(given) else [])]
    holds = conjunction(joiner.b, [(joiner.rebuilt(each), True) for each in conditions])
    with joiner.guarded(holds):
        joiner.body(fast.body)
    joiner.is_fallback = True
    with joiner.guarded(joiner.b.not_(holds)):
        joiner.body(fallback.body)
    return replace(fast, arguments=given.arguments, body=joiner.b.body, assumptions=())


class _Joiner(IterationCopier):
    def __init__(self) -> None:
        super().__init__()
        self.is_fallback = False
        self._channels: dict[object, Channel] = {}

    def rebuilt(self, node: Node) -> Node:
        """A copy of a value that the launch alone decides."""
        if not isinstance(node, Op):
            return node
        return self.b.op(node.code, node.width, [*map(self.rebuilt, node.args)], node.attr)

    def copy(self, node: Node, args: list[Node]) -> Node | None:
        if isinstance(node, ChannelAccess):
            channel = self._channels.setdefault(_identity(node.channel), node.channel)
            node = replace(node, channel=channel)
        if isinstance(node, Access) and self.is_fallback:
            node = replace(node, fallback=True)
        return super().copy(node, args)

    def loop(self, loop: Loop) -> None:
        hints = loop.hints
        if self.is_fallback:
            hints = LoopHints(origin="fallback", max_concurrency=1, id=hints.id)
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
