"""Plans a body: its layout, its orders, its inner loops, and the queues that hide their latency."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil

from clhls.analysis.recurrences import recurrences
from clhls.cost.duration import PROMPT_SHARE, Durations, few_trips, fewest_trips, short_trips
from clhls.cost.queues import plan_queue
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    Carried,
    ChannelAccess,
    Declare,
    Load,
    Loop,
    Node,
    Op,
    Store,
    walk,
)
from clhls.ir.objects import Memory
from clhls.oplib.lsu.loads import with_room
from clhls.plan.decisions import OUTERMOST
from clhls.plan.design import (
    BackEdge,
    Body,
    Bottleneck,
    Cluster,
    Feedback,
    LoopPlan,
    Order,
    Trailing,
    Watch,
)
from clhls.plan.queues import DEEPEST_SIDE_QUEUE
from clhls.plan.units import LoadPlan, StorePlan
from clhls.schedule.loops.context import Facts, Setting
from clhls.schedule.lsu.choose import COLD_CYCLES, Demand, choose_units
from clhls.schedule.lsu.scoreboards import most_tables, plan_scoreboards, watch
from clhls.schedule.lsu.shared_buffers import share_buffers
from clhls.schedule.pipeline.graph import Edge, Graph
from clhls.schedule.pipeline.hazards import Hazard
from clhls.schedule.pipeline.layout import Layout, lay_out
from clhls.schedule.pipeline.orders import Drains, find_orders, without_implied

_LONG_TRIPS = 512
"""A loop this long loses little by waiting for its first load."""
_SMALL_CLUSTER_BITS = 1500
"""An enable for this many flip-flops has time for two more levels of LUTs."""
_ALONE_CYCLES = 1 << 12
"""The interval of a body that has one token at a time."""

PlanLoop = Callable[[Facts, Loop, Setting], LoopPlan]


@dataclass
class Shape:
    """What a controller asks of its body."""

    loop: Loop | None
    single: bool
    feedbacks: list[Feedback] | None = None
    """Those of a stream. None in a ring, whose carried values travel as the tokens' own."""
    trailing: list[Trailing] = field(default_factory=list)
    turn: BackEdge | None = None
    sim_only_turning: list[Node] = field(default_factory=list)
    """What only the simulators send back at `turn`."""
    outputs: list[Node] = field(default_factory=list)
    sim_only_outputs: list[Node] = field(default_factory=list)
    urgent: list[Node] = field(default_factory=list)
    exit_stalls: bool = False
    end: Node | None = None
    """A bit that is 1 for a token only if no other enters before that one has left."""
    least_ii: int = 1
    limits: list[tuple[Node | None, int, Bottleneck]] = field(default_factory=list)
    """At most so many tokens from the entry to where a value is known, or if None to the end."""

    @property
    def label(self) -> int:
        return self.loop.hints.label if self.loop else OUTERMOST


def plan_body(
    facts: Facts, shape: Shape, setting: Setting, plan_loop: PlanLoop
) -> tuple[Body, Layout]:
    planner = _BodyPlanner(facts, shape, setting, plan_loop)
    return planner.plan(), planner.layout


def iteration_cycles(plan: LoopPlan) -> float:
    """What two ways to plan a loop are compared by."""
    return Durations(short_trips).iteration(plan).cycles


class _BodyPlanner:
    def __init__(self, facts: Facts, shape: Shape, setting: Setting, plan_loop: PlanLoop) -> None:
        self._facts, self._shape, self._setting, self._plan_loop = facts, shape, setting, plan_loop
        self._in_order = set(setting.in_order)
        self._in_turn: list[Edge] = []
        self._inner: dict[Node, list[Edge]] = defaultdict(list)
        """Carried hazards that lie wholly in one inner loop, which may be able to keep them."""
        self._watches: dict[Load, list[Watch]] = {}
        self._graph = self._build_graph(self._sort_hazards())
        self.layout = lay_out(self._graph, facts.limits, shape.least_ii, facts.decisions.needs)
        self._body = Body(shape.single, self.layout.clusters, [])

    def plan(self) -> Body:
        body = self._body
        self._order()
        for node in self._graph.nodes:
            if isinstance(node, Loop):
                body.loops[node] = self._plan_inner(node)
        for index, waits in self._order().items():
            body.clusters[index].drains = waits
        interval = self._shortest_interval()
        self._choose_units(interval)
        plan_scoreboards(body, self._watches, self._facts.target, least=self._facts.least_queues)
        self._link(interval)
        self._find_ii()
        return body

    def _sort_hazards(self) -> list[Edge]:
        hazards, loop, edges = self._facts.hazards, self._shape.loop, []
        for hazard in dict.fromkeys([*hazards.of(loop), *self._setting.hazards]):
            source, sink = (hazards.holder(end, loop) for end in (hazard.source, hazard.sink))
            edge = Edge(source, sink, hazard)
            # One site's own effects never overtake each other, unless a ring interleaves them.
            is_own = hazard.source is hazard.sink
            if hazard.distance and self._shape.feedbacks is None:
                self._in_turn += [] if is_own else [edge]
            elif is_own and (edge.is_direct or not hazard.storage):
                self._in_order.add(hazard.source)
            elif source is sink and not (hazard.storage or hazard.aliased):
                self._inner[source].append(edge)
            else:
                edges.append(edge)
        return edges

    def _build_graph(self, edges: list[Edge]) -> Graph:
        facts, shape, alive = self._facts, self._shape, self._facts.liveness
        body = facts.lowered.body if shape.loop is None else shape.loop.body
        feedbacks: list[Feedback] = [*(shape.feedbacks or ()), *shape.trailing]
        nodes: list[Node] = [slot for feedback in feedbacks for slot in feedback.slots]
        nodes += [node for node in body if node in alive.live and not isinstance(node, Declare)]
        if shape.feedbacks is not None and shape.label not in facts.decisions.lean:
            own, tables = set(facts.hazards.of(shape.loop)), most_tables(facts.target)
            if found := watch(nodes, edges, own, facts.lowered.sequential, tables):
                nodes, edges, self._watches = found.nodes, found.edges, found.watches
        nodes += [*feedbacks, shape.turn] if shape.turn else feedbacks
        sim_only = alive.sim_only | {each for each in feedbacks if each.slots[0] in alive.sim_only}
        chosen = {x: [x.init] for each in feedbacks if each.restart == "first" for x in each.slots}
        for each in shape.trailing:
            chosen[each.slots[0]].append(each.first)
        operands: dict[Node, list[Node]] = {}
        sim_only_operands: dict[Node, list[Node]] = {}
        if shape.turn:
            sim_only_operands[shape.turn] = shape.sim_only_turning
        for node in nodes:
            values = node.args
            if isinstance(node, Carried):
                values = chosen.get(node, [])
            elif isinstance(node, Loop):
                values, rest = alive.inputs(node)
                sim_only_operands[node] = self._setting.varying(facts, rest)
            elif isinstance(node, Load):
                watched = self._watches.get(node, ())
                values = [*values, *(v for each in watched for v in (each.pred, each.store.offset))]
            operands[node] = self._setting.varying(facts, values)
        return Graph(
            single=shape.single,
            nodes=[node for node in nodes if node not in sim_only],
            sim_only=[node for node in nodes if node in sim_only],
            operands=operands,
            edges=edges,
            outputs=self._setting.varying(facts, shape.outputs),
            urgent=shape.urgent,
            sim_only_operands=sim_only_operands,
            sim_only_outputs=self._setting.varying(facts, shape.sim_only_outputs),
            exit_stalls=shape.exit_stalls,
            sequenced=_seldom_together(nodes) if shape.loop and _has_no_order(shape.loop) else [],
            budget=facts.decisions.ii_budget(shape.label),
            may_share=shape.loop is None or shape.loop.hints.ii is None,
            loops_in_turn=shape.single and shape.label in facts.decisions.state_machines,
        )

    def _order(self) -> Drains:
        layout = self.layout
        orders, drains = find_orders(self._graph, layout.index, self._in_turn)
        for value, tokens, reason in self._shape.limits:
            end = len(layout.clusters) - 1 if value is None else layout.ready(value)[0]
            orders.append(Order(0, 2 * end + 1, tokens, reason))
        self._body.orders = without_implied(orders)
        return drains

    def _most_tokens(self, first: int, last: int) -> int | None:
        """How many can be between two places, if the orders say."""
        if self._shape.single:
            return 1
        return min((o.distance for o in self._body.orders if o.covers(first, last)), default=None)

    def _plan_inner(self, loop: Loop) -> LoopPlan:
        def plan(most: int | None, hazards: tuple[Hazard, ...] = ()) -> LoopPlan:
            invariant_depth = (
                self._facts.depths[loop] + 1
                if self._shape.single
                else self._setting.invariant_depth
            )
            setting = Setting(invariant_depth, most == 1, most, frozenset(self._in_order), hazards)
            return self._plan_loop(self._facts, loop, setting)

        place = 2 * self.layout.index[loop]
        most, edges = self._most_tokens(place, place + 2), self._inner[loop]
        if most == 1 or not edges:
            self._graph.edges += edges
            return plan(most)
        # The loop may keep these hazards itself, and so take invocations back to back, unless
        # that slows its every iteration.
        apart = plan(min(edge.hazard.distance for edge in edges))
        taken_on = tuple(replace(edge.hazard, distance=1, dynamic=True) for edge in edges)
        together = plan(most, taken_on)
        if not together.exclusive and iteration_cycles(together) <= iteration_cycles(apart):
            return together
        self._graph.edges += edges
        return apart

    def _shortest_interval(self) -> int:
        """The least time between tokens that the queues need to allow for."""
        if self._shape.single:
            return _ALONE_CYCLES
        return max(*(each.ii for each in self._body.clusters), _least_occupancy(self._body))

    def _choose_units(self, interval: int) -> None:
        facts, shape, body = self._facts, self._shape, self._body
        accesses = [n for n in self._graph.nodes if isinstance(n, Access) and is_global(n)]
        loop, innermost = shape.loop, not body.loops
        trips = facts.lowered.loops[loop].trips if loop else None
        is_source = loop is not None and loop.hints.origin == "source"
        is_ring = shape.feedbacks is None and not shape.single
        may_chain = is_source and innermost and not is_ring and len(body.clusters) > 1
        nested = loop is not None and facts.depths[loop] > 0
        lap = sum(cluster.stages for cluster in body.clusters) + _least_occupancy(body)
        is_drained = any(False in cluster.drains.values() for cluster in body.clusters)
        sequential = facts.lowered.sequential.intersection(accesses)
        fed = {hazard.sink for hazard in facts.hazards.of(loop)}
        watched = (each.store for watches in self._watches.values() for each in watches)
        demand = Demand(
            accesses=accesses,
            interval=interval,
            lap=lap if shape.single and loop and not is_drained else None,
            interleaved=is_ring,
            waits_for_each=shape.single and is_source and innermost,
            refills_often=self._setting.exclusive and nested and (trips or 0) < _LONG_TRIPS,
            chained=recurrences([loop]) if loop and may_chain and accesses else (),
            stale={load for load, by in facts.hazards.invalidators.items() if False in by.values()},
            sequential=sequential,
            steady={x for x in sequential - fed if self._setting.is_invariant(facts, x.args[0])},
            near={store for cluster in body.clusters if (store := _lone_store(cluster))},
            lean=shape.label in facts.decisions.lean,
            counted={*watched, *(order.source for order in body.orders)},
            least_queues=facts.least_queues,
        )
        for access, unit in choose_units(demand, facts.target).items():
            if isinstance(unit, LoadPlan) and not (shape.single or facts.least_queues):
                batch = self._batch_after(self.layout.index[access])
                unit = with_room(unit, max(batch, self._invocations_beside(access)), facts.target)
            body.units[access] = unit
        body.units |= share_buffers(body.units, facts.target)

    def _batch_after(self, index: int) -> int:
        """How many invocations must come at once for a short ring's tokens to share their loads.

        One that comes a lap late stays an iteration behind, and so does each that takes its slot.
        """
        later = (x for loop, x in self._body.loops.items() if self.layout.index[loop] > index)
        sharing = (x for x in later if any(each.strides[1:2] == (0,) for each in x.body.units))
        return max(map(_batch, sharing), default=0)

    def _invocations_beside(self, load: Access) -> int:
        """How many a loop that starts with the load has under way. Their answers must wait."""
        index, body = self.layout.index[load], self._body
        plans = [
            body.loops[x] for x in body.clusters[index].variable_latency if isinstance(x, Loop)
        ]
        times = (Durations(short_trips).invocation(x) for x in plans if not x.exclusive)
        needs = [ceil(each.duration_cycles / each.cycles) for each in times]
        needs += [x.response.queue.depth if x.tag else x.interleaving + 1 for x in plans if x.head]
        most = self._most_tokens(2 * index + 1, 2 * index + 2) or DEEPEST_SIDE_QUEUE
        return min(max(needs, default=0), most)

    def _link(self, interval: int) -> None:
        body = self._body
        for index, (values, sim_only) in enumerate(self.layout.crossing()):
            cluster = body.clusters[index]
            if body.single:
                cluster.link = self._facts.link([], [], 1)
                continue
            needs = [self._in_flight(operation, interval) for operation in cluster.variable_latency]
            if cluster.variable_latency:
                needs.append(self._batch_after(index))
            for order in body.orders:
                if isinstance(order.source, Store) and order.sink == index + 1:
                    cycles = Durations(short_trips).write(body, order.source)
                    needs.append(ceil(cycles / interval) + 2)
            most = self._most_tokens(2 * index + 1, 2 * index + 2) or DEEPEST_SIDE_QUEUE
            depth = min(max(needs, default=2), most)
            if cluster.stall_free:
                depth += ceil((cluster.stages + 2) / interval)
            cluster.link = link = self._facts.link(values, sim_only, depth)
            if values == [self._shape.end] and link.queue.storage != "registers":
                link.queue = plan_queue(1, depth, self._facts.target, "counter")
            for plan in (body.loops[x] for x in cluster.variable_latency if isinstance(x, Loop)):
                # Its results may have to wait for the others, or come in a batch to slow units.
                batch = _batch(plan) if interval >= COLD_CYCLES else 0
                waiting = depth if len(cluster.variable_latency) > 1 else batch
                if waiting and not plan.tag:  # a reorder buffer has room for all
                    response = plan.response
                    plan.response = self._facts.link(response.values, response.sim_only, waiting)

    def _in_flight(self, operation: Node, interval: int) -> int:
        """The tokens that must be able to wait beside an operation for it never to starve."""
        if isinstance(operation, Access):
            unit = self._body.units[operation]
            assert not isinstance(unit, StorePlan)
            lead_cycles = unit.lead_cycles if isinstance(unit, LoadPlan) else 0
            return min(unit.capacity, ceil((2 * unit.latency_cycles + lead_cycles) / interval)) + 2
        assert isinstance(operation, Loop)
        plan = self._body.loops[operation]
        if plan.exclusive:
            return 3
        if plan.tag:
            return plan.response.queue.depth
        circling = plan.interleaving if plan.back_edge else 0
        if circling and not plan.turn:
            return circling + 4
        cycles = Durations(short_trips).invocation(plan, fewest_trips(plan)).duration_cycles
        return circling + min(ceil(cycles / interval), plan.body.capacity) + 4

    def _find_ii(self) -> None:
        body, fewest = self._body, Durations(fewest_trips)
        if body.single:
            body.ii = ceil(fewest.latency(body))
            return
        bounds = [_cluster_interval(cluster) for cluster in body.clusters]
        body.scheduled_ii = max(*(ii for ii, _ in bounds), *(x.ii for x in body.clusters))
        orders = (order for order in body.orders if order.distance and not order.aliased)
        # Where several tokens share inner loops, those loops set the rate, not the order.
        binding = [order for order in orders if order.distance == 1 or not body.loops]
        bounds += [(fewest.order(body, order), order.reason) for order in binding]
        if (slowing := self._graph.budget.slowing) and self._shape.loop:
            slowed = max(cluster.ii for cluster in body.clusters)
            bounds.append((slowed, Bottleneck(slowing, "", self._shape.loop.span)))
        body.ii, bottleneck = max(bounds, key=lambda bound: bound[0])
        body.bottleneck = bottleneck if body.ii > 1 else None


def _batch(plan: LoopPlan) -> int:
    """How many invocations of a short ring start together and end together; 0 for other loops."""
    if plan.tag or not plan.turn:
        return 0
    is_short = plan.interleaving < Durations(short_trips).latency(plan.body) / 2
    return plan.interleaving if is_short else 0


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


def _has_no_order(loop: Loop) -> bool:
    """Whether its iterations are work-items, or are promised to store as independently."""
    free = {x for each in loop.hints.ivdep if each.safelen is None for x in each.memories or ()}
    stored = {node.memory.bank_of or node.memory for node in loop.body if isinstance(node, Store)}
    return loop.hints.origin == "items" or stored <= free


def _seldom_together(nodes: list[Node]) -> list[Node]:
    """The stores to each RAM that the body only writes, if no two have the same predicate."""
    sites: dict[Memory, list[Access]] = defaultdict(list)
    for node in walk(nodes):
        if isinstance(node, Access) and not is_global(node):
            sites[node.memory].append(node)
    return [
        store
        for stores in sites.values()
        if all(isinstance(each, Store) and each in nodes for each in stores)
        if len({each.pred for each in stores}) == len(stores) > 1
        for store in stores
    ]


def _lone_store(cluster: Cluster) -> Node | None:
    """In a small cluster, a global store that is its only effect."""
    effects = [node for node in cluster.nodes if isinstance(node, Store | ChannelAccess)]
    is_small = cluster.register_bits <= _SMALL_CLUSTER_BITS and not cluster.variable_latency
    return effects[0] if is_small and len(effects) == 1 else None


def _least_occupancy(body: Body) -> int:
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
