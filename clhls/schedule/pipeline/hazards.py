"""Turns the recorded dependences into hazards between the nodes of one body."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Literal

from clhls.analysis.crowds import chain, crowded_sites, leaders
from clhls.analysis.dependence import scopes
from clhls.analysis.ordering import exposes
from clhls.ir.kinds import is_global, is_on_chip
from clhls.ir.nodes import Access, Atomic, ChannelAccess, Effect, Load, Loop, Node, Print, Store
from clhls.ir.objects import Dependence, Memory
from clhls.plan.decisions import SharedPort
from clhls.plan.design import Bottleneck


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
    """No value flows: the iterations only share the copies of a private variable."""
    port: bool = False
    """No value flows: two loads share a read port."""
    crowded: bool = False
    """It implies the order of other accesses too, so comparing these two is not enough."""

    @property
    def reason(self) -> Bottleneck:
        operations = self.sink, self.source
        if isinstance(self.source, Access):
            kind: Literal["port", "memory"] = "port" if self.port else "memory"
            return Bottleneck(kind, self.source.memory.name, self.sink.span, operations)
        name = self.source.channel.name if isinstance(self.source, ChannelAccess) else "printf"
        return Bottleneck("channel", name, self.sink.span, operations)


class Hazards:
    def __init__(
        self,
        body: list[Node],
        live: set[Node],
        dependences: tuple[Dependence, ...],
        copies: Mapping[Memory, int],
        shared_ports: Container[SharedPort] = (),
    ) -> None:
        self.nests: dict[Node, tuple[Loop, ...]] = {}
        """The loops round each live effect and loop."""
        self._place(body, (), live)
        self._of_body: dict[Loop | None, list[Hazard]] = defaultdict(list)
        self._crowded = crowded_sites(dependences)
        self._sites: dict[int, dict[object, list[Effect]]] = defaultdict(lambda: defaultdict(list))
        """The effects at each site, by their bank if they are on chip."""
        for node in self.nests:
            if isinstance(node, Access | ChannelAccess | Print):
                bank = node.memory if isinstance(node, Access) and is_on_chip(node) else None
                self._sites[node.site][bank].append(node)
        for dependence in dependences:
            for source, sink in self._pairs(dependence):
                self._add(dependence, source, sink)
        accesses = [node for node in self.nests if isinstance(node, Access)]
        for memory, loop in scopes(body).items():
            sites = dict.fromkeys(access.site for access in accesses if access.memory is memory)
            self._of_body[loop] += [
                Hazard(source, sink, copies[memory], storage=True)
                for first, second in product(sites, sites)
                for source, sink in product(self._ends(first, memory), self._starts(second, memory))
                if isinstance(sink, Store)
            ]
        loads = [node for node in accesses if isinstance(node, Load)] if shared_ports else []
        for first, second in combinations(loads, 2):
            port = first.memory, frozenset((first.site, second.site))
            if first.memory is second.memory and port in shared_ports:
                self._share_port(first, second)

    def of(self, loop: Loop | None) -> list[Hazard]:
        """The hazards of a loop's body, or of the outermost one."""
        return self._of_body[loop]

    def holder(self, effect: Node, loop: Loop | None) -> Node:
        """The node of the loop's body that is the effect, or has it inside."""
        path = (*self.nests[effect], effect)
        return path[path.index(loop) + 1] if loop else path[0]

    @cached_property
    def invalidators(self) -> dict[Load, dict[Effect, bool]]:
        """For each global load, what can outdate the data that its unit holds.

        Those are the kernel's own writes, and the effects that take a buffer over from another
        kernel. The bit says that it is only by aliasing.
        """
        found: dict[Load, dict[Effect, bool]] = defaultdict(dict)
        for hazard in self._all():
            source, sink = hazard.source, hazard.sink
            if not (isinstance(sink, Load) and is_global(sink)):
                continue
            if isinstance(source, Store | Atomic) or exposes(source, sink.memory):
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

    def _shared(self, a: Effect, b: Effect) -> list[Loop]:
        return [x for x, y in zip(self.nests[a], self.nests[b], strict=False) if x is y]

    def _share_port(self, first: Load, second: Load) -> None:
        """One token at a time passes from the first to the second, in the body where they part."""
        shared = self._shared(first, second)
        self._of_body[shared[-1] if shared else None].append(Hazard(first, second, 0, port=True))
        if shared:
            self._of_body[shared[-1]].append(Hazard(second, first, 1, port=True))
        for loop in shared[:-1]:  # a ring would let in a token of each invocation
            self._of_body[loop].append(Hazard(first, first, 1, port=True))

    def _starts(self, site: int, bank: object) -> list[Effect]:
        members = self._sites[site].get(bank, [])
        return leaders(members) if site in self._crowded else members

    def _ends(self, site: int, bank: object) -> list[Effect]:
        members = self._sites[site].get(bank, [])
        return leaders(reversed(members)) if site in self._crowded else members

    def _pairs(self, dependence: Dependence) -> Iterator[tuple[Effect, Effect]]:
        first, second = dependence.source, dependence.sink
        for bank, members in self._sites[first].items():
            if first == second and dependence.loop is None:
                yield from chain(members)
                continue
            # A load unit must hear of every store that can outdate its lines.
            is_heard = bank is None and second not in self._crowded
            sources = members if is_heard else self._ends(first, bank)
            yield from product(sources, self._starts(second, bank))

    def _add(self, dependence: Dependence, source: Effect, sink: Effect) -> None:
        shared = self._shared(source, sink)
        if dependence.loop is None:
            hazard = Hazard(source, sink, 0, aliased=dependence.aliased)
            self._of_body[shared[-1] if shared else None].append(hazard)
        for loop in shared:
            if loop.hints.label == dependence.loop:
                distance, aliased = dependence.distance, dependence.aliased
                crowded = bool(self._crowded & {source.site, sink.site})
                dynamic = distance is None and not crowded
                hazard = Hazard(source, sink, distance or 1, dynamic, aliased, crowded=crowded)
                self._of_body[loop].append(hazard)
