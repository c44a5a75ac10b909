"""Puts the results of a ring's invocations back in the order in which those started."""

from __future__ import annotations

from amaranth import Cat, Module, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.stream.counters import Cycle, Tally
from clhls.rtl_templates.stream.queue import RAM_STYLES, Storage


def tag_bits(depth: int) -> int:
    return Cycle(depth + 1).bits


class ReorderBuffer(wiring.Component):
    """Has a word for each of `depth` invocations, from its start until its result is taken.

    While there is `room`, `start` gives the next invocation the `tag`. Every iteration then writes
    under that tag, the last with `done` and the result. First iterations must write in the order of
    their starts: that is how a word is known to be fresh, with one write port and nothing to clear.

    The reader runs ahead, a word a cycle. At a word that is not done it starts again from there.
    """

    def __init__(self, width: int, depth: int, storage: Storage) -> None:
        self._width, self._depth, self._style = width, depth, RAM_STYLES[storage]
        super().__init__(
            {
                "room": Out(1),
                "start": In(1),
                "tag": Out(tag_bits(depth)),
                "write": In(1),
                "write_tag": In(tag_bits(depth)),
                "done": In(1),
                "result": In(width),
                "o": Out(stream.Signature(width)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, cycle = Module(), Cycle(self._depth + 1)
        m.submodules.level = level = Tally(self._depth)
        m.submodules.ram = ram = memory.Memory(
            shape=1 + self._width,
            depth=1 << cycle.bits,
            init=[],
            attrs={"ram_style": self._style, "no_rw_check": 1},
        )
        write, read = ram.write_port(), ram.read_port()
        oldest, unwritten = Signal(cycle.bits), Signal(cycle.bits)
        taken, advance = self.o.valid & self.o.ready, ~self.o.valid | self.o.ready
        m.d.comb += [level.up.eq(self.start), level.down.eq(taken), self.room.eq(~level.full)]
        m.d.comb += [write.en.eq(self.write), write.addr.eq(self.write_tag)]
        m.d.comb += [write.data.eq(Cat(self.done, self.result)), read.en.eq(advance)]
        is_first = self.write & (self.write_tag == unwritten)
        for tag, steps in (self.tag, self.start), (oldest, taken), (unwritten, is_first):
            with m.If(steps):
                m.d.sync += tag.eq(cycle.after(tag))

        fetched, collided, missed = Signal(), Signal(), Signal()
        is_done, result = read.data[0] & ~collided, Signal(self._width, reset_less=True)
        with m.If(missed):
            m.d.sync += [read.addr.eq(oldest), fetched.eq(0), missed.eq(0)]
        with m.Elif(advance):
            m.d.sync += fetched.eq(read.addr != unwritten)
            m.d.sync += [self.o.valid.eq(fetched & is_done), missed.eq(fetched & ~is_done)]
            with m.If(read.addr != unwritten):
                m.d.sync += read.addr.eq(cycle.after(read.addr))
        with m.If(advance):
            m.d.sync += collided.eq(self.write & (self.write_tag == read.addr))
            m.d.sync += result.eq(read.data[1:])
        m.d.comb += self.o.payload.eq(result)
        return m
