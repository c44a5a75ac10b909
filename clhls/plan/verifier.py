"""Checks a Plan against what the emitter takes for granted. A failure is a bug in the scheduler."""

from __future__ import annotations

from collections import Counter, defaultdict

from clhls.arith.operators import composites
from clhls.ir.kinds import has_variable_latency, is_on_chip, waits_to_read, waits_to_write
from clhls.ir.nodes import Carried, Load, Loop, Node, Op, Store
from clhls.plan.design import Binding, Body, Cluster, Feedback, KernelPlan


def verify_plan(plan: KernelPlan) -> None:
    for body in plan.body.walk():
        _verify_flow(body)
        for cluster in body.clusters:
            _verify_stages(cluster)
            _verify_ports(cluster, single=body.single)
            _verify_sharing(cluster, single=body.single)
        for loop in body.loops.values():
            assert loop.exclusive or not body.single, _at(loop.loop, "overlaps in a single body")
            assert loop.stop or not loop.runs_on, _at(loop.loop, "never stops")


def _at(node: Node, fault: str) -> str:
    return f"{node.span}: {node.name or type(node).__name__} {fault}"


def _verify_flow(body: Body) -> None:
    """What a cluster takes from an earlier one comes through every queue between them."""
    if body.single:
        return
    made: set[Node] = set()
    brought: set[Node] = set()
    for cluster in body.clusters:
        for value in (each for each in cluster.lifetimes if each not in cluster.stage):
            assert value in brought or value not in made, _at(value, "is not passed on")
        made.update(cluster.nodes)
        brought = {*(cluster.link.values if cluster.link else ()), *cluster.variable_latency}


def _verify_stages(cluster: Cluster) -> None:
    stage, members = cluster.stage, set(cluster.nodes)
    for lock in cluster.interlocks:
        is_known = members.isdisjoint((lock.load.offset, lock.store.offset))
        assert is_known, _at(lock.load, "is compared before its address is known")
    for node in cluster.nodes:
        assert stage[node] + cluster.latency.get(node, 0) < cluster.stages, _at(node, "ends late")
        for arg in () if isinstance(node, Carried | Loop) else node.args:
            if arg in members:
                ready = stage[arg] + cluster.latency.get(arg, 0)
                assert ready <= stage[node] and not has_variable_latency(arg), _at(
                    node, "runs too early"
                )
        if has_variable_latency(node) or waits_to_write(node):
            assert stage[node] == cluster.stages - 1, _at(node, "is not in the last stage")
        assert not (waits_to_read(node) and stage[node]), _at(node, "is not in the first stage")
    for node in (each for each in cluster.nodes if isinstance(each, Feedback)):
        for k, slot in enumerate(node.slots):
            lag = stage[node] - stage[slot] if slot in members else 0
            is_in_time = 0 <= lag < (k + node.distance) * cluster.ii
            assert is_in_time, _at(slot, "is read before it is written")


def _verify_ports(cluster: Cluster, *, single: bool) -> None:
    second = set(cluster.second_writes)
    uses = Counter(
        (
            node.memory,
            cluster.read_ports[node] if isinstance(node, Load) else -1 - (node in second),
            cluster.stage[node] if single else cluster.stage[node] % cluster.ii,
        )
        for node in cluster.nodes
        if isinstance(node, Load | Store) and is_on_chip(node) and node not in cluster.sequenced
    )
    for (memory, _, _), count in uses.items():
        assert count == 1, f"{memory.span}: two sites want a port of '{memory.name}' together"


def _verify_sharing(cluster: Cluster, *, single: bool) -> None:
    """No two operations want a circuit together, at any distance that their tokens may have."""
    for op in composites(cluster.nodes):
        assert op in cluster.bound, _at(op, "has no circuit")
    users: dict[Binding, list[Op]] = defaultdict(list)
    for op, binding in cluster.bound.items():
        users[binding].append(op)
    distances = [] if single else set(range(1, cluster.stages)).difference(cluster.spacings)
    for binding, ops in users.items():
        starts = {(cluster.stage[op], *op.args): cluster.stage[op] for op in ops}.values()
        busy = [start + k for start in starts for k in range(binding.circuit.interval_cycles)]
        taken = set(busy)
        collides = any(stage + distance in taken for stage in taken for distance in distances)
        assert len(taken) == len(busy) and not collides, _at(ops[0], "has no turn of its own")
