"""The arithmetic in whole kernels, against PoCL."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, assert_same, build, check, execute, open_level
from tools.numerics.operands import as_floats, floats

EACH = """
__kernel void each(__global const float *restrict in, __global float *restrict out)
{{
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = {};
}}
"""


def call(values):
    return Call("each", values, np.zeros_like(values), global_size=len(values))


def dsps(program):
    return program.report()["kernels"]["each"]["area"]["dsps"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "most_dsps"),
    [("pow(x, 2)", 3), ("pown(x, 3)", 6), ("pow(x, 4.0f)", 6), ("pow(2, x)", 2), ("pow(10, x)", 6)],
)
def test_a_power_with_a_literal_is_small(expression, most_dsps, rng):
    values = np.concatenate([rng.uniform(-9, 9, 50), [0, -0.0, np.inf, -np.inf, np.nan]])
    check(EACH.format(expression), call(np.float32(values)), levels=SOFTWARE, ulps=3)
    assert dsps(build(EACH.format(expression))) <= most_dsps


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "-cl-fast-relaxed-math -cl-denorms-are-zero"])
def test_every_back_end_gives_the_same_bits(options, rng):
    program = build(EACH.format("exp(x) * x + 0.25f"), options)
    calls = [call(as_floats(floats(rng, 60, 32), 32))]
    results = []
    for level in ("emulator", "calm"):
        with open_level(program, level) as device:
            results.append([array.view(np.uint32) for array in execute(device, calls).arrays])
    assert_same(*results, options)


@pytest.mark.slow
@pytest.mark.parametrize("rounding", ["", "_rtz", "_rtp", "_rtn"])
def test_half_storage(rounding, rng):
    source = f"""
    __kernel void halves(__global const float *in, __global half *out, __global float *back)
    {{
        size_t i = get_global_id(0);
        vstore_half{rounding}(in[i], i, out);
        back[i] = vload_half(i, out);
    }}
    """
    values = np.float32(rng.standard_normal(200) * 2.0 ** rng.integers(-28, 18, 200))
    arrays = values, np.zeros(200, np.float16), np.zeros_like(values)
    check(source, Call("halves", *arrays, global_size=200), levels=SOFTWARE)
