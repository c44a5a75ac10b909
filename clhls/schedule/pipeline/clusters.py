"""Cuts a body into clusters: at each variable-latency operation, and where a token may wait."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from clhls.analysis.components import components
from clhls.analysis.ordering import ordered_across
from clhls.ir.kinds import has_variable_latency, is_global, waits_to_read, waits_to_write
from clhls.ir.nodes import Carried, Load, Node, Store
from clhls.ir.objects import Memory
from clhls.schedule.pipeline.graph import Edge, Graph, is_movable

Cut = tuple[Node, Node]
"""The second node must be in a later cluster than the first."""


def assign_clusters(graph: Graph, cuts: Collection[Cut]) -> dict[Node, int]:
    """Each node's cluster. A recurrence stays in one cluster unless there is a cut on it."""
    return _Assignment(graph, cuts).run()


def cluster_count(graph: Graph, cluster: dict[Node, int]) -> int:
    return 1 + max((cluster[node] + has_variable_latency(node) for node in graph.nodes), default=0)


def can_be_static(edge: Edge) -> bool:
    """Whether a schedule can keep the two effects in order, if they are in one cluster."""
    return edge.is_direct and not is_global(edge.source) and not is_global(edge.sink)


def _needs_cut(edge: Edge) -> bool:
    """For a hazard within one iteration."""
    source, sink = edge.source, edge.sink
    if has_variable_latency(source) or is_global(source):
        return True
    # Blocking reads stand in a cluster's first stage, and blocking writes and variable-latency
    # operations in its last. A global store may stand in any.
    if waits_to_read(sink) or (is_global(sink) and not has_variable_latency(sink)):
        return not waits_to_read(source)
    return waits_to_write(source) and not (waits_to_write(sink) or has_variable_latency(sink))


class _Assignment:
    def __init__(self, graph: Graph, cuts: Collection[Cut]) -> None:
        self._graph = graph
        self._gaps: dict[Node, dict[Node, int]] = {
            node: {source: int(has_variable_latency(source)) for source in graph.sources(node)}
            for node in graph.nodes
        }
        """cluster[node] >= cluster[source] + gaps[node][source]"""
        self._carried: dict[Node, list[Node]] = defaultdict(list)
        """The sources in earlier iterations, which had best be in the same cluster or before."""
        for slot, feedback in graph.feedbacks.items():
            self._carried[slot].append(feedback)
        for edge in graph.edges:
            if edge.hazard.distance == 0:
                self._require(edge.source, edge.sink, _needs_cut(edge))
            elif can_be_static(edge):
                self._carried[edge.sink].append(edge.source)
        # The stores to a RAM share its port by schedule if they share a cluster.
        writers: dict[Memory, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            if isinstance(node, Store) and not is_global(node) and not graph.single:
                writers[node.memory].append(node)
        for stores in writers.values():
            for store, following in zip(stores, [*stores[1:], stores[0]], strict=True):
                self._carried[store].append(following)
        for source, sink in cuts:
            self._require(source, sink, True)
        # Where only other kernels can tell the order of two effects, the one that the next
        # iteration has to wait for had best come first in this one too. Then no token waits.
        for edge in graph.edges:
            hazard = edge.hazard
            is_watched = hazard.distance and ordered_across(hazard.source, hazard.sink)
            if is_watched and not self._depends_on(edge.source, edge.sink):
                self._require(edge.source, edge.sink, _needs_cut(edge))
        self._groups = components(graph.nodes, lambda n: [*self._gaps[n], *self._carried[n]])
        self._cluster: dict[Node, int] = {}
        self._followers: dict[Node, list[tuple[Node, int]]] = defaultdict(list)

    def run(self) -> dict[Node, int]:
        for group in self._groups:
            self._cut_before_reads(group)
        for node, gaps in self._gaps.items():
            for source, gap in gaps.items():
                self._followers[source].append((node, gap))
        whole, broken = [], []
        for group in self._groups:
            members = set(group)
            if any(
                gap and source in members for n in group for source, gap in self._gaps[n].items()
            ):
                for node in group:
                    self._cluster[node] = self._earliest([node])
                broken += group
            else:
                self._cluster.update(dict.fromkeys(group, self._earliest(group)))
                whole.append(group)
        # A recurrence with a cut on it holds one token at a time, so it should start late.
        for node in reversed(broken):
            if is_movable(node) and (latest := self._latest([node])) is not None:
                self._cluster[node] = latest
        if not self._graph.single:
            self._delay(whole)
        return self._cluster

    def _require(self, source: Node, sink: Node, cut: bool) -> None:
        self._gaps[sink][source] = max(self._gaps[sink].get(source, 0), int(cut))

    def _depends_on(self, node: Node, other: Node) -> bool:
        """Whether the node is the other, or needs it in any iteration."""
        seen, pending = {node}, [node]
        for each in pending:
            more = {*self._gaps[each], *self._carried[each]} - seen
            seen |= more
            pending += more
        return other in seen

    def _cut_before_reads(self, group: list[Node]) -> None:
        """A blocking read stands at a cluster's entry, so its predicate must be ready there."""
        for read in filter(waits_to_read, group):
            for source in self._graph.sources(read):
                if source not in group and not isinstance(source, Carried):
                    self._require(source, read, True)

    def _earliest(self, group: list[Node]) -> int:
        placed = self._cluster
        bounds = [placed[s] + gap for n in group for s, gap in self._gaps[n].items() if s in placed]
        bounds += [placed[s] for node in group for s in self._carried[node] if s in placed]
        return max(bounds, default=0)

    def _latest(self, group: list[Node]) -> int | None:
        """None if the group is wanted early, or by nothing."""
        members = set(group)
        if not members.isdisjoint(self._graph.urgent):
            return None
        followers = (pair for node in group for pair in self._followers[node])
        return min(
            (self._cluster[f] - gap for f, gap in followers if f not in members), default=None
        )

    def _delay(self, groups: list[list[Node]]) -> None:
        """Moves work toward its users where that takes fewer bits through the queues."""
        graph, cluster = self._graph, self._cluster
        last = cluster_count(graph, cluster) - 1
        floating = graph.floating(groups)
        ordered = {node for edge in graph.edges for node in (edge.source, edge.sink)}
        for group in reversed(groups):
            if not all(is_movable(n) or (isinstance(n, Load) and n not in ordered) for n in group):
                continue
            latest = self._latest(group)
            if latest is None and group[0] in graph.outputs and group[0] not in graph.urgent:
                latest = last - has_variable_latency(group[0])
            if latest is None or latest <= cluster[group[0]]:
                continue
            if graph.is_worth_delaying(group, floating, cluster, latest):
                cluster.update(dict.fromkeys(group, latest))
