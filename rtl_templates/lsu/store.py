"""A store unit: elements in, writes out, in order."""

from __future__ import annotations

import math
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import Element, Words, WritePort
from clhls.rtl_templates.lsu.bursts import Gatherer, neighbours
from clhls.rtl_templates.lsu.store_pieces import Cutter
from clhls.rtl_templates.lsu.walker import Walker
from clhls.rtl_templates.stream.counters import Tally, Timer
from clhls.rtl_templates.stream.parts import (
    fires,
    mapped,
    mirrored,
    new_stream,
    parts,
    queued,
    registered,
    stretched,
)
from clhls.rtl_templates.stream.queue import Queue, Room

WIDE_WORD_BYTES = 16


class StoreUnit(wiring.Component):
    """Writes the lanes of each request's data that its mask names.

    One request a cycle, or one word a cycle of a longer element. `request.ready`, `idle` and
    `retired` come from flip-flops. `flush` asks for what is held back to be sent now. `idle` is low
    from the cycle after a request until all writes have been acknowledged.

    Parameters
    ----------
    requests:
        The queue at the entrance. At depth 1 it takes a request every other cycle. With `None`, a
        plain register stands there, and `request.ready` is a LUT or two behind flip-flops.
    buffered:
        Whether a finished word waits for the bus in a register of its own.
    combine_cycles:
        How long a word waits for more of its bytes; 0 for not at all.
    beats, bursts, linger_cycles:
        If `words` allows bursts: the queue in which their words wait, the queue of finished bursts,
        and how long a burst waits for more words.
    count_bits:
        If not 0, `retired` tells how many requests became complete in this cycle, in order, and
        fewer than `2**count_bits` are in the unit at once.
    backwards:
        Whether to see memory in a mirror, so that falling addresses get the treatment that rising
        ones otherwise do. There can then be no bursts.
    sequential:
        As for `LoadUnit`. `restart` may come only while `settled` is high.
    """

    def __init__(
        self,
        element: Element,
        lanes: int,
        words: Words,
        *,
        requests: Room | None,
        buffered: bool = False,
        combine_cycles: int = 0,
        beats: Room | None = None,
        bursts: Room | None = None,
        linger_cycles: int = 0,
        count_bits: int = 0,
        counts: Room | None = None,
        backwards: bool = False,
        sequential: bool = False,
    ) -> None:
        if lanes < 1 or element.size_bytes % lanes:
            raise ValueError(f"{element.size_bytes} bytes do not make {lanes} equal lanes")
        if backwards and words.burst_words > 1:
            raise ValueError(f"Bursts of {words.burst_words} words cannot run backwards")
        self._element = element
        self._words = words
        self._requests = requests
        self._buffered = buffered
        self._combine_cycles = combine_cycles
        self._beats = beats
        self._bursts = bursts
        self._linger_cycles = linger_cycles
        self._count_bits = count_bits
        self._counts = counts
        self._backwards = backwards
        self._walker = None
        if sequential:
            self._walker = Walker(
                words.index_bits + element.place_bits,
                place_bits=element.place_bits,
                block_bits=exact_log2(words.burst_words),
            )
        # A piece that is not valid then has no strobes, which saves their enables an input.
        self._blanks = sequential and not count_bits and requests in (None, Room(2))
        self._lane_bytes = element.size_bytes // lanes
        grain_bytes = math.gcd(self._lane_bytes, element.granule_bytes)
        self._cutter = Cutter(element, grain_bytes, words.index_bits)
        request = {"address": words.address_bits, "data": 8 * element.size_bytes, "mask": lanes}
        super().__init__(
            {
                "request": In(stream.Signature(data.StructLayout(request))),
                "flush": In(1),
                "idle": Out(1, init=1),
                "acknowledged": Out(1),
                "bus": Out(WritePort(words)),
                **({"retired": Out(count_bits)} if count_bits else {}),
                **({"restart": In(1), "settled": Out(1)} if sequential else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        room = Signal(init=1)
        starts = Signal()
        items, front = self._enter(m, room, starts)
        pieces, cutting = self._cutter.cut(m, items)
        beats = self._compare(m, pieces)
        front += [*cutting, beats.valid]
        count = beats.payload.count
        more = Signal()
        m.d.comb += more.eq(Cat(front).any() | ~self.flush)

        # Each of these is high while a stage holds bytes that are to be written.
        holding = [beats.valid & beats.payload.live]
        if self._combine_cycles:
            beats = self._combine(m, beats, more)
            holding.append(beats.payload.live)
        else:
            beats = self._drop_dead(m, beats)
        if self._buffered:
            beats = self._buffer(m, beats)
            holding.append(beats.valid)
        if self._beats is None:
            bursts = self._send_singly(m, beats)
        else:
            bursts = self._send_bursts(m, beats, more | Cat(holding).any(), holding)

        m.submodules.unanswered = unanswered = Tally(self._words.outstanding)
        address = self.bus.address
        m.d.comb += [
            address.valid.eq(bursts.valid & ~unanswered.full),
            address.payload.eq(bursts.payload.burst),
            bursts.ready.eq(address.ready & ~unanswered.full),
            unanswered.up.eq(fires(address)),
            unanswered.down.eq(self.bus.acknowledged),
            self.acknowledged.eq(self.bus.acknowledged),
        ]
        if self._backwards:
            m.d.comb += address.payload.word.eq(~bursts.payload.burst.word)
        quiet = unanswered.empty & ~Cat(holding).any()
        m.d.sync += self.idle.eq(quiet & ~Cat(front).any() & ~self.request.valid)
        if self._count_bits:
            self._retire(m, starts, room, bursts.payload.count, count, quiet)
        return m

    def _enter(self, m: Module, room: Value, starts: Signal) -> tuple[Any, list[Value]]:
        """Lets requests in while there is `room`. Also gives the valid bit of each stage."""
        element, request, layout = self._element, self.request.payload, self._cutter.item
        aligned = request.address[exact_log2(element.align_bytes) :]
        address = Const(0, 0) if self._walker else aligned
        fields = {"address": len(address), "data": len(request.data), "mask": len(request.mask)}
        mask = request.mask
        if self._blanks:
            mask = Mux(self.request.valid, mask, 0)
        payload = Cat(address, request.data, mask)
        if self._requests is None:
            entered = registered(m, "entered", self.request, data.StructLayout(fields), payload)
        else:
            entering = mapped(m, "entering", self.request, data.StructLayout(fields), payload)
            entered = queued(m, "requests", entering, self._requests)

        items = new_stream(layout, "item")
        item, request, walker = items.payload, entered.payload, self._walker
        zeros = exact_log2(element.align_bytes // element.granule_bytes)
        m.d.comb += [
            items.valid.eq(entered.valid & room),
            entered.ready.eq(items.ready & room),
            item.granule.eq(walker.at if walker else request.address.shift_left(zeros)),
            item.data.eq(request.data),
            item.strobe.eq(stretched(request.mask, self._lane_bytes // self._cutter.grain_bytes)),
            item.last.eq(1),
            starts.eq(fires(items)),
        ]
        if walker:
            m.submodules.walker = walker
            m.d.comb += [walker.restart.eq(self.restart), self.settled.eq(~entered.valid)]
            m.d.comb += [walker.start.eq(aligned), walker.step.eq(starts)]
            m.d.comb += walker.live.eq(request.mask.any())
        if not self._backwards:
            return items, [entered.valid]
        payload = Cat(element.mirror(item.granule), mirrored(item.data, 8), item.strobe[::-1], 1)
        items = registered(m, "mirror", items, layout, payload)
        return items, [entered.valid, items.valid]

    def _compare(self, m: Module, pieces: Any) -> Any:
        """Notes how each piece lies to the live one before it, and `count`s the requests so far.

        Latency 1, or 0 if there is nothing to compare or to count.
        """
        piece = pieces.payload
        fields = {"word": len(piece.word), "data": len(piece.data), "strobe": len(piece.strobe)}
        fields |= {"live": 1, "same": 1, "follows": 1, "count": self._count_bits}
        layout = data.StructLayout(fields)
        content = Cat(piece.word, piece.data, piece.strobe, piece.live)
        flags = Cat(self._walker.same, self._walker.follows) if self._walker else None
        if not self._count_bits and (self._walker or not (self._combine_cycles or self._beats)):
            return mapped(m, "beat", pieces, layout, Cat(content, 0 if flags is None else flags))

        last = Signal(len(piece.word), reset_less=True)
        count = Signal(self._count_bits)
        with m.If(fires(pieces) & piece.live):
            m.d.sync += last.eq(piece.word)
        with m.If(fires(pieces)):
            m.d.sync += count.eq(count + piece.ends)
        if flags is None:
            flags = Cat(neighbours(m, piece.word, last, exact_log2(self._words.burst_words)))
        rest = Cat(content[len(last) :], flags)
        compared = registered(m, "compared", pieces, len(rest), rest)
        return mapped(m, "beat", compared, layout, Cat(last, compared.payload, count))

    def _drop_dead(self, m: Module, beats: Any) -> Any:
        live = mapped(m, "live", beats, beats.payload.shape(), beats.payload)
        m.d.comb += live.valid.eq(beats.valid & beats.payload.live)
        m.d.comb += beats.ready.eq(live.ready | ~beats.payload.live)
        return live

    def _combine(self, m: Module, beats: Any, more: Value) -> Any:
        """Collects the pieces of one word. The word on offer may grow until it is taken."""
        m.submodules.timer = timer = Timer(self._combine_cycles)
        combined = new_stream(beats.payload.shape(), "combined")
        piece = beats.payload
        # A flip-flop's set is free only if it powers up as 1. The strobes are cleared before use.
        strobes = {"strobe": (1 << len(piece.strobe)) - 1}
        word = Signal(beats.payload.shape(), init=strobes, reset_less=True)
        is_open = Signal()
        fresh = Signal()
        adds = Signal()
        elsewhere = piece.live & ~piece.same
        complete = beats.valid & elsewhere
        if self._walker and not self._count_bits:  # `same` is then known before the piece comes
            complete = elsewhere = ~piece.same
        m.d.comb += [
            combined.valid.eq(is_open & (complete | timer.expired | ~more)),
            combined.payload.eq(word),
            combined.payload.live.eq(is_open),
            beats.ready.eq(~is_open | ~elsewhere | combined.ready),
            fresh.eq(~is_open | fires(combined)),
            adds.eq(fires(beats) & piece.live),
            timer.restart.eq(fresh),
        ]
        with m.If(fresh):
            m.d.sync += [word.word.eq(piece.word), word.follows.eq(piece.follows)]
            m.d.sync += [is_open.eq(adds), word.strobe.eq(0)]
        with m.If(fires(beats)):
            m.d.sync += word.count.eq(piece.count)
        written = Signal.like(piece.strobe)
        m.d.comb += written.eq(Mux(beats.ready if self._blanks else adds, piece.strobe, 0))
        grain_bits = 8 * self._cutter.grain_bytes
        for k, grain in enumerate(parts(piece.data, grain_bits)):
            with m.If(written[k]):
                m.d.sync += [word.data.word_select(k, grain_bits).eq(grain), word.strobe[k].eq(1)]
        return combined

    def _buffer(self, m: Module, beats: Any) -> Any:
        """A stall of the bus must not have to reach all the enables of a wide word in its cycle."""
        if self._words.sparse or self._words.word_bytes >= WIDE_WORD_BYTES:
            return queued(m, "finished", beats, Room(1 if self._words.sparse else 2))
        return registered(m, "finished", beats, beats.payload.shape(), beats.payload)

    def _send_singly(self, m: Module, beats: Any) -> Any:
        beat = beats.payload
        self._drive(m, beat.data, beat.strobe)
        layout = data.StructLayout({"count": self._count_bits, "burst": self._words.burst})
        return mapped(m, "single", beats, layout, Cat(beat.count, beat.word))

    def _send_bursts(self, m: Module, beats: Any, more: Value, holding: list[Value]) -> Any:
        """A burst is offered only when all its words are queued, so it never stalls the bus."""
        assert self._beats is not None and self._bursts is not None
        beat = beats.payload
        strobe = beat.strobe if len(beat.strobe) > 1 else Const(0, 0)
        m.submodules.beats = waiting = Queue(len(beat.data) + len(strobe), *self._beats)
        m.submodules.gatherer = gatherer = Gatherer(self._words, self._linger_cycles)
        m.d.comb += [
            beats.ready.eq(waiting.i.ready & gatherer.i.ready),
            waiting.i.valid.eq(beats.valid & gatherer.i.ready),
            waiting.i.payload.eq(Cat(beat.data, strobe)),
            waiting.o.ready.eq(self.bus.taken),
            gatherer.i.valid.eq(beats.valid & waiting.i.ready),
            gatherer.i.payload.eq(Cat(beat.word, beat.follows)),
            gatherer.more.eq(more),
        ]
        stored = waiting.o.payload
        self._drive(m, stored[: len(beat.data)], stored[len(beat.data) :] if len(strobe) else 1)

        count = Signal(self._count_bits, reset_less=True)
        with m.If(fires(beats)):
            m.d.sync += count.eq(beat.count)
        layout = data.StructLayout({"count": self._count_bits, "burst": self._words.burst})
        closed = mapped(m, "closed", gatherer.o, layout, Cat(count, gatherer.o.payload))
        bursts = queued(m, "bursts", closed, self._bursts)
        holding += [gatherer.busy, bursts.valid]

        # The address can overtake the first word on its way through a block RAM, but no other.
        whole = mapped(m, "whole", bursts, layout, bursts.payload)
        m.d.comb += whole.valid.eq(bursts.valid & waiting.o.valid)
        m.d.comb += bursts.ready.eq(whole.ready & waiting.o.valid)
        return whole

    def _drive(self, m: Module, content: Value, strobe: Value | int) -> None:
        strobe = stretched(Value.cast(strobe), self._cutter.grain_bytes)
        m.d.comb += self.bus.data.eq(mirrored(content, 8) if self._backwards else content)
        m.d.comb += self.bus.strobe.eq(strobe[::-1] if self._backwards else strobe)

    def _retire(
        self, m: Module, starts: Value, room: Signal, sent: Value, seen: Value, quiet: Value
    ) -> None:
        """Each burst remembers the count of requests that are complete once it is acknowledged."""
        assert self._counts is not None
        m.submodules.counts = counts = Queue(self._count_bits, *self._counts, guarded=False)
        m.d.comb += [counts.i.valid.eq(fires(self.bus.address)), counts.i.payload.eq(sent)]
        m.d.comb += counts.o.ready.eq(self.bus.acknowledged)

        done = Signal(self._count_bits)
        reported = Signal(self._count_bits)
        started = Signal(self._count_bits)
        with m.If(self.bus.acknowledged | quiet):
            m.d.sync += done.eq(Mux(quiet, seen, counts.o.payload))
        m.d.sync += [reported.eq(done), self.retired.eq(done - reported)]
        with m.If(starts):
            m.d.sync += started.eq(started + 1)
        # The counts wrap, so they must stay less than a turn apart.
        inside = (started - done)[: self._count_bits]
        m.d.sync += room.eq(~(inside[1:].all() & (inside[0] | starts)))
