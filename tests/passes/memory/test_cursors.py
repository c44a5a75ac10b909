"""Loops whose indices move as the data decide keep their rate."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = "kernel void k(global int *a, global int *out, int n)"
EACH = "for (int i = 1; i < n; i++)"
LOOPS = {
    "the place of the greatest": f"{EACH} if (a[i] > a[o]) o = i;",
    "no repeats": f"o = 1; {EACH} if (a[i] != out[o - 1]) out[o++] = a[i];",
    "no repeats, in place": f"{EACH} if (a[i] != a[o]) a[++o] = a[i];",
    "sums of segments": f"{EACH} {{ if (a[i] & 1) out[++o] = 0; out[o] += i; }}",
    "compaction in place": f"{EACH} if (a[i] > 1) a[o++] = a[i];",
    "both ends": "for (int j = n - 1; o < j; o++, j--) { int t = a[o]; a[o] = a[j], a[j] = t; }",
    "halves": "for (; o < n / 2; o++) { int t = a[o]; a[o] = a[n - 1 - o], a[n - 1 - o] = t; }",
    "two outputs": f"{EACH} {{ if (a[i] < 2) out[++o] = i; if (i % 3 == 0) out[++o] = 0; }}",
    "a counter that wraps at a run-time bound": f"{EACH} out[i] = o = (o + 1) % (n / 3 + 1);",
    "a counter that wraps at a constant": f"{EACH} out[i] = o = (o + 3) % 10;",
    "a checksum": f"{EACH} o = (o + (ushort)a[i]) % 251;",
}


def source(body):
    return f"{HEAD} {{ int o = 0; {body} out[0] = o; }}"


def calls(rng):
    for n in 0, 1, 2, 39:
        a, out = rng.integers(1, 4, (2, 40)).astype(np.int32)
        yield Call("k", a, out, np.int32(n))


def interval(text):
    return build(text).report()["kernels"]["k"]["loops"][0]["ii"]


@pytest.mark.slow
@pytest.mark.parametrize("name", LOOPS)
def test_it_is_right_and_takes_a_cycle(name, rng):
    check(text := source(LOOPS[name]), *calls(rng), levels=["optimised"])
    assert interval(text) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        f"o = 2; {EACH} if (a[i] > 1) a[o++ % 40] = a[i] + i;",
        "o = 2; for (int i = 0; i < n - 2; i++) if (a[i] > 1) a[o++] = a[i] + 1;",
        "for (int j = n / 2; o < j + 4; o++, j--) a[o + 4] = a[j + 4] + 1;",
    ],
)
def test_a_store_that_may_run_ahead_is_still_seen(body, rng):
    check(source(body), *calls(rng), levels=["calm"])


@pytest.mark.slow
def test_a_walk_through_a_table_of_unknown_size_is_cached(rng):
    table, out = rng.integers(0, 16, (2, 64)).astype(np.int32)
    text, call = (
        source(f"{EACH} o = a[4 * o + (i * i >> 2 & 3)];"),
        Call("k", table, out, np.int32(200)),
    )
    assert check(text, call, levels=["calm"])["calm"].cycles < 16 * 200
