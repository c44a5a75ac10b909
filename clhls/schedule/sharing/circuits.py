"""Designs one circuit that can do each of several like operations, and cuts it into stages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from clhls.arith.operators import operator_name
from clhls.arith.steps import ALL_STEPS
from clhls.cost.chaining import Arrival, Chain
from clhls.cost.delays import INSTANT, Clock, is_wiring, lut_levels, varying_bits
from clhls.ir.nodes import Const, Input, Leaf, Loop, Node, Op
from clhls.ir.opcodes import MathFunction, Opcode
from clhls.oplib.logic import logic, logic_area
from clhls.oplib.signature import Signature, signature_of
from clhls.plan.design import Circuit, Cluster
from clhls.plan.timing import Timing
from clhls.schedule.pipeline.graph import Graph
from clhls.schedule.pipeline.retiming import Bounds, lifetimes, retime
from clhls.target import Resources, Target

_REMEMBERED = 1024


def design(
    signature: Signature, target: Target, sites: int, *, most_steps: int, single: bool
) -> Circuit:
    """For up to `sites` operations. In a `single` body, the result comes from a register.

    If `most_steps` is 0, it takes an operation in every cycle. With `ALL_STEPS` it works on one at
    a time. In between, it takes the next as soon as each of its loops has made its few steps.
    """
    levels = lut_levels(2 * sites) if sites > 1 else 0
    return _design(signature, target, levels, most_steps, single)


@lru_cache(_REMEMBERED)
def _design(
    signature: Signature, target: Target, levels: int, most_steps: int, single: bool
) -> Circuit:
    nodes, results = logic(signature, target, most_steps)
    clock = Clock(target, {})
    timings = {node: clock.timing(node) for node in nodes}
    steps = {}
    for loop in (node for node in nodes if isinstance(node, Loop)):
        steps[loop], timings[loop] = _step(loop, clock)
    inputs = {
        port.input: Arrival(0, levels and levels * clock.lut_ps + clock.fanout_ps(port.input))
        for port in signature.ports
    }
    graph = _graph(nodes, results)
    chain = _chain(graph, timings, Chain(clock), inputs)
    last = chain.earliest(results)
    # Without a register, two circuits that feed each other in turn would make a loop of logic.
    registered = not last or (single and _end_ps(chain, results, last) > 0)
    last += registered
    if not steps:
        bounds = Bounds(set(nodes), set(results), set(results if registered else ()), last)
        retime(graph, chain, [[node] for node in nodes], timings, bounds)
        chain = _chain(graph, timings, chain, inputs)
    entry_ps = [chain.ready[each].time_ps for each in inputs]
    entry_ps += [_entry_ps(chain, graph, node, timings[node]) for node in nodes]
    cluster = _cluster(graph, chain, timings, last)
    kept = cluster.lifetimes
    if steps and most_steps < ALL_STEPS:
        cluster.ii = max(timings[loop].latency for loop in steps)
        cluster.spacings = list(range(1, cluster.ii))
    elif steps:
        kept = {value: 1 for value, stages in kept.items() if stages and not is_wiring(value)}
    bits = sum(varying_bits(value) * cluster.registers(stages) for value, stages in kept.items())
    return Circuit(
        name=_name(signature),
        ports=signature.ports,
        results=dict(zip(signature.codes, results, strict=True)),
        cluster=cluster,
        steps=steps,
        multiplexed=levels > 0,
        timing=Timing(max(entry_ps, default=0), last, _end_ps(chain, results, last)),
        area=logic_area(signature, target, steps=most_steps) + Resources(ffs=bits),
    )


def instant_circuit(op: Op, target: Target) -> Circuit:
    """One that takes no time, for a simulation-only operation."""
    signature = signature_of([op])
    nodes, (result,) = logic(signature, target, 0)
    cluster = Cluster(nodes, dict.fromkeys(nodes, 0), {}, {}, {}, stages=1, ii=1)
    name, results = _name(signature), {op.code: result}
    return Circuit(name, signature.ports, results, cluster, {}, False, INSTANT, Resources())


def _name(signature: Signature) -> str:
    if isinstance(signature.attr, MathFunction):
        return signature.attr.name
    code = Opcode.MUL if signature.codes[0] is Opcode.PRODUCT else signature.codes[0]
    return operator_name(code, signature.width, signature.operands[0][1])


def _graph(nodes: list[Node], outputs: list[Node]) -> Graph:
    def operands(node: Node) -> list[Node]:
        values = node.args
        if isinstance(node, Loop):
            inside = {*node.carried, *node.body}
            values = [v for n in (*node.carried, *node.body) for v in n.args if v not in inside]
        varying = (v for v in values if isinstance(v, Input) or not isinstance(v, Leaf))
        return list(dict.fromkeys(varying))

    return Graph(False, nodes, [], {node: operands(node) for node in nodes}, [], outputs)


def _chain(
    graph: Graph, timings: dict[Node, Timing], floors: Chain, inputs: dict[Input, Arrival]
) -> Chain:
    """Each node as early as it can be, but no earlier than in `floors`."""
    chain = Chain(floors.clock)
    chain.ready.update(inputs.items())
    for node in graph.nodes:
        timing, operands = timings[node], graph.operands[node]
        stage = max(chain.earliest(operands), floors.stage.get(node, 0))
        chain.place(node, timing, operands, chain.first_fit(node, timing, operands, stage))
        if isinstance(node, Loop):
            chain.ready.update(dict.fromkeys(node.results, chain.ready[node]))
    return chain


def _end_ps(chain: Chain, values: Sequence[Node], stage: int) -> int:
    arrivals = (chain.ready[value] for value in values if value in chain.ready)
    return max((each.time_ps for each in arrivals if each.stage == stage), default=0)


def _entry_ps(chain: Chain, graph: Graph, node: Node, timing: Timing) -> int:
    """How much of the first stage the node leaves used."""
    if chain.stage[node]:
        return 0
    if timing.latency:
        return _end_ps(chain, graph.operands[node], 0) + timing.delay_ps
    return chain.ready[node].time_ps


def _step(loop: Loop, clock: Clock) -> tuple[Cluster, Timing]:
    """One step, in as many stages as it needs; and the whole loop, as an operator."""
    assert isinstance(loop.repeats, Const)
    nexts, values = [each.next for each in loop.carried], [each.value for each in loop.results]
    graph = _graph(loop.body, nexts)
    timings = {node: clock.timing(node) for node in loop.body}
    chain = _chain(graph, timings, Chain(clock), {})
    assert not chain.earliest(values), "a loop's results are its registers"
    last = chain.earliest(nexts)
    # One more LUT chooses between the next value and the first.
    last += _end_ps(chain, nexts, last) + clock.lut_ps > clock.budget_ps
    latency = 1 + loop.repeats.value * (last + 1)
    timing = Timing(clock.lut_ps, latency, _end_ps(chain, values, 0))
    return _cluster(graph, chain, timings, last), timing


def _cluster(graph: Graph, chain: Chain, timings: dict[Node, Timing], last: int) -> Cluster:
    return Cluster(
        nodes=graph.nodes,
        stage=chain.stage,
        latency={node: timing.latency for node, timing in timings.items() if timing.latency},
        ready_ps={node: arrival.time_ps for node, arrival in chain.ready.items()},
        lifetimes=lifetimes(graph, chain, set(graph.outputs), last),
        stages=last + 1,
        ii=1,
    )
