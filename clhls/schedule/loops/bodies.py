"""Plans a body: its layout, its orders, its inner loops and its load-store units."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from clhls.analysis.recurrences import recurrences
from clhls.cost.delays import folds_choices
from clhls.cost.duration import Durations, short_trips
from clhls.ir.kinds import is_cached, is_global
from clhls.ir.nodes import (
    Access,
    Carried,
    ChannelAccess,
    Const,
    Declare,
    Load,
    Loop,
    Node,
    Op,
    Store,
    walk,
)
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.oplib.lsu.kinds import Demand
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
from clhls.plan.units import LoadPlan
from clhls.schedule.loops.context import Facts, Setting
from clhls.schedule.loops.intervals import find_ii, least_occupancy, shortest_interval
from clhls.schedule.loops.links import Links, most_tokens
from clhls.schedule.lsu.choose import choose_units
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
        if folds_choices(self._facts.target):
            for cluster in body.clusters:
                cluster.late_bypasses = [x for x in cluster.bypasses if self._is_added(x, cluster)]
        interval = shortest_interval(body)
        links = Links(self._facts, body, self.layout, interval)
        self._choose_units(interval, links)
        plan_scoreboards(body, self._watches, self._facts.target, least=self._facts.least_queues)
        links.plan(self._shape.end)
        loop, slowing = self._shape.loop, self._graph.budget.slowing
        find_ii(body, Bottleneck(slowing, "", loop.span) if loop and slowing else None)
        return body

    def _is_added(self, load: Load, cluster: Cluster) -> bool:
        """Whether one store bypasses the load, and only an adder takes the word, as it comes."""
        match self._graph.users.get(load):
            case [Op(code=Opcode.ADD) as user] if len(cluster.bypasses[load]) == 1:
                comes = cluster.stage[load] + cluster.latency[load]
                return cluster.stage.get(user) == comes and not is_cached(load)
        return False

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
        if shape.feedbacks is not None:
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
        most, edges = most_tokens(self._body, place, place + 2), self._inner[loop]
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

    def _choose_units(self, interval: int, links: Links) -> None:
        facts, shape, body = self._facts, self._shape, self._body
        accesses = [n for n in self._graph.nodes if isinstance(n, Access) and is_global(n)]
        loop, innermost = shape.loop, not body.loops
        trips = facts.lowered.loops[loop].trips if loop else None
        is_source = loop is not None and loop.hints.origin == "source"
        is_ring = shape.feedbacks is None and not shape.single
        may_chain = is_source and innermost and not is_ring and len(body.clusters) > 1
        nested = loop is not None and facts.depths[loop] > 0
        lap = sum(cluster.stages for cluster in body.clusters) + least_occupancy(body)
        is_drained = any(False in cluster.drains.values() for cluster in body.clusters)
        sequential = facts.lowered.sequential.intersection(accesses)
        watched = (each.store for watches in self._watches.values() for each in watches)
        task = loop.hints.task if loop else None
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
            steady=self._steady(sequential, nested=nested),
            near={store for cluster in body.clusters if (store := _lone_store(cluster))},
            innermost=innermost,
            lean=shape.label in facts.decisions.lean or bool(task and task.is_lean),
            counted={*watched, *(order.source for order in body.orders)},
            least_queues=facts.least_queues,
        )
        for access, unit in choose_units(demand, facts.target).items():
            if isinstance(unit, LoadPlan) and not (shape.single or facts.least_queues):
                unit = with_room(unit, links.answers_waiting(access), facts.target)
            body.units[access] = unit
        body.units |= share_buffers(body.units, facts.target)

    def _steady(self, sequential: set[Node], *, nested: bool) -> set[Node]:
        fed = {hazard.sink for hazard in self._facts.hazards.of(self._shape.loop)}
        return {
            each
            for each in sequential
            if self._setting.is_invariant(self._facts, each.args[0])
            if (_is_unmasked(each) and not nested if isinstance(each, Store) else each not in fed)
        }


def _is_unmasked(store: Store) -> bool:
    return isinstance(store.mask, Const) and store.mask.value + 1 == 1 << store.mask.width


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
