"""What stands between a memory's port and LiteDRAM's native port."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import TAG, bank_of, ram_port
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.stream.parts import fires
from clhls.rtl_templates.stream.queue import Queue

_MOST_IN_FLIGHT = 32


def native_port(address_bits: int, data_bits: int) -> wiring.Signature:
    """The controller takes a write's data when it wants it, whether or not that is valid."""
    command = data.StructLayout({"we": 1, "addr": address_bits})
    written = data.StructLayout({"data": data_bits, "we": data_bits // 8})
    return wiring.Signature(
        {
            "cmd": Out(stream.Signature(command)),
            "wdata": Out(stream.Signature(written)),
            "rdata": In(stream.Signature(data_bits, always_ready=True)),
        }
    )


class NativeAdapter(wiring.Component):
    """Keeps each write's data until the controller takes it, and each tag until its response.

    A write is answered `write_lag` cycles after that, as late as a read would be, which keeps the
    responses in order. Commands and responses each pass one register.
    """

    def __init__(self, chip: SdramChip, write_lag: int) -> None:
        self._chip, self._write_lag = chip, write_lag
        port = ram_port(chip.address_bits, chip.word_bits)
        native = native_port(chip.word_address_bits, chip.word_bits)
        super().__init__({"port": In(port), "native": Out(native)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        chip, native = self._chip, self.native
        command, response = self.port.command, self.port.response
        written = native.wdata.payload.shape().size
        m.submodules.tags = tags = Queue(TAG.size, _MOST_IN_FLIGHT, "lutram")
        m.submodules.words = words = Queue(written, _MOST_IN_FLIGHT, "lutram", guarded=False)
        m.submodules.places = places = Queue(native.cmd.payload.shape().size, 2)
        address, low = command.p.address, chip.row_word_bits
        place = Cat(address[:low], bank_of(address, chip), address[low + chip.bank_bits :])
        m.d.comb += [
            command.ready.eq(tags.i.ready & places.i.ready),
            tags.i.valid.eq(fires(command)),
            tags.i.payload.eq(command.p.tag),
            places.i.valid.eq(fires(command)),
            places.i.payload.eq(Cat(command.p.tag.write, place)),
            words.i.valid.eq(fires(command) & command.p.tag.write),
            words.i.payload.eq(Cat(command.p.data, command.p.mask)),
        ]
        for queue, port in ((places, native.cmd), (words, native.wdata)):
            m.d.comb += [port.valid.eq(queue.o.valid), port.payload.eq(queue.o.payload)]
            m.d.comb += queue.o.ready.eq(port.ready)

        stored, found = Signal(self._write_lag), Signal(chip.word_bits, reset_less=True)
        m.d.sync += [stored.eq(Cat(native.wdata.ready, stored)), found.eq(native.rdata.payload)]
        m.d.sync += response.valid.eq(native.rdata.valid | stored[-1])
        m.d.comb += [response.p.tag.eq(tags.o.payload), tags.o.ready.eq(response.valid)]
        m.d.comb += response.p.data.eq(found)
        return m


class ReadModifyWrite(wiring.Component):
    """For a DRAM whose mask pins are not wired: reads a word before only part of it is written.

    Nothing passes while it waits for that word. Commands and responses pass combinationally.
    """

    def __init__(self, address_bits: int, data_bits: int) -> None:
        port = ram_port(address_bits, data_bits)
        super().__init__({"port": In(port), "ram": Out(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        asked, passed, response = self.port.command, self.ram.command, self.ram.response
        in_flight = Signal(range(_MOST_IN_FLIGHT + 1))
        waiting, has_old = Signal(), Signal()
        old = Signal.like(asked.p.data, reset_less=True)
        must_read = asked.p.tag.write & ~asked.p.mask.all() & ~has_old
        is_old = waiting & response.valid & (in_flight == 1)
        m.d.sync += in_flight.eq(in_flight + fires(passed) - response.valid)
        with m.If(fires(passed)):
            m.d.sync += [waiting.eq(must_read), has_old.eq(0)]
        with m.If(is_old):
            m.d.sync += [waiting.eq(0), has_old.eq(1), old.eq(response.p.data)]
        lanes = enumerate(asked.p.mask)
        merged = (Mux(on, asked.p.data.word_select(k, 8), old.word_select(k, 8)) for k, on in lanes)
        m.d.comb += [
            passed.valid.eq(asked.valid & ~waiting),
            passed.payload.eq(asked.payload),
            passed.p.tag.write.eq(asked.p.tag.write & ~must_read),
            passed.p.data.eq(Cat(merged)),
            passed.p.mask.eq(-1),
            asked.ready.eq(passed.ready & ~waiting & ~must_read),
            self.port.response.valid.eq(response.valid & ~is_old),
            self.port.response.payload.eq(response.payload),
        ]
        return m
