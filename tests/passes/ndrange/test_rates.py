"""The throughput that docs/reference/ndrange.md promises, on the calm memory."""

from pathlib import Path

import numpy as np
import pytest

from tests.harness import Call, build, check

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"
FILL_CYCLES = 300


def cycles(source, call, options=""):
    return check(source, call, options=options, levels=["calm"], backend=None)["calm"].cycles


@pytest.mark.parametrize(("lanes", "units"), [(1, 1), (16, 1), (1, 5), (4, 4)])
def test_throughput_is_lanes_times_units(lanes, units):
    out = np.zeros(4096 * lanes * units, np.uint8)
    call = Call("hash", out, np.uint32(1), global_size=out.size, local_size=256)
    assert cycles(EXAMPLES / "hash.cl", call, f"-DLANES={lanes} -DUNITS={units}") < 1.05 * 4096


def test_lanes_share_one_wide_port_and_take_less_area_than_units():
    lanes, units = (
        build(EXAMPLES / "hash.cl", option).report()["kernels"]["hash"]
        for option in ("-DLANES=4", "-DUNITS=4")
    )
    assert [lsu["width"] for lsu in lanes["lsus"]] == [32]
    assert lanes["area"]["luts"] < units["area"]["luts"]


def test_groups_go_to_the_unit_that_has_room():
    source = """__attribute__((num_compute_units(2))) __kernel void k(__global int *out) {
        int sum = 0;
        for (int i = get_group_id(0) & 1 ? 1 : 15; i > 0; i--) sum += i ^ get_global_id(0);
        out[get_global_id(0)] = sum;
    }"""
    call = Call("k", np.zeros(4096, np.int32), global_size=4096, local_size=32)
    # In strict rotation one unit would get all the long groups, and take 30,720 cycles.
    assert cycles(source, call) < 1.1 * 4096 * 8 / 2


def test_no_phase_drains_between_groups(rng):
    source = """__kernel void k(__global const int *in, __global int *out) {
        __local int tile[64];
        tile[get_local_id(0)] = in[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
    }"""
    data = rng.integers(0, 999, 4096, dtype=np.int32)
    call = Call("k", data, np.zeros_like(data), global_size=4096, local_size=64)
    assert cycles(source, call) < 4096 + FILL_CYCLES


def test_loading_one_tile_overlaps_computing_another(rng):
    source = (EXAMPLES / "tiled_matmul.cl").read_text().replace("float", "int").replace(".0f", "")
    a, b = rng.integers(0, 99, (2, 64 * 64), dtype=np.int32)
    sizes = {"global_size": (64, 64), "local_size": (8, 8)}
    call = Call("tiled_matmul", a, b, np.zeros_like(a), np.int32(64), **sizes)
    assert cycles(source, call, "-DTILE=8") < 1.1 * 64**3 / 8


def test_work_items_hide_a_slow_recurrence(rng):
    source = """__kernel void k(__global float *data, int n) {
        float x = data[get_global_id(0)];
        for (int i = 0; i < n; i++) x = x * x + 0.125f;
        data[get_global_id(0)] = x;
    }"""
    call = Call("k", rng.random(512, np.float32) / 2, np.int32(8), global_size=512)
    assert cycles(source, call) < 8 * 512 + FILL_CYCLES
