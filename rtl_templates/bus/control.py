"""The AXI4-Lite registers through which a host starts kernels and learns that they are done."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.bus.axi import axi4_lite

CYCLE_BITS = 40
"""Three hours at 100 MHz."""
ID_SIGNAL = "clhls_design_id"


@dataclass(frozen=True)
class Field:
    """Bits of a write-only register, from `low` up, and the signal that holds them."""

    address: int
    signal: Signal
    low: int = 0


class Launcher(wiring.Component):
    """Starts the compute units of one kernel, and counts cycles until all of them are done.

    `start` follows `request` by a cycle, and `finished` is high in the last cycle of `busy`.
    Only `finished` is combinational. The addresses and `fields` are for `Control` to decode.
    If the count `is_split`, its upper half follows a cycle late, which halves the carry chain.
    """

    def __init__(
        self,
        name: str,
        *,
        units: int,
        control_address: int,
        cycles_address: int,
        interrupt_bit: int,
        fields: Sequence[Field],
        is_split: bool = False,
    ) -> None:
        self.name, self._is_split = name, is_split
        self.control_address = control_address
        self.cycles_address = cycles_address
        self.interrupt_bit = interrupt_bit
        self.fields = fields
        super().__init__(
            {
                "request": In(1),
                "start": Out(1),
                "done": In(units),
                "busy": Out(1),
                "finished": Out(1),
                "cycles": Out(CYCLE_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        running = Signal.like(self.done, name="running")
        m.d.comb += self.busy.eq(running.any())
        m.d.comb += self.finished.eq(self.busy & ~(running & ~self.done).any())
        m.d.sync += self.start.eq(self.request)
        m.d.sync += running.eq(self.request.replicate(len(running)) | running & ~self.done)
        if self._is_split:
            self._count_in_halves(m)
            return m
        with m.If(self.start):
            m.d.sync += self.cycles.eq(1)
        with m.Elif(self.busy):
            m.d.sync += self.cycles.eq(self.cycles + 1)
        return m

    def _count_in_halves(self, m: Module) -> None:
        low, high, carry = self.cycles[: CYCLE_BITS // 2], self.cycles[CYCLE_BITS // 2 :], Signal()
        m.d.sync += carry.eq(0)
        with m.If(carry):
            m.d.sync += high.eq(high + 1)
        with m.If(self.start):
            m.d.sync += self.cycles.eq(1)
        with m.Elif(self.busy):
            m.d.sync += Cat(low, carry).eq(low + 1)


class Control(wiring.Component):
    """Serves one read and one write at a time, each in three cycles.

    A write takes the whole word, whatever its strobes, and a busy kernel ignores writes. Addresses
    with nothing to read give 0. Addresses are decoded a cycle ahead, while the manager holds
    them, and every output comes from a flip-flop. `flags` gives, by address, events to remember.
    The constant at `id_address` is `ID_SIGNAL`, by which synthesis can find it.
    """

    def __init__(
        self,
        launchers: Sequence[Launcher],
        *,
        address_bits: int,
        constants: Mapping[int, int],
        status_address: int,
        enable_address: int,
        flags: Mapping[int, Value] | None = None,
        id_address: int | None = None,
    ) -> None:
        self._id_address = id_address
        self._launchers = launchers
        self._constants = constants
        self._flags = flags or {}
        self._status_address = status_address
        self._enable_address = enable_address
        super().__init__({"bus": In(axi4_lite(address_bits=address_bits)), "irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        offered = Signal()
        m.d.comb += offered.eq(bus.awvalid & bus.wvalid & ~bus.awready & ~bus.bvalid)
        m.d.comb += bus.wready.eq(bus.awready)
        m.d.sync += bus.awready.eq(offered)
        m.d.sync += bus.bvalid.eq(bus.awready | bus.bvalid & ~bus.bready)

        readable = {address: Const(value, 32) for address, value in self._constants.items()}
        if self._id_address is not None:
            design_id = Signal(32, name=ID_SIGNAL)
            # Amaranth would copy a plain constant to its uses, but it keeps an operator.
            m.d.comb += design_id.eq(readable[self._id_address] | 0)
            readable[self._id_address] = design_id
        for launcher in self._launchers:
            m.submodules[f"launch_{launcher.name}"] = launcher
            self._write_kernel(m, launcher, offered & ~launcher.busy)
            readable[launcher.control_address] = launcher.busy
            readable[launcher.cycles_address] = launcher.cycles[:32]
            readable[launcher.cycles_address + 4] = launcher.cycles[32:]
        if self._launchers:
            readable |= self._interrupts(m, offered)
        for address, raised in self._flags.items():
            readable[address] = self._sticky(m, address, raised, offered)
        self._read(m, readable)
        return m

    def _strobe(self, m: Module, address: int, offered: Value) -> Signal:
        """High in the cycle in which a write to `address` is taken."""
        strobe = Signal(name=f"write_{address:x}")
        m.d.sync += strobe.eq(offered & (self.bus.awaddr[2:] == address >> 2))
        return strobe

    def _write_kernel(self, m: Module, launcher: Launcher, offered: Value) -> None:
        data = self.bus.wdata
        m.d.comb += launcher.request.eq(
            self._strobe(m, launcher.control_address, offered) & data[0]
        )
        for field in launcher.fields:
            with m.If(self._strobe(m, field.address, offered)):
                m.d.sync += field.signal.eq(data[field.low :])

    def _sticky(self, m: Module, address: int, raised: Value, offered: Value) -> Signal:
        """Each bit that is raised stays set until a 1 is written to it."""
        flags = Signal(len(raised), name=f"flags_{address:x}")
        cleared = Mux(self._strobe(m, address, offered), self.bus.wdata, 0)
        m.d.sync += flags.eq(flags & ~cleared[: len(flags)] | raised)
        return flags

    def _interrupts(self, m: Module, offered: Value) -> dict[int, Value]:
        bits = range(max(launcher.interrupt_bit for launcher in self._launchers) + 1)
        raised = Cat(
            Cat(each.finished for each in self._launchers if each.interrupt_bit == bit).any()
            for bit in bits
        )
        status = self._sticky(m, self._status_address, raised, offered)
        enable = Signal(len(bits))
        with m.If(self._strobe(m, self._enable_address, offered)):
            m.d.sync += enable.eq(self.bus.wdata)
        m.d.sync += self.irq.eq((status & enable).any())
        return {self._status_address: status, self._enable_address: enable}

    def _read(self, m: Module, readable: Mapping[int, Value]) -> None:
        bus = self.bus
        m.d.sync += bus.arready.eq(bus.arvalid & ~bus.arready & ~bus.rvalid)
        m.d.sync += bus.rvalid.eq(bus.arready | bus.rvalid & ~bus.rready)
        chosen = Const(0, 32)
        for address, value in readable.items():
            select = Signal(name=f"read_{address:x}", reset_less=True)
            m.d.sync += select.eq(bus.araddr[2:] == address >> 2)
            so_far = Signal(32, name=f"data_{address:x}")
            m.d.comb += so_far.eq(chosen | Mux(select, value, 0))
            chosen = so_far
        data = Signal(32, reset_less=True)
        with m.If(bus.arready):
            m.d.sync += data.eq(chosen)
        m.d.comb += bus.rdata.eq(data)
