"""A board's own memory controller, behind the AXI port of a simulated design.

The logic is that of the bitstream, so its timing is exact. Only the data is kept elsewhere: the
bench does each word access as the memory takes it, and supplies the word when it is answered.
"""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any

from amaranth import Elaboratable, Module, Signal, Value
from amaranth.lib import wiring

from clhls.backend.monitors import Monitored
from clhls.rtl_templates.board.chip_ram import TimedRam
from clhls.rtl_templates.board.ram_port import BurstSplitter, HostPriority
from clhls.rtl_templates.board.sdram import SdramController
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.stream.parts import fires
from clhls.target import OnChipMemory

_ADDRESS_BITS = 32
_COUNT_BITS = 64


def attach_board_memory(
    design: Monitored, memory: OnChipMemory | SdramChip, clock_mhz: float, *, profile: bool
) -> None:
    """Replaces the design's `m_axi` ports by the `ram` ports that `WordMemory` serves."""
    design.beside["memory"] = logic = _BoardMemory(memory, clock_mhz, profile=profile)
    for name, member in logic.splitter.axi.signature.members.items():
        signal, port = getattr(logic.splitter.axi, name), f"m_axi_{name}"
        if member.flow == wiring.In:
            logic.joins.append(signal.eq(design.outputs.pop(port)))
        else:
            logic.joins.append(design.inputs.pop(port).eq(signal))
    logic.joins.append(design.inputs.pop("memory_busy").eq(logic.busy))
    design.inputs |= logic.inputs
    design.outputs |= logic.outputs
    for what, count in logic.counts.items():
        design.outputs[count.name], design.counted[count.name] = count, (None, what)


class _BoardMemory(Elaboratable):
    def __init__(
        self, memory: OnChipMemory | SdramChip, clock_mhz: float, *, profile: bool
    ) -> None:
        address_bits = _ADDRESS_BITS
        self._ram: Any
        if isinstance(memory, SdramChip):
            address_bits = memory.size_bytes.bit_length() - 1
            # A design can be simulated at a clock that `clhls build` would refuse.
            self._ram = SdramController(replace(memory, max_clock_mhz=inf), clock_mhz, warm=True)
        else:
            self._ram = TimedRam(address_bits, memory.answer_cycles)
        self._priority = HostPriority(address_bits)
        self.splitter = BurstSplitter(address_bits)
        self.joins: list[Any] = []
        self.busy = Signal(name="busy")
        self.inputs = _signals(ram_pause=1, ram_answer=32)
        self.outputs = _signals(
            ram_access=1, ram_write=1, ram_word=30, ram_data=32, ram_mask=4, ram_answered=1
        )
        counted = ["occupied", "row misses", "turnarounds", "refreshes"] if profile else []
        self.counts = {
            what: Signal(_COUNT_BITS, name=f"count_{what.replace(' ', '_')}")
            for what in counted[: None if isinstance(memory, SdramChip) else 1]
        }

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.splitter, m.submodules.priority = self.splitter, self._priority
        m.submodules.ram = self._ram
        wiring.connect(m, self._priority.ram, self._ram.port)
        m.d.comb += self.joins
        asked, passed = self.splitter.ram, self._priority.kernels
        go = ~self.inputs["ram_pause"]
        command, response = self._ram.port.command, self._ram.port.response
        m.d.comb += [
            passed.command.payload.eq(asked.command.payload),
            passed.command.valid.eq(asked.command.valid & go),
            asked.command.ready.eq(passed.command.ready & go),
            asked.response.valid.eq(response.valid),
            asked.response.p.tag.eq(response.p.tag),
            asked.response.p.data.eq(self.inputs["ram_answer"]),
            self.busy.eq(asked.command.valid | command.valid),
            self.outputs["ram_access"].eq(fires(command)),
            self.outputs["ram_write"].eq(command.p.tag.write),
            self.outputs["ram_word"].eq(command.p.address),
            self.outputs["ram_data"].eq(command.p.data),
            self.outputs["ram_mask"].eq(command.p.mask),
            self.outputs["ram_answered"].eq(response.valid),
        ]
        events = self._events(m) if self.counts else {}
        for what, count in self.counts.items():
            m.d.sync += count.eq(count + events[what])
        return m

    def _events(self, m: Module) -> dict[str, Value]:
        events = {"occupied": self._ram.port.command.valid}
        if isinstance(self._ram, SdramController):
            pins, was_reading = self._ram.pins, Signal()
            access = pins.cas & ~pins.ras
            with m.If(access):
                m.d.sync += was_reading.eq(~pins.we)
            events["row misses"] = pins.ras & ~pins.cas & ~pins.we
            events["turnarounds"] = access & pins.we & was_reading
            events["refreshes"] = pins.ras & pins.cas
        return events


def _signals(**widths: int) -> dict[str, Signal]:
    return {name: Signal(width, name=name) for name, width in widths.items()}
