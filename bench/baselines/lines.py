"""Aligned streams of whole lines from and to the bus, a beat for each request.

Every counter starts again while `busy` is low, through its flip-flops' own reset.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Const, Module, Signal, Value
from amaranth.lib import memory
from amaranth.utils import exact_log2

from clhls.rtl_templates.stream.counters import Cycle, Tally

LATENCY_CYCLES = 40
"""Of the memory, in each direction."""
_LUTRAM_WORDS = 16
_LUT_COUNTER_BITS = 6
"""Up to here a counter is smaller without a carry chain, whose two ends take four LUTs."""


def counter(m: Module, busy: Value, step: Value, bits: int, first: int = 0) -> Signal:
    """A flip-flop's reset is free only if it gives the value that it has at power-up."""
    count = Signal(bits, init=first % (1 << bits), reset_less=True)
    toggled = count ^ Cat(count[:bit].all() for bit in range(bits))
    with m.If(~busy):
        m.d.sync += count.eq(first)
    with m.Elif(step):
        m.d.sync += count.eq(toggled if bits <= _LUT_COUNTER_BITS else count + 1)
    return count


def staged(m: Module, enable: Value, value: Value) -> Signal:
    """`value`, one enabled cycle later. Single bits are control, and have a reset."""
    register = Signal(len(value), reset_less=len(value) > 1)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register


class Requests:
    """Asks for lines 0 to `last` of each buffer in turn, in the cycles in which `room` is high."""

    def __init__(
        self, m: Module, axi: Any, busy: Value, buffers: Sequence[Value], last: Value, room: Value
    ) -> None:
        self.asked = axi.arvalid & axi.arready
        self.finished = Signal(reset_less=True)
        turn = counter(m, busy, self.asked, exact_log2(len(buffers)))
        at_last = Signal()
        line_asked = self.asked & turn.all()
        self.index = counter(m, busy, line_asked & ~at_last, len(last))
        m.d.sync += at_last.eq(self.index == last)
        if len(buffers) == 1:
            room &= ~staged(m, 1, self.asked)  # a cycle for `at_last` to follow the index
        m.d.sync += self.finished.eq(busy & (self.finished | line_asked & at_last))
        m.d.comb += axi.arvalid.eq(busy & ~self.finished & room)
        m.d.comb += axi.araddr.eq(_address(axi, Array(buffers)[turn], self.index))


class Reader:
    """Gives the lines of each buffer in turn, in parts, so that together they give an int a cycle.

    It moves only with `go`. Its last line is the one that holds element `n`, and so may be empty.
    """

    def __init__(
        self, m: Module, axi: Any, busy: Value, buffers: Sequence[Value], n: Value, go: Value
    ) -> None:
        line_bits = len(axi.rdata)
        bits = min(32 * len(buffers), line_bits)
        parts = line_bits // bits
        self.depth = max(_LUTRAM_WORDS, 1 << (LATENCY_CYCLES // parts).bit_length())
        in_block = self.depth > _LUTRAM_WORDS
        m.submodules.lines = ram = memory.Memory(
            shape=line_bits,
            depth=self.depth,
            init=[],
            attrs={"ram_style": "block" if in_block else "distributed", "no_rw_check": 1},
        )
        # A ring with a word to spare, so that the word at `tail` can be written in every cycle.
        cycle = Cycle(self.depth - 1)
        head, tail, reserved = (Signal(cycle.bits) for _ in range(3))
        room = (cycle.after(reserved) != head) & ~n[-1]
        last = n[exact_log2(line_bits // 32) : 30]
        self.requests = Requests(m, axi, busy, buffers, last, room)
        taken = Signal()
        m.d.comb += taken.eq(head != tail)
        part = counter(m, busy, taken & go, exact_log2(parts))
        steps = [self.requests.asked, axi.rvalid, taken & go & part.all()]
        for pointer, step in zip((reserved, tail, head), steps, strict=True):
            with m.If(step):
                m.d.sync += pointer.eq(cycle.after(pointer))

        write, read = ram.write_port(), ram.read_port(domain="sync" if in_block else "comb")
        m.d.comb += [write.addr.eq(tail), write.data.eq(axi.rdata), write.en.eq(1)]
        m.d.comb += read.addr.eq(head)
        if in_block:
            assert parts == 1, "a line in block RAM is taken whole"
            m.d.comb += read.en.eq(go)
            taken = staged(m, go, taken)
        self.valid = staged(m, go, taken)
        self.data = staged(m, go, read.data.word_select(part, bits))


class Writer:
    """Shifts parts into a line, and writes each line as it fills. A part is taken only with `go`.

    `index` is that of the latest full line, and -1 before the first.
    """

    def __init__(
        self,
        m: Module,
        axi: Any,
        busy: Value,
        buffer: Value,
        *,
        data: Value,
        valid: Value,
        go: Signal,
        index_bits: int,
    ) -> None:
        parts = len(axi.wdata) // len(data)
        part_bits = exact_log2(parts)
        shift = Signal()
        m.d.comb += shift.eq(valid & go)
        count = counter(m, busy, shift, part_bits + index_bits, first=-parts)
        self.index = count[part_bits:]
        line = Signal(len(axi.wdata), reset_less=True)
        with m.If(shift):
            m.d.sync += line.eq(Cat(line[len(data) :], data))
        m.d.comb += [axi.wdata.eq(line), axi.awaddr.eq(_address(axi, buffer, self.index))]

        fills = shift & count[:part_bits].all()
        m.d.sync += axi.awvalid.eq(fills | axi.awvalid & ~axi.awready)
        m.d.sync += axi.wvalid.eq(fills | axi.wvalid & ~axi.wready)
        lines = (LATENCY_CYCLES + 4) // max(len(line) // 32, 2) + 2
        m.submodules.unanswered = unanswered = Tally(lines)
        m.d.comb += [unanswered.up.eq(fills), unanswered.down.eq(axi.bvalid)]
        waits = axi.awvalid & ~axi.awready | axi.wvalid & ~axi.wready
        m.d.comb += go.eq(~waits & ~unanswered.full)
        self.idle = unanswered.empty


def write_ints(
    m: Module,
    axi: Any,
    busy: Value,
    buffer: Value,
    *,
    data: Value,
    valid: Value,
    go: Signal,
    reader: Reader,
    n: Value,
) -> Value:
    """Writes `n` ints, a line for each that `reader` reads. Gives whether all are in memory."""
    requests = reader.requests
    writer = Writer(
        m, axi, busy, buffer, data=data, valid=valid, go=go, index_bits=len(requests.index)
    )
    lag_bits = exact_log2(reader.depth) + 1
    last = Signal()
    m.d.comb += last.eq(requests.finished & (writer.index[:lag_bits] == requests.index[:lag_bits]))
    ints = len(axi.wdata) // 32
    left = n[: exact_log2(ints)]
    kept = (Const(-2 << place, ints).bit_select(left, 1) for place in range(ints))
    m.d.comb += axi.wstrb.eq(Cat((each | ~last).replicate(4) for each in kept))
    return n[-1] | last & writer.idle


def _address(axi: Any, buffer: Value, index: Value) -> Value:
    return buffer + Cat(Const(0, exact_log2(len(axi.wstrb))), index)
