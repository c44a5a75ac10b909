"""Turns the recorded dependences into hazards between the nodes of one body."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from clhls.analysis.dependence import scopes
from clhls.ir.nodes import Access, Atomic, ChannelAccess, Effect, Load, Loop, Node, Print, Store
from clhls.ir.objects import Dependence, Memory, Space
from clhls.schedule.plan import Bottleneck


@dataclass(frozen=True)
class Hazard:
    """`sink` must wait for `source`. Either may lie inside an inner loop of the body."""

    source: Effect
    sink: Effect
    distance: int
    """In iterations; 0 within one."""
    dynamic: bool = False
    """The distance is only a lower bound: comparing addresses at run time can do better."""
    aliased: bool = False
    storage: bool = False
    """No value flows: the iterations only take turns with the copies of a private variable."""

    @property
    def reason(self) -> Bottleneck:
        operations = self.sink, self.source
        if isinstance(self.source, Access):
            return Bottleneck("memory", self.source.memory.name, self.sink.span, operations)
        name = self.source.channel.name if isinstance(self.source, ChannelAccess) else "printf"
        return Bottleneck("channel", name, self.sink.span, operations)


def is_global(node: Node) -> bool:
    return isinstance(node, Access) and node.memory.space is Space.GLOBAL


def is_on_chip(node: Node) -> bool:
    return isinstance(node, Access) and node.memory.space is not Space.GLOBAL


def is_call(node: Node) -> bool:
    """Whether the node answers in its own time, between two clusters."""
    return isinstance(node, Loop) or (is_global(node) and not isinstance(node, Store))


class Hazards:
    def __init__(
        self,
        body: list[Node],
        live: set[Node],
        dependences: tuple[Dependence, ...],
        copies: Mapping[Memory, int],
    ) -> None:
        self.nests: dict[Node, tuple[Loop, ...]] = {}
        """The loops round each live effect and loop."""
        self._place(body, (), live)
        self._of_body: dict[Loop | None, list[Hazard]] = defaultdict(list)
        sites: dict[int, list[Effect]] = defaultdict(list)
        for node in self.nests:
            if isinstance(node, Access | ChannelAccess | Print):
                sites[node.site].append(node)
        for dependence in dependences:
            for source, sink in product(sites[dependence.source], sites[dependence.sink]):
                self._add(dependence, source, sink)
        accesses = [node for node in self.nests if isinstance(node, Access)]
        for memory, loop in scopes(body).items():
            users = [access for access in accesses if access.memory is memory]
            self._of_body[loop] += [
                Hazard(source, sink, copies[memory], storage=True)
                for source, sink in product(users, users)
                if isinstance(sink, Store)
            ]

    def of(self, loop: Loop | None) -> list[Hazard]:
        """The hazards of a loop's body, or of the outermost one."""
        return self._of_body[loop]

    def holder(self, effect: Node, loop: Loop | None) -> Node:
        """The node of the loop's body that is the effect, or has it inside."""
        path = (*self.nests[effect], effect)
        return path[path.index(loop) + 1] if loop else path[0]

    @cached_property
    def invalidators(self) -> dict[Load, dict[Access, bool]]:
        """For each global load, the writes that it can depend on, and if only by aliasing."""
        found: dict[Load, dict[Access, bool]] = defaultdict(dict)
        for hazard in self._all():
            source, sink = hazard.source, hazard.sink
            if isinstance(sink, Load) and is_global(sink) and isinstance(source, Store | Atomic):
                found[sink][source] = found[sink].get(source, True) and hazard.aliased
        return dict(found)

    def _all(self) -> Iterator[Hazard]:
        return (hazard for hazards in self._of_body.values() for hazard in hazards)

    def _place(self, body: list[Node], nest: tuple[Loop, ...], live: set[Node]) -> None:
        for node in body:
            if isinstance(node, Effect) and node in live:
                self.nests[node] = nest
            if isinstance(node, Loop):
                self._place(node.body, (*nest, node), live)

    def _add(self, dependence: Dependence, source: Effect, sink: Effect) -> None:
        banks = {x.memory for x in (source, sink) if isinstance(x, Access) and is_on_chip(x)}
        if len(banks) > 1:
            return
        nests = zip(self.nests[source], self.nests[sink], strict=False)
        shared = [a for a, b in nests if a is b]
        if dependence.loop is None:
            hazard = Hazard(source, sink, 0, aliased=dependence.aliased)
            self._of_body[shared[-1] if shared else None].append(hazard)
        for loop in shared:
            if loop.hints.label == dependence.loop:
                distance, aliased = dependence.distance, dependence.aliased
                hazard = Hazard(source, sink, distance or 1, distance is None, aliased)
                self._of_body[loop].append(hazard)
