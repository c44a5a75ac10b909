"""Work-items that a guard leaves idle cost no cycles, if all after them are idle too."""

import numpy as np
import pytest

from tests.harness import (
    HARDWARE,
    Call,
    assert_same,
    build,
    build_on_pocl,
    check,
    execute,
    open_level,
    run_on_pocl,
)
from tools.fuzz.choices import unplanned

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
TREE = f"""s[me] = in[id]; {BARRIER}
    for (int reach = size / 2; reach > 0; reach /= 2) {{
        if (me < reach) s[me] += s[me + reach];
        {BARRIER}
    }}
    if (me == 0) out[get_group_id(0)] = s[0];"""


def source(body):
    return f"""kernel void k(global const int *restrict in, global int *restrict out, int n) {{
        local int s[256];
        int me = get_local_id(0), id = get_global_id(0), size = get_local_size(0);
        {body}
    }}"""


def calls(rng, n=0, groups=2, sizes=(1, 2, 16)):
    data = rng.integers(-99, 99, (2, groups * max(sizes)), np.int32)
    return [
        Call("k", *data, np.int32(n), global_size=(groups * x,), local_size=(x,)) for x in sizes
    ]


def assert_right(program, body, launches):
    with open_level(program, "optimised") as device:
        got = execute(device, launches).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source(body)), launches), body)


@pytest.mark.parametrize(
    "guard",
    [
        *(f"me {test} bound" for test in ("<", "<=", "==", ">", ">=", "!=")),
        *(f"(uint)me {test} (uint)bound" for test in ("<", "<=")),
        "bound > me && id & 1",
        "me < bound || me == 9",
        "me < 3",
        "me == 5",
        "me < -1",
    ],
)
def test_every_bound_leaves_the_busy_items(guard, rng):
    body = f"""s[me] = in[id]; {BARRIER}
        for (int bound = n; bound < n + 3 + (size > 99); bound++) {{
            if ({guard}) s[me] = s[me] * 3 + 1;
            {BARRIER}
        }}
        out[id] = s[size - 1 - me];"""
    with unplanned():
        program = build(source(body), "-O2")
    firsts = -(2**31), -2, 13, 2**31 - 4
    assert_right(program, body, [each for n in firsts for each in calls(rng, n)])


def cycles_of(body, level, launch):
    runs = check(source(body), launch, options=level, levels=HARDWARE[:1], backend="native")
    return runs[HARDWARE[0]].cycles


@pytest.mark.slow
def test_a_lone_item_takes_as_long_in_any_range():
    data = np.arange(8, dtype=np.int32)
    launches = (Call("k", data, data + 1, np.int32(3), global_size=(x,)) for x in (1, 5000))
    assert len({cycles_of("if (id == 0) out[1] = in[n];", "-O2", x) for x in launches}) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("level", "cycles"), [("-O1", 7285), ("-O2", 2160), ("-O3", 643)])
def test_a_tree_reduction_takes_a_step_for_each_addition(level, cycles, rng):
    assert cycles_of(TREE, level, *calls(rng, groups=16, sizes=(64,))) == cycles


def test_the_lanes_of_a_tree_reduction_share_their_banks(rng):
    """Each lane's load would otherwise wait for the store of the lane before, in any bank."""
    program = build(source(TREE), "-O3")
    facts = program.report()["kernels"]["k"]
    (array,) = facts["memories"]
    assert max(each["lanes"] for each in facts["rewrites"]) >= 4
    assert array["replicas"] <= 3
    assert_right(program, TREE, calls(rng, sizes=(1, 2, 8, 64)))
