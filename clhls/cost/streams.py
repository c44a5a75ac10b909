"""The most that a design can move through a channel."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from clhls.cost.duration import least_durations
from clhls.diagnostics import Span
from clhls.ir.nodes import ChannelAccess, Const
from clhls.manifest import stream_name
from clhls.plan.design import LoopPlan, Plan


def least_periods(plan: Plan) -> dict[str, tuple[float, Span]]:
    """By `io` stream: the fewest cycles an element can take, and the loop that moves it then."""
    found: dict[str, tuple[float, Span]] = {}
    durations = least_durations()
    for loop in (x for kernel in plan.kernels for x in kernel.body.all_loops()):
        names = list(_streams(loop))
        for name in names:
            period = durations.iteration(loop).cycles / names.count(name)
            if period < found.get(name, (inf,))[0]:
                found[name] = period, loop.loop.span
    return found


def _streams(loop: LoopPlan) -> Iterator[str]:
    for node in loop.loop.body:
        if isinstance(node, ChannelAccess) and node.channel.io is not None:
            every = range(node.channel.count)
            indices = [node.index.value] if isinstance(node.index, Const) else every
            yield from (stream_name(node.channel, each) for each in indices)
