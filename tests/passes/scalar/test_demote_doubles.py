"""Float operators stand in for double ones only where every bit of the result is the same."""

import re

import numpy as np
import pytest

from clhls.ir.nodes import Op, walk
from clhls.ir.opcodes import FloatMode
from clhls.passes.scalar.demote_doubles import demote_doubles
from clhls.passes.scalar.powers import simplify_powers
from tests.frontend.support import kernel_of
from tests.harness import Call, assert_same, build, build_on_pocl, check, interpret, run_on_pocl

FREE = [
    "x * 0.75",
    "1.0 - x",
    "x / 3.0",
    "3.0 / x",
    "(double)x * y",
    "(double)x + y",
    "sqrt((double)x)",
    "-(x * 1.25)",
    "fabs(x - 0.5)",
    "x * 0x1p-140",
    "x > 0.5 ? x : 0.1",
    "x < y ? x * 3.0 : y + 1.0",
    "fmax(x * 5.0, 0.1)",
    "fmin((double)x, -1e-60)",
    "floor((double)x) * 7.0",
    "x < 0.1",
    "x <= 0.1",
    "x > -0.1",
    "x >= 1e-50",
    "x < 1e300",
    "x == 0.1",
    "x != 0.5",
    "(double)x < y",
    "(int)fmin(fmax((double)x, -1000.0), 1000.0)",
    "(double)n",
    "(short)n * 0.375",
    "(int)((uchar)n * 0.25 + (uchar)(n >> 8) / 2.0 - 3.5)",
    "y + 2.0 * x",
    "y - x * 0.5",
    "x * 0.125 - 1.0",
    "pow((double)x, 2.0)",
]
NEEDED = [
    "x * 0.1",
    "x * 0.75 + y",
    "x * 0.5 * y",
    "x + 1.0 + y",
    "n * 0.5 + x",
    "(n >> 6) * 3.0",
    "(int)(fmin(fabs(x), 9.0f) + 0.5)",
    "x * 0.75 < y",
    "(short)n * 0.375 * (short)n + x",
    "convert_float_rtz(x * 3.0)",
    "x * 0x1p-200 * 0x1p200",
]


def source_of(expressions):
    lines = "\n".join(f"*to++ = {expression};" for expression in expressions)
    return f"""
        kernel void k(global const float2 *in, global float *out) {{
            int i = get_global_id(0);
            float x = in[i].x, y = in[i].y;
            int n = as_int(y);
            global float *to = out + {len(expressions)} * i;
            {lines}
        }}"""


def demoted(expressions):
    return demote_doubles(simplify_powers(kernel_of(source_of(expressions))))


def has_doubles(kernel):
    ops = [op for op in walk(kernel.body) if isinstance(op, Op) and isinstance(op.attr, FloatMode)]
    return any(64 in (op.width, op.args[0].width) for op in ops)


def operands(rng, count):
    """Pairs of any bits, of neighbours of the literals, and of like size with few ones."""
    bits = rng.integers(0, 1 << 32, (count, 2), dtype=np.uint32)
    edges = np.float32([0, 0.1, 0.5, 1, 8, 1e-38, 2e-38, 1e-44, 3.4028235e38, np.inf])
    near = rng.choice(edges, (count, 2)).view(np.int32) + rng.integers(-2, 3, (count, 2))
    near = np.abs(near).astype(np.uint32) | bits & 0x8000_0000
    exponents = rng.choice([0, 20, 127, 240], (count, 1)) + rng.integers(-15, 16, (count, 2))
    runs = (1 << rng.integers(0, 24, (count, 2))) - (1 << rng.integers(0, 24, (count, 2)))
    alike = (np.clip(exponents, 0, 254) << 23 | runs & 0x7F_FFFF).astype(np.uint32)
    return np.concatenate([bits, near, alike | bits & 0x8000_0000]).view(np.float32)


@pytest.mark.parametrize("expression", FREE + NEEDED)
def test_which_expressions_need_a_double(expression):
    assert has_doubles(demoted([expression])) == (expression in NEEDED)


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_the_bits_are_those_of_doubles(rng, count):
    expressions, given = FREE + NEEDED, operands(rng, count)
    given.view(np.uint32)[np.isnan(given)] |= 0x40_0000  # fmin may treat a signalling NaN apart
    out = np.zeros(len(given) * len(expressions), np.float32)
    call = Call("k", given, out, global_size=len(given))
    want = run_on_pocl(build_on_pocl(source_of(expressions)), [call])
    interpret(demoted(expressions), given, out, global_size=len(given))
    assert_same([out], want[1:], "demoted")


@pytest.mark.parametrize("operation", [np.add, np.multiply, np.divide, lambda x, y: np.sqrt(x)])
def test_rounding_twice_is_rounding_once(rng, operation):
    """On the processor's own floats, since the interpreter computes floats by way of doubles."""
    x, y = operands(rng, 300_000).T
    with np.errstate(all="ignore"):
        twice = operation(x.astype(np.float64), y.astype(np.float64)).astype(np.float32)
        assert_same([operation(x, y)], [twice], "in float")


def test_literals_are_doubles_in_hardware(rng):
    source = """
        kernel void k(global long *whole, global float *real, int seconds) {
            whole[0] = seconds * 1e9;
            whole[1] = sizeof(0.1);
            real[0] = real[0] * 0.1;
            real[1] = real[1] - 0.5 * real[2];
        }"""
    call = Call("k", np.zeros(2, np.int64), rng.random(3, np.float32), np.int32(123456789))
    runs = check(source, call, levels=("emulator", "optimised", "calm"))
    assert runs["calm"].arrays[0].tolist() == [123456789 * 10**9, 8]


def test_a_remark_gives_the_cost_of_a_literal():
    source = """kernel void k(global float *f, global double *d) {
        f[0] = f[0] * 0.5;
        f[1] = f[1] * 0.1;
        d[0] = d[0] * 0.1;
        f[2] = 0.1 * 3;
    }"""
    remarks = build(source).report()["kernels"]["k"]["remarks"]
    (remark,) = [each for each in remarks if "literal" in each["message"]]
    assert remark["line"] == 3
    wide, narrow = re.findall(r"([\d,]+) LUTs and (\d+) DSP", remark["message"].replace(",", ""))
    assert all(int(more) > int(less) for more, less in zip(wide, narrow, strict=True))
    assert "suffix 'f'" in remark["help"] and "-cl-single-precision-constant" in remark["help"]
