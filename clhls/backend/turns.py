"""Lets the kernels that share a microcoded datapath take turns on it."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Array, Cat, Module, Mux, Signal

from clhls.backend.core import Core
from clhls.ir.kernel import Argument
from clhls.ir.nodes import DISTINCT, Check
from clhls.microcode.sharing import lender, own_arguments, turn


def take_turns(host: Core, guests: Sequence[Core]) -> None:
    """Changes the cores, so that each can be launched as if it had hardware of its own.

    A launch waits until the datapath is free. The turn passes round, so none waits for ever. A
    guest's own core, which is empty, starts when its turn ends.
    """
    m, cores = host.logic, [host, *guests]
    assert isinstance(m, Module)
    begin, end = host.start, host.done
    current, running = Signal(range(len(cores)), name="turn"), Signal(name="running")
    waiting = [Signal(name=f"waiting{k}") for k in range(len(cores))]
    m.d.sync += [begin.eq(~running & Array(waiting)[current])]
    m.d.sync += running.eq(Mux(running, ~end, Array(waiting)[current]))
    with m.If(Mux(running, end, ~Array(waiting)[current] & Cat(waiting).any())):
        m.d.sync += current.eq(Mux(current == len(cores) - 1, 0, current + 1))

    for core in cores:
        core.probes.run = core.start, core.done
    host.done, checks = Signal(name="done"), host.probes.checks
    for k, core in enumerate(cores):
        ends = end & (current == k)
        m.d.comb += (core.start if k else core.done).eq(ends)
        core.start = Signal(name=f"launch{k}")
        m.d.sync += waiting[k].eq(core.start | waiting[k] & ~ends)
        core.probes.checks = []
        core.probes.clusters |= host.probes.clusters  # a board stalls those at a fault
        for check, strobe, offset in checks:
            if _may_be_of(own_arguments(core.kernel), check):
                own = Signal(name="check")
                m.d.comb += own.eq(strobe & (current == k))
                core.probes.checks.append((check, own, offset))
    _share_inputs(m, host, guests, current)


def _may_be_of(arguments: Sequence[Argument], check: Check) -> bool:
    index = check.memory.argument
    return index is None or (index < len(arguments) and arguments[index].memory is not None)


def _share_inputs(m: Module, host: Core, guests: Sequence[Core], current: Signal) -> None:
    if turn(host.kernel) in host.inputs:  # kernels that do nothing leave no datapath
        m.d.comb += host.inputs.pop(turn(host.kernel)).eq(current)
    host.inputs.pop(DISTINCT, None)  # the host's says nothing of a guest's buffers, and 0 is safe
    for leaf in list(host.inputs):
        if lent := lender(host.kernel, leaf):
            guests[lent[0]].inputs[lent[1]] = host.inputs.pop(leaf)
