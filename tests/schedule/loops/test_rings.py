"""Interleaving adapts to the invocations that are at hand, and skipped loops cost little."""

import numpy as np
import pytest

from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl

HEAD = (
    "__kernel void k(__global const int *restrict ends, __global const float *restrict v,"
    " __global float *restrict out, int n)"
)
ROWS = "for (int r = 0; r < n; r++) {{ float s = 0; {} out[r] = s; }}"
SUMS = ROWS.format("for (int j = ends[r]; j < ends[r + 1]; j++) s += v[j];")
ESCAPES = ROWS.format("float end = ends[r + 1] - ends[r]; while (s < end) s = s * 1.001f + 1;")
SKIPS = """
    float s = 0;
    for (int r = 0; r < n; r++) {
        for (int j = ends[r]; j < ends[r + 1]; j++) s += v[j];
        s *= 0.5f;
    }
    out[0] = s;
"""


def extra_cycles(body, lengths, more):
    """What the rows of `more` add to those of `lengths`."""
    source, cycles = f"{HEAD} {{ {body} }}", []
    values = np.random.default_rng(0).random(4096).astype(np.float32)
    with open_level(build(source), "calm", "native") as device:
        for rows in lengths, more:
            ends = np.cumsum([0, *rows]).astype(np.int32)
            calls = [Call("k", ends, values, np.zeros(len(rows), np.float32), np.int32(len(rows)))]
            result = execute(device, calls)
            assert_same(result.arrays, run_on_pocl(build_on_pocl(source), calls), "hardware")
            cycles.append(result.cycles)
    return cycles[1] - cycles[0]


def test_a_sum_of_loads_needs_only_as_many_rows_as_its_adder_has_stages():
    _, inner = build(f"{HEAD} {{ {SUMS} }}").report()["kernels"]["k"]["loops"]
    assert (inner["ii"], inner["interleaving"], inner["lap"]) == (1, 6, 6)
    assert inner["latency"] > 50


@pytest.mark.slow
def test_a_lone_invocation_waits_for_its_recurrence_and_not_for_its_loads():
    assert extra_cycles(SUMS, [100], [300]) == pytest.approx(6 * 200, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("body", [SUMS, ESCAPES], ids=["sums", "escapes"])
def test_a_short_row_gives_its_slot_to_the_next(body):
    rows = [1, 40, 0, 2, 3, 1, 9, 4] * 16
    # An empty row takes a cycle, and so may the load of its ends.
    assert extra_cycles(body, rows, 2 * rows) <= 1.1 * sum(max(each, 1) for each in rows)


@pytest.mark.slow
def test_a_skipped_loop_does_not_wait_for_its_pipeline():
    """Each row waits for the one before, so what is left is the way round the outer loop."""
    assert extra_cycles(SKIPS, [3] + [0] * 10, [3] + [0] * 30) <= 20 * 7
