"""Schedules one cluster at the least initiation interval.

Recurrences are taken one at a time, sources first. Each is placed as early as it can be; a carried
constraint that is then broken pushes its sink later, and the recurrence is placed again. If that
never settles, the constraint that keeps breaking is why the interval is too short.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from clhls.analysis.components import components
from clhls.cost.chaining import Chain
from clhls.cost.delays import INSTANT, Clock, is_wiring, lut_levels
from clhls.ir.kinds import has_variable_latency, is_on_chip, waits_to_read, waits_to_write
from clhls.ir.nodes import Access, Carried, Const, Load, Node, Store
from clhls.ir.objects import LONGEST_II, Memory
from clhls.plan.design import BackEdge, Bottleneck, Cluster, Feedback, Interlock, Trailing
from clhls.plan.timing import Timing
from clhls.schedule.onchip.ports import Ports
from clhls.schedule.pipeline.graph import Graph, is_movable
from clhls.schedule.pipeline.long_delays import long_delays
from clhls.schedule.pipeline.recurrences import (
    BYPASSED_LATENCY,
    Constraint,
    Constraints,
    Effort,
    constrain,
    is_scheduled,
    plain,
)
from clhls.schedule.pipeline.retiming import Bounds, lifetimes, retime
from clhls.schedule.sharing.binding import ReservationTable, choose_circuits
from clhls.schedule.sharing.operators import Common


@dataclass(frozen=True)
class Limits:
    clock: Clock
    replicas: Mapping[Memory, int]
    """The most read ports that each memory may have."""
    arbitrated: frozenset[Memory]
    """A store to one of these may stall its cluster, so its predicate must be a register."""
    common: Mapping[Hashable, Common]
    """The kinds of operation whose circuits serve several bodies."""
    dual: frozenset[Memory] = frozenset()
    """A cluster that does not read one of these may write through both its ports."""


_Waiting = Literal["everywhere", "off recurrences", "nowhere"]
"""Where an operation waits for a circuit that is busy, rather than getting another copy."""


def schedule_cluster(graph: Graph, nodes: list[Node], limits: Limits, least_ii: int) -> Cluster:
    """As in any modulo scheduler: a bound from ports and recurrences, and a search upwards."""
    problem = _Problem(graph, nodes, limits)
    at = cache(partial(_Schedule, problem, "everywhere" if graph.single else "nowhere"))
    ii, reason = max(problem.port_bound(), (least_ii, None), key=lambda bound: bound[0])
    ii, reason = at(ii).recurrence_bound() or (ii, reason)
    if failure := at(ii).failure:
        ii, reason = _least_above(ii, failure, lambda each: at(each).failure)
    best, reads = at(ii), problem.most_reads if graph.budget.slowing else 0
    if graph.single or not (problem.circuits or reads > 1 or graph.budget.slowing == "area"):
        return best.finish(reason)
    shared = _share(problem, best)
    return replace(shared.finish(reason), spare_cycles=shared.ii - best.ii)


def _least_above(
    failed: int, reason: Bottleneck, failure_at: Callable[[int], Bottleneck | None]
) -> tuple[int, Bottleneck]:
    """The least interval that works, and why one less does not. It doubles, and then bisects."""
    enough = None
    while enough is None or enough > failed + 1:
        ii = 2 * failed if enough is None else (failed + enough) // 2
        if failure := failure_at(ii):
            failed, reason = ii, failure
            assert failed <= LONGEST_II
        else:
            enough = ii
    return enough, reason


def _share(problem: _Problem, fastest: _Schedule) -> _Schedule:
    """Slows the cluster to its body's II budget, and has operations wait for a free circuit.

    If a recurrence cannot wait, it gets more copies of a circuit.
    """
    busy = sum(circuit.interval_cycles for circuit in problem.circuits.values())
    busy += problem.most_reads if problem.graph.budget.slowing else 0
    least = max(fastest.ii, min(problem.graph.budget.interval_cycles, fastest.stages + busy))
    ways: tuple[_Waiting, ...] = "everywhere", "off recurrences"
    tries = (_Schedule(problem, way, ii) for ii in range(least, LONGEST_II + 1) for way in ways)
    return next(each for each in tries if not each.failure)


class _Problem:
    """What is the same at every interval."""

    def __init__(self, graph: Graph, nodes: list[Node], limits: Limits) -> None:
        self.graph, self.limits, self.nodes = graph, limits, nodes
        self.members = members = set(nodes)
        self.waiting = [node for node in nodes if waits_to_write(node) or node in graph.sequenced]
        """Writes that may keep a token waiting."""
        self.exits = [*filter(has_variable_latency, nodes), *self.waiting]
        """These stand in the last stage, wherever that comes to be."""
        staged = members.difference(self.exits)
        self.sites = Counter(
            (n.memory, type(n))
            for n in nodes
            if isinstance(n, Access) and is_on_chip(n) and n in staged
        )
        self._dual_stores = self._find_dual_stores(staged)
        self.dual = {store.memory for store in self._dual_stores}
        # What stands in the last stage takes its turn there, in the program's order.
        edges = [
            e for e in graph.edges if e.source in staged and e.sink in members and is_scheduled(e)
        ]
        self.within: dict[Node, list[Constraint]] = defaultdict(list)
        sources: dict[Node, list[Node]] = {node: list(graph.sources(node)) for node in nodes}
        for edge in edges:
            sources[edge.sink].append(edge.source)
            if not edge.hazard.distance:
                is_dual = edge.source in self._dual_stores and edge.sink in self._dual_stores
                self.within[edge.sink].append(
                    replace(plain(edge), gap=0) if is_dual else plain(edge)
                )
        for node in nodes:
            if node in graph.feedbacks:
                sources[node].append(graph.feedbacks[node])
        self.groups = components([node for node in nodes if node in staged], sources.__getitem__)
        group_of = {node: group[0] for group in self.groups for node in group}
        self.carried = defaultdict(list)
        """The carried hazards within each recurrence, by its first node."""
        for edge in edges:
            if edge.hazard.distance and group_of[edge.source] is group_of[edge.sink]:
                self.carried[group_of[edge.sink]].append(edge)
            elif edge.hazard.distance:
                self.within[edge.sink].append(plain(edge))
        self._last_read = next(filter(waits_to_read, reversed(nodes)), None)
        recurrent = {node for group in self.groups if len(group) > 1 for node in group}
        common = limits.common if graph.may_share else {}
        self.circuits = choose_circuits(graph, nodes, recurrent, common, limits.clock.target)
        self.timings = {node: self._timing(node) for node in nodes}

    def _find_dual_stores(self, staged: set[Node]) -> dict[Store, Timing]:
        """Two in one cycle compare their addresses first, and the later one in the program wins."""
        clock, found = self.limits.clock, {}
        for store in (x for x in self.nodes if isinstance(x, Store) and x in staged):
            memory = store.memory
            is_shared = self.sites[memory, Store] > 1 and not self.sites[memory, Load]
            if is_shared and memory in self.limits.dual and not self.graph.single:
                compare_ps = lut_levels(2 * store.offset.width) * clock.lut_ps
                found[store] = Timing(clock.timing(store).delay_ps + compare_ps)
        return {store: each for store, each in found.items() if each.delay_ps <= clock.budget_ps}

    @property
    def most_reads(self) -> int:
        """Of one memory."""
        return max((n for (_, kind), n in self.sites.items() if kind is Load), default=0)

    def port_bound(self) -> tuple[int, Bottleneck | None]:
        bound: tuple[int, Bottleneck | None] = 1, None
        for (memory, kind), count in self.sites.items():
            ports = 1 + (memory in self.dual) if kind is Store else self.limits.replicas[memory]
            ii = -(-count // ports)
            if ii > bound[0] and not self.graph.single:
                sites = [n for n in self.nodes if isinstance(n, kind) and n.memory is memory]
                bound = ii, Bottleneck("port", memory.name, sites[-1].span, tuple(sites), ports)
        return bound

    def _timing(self, node: Node) -> Timing:
        clock = self.limits.clock
        if node in self.circuits:
            return self.circuits[node].timing
        if isinstance(node, Store) and node in self._dual_stores:
            return self._dual_stores[node]
        if isinstance(node, Carried) and self.graph.feedbacks[node].restart == "first":
            return Timing(clock.lut_ps)
        if isinstance(node, Feedback) and node.restart == "start":
            loads = not all(isinstance(slot.init, Const) for slot in node.slots)
            return Timing(clock.lut_ps * loads)
        if isinstance(node, Trailing | BackEdge):
            return Timing(clock.lut_ps)  # a queue's multiplexer
        if waits_to_read(node) and node is not self._last_read:
            return Timing(clock.lut_ps + clock.fanout_ps(node))  # it may have been set aside
        return INSTANT if has_variable_latency(node) else clock.timing(node)


class _Schedule:
    """A schedule at one interval, unless it has a `failure`."""

    def __init__(self, problem: _Problem, waiting: _Waiting, ii: int) -> None:
        self.ii = ii
        self._waiting = waiting
        self._problem = problem
        self._graph = problem.graph
        self._clock = problem.limits.clock
        self._chain = Chain(self._clock)
        self._timings = dict(problem.timings)
        budget = self._graph.budget
        self._ports = Ports(
            problem.sites,
            problem.limits.replicas,
            problem.dual,
            None if self._graph.single else ii,
            budget.interval_cycles if budget.slowing else 1,
        )
        self._operators = ReservationTable(
            problem.circuits, self._graph.budget, None if self._graph.single else ii
        )
        self._chosen: list[Constraints] = []
        self.failure: Bottleneck | None = None
        """Why the interval is too short, if it is."""
        self._unsettled: list[tuple[list[Node], Bottleneck]] = []
        for group in problem.groups:
            if len(group) == 1:
                self._place(group[0], 0, [], spare_ports=True)
            elif reason := self._place_recurrence(group):
                self.failure = self.failure or reason
                if waiting != "nowhere" or any(map(is_on_chip, group)):
                    break  # it needs reservation tables, which hold for one interval only
                self._unsettled.append((group, reason))

    def recurrence_bound(self) -> tuple[int, Bottleneck] | None:
        """The longest interval that a recurrence needs, found without placing all the rest again.

        If there is one, this schedule is of no further use.
        """

        def failure_at(group: list[Node], ii: int) -> Bottleneck | None:
            self.ii = ii
            return self._place_recurrence(group)

        ii, bound = self.ii, None
        for group, reason in self._unsettled:
            if failure := failure_at(group, ii) if bound else reason:
                ii, _ = bound = _least_above(ii, failure, partial(failure_at, group))
        return bound

    @property
    def stages(self) -> int:
        return 1 + self._chain.earliest(self._chain.ready)

    def _place(self, node: Node, floor: int, more: list[Constraint], *, spare_ports: bool) -> None:
        chain, timing, operands = self._chain, self._timings[node], self._graph.operands[node]
        stage = max(floor, chain.earliest(operands))
        for each in [*self._problem.within[node], *more]:
            if each.source in chain.stage:
                stage = max(stage, chain.stage[each.source] + each.gap - each.distance * self.ii)
        if isinstance(node, Feedback):
            stage = max([stage, *(chain.stage.get(slot, 0) for slot in node.slots)])
        if isinstance(node, Store) and node.memory in self._problem.limits.arbitrated:
            stage = max(stage, self._once_registered(node.pred))
        circuit = self._problem.circuits.get(node)
        if circuit and circuit.multiplexed:
            stage = max(stage, 1)  # whether the first stage has a token is known too late
        if isinstance(node, Access) and is_on_chip(node):
            stage = chain.first_fit(node, timing, operands, stage)
            stage = self._ports.reserve(node, stage, spare_ports)
        elif circuit and self._waiting != "nowhere":
            stage = chain.first_fit(node, timing, operands, stage)
            stage = self._operators.reserve(
                node, stage, spare_ports or self._waiting == "everywhere"
            )
        else:
            chain.place_first(node, timing, operands, stage)
            return
        chain.place(node, timing, operands, stage)

    def _once_registered(self, value: Node) -> int:
        arrival = self._chain.ready.get(value)
        return 0 if arrival is None else arrival.stage + (arrival.time_ps > 0)

    def _place_recurrence(self, group: list[Node]) -> Bottleneck | None:
        """Gives the reason, if the interval is too short for it."""
        failure, tried = None, []
        for effort in Effort:
            constraints = constrain(self._graph, group, self._problem.carried[group[0]], effort)
            if constraints in tried:
                continue
            tried.append(constraints)
            self._timings.update({node: self._problem.timings[node] for node in group})
            for load in constraints.bypasses:
                setup_ps = self._timings[load].delay_ps
                self._timings[load] = Timing(setup_ps, BYPASSED_LATENCY)
            for slot in constraints.early:
                self._timings[slot] = Timing(self._clock.early_read_ps(slot))
            failure = self._settle(group, constraints)
            if failure is None:
                self._chosen.append(constraints)
                return None
        assert failure is not None
        return replace(failure.reason, operations=self._cycle(failure, set(group)))

    def _settle(self, group: list[Node], constraints: Constraints) -> Constraint | None:
        """Places a recurrence, or gives a constraint that cannot be met."""
        stage = self._chain.stage
        within: dict[Node, list[Constraint]] = defaultdict(list)
        for each in constraints.within:
            within[each.sink].append(each)
        floors: dict[Node, int] = {}
        horizon = None
        broken: list[Constraint] = []
        for _ in range(len(constraints.across) + 4):
            for node in group:
                self._ports.release(node)
                self._operators.release(node)
                stage.pop(node, None)
            for node in group:
                self._place(node, floors.get(node, 0), within[node], spare_ports=False)

            def floor(each: Constraint) -> int:
                return stage[each.source] + each.gap - each.distance * self.ii

            broken = [each for each in constraints.across if stage[each.sink] < floor(each)]
            if not broken:
                return None
            # Once all of it has moved past where it first ended, moving on changes nothing.
            horizon = max(stage[node] for node in group) + 1 if horizon is None else horizon
            if all(stage[each.sink] > horizon for each in broken):
                break
            if any(waits_to_read(each.sink) for each in broken):
                break  # a blocking read cannot leave the first stage
            for each in broken:
                floors[each.sink] = max(floors.get(each.sink, 0), floor(each))
        return max(broken, key=lambda each: floor(each) - stage[each.sink])

    def _cycle(self, constraint: Constraint, group: set[Node]) -> tuple[Node, ...]:
        """The slowest way through the recurrence to the constraint's source."""
        ready, path = self._chain.ready, [constraint.source]
        while operands := [v for v in self._graph.operands[path[-1]] if v in group]:
            path.append(max(operands, key=lambda v: (ready[v].stage, ready[v].time_ps)))
        return tuple(node for node in reversed(path) if not is_wiring(node))

    def finish(self, reason: Bottleneck | None) -> Cluster:
        problem, chain = self._problem, self._chain
        interlocked = [pair for chosen in self._chosen for pair in chosen.interlocked]
        leaving = self._leaving()
        last = self._last_stage(leaving)
        chain.stage.update(dict.fromkeys(problem.exits, last))
        if not self._graph.single:
            self._retime(leaving, last)
        return Cluster(
            nodes=list(problem.nodes),
            stage=chain.stage,
            latency={node: t.latency for node, t in self._timings.items() if t.latency},
            ready_ps={node: arrival.time_ps for node, arrival in chain.ready.items()},
            lifetimes=lifetimes(self._graph, chain, leaving, last),
            stages=last + 1,
            ii=self.ii,
            bottleneck=reason,
            delays={}
            if self._graph.single or self.ii > 1
            else long_delays(self._graph, chain, leaving, last),
            bound=self._operators.bindings(),
            spacings=sorted(
                {*range(1, self.ii), *self._ports.spacings(), *self._operators.spacings()}
            ),
            read_ports=self._ports.read_ports(),
            second_writes=self._ports.second_writes(),
            bypasses={k: v for chosen in self._chosen for k, v in chosen.bypasses.items()},
            interlocks=[self._interlock(load, store) for load, store in dict.fromkeys(interlocked)],
            sequenced=[node for node in problem.waiting if isinstance(node, Store)],
            variable_latency=[node for node in problem.exits if has_variable_latency(node)],
        )

    def _interlock(self, load: Load, store: Store) -> Interlock:
        stage = self._chain.stage
        stages = range(1, stage[store] - stage[load] + 1)
        known = (each.pred not in self._problem.members for each in (store, load))
        return Interlock(load, store, stages, *known)

    def _leaving(self) -> set[Node]:
        """The values that a unit, an inner loop, a later cluster or the controller takes."""
        graph, stage = self._graph, self._chain.stage
        return {
            node
            for node in stage
            if node in graph.outputs or any(user not in stage for user in graph.users.get(node, ()))
        }

    def _last_stage(self, leaving: set[Node]) -> int:
        ready, latest_ps = self._chain.ready, self._clock.budget_ps - self._clock.lut_ps
        bounds = [arrival.stage for arrival in ready.values()]
        bounds += [ready[v].stage + 1 for v in leaving if ready[v].time_ps > latest_ps]
        for write in self._problem.waiting:
            # Past stage 0 a token is sure of its values, however long it waits.
            operands = write.args if isinstance(write, Store) else write.args[:1]
            bounds += [1, *map(self._once_registered, operands)]
            earlier = [each for each in self._problem.within[write] if each.source in ready]
            bounds += [self._chain.stage[each.source] + each.gap for each in earlier]
        return max(bounds, default=0)

    def _retime(self, leaving: set[Node], last: int) -> None:
        problem = self._problem
        tied = {node for edge in self._graph.edges for node in (edge.source, edge.sink)}
        # At II=1 every load has a port to itself, whatever its stage.
        free_loads = [
            n for n in problem.nodes if isinstance(n, Load) and self.ii == 1 and n not in tied
        ]
        movable = {*filter(is_movable, problem.nodes), *free_loads}
        movable = movable.difference(problem.exits, problem.circuits)
        early = {value for node in problem.waiting for value in self._graph.operands[node]}
        bounds = Bounds(movable, leaving, early, last)
        retime(self._graph, self._chain, problem.groups, self._timings, bounds)
