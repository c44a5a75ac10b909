"""A board's target is simulated with the board's own memory."""

from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.boards import find_board
from clhls.profiling.terminal import show
from tests.boards.simulated import SimulatedBoard, needs_verilator

PATTERNS = Path(__file__).with_name("access_patterns.cl")
KERNELS = ("add", "bytes", "columns", "scatter", "update", "chase")
N = 512

COPY = """
__kernel void copy(__global const char *restrict a, __global char *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = a[i];
}"""


def copy_cycles(program, n, **settings):
    a, out = np.arange(n, dtype=np.int8), np.full(n + 3, -1, np.int8)
    cycles = program.run("copy", a, out, n, **settings).cycles
    np.testing.assert_array_equal(out, [*a, -1, -1, -1])
    return cycles


@pytest.mark.parametrize("target", ["ulx3s-85f", "ulx3s-85f-bram"])
def test_a_latency_asks_for_the_ideal_memory(target):
    program = clhls.compile_source(COPY, target=target)
    own, near, far = (copy_cycles(program, 1, backend="amaranth", latency=x) for x in (None, 1, 41))
    assert near < own < far == near + 2 * 40


@pytest.mark.slow
@pytest.mark.parametrize("target", ["ulx3s-85f", "icebreaker"])
def test_both_simulators_count_the_same_cycles_under_stalls(target):
    program = clhls.compile_source(COPY, target=target)
    native, amaranth = (
        copy_cycles(program, 101, backend=backend, stall=0.8, seed=3)
        for backend in ("native", "amaranth")
    )
    assert native == amaranth > copy_cycles(program, 101, backend="native")


def cycles_of_each(device, monkeypatch):
    # The contents do not matter, and would take minutes to send to a simulated board.
    monkeypatch.setattr(device._engine, "write", lambda buffer, data: None)
    a, b, out = (device.buffer(np.zeros(16 * N, np.int32)) for _ in range(3))
    small = [device.buffer(np.zeros(4 * N, np.uint8)) for _ in range(2)]
    buffers = {"bytes": (small[0], b, small[1])}
    return {x: device.launch(x, *buffers.get(x, (a, b, out)), N).wait().cycles for x in KERNELS}


@pytest.mark.slow
@needs_verilator
@pytest.mark.parametrize("target", ["ulx3s-85f", "icebreaker"])
def test_the_simulator_is_within_3_percent_of_the_board_at_its_pins(target, tmp_path, monkeypatch):
    program = clhls.compile(PATTERNS, target=target)
    with program.open("native") as device:
        simulated = cycles_of_each(device, monkeypatch)
    board = SimulatedBoard.from_design(program, find_board(target), tmp_path)
    with board.plugged_in() as line, program.open("board", port=line.port) as device:
        at_pins = cycles_of_each(device, monkeypatch)
    print(target, {name: (simulated[name], at_pins[name]) for name in KERNELS})
    assert simulated == pytest.approx(at_pins, rel=0.03)


def profiled(body, n, target="ulx3s-85f", **settings):
    """The profile, the report's cycles for an iteration, and its remarks."""
    head = "__kernel void k(__global int *restrict a, __global int *restrict b, int n)"
    program = clhls.compile_source(
        f"{head} {{ int s = 0; for (int i = 0; i < n; i++) {body}; b[0] = s; }}", target=target
    )
    a, b = np.zeros(256 * 100, np.int32), np.zeros(n, np.int32)
    profile = program.run("k", a, b, n, backend="amaranth", profile=True, **settings).profile
    report = program.report()
    return profile, report["kernels"]["k"]["loops"][0]["bus_cycles"], str(report)


def test_the_report_and_the_profile_blame_a_column_for_its_row_misses():
    profile, foreseen, report = profiled("s += a[256 * i]", 100)
    assert profile["cycles"] - 40 == pytest.approx(100 * foreseen, rel=0.1)
    assert "this stride keeps opening other rows of the SDRAM" in report
    assert profile["bottleneck"]["kind"] == "row misses"
    assert 100 <= profile["memory"]["row_misses"]["count"] <= 120
    assert "row misses take" in show(profile)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["ulx3s-85f", "icebreaker"])
def test_a_boards_bus_is_shared_by_reads_and_writes_and_cannot_be_widened(target):
    profile, foreseen, report = profiled("b[i] = a[i]", 384, target)
    assert profile["cycles"] - 40 == pytest.approx(384 * foreseen, rel=0.1)
    assert profile["bottleneck"]["kind"] == "bandwidth" and profile["memory"]["busy"] > 0.9
    assert bool(profile["memory"]["turnarounds"]["count"]) == (target == "ulx3s-85f")
    assert "widen" not in report + show(profile)


def test_the_ideal_memory_has_no_rows():
    assert profiled("s += a[256 * i]", 8, latency=5)[0]["memory"] is None
