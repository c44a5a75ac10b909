"""The carried values of a stream: their feedback FIFOs, and where the pipeline meets them."""

from __future__ import annotations

from collections.abc import Callable

from amaranth import Cat, Module, Mux, Signal, Value

from clhls.backend.pipeline import Invariant, Pipeline
from clhls.backend.shared import Shared
from clhls.ir.nodes import Carried, Node
from clhls.plan.design import Body, Cluster, Feedback
from clhls.rtl_templates.stream.feedback import FeedbackFifo


class CarriedValues:
    def __init__(
        self,
        m: Module,
        shared: Shared,
        body: Body,
        invariant: Invariant,
        last: Node,
        loads: Callable[[Feedback], Value],
    ) -> None:
        """If invocations do not overlap, `loads` is high before the first token of each."""
        self._m, self._shared, self._invariant = m, shared, invariant
        self._last, self._loads = last, loads
        self._fifos: dict[Feedback, FeedbackFifo] = {}
        self._slots: dict[Carried, tuple[Feedback, int]] = {}
        self._firsts: dict[tuple[Pipeline, int], Signal] = {}
        self._ends: list[tuple[Signal, Pipeline, range]] = []
        """Each is high if a token in those stages is its invocation's last."""
        self.latest: dict[Node, Value] = {}
        """For each value that is pushed into a FIFO, the slot that keeps it."""
        for cluster in body.clusters:
            for node in [*cluster.nodes, *(cluster.sim_only if shared.monitors else ())]:
                if isinstance(node, Feedback):
                    self._add(node, cluster)

    def _add(self, feedback: Feedback, cluster: Cluster) -> None:
        early = cluster.early_reads(feedback)
        fifo = FeedbackFifo(
            feedback.slots[0].width,
            len(feedback.slots),
            early,
            [*map(feedback.power_up, feedback.slots)],
        )
        name = self._shared.name(f"{feedback.name or 'carried'}_feedback", feedback)
        self._m.submodules[name] = fifo
        self._fifos[feedback] = fifo
        for k, slot in enumerate(feedback.slots):
            self._slots[slot] = feedback, k
            self.latest[slot.next] = fifo.slots[k]
            if feedback.restart in ("start", "last"):
                self._m.d.comb += fifo.initial[k].eq(self._invariant(slot.init))

    def lend(self, cluster: Cluster, pipe: Pipeline) -> None:
        """Lets the slots serve as the pipeline's registers."""
        for node, (stage, slot) in cluster.pushes().items():
            feedback, k = self._slots[slot]
            pipe.slots[node] = stage, self._fifos[feedback].slots[k]

    def read(self, slot: Carried, cluster: Cluster, pipe: Pipeline) -> None:
        feedback, k = self._slots[slot]
        fifo, stage = self._fifos[feedback], cluster.stage[slot]
        value = fifo.taps[k]
        if value is not fifo.slots[k]:
            self._m.d.comb += fifo.pop[k].eq(pipe.moves(stage))
            if feedback.restart == "last":  # the tokens ahead may be the invocation's before
                ends = self._shared.signal(self._last, "_ahead")
                self._ends.append((ends, pipe, range(stage + 1, cluster.stage[feedback] + 1)))
                value = Mux(ends, self._invariant(slot.init), value)
        if feedback.restart == "first":
            value = Mux(self._first(pipe, stage), pipe.value(slot.init, stage), value)
        signal = self._shared.signal(slot)
        self._m.d.comb += signal.eq(value)
        pipe.define(slot, stage, signal)

    def _first(self, pipe: Pipeline, stage: int) -> Signal:
        """High if the token in the stage is its invocation's first."""
        if (pipe, stage) not in self._firsts:
            self._firsts[pipe, stage] = Signal(init=1, name=f"{pipe.name}_first{stage}")
        return self._firsts[pipe, stage]

    def write(self, feedback: Feedback, cluster: Cluster, pipe: Pipeline) -> None:
        fifo, stage = self._fifos[feedback], cluster.stage[feedback]
        moves = pipe.moves(stage)
        self._m.d.comb += [fifo.i.eq(pipe.value(feedback.args[0], stage)), fifo.push.eq(moves)]
        if feedback.restart == "start":
            self._m.d.comb += fifo.restart.eq(self._loads(feedback))
        elif feedback.restart == "last":
            ends = moves & pipe.value(self._last, stage)
            self._m.d.comb += fifo.restart.eq(self._shared.core.start | ends)

    def finish(self) -> None:
        for ends, pipe, stages in self._ends:
            lasts = Cat(pipe.valid[s] & pipe.value(self._last, s) for s in stages)
            self._m.d.comb += ends.eq(lasts.any())
        for (pipe, stage), first in self._firsts.items():
            moves, last = pipe.moves(stage), pipe.value(self._last, stage)
            with self._m.If(moves):
                self._m.d.sync += first.eq(last)
