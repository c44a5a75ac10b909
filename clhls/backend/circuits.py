"""Shared and iterative operators: each circuit, and the multiplexers that feed it."""

from __future__ import annotations

from functools import cache, partial, reduce
from operator import or_

from amaranth import (
    Cat,
    ClockSignal,
    Elaboratable,
    Instance,
    Module,
    Mux,
    ResetSignal,
    Signal,
    Value,
)

from clhls.backend.cluster import ClusterBuilder
from clhls.backend.operators import fit
from clhls.backend.pipeline import Pipeline, leaf_value
from clhls.backend.shared import Shared
from clhls.ir.nodes import Loop, Node, Op
from clhls.plan.design import Circuit, Cluster, Port, SharedOperator


class SharedOperators:
    """Those of one kernel. Each is built in the module of its first user."""

    def __init__(self, shared: Shared, plans: list[SharedOperator]) -> None:
        self._shared = shared
        self._plans = {op: plan for plan in plans for op in plan.sites}
        self._operators: dict[SharedOperator | Op, _Operator] = {}

    def use(self, m: Module, op: Op, cluster: Cluster, pipe: Pipeline) -> None:
        key = self._plans.get(op, op)  # a simulation-only operation has a circuit to itself
        if key not in self._operators:
            self._operators[key] = _Operator(m, self._shared, cluster.bound[op].circuit, op)
        self._operators[key].use(op, pipe, cluster.stage[op])

    def finish(self) -> None:
        for operator in self._operators.values():
            operator.finish()


class CircuitLibrary:
    """As the platform of a conversion, it has all the copies of a circuit be one module.

    Converting a circuit takes far longer than anything else about a large design.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.modules: dict[Cluster, tuple[str, Datapath]] = {}
        """By a circuit's stages: its name, and the copy that is yet to be converted for all."""

    def instance(self, copy: Datapath) -> Instance:
        name = f"{self._prefix}.circuits.{copy.circuit.name}_{len(self.modules)}"
        name, _ = self.modules.setdefault(copy.circuit.cluster, (name, copy))
        return Instance(
            name,
            ("i", "clk", ClockSignal()),
            ("i", "rst", ResetSignal()),
            *(("i", port, signal) for port, signal in copy.inputs.items()),
            *(("o", port, signal) for port, signal in copy.outputs.items()),
        )


class Datapath(Elaboratable):
    """One copy of a circuit. It takes an operation when `valid`, and moves when `go`."""

    def __init__(self, shared: Shared, circuit: Circuit, name: str) -> None:
        self._shared, self.circuit, self._name = shared, circuit, name
        self.valid, self.go = (Signal(name=f"{name}_{port}") for port in ("start", "enable"))
        self.operands = {
            port: shared.signal(port.input, f"_{circuit.name}") for port in circuit.ports
        }
        self.results = {
            code: Signal(node.width, name=f"{name}_{code.name.lower()}")
            for code, node in circuit.results.items()
        }
        operands = {f"operand{port.position}": each for port, each in self.operands.items()}
        self.inputs = {"valid": self.valid, "go": self.go, **operands}
        self.outputs = {code.name.lower(): each for code, each in self.results.items()}

    def elaborate(self, platform: object) -> Module | Instance:
        circuit, shared = self.circuit, self._shared
        if isinstance(platform, CircuitLibrary) and circuit.timing.latency:  # so it has a clock
            return platform.instance(self)
        self._m = m = Module()
        cluster, leaves = circuit.cluster, partial(leaf_value, shared)
        pipe = Pipeline(m, shared, cluster, self._name, leaves, single=circuit.single)
        self._pipe = pipe
        m.d.comb += [pipe.valid[0].eq(self.valid), pipe.go.eq(self.go)]
        for port, signal in self.operands.items():
            pipe.define(port.input, 0, signal)
        builder = ClusterBuilder(m, shared, cluster, pipe)
        for node in cluster.nodes:
            if isinstance(node, Loop):
                self._iterate(node)
            else:
                builder.node(node)
        for code, signal in self.results.items():
            m.d.comb += signal.eq(pipe.value(circuit.results[code], circuit.timing.latency))
        pipe.finish()
        return m

    def _iterate(self, loop: Loop) -> None:
        """The loop needs no counter: it runs on for ever, and its results are read on time."""
        m, shared, pipe, cluster = self._m, self._shared, self._pipe, self.circuit.cluster
        step, stage = self.circuit.steps[loop], cluster.stage[loop]
        outside = pipe.held if pipe.single else cache(partial(self._kept, stage))
        inner = Pipeline(m, shared, step, shared.name(f"{pipe.name}_step"), outside, single=False)
        m.d.comb += inner.go.eq(pipe.go)
        state = {
            each: shared.signal(each, f"_{pipe.name}", reset_less=True) for each in loop.carried
        }
        for each, register in state.items():
            inner.define(each, 0, register)
        builder = ClusterBuilder(m, shared, step, inner)
        for node in step.nodes:
            builder.node(node)
        for each, register in state.items():
            first, following = pipe.value(each.init, stage), inner.value(each.next, step.stages - 1)
            inner.register(register, Mux(pipe.valid[stage], first, following))
        for result in loop.results:
            pipe.define(result, stage + cluster.latency[loop], inner.value(result.value, 0))
        inner.finish()

    def _kept(self, stage: int, node: Node) -> Value:
        """What the value was when the latest operation left the stage."""
        pipe, value = self._pipe, self._pipe.value(node, stage)
        if not pipe.defines(node):
            return value
        kept = self._shared.signal(node, f"_{pipe.name}_kept", reset_less=True)
        return pipe.register(kept, Mux(pipe.valid[stage], value, kept))


class _Operator:
    """It moves when the clusters that use it do, so its latency in their stages is fixed."""

    def __init__(self, m: Module, shared: Shared, circuit: Circuit, first: Op) -> None:
        name = shared.name(f"{circuit.name}_line{first.span.line}", first)
        self._m = m
        self._datapath = m.submodules[name] = Datapath(shared, circuit, name)
        self._uses: list[tuple[Pipeline, int, list[Value]]] = []

    def use(self, op: Op, user: Pipeline, stage: int) -> None:
        self._uses.append((user, stage, [user.value(arg, stage) for arg in op.args]))
        result = fit(self._datapath.results[op.code], op.width)
        user.define(op, stage + self._datapath.circuit.timing.latency, result)

    def finish(self) -> None:
        comb, datapath = self._m.d.comb, self._datapath
        comb += [signal.eq(self._pick(port)) for port, signal in datapath.operands.items()]
        comb += datapath.valid.eq(Cat(user.valid[stage] for user, stage, _ in self._uses).any())
        # At most one has a token, and the others do not stall: see `ClusterBuilder.needs`.
        users = dict.fromkeys(user for user, _, _ in self._uses)
        comb += datapath.go.eq(Cat(user.go for user in users).all())

    def _pick(self, port: Port) -> Value:
        """The operand of the operation whose token is in its stage."""
        width = port.input.width
        choices: dict[int, tuple[Value, list[Value]]] = {}
        for user, stage, operands in self._uses:
            operand = operands[port.position]
            value = fit(operand, width, signed=port.signed)
            choices.setdefault(id(operand), (value, []))[1].append(user.valid[stage])
        if len(choices) == 1:
            return value
        terms = [value & Cat(turns).any().replicate(width) for value, turns in choices.values()]
        while len(terms) > 1:
            terms = [reduce(or_, terms[k : k + 4]) for k in range(0, len(terms), 4)]
        return terms[0]
