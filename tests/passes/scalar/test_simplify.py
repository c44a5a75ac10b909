"""Simplification and dead code."""

import numpy as np
import pytest

from clhls.ir.nodes import Load, Print
from tests.passes.stages import (
    agree,
    carried,
    kernel,
    loops,
    nodes,
    on_chip,
    operators,
    optimise,
    recurrence,
    structure,
    translate,
)

TABLE = "constant short table[2][3] = {{1, -2, 3}, {40, 50, 60}};"


def tidied(rng, body, through=structure):
    data = rng.integers(0, 3, 32).astype(np.int32)
    launches = [(data, np.zeros(32, np.int32), np.int32(n)) for n in (0, 1, 2)]
    return agree(TABLE + kernel(body), *launches, through=through)


def test_only_distinct_live_values_are_carried(rng):
    after = tidied(
        rng,
        """int twin = 0, fixed = n, unused = 1;
        for (int i = 0; i < n; i++) { out[twin++] = fixed + i; fixed = n; unused *= in[i]; }""",
    )
    (loop,) = loops(after)
    assert len(loop.carried) == 1
    assert not nodes(after, Load)


@pytest.mark.parametrize(
    "body",
    [
        "do { if (n) break; out[0] = 1; } while (0);",
        "for (int i = 0; i < 1; i++) out[i] = n;",
        "int row[64]; for (int i = 0; i < 64; i++) row[i] = i; out[0] = n;",
    ],
)
def test_loops_that_go(rng, body):
    after = tidied(rng, body, optimise)
    assert (loops(after), on_chip(after)) == ([], [])


def test_uninitialised_data_needs_no_select(rng):
    assert "select32" not in operators(tidied(rng, "int x; if (n) x = in[0]; if (n) out[0] = x;"))


def test_constant_tables(rng):
    after = tidied(rng, "out[0] = table[1][2]; out[1] = table[0][n];", optimise)
    assert not nodes(after, Load)
    assert sum(count for name, count in operators(after).items() if "table" in name) == 1


def test_what_the_outside_can_see_stays():
    body = """((volatile global int *)in)[0]; printf("%d", n); while (1);"""
    after = optimise(translate(kernel(body)))
    assert [len(each) for each in (nodes(after, Load), nodes(after, Print), loops(after))] == [
        1
    ] * 3


@pytest.mark.parametrize(
    "limit",
    [
        "s = clamp(s, -21, 30);",
        "s = max(min(s, n + 30), n);",
        "if (s > 30) s = 30; if (s < -21) s = -21;",
    ],
)
def test_a_clamp_compares_with_both_limits_at_once(rng, limit):
    body = (
        f"int s = 0; for (int i = 0; i < 32; i++) {{ s += 19 * in[i] - 19; {limit} out[i] = s; }}"
    )
    (loop,) = loops(tidied(rng, body, optimise))
    assert recurrence(carried(loop)["s"]) == 4  # add, compare, and two selects
    assert carried(loop)["s"].width == (32 if "n + 30" in limit else 6)
