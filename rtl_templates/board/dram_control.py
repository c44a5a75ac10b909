"""What a processor would do for LiteDRAM: the chip's start-up, and the PHY's read settings."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.word_bus import word_bus

LEVELS = ("cke", "odt", "reset_n")
COMMANDS = ("cs", "ras", "cas", "we")
PINS = data.StructLayout({"address": 16, "bank": 3, **dict.fromkeys(LEVELS + COMMANDS, 1)})
"""Of the DRAM. A command's four pins are active high here."""

LANES = 2
DELAYS = 8
BITSLIPS = 4
STATUS = data.StructLayout({"started": 1, "levelled": 1, "burst_seen": LANES})
"""What every word of `Space.DRAM` reads."""
_ACCESS_CYCLES = 16
"""A lane is paused while it is chosen, and must be so for some cycles on each side of a change."""


class Register(enum.IntEnum):
    """The words of `Space.DRAM`, by their byte addresses."""

    LEVELLED = 0
    """The host sets it when the read settings are right."""
    LANES = 4
    """A bit for each byte lane that the strobes act on."""
    STROBES = 8


class Strobe(enum.IntFlag):
    RESET_DELAY = 1
    NEXT_DELAY = 2
    RESET_BITSLIP = 4
    NEXT_BITSLIP = 8
    CLEAR_BURST_SEEN = 16


class StartUp(wiring.Component):
    """Plays `steps`, each a value of `PINS` and the cycles to wait after it; then is `done`.

    A command lasts one cycle, and the other pins hold.
    """

    def __init__(self, steps: Sequence[tuple[dict[str, int], int]]) -> None:
        self._steps = steps
        super().__init__({"pins": Out(PINS), "done": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        values = Array(Const(PINS.const(pins).as_bits(), PINS.size) for pins, _ in self._steps)
        waits = [cycles for _, cycles in self._steps]
        step, countdown = Signal(range(len(waits) + 1)), Signal(range(-1, max(waits) + 1))
        m.d.sync += [self.pins[name].eq(0) for name in COMMANDS]
        with m.If(~countdown[-1]):
            m.d.sync += countdown.eq(countdown - 1)
        with m.Elif(step == len(waits)):
            m.d.sync += self.done.eq(1)
        with m.Else():
            m.d.sync += [self.pins.eq(values[step]), countdown.eq(Array(waits)[step])]
            m.d.sync += step.eq(step + 1)
        return m


class DramRegisters(wiring.Component):
    """Answers for `Space.DRAM`. A chip that needs no read levelling starts as `levelled`."""

    def __init__(self, address_bits: int, *, levelled: bool) -> None:
        self._levelled = levelled
        super().__init__(
            {
                "bus": In(word_bus(address_bits)),
                "started": In(1),
                "burst_seen": In(LANES),
                "lanes": Out(LANES),
                "strobes": Out(len(Strobe)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, progress, levelled = self.bus, Signal(_ACCESS_CYCLES), Signal(init=self._levelled)
        writes = {x: bus.start & bus.write & (bus.address[:2] == x // 4) for x in Register}
        m.d.sync += progress.eq(Cat(bus.start, progress))
        m.d.sync += self.strobes.eq(Mux(writes[Register.STROBES], bus.value, 0))
        for register, signal in ((Register.LEVELLED, levelled), (Register.LANES, self.lanes)):
            with m.If(writes[register]):
                m.d.sync += signal.eq(bus.value)
        m.d.comb += bus.done.eq(progress[-1])
        m.d.comb += bus.result.eq(Cat(self.started, levelled, self.burst_seen))
        return m
