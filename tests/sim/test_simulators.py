"""Both simulators, on compiled kernels: their cycles, their streams and their cache."""

import re
from functools import cache

import numpy as np
import pytest

import clhls
from clhls.sim import simulation
from clhls.toolchain.cxx import find_compiler

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler"),
]
SIMULATORS = ("amaranth", "native")

SCALE = """
__kernel void scale(__global const int *restrict in, __global int *restrict out, long by, int n)
{
    for (int i = 0; i < n; i++) {
        int scaled = in[i] * (int)(by >> 32) + (int)by;
        out[i] = scaled;
    }
}
"""
PAIR = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
typedef struct { int unused[30], last; } many;
channel int3 in __attribute__((io("in")));
channel uchar out __attribute__((io("out")));

__kernel void copy(int n)
{
    for (int i = 0; i < n; i++) {
        int3 point = read_channel_intel(in);
        write_channel_intel(out, point.x + point.z);
    }
}

__attribute__((num_compute_units(3)))
__kernel void fill(__global int *restrict out, many m) { out[get_global_id(0)] = m.last; }
"""
MANY = np.dtype([("unused", np.int32, 30), ("last", np.int32)])

compiled = cache(clhls.compile_source)


def scale(backend, n, bus_width=256, **settings):
    given, out = np.arange(n, dtype=np.int32), np.zeros(n, np.int32)
    program = compiled(SCALE, bus_width=bus_width)
    result = program.run("scale", given, out, 3 << 32 | 5, n, backend=backend, **settings)
    assert np.array_equal(out, 3 * given + 5)
    return result.cycles


@pytest.mark.parametrize(
    ("bus_width", "latency", "stall"), [(256, 40, 0), (256, 3, 0.6), (32, 1, 0.2), (512, 90, 0.3)]
)
def test_they_count_the_same_cycles(bus_width, latency, stall):
    slow, fast = (
        scale(b, 150, bus_width, latency=latency, stall=stall, seed=9) for b in SIMULATORS
    )
    assert slow == fast > 150


def test_latency_is_paid_once_for_reading_and_once_for_writing():
    assert scale("native", 8, latency=140) - scale("native", 8, latency=40) == 200


def test_the_seed_chooses_the_stalls():
    assert len({scale("native", 300, 32, stall=0.5, seed=seed) for seed in range(4)}) > 1


@pytest.mark.parametrize("backend", SIMULATORS)
def test_the_host_streams_an_element_a_cycle(backend):
    def stream(device, n):
        points = np.arange(4 * n, dtype=np.int32).reshape(n, 4)
        launch = device.launch("copy", n)
        device.send("in", points)
        expected = (points[:, 0] + points[:, 2]).astype(np.uint8)
        assert np.array_equal(device.receive("out", 5), expected[:5])
        assert np.array_equal(device.receive("out", n - 5), expected[5:])
        return launch.wait().cycles

    with compiled(PAIR).open(backend) as device:
        assert stream(device, 200) - stream(device, 100) == 100


def test_a_kernel_s_cycles_leave_out_the_writing_of_another_s_arguments():
    many = np.array((1, 42), MANY)[()]
    with compiled(PAIR).open("native") as device:
        out = device.buffer(np.zeros(70, np.int32))
        device.send("in", np.ones((20, 4), np.int32))
        alone = device.launch("copy", 10).wait().cycles
        first = device.launch("copy", 10)
        device.launch("fill", out, many, global_size=70, local_size=10)
        assert first.wait().cycles == alone
        assert (out.read() == 42).all()


@pytest.mark.parametrize("backend", SIMULATORS)
def test_a_waveform_has_the_source_s_names_and_values(backend, tmp_path):
    path = tmp_path / "a wave.vcd"
    assert scale(backend, 20, vcd=path) == scale("native", 20)
    text = path.read_text()
    codes = re.findall(r"^\$var wire \d+ (\S+) scaled", text, re.M)
    changes = re.findall(r"^b([01]+) (\S+)$", text, re.M)
    values = {int(bits, 2) for bits, code in changes if code in codes}
    assert {3 * i + 5 for i in range(20)} <= values
    assert text.count("$scope") == text.count("$upscope") > 3


def test_a_waveform_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(clhls.LaunchError, match="cannot write the waveform"):
        compiled(SCALE).open("native", vcd=tmp_path / "missing/wave.vcd")


def test_a_cached_design_is_not_elaborated_again(monkeypatch):
    cycles = scale("native", 10)
    monkeypatch.setattr(simulation, "Top", lambda *_, **__: pytest.fail("elaborated"))
    compiled.cache_clear()
    assert scale("native", 10) == cycles


def test_without_a_compiler_the_default_is_amaranth(monkeypatch):
    cycles = scale("native", 10)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert scale(None, 10) == cycles
    with pytest.raises(clhls.ToolchainError, match=r"needs a C\+\+ compiler"):
        scale("native", 10)
