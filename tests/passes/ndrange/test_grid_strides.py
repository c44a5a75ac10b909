"""Loops that the work-items share out by their ids."""

import numpy as np
import pytest

from clhls.ir.nodes import Loop, walk
from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl
from tools.fuzz.choices import unplanned

STRIDING = "for (int i = get_global_id(0); i < n; i += get_global_size(0))"
FROM_CUDA = """for (uint i = get_group_id(0) * get_local_size(0) + get_local_id(0); i <= n;
                    i += get_num_groups(0) * get_local_size(0))"""
IN_PAIRS = "for (int i = 2 * get_global_id(0) + 1; i < n; i += 2 * get_global_size(0))"
SUMS = f"int s = 1; {STRIDING} s = s * 3 + x[i]; y[get_global_id(0)] = s;"


def source(body):
    return f"kernel void k(global int *restrict x, global int *restrict y, int n) {{ {body} }}"


@pytest.mark.parametrize(
    ("body", "level", "loops"),
    [
        (f"{STRIDING} y[i] += x[i];", "-O2", ["counted"]),
        (f"{FROM_CUDA} y[i] += x[i];", "-O2", ["counted"]),
        (f"{IN_PAIRS} y[i] += x[i];", "-O2", ["counted"]),
        (f"{STRIDING} atomic_add(y + (x[i] & 3), 1);", "-O2", ["items", "items", "counted"]),
        (f"{STRIDING} y[i] += x[i];", "-O1", ["items", "open"]),
        (f"{STRIDING} y[i] += get_global_id(0);", "-O2", ["items", "open"]),
        (f"{STRIDING} {{ if (x[i] > 80) break; y[i] = 1; }}", "-O2", ["items", "open"]),
        (f"int t[4] = {{0}}; {STRIDING} y[i] = t[x[i] & 3]++;", "-O2", ["items", "open"]),
        (SUMS, "-O2", ["items", "open"]),
        (SUMS, "-O3 --limit luts=1000", ["items", "counted"]),
    ],
)
def test_one_item_makes_all_the_iterations_unless_they_can_tell(body, level, loops, rng):
    with unplanned():
        program = build(source(body), level)
    (kernel,) = program.compilation.optimised.kernels
    found = [
        "items" if x.hints.origin != "source" else "counted" if x.repeats else "open"
        for x in walk(kernel.body)
        if isinstance(x, Loop) and x.hints.origin != "generated"
    ]
    assert found == loops
    calls = [
        Call("k", *rng.integers(0, 99, (2, 40), np.int32), np.int32(n), global_size=(6,))
        for n in (0, 4, 6, 31)
    ]
    with open_level(program, "optimised") as device:
        got = execute(device, calls).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source(body)), calls), body)


def assert_right(body, level, **sizes):
    with unplanned():
        program = build(source(body), level)
    calls = [Call("k", np.arange(25, dtype=np.int32), np.zeros(5, np.int32), np.int32(5), **sizes)]
    with open_level(program, "optimised") as device:
        got = execute(device, calls).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source(body)), calls), body)


def test_an_idle_iteration_runs_no_inner_loop():
    rows = "for (int r = get_global_id(1); r < n; r += get_global_size(1))"
    sums = f"int s = 0; {rows} {STRIDING} s += x[r * n + i];"
    body = f"{sums} y[2 * get_global_id(1) + get_global_id(0)] = s;"
    assert_right(body, "-O3 --limit luts=1000", global_size=(2, 2))


def test_a_copy_of_the_counter_stands_still_in_an_idle_iteration():
    body = """int j = 0, s = 0;
        for (int i = get_global_id(0); i < n; j = i += get_global_size(0)) s += x[j];
        y[get_global_id(0)] = s + j;"""
    assert_right(body, "-O3 --limit luts=1000", global_size=(2,))


@pytest.mark.parametrize(
    ("first", "step"),
    [
        ("get_global_id(0) - 2 * get_global_offset(0)", "get_global_size(0)"),
        ("get_global_id(0) << 30", "get_global_size(0) << 30"),
    ],
)
def test_an_unsigned_counter_may_start_by_wrapping_round(first, step):
    body = f"for (uint i = {first}; i < n; i += {step}) atomic_inc(y + i);"
    assert_right(body, "-O2", global_size=(5,), global_offset=(1,))
