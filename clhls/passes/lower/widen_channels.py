"""Makes one wide call of the calls that an unrolled loop makes on a channel.

The width is the greatest number of calls that divides each run of them, at both ends. The calls of
a run always come together, with nothing between them that another kernel could wait for.
The reader then never needs an element before the writer has made them all.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from math import gcd

from clhls.ir.kernel import Kernel, Module, bodies
from clhls.ir.nodes import (
    ChannelAccess,
    ChannelRead,
    ChannelWrite,
    Node,
    walk,
)
from clhls.ir.objects import Channel
from clhls.ir.rewriter import Rewriter
from clhls.passes.lower.channel_runs import runs_in

_WIDEST_BITS = 2048


def widen_channels(module: Module) -> Module:
    runs: dict[Channel, list[list[ChannelAccess]]] = defaultdict(list)
    for kernel in module.kernels:
        for body in bodies(kernel):
            for run in runs_in(body, lambda run, call: run[0].pred is call.pred):
                runs[run[0].channel].append(run)
    wide = {channel: _widened(channel, each) for channel, each in runs.items()}
    wide = {old: new for old, new in wide.items() if new is not old}
    if not wide:
        return module
    calls: dict[ChannelAccess, list[ChannelAccess]] = {}
    for old, new in wide.items():
        lanes = new.width // old.width
        parts = (run[k : k + lanes] for run in runs[old] for k in range(0, len(run), lanes))
        calls |= {call: part for part in parts for call in part}
    kernels = tuple(_Widener(wide, calls).run(each) for each in module.kernels)
    return replace(module, kernels=kernels, channels=tuple(wide.get(x, x) for x in module.channels))


def _widened(channel: Channel, runs: list[list[ChannelAccess]]) -> Channel:
    common = gcd(*map(len, runs))
    most = max(min(common, _WIDEST_BITS // channel.width), 1)
    lanes = max(each for each in range(1, most + 1) if common % each == 0)
    has_both_ends = {type(run[0]) for run in runs} == {ChannelRead, ChannelWrite}
    if lanes == 1 or channel.io or not has_both_ends:
        return channel
    return replace(channel, width=lanes * channel.width, depth=-(-channel.depth // lanes))


class _Widener(Rewriter):
    def __init__(
        self, wide: dict[Channel, Channel], runs: dict[ChannelAccess, list[ChannelAccess]]
    ) -> None:
        super().__init__()
        self._wide, self._runs = wide, runs
        self._read: Node | None = None

    def run(self, kernel: Kernel) -> Kernel:
        return super().run(kernel) if any(x in self._runs for x in walk(kernel.body)) else kernel

    def node(self, node: Node) -> Node | None:
        """A wide read stands where the first read was, and a wide write where the last was."""
        if not isinstance(node, ChannelAccess) or node not in self._runs:
            return super().node(node)
        run, channel = self._runs[node], self._wide[node.channel]
        if isinstance(node, ChannelWrite):
            if node is run[-1]:
                data = self.b.concat(*(self.value(each.args[2]) for each in run))
                self.copy(replace(node, channel=channel), [*self.args(node)[:2], data])
            return None
        if node is run[0]:
            wide = replace(node, channel=channel, width=channel.width)
            self._read = self.copy(wide, self.args(node))
        assert self._read is not None
        return self.b.slice(self._read, run.index(node) * node.width, node.width)
