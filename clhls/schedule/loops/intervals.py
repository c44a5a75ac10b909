"""How often a planned body can take a token, and what holds it to that."""

from __future__ import annotations

from collections import defaultdict
from math import ceil

from clhls.cost.duration import PROMPT_SHARE, Durations, few_trips, fewest_trips
from clhls.ir.nodes import (
    ChannelAccess,
    Load,
    Op,
)
from clhls.oplib.lsu.kinds import ALONE_CYCLES
from clhls.plan.design import (
    Body,
    Bottleneck,
    Cluster,
    LoopPlan,
)


def find_ii(body: Body, slowed: Bottleneck | None) -> None:
    """`slowed` is the reason, if the decisions let the body be slower than it need be."""
    fewest = Durations(fewest_trips)
    if body.single:
        body.ii = ceil(fewest.latency(body))
        return
    bounds = [_cluster_interval(cluster) for cluster in body.clusters]
    body.scheduled_ii = max(*(ii for ii, _ in bounds), *(x.ii for x in body.clusters))
    orders = (order for order in body.orders if order.distance and not order.aliased)
    # Where several tokens share inner loops, those loops set the rate, not the order.
    binding = [order for order in orders if order.distance == 1 or not body.loops]
    bounds += [(fewest.order(body, order), order.reason) for order in binding]
    if slowed:
        bounds.append((max(cluster.ii for cluster in body.clusters), slowed))
    body.ii, bottleneck = max(bounds, key=lambda bound: bound[0])
    body.bottleneck = bottleneck if body.ii > 1 else None


def shortest_interval(body: Body) -> int:
    """The least time between tokens that the queues need to allow for."""
    if body.single:
        return ALONE_CYCLES
    return max(*(each.ii for each in body.clusters), least_occupancy(body))


def least_occupancy(body: Body) -> int:
    """The time that the busiest inner loop takes of each token, if all goes well."""
    durations = Durations(few_trips, latency_share=PROMPT_SHARE)

    def least(plan: LoopPlan) -> float:
        if not _is_skipped_by_data(plan):
            return durations.invocation(plan).cycles
        return durations.bypass(plan) if plan.exclusive else durations.invocation(plan, 1).cycles

    return int(max(map(least, body.loops.values()), default=0))


def _is_skipped_by_data(plan: LoopPlan) -> bool:
    """Then many invocations in a row may be. A counter skips only a few, as in a triangle."""
    pending, seen = [plan.entered], set()
    while pending:
        if isinstance(node := pending.pop(), Load | ChannelAccess):
            return True
        if isinstance(node, Op) and node not in seen:
            seen.add(node)
            pending += node.args
    return False


def _cluster_interval(cluster: Cluster) -> tuple[int, Bottleneck | None]:
    """Blocking calls that always come together on one channel take a cycle each."""
    calls: dict[object, list[ChannelAccess]] = defaultdict(list)
    for node in cluster.nodes:
        if isinstance(node, ChannelAccess) and node.blocking:
            calls[node.channel, node.index, node.pred].append(node)
    most = max(calls.values(), key=len, default=[])
    ii = cluster.ii - cluster.spare_cycles
    if len(most) < 2:
        return ii, cluster.bottleneck
    reason = Bottleneck("channel", most[0].channel.name, most[-1].span)
    return ii + len(most) - 1, cluster.bottleneck or reason
