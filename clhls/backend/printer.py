"""Turns the `printf` calls of a board's kernels into one stream of words."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from clhls.backend.core import Core
from clhls.backend.holds import Holds
from clhls.rtl_templates.stream.parts import fires


class Printer(wiring.Component):
    """Each call keeps its arguments until they are sent, and no other call passes meanwhile.

    Calls that pass in the same cycle are sent in program order. `probes.PrintSite` has the format.
    """

    def __init__(self, cores: Sequence[Core], holds: Holds) -> None:
        self._sites = [site for core in cores for site in core.probes.prints]
        self._busy = Signal(name="printing")
        for core in cores:
            for node, _, _ in core.probes.prints:
                holds.add(core, node, self._busy)
        super().__init__({"o": Out(stream.Signature(32))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        strobes = Cat(strobe for _, strobe, _ in self._sites)
        unsent = Signal.like(strobes, name="unsent")
        words: list[Value] = []
        bounds = []
        for number, (_, _, arguments) in enumerate(self._sites):
            first = len(words)
            words.append(Const(number, 32))
            for argument in arguments:
                kept = Signal(len(argument), name="argument", reset_less=True)
                with m.If(~self._busy):
                    m.d.sync += kept.eq(argument)
                words += [kept[low : low + 32] for low in range(0, len(kept), 32)]
            bounds.append((first, len(words) - 1))

        index, last = (Signal(range(len(words)), name=x, reset_less=True) for x in ("word", "last"))
        sending = Signal()
        with m.If(~self._busy):
            m.d.sync += [unsent.eq(strobes), self._busy.eq(strobes.any())]
        with m.Elif(fires(self.o)):
            m.d.sync += [self.o.valid.eq(0), index.eq(index + 1), sending.eq(index != last)]
        with m.Elif(sending):
            m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(Array(words)[index])]
        with m.Else():
            m.d.sync += [sending.eq(unsent.any()), self._busy.eq(unsent.any())]
            m.d.sync += unsent.eq(unsent & unsent - 1)
            for bit, (first, final) in reversed(list(zip(unsent, bounds, strict=True))):
                with m.If(bit):
                    m.d.sync += [index.eq(first), last.eq(final)]
        return m
