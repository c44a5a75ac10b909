"""The examples run, and give right results."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.toolchain.cxx import find_compiler

pytestmark = pytest.mark.slow
needs_compiler = pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler")

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@needs_compiler
def test_the_systolic_array_is_kept_busy(rng):
    multiply = example("systolic")["multiply"]
    a, b = (rng.integers(-1000, 1000, shape, np.int16) for shape in [(16, 256), (256, 12)])
    program = clhls.compile(EXAMPLES / "systolic.cl")
    with program.open("native") as device:
        c, cycles = multiply(device, a, b)
    assert np.array_equal(c, a.astype(np.int32) @ b)
    assert c.size * len(b) / cycles > 0.9 * 16
    with program.open("native", stall=0.5) as device:
        c, _ = multiply(device, a[:, :3], b[:3])
    assert np.array_equal(c, a[:, :3].astype(np.int32) @ b[:3])


@needs_compiler
def test_a_signal_larger_than_memory_is_filtered_both_ways(rng):
    smooth = example("smooth")
    signal = rng.integers(-30000, 30000, 10 * smooth["MEMORY_BYTES"] // 2, np.int16)
    expected = np.convolve(signal, np.ones(8, np.int32))[: len(signal)] // 8
    program = clhls.compile(EXAMPLES / "smooth.cl", target="icebreaker")
    with program.open("native") as device:
        with pytest.raises(clhls.LaunchError, match="has 131,072 bytes of global memory"):
            device.buffer(signal)
        piped, pipe_cycles = smooth["through_pipes"](device, signal)
        chunked, chunk_cycles = smooth["in_chunks"](device, signal, 16000)
    assert np.array_equal(piped, expected)
    assert np.array_equal(chunked, expected)
    assert pipe_cycles < len(signal) + 50
    assert chunk_cycles < 1.1 * len(signal)


def test_the_level_meter_follows_the_envelope():
    samples = [-30000] + [0] * 40 + [9000] * 5 + [0] * 60
    peak, expected = 0, []
    for sample in samples:
        peak = max(abs(sample), peak - peak // 16)
        expected.append((1 << (peak >> 7).bit_length()) - 1)
    shown = example("envelope")["watch"](samples)
    delay = shown.index(0xFF)
    assert delay < 10
    assert shown[delay:] == expected[:-delay]


def test_many_channel_writes_are_parted_from_the_loads_before_them():
    feed = clhls.compile(EXAMPLES / "systolic.cl").report()["kernels"]["feed"]
    clusters = feed["pipelines"][feed["lsus"][0]["pipeline"]]["clusters"]
    assert [cluster["stall_free"] for cluster in clusters] == [False, True, False]
