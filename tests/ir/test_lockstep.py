"""Work-items in lockstep must be impossible to tell from work-items that run one at a time."""

import warnings
from itertools import product
from random import Random

import numpy as np
import pytest

import clhls
from clhls.ir import floats, semantics
from clhls.ir.interpreter import execution
from clhls.ir.interpreter.lockstep import launch, operators
from clhls.ir.nodes import Op, undef
from clhls.ir.opcodes import FloatMode, Opcode
from tests import harness
from tools.fuzz.pieces import render
from tools.fuzz.trial import Recipe


def integers(width):
    rng, mask = Random(width), (1 << width) - 1
    edges = [0, 1, 2, 7, width - 1, width, 64, 65, mask >> 1, (mask >> 1) + 1, mask - 1, mask]
    return sorted({x & mask for x in edges} | {rng.getrandbits(width) for _ in range(4)})


def reals(width):
    form, rng = floats.FORMATS[width], Random(width)
    least = 1 << form.fraction_bits
    sizes = [0, 1, least - 1, least, least + 1, form.infinity - 1, form.infinity, form.nan + 1]
    sizes += [form.one + k * least // 4 for k in (-4, -1, 0, 2, 5)]
    sizes += [form.one + min(k, form.bias) * least for k in (31, 32, 63, 64)]
    sizes += [rng.getrandbits(width - 1), form.one + rng.getrandbits(form.fraction_bits)]
    return [size | sign for size in sizes for sign in (0, form.sign)]


def assert_agrees(code, width, widths, attr, samples):
    op = Op(code=code, width=width, attr=attr, args=[undef(each) for each in widths])
    cases = list(product(*map(samples, widths)))
    columns = zip(zip(*cases, strict=True), widths, strict=True)
    args = [np.array(column, operators.lane_type(bits)) for column, bits in columns]
    got = operators.function(op)(args, len(cases))
    one = semantics.function(code, width, widths, attr)
    assert got.dtype == operators.lane_type(width)
    assert got.tolist() == [one(*case) for case in cases], (code, width, widths, attr)


@pytest.mark.parametrize("w", [1, 8, 32, 46, 64, 100])
def test_integer_operations_agree_with_their_definitions(w):
    for name in "ADD", "SUB", "MUL", "UDIV", "SDIV", "UREM", "SREM", "AND", "OR", "XOR":
        assert_agrees(Opcode[name], w, (w, w), None, integers)
    for code, count in product([Opcode.SHL, Opcode.LSHR, Opcode.ASHR], [8, w]):
        assert_agrees(code, w, (w, count), None, integers)
    for code in Opcode.EQ, Opcode.ULT, Opcode.SLT:
        assert_agrees(code, 1, (w, w), None, integers)
    for code in Opcode.NOT, Opcode.CLZ, Opcode.POPCOUNT, Opcode.REG:
        assert_agrees(code, w, (w,), None, integers)
    for code in Opcode.ZEXT, Opcode.SEXT:
        assert_agrees(code, w + 18, (w,), None, integers)
    assert_agrees(Opcode.SELECT, w, (1, w, w), None, integers)
    assert_agrees(Opcode.SLICE, (w + 1) // 2, (w,), w // 2, integers)
    assert_agrees(Opcode.CONCAT, w + 18, (3, w, 15), None, integers)
    assert_agrees(Opcode.TABLE, 8, (w,), (5, 6, 255), integers)


@pytest.mark.parametrize("w", [16, 32, 64])
@pytest.mark.parametrize(
    "mode",
    [
        FloatMode(),
        FloatMode(flush_denormals=True, finite_only=True),
        FloatMode("rtz", signed=False),
        FloatMode("rtn"),
    ],
    ids=["plain", "relaxed", "rtz", "rtn"],
)
def test_float_operations_agree_with_their_definitions(w, mode):
    if mode.rounding == "rte":
        for code in Opcode.FADD, Opcode.FMUL, Opcode.FDIV, Opcode.FMIN, Opcode.FMAX:
            assert_agrees(code, w, (w, w), mode, reals)
        for code in Opcode.FEQ, Opcode.FLT, Opcode.FLE:
            assert_agrees(code, 1, (w, w), mode, reals)
        assert_agrees(Opcode.FMA, w, (w, w, w), mode, lambda width: reals(width)[::3])
    for code in Opcode.FSQRT, Opcode.FROUND:
        assert_agrees(code, w, (w,), mode, reals)
    for other in {16, 32, 64} - {w}:
        assert_agrees(Opcode.FCONVERT, other, (w,), mode, reals)
    for other in 8, 32, 64:
        assert_agrees(Opcode.FTOI, other, (w,), mode, reals)
        assert_agrees(Opcode.ITOF, w, (other,), mode, integers)


def test_a_fused_sum_just_off_a_tie_is_rounded_once():
    near_ties = np.array([1 + 2**-12, -1 - 2**-12, 2**-80, -(2**-80)], np.float32).view(np.uint32)
    assert_agrees(Opcode.FMA, 32, (32, 32, 32), FloatMode(), lambda _: near_ties.tolist())


@pytest.fixture
def both_ways(monkeypatch):
    """Runs calls both ways and compares all that a user sees. Gives whether lockstep finished."""
    finished, run = [], launch.Attempt.run

    def watched(attempt):
        finished.append((iterations := (yield from run(attempt))) is not None)
        return iterations

    def outcome(program, calls, least_items, **settings):
        monkeypatch.setattr(execution, "BREAK_EVEN_LANES", least_items)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                with program.open("emulator", **settings) as device:
                    result = [each.tobytes() for each in harness.execute(device, calls).arrays]
            except clhls.Error as error:
                result = repr(error)
        return result, [str(each.message) for each in caught]

    def compare(source, *calls, **settings):
        program = clhls.compile_source(source, "-w")
        finished.clear()
        assert outcome(program, calls, 1, **settings) == outcome(
            program, calls, 1 << 40, **settings
        ), source
        return finished == [True]

    monkeypatch.setattr(launch.Attempt, "run", watched)
    monkeypatch.setattr(launch, "BREAK_EVEN_LANES", 1)
    monkeypatch.setattr(launch, "_BATCH_LANES", 16)
    return compare


def kernel(body):
    return f"""__kernel void k(__global int *a, __global int *b) {{
        int i = get_global_id(0), l = get_local_id(0), g = get_group_id(0);
        __local int s[8];
        {body}
    }}"""


def call(same=False):
    a = np.arange(40, dtype=np.int32)
    return harness.Call("k", a, a if same else a * 3, global_size=40, local_size=8)


@pytest.mark.parametrize(
    ("body", "finishes"),
    [
        ("b[i] += a[i];", True),
        ("b[i] = exp(a[i] * 0.25f) + mul_hi((long)a[i] << 40, 1L << 40);", True),
        ("for (int k = 0; k < a[i] % 5; k++) b[i] += k;", True),
        ("int n = 0; for (int x = i; x > 1; n++) x = x & 1 ? 3 * x + 1 : x / 2; b[i] = n;", True),
        ("s[l] = a[i]; if (g & 1) { barrier(1); b[i] = s[7 - l]; }", True),
        ("int t[4]; t[i & 3] = i; b[i] = t[a[i] & 3];", True),
        ("int x; if (i & 1) x = 3; if (a[i] & 1 && x) b[i] = x;", True),
        ("atomic_add(&b[a[i] & 3], i); atomic_min(&a[i], -i);", True),
        ("for (int k = 0; k < i % 3 + 3; k++) b[i] = a[i] * a[3];", True),
        ("for (int k = 0; k < 3; k++) { b[i] = a[i]; b[i] += k; a[i] ^= b[i]; }", True),
        ("for (int k = 0; k < 3; k++) { int t[2] = {0}; t[i & 1] = 4; b[i] += t[k & 1]; }", True),
        ("for (int k = 0; k < 3; k++) { int n = 0; while (n <= k) n++; b[i] = n; }", True),
        ("if (i) b[i] = b[0];", True),
        ("int x = b[19]; if (i == 19) b[i] = 0; a[i] = x;", False),
        ("s[l] = 1; for (int k = 0; k < 3; k++) { barrier(1); b[i] = s[0]; } s[l] = 2;", False),
        ("b[i + 1] = 1;", False),
        ("*(__global int *)((__global char *)(b + i / 2 * 2) + (i == 38)) = 1;", False),
        ("b[i] += 1; if (i == 39) b[0] = 5;", False),
        ("s[l] = a[i]; if (g & 1) barrier(1); b[i] = s[7 - l];", False),
        ("b[i] += 1; if (i != 33) barrier(1);", False),
        ("int t[4]; t[0] = i; b[i] = t[i == 35];", False),
        ("if (g == 0) s[l] = 1; barrier(1); b[i] = s[l];", False),
        ("a[i] = atomic_inc(b);", False),
        ("atomic_inc(b); a[i] = b[0];", False),
        ("b[i] += 1; while (i == 20) a[i]++;", False),
    ],
)
def test_lockstep_finishes_only_launches_without_mistakes(both_ways, body, finishes):
    assert both_ways(kernel(body), call(), max_cycles=2000) == finishes


def test_two_arguments_may_be_one_buffer(both_ways):
    assert both_ways(kernel("b[i] += a[i];"), call(same=True))
    assert not both_ways(kernel("b[i] += a[39 - i];"), call(same=True))


@pytest.mark.slow
def test_random_accesses_get_the_same_warnings(both_ways):
    rng = Random(1)
    places = ["b[i]", "b[i]", "b[i ^ 1]", "b[g * 8]", "b[l]", "s[l]", "s[l]", "s[7 - l]", "s[0]"]
    guards = ["", "", "if (l == 0) ", "if (l == 1) ", "if (g == 1) ", "if (i == 32) "]
    actions = [
        "{} = x;",
        "x += {};",
        "x += {};",
        "atomic_add(&{}, x);",
        "((char *)&x)[l & 3] = {};",
    ]
    barriers = ["", "barrier(3);", "barrier(3);", "if (g & 1) barrier(3);"]
    finished = 0
    for _ in range(60):
        lines = [
            rng.choice(guards)
            + rng.choice(actions).format(rng.choice(places))
            + rng.choice(barriers)
            for _ in range(3)
        ]
        body = "\n".join(["int x = i; s[l] = i; barrier(3);", *lines, "a[i] = x;"])
        finished += both_ways(kernel(body), call())
    assert 15 < finished < 58


@pytest.mark.slow
def test_random_kernels_give_the_same_results(both_ways):
    cases = [Recipe("ndrange", seed).case() for seed in range(8)]
    assert sum(both_ways(render(case.source), *case.calls) for case in cases) >= 2
