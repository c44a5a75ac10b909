"""A call of a library's Verilog module, inside a pipeline that may stall."""

from __future__ import annotations

from functools import partial

from amaranth import ClockSignal, Const, Instance, Module, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.cost.libraries import call_cycles
from clhls.libraries import LibraryFunction
from clhls.rtl_templates.stream.queue import Queue


class LibraryCall(wiring.Component):
    """The module has no clock enable, so its results wait in a queue until the pipeline moves.

    That has room for every token between the call's two stages. So has the queue before a module
    that may refuse operands.
    """

    def __init__(self, function: LibraryFunction) -> None:
        self._function = function
        operands = stream.Signature(function.operand_bits, always_ready=True)
        super().__init__({"i": In(operands), "o": Out(stream.Signature(function.output[1]))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        function = self._function
        queue = partial(
            Queue, depth=call_cycles(function) + 1, storage=function.queue_storage, guarded=False
        )
        m.submodules.results = results = queue(function.output[1])
        wiring.connect(m, results.o, wiring.flipped(self.o))
        data = Signal.like(self.i.payload, name="operands", reset_less=True)
        ivalid, ovalid, oready = (Signal(name=each) for each in ("ivalid", "ovalid", "oready"))
        if function.may_stall:
            m.submodules.operands = waiting = queue(function.operand_bits)
            m.d.comb += [waiting.i.valid.eq(self.i.valid), waiting.i.payload.eq(self.i.payload)]
            m.d.comb += [ivalid.eq(waiting.o.valid), data.eq(waiting.o.payload)]
            m.d.comb += [waiting.o.ready.eq(oready), results.i.valid.eq(ovalid)]
        else:
            history = Signal(function.latency_cycles + 1)
            m.d.sync += [history.eq(history << 1 | self.i.valid), data.eq(self.i.payload)]
            m.d.comb += [ivalid.eq(history[0]), results.i.valid.eq(history[-1])]
        roles = {
            "clock": ("i", ClockSignal()),
            "resetn": ("i", ~ResetSignal()),
            "ivalid": ("i", ivalid),
            "iready": ("i", Const(1)),
            "ovalid": ("o", ovalid),
            "oready": ("o", oready),
        }
        ports, low = [(roles[x][0], port, roles[x][1]) for x, port in function.controls], 0
        for port, width in function.inputs:
            ports.append(("i", port, data[low : low + width]))
            low += width
        m.submodules.module = Instance(
            function.module,
            *(("p", name, value) for name, value in function.parameters),
            *ports,
            ("o", function.output[0], results.i.payload),
        )
        return m
