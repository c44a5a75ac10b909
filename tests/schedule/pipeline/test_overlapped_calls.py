"""Nests from real programs, in which something beside an inner loop could hold it back."""

import numpy as np
import pytest

from clhls.ir.nodes import Load, Loop, walk
from tests.harness import SOFTWARE, Call, build, check

UPDATE = """
kernel void k(global float *restrict out)
{
    float sum = 0, term = as_float(0x3f800000 + (int)get_global_id(0));
    for (int i = 0; i < 16; i++)
        sum += term;
    out[get_global_id(0)] -= sum;
}
"""
SUBSTITUTE = """
kernel __attribute__((reqd_work_group_size(16, 1, 1))) void k(global float *restrict out)
{
    local float x[16][16];
    int l = get_local_id(0);
    x[0][l] = out[l];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 1; i < 16; i++) {
        for (int j = 0; j < i; j++)
            x[i][l] -= x[j][l];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = x[15][15 - l];
}
"""
ROWS = """
kernel void k(global const int *starts, global int *owner)
{
    int row = get_global_id(0);
    for (int i = starts[row]; i < starts[row + 1]; i++)
        owner[i] = row;
}
"""
BIASED = """
kernel void k(global int *restrict out, global const int *restrict x, global const int *restrict p,
              global const int *restrict bias, int rows, int biased)
{
    for (int i = 0; i < rows; i++) {
        int sum = 0;
        for (int j = 0; j < 32; j++)
            sum += TERM;
        out[i] = sum + (biased ? bias[i] : 0);
    }
}
"""


def source_loops(text):
    plans = build(text).compilation.plan.kernels[0].body.all_loops()
    return [each for each in plans if each.loop.hints.origin == "source"]


def test_a_load_beside_a_loop_keeps_an_answer_for_each_invocation():
    items, ring = build(UPDATE, "-O1").compilation.plan.kernels[0].body.all_loops()
    (load,) = (unit for access, unit in items.body.units.items() if isinstance(access, Load))
    assert load.capacity > ring.interleaving > 4


@pytest.mark.parametrize("term", ["x[p[32*i+j]]", "p[32*i+j]"])
def test_a_load_beside_a_loop_leaves_nothing_behind_when_it_is_switched_off(term):
    x, p = np.arange(8, dtype=np.int32), np.arange(32 * 12, dtype=np.int32) % 7
    bias = 100 * np.arange(1, 13, dtype=np.int32)
    calls = [
        Call("k", np.zeros(12, np.int32), x, p, bias, np.int32(rows), np.int32(biased))
        for rows, biased in [(2, 1), (0, 1), (12, 0), (2, 1)]
    ]
    check(BIASED.replace("TERM", term), *calls, levels=["calm"])


def test_work_items_take_turns_in_a_nest_whose_inner_loop_has_a_slow_recurrence():
    assert [(each.controller, each.body.ii) for each in source_loops(SUBSTITUTE)] == [
        ("ring", 1)
    ] * 2


def test_a_bound_in_memory_is_loaded_once_unless_the_buffers_overlap():
    (kernel,) = build(ROWS).compilation.optimised.kernels
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    counted = [(each.hints.origin, each.repeats is not None) for each in loops]
    assert counted == [("items", True), ("source", True), ("fallback", True), ("fallback", False)]


def test_both_twins_of_an_ndrange_kernel_are_right():
    starts, owner = np.int32([0, 3, 3, 8]), np.zeros(8, np.int32)
    both = np.int32([0, 5, 9, 9, 9, 9])  # the second store lowers the bound
    calls = Call("k", starts, owner, global_size=3), Call("k", both, both, global_size=1)
    runs = check(ROWS, *calls, levels=[*SOFTWARE, "stalling"])
    assert runs["stalling"].arrays[2].tolist() == [0, 0, 9, 9, 9, 9]


def test_partial_results_start_afresh_in_rows_of_unequal_length():
    text = """
    kernel void k(global int *restrict out, int rows)
    {
        for (int r = 0; r < rows; r++) {
            int part[4] = {1, 1, 1, 1};
            for (int i = 0; i < r; i++) {
                int next = part[0] * (rows + i);
                #pragma unroll
                for (int j = 0; j < 3; j++)
                    part[j] = part[j + 1];
                part[3] = next;
            }
            out[r] = part[0] + 2 * part[1] + 4 * part[2] + 8 * part[3];
        }
    }
    """
    check(text, Call("k", np.zeros(9, np.int32), np.int32(9)), levels=["calm"])
