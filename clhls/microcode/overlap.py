"""Software pipelining: an innermost loop works on several of its iterations at once.

One iteration is mostly a chain of instructions that wait for each other. So the body is cut into
stages, and each trip runs the first stage of one iteration, the second of the one before, and so
on. A stage without an iteration has its effects switched off.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

from clhls.analysis.components import components
from clhls.analysis.dependence import scopes
from clhls.analysis.ordering import hands_over
from clhls.cost.trips import Trips, typical_size
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Carried,
    Check,
    Declare,
    Effect,
    Load,
    Loop,
    Node,
    Op,
    Store,
    undef,
)
from clhls.ir.rewriter import Rewriter
from clhls.microcode.design import Design
from clhls.microcode.hot_loops import staying
from clhls.microcode.logic import any_of
from clhls.microcode.operators import Work
from clhls.microcode.parts import Parts

_SLACK = 0.8
"""A stage's chain takes at most this share of a trip, which leaves the assembler some choice."""
_MOST_CUTS = 3
_LEAST_GAIN = 0.9
_STAGE_INSTRUCTIONS = 6
"""To hand on a stage's values, and whether it has an iteration."""


class _Place(NamedTuple):
    stage: int
    time: int
    """In instructions, from the start of the trip."""


def overlap_iterations(kernel: Kernel, design: Design, parts: Parts, distance: int) -> Kernel:
    """Needs recorded dependences. A result can be read `distance` instructions later."""
    return _Overlapper(kernel, design, parts, distance).run(kernel)


class _Overlapper(Rewriter):
    def __init__(self, kernel: Kernel, design: Design, parts: Parts, distance: int) -> None:
        super().__init__()
        self._dependences = kernel.dependences
        self._trips = Trips(kernel.body, typical_size(kernel.body))
        self._design, self._parts, self._distance = design, parts, distance
        self._left_alone = {*scopes(kernel.body).values(), *staying([kernel.body], design.loops)}
        """Those that have arrays of their own, and those that will be no microcode."""

    def loop(self, loop: Loop) -> None:
        may_overlap = loop not in self._left_alone and all(map(self._may_move, loop.body))
        places = self._places(loop) if may_overlap else None
        if places is None or self.value(loop.pred) is FALSE:
            super().loop(loop)
            return
        last = max(each.stage for each in places.values())
        hints = replace(loop.hints, likely_trips=round(self._trips[loop]) + last, unrolled=1)
        with self.b.loop(self.value(loop.pred), hints) as copy:
            stages = _Stages(self, places, last)
            copy.again = stages.fill(loop)
            values = [stages.value(each.value, last) for each in loop.results]
            stages.close()
        for result, value in zip(loop.results, values, strict=True):
            self.new[result] = self.b.result(copy, value, self.value(result.skipped), result.name)

    def _may_move(self, node: Node) -> bool:
        if isinstance(node, Load | Store):
            return not (node.volatile or node.atomic or node.handover.flag or hands_over(node))
        return isinstance(node, Op | Check | Declare)

    def _work(self, node: Node) -> Work:
        if isinstance(node, Op):
            return self._design.work(node)
        return Work(2, 2, 1) if isinstance(node, Effect) else Work()

    def _places(self, loop: Loop) -> dict[Node, _Place] | None:
        """In an order in which they can be built. None if the loop would gain too little."""
        nodes = [*loop.carried, *loop.body]
        works, sources = {node: self._work(node) for node in nodes}, self._sources(loop, nodes)
        groups = components(nodes, sources.__getitem__)
        times = [
            sum(works[x].chain * self._distance + works[x].waits for x in each) for each in groups
        ]
        _, whole = _cut(groups, times, sources, sum(times))
        executed = sum(each.executed for each in works.values())
        period = max(_SLACK * executed, whole / _MOST_CUTS, *times)
        places, longest = _cut(groups, times, sources, period)
        cuts, trips = max(each.stage for each in places.values()), self._trips[loop]
        traps = sum(map(is_global, nodes))
        trip = partial(self._parts.cycles, traps=traps, interval_cycles=self._design.cycles)
        before = trips * trip(max(executed, whole))
        after = (trips + cuts) * trip(max(executed + cuts * _STAGE_INSTRUCTIONS, longest))
        ends_in_time = loop.again not in places or not places[loop.again].stage
        if not (cuts and ends_in_time and after < _LEAST_GAIN * before):
            return None
        return dict(sorted(places.items(), key=lambda item: item[1].time))

    def _sources(self, loop: Loop, nodes: list[Node]) -> dict[Node, list[Node]]:
        """What must be in no later a stage than each node."""
        sources = {node: list(node.args) for node in nodes}
        sites: dict[int, list[Node]] = defaultdict(list)
        checks: list[Node] = []
        for node in nodes:
            if isinstance(node, Effect):
                sites[node.site].append(node)
            if isinstance(node, Check):
                checks.append(node)
            elif isinstance(node, Store):
                sources[node] += checks  # a fault stops it before it reaches memory
        for each in self._dependences:
            if each.loop in (None, loop.hints.label):
                for source, sink in product(sites[each.source], sites[each.sink]):
                    sources[sink].append(source)
        return sources


def _cut(
    groups: list[list[Node]], times: list[int], sources: dict[Node, list[Node]], period: float
) -> tuple[dict[Node, _Place], int]:
    """Each group as early as it can be. Also gives the time of the longest stage."""
    starts: dict[Node, _Place] = {}
    ends: dict[Node, _Place] = {}
    for group, time in zip(groups, times, strict=True):
        before = (ends[x] for node in group for x in sources[node] if x in ends)
        start = max(before, default=_Place(0, 0))
        start = _Place(start.stage + 1, 0) if start.time + time > period else start
        starts.update(dict.fromkeys(group, start))
        ends.update(dict.fromkeys(group, start._replace(time=start.time + time)))
    return starts, max((each.time for each in ends.values()), default=0)


class _Stages:
    """Builds the body of the open loop."""

    def __init__(self, rewriter: Rewriter, places: dict[Node, _Place], last: int) -> None:
        self._rewriter, self._b, self._places = rewriter, rewriter.b, places
        self._valid = [self._b.carried(FALSE if k else TRUE) for k in range(last + 1)]
        self._delayed: dict[tuple[Node, int], Carried] = {}

    def value(self, node: Node, stage: int) -> Node:
        """The node's value in the iteration that the stage has."""
        if node not in self._places or self._places[node].stage == stage:
            return self._rewriter.value(node)
        for k in range(self._places[node].stage + 1, stage + 1):
            if (node, k) not in self._delayed:
                self._delayed[node, k] = self._b.carried(undef(node.width), node.name)
        return self._delayed[node, stage]

    def fill(self, loop: Loop) -> Node:
        """Gives the bit that says whether any stage has an iteration to come."""
        b, rewriter, valid = self._b, self._rewriter, self._valid
        own = {old: b.carried(rewriter.value(old.init), old.name) for old in loop.carried}
        rewriter.new.update(own.items())
        self._copy(node for node in self._places if not isinstance(node, Carried))
        for old, new in own.items():
            stage = self._places[old].stage
            new.next = b.select(valid[stage] if stage else TRUE, self.value(old.next, stage), new)
        again = self.value(loop.again, 0)
        if loop.repeats:
            left = b.carried(rewriter.value(loop.repeats))
            again, left.next = b.ne(left, 0), b.sub(left, 1)
        valid[0].next = b.and_(valid[0], again)
        for earlier, later in pairwise(valid):
            later.next = earlier
        return any_of(b, valid[:-1])

    def _copy(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            stage, self._b.span = self._places[node].stage, node.span
            args = [self.value(arg, stage) for arg in node.args]
            if isinstance(node, Effect):
                args[0] = self._b.and_(args[0], self._valid[stage])
            if (copy := self._rewriter.copy(node, args)) is not None:
                self._rewriter.bind(node, copy)

    def close(self) -> None:
        for (node, stage), delayed in self._delayed.items():
            delayed.next = self.value(node, stage - 1)
