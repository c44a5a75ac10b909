"""What stands round a baseline: the ports and the registers of the compiled kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.manifest import FORMAT, Manifest
from clhls.rtl_templates.bus.axi import BURST_INCR, CACHE_NORMAL, axi4, axi4_lite
from clhls.rtl_templates.bus.control import Control, Field, Launcher


class Baseline(wiring.Component, ABC):
    """Takes the place of the design that `manifest` describes, whose last argument is `int n`.

    A subclass's `build` works while `busy` is high, and is back at its start when it is low.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.busy = Signal()
        self.n = Signal(32, reset_less=True)
        super().__init__(
            {
                "s_axi": In(axi4_lite(address_bits=manifest.control_address_bits)),
                "irq": Out(1),
                "m_axi": Out(axi4(data_bits=manifest.bus_width)),
            }
        )

    @abstractmethod
    def build(self, m: Module, buffers: list[Value]) -> Value:
        """Adds the kernel, given the addresses of its buffers. Gives whether it has finished."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        manifest, axi = self.manifest, self.m_axi
        (kernel,) = manifest.kernels
        *pointers, count = kernel.arguments
        low = exact_log2(manifest.buffer_align_bytes)
        fields = [
            Field(each.register, Signal(32 - low, name=each.name, reset_less=True), low)
            for each in pointers
        ]
        launcher = Launcher(
            kernel.name,
            units=1,
            control_address=kernel.registers["control"],
            cycles_address=kernel.registers["cycles"],
            interrupt_bit=0,
            fields=[*fields, Field(count.register, self.n)],
        )
        registers = manifest.registers
        m.submodules.control = control = Control(
            [launcher],
            address_bits=manifest.control_address_bits,
            constants={registers["id"]: manifest.design_id, registers["format"]: FORMAT},
            status_address=registers["interrupt_status"],
            enable_address=registers["interrupt_enable"],
            id_address=registers["id"],
        )
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)
        done = self.build(m, [Cat(Const(0, low), field.signal) for field in fields])
        m.d.sync += launcher.done.eq(done & self.busy & ~launcher.done)
        m.d.comb += [self.irq.eq(control.irq), self.busy.eq(launcher.busy)]
        m.d.comb += [axi.rready.eq(1), axi.bready.eq(1), axi.wlast.eq(1)]
        for channel in ("ar", "aw"):
            m.d.comb += [
                getattr(axi, f"{channel}size").eq(exact_log2(manifest.bus_width // 8)),
                getattr(axi, f"{channel}burst").eq(BURST_INCR),
                getattr(axi, f"{channel}cache").eq(CACHE_NORMAL),
            ]
        return m
