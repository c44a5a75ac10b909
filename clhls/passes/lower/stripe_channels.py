"""Splits a channel into lanes, where the calls of a run each have their own condition.

That happens under `#pragma unroll 4` with an unknown trip count. With lanes, the two ends need not
agree on which elements go together, as they must for one wide call. Each end counts its calls, and
element k takes lane k modulo their number. Between launches the count waits in a channel of its
own.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from clhls.analysis.counted import cone
from clhls.ir.kernel import Kernel, Module, bodies
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Carried,
    ChannelAccess,
    ChannelRead,
    ChannelWrite,
    Loop,
    Node,
    Op,
    const,
    walk,
)
from clhls.ir.objects import Channel
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.passes.lower.channel_runs import Run, runs_in

_MOST_LANES = 16
_MOST_BITS = 512
"""Of all the lanes. Each end has a multiplexer that is this wide, with an input for each lane."""

_End = tuple[Channel, type[ChannelAccess]]


def stripe_channels(module: Module) -> Module:
    """Only between two tasks, each of which has such a run in a loop. Needs `widen_channels`."""
    runs: dict[_End, list[Run]] = defaultdict(list)
    longest: dict[_End, int] = defaultdict(int)
    makers: dict[Node, list[Node]] = {}
    barred: set[Channel] = set()
    for kernel in module.kernels:
        is_task = kernel.kind == "task" and kernel.attributes.compute_units == 1
        for body in bodies(kernel):
            order = _Order(body)
            for run in runs_in(body, order.may_join):
                end = run[0].channel, type(run[0])
                runs[end].append(run)
                makers[run[0]] = order.conditions(run)
                is_unrolled = body is not kernel.body and _is_unrolled(run)
                longest[end] = max(longest[end], len(run) * is_unrolled)
                barred.update([] if is_task and run[0].blocking else end[:1])
    striped = {}
    for channel in (x for x in module.channels if x not in barred and x.count == 1 and not x.io):
        calls = min(longest[channel, ChannelRead], longest[channel, ChannelWrite], _MOST_LANES)
        if calls > 1 and (lanes := 1 << bits_for(calls)) * channel.width <= _MOST_BITS:
            striped[channel] = replace(channel, count=lanes, depth=-(-channel.depth // lanes))
    if not striped:
        return module
    turns: dict[_End, Channel] = {
        (old, kind): Channel(
            name=f"{old.name}_{word}_lane", width=bits_for(new.count), span=old.span
        )
        for old, new in striped.items()
        for kind, word in ((ChannelRead, "read"), (ChannelWrite, "write"))
    }
    kept = [run for end in turns for run in runs[end]]
    kernels = tuple(_Striper(striped, turns, kept, makers).run(each) for each in module.kernels)
    channels = *(striped.get(each, each) for each in module.channels), *turns.values()
    return replace(module, kernels=kernels, channels=channels)


def _is_unrolled(run: Run) -> bool:
    """Calls that are written out under conditions are seldom all made, so lanes gain little."""
    return len({each.span for each in run}) < len(run)


class _Order:
    """Reads are made where the first of their run stands, so their conditions must move there."""

    def __init__(self, body: list[Node]) -> None:
        self._body, self._places = body, {node: k for k, node in enumerate(body)}
        self._ready: dict[Node, int] = {}
        """For each value: the place of the last effect that it needs."""
        for k, node in enumerate(body):
            needs = (self._ready.get(arg, -1) for arg in node.args)
            self._ready[node] = max(needs) if isinstance(node, Op) else k

    def may_join(self, run: Run, call: ChannelAccess) -> bool:
        is_known = self._ready.get(call.pred, -1) < self._places[run[0]]
        return is_known or isinstance(call, ChannelWrite)

    def conditions(self, run: Run) -> list[Node]:
        """What the later reads' predicates are made of, from the first read on."""
        if isinstance(run[0], ChannelWrite):
            return []
        between = self._body[self._places[run[0]] : self._places[run[-1]]]
        return cone((each.pred for each in run), {node: k for k, node in enumerate(between)})


class _Striper(Rewriter):
    def __init__(
        self,
        striped: dict[Channel, Channel],
        turns: dict[_End, Channel],
        runs: list[Run],
        makers: dict[Node, list[Node]],
    ) -> None:
        super().__init__()
        self._striped, self._channels, self._makers = striped, turns, makers
        self._runs: dict[Node, Run] = {call: run for run in runs for call in run}
        self._turns: dict[_End, Node] = {}
        """The lane of each end's next element."""
        self._copies: dict[Loop, Loop] = {}

    def _ends(self, body: list[Node]) -> list[_End]:
        calls = (self._runs[node][0] for node in walk(body) if node in self._runs)
        return list(dict.fromkeys((each.channel, type(each)) for each in calls))

    def run(self, kernel: Kernel) -> Kernel:
        b, ends, index = self.b, self._ends(kernel.body), const(32, 0)
        if not ends:
            return kernel
        for end in ends:
            b.span, held = kernel.span, self._channels[end]
            read = ChannelRead(
                width=held.width + 1, args=[TRUE, index], channel=held, blocking=False
            )
            found = b.slice(b.append(read), held.width)
            self._turns[end] = b.select(found, b.slice(read, 0, held.width), 0)
        self.body(kernel.body)
        for end in ends:
            b.span, args = kernel.span, [TRUE, index, self._turns[end]]
            b.append(ChannelWrite(args=args, channel=self._channels[end], blocking=True))
        return replace(kernel, body=b.body)

    def loop(self, loop: Loop) -> None:
        before = {end: self._turns[end] for end in self._ends(loop.body)}
        super().loop(loop)
        for end, turn in before.items() if loop in self._copies else ():
            self._turns[end] = self.b.result(self._copies[loop], self._turns[end], turn)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self._copies[loop] = copy
        carried: dict[_End, Carried] = {
            end: self.b.carried(self._turns[end], "lane") for end in self._ends(loop.body)
        }
        self._turns.update(carried.items())
        super().iteration(loop, copy)
        for end, turn in carried.items():
            turn.next = self._turns[end]

    def node(self, node: Node) -> Node | None:
        if (run := self._runs.get(node)) is None:
            return super().node(node)
        if node is run[0 if isinstance(node, ChannelRead) else -1]:
            self.body(self._makers[run[0]])
            lanes = self._striped[run[0].channel].count
            for first in range(0, len(run), lanes):
                self._deal(run[first : first + lanes])
        return None

    def _deal(self, calls: Run) -> None:
        """Makes one call on each lane."""
        b, end = self.b, (calls[0].channel, type(calls[0]))
        channel, turn = self._striped[end[0]], self._turns[end]
        made: Node = const(turn.width, 0)
        places = []
        for call in calls:
            places.append(b.add(turn, made))
            made = b.add(made, b.resize(self.value(call.pred), turn.width))
        self._turns[end] = b.add(turn, made)
        for lane in range(channel.count):
            hits = [
                b.and_(self.value(x.pred), b.eq(y, lane))
                for x, y in zip(calls, places, strict=True)
            ]
            pred: Node = FALSE
            data = [self.value(each) for each in calls[0].args[2:]]
            for call, hit in zip(calls, hits, strict=True):
                pred = b.or_(pred, hit)
                data = [b.select(hit, self.value(call.args[2]), each) for each in data]
            value = self.copy(replace(calls[0], channel=channel), [pred, const(32, lane), *data])
            for call, place in zip(calls, places, strict=True) if value and value.width else ():
                assert value is not None
                self.new[call] = b.select(b.eq(place, lane), value, self.new.get(call, value))
