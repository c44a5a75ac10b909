"""Float reductions: their results at every level, and their initiation intervals."""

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

KERNEL = """
__kernel void reduce(__global const T *restrict x, __global T *restrict out, int n)
{
    T s = out[0], t = 1;
    BODY
    out[0] = s;
    out[1] = t;
}
"""
EACH = "\n#pragma unroll FACTOR\nfor (int i = 0; i < n; i++)"

RELAXED = {
    "sum": f"{EACH} s += x[i];",
    "difference": f"{EACH} s = s - x[i] + 2;",
    "product": f"{EACH} s *= x[i] > 6 ? 2 : x[i] < -6 ? -0.5f : 1;",
    "fused": f"{EACH} s = fma(x[i], x[i], s);",
    "conditional": f"{EACH} if (x[i] > 0) s += x[i];",
    "either": f"{EACH} if (x[i] > 0) s += x[i]; else if (i & 1) s -= 3;",
    "several": f"{EACH} {{ s += x[i]; t += x[i] * x[i]; }}",
    "sum and product": f"{EACH} {{ s += x[i]; t *= x[i] > 6 ? 2 : 1; }}",
    "nest": f"for (int r = 0; r < n / 8; r++) {{ s += 1; {EACH} s += x[i]; }}",
    "skipped nest": f"for (int r = 0; r < n / 8; r++) if (r & 1) {{ {EACH} s += x[i]; }}",
    "rows": f"for (int r = 0; r < n / 8; r++) {{ T u = r; {EACH} u += x[i]; out[2 + r] = u; }}",
    "early exit": f"{EACH} {{ if ((i ^ 5) == 16) break; s += x[i]; }}",
}
IN_ORDER = {
    "observed": f"{EACH} {{ s += x[i]; out[2 + i] = s; }}",
    "doubled": f"{EACH} s = i < 9 ? s + s : s + x[i];",
    "mixed": f"{EACH} s = i == 5 ? s * 2 : s + x[i];",
    "reset": f"{EACH} s = x[i] > 6 ? 0 : s + x[i];",
    "tested": f"{EACH} if (s < 9) s += x[i];",
    "lagging": f"{EACH} {{ t = s; s += x[i]; }}",
}
EXTREMES = {
    "fmax": f"{EACH} s = fmax(s, x[i]);",
    "fmin": f"{EACH} s = fmin(x[i], s);",
    "if": f"{EACH} if (x[i] > s) s = x[i];",
    "if equal": f"{EACH} if (x[i] <= s) s = x[i];",
    "keeping": f"{EACH} s = s > x[i] ? s : x[i];",
    "guarded": f"{EACH} {{ T v = x[i]; if (i % 4 != 1 && v < s) s = v; }}",
    "guarded fmax": f"{EACH} {{ T v = x[i]; if (i & 2) s = fmax(s, v); }}",
    "nested fmax": f"{EACH} {{ T v = x[i]; s = i & 1 ? s : i & 2 ? fmax(s, v) : s; }}",
    "place": f"{EACH} if (x[i] > s) {{ s = x[i]; t = i; }}",
    "rows": f"for (int r = 0; r < n / 8; r++) {{ T u = x[r]; {EACH} if (x[i] > u) u = x[i]; "
    "out[2 + r] = u; }",
}


def source(body, factor=1, real="float"):
    return f"#define FACTOR {factor}\ntypedef {real} T;" + KERNEL.replace("BODY", body)


def call(x, n, first=3):
    return Call("reduce", x, np.full(2 + len(x), first, x.dtype), np.int32(n))


def whole(rng, dtype=np.float32):
    """Floats whose sums are exact in any order."""
    return rng.integers(-8, 9, 40).astype(dtype)


def check_software(text, calls, options=""):
    """Against PoCL, which keeps source order."""
    program, expected = build(text, options), run_on_pocl(build_on_pocl(text), calls)
    for level in SOFTWARE:
        with open_level(program, level) as device:
            assert_same(execute(device, calls).arrays, expected, level)
    return program


def intervals(program):
    return [loop["ii"] for loop in program.report()["kernels"]["reduce"]["loops"]]


@pytest.mark.parametrize("name", ["sum", "conditional"])
def test_a_relaxed_sum_takes_an_element_a_cycle(name):
    assert intervals(build(source(RELAXED[name]), "-fp-relaxed")) == [1]


@pytest.mark.slow
def test_work_items_need_no_partial_sums():
    text = source(RELAXED["sum"].replace("x[i]", "x[i + get_global_id(0)]"))
    plain, relaxed = (
        build(text, each).report()["kernels"]["reduce"] for each in ("", "-fp-relaxed")
    )
    assert relaxed["loops"][0]["ii"] == 1
    assert relaxed["area"] == plain["area"]


@pytest.mark.parametrize("operator", "+*")
def test_in_source_order_an_operator_takes_six_cycles_at_most(operator):
    kernel = build(source(f"{EACH} s {operator}= x[i];")).report()["kernels"]["reduce"]
    (loop,) = kernel["loops"]
    assert 1 < loop["ii"] <= 6
    assert kernel["area"]["dsps"] <= 4
    assert loop["bottleneck"]["variable"] == "s"


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1, 3])
@pytest.mark.parametrize("name", [*RELAXED, *IN_ORDER])
def test_relaxed_results(name, factor, rng):
    text = source((RELAXED | IN_ORDER)[name], factor)
    calls = [call(whole(rng), n) for n in (0, 1, 2, 7, 33)]
    program = check_software(text, calls, "-fp-relaxed")
    assert name in IN_ORDER or set(intervals(program)) == {1}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "real"), [("several", "double"), ("rows", "float")])
def test_the_emulator_and_the_hardware_round_alike(name, real, rng):
    program = build(source(RELAXED[name], 1, real), "-fp-relaxed")
    x = rng.standard_normal(40).astype({"float": np.float32, "double": np.float64}[real])
    results = []
    for level in ("emulator", "stalling"):
        with open_level(program, level) as device:
            results.append(execute(device, [call(x, 25), call(x, 3)]).arrays)
    assert_same(*results, name)
    assert set(intervals(program)) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1, 4])
@pytest.mark.parametrize("name", EXTREMES)
def test_extremes_take_an_iteration_a_cycle_with_no_option(name, factor, rng):
    text = source(EXTREMES[name], factor)
    # OpenCL leaves open which zero fmin and fmax give.
    values = np.float32([np.nan, 0, 1, -1, 2, -np.inf, *([] if "fm" in name else [-0.0, -0.0])])
    calls = [call(rng.choice(values, 40), n % 19, rng.choice(values)) for n in range(60)]
    assert intervals(check_software(text, calls))[-1] == 1


def test_a_long_run_of_selects_on_a_recurrence_compiles(rng):
    """Each has two arms in the cycle, so there are 2**40 ways through them."""
    swaps = "".join(
        f"if ((i + n) % 64 == {k} || i == {k}) {{ T u = s; s = t; t = u; }}" for k in range(40)
    )
    text, calls = source(f"{EACH} {{ {swaps} }}"), [call(whole(rng), n) for n in (1, 2, 39)]
    check_software(text, calls)
