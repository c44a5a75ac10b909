"""Makes a simulated RAM as unkind as a real one may be, where the design says it does not care.

Synthesis is told `no_rw_check`, so a word that is read as it is written may be anything. Amaranth
gives the old word, which could hide a design that depends on it.
"""

from unittest import mock

from amaranth import Cat, Module, Signal, Value
from amaranth.lib.memory import Memory

_elaborate = Memory.elaborate


def _spoilt(outer, platform):
    if not outer.attrs.get("no_rw_check"):
        return _elaborate(outer, platform)
    m = Module()
    m.submodules.ram = ram = Memory(shape=outer.shape, depth=outer.depth, init=outer.init)
    for port in outer.write_ports:
        inner = ram.write_port(granularity=port.signature.granularity)
        m.d.comb += [inner.addr.eq(port.addr), inner.data.eq(port.data), inner.en.eq(port.en)]
    for port in outer.read_ports:
        inner, collided = ram.read_port(domain=port.domain), Signal()
        if port.domain != "comb":
            m.d.comb += inner.en.eq(port.en)
            hits = Cat(each.en.any() & (each.addr == port.addr) for each in outer.write_ports)
            with m.If(port.en):
                m.d.sync += collided.eq(hits.any())
        word = Value.cast(inner.data)
        m.d.comb += inner.addr.eq(port.addr)
        m.d.comb += Value.cast(port.data).eq(word ^ collided.replicate(len(word)))
    return m


def spoilt_collisions():
    """Inverts such a word, in designs that the `amaranth` back end opens within the context."""
    return mock.patch.object(Memory, "elaborate", _spoilt)
