"""A store unit: elements in, writes out, in order. Here are the unit and its outermost parts.

The parts turn requests into *items*, cut those into *pieces* that each lie in one word, collect
the pieces into beats, and those into bursts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import Element, Words, WritePort
from clhls.rtl_templates.lsu.part import Fifo, Figures, Part, Stream, chain, room, through, total
from clhls.rtl_templates.lsu.walker import Loading, Walker
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.parts import (
    fires,
    join,
    mapped,
    mirrored,
    new_stream,
    queued,
    registered,
    stretched,
)
from clhls.rtl_templates.stream.queue import Queue


@dataclass(frozen=True)
class StoreWires:
    unit: Any
    """The `StoreUnit`, for its ports."""
    bus: Any
    starts: Signal = field(default_factory=lambda: Signal(name="starts"))
    """A request leaves the entrance."""
    may_start: Signal = field(default_factory=lambda: Signal(init=1, name="may_start"))
    uncounted: list[Value] = field(default_factory=list)
    """For each stage so far that a request passes before it is counted: it holds one."""
    unsent: list[Value] = field(default_factory=list)
    """For each later stage so far: it holds bytes that are to be written."""
    counts: list[Value] = field(default_factory=list)
    """How many requests have been counted, if any stage counts them."""

    places: list[Value] = field(default_factory=list)
    """The place in its word of the item that leaves the entrance, if a `Walker` knows it."""
    unsettled: list[Value] = field(default_factory=list)
    """For each stage so far: it cannot bear a restart."""

    def more(self) -> Value:
        """Whether anything may yet come to the stage that is being built."""
        return Cat(*self.uncounted, *self.unsent, ~self.unit.flush).any()


StorePart = Part[StoreWires]


def request_layout(element: Element, lanes: int) -> data.StructLayout:
    if lanes < 1 or element.size_bytes % lanes:
        raise ValueError(f"{element.size_bytes} bytes do not make {lanes} equal lanes")
    fields = {"address": element.address_bits, "data": 8 * element.size_bytes, "mask": lanes}
    return data.StructLayout(fields)


def item_layout(element: Element, grain_bytes: int) -> data.StructLayout:
    """An element, or a part of one that is `last` if it ends a request. A strobe covers a grain.

    `same` and `follows` are those of a `Walker`, if there is one.
    """
    size_bytes = element.granules * element.granule_bytes
    fields = {"granule": element.index_bits + element.place_bits, "data": 8 * size_bytes}
    fields |= {"strobe": size_bytes // grain_bytes, "last": 1, "same": 1, "follows": 1}
    return data.StructLayout(fields)


class StoreUnit(wiring.Component):
    """Writes the lanes of each request's data that its mask names.

    It takes one request a cycle, or one word a cycle of a longer element. `flush` asks for what is
    held back to be sent now. `idle` is low from the cycle after a request until all writes have
    been acknowledged. `retired` tells how many requests became complete in this cycle, in order.
    Both come from flip-flops. A sequential unit takes `restart` as a load's `Walk` does, but only
    while it is `settled`.
    """

    def __init__(
        self,
        element: Element,
        lanes: int,
        words: Words,
        parts: Sequence[StorePart],
        count_bits: int,
    ) -> None:
        self._parts = parts
        super().__init__(
            {
                "request": In(stream.Signature(request_layout(element, lanes))),
                "flush": In(1),
                "restart": In(1),
                "settled": Out(1),
                "idle": Out(1, init=1),
                "acknowledged": Out(1),
                "retired": Out(count_bits),
                "bus": Out(WritePort(words)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wires = StoreWires(self, self.bus)
        join(m, chain(m, self._parts, self.request, wires), self.bus.address)
        counts_blocks = self.bus.signature.words.counts_blocks
        m.d.comb += self.settled.eq(self.idle if counts_blocks else ~Cat(wires.unsettled).any())
        return m


@dataclass(frozen=True)
class StoreEntrance(StorePart):
    """Queues the requests, and makes items of them."""

    element: Element
    lanes: int
    queue: Fifo
    """At depth 1 it takes a request every other cycle, unless it `passes_stalls`."""
    passes_stalls: bool
    """The queue is a plain register, and `ready` is a LUT or two behind flip-flops."""
    walk_block_bits: int | None
    """If it is given, the access is sequential, and a `Walker` counts its addresses."""
    blanks: bool
    """An item that is not valid has no strobes, which saves a `Combiner`'s enables an input."""
    loading: Loading
    """That of the `Walker`."""
    word_bits: int
    """Those of a word's address that the `Walker` counts."""

    @property
    def figures(self) -> Figures:
        own = replace(through(self.queue), ends_stalls=not self.passes_stalls)
        if self.walk_block_bits is None:
            return own
        return own + Walker.figures(self.element.place_bits + self.word_bits, self.loading)

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        element = self.element
        aligned = i.payload.address[exact_log2(element.align_bytes) :]
        entered = self._enter(m, i, aligned if self.walk_block_bits is None else Const(0, 0))
        grain_bytes = element.grain_bytes(self.lanes)
        items = new_stream(item_layout(element, grain_bytes), "item")
        item, request = items.payload, entered.payload
        zeros = exact_log2(element.align_bytes // element.granule_bytes)
        lane_grains = element.size_bytes // self.lanes // grain_bytes
        m.d.comb += [
            items.valid.eq(entered.valid & wires.may_start),
            entered.ready.eq(items.ready & wires.may_start),
            item.granule.eq(request.address.shift_left(zeros)),
            item.data.eq(request.data),
            item.strobe.eq(stretched(request.mask, lane_grains)),
            item.last.eq(1),
            wires.starts.eq(fires(items)),
        ]
        wires.unsettled.append(entered.valid)
        wires.uncounted.append(entered.valid)
        if self.walk_block_bits is not None:
            m.submodules.walker = walker = Walker(
                element.place_bits + self.word_bits,
                place_bits=element.place_bits,
                block_bits=self.walk_block_bits,
                loading=self.loading,
            )
            m.d.comb += [walker.restart.eq(wires.unit.restart), walker.start.eq(aligned)]
            m.d.comb += walker.forget.eq(wires.unit.restart)
            m.d.comb += [walker.step.eq(wires.starts), walker.live.eq(request.mask.any())]
            m.d.comb += item.granule.eq(walker.at)
            m.d.comb += [item.same.eq(walker.same), item.follows.eq(walker.follows)]
            wires.places.append(walker.at[: element.place_bits])
        return items

    def _enter(self, m: Module, i: Stream, address: Value) -> Stream:
        request = i.payload
        mask = Mux(i.valid, request.mask, 0) if self.blanks else request.mask
        fields = {"address": address, "data": request.data, "mask": mask}
        layout = data.StructLayout({name: len(value) for name, value in fields.items()})
        if self.passes_stalls:
            return registered(m, "entered", i, layout, Cat(fields.values()))
        entering = mapped(m, "entering", i, layout, Cat(fields.values()))
        return queued(m, "requests", entering, room(self.queue))


@dataclass(frozen=True)
class StoreMirror(StorePart):
    """Shows memory to the `inner` parts from its other end, as a load's `Mirror` does."""

    element: Element
    inner: tuple[StorePart, ...]

    @property
    def figures(self) -> Figures:
        bits, data_bits = self.element.aligned_bits, 8 * self.element.size_bytes
        own = Figures(latency_cycles=1, luts=bits, ffs=bits, lone_ffs=data_bits)
        return own + total(self.inner)

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        words, item = wires.bus.signature.words, i.payload
        if words.burst_words > 1:
            raise ValueError(f"Bursts of {words.burst_words} words cannot run backwards")
        granule = self.element.mirror(item.granule)
        payload = Cat(granule, mirrored(item.data, 8), item.strobe[::-1], item.last)
        items = registered(m, "items", i, item.shape(), payload)
        wires.uncounted.append(items.valid)

        bus = WritePort(words).create(path=("mirrored",))
        m.d.comb += [
            wires.bus.data.eq(mirrored(bus.data, 8)),
            wires.bus.strobe.eq(bus.strobe[::-1]),
            bus.taken.eq(wires.bus.taken),
            bus.acknowledged.eq(wires.bus.acknowledged),
        ]
        bursts = chain(m, self.inner, items, replace(wires, bus=bus))
        return mapped(m, "burst", bursts, words.burst, ~bursts.payload.word)


@dataclass(frozen=True)
class Writer(StorePart):
    """Offers each burst to the bus, and keeps count of those that are yet to be acknowledged."""

    words: Words
    bus_cycles: int
    """From a burst's last word on the unit's port to its acknowledgement."""
    counts: Fifo | None
    """For a unit that reports `retired`: each burst's count of the requests that it completes.
    Fewer than `2**counts.width` requests are then in the unit at once."""

    @property
    def figures(self) -> Figures:
        bits = self.counts.width if self.counts else 0
        return Figures(
            latency_cycles=self.bus_cycles,
            luts=8 + 6 * bits,
            ffs=1 + 4 * bits,
            lone_ffs=3 * bits,
            queues=(self.counts,) if self.counts else (),
            tallies=(self.words.outstanding,),
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        unit, acknowledged = wires.unit, wires.bus.acknowledged
        m.submodules.unanswered = unanswered = Tally(self.words.outstanding)
        o = mapped(m, "burst", i, self.words.burst, i.payload.burst)
        m.d.comb += [
            o.valid.eq(i.valid & ~unanswered.full),
            i.ready.eq(o.ready & ~unanswered.full),
            unanswered.up.eq(fires(o)),
            unanswered.down.eq(acknowledged),
            unit.acknowledged.eq(acknowledged),
        ]
        quiet = unanswered.empty & ~Cat(wires.unsent).any()
        m.d.sync += unit.idle.eq(quiet & ~Cat(wires.uncounted).any() & ~unit.request.valid)
        if self.counts:
            m.submodules.counts = counts = Queue(
                self.counts.width, *room(self.counts), guarded=False
            )
            m.d.comb += [counts.i.valid.eq(fires(o)), counts.i.payload.eq(i.payload.count)]
            m.d.comb += counts.o.ready.eq(acknowledged)
            _retire(m, wires, counts.o.payload, quiet)
        return o


def _retire(m: Module, wires: StoreWires, complete: Value, quiet: Value) -> None:
    """`complete` counts the requests up to the end of the oldest burst in flight."""
    done, reported, started = (
        Signal(len(complete), name=name) for name in ("done", "reported", "started")
    )
    (seen,) = wires.counts
    with m.If(wires.bus.acknowledged | quiet):
        m.d.sync += done.eq(Mux(quiet, seen, complete))
    m.d.sync += [reported.eq(done), wires.unit.retired.eq(done - reported)]
    with m.If(wires.starts):
        m.d.sync += started.eq(started + 1)
    # The counts wrap, so they must stay less than a turn apart.
    inside = (started - done)[: len(complete)]
    m.d.sync += wires.may_start.eq(~(inside[1:].all() & (inside[0] | wires.starts)))
