"""The most that a design can move through a channel."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from clhls.diagnostics import Span
from clhls.ir.nodes import ChannelAccess, Const
from clhls.manifest import stream_name
from clhls.plan.design import LoopPlan, Plan


def least_periods(plan: Plan) -> dict[str, tuple[float, Span]]:
    """By `io` stream: the fewest cycles an element can take, and the loop that moves it then."""
    found: dict[str, tuple[float, Span]] = {}
    for loop in (x for kernel in plan.kernels for x in kernel.body.all_loops()):
        names = list(_streams(loop))
        for name in names:
            period = _least_cycles(loop) / names.count(name)
            if period < found.get(name, (inf,))[0]:
                found[name] = period, loop.loop.span
    return found


def _streams(loop: LoopPlan) -> Iterator[str]:
    for node in loop.loop.body:
        if isinstance(node, ChannelAccess) and node.channel.io is not None:
            every = range(node.channel.count)
            indices = [node.index.value] if isinstance(node.index, Const) else every
            yield from (stream_name(node.channel, each) for each in indices)


def _least_cycles(loop: LoopPlan) -> float:
    """Of an iteration. An inner loop that may be skipped or cut short counts for nothing."""
    sure = (each for each in loop.body.loops.values() if isinstance(each.loop.pred, Const))
    return max([loop.body.ii, *((each.trips or 0) * _least_cycles(each) for each in sure)])
