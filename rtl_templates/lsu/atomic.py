"""Atomic operations on global memory: the sites, and the engine that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from clhls.rtl_templates.bus.ports import AtomicPort, ReadPort, Words, WritePort
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.parts import choose, fires, mapped, new_stream, queued, registered
from clhls.rtl_templates.stream.queue import Queue, Room, Storage
from clhls.rtl_templates.stream.round_robin import RoundRobin

KINDS = ("add", "and", "or", "xor", "smin", "smax", "umin", "umax", "xchg", "cmpxchg")
MOST_IN_FLIGHT = 128
MOST_GROUP_BITS = 5


class AtomicUnit(wiring.Component):
    """One place in a kernel that updates a word of 32 or 64 bits. It answers with the old value.

    An answer leaves only when the new value is in memory. A disabled request is answered with old
    data. One request a cycle; `request.ready`, `response` and `idle` come from flip-flops.
    `answers` is the queue of old values. Another as deep, in `order` storage, tells which requests
    are enabled. A site that `polls` may be waiting for a plain store to its word.
    """

    def __init__(
        self,
        kind: str,
        address_bits: int,
        *,
        requests: Room,
        answers: Room,
        order: Storage,
        polls: bool = False,
        width: int = 32,
    ) -> None:
        if kind not in KINDS:
            raise ValueError(f"The kind must be one of {KINDS}, not {kind!r}")
        self._requests = requests
        self._answers = answers
        self._order = order
        request = {"address": address_bits, "operand": width, "compare": width, "enable": 1}
        super().__init__(
            {
                "request": In(stream.Signature(data.StructLayout(request))),
                "response": Out(stream.Signature(width)),
                "idle": Out(1, init=1),
                "acknowledged": Out(1),
                "bus": Out(AtomicPort(kind, address_bits, answers.depth, polls, width)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, sent = self.request.payload, self.bus.request
        compare = request.compare[: len(sent.payload.compare)]
        payload = Cat(request.enable, request.address[2:], request.operand, compare)
        entering = mapped(m, "entering", self.request, len(payload), payload)
        entered = queued(m, "requests", entering, self._requests)

        # No more answers can be on their way than `order` holds, so those always find room.
        depth = self._answers.depth
        m.submodules.order = order = Queue(1, depth, self._order)
        m.submodules.answers = answers = Queue(len(self.bus.old), *self._answers, guarded=False)
        m.submodules.unconfirmed = unconfirmed = Tally(depth)
        m.submodules.confirmed = confirmed = Tally(depth)
        enable = entered.payload[0]
        m.d.comb += [
            sent.valid.eq(entered.valid & enable & order.i.ready),
            sent.payload.eq(entered.payload[1:]),
            entered.ready.eq(order.i.ready & (~enable | sent.ready)),
            order.i.valid.eq(fires(entered)),
            order.i.payload.eq(enable),
            answers.i.valid.eq(self.bus.arrived),
            answers.i.payload.eq(self.bus.old),
            unconfirmed.up.eq(fires(sent)),
            unconfirmed.down.eq(self.bus.acknowledged),
            confirmed.up.eq(self.bus.acknowledged),
            confirmed.down.eq(answers.o.ready),
            self.acknowledged.eq(self.bus.acknowledged),
        ]
        m.d.sync += self.idle.eq(unconfirmed.empty & ~entered.valid & ~self.request.valid)

        advance, enabled = ~self.response.valid | self.response.ready, order.o.payload
        m.d.comb += order.o.ready.eq(advance & (~enabled | ~confirmed.empty))
        m.d.comb += answers.o.ready.eq(fires(order.o) & enabled)
        old = Signal(len(self.bus.old), reset_less=True)
        with m.If(advance):
            m.d.sync += self.response.valid.eq(fires(order.o))
        with m.If(answers.o.ready):
            m.d.sync += old.eq(answers.o.payload)
        m.d.comb += self.response.payload.eq(old)
        return m


class AtomicEngine(wiring.Component):
    """Carries out the requests of all `sites` in one order, each as a read and then a write.

    A request for the same word as the one before takes its value from that one, so a run on one
    word goes at one a cycle. Other words overlap too, at one in two cycles, but words are sorted
    into groups by their low address bits, and the second read in a group waits until all earlier
    writes have been acknowledged. Nothing is remembered once that is so.

    A site that polls always reads memory, and writes no byte if it has changed nothing. So it
    neither misses nor undoes a plain store that sets its flag or opens its lock.

    The engine's words are as wide as the widest site's. A narrower site works in their upper half,
    where sums and comparisons come out the same, and writes only its own bytes.
    """

    def __init__(
        self, sites: Sequence[Any], address_bits: int, room_for: Callable[[int, int], Room]
    ) -> None:
        self._sites = sites
        self._room_for = room_for
        self._depth = min(sum(site.signature.outstanding for site in sites), MOST_IN_FLIGHT)
        self._group_bits = min(ceil_log2(self._depth), MOST_GROUP_BITS)
        self._reads = min(self._depth, 1 << self._group_bits)
        self._width = max(len(site.old) for site in sites)
        self._is_mixed = any(len(site.old) < self._width for site in sites)
        size = self._width // 8
        super().__init__(
            {
                "reader": Out(ReadPort(Words(size, address_bits, outstanding=self._reads))),
                "writer": Out(WritePort(Words(size, address_bits, outstanding=self._depth))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.in_flight = in_flight = Tally(self._depth)
        m.d.comb += in_flight.down.eq(self.writer.acknowledged)
        started = self._start(m, self._take_turns(m), in_flight)
        width = len(Value.cast(started.payload))
        self._update(m, queued(m, "waiting", started, self._room_for(width, self._depth)))
        return m

    def _polls(self, request: Any) -> Value:
        return choose(request.site, [Const(site.signature.polls) for site in self._sites])

    def _is_half(self, request: Any) -> Value:
        return choose(request.site, [Const(len(site.old) < self._width) for site in self._sites])

    def _whole(self, word: Value) -> Value:
        """The number of the engine's word that holds a 32-bit one."""
        return word[self._width // 64 :]

    def _take_turns(self, m: Module) -> Any:
        requests = [site.request for site in self._sites]
        m.submodules.turns = turns = RoundRobin(len(requests))
        fields = {"word": choose(turns.index, [request.payload.word for request in requests])}
        for name in "operand", "compare":
            given = [request.payload[name] for request in requests]
            raised = [x.shift_left(self._width - len(x)) if len(x) else x for x in given]
            fields[name] = choose(turns.index, raised)
        fields["site"] = turns.index
        layout = data.StructLayout({name: len(value) for name, value in fields.items()})
        chosen = new_stream(layout, "chosen")
        m.d.comb += [
            turns.requests.eq(Cat(request.valid for request in requests)),
            turns.done.eq(chosen.ready),
            chosen.valid.eq(turns.chosen),
            chosen.payload.eq(Cat(fields.values())),
        ]
        for request, granted in zip(requests, turns.grant, strict=True):
            m.d.comb += request.ready.eq(granted & chosen.ready)
        return queued(m, "taken", chosen, Room(min(self._depth, 2)))

    def _start(self, m: Module, taken: Any, in_flight: Tally) -> Any:
        """Reads the word, unless it is `chained` to the request before."""
        place = Cat(taken.payload.word, self._is_half(taken.payload)[: self._is_mixed])
        last = Signal(len(place))
        same = Signal()
        clashes = Signal()
        next_up = registered(m, "next_up", taken, taken.payload.shape(), taken.payload)
        request = next_up.payload

        # A group is marked as its request enters `next_up`, and so the last one's mark must stay.
        groups = Signal(1 << self._group_bits)
        group, last_group = (self._whole(each)[: self._group_bits] for each in (place, last))
        marked = groups.bit_select(group, 1)
        with m.If(in_flight.empty):
            m.d.sync += groups.eq(Const(1, 1) << last_group)
        with m.If(fires(taken)):
            m.d.sync += [last.eq(place), same.eq((place == last) & ~self._polls(taken.payload))]
            m.d.sync += clashes.eq(Mux(in_flight.empty, group == last_group, marked))
            m.d.sync += marked.eq(1)

        layout = data.StructLayout({"request": request.shape(), "chained": 1})
        started = new_stream(layout, "started")
        chained = same & ~in_flight.empty
        may = started.ready & ~in_flight.full
        may_read = may & (in_flight.empty | ~clashes)
        m.d.comb += [
            self.reader.address.valid.eq(next_up.valid & ~chained & may_read),
            self.reader.address.payload.word.eq(self._whole(request.word)),
            next_up.ready.eq(Mux(chained, may, may_read & self.reader.address.ready)),
            started.valid.eq(fires(next_up)),
            started.payload.eq(Cat(request, chained)),
            in_flight.up.eq(started.valid),
        ]
        return started

    def _update(self, m: Module, waiting: Any) -> None:
        request = waiting.payload.request
        site_bits = len(request.site)
        fetched = Queue(self._width, *self._room_for(self._width, self._reads), guarded=False)
        owners = Queue(site_bits, *self._room_for(site_bits, self._depth), guarded=False)
        m.submodules.fetched, m.submodules.owners = fetched, owners
        m.d.comb += [
            fetched.i.valid.eq(self.reader.arrived),
            fetched.i.payload.eq(self.reader.data),
        ]

        # `value` is the word as the latest request left it, or as it was `loaded` for the next.
        value = Signal(self._width, reset_less=True)
        loaded = Signal()
        word = Signal.like(request.word, reset_less=True)
        write = self.writer.address
        known = waiting.payload.chained | loaded
        free = ~write.valid | write.ready
        changed, found = self._changed(m, value, waiting), fetched.o.payload
        m.d.comb += [
            waiting.ready.eq(free & known),
            fetched.o.ready.eq(free & waiting.valid & ~known),
            write.payload.word.eq(self._whole(word)),
            self.writer.data.eq(value),
            self.writer.strobe.eq(changed.replicate(self._width // 8)),
            owners.i.valid.eq(fires(waiting)),
            owners.i.payload.eq(request.site),
            owners.o.ready.eq(self.writer.acknowledged),
        ]
        if self._is_mixed:
            found = Mux(self._is_half(request), found.word_select(request.word[0], 32) << 32, found)
            was_half = Signal()
            with m.If(free):
                m.d.sync += was_half.eq(self._is_half(request))
            with m.If(was_half):
                m.d.comb += self.writer.data[:32].eq(value[32:])
                m.d.comb += self.writer.strobe.word_select(~word[0], 4).eq(0)
        with m.If(free):
            m.d.sync += [write.valid.eq(fires(waiting)), word.eq(request.word)]
        with m.If(fires(waiting) | fires(fetched.o)):
            m.d.sync += value.eq(Mux(known, self._result(m, value, request), found))
            m.d.sync += loaded.eq(~known)

        for index, site in enumerate(self._sites):
            m.d.comb += [
                site.old.eq(value[-len(site.old) :]),
                site.arrived.eq(fires(waiting) & (request.site == index)),
                site.acknowledged.eq(self.writer.acknowledged & (owners.o.payload == index)),
            ]

    def _changed(self, m: Module, value: Value, waiting: Any) -> Value:
        """Whether the write that is on offer has to reach memory."""
        if not any(site.signature.polls for site in self._sites):
            return Const(1)
        old, polled = Signal(self._width, reset_less=True), Signal()
        with m.If(fires(waiting)):
            m.d.sync += [old.eq(value), polled.eq(self._polls(waiting.payload.request))]
        return ~polled | (old != value)

    def _result(self, m: Module, old: Value, request: Any) -> Value:
        """The new value, for just the kinds that some site has."""
        operand = request.operand

        def any_of(*kinds: str) -> Value:
            flags = [Const(site.signature.kind in kinds) for site in self._sites]
            return choose(request.site, flags)

        # One comparator serves both: flipping the sign bits turns signed order into unsigned.
        flip = any_of("smin", "smax").shift_left(self._width - 1)
        less = Signal()
        m.d.comb += less.eq((operand ^ flip) < (old ^ flip))
        replaces = (
            any_of("xchg")
            | any_of("smin", "umin") & less
            | any_of("smax", "umax") & ~less
            | any_of("cmpxchg") & (old == request.compare)
        )
        result = Signal(self._width)
        m.d.comb += result.eq(Mux(replaces, operand, old))
        for kind, value in (("and", old & operand), ("or", old | operand), ("xor", old ^ operand)):
            with m.If(any_of(kind)):
                m.d.comb += result.eq(value)
        with m.If(any_of("add")):
            m.d.comb += result.eq(old + operand)
        return result
