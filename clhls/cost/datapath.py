"""A kernel's operators and registers as gates, joined as the back end joins them.

Queues, memories and load-store units are not among them: they only give and take bits.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

from clhls.cost.delays import is_rom, is_wiring
from clhls.cost.gates import ZERO, Gates
from clhls.cost.operator_gates import Word, chosen, constant, equal, operate, resized, tree
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import (
    Carried,
    ChannelAccess,
    Const,
    Input,
    Leaf,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Role,
    Store,
)
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.ir.opcodes import Opcode
from clhls.plan.design import (
    BackEdge,
    Body,
    Cluster,
    Feedback,
    KernelPlan,
    Link,
    LoopPlan,
    SharedOperator,
    Trailing,
)
from clhls.target import Resources, Target

Part = tuple[Node | None, str]
"""A node, and in plain words what of it is counted. No node stands for the kernel itself."""
Lookup = Callable[[Node], Word]

ARGUMENTS: Part = None, "control registers"


def datapath_areas(plan: KernelPlan, target: Target) -> dict[Part, Resources]:
    return _Datapath(plan, target).gates.areas(target.family)


class _Stages:
    """The values of one cluster, like `backend.pipeline.Pipeline`."""

    def __init__(
        self, path: _Datapath, cluster: Cluster, invariant: Lookup, *, single: bool, site: Op | None
    ) -> None:
        """If the cluster is a shared operator, `site` is the operation that all is counted for."""
        self._path, self._invariant, self._single, self._site = path, invariant, single, site
        self.cluster = cluster
        self.values: dict[Node, tuple[int, dict[int, Word]]] = {}
        self._pushes = cluster.pushes()

    def count_for(self, node: Node, what: str) -> None:
        self._path.gates.owner = (self._site, "operators") if self._site else (node, what)

    def define(self, node: Node, stage: int, word: Word) -> None:
        self.values[node] = stage, (words := {0: word})
        if node in self._pushes:
            pushed, slot = self._pushes[node]
            if age := self.cluster.age_after(pushed - stage):
                words[age] = self._path.slot(slot)

    def value(self, node: Node, stage: int) -> Word:
        if node not in self.values:
            return self._invariant(node)
        first, words = self.values[node]
        if self._single and stage > first:
            return self.held(node)
        registers, ii = self.cluster.registers(stage - first), self.cluster.ii
        for age, steps in self.cluster.ways_to(node, registers, words):
            if steps > 1:
                self._path.gates.keep(words[age - steps])
                words[age] = self._path.unknown(words[age - steps])
            else:
                enable = None if ii == 1 else first + (age - 1) * ii
                words[age] = self._register(node, words[age - 1], enable)
        return words[registers]

    def held(self, node: Node) -> Word:
        if node not in self.values:
            return self._invariant(node)
        if isinstance(node, Op) and is_wiring(node) and self._single:
            return self._path.operate(node, [self.held(arg) for arg in node.args])
        stage, words = self.values[node]
        return self._register(node, words[0], ("held", stage))

    def kept(self, node: Node, stage: int) -> Word:
        """For a loop that starts in the stage."""
        if self._single or node not in self.values:
            return self.held(node)
        return self._register(node, self.value(node, stage), ("kept", stage))

    def operator(self, op: Op) -> None:
        stage = self.cluster.stage[op]
        args = [self.value(arg, stage) for arg in op.args]
        self.count_for(op, "operators")
        if is_rom(op) or op.code is Opcode.EXTERNAL:
            self._path.gates.keep(args[0])
            self.define(op, stage + self.cluster.latency[op], self._path.gates.sources(op.width))
        else:
            self.define(op, stage, self._path.operate(op, args))

    def _register(self, node: Node, word: Word, enable: Hashable) -> Word:
        self.count_for(node, "pipeline registers")
        return [self._path.gates.register(bit, (self, enable)) for bit in word]


class _Datapath:
    def __init__(self, plan: KernelPlan, target: Target) -> None:
        self.gates = Gates(ARGUMENTS)
        self._target = target
        self._fixed: dict[Node, Word] = {leaf: self._argument(leaf) for leaf in plan.inputs}
        """What is invariant, in registers of its own, or in a queue."""
        self._latest: dict[Node, Word] = {}
        """For each value that is pushed into a feedback FIFO, the slot that keeps it."""
        self._homes: dict[Node, _Stages] = {}
        """The cluster that first has each value."""
        self._sites: dict[Node, list[Word]] = {}
        """The operands of whatever shares a port or an operator."""
        self._body(plan.body, {})
        for operator in plan.operators:
            self._shared(operator)
        for lanes in plan.rams:
            index_bits = (lanes[0].depth - 1).bit_length()
            for loads in lanes[0].readers:
                self._port(loads, 1, index_bits)
            self._port(lanes[0].stores, 1, index_bits)
            for lane in lanes:
                self._port(lane.stores, 2, index_bits)

    def operate(self, op: Op, args: list[Word]) -> Word:
        return operate(self.gates, op, args, self._target.family)

    def _argument(self, leaf: Input) -> Word:
        low, high = 0, leaf.width
        if leaf.role is Role.ADDRESS:
            low, high = BUFFER_ALIGN_BYTES.bit_length() - 1, min(high, self._target.address_bits)
        stored = [self.gates.register(bit, leaf) for bit in self.gates.sources(high - low)]
        return resized([ZERO] * low + stored, leaf.width)

    def _invariant(self, node: Node) -> Word:
        if node in self._fixed:
            return self._fixed[node]
        if isinstance(node, Leaf):
            return constant(node.value if isinstance(node, Const) else 0, node.width)
        return self._homes[node].held(node)

    def _send(self, link: Link, lookup: Lookup) -> dict[Node, Word]:
        """What comes out of the queue. Synthesis sees a constant zero through it."""
        sent = {value: lookup(value) for value in link.values}
        self.gates.keep(bit for word in sent.values() for bit in word)
        return {value: self.unknown(word) for value, word in sent.items()}

    def unknown(self, word: Word) -> Word:
        return [bit and self.gates.sources(1)[0] for bit in word]

    def _body(self, body: Body, offered: dict[Node, Word]) -> Lookup:
        """Gives the values at its exit."""
        for cluster in body.clusters:
            stages = _Stages(self, cluster, self._invariant, single=body.single, site=None)
            for node, word in offered.items():
                stages.define(node, 0, word)
            for node in cluster.nodes:
                self._node(node, stages)
            for load in (each for each in cluster.bypasses if each in self._sites):
                self._bypass(load, stages)
            self._homes |= {node: stages for node in stages.values if node not in self._homes}
            at_exit = partial(stages.value, stage=cluster.stages - 1)
            offered = self._send(cluster.link, at_exit) if cluster.link else {}
            for operation in cluster.variable_latency:
                if isinstance(operation, Loop):
                    offered |= self._loop(body.loops[operation], at_exit, is_kept=body.single)
                else:
                    offered[operation] = self.gates.sources(operation.width)
        return at_exit

    def _node(self, node: Node, stages: _Stages) -> None:
        cluster, gates = stages.cluster, self.gates
        stage = cluster.stage[node]
        if isinstance(node, Op) and node not in cluster.bound:
            stages.operator(node)
        elif isinstance(node, Carried):
            stages.define(node, stage, self.slot(node))
        elif isinstance(node, Feedback):
            self._feedback(node, stages)
        elif isinstance(node, BackEdge):
            self._sites[node] = [stages.value(arg, stage) for arg in node.args]
        elif not isinstance(node, Loop) and (node.width or isinstance(node, Store | ChannelAccess)):
            self._sites[node] = args = [stages.value(arg, stage) for arg in node.args]
            if not isinstance(node, Op):
                gates.keep(args[0] if is_on_chip(node) else (bit for arg in args for bit in arg))
            stages.define(node, stage + cluster.latency.get(node, 0), gates.sources(node.width))

    def slot(self, carried: Carried) -> Word:
        if carried not in self._fixed:
            self._fixed[carried] = self.gates.sources(carried.width)
        return self._fixed[carried]

    def _store(self, words: Iterable[Word], enable: Hashable) -> None:
        """Registers whose outputs are sources already, since they close a cycle."""
        self.gates.keep(self.gates.register(bit, enable) for word in words for bit in word)

    def _pick(self, words: Sequence[Word]) -> Word:
        picked, *others = words
        for word in others:
            picked = chosen(self.gates, self.gates.sources(1)[0], word, picked)
        return picked

    def _feedback(self, feedback: Feedback, stages: _Stages) -> None:
        cluster = stages.cluster
        source = stages.value(feedback.args[0], cluster.stage[feedback])
        for k, slot in enumerate(feedback.slots):
            own = self.slot(slot)
            read = [own, *map(self.unknown, [own] * cluster.early_reads(feedback).get(k, 0))]
            written = [source]
            if feedback.restart == "first" and slot in cluster.stage:
                read.append(stages.value(slot.init, cluster.stage[slot]))
            elif feedback.restart in ("start", "last"):
                is_preset = (
                    feedback.power_up(slot) != 0
                )  # to set a bit then costs what clearing does
                written.append([ZERO] * slot.width if is_preset else self._invariant(slot.init))
            stages.count_for(slot, "carried values")
            self.gates.keep(self._pick(read))
            if isinstance(feedback, Trailing):
                self.gates.keep(source)
            else:
                self._store([self._pick(written)], feedback)
            source = own
            self._latest[slot.next] = own

    def _bypass(self, load: Load, stages: _Stages) -> None:
        """Two stages each compare the index with those of the stores, and take their data."""
        stage, gates = stages.cluster.stage[load], self.gates
        indices = [stages.value(load.offset, stage + later) for later in (0, 1)]
        stores = stages.cluster.bypasses[load]
        sites = [[stages.value(arg, stages.cluster.stage[x]) for arg in x.args] for x in stores]
        stages.count_for(load, "forwarding from stores to this load")
        gates.keep(equal(gates, index, site[1]) for index in indices for site in sites)
        data = self._pick([site[2] for site in sites])
        stored = [gates.register(bit, load) for bit in data]
        newest = [] if load in stages.cluster.late_bypasses else [data]
        self._store([self._pick([*newest, stored, gates.sources(load.width)])], load)

    def _port(self, sites: Sequence[Node], position: int, index_bits: int) -> None:
        if sites:
            self.gates.owner = sites[0], "multiplexer at the memory's port"
            words = [self._sites[site][position] for site in sites]
            self.gates.keep(
                self._pick([resized(x, index_bits) if position == 1 else x for x in words])
            )

    def _loop(self, plan: LoopPlan, outer: Lookup, *, is_kept: bool) -> dict[Node, Word]:
        """Gives the results, unless the body round it finds them in the loop's own registers."""
        gates, given = self.gates, self._send(plan.request, outer)
        hidden = self._fixed.copy()
        carried = [each for each in plan.carried if each not in plan.sim_only]
        offered = {plan.last: gates.sources(1)} if plan.stop else {}
        if plan.exclusive:
            self._fixed |= given
        elif plan.head:
            offered = {value: gates.sources(value.width) for value in plan.head.values}
        else:
            offered |= given
        for each in carried if plan.controller == "ring" and plan.exclusive else ():
            self.slot(each)
        at_exit = self._body(plan.body, offered)
        gates.keep(at_exit(plan.last))

        if plan.head and plan.back_edge:
            self._ring(plan, plan.head, plan.back_edge, given, at_exit)
        elif plan.controller == "ring":
            for each in carried:
                words = [at_exit(each.next), self._invariant(each.init)]
                gates.owner = each, "carried values"
                self._store([self._pick(words)], plan)

        def result(node: Node) -> Word:
            assert isinstance(node, Result)
            if plan.back_edge and not (plan.turn or plan.tag):
                return gates.sources(node.width)
            if plan.exclusive:
                return self._latest.get(node.value) or self._invariant(node.value)
            return at_exit(node.value)

        results = self._send(plan.response, result)
        kept = {
            each: result(each) for each in plan.results if is_kept and each not in plan.sim_only
        }
        self._fixed = hidden | kept
        return results

    def _ring(
        self, plan: LoopPlan, head: Link, back: Link, given: dict[Node, Word], at_exit: Lookup
    ) -> None:
        """The head takes each value from a new invocation, or from one that has come back."""
        if plan.turn:
            at_exit = dict(zip(plan.turn.args, self._sites[plan.turn], strict=True)).__getitem__
        returned = self._send(back, at_exit)
        if plan.tag:
            given = {**given, plan.tag: self.gates.sources(plan.tag.width)}
        self.gates.owner = plan.loop, "carried values"
        for value in head.values:
            if isinstance(value, Carried) and value in plan.carried:
                pairs = zip((given, returned), value.args, strict=True)
                words = [known[x] if x in known else self._invariant(x) for known, x in pairs]
            else:
                words = [known[value] for known in (given, returned) if value in known]
            self.gates.keep(self._pick(words) if words else ())

    def _shared(self, operator: SharedOperator) -> None:
        circuit, gates, site = operator.circuit, self.gates, operator.sites[0]
        stages = _Stages(self, circuit.cluster, self._invariant, single=circuit.single, site=site)
        stages.count_for(site, "operators")
        turns = gates.sources(len(operator.sites))
        for port in circuit.ports:
            operands = (self._sites[op][port.position] for op in operator.sites)
            words = [tuple(resized(x, port.input.width, signed=port.signed)) for x in operands]
            choices = dict(zip(words, turns, strict=True))
            masked = [[gates.both(bit, turn) for bit in word] for word, turn in choices.items()]
            picked = [tree(gates.either, bits, ZERO) for bits in zip(*masked, strict=True)]
            stages.define(port.input, 0, picked if len(choices) > 1 else list(words[0]))
        for node in circuit.cluster.nodes:
            if isinstance(node, Op):
                stages.operator(node)
            elif isinstance(node, Loop):
                self._iterate(node, stages, circuit.steps[node], site)
        for op in operator.sites:
            gates.keep(stages.value(circuit.results[op.code], circuit.timing.latency)[: op.width])

    def _iterate(self, loop: Loop, outer: _Stages, step: Cluster, site: Op) -> None:
        stage = outer.cluster.stage[loop]
        inner = _Stages(self, step, partial(outer.kept, stage=stage), single=False, site=site)
        for each in loop.carried:
            inner.define(each, 0, self.gates.sources(each.width))
        for node in step.nodes:
            assert isinstance(node, Op)
            inner.operator(node)
        for each in loop.carried:
            words = [inner.value(each.next, step.stages - 1), outer.value(each.init, stage)]
            self._store([self._pick(words)], inner)
        for result in loop.results:
            outer.define(result, stage + outer.cluster.latency[loop], inner.value(result.value, 0))
