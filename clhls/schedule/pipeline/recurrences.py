"""The constraints that reach back into earlier iterations, and the ways to loosen them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

from clhls.ir.kinds import is_cached, waits_to_read, waits_to_write
from clhls.ir.nodes import Carried, ChannelAccess, Const, Load, Node, Print, Store
from clhls.plan.design import Bottleneck, Feedback
from clhls.rtl_templates.lsu.write_back import HIT_CYCLES
from clhls.schedule.pipeline.clusters import can_be_static
from clhls.schedule.pipeline.graph import Edge, Graph

BYPASSED_LATENCY = 2
"""A bypassed load sees the stores of its own cycle and of the next."""


@dataclass(frozen=True)
class Constraint:
    """stage[sink] >= stage[source] + gap - distance * II"""

    source: Node
    sink: Node
    gap: int
    distance: int
    reason: Bottleneck


class Effort(IntEnum):
    """Each step spends more hardware to let a recurrence run faster."""

    PLAIN = 0
    EARLY = 1  # read feedback FIFOs before older iterations have written to them
    FORWARD = 2  # pass a store's data to the loads behind it
    INTERLOCK = 3  # compare addresses on entry, and stall only on a match


@dataclass
class Constraints:
    """Those of one recurrence at one effort, with the hardware that they count on."""

    within: list[Constraint] = field(default_factory=list)
    across: list[Constraint] = field(default_factory=list)
    bypasses: dict[Load, list[Store]] = field(default_factory=dict)
    interlocked: list[tuple[Load, Store]] = field(default_factory=list)
    early: list[Carried] = field(default_factory=list)


def share_a_stage(edge: Edge) -> bool:
    """Whether both ends would stand in one stage of a cluster, and go there one after the other."""
    return any(waits(edge.source) and waits(edge.sink) for waits in (waits_to_read, waits_to_write))


def is_scheduled(edge: Edge) -> bool:
    """Whether the stages of a cluster that holds both ends are what keeps them in order."""
    if share_a_stage(edge):
        return False
    if edge.hazard.distance and (waits_to_write(edge.source) or waits_to_write(edge.sink)):
        return False
    return can_be_static(edge) and edge.source is not edge.sink


def plain(edge: Edge) -> Constraint:
    """One cycle apart, so that no RAM has to define what a read returns during a write."""
    source, sink, hazard = edge.source, edge.sink, edge.hazard
    gap = 1
    if isinstance(source, ChannelAccess) and isinstance(sink, ChannelAccess):
        # A call that does not block happens as its token moves on, so not beside one that waits.
        is_held_up = not source.blocking and waits_to_write(sink)
        gap = int(is_held_up or (source.channel, source.index) == (sink.channel, sink.index))
    elif isinstance(source, Print) and not hazard.distance:
        gap = 0
    elif isinstance(source, Load) and isinstance(sink, Store) and is_cached(source):
        gap = HIT_CYCLES  # a load that misses reads its word only then
    return Constraint(source, sink, gap, hazard.distance, hazard.reason)


def constrain(graph: Graph, group: list[Node], edges: list[Edge], effort: Effort) -> Constraints:
    """`edges` are the carried hazards among the nodes of the recurrence `group`."""
    found = Constraints()
    position = {node: k for k, node in enumerate(group)}
    for edge in edges:
        store, load = edge.source, edge.sink
        is_behind = position[load] < position[store] and not edge.hazard.crowded
        if isinstance(store, Store) and isinstance(load, Load) and is_behind:
            known_on_entry = store.offset not in position and load.offset not in position
            if effort is Effort.INTERLOCK and edge.hazard.dynamic and known_on_entry:
                found.interlocked.append((load, store))
                continue
            if effort >= Effort.FORWARD:
                _bypass(found, load, store, edge)
                continue
        found.across.append(plain(edge))
    for feedback in group:
        if isinstance(feedback, Feedback):
            _feed_back(found, graph, feedback, position, effort)
    return found


def _bypass(found: Constraints, load: Load, store: Store, edge: Edge) -> None:
    reason = edge.hazard.reason
    if store not in found.bypasses.setdefault(load, []):
        found.bypasses[load].append(store)
    # The store must be past the load's stages, so that what the load picks up is older.
    found.within.append(Constraint(load, store, BYPASSED_LATENCY, 0, reason))
    found.across.append(Constraint(store, load, 1 - BYPASSED_LATENCY, edge.hazard.distance, reason))


def _feed_back(
    found: Constraints, graph: Graph, feedback: Feedback, group: dict[Node, int], effort: Effort
) -> None:
    # When invocations overlap, a token that reads early may belong to the next one.
    inits = {slot.init for slot in feedback.slots}
    alike = len(inits) == 1 and all(isinstance(init, Const) for init in inits)
    may_read_early = effort >= Effort.EARLY and (feedback.restart != "last" or alike)
    for k, slot in enumerate(feedback.slots):
        if slot not in group:
            continue
        distance = feedback.distance
        if k and may_read_early and any(user in group for user in graph.users.get(slot, ())):
            distance = k + 1
            found.early.append(slot)
        reason = Bottleneck("recurrence", slot.name, feedback.span)
        found.across.append(Constraint(feedback, slot, 1, distance, reason))
