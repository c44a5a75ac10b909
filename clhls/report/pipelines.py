"""Each body as a graph that a person can read: a node for each expression of the source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from math import ceil

from clhls.cost.delays import is_wiring
from clhls.cost.duration import Durations, short_trips
from clhls.diagnostics import Span
from clhls.ir.nodes import Access, Carried, ChannelAccess, Const, Loop, Node, Op, Undef
from clhls.ir.opcodes import Opcode
from clhls.plan.design import Body, Cluster, Feedback, LoopPlan
from clhls.report.data import Facts, listed, place
from clhls.report.loops import lines_of, on_the_cycle
from clhls.report.names import Names, effect

_MOST_EXPRESSIONS = 32
"""A body with more has a node for each line."""
_GATES = Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT
_OVER = {
    "source": "iterations",
    "items": "work-items",
    "groups": "work-groups",
    "generated": "array elements",
    "fallback": "overlapping iterations",
}


def over(plan: LoopPlan) -> str:
    """What enters a loop's pipeline."""
    origins = [each.loop.hints.origin for each in (plan, *plan.body.all_loops())]
    is_row = origins[0] == "items" and "items" in origins[1:]
    return "rows of work-items" if is_row else _OVER[origins[0]]


def pipeline_facts(top: Body, span: Span, names: Names) -> tuple[list[Facts], dict[Body, int]]:
    """Each pipeline before those that it calls, and the index of each."""
    numbers = {body: k for k, body in enumerate(top.walk())}
    loops = {plan.body: plan for plan in top.all_loops()}
    graphs: dict[Body, _Graph] = {}
    for body in reversed(numbers):
        graphs[body] = _Graph(body, loops.get(body), names, graphs, numbers)
    pipelines = [
        {
            **place(loops[body].loop.span if body in loops else span),
            "over": over(loops[body]) if body in loops else "launches",
            "lines": lines_of(loops[body]) if body in loops else None,
            "ii": loops[body].ii if body in loops else None,
            "clusters": [_cluster(body, cluster) for cluster in body.clusters],
            "nodes": graphs[body].facts(),
        }
        for body in numbers
    ]
    return pipelines, numbers


def _cluster(body: Body, cluster: Cluster) -> Facts:
    return {
        "stages": cluster.stages,
        "stall_free": cluster.stall_free,
        "wait": ceil(Durations(short_trips).wait(body, cluster)) if cluster.link else 0,
    }


@dataclass(eq=False)
class _Group:
    """One node of the graph."""

    kind: str
    span: Span
    cluster: int | None
    label: str = ""
    members: list[Node] = field(default_factory=list)
    sources: dict[_Group, None] = field(default_factory=dict)
    fed_back: dict[_Group, None] = field(default_factory=dict)


class _Graph:
    def __init__(
        self,
        body: Body,
        loop: LoopPlan | None,
        names: Names,
        inner: dict[Body, _Graph],
        numbers: dict[Body, int],
    ) -> None:
        self._body, self._loop, self._names, self._numbers = body, loop, names, numbers
        self._groups: dict[Hashable, _Group] = {}
        self._group_of: dict[Node, _Group] = {}
        self._wires: set[Node] = set()
        self._queued = [set(each.link.values if each.link else ()) for each in body.clusters]
        self.inputs: dict[Node, None] = {}
        """The values that it reads from outside."""
        if loop:
            self._gather_carried(loop)
        spans = {node.span for cluster in body.clusters for node in cluster.nodes}
        for k, cluster in enumerate(body.clusters):
            self._gather(k, cluster, by_line=len(spans) > _MOST_EXPRESSIONS)
        self._connect(inner)

    def _connect(self, inner: dict[Body, _Graph]) -> None:
        body, loop = self._body, self._loop
        for node, group in [*self._group_of.items()]:
            if isinstance(node, Loop):
                self._join(group, [*inner[body.loops[node].body].inputs], group.cluster)
            elif isinstance(node, Carried):
                self._join(group, [node.init], 0)
                ends = self._sources([node.next], self._end_of(node))
                group.fed_back.update((each, None) for each in ends if each is not group)
            elif isinstance(node, Op | Access | ChannelAccess):
                self._join(group, node.args, group.cluster)
        for result in loop.results if loop else ():
            if loop and result not in loop.sim_only:
                label, span = self._names.value(result)
                output = self._group(("output", label), "output", span, None, label)
                self._join(output, [result.value], len(body.clusters) - 1)

    def _group(self, key: Hashable, kind: str, span: Span, at: int | None, label: str) -> _Group:
        return self._groups.setdefault(key, _Group(kind, span, at, label))

    def _add(self, node: Node, group: _Group) -> None:
        group.members.append(node)
        self._group_of[node] = group

    def _gather_carried(self, loop: LoopPlan) -> None:
        """A counter of the compiler's is one node, with the adder that steps it."""
        for carried in (each for each in loop.carried if each not in loop.sim_only):
            at = next((k for k, x in enumerate(self._body.clusters) if carried in x.stage), 0)
            name = self._names.value(carried)[0]
            counts = bool(self._names.added(carried)) and carried in carried.next.args
            kind = "counter" if counts else "feedback"
            self._add(carried, self._group((kind, name, at), kind, carried.span, at, name))
            if counts:
                self._group_of[carried.next] = self._group_of[carried]

    def _gather(self, k: int, cluster: Cluster, *, by_line: bool) -> None:
        wires = {}
        for node in (node for node in cluster.nodes if node not in self._group_of):
            where = (k, node.span.file, node.span.line) if by_line else (k, node.span)
            if is_wiring(node) or self._is_glue(node):
                wires[node] = where
            elif isinstance(node, Op):
                self._add(node, self._group(where, "operation", node.span, k, ""))
            elif isinstance(node, Loop):
                self._add(node, self._group(node, "loop", node.span, k, ""))
                self._group_of |= dict.fromkeys(node.results, self._group_of[node])
            elif isinstance(node, Access | ChannelAccess):
                kind, name = effect(node)
                self._add(node, self._group((where, kind, name), kind, node.span, k, name))
        for node, where in wires.items():
            group = self._groups.get(where)
            if group and self._names.is_circuit(node.span):
                self._group_of[node] = group
            else:
                self._wires.add(node)

    def _is_glue(self, node: Node) -> bool:
        """Whether it only combines conditions, which would crowd the drawing."""
        is_gate = isinstance(node, Op) and node.code in _GATES
        return is_gate and node.width == 1 and not self._names.variable(node)

    def _end_of(self, carried: Carried) -> int:
        """The cluster where a carried value's next is taken."""
        for k, cluster in enumerate(self._body.clusters):
            if carried in cluster.stage:
                later = enumerate(self._body.clusters[k:], k)
                return next((j for j, each in later if carried.next in each.stage), k)
        return len(self._body.clusters) - 1

    def _join(self, group: _Group, values: list[Node], cluster: int | None) -> None:
        found = self._sources(values, cluster or 0)
        group.sources.update((each, None) for each in found if each is not group)

    def _sources(self, values: list[Node], cluster: int) -> Iterator[_Group]:
        """What feeds the values to a cluster, if wiring is looked through."""
        pending, seen = values[::-1], set()
        while pending:
            value = pending.pop()
            if value in seen or isinstance(value, Const | Undef):
                continue
            seen.add(value)
            if cluster and value in self._queued[cluster - 1]:
                yield self._through_queue(value, cluster - 1)
            elif value in self._wires:
                pending += value.args[::-1]
            elif value in self._group_of:
                yield self._group_of[value]
            else:
                self.inputs[value] = None
                label, span = self._names.value(value)
                yield self._group(
                    ("input", label, span.file, span.line), "input", span, None, label
                )

    def _through_queue(self, value: Node, cluster: int) -> _Group:
        """Joins the value to each queue that it passes, and gives the last."""
        first = cluster
        while first and value in self._queued[first - 1]:
            first -= 1
        feeding = [*self._sources([value], first)]
        for k in range(first, cluster + 1):
            started = self._body.clusters[k].variable_latency
            queue = self._group(("queue", k), "queue", (started or [value])[-1].span, k, "")
            queue.sources.update(dict.fromkeys(feeding))
            feeding = [queue]
        return feeding[0]

    def facts(self) -> list[Facts]:
        stages = {group: self._stages(group) for group in self._groups.values()}
        outside = {"input": -2, "output": len(self._body.clusters)}

        def position(group: _Group) -> tuple[int, bool, list[int]]:
            at = outside.get(group.kind, -1) if group.cluster is None else group.cluster
            return at, group.kind == "queue", stages[group] or []

        ids = {group: k for k, group in enumerate(sorted(stages, key=position))}
        loop, slow = self._loop, set()
        if loop and loop.bottleneck and (loop.ii > 1 or loop.interleaving > 1):
            slow = {*on_the_cycle(loop, loop.bottleneck)}
            slow |= {each for each in loop.carried if each.name == loop.bottleneck.variable}
        self._label_operations()
        return [
            {
                **place(group.span),
                "kind": group.kind,
                "label": group.label,
                **self._details(group),
                "cluster": group.cluster,
                "stages": stages[group],
                "on_bottleneck": not slow.isdisjoint(group.members),
                "from": [ids[each] for each in group.sources],
                "fed_back": [ids[each] for each in group.fed_back],
            }
            for group in ids
        ]

    def _label_operations(self) -> None:
        """An operator that is cut between clusters is counted where most of it is."""
        parts: dict[tuple[Span, str], list[_Group]] = defaultdict(list)
        for group in self._groups.values():
            if group.kind == "operation":
                parts[group.span, self._names.operation(group.members)].append(group)
        counted_in = [self._loop.loop.hints.label if self._loop else None]
        for (span, name), groups in parts.items():
            most = max(groups, key=lambda group: len(group.members))
            for group in groups:
                is_part = group is not most and self._names.is_circuit(span)
                whole = self._names.operation(group.members, counted_in)
                group.label = f"part of {name}" if is_part else whole

    def _stages(self, group: _Group) -> list[int] | None:
        """The first and the last."""
        if group.cluster is None or not group.members:
            return None
        cluster = self._body.clusters[group.cluster]
        stages = [cluster.stage.get(node, 0) for node in group.members]
        stages += [
            cluster.stage[x] + cluster.latency[x] for x in cluster.bound if x in group.members
        ]
        stages += [
            cluster.stage[node]
            for node in (cluster.nodes if group.kind == "feedback" else ())
            if isinstance(node, Feedback) and node.slots[0] in group.members
        ]
        return [min(stages), max(stages)]

    def _details(self, group: _Group) -> Facts:
        members, names = group.members, self._names
        match group.kind, members:
            case "operation", _:
                bound = self._body.clusters[group.cluster or 0].bound
                variable = listed(filter(None, map(names.variable, members))) or None
                shared = any(bound[each].circuit.multiplexed for each in bound if each in members)
                return {"variable": variable, "shared": shared}
            case "loop", [Loop() as loop]:
                plan = self._body.loops[loop]
                return {"label": over(plan), "pipeline": self._numbers[plan.body]}
            case "queue", _:
                link = self._body.clusters[group.cluster or 0].link
                assert link is not None
                # Variables come first: what has no name is described at length, by its sources.
                held = sorted((names.value(each)[0] for each in link.values), key=len)
                queue, label = link.queue, listed(held)
                size = {"width": queue.width, "depth": queue.depth, "storage": queue.storage}
                return {"label": label, **size}
            case "feedback" | "counter", _:
                turns = self._loop.interleaving if self._loop else 1
                return {"width": max(x.width for x in members), "depth": turns * len(members)}
            case "input" | "output", _:
                return {}
        return {"count": len(members)}
