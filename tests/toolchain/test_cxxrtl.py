"""The compiled model of a design against Amaranth's simulator, over every kind of cell."""

import ctypes
import operator
import random

import pytest
from amaranth import Array, Cat, ClockDomain, Module, Mux, Shape, Signal
from amaranth.back import rtlil
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from clhls.toolchain.cxx import find_compiler
from clhls.toolchain.cxxrtl import compile_design

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler"),
]

WIDTHS = (1, 7, 32, 63, 64, 65, 128, 200)
BINARY = ("add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge")


def interesting(rng, width):
    ones = (1 << width) - 1
    edge = rng.choice([0, 1, ones, ones >> 1, 1 << width - 1, (1 << rng.randrange(width)) - 1])
    return rng.choice([edge, rng.getrandbits(width)])


def compare(m, inputs, results, cycles=60):
    m.domains.sync = domain = ClockDomain()
    outputs = [Signal(len(value), name=f"out{k}") for k, value in enumerate(results)]
    m.d.comb += [output.eq(value) for output, value in zip(outputs, results, strict=True)]
    ports = {each.name: (each, None) for each in (domain.clk, domain.rst, *inputs, *outputs)}
    library = ctypes.CDLL(str(compile_design(rtlil.convert(m, ports=ports, emit_src=False))))
    library.design_create.restype = library.design_find.restype = ctypes.c_void_p
    design = ctypes.c_void_p(library.design_create())

    def port(signal):
        words = ctypes.c_size_t()
        address = library.design_find(design, signal.name.encode(), ctypes.byref(words))
        return (ctypes.c_char * (4 * words.value)).from_address(address)

    async def testbench(context):
        rng = random.Random(1)
        for _ in range(cycles):
            for signal in inputs:
                context.set(signal, bits := interesting(rng, len(signal)))
                port(signal).raw = bits.to_bytes(len(port(signal)), "little")
            library.design_settle(design)
            for output, value in zip(outputs, results, strict=True):
                assert int.from_bytes(port(output).raw, "little") == context.get(output), value
            library.design_edge(design)
            await context.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()
    library.design_destroy(design)


@pytest.mark.parametrize("signed", [False, True])
def test_operators(signed):
    left, right = ([Signal(Shape(w, signed), name=f"{n}{w}") for w in WIDTHS] for n in "ab")
    near, far, huge = Signal(4, name="near"), Signal(8, name="far"), Signal(40, name="huge")
    results = []
    for position, a in enumerate(left):
        for b in (right[position], right[position - 3]):
            results += [getattr(operator, name)(a, b) for name in BINARY]
            results += [(a + b)[: len(b)], (a * b)[: len(b)], Cat(a, b), Mux(near[0], a, b)]
        results += [-a, ~a, a.any(), a.all(), a.xor(), a.bool(), a[len(a) // 3 :]]
        results += [a << near, a << far, a >> near, a >> far, a >> huge]
        results += [a.bit_select(far, 9), a.word_select(near, 70), a[0].replicate(len(a))]
    m = Module()
    m.d.sync += (last := Signal(4)).eq(near)
    compare(m, [*left, *right, near, far, huge], [*results, last])


def test_state_and_memories():
    m = Module()
    a, b, wide = Signal(3, name="a"), Signal(8, name="b"), Signal(150, name="wide")
    m.submodules.ram = ram = Memory(shape=8, depth=8, init=[1, 2])
    m.submodules.rom = rom = Memory(shape=70, depth=8, init=[1, 5 << 65])
    write, second = ram.write_port(granularity=4), rom.read_port()
    through, late = ram.read_port(transparent_for=[write]), ram.read_port()
    direct = ram.read_port(domain="comb")
    m.d.comb += [write.addr.eq(a), write.data.eq(b), write.en.eq(wide), late.en.eq(b[7])]
    m.d.comb += [each.addr.eq(b) for each in (through, late, direct, second)]
    state, low, high = Signal(150, init=3 << 100), Signal(70), Signal(3)
    m.d.comb += Cat(low, high).eq(wide + b)
    with m.Switch(a):
        with m.Case(1):
            m.d.sync += state[60:140].eq(wide)
        with m.Case("1-1", 2):
            m.d.sync += state.word_select(b[:3], 20).eq(low)
    reads = [each.data for each in (through, late, direct, second)]
    compare(m, [a, b, wide], [*reads, state, low, high, Array([a, b, state, low])[b[:2]]], 300)


def test_logic_that_feeds_back_word_by_word():
    m = Module()
    first, allow = Signal(name="first"), Signal(6, name="allow")
    chain, total = Signal(6), Signal(8)
    m.d.comb += chain.eq(Cat(first, chain[:-1]) ^ allow)
    m.d.sync += total.eq(total + chain)
    compare(m, [first, allow], [chain, total])
