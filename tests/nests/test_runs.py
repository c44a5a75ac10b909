"""Runs that only ever advance are read ahead."""

from itertools import cycle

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
    "two ends that meet": """
        int i = 0, j = m - 1, k = 0;
        while (i < j) { if (a[i] + a[j] < 110) i++; else out[k++] = a[j--]; }""",
    "a neighbour": """
        int i = 0, j = 0, k = 0;
        while (i + 1 < m && j < n) if (a[i + 1] < b[j]) out[k++] = a[i++]; else j++;""",
}
TYPES = {"int": np.int32, "uchar": np.uint8, "double": np.float64}


def call(rng, dtype, m, n, top=120):
    a, b = (np.sort(rng.integers(0, top, max(size, 4))).astype(dtype) for size in (m, n))
    return Call("k", a, b, np.zeros(m + n + 1, np.int32), np.int32(m), np.int32(n))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "element"), [*zip(BODIES, cycle(TYPES))])
def test_it_is_read_ahead_and_right_at_every_length(name, element, rng):
    source, options = f"{HEAD} {{{BODIES[name]}}}", f"-DT={element}"
    (rewrite,) = build(source, options).report()["kernels"]["k"]["rewrites"]
    assert rewrite["summary"].startswith("reads ahead in")
    sizes = [(0, 5), (4, 4), (8, 9), (40, 7), (1300, 900)]
    calls = [call(rng, TYPES[element], *each) for each in sizes]
    calls.append(call(rng, TYPES[element], 1300, 5, top=1))  # one run alone advances
    check(source, *calls, options=options, levels=["emulator", "optimised"])


@pytest.mark.slow
def test_a_step_takes_a_cycle_between_the_strips(rng):
    source, launch = f"{HEAD} {{{BODIES['a merge']}}}", call(rng, np.int32, 500, 500, top=10**6)
    runs = check(source, launch, options="-DT=int", levels=["calm", "stalling"])
    assert runs["calm"].cycles < 1.9 * 1000


@pytest.mark.slow
def test_a_small_device_reads_ahead_too(rng):
    source, given = f"{HEAD} {{{BODIES['an intersection']}}}", {"target": "icebreaker"}
    assert build(source, "-DT=int", **given).report()["kernels"]["k"]["rewrites"]
    check(source, call(rng, np.int32, 1300, 900), options="-DT=int", levels=["optimised"], **given)


PARSERS = {
    "escapes": "for (; i < n; i++) out[k++] = s[i] == 3 ? s[++i] ^ 32 : s[i];",
    "characters of several bytes": """
        while (i < n) {
            if (s[i] < 2) out[k++] = s[i++];
            else if (s[i] < 3) out[k++] = s[i + 1] << 6, i += 2;
            else out[k++] = s[i + 1] << 6 | s[i + 2], i += 3;
        }""",
    "words": """
        while (i < n) {
            while (i < n && !s[i]) i++;
            int start = i;
            while (i < n && s[i]) i++;
            out[k++] = i - start;
        }""",
    "runs": """
        while (i < n) {
            int r = 1;
            while (i + r < n && s[i + r] == s[i]) r++;
            out[k++] = r, i += r;
        }""",
    "literals and repeats": """
        while (i < n && k < n - 4) {
            int c = s[i++];
            if (c & 1) for (int j = 0; j < c; j++) out[k++] = s[i++];
            else { int v = s[i++]; for (int j = 0; j < c + 1; j++) out[k++] = v; }
        }""",
    "numbers with signs": """
        while (i < n) {
            int v = 0, sign = 1;
            if (s[i] == 3) sign = -1, i++;
            while (i < n && s[i] & 1) v = v * 2 + s[i++] & 255;
            out[k++] = sign * v, i++;
        }""",
    "fields with lengths": """
        while (i < n) {
            int length = s[i++], sum = 0;
            for (int j = 0; j < length; j++) sum += s[i++];
            out[k++] = sum;
        }""",
}


def parser(name):
    head = "kernel void k(global const uchar *restrict s, global int *restrict out, int n)"
    return f"{head} {{ int i = 0, k = 0; {PARSERS[name]} }}"


def text(rng, n):
    letters = rng.integers(0, 4, n + 8).astype(np.uint8)
    return Call("k", letters, np.zeros(n + 1, np.int32), np.int32(n))


@pytest.mark.slow
@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_is_right_at_every_length(name, rng):
    check(parser(name), *(text(rng, n) for n in (0, 1, 33, 3000)), levels=["optimised"])
    (rewrite,) = build(parser(name)).report()["kernels"]["k"]["rewrites"]
    assert rewrite["summary"] == "reads ahead in 's'"


@pytest.mark.slow
def test_inner_loops_of_a_parser_do_not_drain(rng):
    assert check(parser("words"), text(rng, 300), levels=["calm"])["calm"].cycles < 4 * 300


def test_a_run_that_the_loop_stores_to_is_left_alone():
    source = """kernel void k(global int *a, int n)
    { int i = 0; for (int k = 0; k < n; k++) { if (a[i] > k) i++; a[k] = i; } }"""
    assert "reads ahead" not in str(build(source).report()["kernels"]["k"]["rewrites"])
