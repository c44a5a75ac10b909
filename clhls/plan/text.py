"""A Plan as text, for `--print-plan`. The same Plan always gives the same text."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.diagnostics import counted
from clhls.ir.nodes import Access, Leaf, Node, Op
from clhls.plan.design import Body, Cluster, KernelPlan, Link, LoopPlan, Plan
from clhls.plan.queues import QueuePlan


def dump_plan(plan: Plan) -> str:
    lines = [f"channel {each.name}: {_queue(queue)}" for each, queue in plan.channels.items()]
    lines += [line for kernel in plan.kernels for line in _Printer().kernel(kernel)]
    return "".join(f"{line}\n" for line in lines)


def _queue(queue: QueuePlan) -> str:
    return f"{queue.depth} x {queue.width} bits in {queue.storage}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[Node, int] = {}

    def kernel(self, plan: KernelPlan) -> Iterator[str]:
        yield f"kernel {plan.kernel.name}"
        for ram in (ram for banks in plan.rams for ram in banks):
            ports = counted(len(ram.readers), "read port") + ", arbitrated" * ram.arbitrated
            ports += ", 2 write ports" * bool(ram.second_writes) + ", a cache" * bool(ram.cache)
            yield f"  ram {ram.memory.name}: {ram.depth} x {ram.width} in {ram.storage}, {ports}"
        yield from _indented(self._body(plan.body))

    def _body(self, body: Body) -> Iterator[str]:
        for index, cluster in enumerate(body.clusters):
            stages = counted(cluster.stages, "stage")
            yield (
                f"cluster {index}: II={cluster.ii}, {stages}" + ", stall-free" * cluster.stall_free
            )
            yield from _indented(self._cluster(cluster, body))
        for order in body.orders:
            source = order.source
            passed = f"place {source}" if isinstance(source, int) else self._name(source)
            yield f"order: cluster {order.sink} waits for {passed} at distance {order.distance}"

    def _cluster(self, cluster: Cluster, body: Body) -> Iterator[str]:
        for node in sorted(cluster.nodes, key=cluster.stage.__getitem__):
            line = f"{cluster.stage[node]:3} {self._node(node)}"
            if isinstance(node, Op) and (binding := cluster.bound.get(node)):
                line += f" on {binding.circuit.name} {binding.copy}"
            if isinstance(node, Access) and (unit := body.units.get(node)):
                line += f" through a {unit.kind} unit of latency {unit.latency_cycles}"
            yield line
        for loop in (plan for loop, plan in body.loops.items() if loop in cluster.variable_latency):
            yield from self._loop(loop)
        if cluster.link:
            yield self._link(cluster.link)

    def _loop(self, plan: LoopPlan) -> Iterator[str]:
        kind = "stream" if plan.controller == "stream" else f"ring of {plan.interleaving}"
        yield f"loop at {plan.loop.span}: {kind}, II={plan.ii}" + ", exclusive" * plan.exclusive
        yield from _indented(self._body(plan.body))

    def _link(self, link: Link) -> str:
        return f"queue of {_queue(link.queue)}: {', '.join(map(self._name, link.values))}"

    def _node(self, node: Node) -> str:
        verb = node.code.name if isinstance(node, Op) else type(node).__name__
        memory = f" @{node.memory.name}" if isinstance(node, Access) else ""
        operands = ", ".join(map(self._name, node.args))
        return f"{self._name(node)}:{node.width} = {verb.lower()}{memory} {operands}"

    def _name(self, node: Node) -> str:
        if isinstance(node, Leaf):
            return str(getattr(node, "value", type(node).__name__.lower()))
        number = self._numbers.setdefault(node, len(self._numbers))
        return f"%{node.name}.{number}" if node.name else f"%{number}"
