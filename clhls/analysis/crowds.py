"""Long runs of accesses that each wait for the one before, as in an unrolled histogram.

Such a *crowd* keeps its order whatever else is known about it, so its members share one site and
one set of dependences. A dependence for each pair would be quadratic, and say no more.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Carry, Overlap, may_alias
from clhls.analysis.predicates import exclusive
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    ChannelAccess,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Store,
    accesses_by_memory,
    walk,
)
from clhls.ir.objects import Dependence, Handover

_FEWEST_STORES = 8
"""Fewer have few pairs, and may gain by forwarding or by comparing their addresses."""


def crowds(body: list[Node], affine: Affine) -> Iterator[list[Access]]:
    """Each is all that one body does to one memory, in program order."""
    overlap = Overlap(affine)
    for nodes in body, *(each.body for each in walk(body) if isinstance(each, Loop)):
        for run in accesses_by_memory(nodes).values():
            is_long = sum(isinstance(each, Store) for each in run) >= _FEWEST_STORES
            if is_long and _is_alone(run, nodes) and _is_chained(run, affine, overlap):
                yield run


def chain(members: Sequence[Effect]) -> Iterator[tuple[Effect, Effect]]:
    """The pairs whose order implies that of all the others."""
    store, loads = list[Effect](), list[Effect]()
    for each in members:
        yield from ((earlier, each) for earlier in store)
        if isinstance(each, Load):
            loads.append(each)
        else:
            yield from ((load, each) for load in loads)
            store, loads = [each], []


def leaders(members: Iterable[Effect]) -> list[Effect]:
    """Up to the first store. All the others follow these."""
    found = []
    for each in members:
        found.append(each)
        if not isinstance(each, Load):
            break
    return found


def crowded_sites(dependences: Iterable[Dependence]) -> set[int]:
    """No other site depends on itself within an iteration."""
    return {each.source for each in dependences if each.source == each.sink and each.loop is None}


def _is_alone(run: list[Access], body: list[Node]) -> bool:
    """Whether nothing else between its ends is ordered against any of it but by its address."""
    memory, members = run[0].memory, set(run)
    for node in walk(body[body.index(run[0]) : body.index(run[-1]) + 1]):
        if isinstance(node, Access):
            is_plain = isinstance(node, Load | Store) and node.handover == Handover()
            if not is_plain or node.volatile or (node.memory is memory and node not in members):
                return False
            if may_alias(node, run[0]):
                return False
        elif isinstance(node, Fence | ChannelAccess) and is_global(run[0]):
            return False
    return memory.reuse_distance is None and len({each.atomic for each in run}) == 1


def _is_chained(run: list[Access], affine: Affine, overlap: Overlap) -> bool:
    def meet(a: Effect, b: Effect) -> bool:
        assert isinstance(a, Access) and isinstance(b, Access)
        return overlap.conflict(a, b) and not exclusive(a.pred, b.pred)

    last = next(each for each in reversed(run) if isinstance(each, Store))
    carries = (overlap.carried(last, run[0], loop) for loop in affine.nest(last))
    return all(meet(a, b) for a, b in chain(run)) and all(x == Carry(None) for x in carries)
