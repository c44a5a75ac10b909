"""What a profile counts of a DRAM, as far as the kernels' clock domain can tell it."""

from __future__ import annotations

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import cdc, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import bank_of
from clhls.rtl_templates.board.sdram_chip import SdramChip

EVENTS = ("occupied", "row misses", "turnarounds", "refreshes")


def events_of(memory: object) -> tuple[str, ...]:
    """Those of `EVENTS` that it has. A RAM on the chip has only the first."""
    return EVENTS if isinstance(memory, SdramChip) else EVENTS[:1]


class OpenRows(wiring.Component):
    """Follows the row that each bank has open. The outputs are combinational, of `address`."""

    def __init__(self, chip: SdramChip) -> None:
        self._chip = chip
        inputs = {"address": In(chip.word_address_bits), "access": In(1), "close": In(1)}
        outputs = {"bank": Out(chip.bank_bits), "is_open": Out(1), "hit": Out(1)}
        super().__init__(inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row, opened = self.address[-self._chip.row_bits :], Signal(1 << len(self.bank))
        rows = Array(Signal(len(row), name=f"row{k}", reset_less=True) for k in range(len(opened)))
        m.d.comb += self.bank.eq(bank_of(self.address, self._chip))
        m.d.comb += self.is_open.eq(opened.bit_select(self.bank, 1))
        m.d.comb += self.hit.eq(self.is_open & (rows[self.bank] == row))
        m.d.sync += opened.eq(Mux(self.close, 0, opened | self.access << self.bank))
        with m.If(self.access):
            m.d.sync += rows[self.bank].eq(row)
        return m


class DramEvents(wiring.Component):
    """Gives a bit for each of `EVENTS`, from the kernels' accesses.

    `waiting` is in the controller's `domain`, and is high while a command is offered to it.
    """

    def __init__(self, chip: SdramChip, clock_mhz: float, domain: str) -> None:
        self._chip, self._domain = chip, domain
        self._interval = chip.cycles(clock_mhz).refresh_interval
        inputs = {"access": 1, "write": 1, "address": chip.word_address_bits, "waiting": 1}
        super().__init__({x: In(n) for x, n in inputs.items()} | {"events": Out(len(EVENTS))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = rows = OpenRows(self._chip)
        m.submodules.refresh = refresh = cdc.PulseSynchronizer(self._domain, "sync")
        countdown = Signal(range(-1, self._interval))
        waiting, occupied, was_reading = Signal(), Signal(), Signal()
        m.d[self._domain] += countdown.eq(Mux(countdown[-1], self._interval - 2, countdown - 1))
        m.d[self._domain] += waiting.eq(self.waiting)
        m.submodules.synchronizer = cdc.FFSynchronizer(waiting, occupied)
        m.d.comb += [refresh.i.eq(countdown[-1]), rows.close.eq(refresh.o)]
        m.d.sync += [rows.address.eq(self.address), rows.access.eq(self.access)]
        with m.If(self.access):
            m.d.sync += was_reading.eq(~self.write)
        turns = self.access & self.write & was_reading
        m.d.sync += self.events.eq(Cat(occupied, rows.access & ~rows.hit, turns, refresh.o))
        return m
