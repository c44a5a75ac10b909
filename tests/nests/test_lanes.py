"""Lanes for loops whose iterations hand something on: a delay line, a CRC's state or a table."""

from dataclasses import replace

import numpy as np
import pytest

from clhls.boards import find_target
from tests.harness import (
    Call,
    assert_same,
    build,
    build_on_pocl,
    check,
    execute,
    open_level,
    run_on_pocl,
)
from tools.fuzz.choices import unplanned

HEAD = "kernel void k(global const uchar *restrict in, global int *restrict out, int n)"
EACH = "for (int i = 0; i < n; i++)"
LONG = '_Pragma("loop_count 99999") '
FILTER = """int line[24] = {0};
    EACH {
        int total = 0;
        for (int age = 23; age >= 0; age--)
            total += age * (line[age] = age ? line[age - 1] : in[i]);
        out[i] = total;
    }"""
CRC = """uint state = ~0u;
    EACH {
        state ^= in[i];
        for (int bit = 0; bit < 8; bit++)
            state = state >> 1 ^ (state & 1 ? 0xEDB88320u : 0);
    }
    *out = state;"""
ON_CHIP = """int bins[256];
    for (int bin = 0; bin < 256; bin++)
        bins[bin] = bin - 99;
    EACH { %s }
    for (int bin = 0; bin < 256; bin++)
        out[bin] = bins[bin];"""
ROWS = """EACH {
        int total = 0;
        for (int j = 3 * i; j < 3 * i + (in[i] & 31); j++)
            total += j * in[in[j]];
        out[i] = total;
    }"""


def source(body):
    return f"{HEAD} {{ {body.replace('EACH', EACH)} }}"


def rewrites(body, options="-O3 --limit luts=6000", sizes=(0, 1, 8, 37, 300)):
    """Also checks the results, on the interpreter."""
    with unplanned():
        program = build(source(body), options)
    rng = np.random.default_rng(0)
    data = rng.integers(0, 256, 1200, np.uint8)
    calls = [Call("k", data, rng.integers(-9, 99, 300, np.int32), np.int32(n)) for n in sizes]
    with open_level(program, "optimised") as device:
        got = execute(device, calls).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source(body)), calls), "optimised")
    return summaries(program)


def summaries(program):
    (kernel,) = program.compilation.optimised.kernels
    return "; ".join(each.summary for each in kernel.notes.rewrites)


def test_a_delay_line_needs_no_pragma():
    assert rewrites(FILTER, "") == "keeps 'line' in registers, by unrolling short loops"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "summary"),
    [
        (FILTER, " lanes"),
        (CRC, "unrolls its inner loops, with 32 lanes"),
        (ON_CHIP % "bins[in[i]] -= i;", "updates private copies of 'bins', with 8 lanes"),
        (ON_CHIP % "if (i - 120 > bins[in[i]]) bins[in[i]] = i - 120;", "private copies"),
        ("EACH if (in[i] & 1) out[in[i] / 2 + 150] |= i;", "private copies of 'out'"),
        ("uint h = 1; EACH h = h * 31 + in[4 * i]; *out = h;", " lanes"),
        ("uint h = n; EACH out[i] = h = in[i] & 7 ? 5 * h - i : in[i];", " lanes"),
        (LONG + "EACH atomic_max(out + in[i], i);", "atomic updates of 'out' on chip; updates"),
        (ROWS, "gathers 'in' through the caches of"),
    ],
    ids=["filter", "crc", "sums", "maxima", "buffer", "hash", "choice", "atomics", "rows"],
)
def test_a_loop_gets_lanes_and_stays_right(body, summary):
    assert summary in rewrites(body)


@pytest.mark.parametrize(
    "update",
    [
        "bins[in[i]] = i - bins[in[i]];",
        "bins[in[i]] += bins[in[i]] & i;",
        "out[256] = bins[in[i]]++;",
        "if (bins[in[i]] < 9) bins[in[i]]++;",
        "bins[in[i]] += 1; bins[in[i + 1]] ^= 1;",
        "bins[in[i]] = bins[in[i + 1]] + 1;",
        "int x = bins[in[i]], y = bins[in[i + 1]]; bins[in[i]] = x + 1; bins[in[i + 1]] = y + 1;",
        "bins[in[i]] = as_int(as_float(bins[in[i]]) + 1.5f);",
        "if (i > bins[in[i]]) bins[in[i]] = i / 2;",
    ],
)
def test_updates_whose_order_matters_share_one_table(update):
    with unplanned():
        assert "copies" not in summaries(build(source(ON_CHIP % update), "-O3 --limit luts=3000"))


def test_a_table_that_may_be_the_input_has_no_copies_in_the_fallback():
    text = "kernel void k(global uchar *in, global uchar *out, int n) { EACH out[in[i] & 63]++; }"
    text, data = text.replace("EACH", EACH), np.arange(64, dtype=np.uint8)[::-1].copy()
    with unplanned():
        program = build(text, "-O3 --limit luts=4000")
    calls = [Call("k", data, data, np.int32(64))]
    with open_level(program, "optimised") as device:
        assert_same(execute(device, calls).arrays, run_on_pocl(build_on_pocl(text), calls), "same")
    assert "private copies" in summaries(program)


@pytest.mark.parametrize(
    "update",
    [
        "out[256 + i] = atomic_inc(out + in[i]);",
        "atomic_inc(out + in[i]), atomic_xor(out + in[i + 1], i);",
        "atomic_xchg(out + in[i], i);",
        "atomic_add(out + in[i], out[0]);",
        "atomic_inc(out + in[i]), mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "atomic_inc(out + in[i] * n);",
    ],
)
def test_atomics_whose_order_can_be_seen_stay_in_memory(update):
    with unplanned():
        assert summaries(build(source(f"{LONG} EACH {update}"), "-O3")) == ""


def test_a_promise_is_not_taken_to_cover_atomics():
    text = source(f'{LONG} _Pragma("ivdep") EACH atomic_inc(out + in[i]);')
    with unplanned():
        assert summaries(build(text, "-O3")) == ""


def test_work_items_count_in_private_copies_in_every_dimension():
    text = f"{HEAD} {{ atomic_inc(out + in[get_global_id(0)] / 8); }}"
    with unplanned():
        program = build(text, "-O3 --limit luts=4000")
    data, counts = np.arange(256, dtype=np.uint8), np.ones(32, np.int32)
    with open_level(program, "optimised") as device:
        run = execute(device, [Call("k", data, counts, np.int32(0), global_size=(20, 3, 2))])
    assert run.arrays[1].tolist() == [49, 49, 25] + [1] * 29
    assert "private copies" in summaries(program)


def test_a_hash_that_feeds_itself_gets_no_lanes():
    assert rewrites("uint h = 1; EACH h += (h >> 5) + in[i]; *out = h;") == ""


@pytest.mark.slow
def test_no_lane_waits_when_a_place_repeats():
    """At this clock, a block RAM's read and an addition take more than a cycle."""
    target = replace(find_target("generic"), clock_mhz=130, bus_width=32)
    text, limits = source("EACH out[in[i] & 15] += i;"), "-O3 --limit luts=2500"
    cycles = set()
    for places in np.arange(64), np.arange(64) // 4:
        call = Call("k", places.astype(np.uint8), np.ones(16, np.int32), np.int32(63))
        cycles.add(check(text, call, options=limits, target=target, levels=["calm"])["calm"].cycles)
    assert len(cycles) == 1
