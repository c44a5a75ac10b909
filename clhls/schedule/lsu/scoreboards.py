"""Gives a scoreboard to each global load that only its address, at run time, can clear of a store.

Without one, a load waits for the store of the iteration before, whatever its address.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, replace

from clhls.cost.queues import plan_queue
from clhls.ir.kinds import is_global
from clhls.ir.nodes import TRUE, Access, Load, Loop, Node, Op, Store, cone
from clhls.ir.objects import Dependence
from clhls.plan.design import Body, Watch
from clhls.plan.queues import DEEPEST_SIDE_QUEUE
from clhls.plan.units import LoadPlan, StorePlan
from clhls.rtl_templates.lsu.scoreboard import STAGES, Scoreboard
from clhls.schedule.pipeline.graph import Edge
from clhls.schedule.pipeline.hazards import Hazard
from clhls.target import Target


@dataclass
class Watching:
    """A body's nodes and edges, once scoreboards keep some of its hazards."""

    nodes: list[Node]
    edges: list[Edge]
    watches: dict[Load, list[Watch]]


def most_tables(target: Target) -> int:
    """Each pair of a load and a store takes a block RAM, and a loop may have a quarter of them."""
    return target.capacity.brams // 4


def may_be_watched(loop: Loop, dependences: Iterable[Dependence]) -> set[int]:
    """The sites whose addresses a scoreboard may need."""
    loads = {node.site for node in loop.body if isinstance(node, Load)}
    own = (each for each in dependences if each.loop == loop.hints.label and each.sink in loads)
    unknown = (each for each in own if each.distance is None and not each.aliased)
    return {site for each in unknown for site in (each.source, each.sink)}


def watch(
    nodes: list[Node],
    edges: list[Edge],
    own: Container[Hazard],
    sequential: Container[Node],
    tables: int,
) -> Watching | None:
    """None unless scoreboards can keep all such hazards of a stream, and one is the loop's `own`.

    Those that it only takes on from the loop round it are better kept by draining it.
    """
    position = {node: k for k, node in enumerate(nodes)}
    unknown = [
        edge
        for edge in edges
        if edge.hazard.dynamic
        and not edge.hazard.aliased
        and is_global(edge.hazard.source)
        and position[edge.sink] < position[edge.source]
    ]
    pairs = dict.fromkeys((edge.sink, edge.source) for edge in unknown)
    pairs = {pair: None for pair in pairs if not _is_implied(*pair, pairs)}
    if len(pairs) > tables or not any(edge.hazard in own for edge in unknown):
        return None
    found = Watching(nodes, [edge for edge in edges if edge not in unknown], defaultdict(list))
    for load, store in pairs:
        if not (isinstance(load, Load) and isinstance(store, Store) and _comparable(load, store)):
            return None
        if load in sequential or store in sequential or not _bring(found, store.offset, load):
            return None
        pred = store.pred if _bring(found, store.pred, load) else TRUE
        found.watches[load].append(Watch(store, pred))
        found.edges.append(Edge(load, store, Hazard(load, store, 0)))
    return found


def _is_implied(sink: Node, source: Node, pairs: Collection[tuple[Node, Node]]) -> bool:
    """A store need not wait for another if it follows a load of its own place that has waited."""
    return isinstance(sink, Store) and any(
        isinstance(load, Load)
        and (load.offset, load.size_bytes) == (sink.offset, sink.size_bytes)
        and load.pred in (TRUE, sink.pred)
        and (load, source) in pairs
        for load, store in pairs
        if store is sink
    )


def _comparable(a: Access, b: Access) -> bool:
    plain = all(each.size_bytes <= each.align_bytes and not each.volatile for each in (a, b))
    return plain and a.memory is b.memory and a.absolute == b.absolute


def _bring(body: Watching, value: Node, load: Load) -> bool:
    """Moves what makes the value to before the load, if that is only arithmetic and free loads."""
    needed, at = cone([value]), body.nodes.index(load)
    before, after = body.nodes[:at], body.nodes[at:]
    needed.update(x for x in after if isinstance(x, Loop) and not needed.isdisjoint(x.results))
    moved = [node for node in after if node in needed]
    tied = {edge.sink for edge in body.edges if not (edge.hazard.aliased and edge.hazard.distance)}
    tied.update(body.watches)  # such a load must stay behind what was brought for it
    if load in needed or not all(isinstance(x, Op | Load) and x not in tied for x in moved):
        return False
    body.nodes = [*before, *moved, *(node for node in after if node not in needed)]
    return True


def plan_scoreboards(
    body: Body, watches: dict[Load, list[Watch]], target: Target, *, least: bool
) -> None:
    """Needs the body's units, and puts each scoreboard at the front of its load's."""
    for load, watched in watches.items():
        unit, stores = body.units[load], [body.units[each.store] for each in watched]
        assert isinstance(unit, LoadPlan)
        count_bits = tuple(each.count_bits for each in stores if isinstance(each, StorePlan))
        age_bits = (_most_under_way(body) + (1 << max(count_bits))).bit_length()
        size = max(load.size_bytes, *(each.store.size_bytes for each in watched))
        width = target.address_bits + 1 + len(watched) * age_bits
        queue = plan_queue(width, 1 if least else STAGES + 4, target)
        granule_bits = (size - 1).bit_length()
        scoreboard = Scoreboard(target.address_bits, granule_bits, count_bits, age_bits, queue)
        body.watches[load] = watched
        parts = scoreboard, *unit.parts
        body.units[load] = replace(unit, parts=parts, capacity=unit.capacity + queue.depth)


def _most_under_way(body: Body) -> int:
    """The queues are not yet sized, but none is deeper than `most` and its cluster's stages."""
    most = DEEPEST_SIDE_QUEUE + 5
    return sum(2 * cluster.stages + most for cluster in body.clusters)
