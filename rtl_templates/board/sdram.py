"""A controller for single-data-rate SDRAM with 16 data pins and four banks."""

from __future__ import annotations

from math import ceil
from typing import Any

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import TAG, bank_of, ram_port
from clhls.rtl_templates.board.sdram_chip import BANK_BITS, BURST_LENGTH, CAS_LATENCY, SdramChip

_MODE = CAS_LATENCY << 4 | BURST_LENGTH.bit_length() - 1
_MODE_CYCLES = 2
_START_UP_REFRESHES = 8
_ALL_BANKS = 1 << 10
_PIN_REGISTER_CYCLES = 3
"""A command passes our register and the output pin's, and read data the input pin's."""


def sdram_pins(chip: SdramChip) -> wiring.Signature:
    """As the controller sees them, with `ras`, `cas` and `we` active high."""
    outputs = {"ras": 1, "cas": 1, "we": 1, "ba": BANK_BITS, "a": chip.row_bits, "dqm": 2}
    outputs |= {"dq_o": 16, "dq_oe": 1}
    return wiring.Signature(
        {name: Out(width) for name, width in outputs.items()} | {"dq_i": In(16)}
    )


class _Timer:
    """Holds commands back. It is a row of ones that drains, so the longest hold wins."""

    def __init__(self, m: Module, name: str, most_cycles: int) -> None:
        self._m = m
        self._ones = Signal(max(most_cycles - 1, 1), name=name)
        m.d.sync += self._ones.eq(self._ones >> 1)
        self.expired = ~self._ones[0]

    def hold(self, cycles: int) -> None:
        """The next command may come that many cycles after this one."""
        assert cycles - 1 <= len(self._ones)
        self._m.d.sync += self._ones[: cycles - 1].eq(-1)


class SdramController(wiring.Component):
    """Moves a word in a burst of two, every 2 cycles, which is the chip's peak rate.

    A row stays open in each bank until another is wanted there or a refresh is due. Consecutive
    addresses fill a row and then go on in another bank. A command to an open row is answered
    after 10 cycles. `pins` must each pass one register at the pad. `ready` rises when the start-up
    sequence is over; a `warm` controller, which is for simulation, skips it. No path is
    combinational.
    """

    def __init__(self, chip: SdramChip, clock_mhz: float, *, warm: bool = False) -> None:
        if clock_mhz > chip.max_clock_mhz:
            raise ValueError(f"the SDRAM allows {chip.max_clock_mhz} MHz, not {clock_mhz}")
        self._chip, self._least, self._warm = chip, chip.cycles(clock_mhz), warm
        port = ram_port(chip.address_bits)
        ready = Out(1, init=warm)
        super().__init__({"port": In(port), "pins": Out(sdram_pins(chip)), "ready": ready})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        chip, pins, command = self._chip, self.pins, self._take_command(m)
        column = Cat(0, command.p.address[: chip.column_bits - 1])
        bank = Signal(BANK_BITS, reset_less=True)
        with m.If(~command.valid | command.ready):
            m.d.sync += bank.eq(bank_of(self.port.command.p.address, chip))
        row = command.p.address[-chip.row_bits :]
        write = command.p.tag.write

        least = self._least
        rp, rcd, rfc, ras = least.rp, least.rcd, least.rfc, least.ras
        recovery, turnaround = least.recovery, least.turnaround
        any_command = _Timer(m, "command_timer", max(rp, rcd, rfc, _MODE_CYCLES))
        precharge = _Timer(m, "precharge_timer", max(ras, recovery))
        write_after_read = _Timer(m, "write_timer", turnaround)

        # The command's row is looked up in one cycle and acted on from the next.
        is_open = Signal(1 << BANK_BITS)
        rows = Array(Signal(len(row), name=f"row{b}", reset_less=True) for b in range(len(is_open)))
        hit, conflict, closed = Signal(), Signal(), Signal()
        refresh_due, started = self._refresh_clock(m)
        with m.If(command.valid & ~(hit | conflict | closed) & ~refresh_due & self.ready):
            bank_open, same_row = is_open.bit_select(bank, 1), rows[bank] == row
            m.d.sync += hit.eq(bank_open & same_row)
            m.d.sync += conflict.eq(bank_open & ~same_row)
            m.d.sync += closed.eq(~bank_open)

        m.d.sync += [pins.ras.eq(0), pins.cas.eq(0), pins.we.eq(0), pins.ba.eq(bank)]
        with m.If(hit):
            m.d.sync += pins.a.eq(column)
            with m.If(any_command.expired & (~write | write_after_read.expired)):
                m.d.comb += command.ready.eq(1)
                m.d.sync += [pins.cas.eq(1), pins.we.eq(write), hit.eq(0)]
                with m.If(write):
                    precharge.hold(recovery)
                with m.Else():
                    precharge.hold(BURST_LENGTH)
                    write_after_read.hold(turnaround)
        with m.Elif(conflict):
            m.d.sync += pins.a.eq(0)
            with m.If(any_command.expired & precharge.expired):
                m.d.sync += [pins.ras.eq(1), pins.we.eq(1), conflict.eq(0), closed.eq(1)]
                any_command.hold(rp)
        with m.Elif(closed):
            m.d.sync += [pins.a.eq(row), rows[bank].eq(row), is_open.bit_select(bank, 1).eq(1)]
            with m.If(any_command.expired):
                m.d.sync += [pins.ras.eq(1), closed.eq(0), hit.eq(1)]
                any_command.hold(rcd)
                precharge.hold(ras)
        with m.Elif(refresh_due):
            m.d.sync += is_open.eq(0)
            with m.If(self._refresh(m, any_command, precharge, started)):
                m.d.sync += refresh_due.eq(0)

        self._write_data(m, command)
        self._respond(m, command)
        return m

    def _take_command(self, m: Module) -> Any:
        """Copies a command and acknowledges it in the next cycle, while its row is looked up."""
        offered = self.port.command
        command = stream.Signature(offered.payload.shape()).create(path=("command",))
        held = Signal.like(offered.payload, reset_less=True)
        m.d.comb += command.payload.eq(held)
        m.d.sync += offered.ready.eq(0)
        with m.If(~command.valid | command.ready):
            m.d.sync += held.eq(offered.payload)
            m.d.sync += [command.valid.eq(offered.valid), offered.ready.eq(offered.valid)]
        return command

    def _refresh_clock(self, m: Module) -> tuple[Signal, Value]:
        """Whether a refresh is due, and whether those of the start-up sequence have been done."""
        interval = self._least.refresh_interval
        power_up = ceil(self._least.power_up / interval)
        countdown = Signal(range(-1, interval), init=interval - 2)
        intervals = Signal(range(power_up + _START_UP_REFRESHES + 1))
        due, powered, started = Signal(name="refresh_due"), Signal(init=self._warm), Signal()
        m.d.sync += countdown.eq(countdown - 1)
        m.d.sync += powered.eq(powered | (intervals == power_up))
        m.d.sync += started.eq(started | (intervals == power_up + _START_UP_REFRESHES))
        with m.If(countdown[-1]):
            m.d.sync += [countdown.eq(interval - 2), intervals.eq(intervals + 1), due.eq(powered)]
        return due, started

    def _refresh(self, m: Module, any_command: _Timer, precharge: _Timer, started: Value) -> Signal:
        """Closes all rows and refreshes one; at the end of start-up, also sets the mode."""
        pins, done = self.pins, Signal()
        precharged, refreshed = Signal(), Signal()
        with m.If(refreshed):
            m.d.sync += [pins.a.eq(_MODE), pins.ba.eq(0)]
        with m.Else():
            m.d.sync += pins.a.eq(_ALL_BANKS)
        with m.If(any_command.expired & precharge.expired):
            with m.If(~precharged):
                m.d.sync += [pins.ras.eq(1), pins.we.eq(1), precharged.eq(1)]
                any_command.hold(self._least.rp)
            with m.Elif(~refreshed):
                m.d.sync += [pins.ras.eq(1), pins.cas.eq(1), refreshed.eq(1)]
                any_command.hold(self._least.rfc)
                m.d.comb += done.eq(self.ready | ~started)
            with m.Else():
                m.d.sync += [pins.ras.eq(1), pins.cas.eq(1), pins.we.eq(1), self.ready.eq(1)]
                any_command.hold(_MODE_CYCLES)
                m.d.comb += done.eq(1)
        with m.If(done):
            m.d.sync += [precharged.eq(0), refreshed.eq(0)]
        return done

    def _write_data(self, m: Module, command: Any) -> None:
        pins, second = self.pins, Signal()
        first = command.ready & command.p.tag.write
        high, high_mask = Signal(16, reset_less=True), Signal(2, reset_less=True)
        half = Signal(16, reset_less=True)
        m.d.sync += [high.eq(command.p.data[16:]), high_mask.eq(command.p.mask[2:])]
        m.d.sync += [second.eq(first), pins.dq_oe.eq(first | second)]
        m.d.comb += pins.dq_o.eq(half)
        with m.If(second):
            m.d.sync += [half.eq(high), pins.dqm.eq(~high_mask)]
        with m.Else():
            m.d.sync += half.eq(command.p.data[:16])
            m.d.sync += pins.dqm.eq(~command.p.mask[:2] & first.replicate(2))
        with m.If(~self.ready):
            m.d.sync += pins.dqm.eq(0b11)

    def _respond(self, m: Module, command: Any) -> None:
        """Writes are answered as late as reads, which keeps the responses in order."""
        response = self.port.response
        valid, tag = command.ready, command.p.tag
        for _ in range(_PIN_REGISTER_CYCLES + CAS_LATENCY + BURST_LENGTH):
            later_valid, later_tag = Signal(), Signal(TAG, reset_less=True)
            m.d.sync += [later_valid.eq(valid), later_tag.eq(tag)]
            valid, tag = later_valid, later_tag
        halves = Signal(data.ArrayLayout(16, 2), reset_less=True)
        m.d.sync += [halves[0].eq(halves[1]), halves[1].eq(self.pins.dq_i)]
        m.d.comb += [response.valid.eq(valid), response.p.tag.eq(tag), response.p.data.eq(halves)]
