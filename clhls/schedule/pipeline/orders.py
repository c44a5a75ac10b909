"""Keeps what no schedule can in order: counters and drains at the entries of clusters."""

from __future__ import annotations

from clhls.ir.kinds import has_variable_latency, is_global, waits_to_read
from clhls.ir.nodes import ChannelRead, Node, Store
from clhls.plan.design import Bottleneck, Order
from clhls.schedule.pipeline.graph import Edge, Graph
from clhls.schedule.pipeline.recurrences import is_scheduled, share_a_stage

Drains = dict[int, dict[Store, bool]]
"""For each cluster, the store units to wait for; True if only when buffers overlap."""


def end_of(node: Node, cluster: dict[Node, int]) -> int:
    """The place in the body, as `Order` counts them, where the node is done with."""
    return 2 * cluster[node] + 1 + has_variable_latency(node)


def find_orders(
    graph: Graph, cluster: dict[Node, int], in_turn: list[Edge]
) -> tuple[list[Order], Drains]:
    """`in_turn` are a ring's carried hazards: there an iteration ends before the next starts."""
    orders: list[Order] = []
    drains: Drains = {}

    def drain(edge: Edge) -> None:
        store = edge.hazard.source
        if isinstance(store, Store) and is_global(store):
            waits = drains.setdefault(cluster[edge.sink], {})
            waits[store] = waits.get(store, True) and edge.hazard.aliased

    for edge in in_turn:
        drain(edge)
    for edge in graph.edges:
        hazard, source, sink = edge.hazard, edge.source, cluster[edge.sink]
        follows = 2 * sink >= end_of(source, cluster)
        # Waiting for a busy unit to fall idle would stop the pipeline; so count its requests.
        stays_busy = (follows or hazard.distance > 1) and not (hazard.aliased or graph.single)
        if isinstance(source, Store) and is_global(source) and stays_busy:
            orders.append(Order(sink, source, hazard.distance, hazard.reason))
            continue
        drain(edge)
        if hazard.distance and not follows and not _cluster_keeps(edge, cluster):
            end = end_of(source, cluster)
            orders.append(Order(sink, end, hazard.distance, hazard.reason, hazard.aliased))
    for slot, feedback in graph.feedbacks.items():
        if slot in cluster and cluster[slot] != cluster[feedback]:
            reason = Bottleneck("recurrence", slot.name, feedback.span)
            orders.append(Order(cluster[slot], end_of(feedback, cluster), 1, reason))
    return orders, drains


def _cluster_keeps(edge: Edge, cluster: dict[Node, int]) -> bool:
    if cluster[edge.source] != cluster[edge.sink]:
        return False
    return share_a_stage(edge) or is_scheduled(edge) or _reads_first(edge)


def _reads_first(edge: Edge) -> bool:
    """Whether a token has read its channel by the stage where it makes its request."""
    is_read = isinstance(edge.source, ChannelRead) and is_global(edge.hazard.sink)
    return is_read and (waits_to_read(edge.source) or not isinstance(edge.sink, Store))


def without_implied(orders: list[Order]) -> list[Order]:
    """Drops each order that another implies. Those for overlapping buffers become one."""
    rare = [order for order in orders if order.aliased]
    orders = [order for order in orders if not order.aliased]
    if rare:
        sink = min(order.sink for order in rare)
        end = max(order.source for order in rare if isinstance(order.source, int))
        orders.append(Order(sink, end, 1, rare[0].reason, aliased=True))
    kept: list[Order] = []
    for order in orders:
        if not any(_implies(other, order) for other in kept):
            kept = [*(other for other in kept if not _implies(order, other)), order]
    return kept


def _implies(a: Order, b: Order) -> bool:
    if a.distance > b.distance:
        return False
    if isinstance(b.source, Store):
        return a.source is b.source and a.sink <= b.sink
    return a.covers(2 * b.sink, b.source)
