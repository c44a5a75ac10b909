"""Puts every node of a body in a cluster and a stage, and finds what passes between clusters."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from clhls.analysis.components import components
from clhls.cost.delays import STALL_LUTS, is_fast, lut_levels
from clhls.ir.kinds import has_variable_latency, is_cached, is_global, waits_to_write
from clhls.ir.nodes import Node, Store
from clhls.plan.decisions import Needs
from clhls.plan.design import Cluster
from clhls.schedule.pipeline.clusters import assign_clusters, cluster_count
from clhls.schedule.pipeline.cuts import cuts
from clhls.schedule.pipeline.graph import Graph
from clhls.schedule.pipeline.modulo import Limits, schedule_cluster
from clhls.schedule.sharing.binding import bind_sim_only
from clhls.target import Target

_MOST_BITS_UNDER_ONE_ENABLE = 5000
_MOST_BITS_IN_SHORT_STAGES = 1000
_BITS_ROUND_A_RAM_BIT = 4
"""Block RAMs lie far apart, so an enable has as far to go for each of their bits as for these."""
_NODES_LIKELY_LARGE = 1000
"""So many are scheduled first without those that stall, which mostly saves scheduling twice."""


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
        if has_variable_latency(node):
            return self.index[node] + 1, 0
        cluster = self.clusters[self.index[node]]
        return self.index[node], cluster.stage[node] + cluster.latency.get(node, 0)

    def crossing(self) -> list[tuple[list[Node], list[Node]]]:
        """For each cut, the values that cross it: for the hardware, and for simulation only."""
        graph, last = self.graph, len(self.clusters) - 1
        cuts: list[tuple[list[Node], list[Node]]] = [([], []) for _ in range(last)]
        real = [(v, self.index[node]) for node in graph.nodes for v in graph.operands[node]]
        real += [(value, last) for value in graph.outputs]
        simulated = [(v, self.index[node]) for node in graph.sim_only for v in graph.operands[node]]
        simulated += [
            (v, self.index[n]) for n, values in graph.sim_only_operands.items() for v in values
        ]
        simulated += [(value, last) for value in graph.sim_only_outputs]
        for kind, uses in enumerate((real, simulated)):
            needed_until: dict[Node, int] = {}
            for value, at in uses:
                needed_until[value] = max(at, needed_until.get(value, 0))
            for value, until in needed_until.items():
                for cut in cuts[self.ready(value)[0] : until]:
                    cut[kind].append(value)
        return cuts


def lay_out(graph: Graph, limits: Limits, least_ii: int, needs: Needs) -> Layout:
    index = assign_clusters(graph, cuts(graph, needs))
    members: list[list[Node]] = [[] for _ in range(cluster_count(graph, index))]
    for node in graph.nodes:
        members[index[node]].append(node)
    clusters = [
        cluster
        for nodes in members
        for cluster in _schedule(
            graph, limits, least_ii, nodes, nodes is members[0], nodes is members[-1]
        )
    ]
    index = {node: k for k, cluster in enumerate(clusters) for node in cluster.nodes}
    layout = Layout(graph, clusters, index)
    _place_sim_only(layout, limits.clock.target)
    return layout


def _schedule(
    graph: Graph, limits: Limits, least_ii: int, nodes: list[Node], is_first: bool, is_last: bool
) -> list[Cluster]:
    """One cluster; or if its stall would be slow, a stall-free one and one with all that stalls."""

    def stalls(node: Node) -> bool:
        contends = isinstance(node, Store) and node.memory in limits.arbitrated
        return (
            contends
            or is_global(node)
            or has_variable_latency(node)
            or waits_to_write(node)
            or node in graph.sequenced
        )

    stalling = dict.fromkeys(filter(stalls, nodes))
    rest = dict.fromkeys(node for node in nodes if node not in stalling)
    may_part = not any(edge.source in stalling and edge.sink in rest for edge in graph.edges)
    needs_second = bool(stalling) or (is_last and graph.exit_stalls)

    @cache
    def scheduled(*part: Node) -> Cluster:
        return schedule_cluster(graph, list(part), limits, least_ii)

    def is_large(part: Collection[Node]) -> bool:
        most = _MOST_BITS_IN_SHORT_STAGES if limits.clock.is_fast else _MOST_BITS_UNDER_ONE_ENABLE
        read_bits = sum(node.width for node in part if limits.clock.reads_block_ram(node))
        return scheduled(*part).register_bits + _BITS_ROUND_A_RAM_BIT * read_bits > most

    if graph.single or not may_part or any(map(is_cached, nodes)):
        return [scheduled(*nodes)]
    # The stalls of blocking writes are joined in a tree, and must then cross the loads before them.
    writes = sum(map(waits_to_write, nodes))
    stall_luts = lut_levels(writes) + STALL_LUTS
    stalls_late = not is_first and writes > 1 and is_fast(limits.clock.target, stall_luts)
    if not (stalls_late or (len(rest) > _NODES_LIKELY_LARGE and is_large(rest)) or is_large(nodes)):
        return [scheduled(*nodes)]
    first = scheduled(*rest)
    first.stall_free = needs_second or not is_last
    return [first, scheduled(*stalling)] if needs_second else [first]


def _place_sim_only(layout: Layout, target: Target) -> None:
    """Each goes where its last operand comes, and takes no time."""
    graph = layout.graph

    def sources(node: Node) -> list[Node]:
        return [*graph.sources(node), graph.feedbacks.get(node, node)]

    for group in components(graph.sim_only, sources):
        index, stage = max((layout.ready(v) for v in graph.inputs_of(group)), default=(0, 0))
        cluster = layout.clusters[index]
        cluster.sim_only += group
        cluster.bound |= bind_sim_only(group, len(cluster.bound), target)
        cluster.stage.update(dict.fromkeys(group, stage))
        layout.index.update(dict.fromkeys(group, index))
