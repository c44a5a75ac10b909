"""A board's own memory, behind the AXI port of a simulated design.

The logic in the kernels' clock domain is that of the bitstream, and `DramTiming` stands for what
is beyond it. The data is kept elsewhere: the bench does each word access as the memory takes it,
and supplies the word when it is answered.
"""

from __future__ import annotations

from typing import Any

from amaranth import Elaboratable, Module, Signal, Value
from amaranth.lib import wiring

from clhls.backend.monitors import Monitored
from clhls.rtl_templates.board.chip_ram import TimedRam
from clhls.rtl_templates.board.dram_events import events_of
from clhls.rtl_templates.board.ram_port import BurstSplitter, HostPriority
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.stream.parts import fires
from clhls.sim.dram_timing import DramTiming
from clhls.target import OnChipMemory, Target

_ADDRESS_BITS = 32
_COUNT_BITS = 64


def attach_board_memory(design: Monitored, target: Target, *, profile: bool) -> None:
    """Replaces the design's `m_axi` ports by the `ram` ports that `WordMemory` serves."""
    design.beside["memory"] = logic = _BoardMemory(target, profile=profile)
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
    def __init__(self, target: Target, *, profile: bool) -> None:
        self._target, bits = target, target.bus_width
        is_dram = isinstance(target.memory, SdramChip)
        self.splitter = BurstSplitter(target.address_bits if is_dram else _ADDRESS_BITS, bits)
        self.joins: list[Any] = []
        self.busy = Signal(name="busy")
        self.inputs = _signals(ram_pause=1, ram_answer=bits)
        self.outputs = _signals(ram_access=1, ram_write=1, ram_word=30, ram_answered=1)
        self.outputs |= _signals(ram_data=bits, ram_mask=bits // 8)
        self.counts = {
            what: Signal(_COUNT_BITS, name=f"count_{what.replace(' ', '_')}")
            for what in events_of(target.memory)
            if profile
        }

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.splitter = self.splitter
        m.d.comb += self.joins
        asked, go = self.splitter.ram, ~self.inputs["ram_pause"]
        passed, port, busy, events = self._memory(m)
        command, response = port.command, port.response
        m.d.comb += [
            passed.command.payload.eq(asked.command.payload),
            passed.command.valid.eq(asked.command.valid & go),
            asked.command.ready.eq(passed.command.ready & go),
            asked.response.valid.eq(response.valid),
            asked.response.p.tag.eq(response.p.tag),
            asked.response.p.data.eq(self.inputs["ram_answer"]),
            self.busy.eq(asked.command.valid | busy),
            self.outputs["ram_access"].eq(fires(command)),
            self.outputs["ram_write"].eq(command.p.tag.write),
            self.outputs["ram_word"].eq(command.p.address),
            self.outputs["ram_data"].eq(command.p.data),
            self.outputs["ram_mask"].eq(command.p.mask),
            self.outputs["ram_answered"].eq(response.valid),
        ]
        m.d.sync += [count.eq(count + events[k]) for k, count in enumerate(self.counts.values())]
        return m

    def _memory(self, m: Module) -> tuple[Any, Any, Value, Value]:
        """The port for the kernels, the memory's own, whether it is busy, and its `EVENTS`."""
        target, memory = self._target, self._target.memory
        if isinstance(memory, SdramChip):
            m.submodules.ram = dram = DramTiming(memory, target.memory_mhz, target.clock_mhz)
            return dram.port, dram.port, ~dram.idle, dram.events
        assert isinstance(memory, OnChipMemory)
        m.submodules.ram = ram = TimedRam(_ADDRESS_BITS, memory.answer_cycles)
        m.submodules.priority = priority = HostPriority(_ADDRESS_BITS)
        wiring.connect(m, priority.ram, ram.port)
        return priority.kernels, ram.port, ram.port.command.valid, ram.port.command.valid


def _signals(**widths: int) -> dict[str, Signal]:
    return {name: Signal(width, name=name) for name, width in widths.items()}
