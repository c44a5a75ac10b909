"""Global memory inside the FPGA. Both kinds take an access every cycle."""

from __future__ import annotations

from amaranth import ClockSignal, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In

from clhls.rtl_templates.ram_port import WORD_BYTES, ram_port


class _ChipRam(wiring.Component):
    def __init__(self, address_bits: int) -> None:
        super().__init__({"port": In(ram_port(address_bits))})

    def _respond(self, m: Module, data: Value, *, latency_cycles: int) -> None:
        """`data` is valid a cycle after its command."""
        command, response = self.port.command, self.port.response
        m.d.comb += command.ready.eq(1)
        valid, tag = command.valid, command.p.tag
        for cycle in range(latency_cycles):
            later_valid, later_tag = Signal(), Signal.like(tag, reset_less=True)
            m.d.sync += [later_valid.eq(valid), later_tag.eq(tag)]
            valid, tag = later_valid, later_tag
            if cycle > 0:
                later_data = Signal(32, reset_less=True)
                m.d.sync += later_data.eq(data)
                data = later_data
        m.d.comb += [response.valid.eq(valid), response.p.tag.eq(tag), response.p.data.eq(data)]


class BlockRamMemory(_ChipRam):
    """Answers after 2 cycles: a block RAM's data comes late, so it is registered at once."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command = self.port.command
        # A lane of its own for each byte lets a large memory use deep, narrow blocks,
        # which need no multiplexer after them.
        data = Signal(32)
        for lane in range(WORD_BYTES):
            m.submodules[f"lane{lane}"] = ram = memory.Memory(
                shape=8, depth=1 << len(command.p.address), init=[], attrs={"no_rw_check": 1}
            )
            write, read = ram.write_port(), ram.read_port()
            m.d.comb += [
                write.addr.eq(command.p.address),
                write.data.eq(command.p.data.word_select(lane, 8)),
                write.en.eq(command.valid & command.p.tag.write & command.p.mask[lane]),
                read.addr.eq(command.p.address),
                data.word_select(lane, 8).eq(read.data),
            ]
        self._respond(m, data, latency_cycles=2)
        return m


class SpramMemory(_ChipRam):
    """The 128 KB of an iCE40 UltraPlus, as two banks of two 16-bit RAMs. Answers after 2 cycles."""

    def __init__(self) -> None:
        super().__init__(address_bits=17)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command = self.port.command
        address, bank = command.p.address[:-1], command.p.address[-1]
        outputs = [Signal(32, name=f"bank{index}") for index in range(2)]
        for index, output in enumerate(outputs):
            for half in range(2):
                low, high = command.p.mask.word_select(half, 2)
                m.submodules[f"spram{index}_{half}"] = Instance(
                    "SB_SPRAM256KA",
                    i_CLOCK=ClockSignal(),
                    i_ADDRESS=address,
                    i_DATAIN=command.p.data.word_select(half, 16),
                    i_MASKWREN=Mux(low, 0b0011, 0) | Mux(high, 0b1100, 0),
                    i_WREN=command.valid & command.p.tag.write & (bank == index),
                    i_CHIPSELECT=Const(1),
                    i_STANDBY=Const(0),
                    i_SLEEP=Const(0),
                    i_POWEROFF=Const(1),  # active low
                    o_DATAOUT=output.word_select(half, 16),
                )
        read_bank = Signal(reset_less=True)
        m.d.sync += read_bank.eq(bank)
        self._respond(m, Mux(read_bank, outputs[1], outputs[0]), latency_cycles=2)
        return m
