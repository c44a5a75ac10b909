"""The one FIFO that all the hardware uses."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.stream.counters import Cycle, Tally

Storage = Literal["registers", "lutram", "bram", "counter", "chain"]

RAM_STYLES = {"registers": "logic", "lutram": "distributed", "bram": "block"}
"""The `ram_style` attribute that asks synthesis for each."""


class Room(NamedTuple):
    """The depth and storage of a queue whose width its owner knows best."""

    depth: int
    storage: Storage = "registers"


class Queue(wiring.Component):
    """Holds exactly `depth` tokens of `width` bits. A width of 0 makes it a counter.

    | storage   | latency | one token a cycle from depth |
    |-----------|---------|------------------------------|
    | registers | 1       | 2                            |
    | lutram    | 2       | 3                            |
    | bram      | 3       | 4                            |
    | counter   | 2       | 3                            |

    A counter holds one-bit tokens, if nothing follows a 1 until that has left. A chain is registers
    without multiplexers: a token falls through all of them, and two leave in three cycles.

    `i.ready`, `o.valid` and `o.payload` depend on no input. With `guarded=False` the producer
    promises never to offer a token that does not fit; `i.ready` is then always high, and a queue
    in RAM needs no count of its tokens. With `direct=True` a RAM's read port drives `o.payload`,
    for a consumer that has a register of its own. The latency is the same.
    """

    def __init__(
        self,
        width: int,
        depth: int,
        storage: Storage = "registers",
        *,
        guarded: bool = True,
        direct: bool = False,
    ) -> None:
        if width < 0:
            raise ValueError(f"The width must be at least 0, not {width}")
        if depth < 1:
            raise ValueError(f"The depth must be at least 1, not {depth}")
        if storage not in get_args(Storage):
            raise ValueError(f"The storage must be one of {get_args(Storage)}, not {storage!r}")
        if storage == "counter" and (width != 1 or depth < 2):
            raise ValueError(f"A counter holds 2 or more tokens of 1 bit, not {depth} of {width}")
        self._width = width
        self._depth = depth
        self.storage = storage
        self._guarded = guarded
        self._direct = direct
        super().__init__({"i": In(stream.Signature(width)), "o": Out(stream.Signature(width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        push = Signal()
        pop = Signal()
        full = Signal()
        m.d.comb += self.i.ready.eq(~full if self._guarded else 1)
        m.d.comb += push.eq(self.i.valid & self.i.ready)
        m.d.comb += pop.eq(self.o.valid & self.o.ready)

        if self._width and self.storage == "registers":
            self._registers(m, push, pop, full)
            return m
        if self.storage == "chain":
            self._chain(m, push, full)
            return m
        if self.storage == "counter":
            self._counter(m, push, full)
            return m
        if self._guarded or not self._width:
            m.submodules.level = level = Tally(self._depth)
            m.d.comb += [level.up.eq(push), level.down.eq(pop), full.eq(level.full)]
        if self._width:
            self._ram(m, push)
        else:
            m.d.comb += self.o.valid.eq(~level.empty)
        return m

    def _registers(self, m: Module, push: Signal, pop: Signal, full: Signal) -> None:
        """Slot 0 is the output. A free slot copies the input whether or not it is valid."""
        used = Signal(self._depth)
        slots = [Signal(self._width, name=f"slot{k}", reset_less=True) for k in range(self._depth)]
        with m.If(push ^ pop):
            m.d.sync += used.eq(Mux(pop, used[1:], Cat(1, used[:-1])))
        for k, slot in enumerate(slots[:-1]):
            with m.If(~used[k] | self.o.ready):
                m.d.sync += slot.eq(Mux(used[k + 1], slots[k + 1], self.i.payload))
        with m.If(~used[-1]):
            m.d.sync += slots[-1].eq(self.i.payload)
        m.d.comb += [self.o.valid.eq(used[0]), self.o.payload.eq(slots[0]), full.eq(used[-1])]

    def _chain(self, m: Module, push: Signal, full: Signal) -> None:
        """Slot 0 is the output, and `o.ready` reaches no other slot's enable."""
        used = Signal(self._depth)
        slots = [Signal(self._width, name=f"slot{k}", reset_less=True) for k in range(self._depth)]
        sources = zip([*used[1:], push], [*slots[1:], self.i.payload], strict=True)
        for k, (offered, source) in enumerate(sources):
            with m.If(~used[: k + 1].all() | (0 if k else self.o.ready)):
                m.d.sync += [used[k].eq(offered), slots[k].eq(source)]
            if k == 1:
                with m.Elif(self.o.ready):
                    m.d.sync += used[k].eq(0)
        m.d.comb += [self.o.valid.eq(used[0]), self.o.payload.eq(slots[0]), full.eq(used.all())]

    def _counter(self, m: Module, push: Signal, full: Signal) -> None:
        """The oldest token is in the output register, and the others are only counted."""
        m.submodules.level = level = Tally(self._depth - 1)
        marked = Signal()
        advance = ~self.o.valid | self.o.ready
        m.d.comb += [level.up.eq(push), level.down.eq(advance & ~level.empty), full.eq(level.full)]
        with m.If(push):
            m.d.sync += marked.eq(self.i.payload)
        with m.If(advance):
            m.d.sync += [self.o.valid.eq(~level.empty), self.o.payload.eq(marked & level.one)]

    def _ram(self, m: Module, push: Signal) -> None:
        """A ring with a word to spare, so the word at `tail` can be written in every cycle.

        In a direct queue, the register holds an address in place of a token. That token takes the
        spare word.
        """
        in_block = self.storage == "bram"
        # The output register holds a token, and so does the register inside a block RAM.
        cycle = Cycle(max(self._depth - in_block, 2))
        attrs = {"ram_style": RAM_STYLES[self.storage], "no_rw_check": 1}
        m.submodules.ram = ram = memory.Memory(
            shape=self._width, depth=1 << cycle.bits, init=[], attrs=attrs
        )
        write, read = ram.write_port(), ram.read_port(domain="sync" if in_block else "comb")
        head = Signal(cycle.bits)
        tail = Signal(cycle.bits)
        m.d.comb += [write.addr.eq(tail), write.data.eq(self.i.payload)]
        m.d.comb += write.en.eq(push if self._direct else 1)
        with m.If(push):
            m.d.sync += tail.eq(cycle.after(tail))

        stored = Signal()
        fetch = Signal()
        advance = Signal()
        m.d.comb += [stored.eq(head != tail), advance.eq(~self.o.valid | self.o.ready)]
        if in_block:
            fetched = Signal()
            m.d.comb += fetch.eq(~fetched | advance)
            m.d.comb += read.en.eq(advance if self._direct else fetch)
            with m.If(fetch):
                m.d.sync += fetched.eq(stored)
        else:
            fetched = stored
            m.d.comb += fetch.eq(advance)
        with m.If(fetch & stored):
            m.d.sync += head.eq(cycle.after(head))
        with m.If(advance):
            m.d.sync += self.o.valid.eq(fetched)

        oldest = Signal(cycle.bits if self._direct else self._width, reset_less=True)
        with m.If(fetch if self._direct else advance):
            m.d.sync += oldest.eq(head if self._direct else read.data)
        m.d.comb += read.addr.eq(oldest if self._direct else head)
        m.d.comb += self.o.payload.eq(read.data if self._direct else oldest)
