"""The facts of a loop: its II, what sets it, and what it carries."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from math import ceil

from clhls.cost.duration import Durations, short_trips
from clhls.diagnostics import counted
from clhls.ir.nodes import Atomic, Carried, ChannelAccess, Effect, Load, Node, Op, cone, walk
from clhls.ir.objects import Space
from clhls.plan.design import Body, Bottleneck, Feedback, LoopPlan
from clhls.report.data import Facts, place
from clhls.report.names import Names, effect
from clhls.report.rewrites import task_words
from clhls.report.traffic import Traffic
from clhls.schedule.explain import cause


def loop_facts(
    plan: LoopPlan, caller: Body, names: Names, lanes: int | None, traffic: Traffic
) -> Facts:
    """`lanes` is None unless each iteration under way belongs to work-items of its own."""
    durations = Durations(short_trips)
    under_way = _in_flight(plan, caller, durations)
    bottleneck = plan.body.bottleneck or plan.bottleneck
    hidden = plan.bottleneck if plan.interleaving > 1 else None
    return {
        **place(plan.loop.span),
        "lines": lines_of(plan),
        "ii": plan.ii,
        "ii_exact": is_exact(plan),
        "bottleneck": _bottleneck(plan, bottleneck, names) if bottleneck and plan.ii > 1 else None,
        "stalls": [*dict.fromkeys(_stalls(plan))],
        "bus_cycles": round(traffic.bus_cycles(plan), 2),
        "latency": ceil(durations.latency(plan.body)),
        "in_flight": under_way,
        "work_items": lanes and lanes * under_way,
        "trips": plan.trips,
        "unroll": plan.loop.hints.unrolled,
        "task": plan.loop.hints.task and task_words(plan.loop.hints.task),
        "inner_loops": len(plan.body.loops),
        "controller": plan.controller,
        "interleaving": plan.interleaving,
        "lap": ceil(durations.lap(plan)) if plan.interleaving > 1 else None,
        "interleaving_hides": hidden and _bottleneck(plan, hidden, names),
        "speculates": plan.stop is not None,
        "feedback": [*_feedback(plan, names)],
    }


def is_exact(plan: LoopPlan) -> bool:
    """Whether the schedule fixes the II. If a round trip does, it is an estimate, rounded up."""
    body = plan.body
    orders = [order for order in body.orders if order.distance and not order.aliased]
    waits = bool(orders) or (body.single and bool(body.units or body.loops))
    scheduled = max(each.ii - each.spare_cycles for each in body.clusters)
    return plan.ii == scheduled or (plan.ii == body.ii and not waits)


def lines_of(plan: LoopPlan) -> list[int]:
    """The first and the last line that do something in it, to tell a kernel's phases apart."""
    span = plan.loop.span
    effects = [x for x in walk(plan.loop.body) if isinstance(x, Effect) and x.span != span]
    # A value that was kept across a barrier is read back under the line that made it.
    spans = (
        x.span for x in effects if not (isinstance(x, Load) and x.memory.space is Space.PRIVATE)
    )
    lines = [each.line for each in spans if each.file == span.file and each.line >= span.line]
    return [min(lines, default=span.line), max(lines, default=span.line)]


def _in_flight(plan: LoopPlan, caller: Body, durations: Durations) -> int:
    """The iterations under way at full speed, by Little's law."""
    is_one_each = plan.controller == "ring" and not plan.turn
    limits = [plan.interleaving if is_one_each else plan.body.capacity]
    if plan.trips:
        start = 2 * caller.index(plan.loop)
        invocations = [
            x.distance for x in caller.orders if x.distance and x.covers(start, start + 2)
        ]
        limits += [plan.trips * count for count in [*invocations, *[1] * plan.exclusive]]
    under_way = durations.latency(plan.body) / durations.iteration(plan).cycles
    return max(1, min(ceil(under_way), *limits))


def _bottleneck(plan: LoopPlan, bottleneck: Bottleneck, names: Names) -> Facts:
    return {
        **place(bottleneck.span),
        "kind": bottleneck.kind,
        "variable": bottleneck.variable,
        "cause": cause(bottleneck),
        "operations": steps(on_the_cycle(plan, bottleneck), names),
    }


def on_the_cycle(plan: LoopPlan, bottleneck: Bottleneck) -> list[Node]:
    """The operations that set an II. Of a recurrence across clusters, its calls."""
    if bottleneck.operations or bottleneck.kind != "recurrence":
        return [*bottleneck.operations]
    slots = [each for each in plan.carried if each.name == bottleneck.variable]
    before = cone([each.next for each in slots])
    answers: dict[Node, list[Node]] = {access: [access] for access in plan.body.units}
    answers |= {loop: [*loop.results] for loop in plan.body.loops}
    return [
        call
        for call, values in answers.items()
        if not before.isdisjoint(values) and not cone([call, *values]).isdisjoint(slots)
    ]


def steps(nodes: list[Node], names: Names) -> list[str]:
    """The inside of an operator counts as one step."""
    nodes = [node for node in nodes if not isinstance(node, Carried | Feedback)]
    words = []
    for _, run in groupby(nodes, lambda node: node.span if isinstance(node, Op) else node):
        alike = [*run]
        is_op = isinstance(alike[0], Op)
        words.append(names.operation(alike) if is_op else " ".join(effect(alike[0])).strip())
    return [word for word, _ in groupby(words)]


def _stalls(plan: LoopPlan) -> Iterator[str]:
    """Each completes "it is slower than its II ..."."""
    body = plan.body
    for cluster in body.clusters:
        for interlock in cluster.interlocks:
            name = interlock.load.memory.name
            yield f"when it reads a word of '{name}' that an iteration just ahead will write"
        for store in cluster.sequenced:
            yield f"when it makes more than one of its stores to '{store.memory.name}'"
        calls = [x for x in cluster.nodes if isinstance(x, ChannelAccess) and x.blocking]
        for verb, state in ("receive", "empty"), ("send", "full"):
            if waited := [f"'{name}'" for does, name in map(effect, calls) if does == verb]:
                yield f"while {' or '.join(dict.fromkeys(waited))} is {state}"
    for load in body.watches:
        yield f"while an earlier store to the same place in '{load.memory.name}' is under way"
    if guards_overlap(plan):
        yield "in a launch whose buffers overlap"
    if plan.interleaving > 1:
        yield f"with fewer than {plan.interleaving} invocations ready to run"
        if plan.tag:
            yield f"while one invocation outlasts the {plan.response.queue.depth - 1} after it"
        else:
            yield "by up to a cycle for each invocation, as one set of them makes way for the next"
    for access in body.units:
        if isinstance(access, Atomic):
            yield f"when atomics on different words of '{access.memory.name}' collide"


def guards_overlap(plan: LoopPlan) -> bool:
    """Whether the loop has hardware that only a launch with overlapping buffers needs."""
    drains = [aliased for cluster in plan.body.clusters for aliased in cluster.drains.values()]
    return any(drains) or any(order.aliased for order in plan.body.orders)


def _feedback(plan: LoopPlan, names: Names) -> Iterator[Facts]:
    storage = plan.back_edge.queue.storage if plan.back_edge else "registers"
    apart: dict[Node, str] = {each.slots[0]: queue.storage for each, queue in plan.trailing.items()}

    def fifo(value: Node, depth: int, purpose: str, reason: str) -> Facts:
        name, span = names.value(value)
        return {
            **place(span),
            "variable": name,
            "width": value.width,
            "depth": depth,
            "storage": apart.get(value, storage),
            "purpose": purpose,
            "reason": reason,
        }

    def purpose(carried: Carried) -> str:
        added = names.added(carried)
        return added[1] if added else "passes it to later iterations"

    if plan.controller == "stream":
        for node in (node for cluster in plan.body.clusters for node in cluster.nodes):
            if isinstance(node, Feedback):
                depth = len(node.slots)
                reason = f"it is used {counted(depth, 'iteration')} later"
                yield fifo(node.slots[0], depth, purpose(node.slots[0]), reason)
        return
    depth = plan.interleaving
    reason = f"{depth} invocations interleave" if depth > 1 else "one iteration runs at a time"
    carried = [each for each in plan.carried if each not in plan.sim_only]
    for each in carried:
        yield fifo(each, depth, purpose(each), reason)
    returning = {*plan.back_edge.values} - {*carried, plan.tag} if plan.back_edge else set()
    for value in plan.head.values if plan.head else ():
        if value in returning:
            yield fifo(value, depth, "differs between invocations, so each takes it along", reason)
