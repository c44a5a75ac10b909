"""Kernels whose pointers lack `restrict`: a fast version, and a fallback where that pays."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, assert_same, build, check, execute, open_level

GAINING = {
    "a stored value is needed again": """
    kernel void k(global int *a, global int *b, int n) {
        for (int i = 1; i < n; i++) { a[i] = a[i - 1] + i; b[i] = i; }
    }""",
    "the bound is in memory": """
    kernel void k(global int *a, global int *b, int n) {
        for (int i = 0; i < (a[1] & 15); i++) b[i] = i + n;
    }""",
    "an unrolled loop can merge its accesses": """
    kernel void k(global int *a, global int *b, int n) {
        for (int i = 0; i < n / 4; i++) {
            #pragma unroll
            for (int j = 0; j < 4; j++) b[4 * i + j + 1] = a[4 * i + j] + j;
        }
    }""",
    "a load is late for its recurrence": """
    kernel void k(global int *a, global int *b, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) { b[i] = sum; sum += a[i]; }
    }""",
}
NOT_GAINING = {
    "a stream": "for (int i = 0; i < n; i++) b[i] = a[i] + 1;",
    "a word that is loaded again and again": "for (int i = 0; i < n; i++) b[i] = a[i] * a[n];",
    "no loop": "b[0] = a[0]; b[1] = a[0];",
    "a loop that only reads": "int s = 0; for (int i = 0; i < n; i++) s += a[i]; b[0] = s;",
}


def facts(source, options=""):
    return build(source, options).report()["kernels"]["k"]


def shape(kernel):
    return [loop["ii"] for loop in kernel["loops"]], [lsu["width"] for lsu in kernel["lsus"]]


@pytest.mark.parametrize("source", GAINING.values(), ids=GAINING)
def test_distinct_buffers_get_the_design_that_restrict_gives(source, rng):
    loose, strict = facts(source), facts(source.replace("int *", "int *restrict "))
    assert shape(loose) == shape(strict)
    assert loose["fallback_lsus"] and not strict["fallback_lsus"]
    a, b = rng.integers(-99, 99, (2, 20)).astype(np.int32)
    calls = Call("k", a, b, np.int32(16)), Call("k", b, b, np.int32(16))
    check(source, *calls, levels=SOFTWARE)


@pytest.mark.parametrize("body", NOT_GAINING.values(), ids=NOT_GAINING)
def test_no_fallback_is_built_where_it_gains_nothing(body):
    source = f"kernel void k(global int *a, global int *b, int n) {{ {body} }}"
    assert facts(source)["fallback_lsus"] == []


def test_the_fallback_is_rolled_and_the_smallest_design_has_none():
    source = GAINING["an unrolled loop can merge its accesses"]
    assert [lsu["width"] for lsu in facts(source)["fallback_lsus"]] == [32, 32]
    assert facts(source, "-Os")["fallback_lsus"] == []


GROUPS = """
__attribute__((reqd_work_group_size(4, 1, 1))) ATTRIBUTE
kernel void k(global int *a, global int *b, int n) {
    local int tile[4];
    int item = get_local_id(0), row = 8 * get_global_id(0);
    tile[item] = a[row];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 1; i < n; i++) {
        b[row + i] = i;
        a[row + i] += a[row + i - 1] + tile[3 - item];
    }
}"""


@pytest.mark.slow
@pytest.mark.parametrize("attribute", ["num_simd_work_items(2)", "num_compute_units(2)"])
def test_both_versions_of_a_kernel_with_barriers_are_right(attribute, rng):
    source = GROUPS.replace("ATTRIBUTE", f"__attribute__(({attribute}))")
    kernel = facts(source)
    assert kernel["fallback_lsus"]
    assert [memory["name"] for memory in kernel["memories"]].count("tile") == 1
    a, b = rng.integers(-99, 99, (2, 64)).astype(np.int32)
    sizes = {"global_size": 8, "local_size": 4}
    calls = Call("k", a, b, np.int32(4), **sizes), Call("k", b, b, np.int32(4), **sizes)
    check(source, *calls, levels=[*SOFTWARE, "stalling"], backend="native")


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [False, True])
def test_both_versions_share_their_channels(overlap):
    source = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    channel int link;
    kernel void send(int n) { for (int i = 1; i < n; i++) write_channel_intel(link, i); }
    kernel void k(global int *a, global int *b, int n) {
        for (int i = 1; i < n; i++) { a[i] = a[i - 1] + read_channel_intel(link); b[i] = 7; }
    }"""

    def model(a, b=None):
        for i in range(1, 6):
            a[i] = a[i - 1] + i
            (a if overlap else b)[i] = 7

    assert facts(source)["fallback_lsus"]
    a = np.ones(6, np.int32)
    calls = Call("send", np.int32(6)), Call("k", a, a if overlap else a.copy(), np.int32(6))
    check(source, *calls, model=model, together=True, levels=[*SOFTWARE, "stalling"])


def test_the_emulator_reassociates_only_where_the_fast_version_runs(rng):
    source = """
    kernel void k(global float *a, global float *b, int n) {
        float sum = 0;
        #pragma unroll 4
        for (int i = 0; i < n; i++) { b[i + 1] = 3 * a[i]; sum += a[i + 1]; }
        b[0] = sum;
    }"""
    program = build(source, "-fp-relaxed")
    assert program.report()["kernels"]["k"]["fallback_lsus"]
    a, b = rng.standard_normal((2, 41)).astype(np.float32)
    calls = [Call("k", a, b, np.int32(40)), Call("k", a, a, np.int32(40))]
    with open_level(program, "emulator") as first, open_level(program, "optimised") as second:
        assert_same(execute(first, calls).arrays, execute(second, calls).arrays, "optimised")
