"""A body: its clusters, the units, loops and queues between them, and the orders across them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from amaranth import Cat, Module, Signal, Value

from clhls.backend.cluster import ClusterBuilder
from clhls.backend.core import Reason
from clhls.backend.links import Lane, Lookup, Offer
from clhls.backend.pipeline import Invariant, Pipeline
from clhls.backend.shared import Shared
from clhls.ir.nodes import DISTINCT, Carried, Loop, Node, Op, Result, Store
from clhls.plan.design import Body, Cluster, Feedback, LoopPlan, Order
from clhls.rtl_templates.stream.counters import Tally


@dataclass
class InnerLoop:
    """An inner loop, as the body round it sees it."""

    request: Lane
    response: Offer
    kept: dict[Node, Value]
    """Results that stay in the loop's own registers, until its next request comes."""


class Feedbacks(Protocol):
    """The FIFOs of the carried values that do not travel with the tokens."""

    def read(self, slot: Carried, cluster: Cluster, pipe: Pipeline) -> None: ...

    def write(self, feedback: Feedback, cluster: Cluster, pipe: Pipeline) -> None: ...


BuildLoop = Callable[[Module, Shared, LoopPlan, Invariant], InnerLoop]


class BodyBuilder:
    """After `build`, a controller may ask for more values. Then it must call `finish`."""

    def __init__(
        self, m: Module, shared: Shared, body: Body, invariant: Invariant, build_loop: BuildLoop
    ) -> None:
        self._m, self._shared, self._body = m, shared, body
        self._outer, self._build_loop = invariant, build_loop
        self._kept: dict[Node, Value] = {}
        self._builders: list[ClusterBuilder] = []
        self._offers: list[list[Value]] = []
        self.pipes = [
            Pipeline(
                m, shared, cluster, shared.name("cluster"), self._invariant, single=body.single
            )
            for cluster in body.clusters
        ]
        self.leaves = self.pipes[-1].moves(body.clusters[-1].stages - 1)
        """High when a token leaves the body."""

    def build(self, offer: Offer, beyond: Lane | None, carried: Feedbacks | None) -> None:
        """`beyond` is the queue after the body, if that can be full."""
        m, shared, offers = self._m, self._shared, [offer]
        for cluster, pipe in zip(self._body.clusters, self.pipes, strict=True):
            builder = ClusterBuilder(m, shared, cluster, pipe)
            self._builders.append(builder)
            self._offers.append([each.valid for each in offers])
            for each in offers:
                m.d.comb += each.taken.eq(pipe.moves(0))
                for node, value in each.values.items():
                    pipe.define(node, 0, value)
            nodes = [node for node in cluster.nodes if not isinstance(node, Loop)]
            for node in [*nodes, *(cluster.sim_only if shared.monitors else ())]:
                if carried and isinstance(node, Carried):
                    carried.read(node, cluster, pipe)
                elif carried and isinstance(node, Feedback):
                    carried.write(node, cluster, pipe)
                elif isinstance(node, Op) and node in cluster.bound:
                    shared.operators.use(m, node, cluster, pipe)
                else:
                    builder.node(node)
            last = cluster.stages - 1
            if cluster.link is not None:
                lane = Lane(m, cluster.link, f"{pipe.name}_queue", monitors=shared.monitors)
                self._send(lane, None if cluster.stall_free else builder, pipe, last)
                if cluster.stall_free:
                    builder.entry.append(("queue", self._reserves(lane, pipe)))
                offers = [
                    lane.offer,
                    *(self._start(x, builder, pipe, last) for x in cluster.variable_latency),
                ]
            elif beyond is not None:
                builder.needs(last, beyond.ready, beyond.depth)
            shared.moving += [pipe.moves(stage) for stage in dict.fromkeys((0, last))]
            shared.moving += [Cat(pipe.valid[1:]).any() & pipe.go] if last > 1 else []

    def admit_if(self, index: int, reason: Reason, condition: Value) -> None:
        """Keeps tokens out of a cluster while the condition is low."""
        self._builders[index].entry.append((reason, condition))

    def at_exit(self, node: Node) -> Value:
        return self.pipes[-1].value(node, self._body.clusters[-1].stages - 1)

    def result(self, result: Node) -> Value:
        """What one of the loop's results is, if the token at the exit is the last."""
        assert isinstance(result, Result)
        return self.at_exit(result.value)

    def strobe(self, bit: Node) -> Value:
        """High when a token for which the bit is 1 leaves the stage that makes it."""
        pipe = next((pipe for pipe in self.pipes if pipe.defines(bit)), self.pipes[0])
        stage = pipe.first_stage(bit)
        return pipe.moves(stage) & pipe.value(bit, stage)

    def held(self, node: Node) -> Value:
        """The value that the latest token had."""
        if node in self._kept:
            return self._kept[node]
        pipe = next((pipe for pipe in self.pipes if pipe.defines(node)), None)
        return pipe.held(node) if pipe else self._outer(node)

    def finish(self) -> None:
        for order in self._body.orders:
            self.admit_if(order.sink, order, self._permits(order))
        for cluster, builder, offers in zip(
            self._body.clusters, self._builders, self._offers, strict=True
        ):
            offered = Cat(offers).all()
            for store, aliased in cluster.drains.items():
                waived = self._shared.input(DISTINCT) if aliased else 0
                builder.entry.append((store, self._shared.units[store].idle | waived))
                self._shared.flushes[store].append(offered & ~waived if aliased else offered)
            builder.finish(offers)
        for pipe in self.pipes:
            pipe.finish()

    def _invariant(self, node: Node) -> Value:
        return self.held(node) if self._body.single else self._outer(node)

    def _send(self, lane: Lane, builder: ClusterBuilder | None, pipe: Pipeline, stage: int) -> None:
        lookup: Lookup = partial(pipe.value, stage=stage)
        lane.push(pipe.moves(stage), lookup)
        if builder and not self._body.single:  # a single token always finds room
            builder.needs(stage, lane.ready, lane.depth)

    def _reserves(self, lane: Lane, pipe: Pipeline) -> Value:
        """High while the queue has room for the tokens on their way to it, and one more."""
        self._m.submodules[f"{pipe.name}_reserved"] = reserved = Tally(lane.depth)
        self._m.d.comb += [reserved.up.eq(pipe.moves(0)), reserved.down.eq(lane.offer.taken)]
        return ~reserved.full

    def _start(self, node: Node, builder: ClusterBuilder, pipe: Pipeline, stage: int) -> Offer:
        if not isinstance(node, Loop):
            response = self._shared.units[node].response
            return Offer(response.valid, response.ready, {node: response.payload})
        inner = self._build_loop(self._m, self._shared, self._body.loops[node], self._invariant)
        self._send(inner.request, builder, pipe, stage)
        if self._shared.monitors:
            self._shared.core.probes.requests[node] = inner.request.offer.valid
        if self._body.single:  # or else they may show what the next token asks of the loop
            self._kept |= inner.kept
        return inner.response

    def _permits(self, order: Order) -> Value:
        """Counts the tokens that may yet enter the order's sink."""
        m, shared, source = self._m, self._shared, order.source
        if isinstance(source, Store):
            passed, most = shared.units[source].retired, order.distance + self._body.capacity
        else:
            stage = self._body.clusters[source // 2].stages - 1 if source % 2 else 0
            passed, most = self.pipes[source // 2].moves(stage), order.distance
        entered = self.pipes[order.sink].moves(0)
        if order.aliased:  # while the order is waived, it counts nothing
            entered, passed = (each & ~shared.input(DISTINCT) for each in (entered, passed))
        credits = Signal(range(most + 1), init=order.distance, name=shared.name("order_credits"))
        m.d.sync += credits.eq(credits + passed - entered)
        if isinstance(source, Store) and order.distance:
            shared.flushes[source].append(Cat(*self._offers[order.sink], credits == 0).all())
        return credits != 0
