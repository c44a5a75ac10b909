"""Pins that are simply high or low, and those whose mean is a level."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import cdc, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.io.isochronous import every, give, members, take


class Outputs(wiring.Component):
    """Shows an element's low bits: each as it comes, or with a `period`, one in so many cycles."""

    def __init__(self, *, width: int, count: int, period: int | None) -> None:
        self._period = period
        super().__init__(members("out", width) | {"pins": Out(count)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        strobe = every(m, self._period) if self._period else self.stream.valid
        m.d.comb += self.pins.eq(take(m, self, strobe))
        return m


class Inputs(wiring.Component):
    """Samples the pins once in `period` cycles. With `changes`, it gives only what is new.

    A level is new once two samples in a row agree on it, which debounces a switch.
    """

    def __init__(self, *, width: int, count: int, period: int, changes: bool) -> None:
        self._period, self._changes = period, changes
        super().__init__(members("in", width) | {"pins": In(count)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        levels = Signal.like(self.pins, name="levels")
        m.submodules.synchronizer = cdc.FFSynchronizer(self.pins, levels)
        strobe = tick = every(m, self._period)
        if self._changes:
            marked = Cat(levels, 1)  # so that nothing is known at first
            sampled, given = (Signal(len(marked), name=each) for each in ("sampled", "given"))
            strobe = tick & (marked == sampled) & (marked != given)
            with m.If(tick):
                m.d.sync += sampled.eq(marked)
            with m.If(strobe):
                m.d.sync += given.eq(marked)
        give(m, self, strobe, levels)
        return m


class Pwm(wiring.Component):
    """Is high for an element's share of each `period`. A signed element's zero is half way."""

    def __init__(self, *, width: int, is_signed: bool, period: int) -> None:
        self._is_signed, self._period = is_signed, period
        super().__init__(members("out", width) | {"pin": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width, fraction_bits = len(self.stream.payload), self._period.bit_length()
        tick = every(m, self._period)
        level = take(m, self, tick) ^ Const(self._is_signed << width - 1, width)
        ramp = Signal(width + fraction_bits)
        step = (1 << len(ramp)) // self._period
        m.d.sync += [ramp.eq(ramp + step), self.pin.eq(ramp[fraction_bits:] < level)]
        with m.If(tick):
            m.d.sync += ramp.eq(step // 2)
        return m


class SigmaDelta(wiring.Component):
    """A first-order modulator, which takes an element once in `period` cycles."""

    def __init__(self, *, width: int, is_signed: bool, period: int) -> None:
        self._is_signed, self._period = is_signed, period
        super().__init__(members("out", width) | {"pin": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.stream.payload)
        level = take(m, self, every(m, self._period)) ^ Const(self._is_signed << width - 1, width)
        error = Signal(width)
        m.d.sync += Cat(error, self.pin).eq(error + level)
        return m
