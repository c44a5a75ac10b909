"""The controller of a loop whose invocations interleave."""

from __future__ import annotations

from functools import partial

from amaranth import Cat, Module, Mux, Signal, Value

from clhls.backend.body import BodyBuilder, BuildLoop, InnerLoop
from clhls.backend.links import Lane, Offer, unpack
from clhls.backend.pipeline import Invariant, Pipeline
from clhls.backend.shared import Shared
from clhls.ir.nodes import Carried, Node, Result
from clhls.plan.design import Cluster, Feedback, Link, LoopPlan
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.queue import Queue
from clhls.rtl_templates.stream.reorder import ReorderBuffer
from clhls.rtl_templates.stream.ring import Ring


def build_ring(
    m: Module, shared: Shared, plan: LoopPlan, invariant: Invariant, build_loop: BuildLoop
) -> InnerLoop:
    body = BodyBuilder(m, shared, plan.body, invariant, build_loop)
    return _RingBuilder(m, shared, plan, invariant, body).build()


class _RingBuilder:
    def __init__(
        self, m: Module, shared: Shared, plan: LoopPlan, outer: Invariant, body: BodyBuilder
    ) -> None:
        assert plan.head is not None and plan.back_edge is not None
        self._m, self._shared, self._plan, self._outer, self._body = m, shared, plan, outer, body
        self._request = self._lane(plan.request, "request")
        self._head = self._lane(plan.head, "head")
        self._back_edge = self._lane(plan.back_edge, "back_edge")
        m.submodules.ring = self._ring = Ring(plan.interleaving, in_step=plan.tag is None)
        self._fresh = dict(self._request.offer.values)
        """What a new invocation brings."""

    def build(self) -> InnerLoop:
        plan, body, ring = self._plan, self._body, self._ring
        response = None if plan.tag else self._lane(plan.response, "response")
        trailing = _TrailingValues(self._m, self._shared, plan)
        # The back edge has room for every token, and a reorder buffer for every result.
        body.build(self._head.offer, response if plan.turn else None, trailing)
        for index, (cluster, pipe) in enumerate(zip(plan.body.clusters, body.pipes, strict=True)):
            if plan.spacing(cluster):
                body.admit_if(index, "recurrence", trailing.is_due(cluster, pipe))
        self._turn()
        results = self._in_order(response) if response else self._reordered()
        body.finish()

        request, back = self._request.offer, self._back_edge.offer
        self._m.d.comb += [
            ring.returned.eq(back.valid),
            ring.finished.eq(self._returned(plan.last)),
            ring.body_ready.eq(self._head.ready),
            request.taken.eq(ring.admit),
            back.taken.eq(ring.repeat | ring.leave),
        ]
        self._head.push(ring.admit | ring.repeat, self._entering)
        return InnerLoop(self._request, results, {})

    def _lane(self, link: Link, name: str) -> Lane:
        return Lane(self._m, link, name, monitors=self._shared.monitors)

    def _turn(self) -> None:
        body, turn = self._plan.body, self._plan.turn
        index = body.index(turn) if turn else -1
        cluster, pipe = body.clusters[index], self._body.pipes[index]
        stage = cluster.stage[turn] if turn else cluster.stages - 1
        self._back_edge.push(pipe.moves(stage), partial(pipe.value, stage=stage))

    def _in_order(self, response: Lane) -> Offer:
        """The results come by the back edge, unless that starts too early for them."""
        body, ring, turn = self._body, self._ring, self._plan.turn
        self._m.d.comb += ring.offered.eq(self._request.offer.valid)
        self._m.d.comb += ring.exit_ready.eq(1 if turn else response.ready)
        if turn:
            response.push(body.leaves & body.at_exit(self._plan.last), body.result)
        else:
            response.push(ring.leave, self._returned_result)
        return response.offer

    def _reordered(self) -> Offer:
        plan, body, ring, link = self._plan, self._body, self._ring, self._plan.response
        assert plan.tag is not None
        results = [*link.values, *(link.sim_only if self._shared.monitors else ())]
        buffer = ReorderBuffer(sum(x.width for x in results), link.queue.depth, link.queue.storage)
        self._m.submodules.response = buffer
        self._m.d.comb += [
            ring.offered.eq(self._request.offer.valid & buffer.room),
            ring.exit_ready.eq(1),
            buffer.start.eq(ring.admit),
            buffer.write.eq(body.leaves),
            buffer.write_tag.eq(body.at_exit(plan.tag)),
            buffer.done.eq(body.at_exit(plan.last)),
            buffer.result.eq(Cat(map(body.result, results))),
        ]
        self._fresh[plan.tag] = buffer.tag
        return Offer(buffer.o.valid, buffer.o.ready, unpack(results, buffer.o.payload))

    def _returned(self, node: Node) -> Value:
        values = self._back_edge.offer.values
        return values[node] if node in values else self._outer(node)

    def _returned_result(self, result: Node) -> Value:
        assert isinstance(result, Result)
        return self._returned(result.value)

    def _offered(self, node: Node) -> Value:
        return self._fresh[node] if node in self._fresh else self._outer(node)

    def _entering(self, node: Node) -> Value:
        admit = self._ring.admit
        if isinstance(node, Carried) and node in self._plan.carried:
            return Mux(admit, self._offered(node.init), self._returned(node.next))
        if any(node is each.first for each in self._plan.trailing):
            return admit
        if node in self._back_edge.offer.values:
            return Mux(admit, self._offered(node), self._returned(node))
        return self._offered(node)  # only a first iteration looks at it


class _TrailingValues:
    """Tokens never overtake, so invocations come for their values in the order that they left."""

    def __init__(self, m: Module, shared: Shared, plan: LoopPlan) -> None:
        self._m, self._shared, self._plan = m, shared, plan
        self._feedbacks = {each.slots[0]: each for each in plan.trailing}
        self._queues: dict[Feedback, Queue] = {}

    def read(self, slot: Carried, cluster: Cluster, pipe: Pipeline) -> None:
        feedback, stage = self._feedbacks[slot], cluster.stage[slot]
        planned, signal = self._plan.trailing[feedback], self._shared.signal(slot)
        queue = Queue(planned.width, planned.depth, planned.storage, guarded=False)
        name = self._shared.name(f"{slot.name or 'carried'}_feedback", feedback)
        self._m.submodules[name] = self._queues[feedback] = queue
        first = pipe.value(feedback.first, stage)
        self._m.d.comb += queue.o.ready.eq(pipe.moves(stage) & ~first)
        self._m.d.comb += signal.eq(Mux(first, pipe.value(slot.init, stage), queue.o.payload))
        pipe.define(slot, stage, signal)

    def write(self, feedback: Feedback, cluster: Cluster, pipe: Pipeline) -> None:
        queue, stage = self._queues[feedback], cluster.stage[feedback]
        value, last = (pipe.value(arg, stage) for arg in feedback.args)
        self._m.d.comb += [queue.i.valid.eq(pipe.moves(stage) & ~last), queue.i.payload.eq(value)]

    def is_due(self, cluster: Cluster, pipe: Pipeline) -> Value:
        """Whether the token at the entry would find its values: it counts those far enough on."""
        m, plan, behind = self._m, self._plan, self._plan.spacing(cluster) - 1
        stage = min(behind, cluster.stages - 1)
        passes = pipe.moves(stage) & ~pipe.value(plan.last, stage)
        for _ in range(behind - stage):
            earlier, passes = passes, Signal(name=self._shared.name("passed"))
            m.d.sync += passes.eq(earlier)
        first = pipe.value(next(iter(plan.trailing)).first, 0)
        m.submodules[f"{pipe.name}_due"] = due = Tally(plan.interleaving)
        m.d.comb += [due.up.eq(passes), due.down.eq(pipe.moves(0) & ~first)]
        return first | ~due.empty
