"""Global ids that the source works out from the group and the place in it."""

import numpy as np
import pytest

from clhls.ir.nodes import Loop, walk
from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl
from tools.fuzz.choices import unplanned

SMALL = "-O3 --limit luts=1000"
REQUIRED = "__attribute__((reqd_work_group_size(4, 1, 1)))"


@pytest.mark.parametrize(
    ("start", "body", "level", "is_plain"),
    [
        ("", "y[i] += x[i];", SMALL, True),
        ("", "y[2 * i] = x[i + 1]; y[2 * i + 1] = get_num_groups(0) * 4;", SMALL, True),
        (REQUIRED, "y[i] += x[i];", "-O2", True),
        (REQUIRED.replace("4", "2"), "y[i] += x[i];", SMALL, False),
        ("", "y[i] += x[i];", "-O2", False),
        ("", "y[i] = get_local_id(0);", SMALL, False),
        ("", "atomic_add(y, x[i]);", SMALL, False),
        ("", "y[i] = 1; y[i + 2] = 1;", SMALL, False),
        ("", "for (int k = 0; k < x[0]; k += 2) y[i + k] = 1;", SMALL, False),
        ("", "for (int k = 0; k < x[0]; k++) y[i + k * get_local_size(0)] = 1;", SMALL, False),
    ],
)
def test_a_constant_stands_for_the_local_size(start, body, level, is_plain):
    source = f"""{start} kernel void k(global int *restrict x, global int *restrict y) {{
        int i = get_group_id(0) * 4 + get_local_id(0); {body} }}"""
    with unplanned():
        program = build(source, level)
    (kernel,) = program.compilation.optimised.kernels
    origins = {each.hints.origin for each in walk(kernel.body) if isinstance(each, Loop)}
    assert ("groups" not in origins) == is_plain
    sides = [4 if "(4" in start else 2] if start else [4, 2, 1]
    arrays = np.arange(2, 42, dtype=np.int32), np.zeros(40, np.int32)
    calls = [Call("k", *arrays, global_size=(3 * side,), local_size=(side,)) for side in sides]
    with open_level(program, "optimised") as device:
        got = execute(device, calls).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source), calls), body)
