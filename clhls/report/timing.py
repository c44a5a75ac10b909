"""A critical path by source line.

Synthesis keeps the names of registers, but few inside logic. The operators between two nets that
have names are found in the schedule, so they come with no delay of their own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clhls.cost.delays import is_wiring
from clhls.diagnostics import Span
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Access, Carried, ChannelWrite, Input, Loop, Node, Op
from clhls.ir.objects import Memory
from clhls.plan.design import Cluster, Feedback, KernelPlan
from clhls.report.data import Facts, place
from clhls.report.names import Names, effect

Origins = Mapping[str, Node | Memory]
Path = tuple[str, ...]
"""A signal's name, after those of the submodules round it."""

_SYSTEM = {"memory": "memory interconnect", "control": "control registers"}


@dataclass(frozen=True)
class _Meaning:
    """Of one of a net's names."""

    vagueness: tuple[int, int]
    """The name of the operator that drives a net says most, and then the deepest submodule's."""
    path: Path
    what: str
    span: Span | None = None
    origin: Node | Memory | None = None


def critical_path(
    points: Sequence[tuple[Sequence[Path], int]], cores: Mapping[str, tuple[KernelPlan, Origins]]
) -> list[Facts]:
    """`points` are the path's named nets with their arrivals. `cores` go by their submodules."""
    steps: list[Facts] = []

    def step(span: Span | None, what: str) -> Facts:
        words = (place(span) if span else {"file": None, "line": None}) | {"what": what}
        if not steps or any(steps[-1][key] != words[key] for key in words):
            steps.append(words | {"delay_ps": None, "signal": None})
        return steps[-1]

    before: list[_Meaning] = []
    before_ps = 0
    for paths, arrival_ps in points:
        meanings = [_meaning(path, cores) for path in paths]
        best = min(meanings, key=lambda each: each.vagueness)
        if core := next((x.path[0] for x in (best, *before) if x.path[0] in cores), None):
            plan = cores[core][0]
            for op in _between(plan, before, meanings):
                step(op.span, _describe(op, Names(plan), is_signal=True)[0])
        reached = step(best.span, best.what)
        reached["delay_ps"] = (reached["delay_ps"] or 0) + arrival_ps - before_ps
        reached["signal"] = ".".join(best.path)
        before, before_ps = meanings, arrival_ps
    return steps


def _between(plan: KernelPlan, start: list[_Meaning], end: list[_Meaning]) -> list[Node]:
    """The slowest chain of operators that leads from one net to the other within a stage."""
    clusters = [cluster for body in plan.body.walk() for cluster in body.clusters]
    accesses = [x for cluster in clusters for x in cluster.nodes if isinstance(x, Access)]

    def nodes(meanings: list[_Meaning]) -> list[Node]:
        origins = [each.origin for each in meanings]
        found = [each for each in origins if isinstance(each, Node)]
        found += [slot for each in found if isinstance(each, Feedback) for slot in each.slots]
        return found + [access for access in accesses if access.memory in origins]

    ends = [x for node in nodes(end) for x in ([node] if isinstance(node, Op) else node.args)]
    writes = (x for cluster in clusters for x in cluster.nodes if isinstance(x, ChannelWrite))
    reached = {each.what for each in end}
    ends += [x for each in writes if f"channel '{each.channel.name}'" in reached for x in each.args]
    chains = [chain for each in clusters for chain in _chains(each, {*nodes(start)}, ends)]
    return [op for op in max(chains, key=len, default=[]) if not is_wiring(op)]


def _chains(cluster: Cluster, starts: set[Node], ends: list[Node]) -> list[list[Node]]:
    chains: dict[Node, list[Node]] = {}
    for op in (node for node in cluster.nodes if isinstance(node, Op)):
        feeding = [x for x in op.args if x in chains and cluster.stage[x] == cluster.stage[op]]
        if feeding:
            chains[op] = [*chains[max(feeding, key=lambda x: cluster.ready_ps.get(x, 0))], op]
        elif not starts.isdisjoint(op.args):
            chains[op] = [op]
    return [chains[end] for end in ends if end in chains]


def _meaning(path: Path, cores: Mapping[str, tuple[KernelPlan, Origins]]) -> _Meaning:
    if path[0] not in cores:
        kind, _, name = path[0].partition("_")
        kind = kind.rstrip("0123456789")
        part = f"{kind} '{name}'" if kind in ("channel", "dispatcher") else "the design's ports"
        return _Meaning((1, -len(path)), path, _SYSTEM.get(path[0], part))
    plan, origins = cores[path[0]]
    parts = [part.partition("$")[0] for part in path[1:]]  # Amaranth numbers a repeated name
    known = [part for part in parts if part in origins]
    origin = origins[known[-1]] if known else None
    if origin is None or isinstance(origin, Loop):
        owner, span = ("loop", origin.span) if origin else ("kernel", plan.kernel.span)
        what = f"the {owner}'s {'queue' if len(parts) > 1 + len(known) else 'handshakes'}"
        return _Meaning((3, -len(path)), path, what, span)
    is_signal = parts[-1] in origins
    vagueness = (2, 0) if is_signal else (1, -len(path))
    if isinstance(origin, Op) and not is_wiring(origin):
        vagueness = 0, [*origins].index(known[-1])
    return _Meaning(vagueness, path, *_describe(origin, Names(plan), is_signal=is_signal), origin)


def _describe(origin: Node | Memory, names: Names, *, is_signal: bool) -> tuple[str, Span]:
    match origin:
        case Memory():
            return f"RAM '{origin.name}'", origin.span
        case Feedback(slots=[slot, *_]):
            return f"feedback FIFO of '{names.value(slot)[0]}'", origin.span
        case Access() if is_global(origin) and not is_signal:
            return f"{effect(origin)[0]} unit of '{origin.memory.name}'", origin.span
        case Op() if not is_wiring(origin) or names.is_circuit(origin.span):
            variable = "" if names.is_circuit(origin.span) else names.variable(origin)
            return names.operation([origin]) + f" for '{variable}'" * bool(variable), origin.span
    name, span = names.value(origin)
    is_named = isinstance(origin, Input | Carried) or names.variable(origin)
    return f"'{name}'" if is_named else name, span
