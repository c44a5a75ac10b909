"""The port of a board's global memory, and the ways to it from AXI4 and from the host."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.bus.axi import PAGE_BYTES, axi4

WORD_BYTES = 4
PAGE_WORD_BITS = (PAGE_BYTES // WORD_BYTES - 1).bit_length()

TAG = data.StructLayout({"write": 1, "last": 1, "host": 1})
"""What a memory gives back with its response."""


def ram_port(address_bits: int, data_bits: int = 32) -> wiring.Signature:
    """Word accesses as their source sees them. Each is answered, in order and without a stall.

    `address_bits` is that of a byte address; the port carries word addresses.
    """
    word_address_bits = address_bits - exact_log2(data_bits // 8)
    command = {"tag": TAG, "address": word_address_bits, "data": data_bits, "mask": data_bits // 8}
    response = {"tag": TAG, "data": data_bits}
    return wiring.Signature(
        {
            "command": Out(stream.Signature(data.StructLayout(command))),
            "response": In(stream.Signature(data.StructLayout(response), always_ready=True)),
        }
    )


def bank_of(address: Value, chip: SdramChip) -> Value:
    """Of a word. Every group of the row's bits is XORed into the bank's.

    Buffers whose sizes are powers of two would otherwise always meet in one bank, and close
    each other's rows.
    """
    above = address[chip.row_word_bits :]
    return Cat(above[bit :: chip.bank_bits].xor() for bit in range(chip.bank_bits))


class BurstSplitter(wiring.Component):
    """Turns AXI4 bursts into word accesses: one a cycle, with no gap between bursts.

    Whole read and write bursts take turns. It serves our own interconnect, which has a burst's
    data at hand when it sends the address and is always ready for a response. A burst's first
    access leaves a cycle after its address; write data and responses pass combinationally.
    """

    def __init__(self, address_bits: int, data_bits: int = 32) -> None:
        ram = ram_port(address_bits, data_bits)
        super().__init__({"axi": In(axi4(data_bits=data_bits)), "ram": Out(ram)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        axi, command, response = self.axi, self.ram.command, self.ram.response
        active, writing = Signal(), Signal()
        last = Signal(reset_less=True)
        address = Signal.like(command.p.address, reset_less=True)
        remaining = Signal.like(axi.arlen, reset_less=True)
        low = exact_log2(len(axi.wstrb))
        in_page = address[: exact_log2(PAGE_BYTES) - low]

        step, free, write_next = Signal(), Signal(), Signal()
        m.d.comb += [
            command.valid.eq(active & (~writing | axi.wvalid)),
            command.p.tag.write.eq(writing),
            command.p.tag.last.eq(last),
            command.p.address.eq(address),
            command.p.data.eq(axi.wdata),
            command.p.mask.eq(axi.wstrb),
            axi.wready.eq(active & writing & command.ready),
            step.eq(command.valid & command.ready),
            free.eq(~active | step & last),
            write_next.eq(axi.awvalid & (~writing | ~axi.arvalid)),
            axi.awready.eq(free & write_next),
            axi.arready.eq(free & ~write_next),
        ]
        with m.If(free):
            m.d.sync += active.eq(axi.awvalid | axi.arvalid)
            m.d.sync += writing.eq(write_next)
        with m.If(~active | step):
            with m.If(~active | last):
                m.d.sync += address.eq(Mux(write_next, axi.awaddr[low:], axi.araddr[low:]))
                m.d.sync += remaining.eq(Mux(write_next, axi.awlen, axi.arlen))
                m.d.sync += last.eq(Mux(write_next, axi.awlen == 0, axi.arlen == 0))
            with m.Else():
                m.d.sync += in_page.eq(in_page + 1)
                m.d.sync += remaining.eq(remaining - 1)
                m.d.sync += last.eq(remaining == 1)

        tag = response.p.tag
        m.d.comb += [
            axi.rvalid.eq(response.valid & ~tag.write),
            axi.rdata.eq(response.p.data),
            axi.rlast.eq(tag.last),
            axi.bvalid.eq(response.valid & tag.write & tag.last),
        ]
        return m


class HostPriority(wiring.Component):
    """Lets the host's accesses in between any two of the kernels'.

    So the host waits for one access at most, and its link needs no buffer. A command takes one
    cycle, and `ready` passes combinationally; responses pass combinationally.
    """

    def __init__(self, address_bits: int, data_bits: int = 32) -> None:
        port = ram_port(address_bits, data_bits)
        super().__init__({"host": In(port), "kernels": In(port), "ram": Out(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        host, kernels, command = self.host.command, self.kernels.command, self.ram.command
        held = Signal.like(command.payload, reset_less=True)
        m.d.comb += [
            command.payload.eq(held),
            host.ready.eq(~command.valid | command.ready),
            kernels.ready.eq(host.ready & ~host.valid),
        ]
        with m.If(host.ready):
            m.d.sync += command.valid.eq(host.valid | kernels.valid)
            m.d.sync += held.eq(Mux(host.valid, host.payload, kernels.payload))
            m.d.sync += held.tag.host.eq(host.valid)

        response = self.ram.response
        for port, is_host in ((self.host, 1), (self.kernels, 0)):
            m.d.comb += port.response.payload.eq(response.payload)
            m.d.comb += port.response.valid.eq(response.valid & (response.p.tag.host == is_host))
        return m
