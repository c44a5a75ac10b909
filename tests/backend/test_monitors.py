"""Faults, `printf`, timeouts and deadlocks read the same on the simulators as on the emulator."""

from functools import cache

import numpy as np
import pytest

import clhls
from clhls.toolchain.cxx import find_compiler

needs_compiler = pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("backend", ["amaranth", pytest.param("native", marks=needs_compiler)]),
]

MISTAKES = """
__kernel void poke(__global int *restrict out, __local int *scratch, int a, int b, int c)
{
    int table[5];
    for (int i = 0; i < 5; i++)
        table[i] = i;
    scratch[b] = table[a];
    out[c] = scratch[b];
}

__kernel void count(uint step)
{
    for (uint i = 0; i != 6; i += step)
        if (step < 4)
            printf("%u of %5.1f\\n", i, 6.0f);
}
"""
CROSSED = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int first __attribute__((depth(4))), second;
channel int outside __attribute__((io("outside")));

__kernel void send(int n)
{
    for (int i = 0; i < n; i++)
        write_channel_intel(first, i);
    write_channel_intel(second, n);
}

__kernel void take(__global int *restrict out)
{
    int n = read_channel_intel(second), sum = 0;
    for (int i = 0; i < n; i++)
        sum += read_channel_intel(first);
    out[0] = sum + read_channel_intel(outside);
}
"""

compiled = cache(clhls.compile_source)


def message(source, backend, error, act, **settings):
    with compiled(source).open(backend, **settings) as device, pytest.raises(error) as raised:
        act(device)
    return str(raised.value)


@pytest.mark.parametrize(
    ("indices", "words"),
    [
        ((5, 0, 0), "reads 'table' out of bounds, at index 5"),
        ((4, 3, 0), "writes 'scratch' out of bounds, at index 3"),
        ((4, 2, 32), "writes 'out' out of bounds, at index 32"),
        ((4, 2, -1), "writes 'out' out of bounds, at index -1"),
    ],
)
def test_a_fault_is_reported_before_it_does_harm(backend, indices, words):
    def act(device):
        before, out, after = (device.buffer(np.zeros(32, np.int32)) for _ in range(3))
        device.launch("poke", out, clhls.Local(12), 4, 2, 31).wait()
        try:
            device.launch("poke", out, clhls.Local(12), *indices).wait()
        finally:
            assert [each.read().sum() for each in (before, out, after)] == [0, 4, 0]

    text = message(MISTAKES, backend, clhls.KernelFault, act, latency=1)
    assert words in text
    assert text == message(MISTAKES, "emulator", clhls.KernelFault, act)


def test_printf(backend, capsys):
    compiled(MISTAKES).run("count", 2, backend=backend)
    assert capsys.readouterr().out == "0 of   6.0\n2 of   6.0\n4 of   6.0\n"


def test_a_timeout_names_the_loop(backend):
    def act(device):
        device.launch("count", 4).wait()

    assert message(MISTAKES, backend, clhls.Timeout, act, max_cycles=300) == (
        "not finished after 300 cycles; raise max_cycles if it needs more\n"
        "  kernel.cl:13: kernel 'count' is still in this loop"
    )


@pytest.mark.parametrize(
    ("sent", "n", "words"),
    [(1, 30, "depth(30) on 'first' would clear it"), (0, 3, "sent no more to stream 'outside'")],
)
def test_a_deadlock_is_explained(backend, sent, n, words):
    def act(device):
        out = device.buffer(np.zeros(1, np.int32))
        device.send("outside", np.ones(1 + sent, np.int32))
        for count in (4, n):
            device.launch("send", count)
            device.launch("take", out).wait()

    text = message(CROSSED, backend, clhls.Deadlock, act, max_cycles=2000)
    assert words in text
    assert text == message(CROSSED, "emulator", clhls.Deadlock, act)


def test_a_slow_memory_is_no_deadlock(backend):
    out = np.zeros(1, np.int32)
    compiled(MISTAKES).run("poke", out, clhls.Local(4), 3, 0, 0, backend=backend, latency=600)
    assert out[0] == 3


def test_a_long_initiation_interval_is_no_deadlock(backend):
    source = '__kernel void k(int n) {\n#pragma ii 400\nfor (int i = 0; i < n; i++) printf("."); }'
    assert compiled(source).run("k", 2, backend=backend).cycles > 400
