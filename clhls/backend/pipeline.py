"""The stages of one cluster: which hold a token, and the registers that move values along."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value

from clhls.backend.operators import expression
from clhls.backend.shared import Shared
from clhls.cost.delays import is_wiring
from clhls.ir import nodes
from clhls.ir.nodes import Input, Node, Op, Undef
from clhls.ir.opcodes import Opcode
from clhls.plan.design import Cluster
from clhls.rtl_templates.stream.delay import Delay

Invariant = Callable[[Node], Value]
"""Gives a value that holds for as long as anything can ask for it."""


def leaf_value(shared: Shared, node: Node) -> Value:
    if isinstance(node, Input):
        return shared.input(node)
    assert isinstance(node, nodes.Const | Undef), node
    return Const(node.value if isinstance(node, nodes.Const) else 0, node.width)


class Pipeline:
    """All stages move together, when `go` is high.

    Where a body has a single token, a value is kept in one register from the stage that makes it.
    Elsewhere it has a register for every II stages up to its last use, made when first asked for.
    """

    def __init__(
        self,
        m: Module,
        shared: Shared,
        cluster: Cluster,
        name: str,
        invariant: Invariant,
        *,
        single: bool,
    ) -> None:
        self._m, self._shared, self._invariant, self.single = m, shared, invariant, single
        self._cluster = cluster
        self.name = name
        self.go = Signal(name=f"{name}_go")
        stages = max([cluster.stages, *cluster.spacings])
        self.valid = [Signal(name=f"{name}_valid{k}") for k in range(stages)]
        self._moves: dict[int, Signal] = {}
        self._values: dict[Node, tuple[int, dict[int, Value]]] = {}
        """The stage where each value is first known, and its signal there and in each register."""
        self.slots: dict[Node, tuple[int, Value]] = {}
        """The stage in which a value is pushed into a feedback FIFO, and the slot that keeps it."""
        self._held: dict[Node, Value] = {}
        self._loads: dict[int, list[Any]] = defaultdict(list)
        """The registers that take a value only when a token leaves a stage."""
        self._shifts = [
            later.eq(earlier) for earlier, later in zip(self.valid, self.valid[1:], strict=False)
        ]
        self.too_soon = Signal(name=f"{name}_too_soon")
        """High while a token that entered would be too close behind another."""
        if cluster.spacings:
            self.register(self.too_soon, Cat(self.valid[k - 1] for k in cluster.spacings).any())

    def moves(self, stage: int) -> Signal:
        """High when a token leaves the stage."""
        if stage not in self._moves:
            self._moves[stage] = Signal(name=f"{self.name}_moves{stage}")
            self._m.d.comb += self._moves[stage].eq(self.valid[stage] & self.go)
        return self._moves[stage]

    def once(self, stage: int, pred: Value, ready: Value, name: str) -> tuple[Signal, Value]:
        """For what a token does once, however long it stays: when it is due, and when it goes."""
        sent, due = (Signal(name=self._shared.name(f"{name}_{what}")) for what in ("sent", "due"))
        self._m.d.comb += due.eq(self.valid[stage] & pred & ~sent)
        self._m.d.sync += sent.eq(~self.go & (sent | due & ready))
        return due, due & ready

    def define(self, node: Node, stage: int, value: Value) -> None:
        self._values[node] = stage, (signals := {0: value})
        if node in self.slots:
            pushed, slot = self.slots[node]
            if age := self._cluster.age_after(pushed - stage):
                signals[age] = slot

    def defines(self, node: Node) -> bool:
        return node in self._values

    def first_stage(self, node: Node) -> int:
        return self._values[node][0] if node in self._values else 0

    def value(self, node: Node, stage: int) -> Value:
        if node not in self._values:
            return self._invariant(node)
        first, signals = self._values[node]
        assert stage >= first, (node.name, node.span)
        if self.single and stage > first:
            return self.held(node)
        ii, registers = self._cluster.ii, self._cluster.registers(stage - first)
        for age, steps in self._cluster.ways_to(node, registers, signals):
            source, earlier = first + (age - 1) * ii, signals[age - steps]
            signals[age] = signal = self._signal(node, f"_s{source + 1}")
            if steps > 1:
                self._m.submodules[f"{signal.name}_delay"] = delay = Delay(node.width, steps)
                self._m.d.comb += [
                    delay.i.eq(earlier),
                    delay.enable.eq(self.go),
                    signal.eq(delay.o),
                ]
            elif ii == 1:
                self.register(signal, earlier)
            else:
                self._loads[source].append(signal.eq(earlier))
        return signals[registers]

    def register(self, signal: Signal, value: Value) -> Signal:
        """Makes `signal` follow `value`, one stage behind."""
        self._shifts.append(signal.eq(value))
        return signal

    def held(self, node: Node) -> Value:
        """The value that the latest token had, from the cycle after it was made."""
        if node not in self._values:
            return self._invariant(node)
        if node not in self._held:
            if isinstance(node, Op) and is_wiring(node) and self.single:
                self._held[node] = expression(node, [self.held(arg) for arg in node.args])
            else:
                stage, signals = self._values[node]
                self._held[node] = kept = self._signal(node, "_held")
                moves = self.moves(stage)
                with self._m.If(moves):
                    self._m.d.sync += kept.eq(signals[0])
        return self._held[node]

    def _signal(self, node: Node, suffix: str) -> Signal:
        # Yosys for the iCE40 can lose a multiplier when it packs a register after it into a DSP.
        keep = isinstance(node, Op) and node.code is Opcode.PRODUCT
        return self._shared.signal(
            node, suffix, reset_less=True, attrs={"keep": 1} if keep else None
        )

    def finish(self) -> None:
        for stage, loads in self._loads.items():
            # That a token enters is known late in the cycle, but that one may is a register.
            with self._m.If(self.moves(stage) if stage else self.go & ~self.too_soon):
                self._m.d.sync += loads
        if self._shifts:
            with self._m.If(self.go):
                self._m.d.sync += self._shifts
