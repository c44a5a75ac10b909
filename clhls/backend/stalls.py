"""Logic that says, in each cycle, why a body takes no token. It only observes.

The search starts at the first cluster and follows back pressure down the body, to the first
cluster that holds a token for a reason of its own. So a wait that the queues hide counts for
nothing: a loop with II=6 always has a load under way, and is not limited by it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from amaranth import Const, Module, Mux, Signal, Value

from clhls.backend.core import Probes
from clhls.ir.kinds import is_cached
from clhls.ir.nodes import Node, Store
from clhls.plan.design import Body, Cluster, Interlock, Order

_CODE_BITS = 16


@dataclass(frozen=True)
class Hold:
    kind: Literal["passing", "outside", "answer", "port", "acknowledgement", "entry", "turns"]
    """Tokens are merely on their way; what follows the body has no room; a variable-latency
    operation has not answered; a store or a channel call cannot be made; a store is not done; the
    cluster's II, an order or an interlock; two calls on one channel."""
    subject: Node | Order | Interlock | Cluster | None = None


PASSING, OUTSIDE = Hold("passing"), Hold("outside")


class HoldFinder:
    """`code` is an index into `holds`. It means nothing in a cycle in which a token enters."""

    def __init__(self, m: Module, probes: Probes, body: Body, answered: Value) -> None:
        """`answered` is high while the body is done, and what follows has yet to take note."""
        self._m, self._probes, self._body = m, probes, body
        self.holds = {PASSING: 0}
        beyond: Value = Const(0, _CODE_BITS)
        for index in reversed(range(len(body.clusters))):
            beyond = self._cluster(index, beyond)
        self.code = self._first([(beyond != 0, beyond), (answered, self._code(OUTSIDE))])

    def _code(self, hold: Hold) -> Value:
        return Const(self.holds.setdefault(hold, len(self.holds)), _CODE_BITS)

    def _unanswered(self, operation: Node) -> Value:
        code = self._code(Hold("answer", operation))
        for store, waiting in self._probes.awaited.get(operation, ()):
            code = Mux(waiting, self._code(Hold("acknowledgement", store)), code)
        return code

    def _first(self, cases: list[tuple[Value, Value]]) -> Signal:
        code = Signal(_CODE_BITS, name="hold")
        for condition, value in reversed(cases):
            with self._m.If(condition):
                self._m.d.comb += code.eq(value)
        return code

    def _cluster(self, index: int, beyond: Value) -> Signal:
        probe = self._probes.clusters[self._body.clusters[index]]
        moves = probe.valid[0] & probe.go
        # Room that a token frees reaches the front a cycle or more later. So the cycle in which it
        # moves goes to what held it last.
        latest = Signal(_CODE_BITS, name="latest_hold")
        cases = [(moves & (latest != 0), latest), (moves, beyond)]
        cases += self._blocked(index, beyond)
        cases += [(probe.offers[0] & held, code) for held, code in self._kept_out(index, beyond)]
        code = self._first([*cases, (Const(1), beyond)])
        with self._m.If(~probe.offers[0]):
            self._m.d.sync += latest.eq(0)
        with self._m.Elif(~moves):
            self._m.d.sync += latest.eq(code)
        return code

    def _blocked(self, index: int, beyond: Value) -> Iterator[tuple[Value, Value]]:
        """Why the whole cluster stands still, or a channel read keeps a token out."""
        cluster = self._body.clusters[index]
        for access, waits in self._probes.waits:
            if access in cluster.stage:
                yield waits, self._code(Hold("port", access))
        for reason, ready in self._probes.clusters[cluster].room:
            if isinstance(reason, Store) or (isinstance(reason, Node) and is_cached(reason)):
                yield ~ready, self._code(Hold("port", reason))
            elif isinstance(reason, Node):  # a load unit is also full when no one takes its answers
                yield ~ready & (beyond != 0), beyond
                yield ~ready, self._unanswered(reason)
            elif reason == "queue":
                yield ~ready, self._code(OUTSIDE) if cluster.link is None else beyond
            else:
                yield ~ready, self._code(Hold("turns", cluster))

    def _kept_out(self, index: int, beyond: Value) -> Iterator[tuple[Value, Value]]:
        """Why a token that has come to the cluster does not enter."""
        cluster = self._body.clusters[index]
        probe = self._probes.clusters[cluster]
        started = self._body.clusters[index - 1].variable_latency if index else []
        # Until its interval is over, it would not enter even if all had answered.
        for passes in (passes for reason, passes in probe.entry if reason == "interval"):
            yield ~passes, self._code(Hold("entry", cluster))
        for operation, answered in zip(started, probe.offers[1:], strict=True):
            yield ~answered, self._unanswered(operation)
        for reason, passes in probe.entry:
            if isinstance(reason, Order) and not isinstance(reason.source, Store):
                yield ~passes & (beyond != 0), beyond  # whatever delays the token that is awaited
            if isinstance(reason, Order | Interlock):
                yield ~passes, self._code(Hold("entry", reason))
            elif isinstance(reason, Node):
                yield ~passes, self._code(Hold("acknowledgement", reason))
            elif reason == "queue":
                yield ~passes, beyond
            elif reason == "turns":
                yield ~passes, self._code(Hold("turns", cluster))
