"""A reported II is a promise: twice the work takes just that many more cycles, on the hardware."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import (
    SOFTWARE,
    Call,
    assert_same,
    build,
    build_on_pocl,
    execute,
    open_level,
    run_on_pocl,
)

# Each loop's II, and the variable that sets it.
STREAMS = {
    "running_total": (1, None),
    "backwards": (1, None),
    "until_marker": (1, None),
    "slow_product": (3, "product"),
    "slow_product_in_turns": (1, None),
    "count_bins": (1, None),
    "scale_bins": (1, None),
    "two_stores": (1, None),
    "either_store": (1, None),
    "neighbour": (1, None),
    "slowed": (3, "ii"),
}
# These take as long as their addresses make them: the most cycles for an iteration.
WAITING_STREAMS = {"scale_few_bins": 2.5, "far_neighbour": 1.05, "near_neighbour": 12, "chase": 6}
# The most cycles for a row of five columns.
NESTS = {
    "row_totals": 5,
    "ragged": 2,
    "grand_total": 5,
    "three_deep": 4.25,
    "update_in_place": 5,
    "slow_rows": 5.25,
    "slow_ragged_rows": 4,
    "bins_by_row": 5,
    "reverse_rows": 10,
    "wavefront": 110,
    "search_rows": 0.25,
}


def source(name):
    text = Path(__file__).with_name("nests.cl" if name in NESTS else "streams.cl").read_text()
    kernel = re.search(rf"__kernel void {name}\(.*?\n}}\n", text, re.DOTALL)[0]
    return text[: text.index("__kernel")] + kernel


def loops(name):
    return build(source(name)).report()["kernels"][name]["loops"]


def run(name, sizes, levels, backend="native", **options):
    """Checks each size at each level, and gives the cycles at the first level."""
    rng = np.random.default_rng(1)
    arrays = [rng.integers(-most, most, 2000).astype(np.int32) for most in (1000, 9)]
    program, reference = build(source(name), **options), build_on_pocl(source(name))
    cycles = []
    for level in levels:
        with open_level(program, level, backend) as device:
            for size in sizes:
                calls = [Call(name, *arrays, *map(np.int32, size))]
                result = execute(device, calls)
                assert_same(result.arrays, run_on_pocl(reference, calls), f"{level}, {size}")
                cycles.append(result.cycles)
    return cycles[: len(sizes)]


def extra_cycles(name):
    """For each further iteration of the outermost loop."""
    sizes = [(96, 5), (192, 5), (3, 0), (2, 1)] if name in NESTS else [(400,), (800,), (0,), (1,)]
    short, long, *_ = run(name, sizes, ("calm", "stalling", *SOFTWARE))
    return (long - short) / sizes[0][0]


@pytest.mark.parametrize("name", STREAMS)
def test_the_report_gives_the_ii_and_its_cause(name):
    (loop,) = loops(name)
    assert (loop["ii"], (loop["bottleneck"] or {}).get("variable")) == STREAMS[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_keeps_its_ii(name):
    # The last burst of a run may be one cycle longer or shorter.
    assert extra_cycles(name) == pytest.approx(STREAMS[name][0], abs=1.01 / 400)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [*WAITING_STREAMS.items(), *NESTS.items()])
def test_overlap_hides_latency(name, most):
    assert extra_cycles(name) <= most + 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["until_marker", "near_neighbour", "three_deep", "slow_ragged_rows", "reverse_rows"]
)
def test_the_least_queues_only_cost_time(name):
    sizes = [(9, 3), (2, 0)] if name in NESTS else [(30,), (0,)]
    assert all(run(name, sizes, ["stalling"], least_queues=True))


def test_a_small_loop_on_amaranths_simulator():
    short, long = run("running_total", [(16,), (48,)], ["calm"], "amaranth")
    assert long - short == 32


def test_a_shifted_array_is_one_feedback_fifo():
    (loop,) = loops("slow_product_in_turns")
    assert [f["depth"] for f in loop["feedback"] if f["variable"].startswith("products")] == [4]


def test_independent_rows_take_turns_in_a_slow_recurrence():
    _, inner = loops("slow_rows")
    assert (inner["controller"], inner["ii"]) == ("ring", 1)
    assert inner["interleaving"] > 1


def test_a_loop_that_waits_on_its_data_speculates():
    assert loops("until_marker")[0]["speculates"]
    assert not loops("running_total")[0]["speculates"]
