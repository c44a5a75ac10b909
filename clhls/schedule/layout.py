"""Puts every node of a body in a cluster and a stage, and finds what passes between clusters."""

from __future__ import annotations

from dataclasses import dataclass

from clhls.ir.nodes import Node
from clhls.schedule.clusters import Cut, assign_clusters, cluster_count
from clhls.schedule.graph import Graph, components
from clhls.schedule.hazards import is_call
from clhls.schedule.modulo import CutsNeeded, Limits, schedule_cluster
from clhls.schedule.plan import Cluster


@dataclass
class Layout:
    graph: Graph
    clusters: list[Cluster]
    index: dict[Node, int]
    """The cluster of each node."""

    def ready(self, value: Node) -> tuple[int, int]:
        """The cluster and the stage where a value is first known."""
        node = self.graph.producer.get(value)
        if node is None:
            return 0, 0
        if is_call(node):
            return self.index[node] + 1, 0
        cluster = self.clusters[self.index[node]]
        return self.index[node], cluster.stage[node] + cluster.latency.get(node, 0)

    def crossing(self) -> list[tuple[list[Node], list[Node]]]:
        """For each cut, the values that cross it: for the hardware, and for ghosts."""
        graph, last = self.graph, len(self.clusters) - 1
        cuts: list[tuple[list[Node], list[Node]]] = [([], []) for _ in range(last)]
        real = [(v, self.index[node]) for node in graph.nodes for v in graph.operands[node]]
        real += [(value, last) for value in graph.outputs]
        ghost = [(v, self.index[node]) for node in graph.ghosts for v in graph.operands[node]]
        ghost += [(v, self.index[n]) for n, values in graph.ghost_operands.items() for v in values]
        ghost += [(value, last) for value in graph.ghost_outputs]
        for kind, uses in enumerate((real, ghost)):
            needed_until: dict[Node, int] = {}
            for value, at in uses:
                needed_until[value] = max(at, needed_until.get(value, 0))
            for value, until in needed_until.items():
                for cut in cuts[self.ready(value)[0] : until]:
                    cut[kind].append(value)
        return cuts


def lay_out(graph: Graph, limits: Limits, least_ii: int) -> Layout:
    cuts: list[Cut] = []
    while True:
        index = assign_clusters(graph, cuts)
        members: list[list[Node]] = [[] for _ in range(cluster_count(graph, index))]
        for node in graph.nodes:
            members[index[node]].append(node)
        try:
            clusters = [schedule_cluster(graph, nodes, limits, least_ii) for nodes in members]
        except CutsNeeded as needed:
            assert not set(needed.cuts) <= set(cuts), "a cut was asked for twice"
            cuts += needed.cuts
        else:
            layout = Layout(graph, clusters, index)
            _place_ghosts(layout)
            for cluster in clusters:
                used = (value for node in cluster.nodes for value in graph.operands[node])
                cluster.arriving = [v for v in dict.fromkeys(used) if v not in cluster.ready_ps]
            return layout


def _place_ghosts(layout: Layout) -> None:
    """Each goes where its last operand comes, and takes no time."""
    graph = layout.graph

    def sources(node: Node) -> list[Node]:
        return [*graph.sources(node), graph.feedbacks.get(node, node)]

    for group in components(graph.ghosts, sources):
        index, stage = max((layout.ready(v) for v in graph.inputs_of(group)), default=(0, 0))
        cluster = layout.clusters[index]
        cluster.ghosts += group
        cluster.stage.update(dict.fromkeys(group, stage))
        layout.index.update(dict.fromkeys(group, index))
