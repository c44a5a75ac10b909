"""The channel calls of one cluster.

Blocking calls happen in program order, each as soon as those before it have. So a token frees and
fills the same slots before it waits as the sequential program would.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from clhls.backend.pipeline import Pipeline
from clhls.backend.shared import Shared
from clhls.ir.kinds import waits_to_read
from clhls.ir.nodes import ChannelAccess, ChannelRead, ChannelWrite, Node


class _Turns:
    """The calls that one token makes in one stage."""

    def __init__(self) -> None:
        self._calls: list[tuple[Any, Value, Value]] = []

    def add(self, end: Any, due: Value, able: Value) -> tuple[Value, Value]:
        """Gives whether it is the call's turn, and whether the call holds up those after it.

        The second leaves the turn out, so that the logic of many calls is a tree and no chain.
        """
        alone = ~Cat(earlier for other, earlier, _ in self._calls if other is end).any()
        turn = alone & ~Cat(blocks for _, _, blocks in self._calls).any()
        self._calls.append((end, due, blocks := due & ~(able & alone)))
        return turn, blocks


class ChannelCalls:
    def __init__(self, m: Module, shared: Shared, pipe: Pipeline, nodes: list[Node]) -> None:
        self._m, self._shared, self._pipe = m, shared, pipe
        self._reads, self._writes = _Turns(), _Turns()
        self._last_read = next(filter(waits_to_read, reversed(nodes)), None)
        self.at_entry = Signal(name=f"{pipe.name}_at_entry")
        """To be driven: a token waits to enter, for nothing but its reads."""
        self.entry: list[Value] = []
        self.room: list[Value] = []

    def read(self, read: ChannelRead, stage: int, pred: Value) -> Value:
        m, pipe, source = self._m, self._pipe, self._shared.channel(read)
        if not read.blocking:
            self._shared.call_channel(read, pipe.moves(stage) & pred)
            return Cat(source.payload, source.valid & pred)
        got, turn = self._flag(read, "got"), self._flag(read, "turn")
        due, there = pred & ~got, turn & source.valid
        in_turn, blocks = self._reads.add(source, due, source.valid)
        m.d.comb += turn.eq(in_turn)
        self.entry.append(~blocks)
        self._watch(read, self.at_entry & due & turn & ~source.valid)
        if read is self._last_read:
            m.d.comb += got.eq(0)
            self._shared.call_channel(read, pipe.moves(0) & pred)
            return source.payload
        # A later read may keep the token waiting, so this element is set aside.
        takes = self.at_entry & due & there
        self._shared.call_channel(read, takes)
        kept = self._shared.signal(read, "_kept", reset_less=True)
        m.d.sync += got.eq(~pipe.moves(0) & (got | takes))
        with m.If(~got):
            m.d.sync += kept.eq(source.payload)
        return Mux(got, kept, source.payload)

    def write(self, write: ChannelWrite, stage: int, pred: Value, data: Value) -> Value:
        """Gives whether the element goes in this cycle."""
        pipe, sink = self._pipe, self._shared.channel(write)
        if not write.blocking:
            self._shared.call_channel(write, pipe.moves(stage) & pred & sink.ready, data)
            return sink.ready & pred
        turn = self._flag(write, "turn")
        due, goes = pipe.once(stage, pred, turn & sink.ready, write.channel.name)
        in_turn, blocks = self._writes.add(sink, due, sink.ready)
        self._m.d.comb += turn.eq(in_turn)
        self.room.append(~blocks)
        self._shared.call_channel(write, goes, data)
        self._watch(write, due & turn & ~sink.ready)
        return goes

    def _flag(self, access: ChannelAccess, what: str) -> Signal:
        return Signal(name=self._shared.name(f"{access.channel.name}_{what}"))

    def _watch(self, access: ChannelAccess, waits: Value) -> None:
        if self._shared.monitors:
            signal = self._flag(access, "waits")
            self._m.d.comb += signal.eq(waits)
            self._shared.core.probes.waits.append((access, signal))
