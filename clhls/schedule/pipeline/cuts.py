"""The cuts between clusters that only a schedule shows the need for.

Interlocks and blocking reads act on a cluster's entry, so what they look at must come from an
earlier cluster. Where a plan breaks that rule, its `Needs` say so, and the next plan has the cut.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from clhls.analysis.components import components
from clhls.ir.kinds import waits_to_read
from clhls.ir.nodes import ChannelRead, Load, Loop, Node, Store
from clhls.plan.decisions import Needs
from clhls.plan.design import Body, Cluster
from clhls.schedule.pipeline.clusters import Cut
from clhls.schedule.pipeline.graph import Graph


def uncut_interlocks(body: Body) -> set[tuple[int, int]]:
    return {
        (lock.load.site, lock.store.site)
        for cluster in _clusters(body)
        for lock in cluster.interlocks
        if lock.load.offset in cluster.nodes or lock.store.offset in cluster.nodes
    }


def late_reads(body: Body) -> set[int]:
    return {
        node.site
        for cluster in _clusters(body)
        for node in cluster.nodes
        if isinstance(node, ChannelRead) and waits_to_read(node) and cluster.stage[node]
    }


def cuts(graph: Graph, needs: Needs) -> list[Cut]:
    """Those that `needs` ask for, and those that make inner loops run in turn."""
    loops = [node for node in graph.nodes if isinstance(node, Loop) and graph.loops_in_turn]
    reads = (x for x in graph.nodes if isinstance(x, ChannelRead) and x.site in needs.late_reads)
    before_reads = ((source, read) for read in reads for source in graph.sources(read))
    return [*pairwise(loops), *before_reads, *_before_interlocks(graph, needs)]


def _clusters(body: Body) -> Iterator[Cluster]:
    return (cluster for each in body.walk() for cluster in each.clusters)


def _before_interlocks(graph: Graph, needs: Needs) -> Iterator[Cut]:
    """The predicates come early too if they can, so that no token waits for nothing."""
    pairs = [
        (edge.sink, edge.source)
        for edge in graph.edges
        if isinstance(edge.sink, Load) and isinstance(edge.source, Store) and edge.hazard.distance
        if (edge.sink.site, edge.source.site) in needs.interlocks
    ]
    if not pairs:
        return
    sources = {
        node: [*graph.sources(node), graph.feedbacks.get(node, node)] for node in graph.nodes
    }
    for edge in graph.edges:
        sources[edge.sink].append(edge.source)
    recurrence = {x: group for group in components(graph.nodes, sources.__getitem__) for x in group}
    for load, store in pairs:
        values: list[Node] = [load.offset, store.offset]
        values += (x.pred for x in (store, load) if recurrence.get(x.pred) is not recurrence[load])
        yield from ((value, load) for value in values if value in recurrence)
