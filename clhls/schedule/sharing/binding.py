"""Chooses the operations that share a circuit, and gives each its turn in one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count

from clhls.arith.operators import composites
from clhls.arith.steps import ALL_STEPS
from clhls.cost.operators import picking_luts
from clhls.cost.queues import worth
from clhls.ir.nodes import Node, Op
from clhls.ir.opcodes import Opcode
from clhls.oplib.logic import logic_area
from clhls.oplib.signature import kind_of, signature_of
from clhls.plan.decisions import IIBudget
from clhls.plan.design import Binding, Circuit
from clhls.schedule.pipeline.graph import Graph
from clhls.schedule.sharing.circuits import design, instant_circuit
from clhls.schedule.sharing.operators import Common
from clhls.target import Resources, Target

_FEWEST_STEPS = 3
"""A loop with fewer is no smaller than a stage for each."""


def worth_keeping(ops: Iterable[Op], budget: IIBudget, target: Target) -> list[Op]:
    """Of one body's composite operations, those that are smaller in a common circuit."""
    kept = []
    # A product on DSPs is expanded, and then its DSPs are shared with all the others.
    for group in _by_kind(op for op in ops if op.code is not Opcode.MUL or _in_luts(target)):
        own = {op: _worth(logic_area(signature_of([op]), target)) for op in group}
        members = [op for op in group if own[op] > _cost_of_joining(op)]
        if members:
            apart = sum({tuple(op.args): own[op] for op in members}.values())
            _, together = _cheapest(members, budget, target, single=True)
            kept += members if together < apart else []
    return kept


def choose_circuits(
    graph: Graph,
    nodes: list[Node],
    recurrent: Container[Node],
    common: Mapping[Hashable, Common],
    target: Target,
) -> dict[Node, Circuit]:
    """For one cluster's composite operations, and for its DSPs if they have time to spare."""
    budget, members = graph.budget, set(nodes)
    ops = [node for node in (graph.nodes if graph.single else nodes) if isinstance(node, Op)]
    products = (op for op in ops if op.code is Opcode.PRODUCT)
    has_time = budget.interval_cycles > 1
    free = (op for op in products if (has_time and budget.on_recurrences) or op not in recurrent)
    groups = _by_kind(composites(ops))
    groups += [x for x in _by_kind(free) if (has_time and len(x) > 1) or kind_of(x[0]) in common]
    circuits: dict[Node, Circuit] = {}
    for group in groups:
        shared = common.get(kind_of(group[0]))
        if has_time or shared:
            circuit, _ = _cheapest(group, budget, target, single=graph.single, common=shared)
            circuits.update({op: circuit for op in group if op in members})
        else:
            own = (op for op in group if op in members)
            circuits.update({op: _own_circuit(op, target, single=graph.single) for op in own})
    return circuits


def _own_circuit(op: Op, target: Target, *, single: bool) -> Circuit:
    """A new object, so that no other operation shares it."""
    return replace(design(signature_of([op]), target, 1, most_steps=0, single=single))


def bind_sim_only(sim_only: list[Node], first_copy: int, target: Target) -> dict[Op, Binding]:
    """An operation that was kept for sharing may have turned out to serve only a check."""
    numbered = enumerate(composites(sim_only), first_copy)
    return {op: Binding(instant_circuit(op, target), copy) for copy, op in numbered}


def _in_luts(target: Target) -> bool:
    return not target.family.dsp_bits


def _by_kind(ops: Iterable[Op]) -> list[list[Op]]:
    groups: dict[Hashable, list[Op]] = defaultdict(list)
    for op in ops:
        groups[kind_of(op)].append(op)
    return list(groups.values())


def _worth(area: Resources) -> int:
    """Without its flip-flops, which mostly share the cells of its LUTs."""
    return int(worth(replace(area, ffs=0)))


def _cost_of_joining(op: Op) -> int:
    """Its inputs to the multiplexers, and registers to keep its operands until its turn."""
    return 2 * sum(port.input.width for port in signature_of([op]).ports)


def _turns(ops: Iterable[Node]) -> int:
    """A quotient and a remainder of the same operands take one."""
    return len({tuple(op.args) for op in ops})


def _copies(circuit: Circuit, turns: int, interval_cycles: int) -> int:
    return -(-turns // (interval_cycles // circuit.interval_cycles))


def _cheapest(
    ops: Sequence[Op],
    budget: IIBudget,
    target: Target,
    *,
    single: bool,
    common: Common | None = None,
) -> tuple[Circuit, int]:
    """The pipelined circuit or an iterative one, and what enough copies of it are worth."""
    signature, turns = signature_of(ops), _turns(ops)
    sites = min(turns, budget.interval_cycles)
    if common:
        signature, sites, single = common.signature, common.sites, True
    sized = partial(design, signature, target, sites, single=single)
    sizes = [0]
    if budget.iterative:
        sizes += [ALL_STEPS, *_sections(sized(most_steps=ALL_STEPS), turns, budget)]
    options = []
    for steps in sizes:
        if (circuit := sized(most_steps=steps)).interval_cycles <= budget.interval_cycles:
            copies = _copies(circuit, turns, budget.interval_cycles)
            picking = picking_luts(circuit.ports, -(-turns // copies))
            area = logic_area(signature, target, steps=steps)
            options.append((circuit, copies * (_worth(area) + picking)))
    return min(options, key=lambda option: option[1])


def _sections(whole: Circuit, turns: int, budget: IIBudget) -> list[int]:
    """The steps for each of a chain of loops, if area is short and `whole` would be copied."""
    interval = budget.interval_cycles
    if budget.slowing != "area" or not whole.steps or whole.interval_cycles * turns <= interval:
        return []
    step_cycles = max(each.stages for each in whole.steps.values())
    steps = ((interval // -(-turns // copies) - 1) // step_cycles for copies in range(1, turns + 1))
    return [each for each in steps if each >= _FEWEST_STEPS][:1]


class ReservationTable:
    """The modulo reservation table of a cluster's circuits."""

    def __init__(self, circuits: Mapping[Node, Circuit], budget: IIBudget, ii: int | None) -> None:
        """`ii` is None if tokens never overlap."""
        self._circuits, self._ii = circuits, ii
        self._interval = ii or budget.interval_cycles
        users: dict[Circuit, list[Node]] = defaultdict(list)
        for op, circuit in circuits.items():
            users[circuit].append(op)
        self._turns = {circuit: _turns(ops) for circuit, ops in users.items()}
        self._slots: dict[tuple[Binding, int], list[Node]] = defaultdict(list)
        self._places: dict[Node, tuple[Binding, int]] = {}

    def reserve(self, op: Node, earliest: int, waits: bool) -> int:
        """Takes the first free stage if the operation `waits`; or else another copy."""
        circuit = self._circuits[op]
        copies = range(_copies(circuit, self._turns[circuit], self._interval))
        stages = range(earliest, earliest + self._ii) if self._ii else count(earliest)
        places = chain(
            ((Binding(circuit, k), stage) for stage in (stages if waits else ()) for k in copies),
            ((Binding(circuit, k), earliest) for k in count()),
        )
        place = self._places[op] = next(each for each in places if self._is_free(op, *each))
        for slot in self._occupied(*place):
            slot.append(op)
        return place[1]

    def release(self, node: Node) -> None:
        if node in self._places:
            for slot in self._occupied(*self._places.pop(node)):
                slot.remove(node)

    def bindings(self) -> dict[Op, Binding]:
        return {op: self._places[op][0] for op in self._circuits if isinstance(op, Op)}

    def spacings(self) -> set[int]:
        """Tokens that could meet in a circuit must be a whole number of intervals apart."""
        if self._ii is None:
            return set()
        stages: dict[Binding, list[int]] = defaultdict(list)
        for binding, stage in self._places.values():
            stages[binding].append(stage)
        spans = (max(at) - min(at) + each.circuit.interval_cycles for each, at in stages.items())
        return {distance for distance in range(max(spans, default=0)) if distance % self._ii}

    def _is_free(self, op: Node, binding: Binding, stage: int) -> bool:
        others = (other for slot in self._occupied(binding, stage) for other in slot)
        return all(other.args == op.args and self._places[other][1] == stage for other in others)

    def _occupied(self, binding: Binding, stage: int) -> list[list[Node]]:
        stages = range(stage, stage + binding.circuit.interval_cycles)
        return [self._slots[binding, each % self._ii if self._ii else each] for each in stages]
