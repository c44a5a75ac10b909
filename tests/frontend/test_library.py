"""The built-in functions that kernels/ cannot compare with PoCL bit for bit."""

import numpy as np
import pytest

from clhls import Local
from tests.frontend.support import run
from tests.harness import Call, assert_same, build_on_pocl, run_on_pocl


def on_both(source, *args, **sizes):
    """The arrays as PoCL leaves them. Ours are updated in place."""
    want = run_on_pocl(build_on_pocl(source), [Call("k", *args, **sizes)])
    run(source, *args, **sizes)
    return want


def test_printf(capsys):
    run(
        r"""kernel void k(int n, float f) {
            printf("%d %5u %-4hhx| %ld %c 100%% ", -n, n, n + 256, -1L << 40, 'a');
            printf("%s|%6s\n", "a%d", "b");
            printf("%.2f %e %v2hlf %#v4hhx\n", f, 1 / f, (float2)(f, 1), (uchar4)(1, 2, 3, 255));
            if (n < 0) printf("never");
        }""",
        42,
        2.5,
    )
    assert capsys.readouterr().out == (
        "-42    42 2a  | -1099511627776 a 100% a%d|     b\n"
        "2.50 4.000000e-01 2.500000,1.000000 0x1,0x2,0x3,0xff\n"
    )


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_length_and_normalize_neither_overflow_nor_underflow(name, dtype, rng):
    source = """kernel void k(global REAL4 *v, global REAL *size) {
        size_t id = get_global_id(0);
        size[id] = length(v[id]);
        v[id] = normalize(v[id]);
    }""".replace("REAL", name)
    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant + 3, info.maxexp - 3, 280).astype(int)[:, None]
    v = np.ldexp(rng.uniform(0.5, 1, (280, 4)) * rng.choice([-1, 1], (280, 4)), exponents).astype(
        dtype
    )
    scaled = np.ldexp(v.astype(np.float64), -exponents)
    norms = np.linalg.norm(scaled, axis=1, keepdims=True)
    run(source, v, size := np.zeros(280, dtype), global_size=280)
    want = [(scaled / norms).astype(dtype), np.ldexp(norms, exponents).ravel().astype(dtype)]
    assert_same([v, size], want, name, ulps=4)


def test_normalize_of_zero_and_of_infinity():
    v = np.float32([0, -0.0, -np.inf, 5])
    run("kernel void k(global float2 *v) { v[0] = normalize(v[0]); v[1] = normalize(v[1]); }", v)
    assert_same([v], [np.float32([0, -0.0, -1, 0])], "normalize")


@pytest.mark.slow
def test_every_math_function_is_near_pocl(rng):
    unary = """acos asin acospi asinpi asinh atan atanh atanpi cbrt cos cosh cospi degrees erf
        erfc exp exp2 exp10 expm1 ilogb lgamma log log2 log10 log1p logb radians rsqrt sin sinh
        sinpi tan tanh tanpi tgamma fast_length normalize"""
    fast = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan"
    binary = "atan2 atan2pi hypot pow powr remainder distance native_divide half_divide half_powr"
    calls = [
        *(f"{name}(x)" for name in unary.split()),
        *(f"{prefix}_{name}(x)" for prefix in ("native", "half") for name in fast.split()),
        *(f"{name}(x, y)" for name in binary.split()),
        *("acosh(1 + x)", "pown(x, 3)", "rootn(x, 3)", "smoothstep(0.2f, 0.8f, x)", "mad(x, y, x)"),
        *("sincos(x, &z)", "z", "remquo(5 * x, y, &n)", "n & 7", "lgamma_r(-x, &n)", "n"),
        *("fast_distance((float2)(x, y), 2)", "fast_normalize((float3)(x, y, 1)).y"),
    ]
    source = f"""kernel void k(global const float2 *in, global float *out) {{
        float x = in[get_global_id(0)].x, y = in[get_global_id(0)].y, z;
        int n;
        out += {len(calls)} * get_global_id(0);
        {"".join(f"*out++ = {call};" for call in calls)}
    }}"""
    given, out = rng.uniform(0.1, 0.9, 16).astype(np.float32), np.zeros((8, len(calls)), np.float32)
    _, want = on_both(source, given, out, global_size=8, local_size=1)
    near = np.isclose(out, want, rtol=2e-3, atol=1e-3).all(axis=0)
    assert [call for call, good in zip(calls, near, strict=True) if not good] == []


@pytest.mark.slow
@pytest.mark.parametrize(("word", "dtype"), [("int", np.int32), ("long", np.int64)])
def test_atomics(rng, word, dtype):
    calls = [f"{name}(at, v)" for name in ("add", "sub", "and", "or", "xor", "min", "max", "xchg")]
    calls += ["inc(at)", "dec(at)", "cmpxchg(at, old, v)"]
    steps = "".join(
        f"{{ {space} {type} *at = ({space} {type} *)&{space}s[id]; {type} v = *in++;"
        f"{type} old = *at + (v & 1); *out++ = {prefix}_{call}; }}"
        for space, prefix in (("global", "atomic" if word == "int" else "atom"), ("local", "atom"))
        for type in (word, f"u{word}")
        for call in calls
    )
    source = f"""kernel void k(global const {word} *in, global {word} *out, global {word} *globals,
                               local {word} *locals, global float *real) {{
        size_t id = get_global_id(0);
        in += 44 * id; out += 44 * id; locals[id] = 5;
        {steps}
        atomic_xchg(&real[id], atomic_xchg(&real[id], 0.0f) + locals[id]);
    }}"""
    arrays = [np.frombuffer(rng.bytes(8 * size), dtype, size).copy() for size in (352, 352, 8)]
    real = np.ones(8, np.float32)
    want = on_both(source, *arrays, Local(64), real, global_size=8, local_size=8)
    assert_same([*arrays, real], want, "atomics")


@pytest.mark.slow
def test_copies_by_the_work_group(rng):
    source = """kernel void k(global const short2 *in, global short2 *out) {
        local short2 tile[15];
        size_t group = get_group_id(0), me = get_local_id(0) + 3 * get_local_id(1);
        event_t done = async_work_group_copy(tile, in + 10 * group, 10, 0);
        done = async_work_group_strided_copy(tile + 10, in + group, 5, 3, done);
        wait_group_events(1, &done);
        tile[me] += tile[14 - me];
        barrier(CLK_LOCAL_MEM_FENCE);
        done = async_work_group_strided_copy(out + group, tile, 15, 2, 0);
        wait_group_events(1, &done);
    }"""
    arrays = [rng.integers(-999, 999, 40, dtype=np.int16), np.zeros(60, np.int16)]
    want = on_both(source, *arrays, global_size=(6, 2), local_size=(3, 2))
    assert_same(arrays, want, "copies")


def test_mixed_arguments_follow_the_usual_conversions():
    source = """kernel void k(global double *out, int n) {
        out[0] = min(n, 5u); out[1] = max((short)n, 70000); out[2] = sqrt(2); out[3] = fmax(n, 0.1);
        out[4] = sizeof(native_sqrt(4.0)); out[5] = clamp(2.5f, 0, 1);
    }"""
    run(source, out := np.zeros(6), -1)
    assert out.tolist() == [5, 70000, np.sqrt(np.float32(2)), 0.1, 4, 1]
