"""When a DRAM on a clock of its own answers, worked out in the kernels' clock domain.

The simulators have one clock. So this keeps the time in the controller's cycles, and gives each
access the times at which the controller would issue it and at which its response is back across.
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.dram_events import EVENTS, OpenRows
from clhls.rtl_templates.board.ram_port import TAG, ram_port
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.parts import fires
from clhls.rtl_templates.stream.queue import Queue

_TIME_BITS = 44
_FRACTION_BITS = 16
_INWARD_CYCLES = 3
"""Through `RamCrossing` and `HostPriority`."""
_ANSWER = data.StructLayout({"tag": TAG, "due": _TIME_BITS})


class DramTiming(wiring.Component):
    """Stands for `RamCrossing` and all behind it, but holds no data."""

    def __init__(self, chip: SdramChip, memory_mhz: float, kernel_mhz: float) -> None:
        self._chip, self._least = chip, chip.cycles(memory_mhz)
        self._step = round(memory_mhz / kernel_mhz * (1 << _FRACTION_BITS))
        port = ram_port(chip.address_bits, chip.word_bits)
        super().__init__({"port": In(port), "idle": Out(1), "events": Out(len(EVENTS))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        least, command = self._least, self.port.command
        write = command.p.tag.write
        m.submodules.rows = rows = OpenRows(self._chip)
        m.submodules.in_flight = level = Tally(self._chip.in_flight)
        clock = Signal(_TIME_BITS + _FRACTION_BITS)
        m.d.sync += clock.eq(clock + self._step)
        issued, refreshed, closable = (Signal(_TIME_BITS) for _ in range(3))
        refresh_at = Signal(_TIME_BITS, init=least.refresh_interval)
        last_bank, wrote = Signal.like(rows.bank), Signal(init=1)

        def latest(*times: Value) -> Signal:
            result = Signal(_TIME_BITS, name="time")
            best = latest(*times[1:]) if times[1:] else times[0]
            m.d.comb += result.eq(Mux(times[0] > best, times[0], best))
            return result

        seen = latest(((clock + self._step) >> _FRACTION_BITS) + _INWARD_CYCLES + least.lead)
        earliest = latest(seen, issued + least.beat, refreshed)
        switches = (rows.bank != last_bank) & bool(least.bank_switch)
        start = latest(earliest, issued + Mux(switches, least.bank_switch, 0))
        precharged = latest(start, Mux(switches, 0, closable)) + least.rp
        activated = latest(Mux(rows.is_open, precharged, start))
        turn = Mux(write == wrote, 0, Mux(write, least.turnaround, least.write_to_read))
        is_partial = write & ~command.p.mask.all() & bool(least.merge)
        first = latest(
            Mux(rows.hit, start, activated + least.rcd),
            issued + Mux(is_partial, Mux(wrote, least.write_to_read, 0), turn),
        )
        issue = latest(first + Mux(is_partial, least.merge, 0))

        refreshing = earliest > refresh_at
        m.d.comb += [command.ready.eq(~level.full & ~refreshing), rows.close.eq(refreshing)]
        m.d.comb += [rows.address.eq(command.p.address), rows.access.eq(fires(command))]
        with m.If(refreshing):
            m.d.sync += refreshed.eq(latest(refresh_at, closable) + least.rp + least.rfc)
            m.d.sync += refresh_at.eq(refresh_at + least.refresh_interval)
        with m.If(fires(command)):
            m.d.sync += [issued.eq(issue), last_bank.eq(rows.bank), wrote.eq(write)]
            recovered = issue + Mux(write, least.recovery, least.beat)
            m.d.sync += closable.eq(
                latest(recovered, Mux(rows.hit, closable, activated + least.ras))
            )

        m.d.comb += [level.up.eq(fires(command)), level.down.eq(self.port.response.valid)]
        m.d.comb += self.idle.eq(level.empty)
        self._respond(m, issue + least.answer + 1, clock)
        occupied = fires(command) | (issued + least.beat > seen)
        turns = fires(command) & write & ~wrote
        m.d.comb += self.events.eq(Cat(occupied, fires(command) & ~rows.hit, turns, refreshing))
        return m

    def _respond(self, m: Module, due: Value, clock: Signal) -> None:
        """A response is seen after the second of the kernels' edges that follow its time."""
        command, response = self.port.command, self.port.response
        m.submodules.answers = answers = Queue(_ANSWER.size, self._chip.in_flight, "lutram")
        m.d.comb += answers.i.valid.eq(fires(command))
        m.d.comb += answers.i.payload.eq(Cat(command.p.tag, due))
        oldest = _ANSWER(answers.o.payload)
        m.d.comb += answers.o.ready.eq(oldest.due << _FRACTION_BITS < clock)
        m.d.sync += [response.valid.eq(fires(answers.o)), response.p.tag.eq(oldest.tag)]
