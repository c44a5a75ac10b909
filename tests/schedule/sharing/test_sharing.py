"""Operators are shared, or iterate, where there is time for that and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest

import clhls
from clhls.boards import find_target
from clhls.cost.area import kernel_area, total
from tests.harness import Call, build, check

ROWS = "for (int j = 0; j < n; j++) {{ int s = 0; {} s += a[i] ^ j; out[j] = s / a[j]; }}"
PRODUCTS = "for (int i = 0; i < n; i++) out[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4];"
SUM = "for (int i = 0; i < n; i++) s = s + a[i] + a[i + 1] + a[i + 2];"


def kernel(body, kind):
    arguments = f"global const {kind} *restrict a, global {kind} *restrict out, int n"
    return f"kernel void k({arguments}) {{\n{body}\n}}"


def plan_of(body, kind="int", **options):
    return build(kernel(body, kind), "-O1", **options).compilation.plan.kernels[0]


def shared(plan):
    """The name of each operator, the operations that it does, and whether it iterates."""
    operators = [each for body in plan.body.walk() for each in body.operators]
    return sorted((x.circuit.name, len(x.sites), bool(x.circuit.steps)) for x in operators)


def cycles(body, kind, n, **options):
    """On a calm memory, once every level has given PoCL's results."""
    a = np.random.default_rng(1).uniform(1, 30_000, 80).astype({"int": "i4", "float": "f4"}[kind])
    a[::3] *= -1
    call = Call("k", a, np.zeros_like(a), np.int32(n))
    return check(kernel(body, kind), call, options="-O1", **options)["calm"].cycles


def interval(body, kind, **options):
    """Loads that meet at the bus can move a launch's end by a cycle."""
    return round((cycles(body, kind, 16, **options) - cycles(body, kind, 8, **options)) / 8)


@pytest.mark.parametrize(
    ("body", "kind", "operators"),
    [
        ("*out = a[0] / a[1] + a[2] % a[3];", "int", [("divide", 2, True)]),
        ("*out = a[0] / 4 + a[1] * 5;", "int", []),
        ("*out = a[0] * a[1];", "int", [("multiply", 3, False)]),
        ("*out = a[0] + a[1];", "float", []),
        ("*out = a[0] + a[1] - a[2] + a[3];", "float", [("float_add", 3, False)]),
        ("out[0] = a[0] * 2; out[1] = a[1] * 4;", "float", []),
        ("*out = sqrt(1 / a[0]);", "float", [("float_divide", 1, True), ("float_sqrt", 1, True)]),
        ("out[0] = exp(a[0]); out[1] = exp(a[1]);", "float", [("exp", 2, False)]),
        ("for (int i = 0; i < n; i++) out[i] = a[i] / n;", "int", []),
        (ROWS.format("for (int i = 0; i < 40; i++)"), "int", [("divide", 1, True)]),
        (ROWS.format("for (int i = 0; i < 20; i++)"), "int", []),
        (ROWS.format("for (int i = 0; i < n; i++)"), "int", []),
        (ROWS.format("if (j & 1) for (int i = 0; i < 40; i++)"), "int", []),
        (
            "#pragma ii 40\n" + ROWS.format("for (int i = 0; i < n; i++)"),
            "int",
            [("divide", 1, True)],
        ),
    ],
)
def test_what_is_shared(body, kind, operators):
    assert shared(plan_of(body, kind)) == operators


def test_a_product_without_dsps_iterates():
    plan = plan_of("*out = a[0] * a[1] + a[2] * a[3];", target="hx8k-breakout")
    assert shared(plan) == [("multiply", 2, True)]


def test_a_shared_operator_is_counted_once():
    def luts(terms):
        plan = plan_of(f"*out = {' + '.join(f'as_float(n + {k})' for k in range(terms))};", "float")
        return total(kernel_area(plan, find_target("generic"))).luts

    assert luts(9) - luts(3) < luts(2) - luts(1)


def test_a_value_takes_a_register_for_each_interval():
    def bits(ii):
        loop = f"#pragma ii {ii}\nfor (int i = 0; i < n; i++) out[i] = a[i] / n + a[i];"
        return max(each.register_bits for each in plan_of(loop).body.all_loops()[0].body.clusters)

    assert bits(4) < bits(1) / 2


def test_a_recurrence_keeps_its_own_operators_and_its_interval():
    term = "a[i] * a[i + 1] + a[i + 2] * a[i + 3] + a[i + 4]"
    plans = [
        plan_of(f"float y = 0; for (int i = 0; i < n; i++) out[i] = y = y * y + ({x});", "float")
        for x in (term, "a[i]")
    ]
    assert shared(plans[0]) == [("float_add", 2, False), ("float_multiply", 2, False)]
    assert plans[0].body.all_loops()[0].ii == plans[1].body.all_loops()[0].ii


def test_sharing_never_breaks_an_interval_that_was_asked_for():
    least = plan_of(f"float s = 0; {SUM} *out = s;", "float").body.all_loops()[0].ii
    tight, loose = (
        plan_of(f"float s = 0;\n#pragma ii {ii}\n{SUM} *out = s;", "float")
        for ii in (least, 2 * least)
    )
    assert (tight.body.all_loops()[0].ii, shared(tight)) == (least, [])
    assert shared(loose) == [("float_add", 3, False)]


def test_each_further_division_takes_a_cycle_a_bit():
    def divisions(count):
        terms = " ^ ".join(f"(n + 100000u) / (n ^ {k}u)" for k in range(1, count + 1))
        return cycles(f"*out = {terms};", "int", 8)

    assert divisions(3) - divisions(2) == 33


def test_a_quotient_and_its_remainder_take_one_turn():
    def both(other):
        return cycles(f"uint x = n + 100000; *out = x / n ^ {other} % n;", "int", 7)

    assert both("(x ^ 1)") - both("x") == 34


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        (f"#pragma ii 2\n{PRODUCTS}", "float", 2),
        (f"#pragma ii 3\n{PRODUCTS}", "int", 3),
        (f"float s = 0;\n#pragma ii 24\n{SUM} *out = s;", "float", 24),
        ("#pragma ii 70\nfor (int i = 0; i < n; i++) out[i] = a[i] / n / a[i + 1];", "float", 70),
        (ROWS.format("for (int i = 0; i < 40; i++)"), "int", 40),
    ],
)
def test_a_loop_that_shares_keeps_its_interval(body, kind, expected):
    assert shared(plan_of(body, kind))
    assert interval(body, kind) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "clock_mhz"), [("generic", 200), ("icebreaker", 24), ("hx8k-breakout", 50)]
)
def test_one_operator_serves_both_sides_of_a_loop_while_stores_stall(name, clock_mhz):
    body = """
        float x = a[1] / a[2];
        for (int i = 0; i < 2; i++) out[i] = x;
        out[8] = x; out[24] = a[4] * a[5]; out[40] = x / a[4];
        out[56] = a[a[5] > x] / x * a[7];
    """
    target = replace(find_target(name), clock_mhz=clock_mhz)
    assert (
        sum(n for what, n, _ in shared(plan_of(body, "float", target=target)) if "div" in what) == 3
    )
    assert cycles(body, "float", 0, target=target, least_queues=True)


@pytest.mark.slow
def test_math_functions_share_a_circuit_and_keep_their_bits():
    source = kernel("out[0] = log(a[0]); out[1] = log(a[1]);", "float")
    call = Call("k", np.array([0.3, 77], "f4"), np.zeros(2, "f4"), np.int32(0))
    runs = check(source, call, ulps=3)
    assert runs["stalling"].arrays[1].tobytes() == runs["emulator"].arrays[1].tobytes()


def test_a_division_that_only_a_bounds_check_needs():
    program = build(kernel("int t[1] = {5}; *out = t[7 / n];", "int"))
    assert shared(program.compilation.plan.kernels[0]) == []
    with program.open("amaranth") as device:
        a, out = (device.buffer(np.zeros(1, "i4")) for _ in range(2))
        device.launch("k", a, out, 8).wait()
        assert out.read()[0] == 5
        with pytest.raises(clhls.KernelFault):
            device.launch("k", a, out, 7).wait()
