"""A global load waits for an earlier iteration's store only if their addresses may meet."""

import numpy as np
import pytest

from tests.harness import Call, build, check

SOURCE = """
kernel void k(global {kind} *restrict a, global const int *restrict p, int n)
{{
    for (int i = 0; i < n; i++) {{ {body} }}
}}
"""
SCATTER = "a[p[i]] += i;"


def source(body, kind="int"):
    return SOURCE.format(body=body, kind=kind)


def watched(body, kind="int", **options):
    """How many stores each load with a scoreboard watches."""
    plan = build(source(body, kind), **options).compilation.plan.kernels[0]
    return [len(x) for each in plan.body.walk() for x in each.watches.values()]


def cycles(body, places, **options):
    call = Call("k", np.arange(2100, dtype=np.int32), np.int32(places), np.int32(len(places)))
    return check(source(body), call, levels=["calm"], **options)["calm"].cycles


@pytest.mark.parametrize(
    ("body", "scoreboards"),
    [
        (SCATTER, [1]),
        ("if (a[p[i]] < i) a[p[i]] = i;", [1]),
        ("a[i] = a[p[i]] + a[p[i] + 40];", [1, 1]),
        ("a[i + 9] = a[i];", []),
        ("a[a[p[i]]] = i;", []),
        ("((volatile global int *)a)[p[i]] += i;", []),
        ("vstore2(vload2(0, a + p[i]) + 1, 0, a + p[i]);", []),
    ],
)
def test_which_loads_get_one(body, scoreboards):
    assert watched(body) == scoreboards


def test_each_of_two_stores_may_depend_on_the_other_ones_load():
    text = """
    kernel void k(global int *restrict a, global int *restrict b, global const int *restrict p)
    {
        for (int i = 0; i < 6; i++) {
            int x = a[p[i]], y = b[p[i]];
            if (y > 0) a[p[i]] = x + 1;
            if (x > 0) b[p[i]] = y + 1;
        }
    }
    """
    a, b, places = np.int32([1, 0, 1, 0]), np.int32([1, 1, 0, 0]), np.int32([0, 0, 1, 2, 3, 0])
    check(text, Call("k", a, b, places), levels=["stalling"])


def test_a_board_gets_one_too():
    assert watched(SCATTER, target="ulx3s-25f") == [1]


@pytest.mark.slow
def test_places_that_differ_take_a_cycle_each(rng):
    places = rng.permutation(1024)[:96]
    # The bus also brings a line of `p` for every eighth iteration.
    assert 48 <= cycles(SCATTER, places) - cycles(SCATTER, places[:48]) <= 48 + 6


@pytest.mark.slow
def test_a_place_that_comes_again_takes_a_round_trip():
    assert 2 * 40 < cycles(SCATTER, [5] * 4) - cycles(SCATTER, [5] * 3) <= 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "kind", "options"),
    [
        (SCATTER, "int", {"least_queues": True}),
        ("if (a[p[i]] & 3) a[p[i] ^ 1] = a[p[i]] + i;", "char", {}),
        ("if (i & 1) a[i] = a[p[i]] + ((global char *)a)[p[i] * 3];", "int", {}),
        ("for (int j = 0; j < (p[i] & 3); j++) a[p[i + j]] = a[i] + 1;", "short", {}),
    ],
)
def test_places_that_meet_keep_their_order(body, kind, options, rng):
    a = rng.integers(0, 99, 64).astype({"int": "i4", "short": "i2", "char": "i1"}[kind])
    places = np.int32(np.arange(44) + rng.integers(-3, 2, 44)).clip(0)
    assert watched(body, kind)
    check(source(body, kind), Call("k", a, places, np.int32(40)), **options)
