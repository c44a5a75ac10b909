"""Asks for short loops round the two ends of a channel to be unrolled, so that it can be widened.

Unrolling one end alone gains nothing, since its calls would only take turns. Nor does a channel
gain by being wider than the bus, which feeds it in the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from clhls.arith.operators import composites
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import TRUE, ChannelAccess, Const, Loop, Node, walk
from clhls.ir.objects import Channel, LoopHints
from clhls.passes.loops.iterations import IterationCopier


def unroll_channel_bursts(
    module: Module, bus_width: int, count_loops: Callable[[Kernel], Kernel]
) -> Module:
    if all(each.io is not None for each in module.channels):
        return module
    ends: dict[Channel, list[tuple[Kernel, Loop | None]]] = defaultdict(list)
    for kernel in module.kernels:
        body = count_loops(kernel).body
        inner = (x for loop in walk(body) if isinstance(loop, Loop) for x in loop.body)
        loops = (each for each in inner if isinstance(each, Loop))
        bursts = {call: loop for loop in loops for call in _burst(loop, bus_width)}
        for call in (node for node in walk(body) if isinstance(node, ChannelAccess)):
            ends[call.channel].append((kernel, bursts.get(call)))
    ids: dict[Kernel, set[int]] = defaultdict(set)
    for pair in ends.values():
        counts = {loop and loop.repeats for _, loop in pair}
        if len(pair) == 2 and len(counts) == 1:
            for kernel, loop in pair:
                ids[kernel] |= {loop.hints.id} if loop else set()
    kernels = (_Marker(ids[each]).run(each) if ids[each] else each for each in module.kernels)
    return replace(module, kernels=tuple(kernels))


def _burst(loop: Loop, bus_width: int) -> list[Node]:
    """The loop's one channel call, if the loop is short and cheap and has no pragma."""
    calls = [node for node in loop.body if isinstance(node, ChannelAccess)]
    bits = sum(each.channel.width for each in calls)
    is_short = isinstance(loop.repeats, Const) and (loop.repeats.value + 1) * bits <= bus_width
    is_free = loop.hints == LoopHints() and loop.hints.id
    is_cheap = not (composites(loop.body) or any(isinstance(x, Loop) for x in loop.body))
    is_sure = len(calls) == 1 and calls[0].blocking and calls[0].pred is TRUE
    return [*calls] if is_short and is_free and is_cheap and is_sure else []


class _Marker(IterationCopier):
    def __init__(self, ids: set[int]) -> None:
        super().__init__()
        self._ids = ids

    def loop(self, loop: Loop) -> None:
        hints = replace(loop.hints, unroll="full") if loop.hints.id in self._ids else loop.hints
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
