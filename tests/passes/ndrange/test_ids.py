"""Every work-item function, however the kernel's attributes let the ids be counted."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, check

EVERY_ID = """
    __kernel void ids(__global int *out) {
        size_t at = 0;
        for (int d = 2; d >= 0; d--)
            at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        #pragma unroll
        for (uint d = 0; d < 3; d++)
            out[3 * at + d] = get_global_id(d) | get_local_id(d) << 8 | get_group_id(d) << 12
                | get_local_size(d) << 16 | get_num_groups(d) << 20 | get_work_dim() << 24;
    }"""

GLOBAL_IDS = """
    __kernel void ids(__global int *out) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
        size_t row = (z - get_global_offset(2)) * get_global_size(1) + y - get_global_offset(1);
        out[row * get_global_size(0) + x - get_global_offset(0)] = x | y << 8 | z << 16;
    }"""


def call(local_size, groups=(3, 2, 2)):
    whole = tuple(n * count for n, count in zip(local_size, groups, strict=False))
    sizes = {"global_size": whole, "local_size": local_size}
    out = np.zeros(3 * np.prod(whole), np.int32)
    return Call("ids", out, **sizes, global_offset=(5, 0, 9)[: len(whole)])


@pytest.mark.parametrize(
    "source", [pytest.param(EVERY_ID, marks=pytest.mark.slow), GLOBAL_IDS], ids=["every", "global"]
)
@pytest.mark.parametrize(
    ("attributes", "local_sizes"),
    [
        ("", [(3, 2, 2), (1, 1, 1), (5,), (1, 4)]),
        ("reqd_work_group_size(4, 2, 3)", [(4, 2, 3)]),
        ("reqd_work_group_size(2, 3, 2)", [(2, 3, 2)]),
        ("reqd_work_group_size(1, 1, 5)", [(1, 1, 5)]),
        ("reqd_work_group_size(6, 4, 1), num_simd_work_items(2)", [(6, 4, 1), (6, 4)]),
        ("reqd_work_group_size(4, 2, 2), num_simd_work_items(4)", [(4, 2, 2)]),
        ("max_work_group_size(8)", [(8,), (1, 8), (2, 2, 2)]),
        ("max_work_group_size(4, 1, 3)", [(4, 1, 3), (3, 1, 2), (1,)]),
        ("num_compute_units(5)", [(3, 2, 2), (2,)]),
    ],
)
def test_ids(source, attributes, local_sizes):
    prefix = f"__attribute__(({attributes}))" if attributes else ""
    check(prefix + source, *map(call, local_sizes), levels=["optimised"])


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "__attribute__((num_compute_units(3)))"])
def test_ids_in_hardware(prefix):
    check(prefix + EVERY_ID, call((3, 2, 2)), call((5,)), call((1, 1), (1, 1)))


@pytest.mark.parametrize("statement", ["atomic_inc(count)", "atomic_add(count, get_local_id(0))"])
def test_atomics_count_the_dimensions_that_the_kernel_never_asks_about(statement):
    source = f"__kernel void k(__global int *count) {{ {statement}; }}"
    launch = Call("k", np.zeros(1, np.int32), global_size=(4, 3, 2), local_size=(2, 3, 1))
    check(source, launch, levels=(*SOFTWARE, "calm"))


def test_only_one_compute_unit_runs_a_task():
    source = "__attribute__((num_compute_units(3))) __kernel void k(__global int *n) { *n += 1; }"
    check(source, Call("k", np.zeros(1, np.int32)), levels=["optimised"])
