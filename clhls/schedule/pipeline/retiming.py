"""Moves the nodes of a scheduled cluster toward their users, to save pipeline registers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from clhls.cost.chaining import Chain
from clhls.cost.delays import varying_bits
from clhls.ir.nodes import Node
from clhls.plan.timing import Timing
from clhls.schedule.pipeline.graph import Graph


@dataclass(frozen=True)
class Bounds:
    movable: set[Node]
    leaving: set[Node]
    """Values that are wanted in the last stage."""
    registered: set[Node]
    """Those of them that are wanted at its start."""
    last: int


def lifetimes(graph: Graph, chain: Chain, leaving: set[Node], last: int) -> dict[Node, int]:
    """The stages from where each value is made, or from the entry, to its last use."""
    until = {value: last for value in chain.ready if value in leaving}
    for node, stage in chain.stage.items():
        for value in graph.operands[node]:
            until[value] = max(until.get(value, 0), stage)
    return {value: stage - chain.earliest([value]) for value, stage in until.items()}


def retime(
    graph: Graph,
    chain: Chain,
    groups: list[list[Node]],
    timings: Mapping[Node, Timing],
    bounds: Bounds,
) -> None:
    """Tries two ways, and keeps the one with fewer bits. A recurrence moves as a whole.

    One moves only what is no wider before than after. The other moves everything, which also
    takes whole operators, and the loads that feed them, to where their results are used.
    """
    trials, floating = [], graph.floating(groups)
    for everything in (False, True):
        trial = Chain(chain.clock)
        trial.stage, trial.ready = dict(chain.stage), dict(chain.ready)
        _Mover(graph, trial, timings, bounds).move(groups, floating, everything=everything)
        kept = lifetimes(graph, trial, bounds.leaving, bounds.last)
        trials.append((sum(varying_bits(value) * stages for value, stages in kept.items()), trial))
    _, best = min(trials, key=lambda pair: pair[0])
    chain.stage, chain.ready = best.stage, best.ready


class _Mover:
    def __init__(
        self, graph: Graph, chain: Chain, timings: Mapping[Node, Timing], bounds: Bounds
    ) -> None:
        self._graph, self._chain, self._timings, self._bounds = graph, chain, timings, bounds
        self._start_ps: dict[Node, int] = {}
        """For each node that has been settled, how late its operands may come."""

    def move(self, groups: list[list[Node]], floating: set[Node], *, everything: bool) -> None:
        graph, chain = self._graph, self._chain
        for group in reversed(groups):
            step = self._slack(group)
            place = chain.stage[group[0]] + step
            if step > 0 and (
                everything or graph.is_worth_delaying(group, floating, chain.stage, place)
            ):
                for node in group:
                    chain.stage[node] += step
                    chain.ready[node] = chain.ready[node]._replace(
                        stage=chain.ready[node].stage + step
                    )
            for node in reversed(group):
                self._settle(node)

    def _deadlines(self, node: Node) -> list[tuple[int, int]]:
        """The stage and the time by which each settled user wants the node's value."""
        chain, bounds = self._chain, self._bounds
        users = (user for user in self._graph.users.get(node, ()) if user in self._start_ps)
        found = [(chain.stage[user], self._start_ps[user]) for user in users]
        if node in bounds.leaving:
            latest_ps = chain.clock.budget_ps - chain.clock.lut_ps
            found.append((bounds.last, 0 if node in bounds.registered else latest_ps))
        return found

    def _slack(self, group: list[Node]) -> int:
        graph, ready, members = self._graph, self._chain.ready, set(group)
        if not members <= self._bounds.movable or not members.isdisjoint(graph.urgent):
            return 0
        if any(graph.feedbacks.get(node, node) not in members for node in group):
            return 0  # a carried value that is written in another cluster is read where it stands
        steps = [
            stage - ready[node].stage - (self._end_ps(node, group) > time_ps)
            for node in group
            for stage, time_ps in self._deadlines(node)
        ]
        room = self._bounds.last - max(ready[node].stage for node in group)
        return min(min(steps, default=0), room)

    def _end_ps(self, node: Node, group: list[Node]) -> int:
        """When the node's value would come, if its group took all its operands from registers."""
        timing = self._timings[node]
        if len(group) > 1 or timing.latency:
            return self._chain.ready[node].time_ps
        return self._chain.span_ps(node, timing)

    def _settle(self, node: Node) -> None:
        chain, timing = self._chain, self._timings[node]
        same = [time_ps for stage, time_ps in self._deadlines(node) if stage == chain.stage[node]]
        end_ps = min(same, default=chain.clock.budget_ps)
        self._start_ps[node] = end_ps - chain.span_ps(node, timing)
