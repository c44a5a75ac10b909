"""Runs that only ever advance are read ahead."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = """kernel void k(global const T *restrict a, global const T *restrict b,
                        global int *restrict out, int m, int n)"""
BODIES = {
    "a merge": """
        int i = 0, j = 0, k = 0;
        while (i < m && j < n) out[k++] = a[i] <= b[j] ? a[i++] : b[j++];
        out[k] = i - j;""",
    "a counted merge from odd places": """
        int i = 3, j = 1;
        for (int k = 0; k < m + n - 4; k++)
            if (j >= n || (i < m && a[i] < b[j])) out[k] = a[i++]; else out[k] = b[j++];""",
    "an intersection": """
        int i = 0, j = 0, found = 0;
        while (i < m && j < n) {
            T x = a[i], y = b[j];
            found += x == y;
            i += x <= y;
            j += y <= x;
        }
        *out = found;""",
    "pointers": """
        global const T *p = a, *q = b;
        int k = 0;
        while (p < a + m && q < b + n) { if (*p < *q) out[k++] = *p++; else q++; }""",
    "a subsequence": """
        int j = 0;
        for (int i = 0; i < m && j < n; i++) if (a[i] >= b[j]) j++;
        *out = j;""",
    "merges that follow each other": """
        int i = 0, j = 0, k = 0;
        for (int most = 1; most < 100; most += 33)
            while (i < m && j < n && a[i] < most) out[k++] = a[i] <= b[j] ? a[i++] : b[j++];""",
}
TYPES = {"int": np.int32, "uchar": np.uint8, "double": np.float64}


def call(rng, dtype, m, n, top=120):
    a, b = (np.sort(rng.integers(0, top, max(size, 4))).astype(dtype) for size in (m, n))
    return Call("k", a, b, np.zeros(m + n + 1, np.int32), np.int32(m), np.int32(n))


@pytest.mark.slow
@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("element", TYPES)
def test_it_is_read_ahead_and_right_at_every_length(name, element, rng):
    source, options = f"{HEAD} {{{BODIES[name]}}}", f"-DT={element}"
    (rewrite,) = build(source, options).report()["kernels"]["k"]["rewrites"]
    assert rewrite["summary"].startswith("reads ahead in")
    sizes = [(0, 5), (4, 4), (8, 9), (40, 7), (1300, 900)]
    calls = [call(rng, TYPES[element], *each) for each in sizes]
    calls.append(call(rng, TYPES[element], 1300, 5, top=1))  # one run alone advances
    check(source, *calls, options=options, levels=["emulator", "optimised"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a merge", "an intersection"])
def test_a_step_takes_under_three_cycles(name, rng):
    source, launch = f"{HEAD} {{{BODIES[name]}}}", call(rng, np.int32, 500, 500, top=10**6)
    runs = check(source, launch, options="-DT=int", levels=["calm", "stalling"])
    assert runs["calm"].cycles < 3 * 1000


def test_a_run_that_the_loop_stores_to_is_left_alone():
    source = """kernel void k(global int *a, int n)
    { int i = 0; for (int k = 0; k < n; k++) { if (a[i] > k) i++; a[k] = i; } }"""
    assert "reads ahead" not in str(build(source).report()["kernels"]["k"]["rewrites"])
