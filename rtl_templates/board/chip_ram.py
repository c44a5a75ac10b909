"""Global memory inside the FPGA. Both kinds take an access every cycle."""

from __future__ import annotations

from functools import reduce
from operator import or_

from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In

from clhls.rtl_templates.board.ram_port import WORD_BYTES, ram_port

BANK_BYTES = 32 * 1024
_BANK_WORD_BITS = (BANK_BYTES // WORD_BYTES - 1).bit_length()
ANSWER_CYCLES = 2
BANKED_ANSWER_CYCLES = 4


class _ChipRam(wiring.Component):
    def __init__(self, address_bits: int) -> None:
        super().__init__({"port": In(ram_port(address_bits))})

    def _respond(
        self, m: Module, data: Value, *, latency_cycles: int, data_cycles: int = 1
    ) -> None:
        """`data` is valid `data_cycles` after its command."""
        command, response = self.port.command, self.port.response
        m.d.comb += command.ready.eq(1)
        valid, tag = command.valid, command.p.tag
        for cycle in range(latency_cycles):
            later_valid, later_tag = Signal(), Signal.like(tag, reset_less=True)
            m.d.sync += [later_valid.eq(valid), later_tag.eq(tag)]
            valid, tag = later_valid, later_tag
            if cycle >= data_cycles:
                later_data = Signal(32, reset_less=True)
                m.d.sync += later_data.eq(data)
                data = later_data
        m.d.comb += [response.valid.eq(valid), response.p.tag.eq(tag), response.p.data.eq(data)]


class TimedRam(_ChipRam):
    """Answers when the others do, but holds no data. It is for a simulator that keeps the data."""

    def __init__(self, address_bits: int, answer_cycles: int) -> None:
        self._answer_cycles = answer_cycles
        super().__init__(address_bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        cycles = self._answer_cycles
        self._respond(m, Const(0, 32), latency_cycles=cycles, data_cycles=cycles)
        return m


class BlockRamMemory(_ChipRam):
    """Answers after 2 cycles: a block RAM's data comes late, so it is registered at once.

    Over BANK_BYTES it lies all across the die. Each bank then has registers of its own on both
    sides, and the answer takes 4 cycles.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command = self.port.command
        mask = Mux(command.valid & command.p.tag.write, command.p.mask, 0)
        word, bank = command.p.address[:_BANK_WORD_BITS], command.p.address[_BANK_WORD_BITS:]
        if not len(bank):
            self._respond(
                m, _bank(m, "bank", word, command.p.data, mask), latency_cycles=ANSWER_CYCLES
            )
            return m

        def delayed(value: Value) -> Signal:
            later = Signal(len(value), reset_less=True)
            m.d.sync += later.eq(value)
            return later

        # A bank's registers are cleared when it is not meant, which keeps Yosys from merging
        # them with another bank's, and makes the choice among the answers an OR.
        answering, answers = delayed(delayed(bank)), []
        for index in range(1 << len(bank)):
            inputs = (delayed(Mux(bank == index, x, 0)) for x in (word, command.p.data, mask))
            answer = _bank(m, f"bank{index}", *inputs)
            answers.append(delayed(Mux(answering == index, answer, 0)))
        self._respond(m, reduce(or_, answers), latency_cycles=BANKED_ANSWER_CYCLES, data_cycles=3)
        return m


def _bank(m: Module, name: str, address: Value, data: Value, mask: Value) -> Value:
    """A lane for each byte lets it use deep, narrow blocks, which need no multiplexer."""
    lanes = []
    for lane in range(WORD_BYTES):
        m.submodules[f"{name}_lane{lane}"] = ram = memory.Memory(
            shape=8, depth=1 << len(address), init=[], attrs={"no_rw_check": 1}
        )
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [write.addr.eq(address), write.data.eq(data.word_select(lane, 8))]
        m.d.comb += [write.en.eq(mask[lane]), read.addr.eq(address)]
        lanes.append(read.data)
    return Cat(lanes)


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
        self._respond(m, Mux(read_bank, outputs[1], outputs[0]), latency_cycles=ANSWER_CYCLES)
        return m
