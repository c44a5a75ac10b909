"""Which accesses get units that count their own addresses, and what those units then do."""

from dataclasses import replace

import numpy as np
import pytest

from clhls.boards import find_target
from clhls.plan.units import LoadPlan
from clhls.rtl_templates.lsu.part import find
from clhls.rtl_templates.lsu.shared_buffer import BufferShare
from tests.harness import Call, build, check

HEAD = "__kernel void k(__global int *restrict a, __global int *restrict b, int n, int skip)"
EACH = "for (int i = 0; i < n; i++)"

# For each body: its loads as (sequential, steady), and whether its stores are sequential.
BODIES = {
    "offset": (f"{EACH} b[i + 3] = a[i + skip];", [(True, True)], [True]),
    "paired": (f"{EACH} b[i] = a[i] - a[i + skip + 200];", [(True, True)] * 2, [True]),
    "conditional": (f"{EACH} if (i % 11 > 8) b[i] = a[i];", [(True, False)], [True]),
    "switched_off": (f"{EACH} b[i] = skip > 5 ? a[i + 9999] : i;", [(True, True)], [True]),
    "fed": (f"{EACH} a[i + 25] = a[i] + 1;", [(True, False)], [True]),
    "strided": (f"{EACH} b[2 * i] = a[n - i];", [(False, False)], [False]),
    "rows_overlap": (
        f"for (int r = 0; r < 3; r++) {EACH} b[r * (n + 1) + i] = a[r * skip + i];",
        [(False, False)],
        [False],
    ),
    "rows_in_turn": (
        "#pragma disable_loop_pipelining\nfor (int r = 0; r < 4; r++)\n"
        "for (int i = 0; i < n - 13 * r; i++) a[r + 1 + i] += i;",
        [(True, True)],
        [True],
    ),
}


def source(name):
    return f"{HEAD} {{\n{BODIES[name][0]}\n}}"


@pytest.mark.parametrize("name", BODIES)
def test_which_units_are_sequential(name):
    (kernel,) = build(source(name)).compilation.plan.kernels
    units = [unit for body in kernel.body.walk() for unit in body.units.values()]
    loads = [(unit.sequential, unit.steady) for unit in units if hasattr(unit, "steady")]
    stores = [unit.sequential for unit in units if not hasattr(unit, "steady")]
    assert (loads, stores) == BODIES[name][1:]


@pytest.mark.parametrize(
    ("value", "options", "pairs"),
    [
        ("a[i] + a[i + skip] * a[i + n]", {}, [True, True, False]),
        ("a[i] + (i & 1 ? a[i + skip] : 0)", {}, [False, False]),
        ("a[i] + a[i + skip]", {"bus_width": 128}, [False, False]),
        ("a[i] + a[i + skip]", {"memory_latency_cycles": 60}, [False, False]),
    ],
)
def test_which_loads_share_a_ram(value, options, pairs):
    target = replace(find_target("generic"), **options)
    (kernel,) = build(
        f"{HEAD} {{ {EACH} b[i] = {value}; }}", target=target
    ).compilation.plan.kernels
    units = kernel.body.all_loops()[0].body.units.values()
    assert [bool(find(x.parts, BufferShare)) for x in units if isinstance(x, LoadPlan)] == pairs


@pytest.mark.slow
def test_loads_that_share_a_ram_keep_their_rate_at_any_distance(rng):
    a, b = rng.integers(0, 1000, (2, 520), np.int32)
    for skip in (0, 1, 4, 7):
        short, long = (
            check(source("paired"), Call("k", a, b, np.int32(n), np.int32(skip)))["calm"].cycles
            for n in (128, 256)
        )
        assert long - short == 128


@pytest.mark.slow
@pytest.mark.parametrize("bus_width", [32, 256])
@pytest.mark.parametrize(
    "name", ["offset", "paired", "conditional", "switched_off", "fed", "rows_in_turn"]
)
def test_runs_of_any_length_follow_each_other(name, bus_width, rng):
    a, b = rng.integers(0, 1000, (2, 256), np.int32)
    calls = [Call("k", a, b, np.int32(n), np.int32(n % 5)) for n in (37, 0, 1, 16)]
    check(source(name), *calls, target=replace(find_target("generic"), bus_width=bus_width))
