"""Kernels whose bottleneck is known by construction. Its line ends in `// here`."""

import numpy as np
import pytest

from clhls import compile_source

N = 512
WORDS = np.arange(N, dtype=np.int32)
SCATTERED = np.random.default_rng(0).permutation(N).astype(np.int32)
CHANNELS = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"


def ints(count=N):
    return np.zeros(count, np.int32)


def profile_of(source, *args, options="", **keywords):
    result = compile_source(source, options).run(
        "k", *args, backend="amaranth", profile=True, **keywords
    )
    assert result.profile["cycles"] == result.cycles
    return result.profile


def profile_together(source, /, **launches):
    """The profile of the last of the launches."""
    with compile_source(source).open("amaranth", profile=True) as device:
        started = [
            device.launch(name, *(device.buffer(x) if np.ndim(x) else x for x in args))
            for name, args in launches.items()
        ]
        return started[-1].wait().profile


def marked(source, mark="here"):
    return next(n for n, line in enumerate(source.splitlines(), 1) if line.endswith(f"// {mark}"))


def assert_bottleneck(profile, source, kind, least_share=0.6):
    verdict = profile["bottleneck"]
    assert (verdict["kind"], verdict["line"]) == (kind, marked(source)), verdict
    assert least_share <= verdict["share"] <= 1


def line_of(profile, source, mark="here", kernel="k"):
    return next(x for x in profile["kernels"][kernel]["lines"] if x["line"] == marked(source, mark))


def stalled(line, cause):
    return sum(stall["cycles"] for stall in line["stalls"] if stall["cause"] == cause)


def test_a_recurrence_and_not_the_load_that_it_hides():
    source = """
    __kernel void k(__global const float *restrict a, __global float *restrict out, int n) {
        float sum = 0;
        for (int i = 0; i < n; i++) // loop
            sum += a[i] + a[16 * i]; // here
        *out = sum;
    }"""
    profile = profile_of(source, np.ones(2048, np.float32), np.zeros(1, np.float32), 128)
    assert_bottleneck(profile, source, "recurrence")
    assert "'sum'" in profile["bottleneck"]["message"]
    assert "-fp-relaxed" in profile["bottleneck"]["help"]
    ii = compile_source(source).report()["kernels"]["k"]["loops"][0]["ii"]
    assert stalled(line_of(profile, source), "recurrence") == pytest.approx(
        128 * (ii - 1), rel=0.03
    )
    (loop,) = line_of(profile, source, "loop")["loops"]
    assert (loop["invocations"], loop["iterations"]) == (1, 128)
    assert line_of(profile, source)["occupancy"] == round(128 / profile["cycles"], 4)


COPY = """
__kernel void k(__global const int *restrict a, __global int *restrict b) {
    int i = get_global_id(0);
    int x = a[i]; // here
    x += a[i + 4096];
    b[i] = x;
}"""


def test_the_bandwidth_of_the_bus():
    profile = profile_of(COPY, ints(4096 + N), ints(), options="--bus-width 32", global_size=N)
    verdict = profile["bottleneck"]
    assert verdict["kind"] == "bandwidth" and verdict["line"] in (4, 5)
    (load,) = line_of(profile, COPY)["accesses"]
    assert (load["count"], load["bytes"], load["beats"], load["efficiency"]) == (N, 4 * N, N, 1)
    assert load["burst_length"] == round(N / load["bursts"], 1) > 1
    assert load["mb_per_s"] == round(4 * N * 100 / profile["cycles"], 1)
    assert (profile["bus"]["read"]["beats"], profile["bus"]["write"]["beats"]) == (2 * N, N)


@pytest.mark.slow
def test_a_wasteful_stride():
    source = """
    __kernel void k(__global const int *restrict a, __global const int *restrict c,
                    __global int *restrict b) {
        int i = get_global_id(0);
        int x = c[i]; // dense
        x += a[16 * i] + a[16 * i + 8192]; // here
        b[i] = x;
    }"""
    profile = profile_of(source, ints(8192 + 16 * N), ints(), ints(), global_size=N)
    assert_bottleneck(profile, source, "stride")
    assert [each["efficiency"] for each in line_of(profile, source)["accesses"]] == [1 / 8] * 2
    assert line_of(profile, source, "dense")["accesses"][0]["efficiency"] == 1


def test_memory_latency_in_a_chain_of_loads():
    source = """
    __kernel void k(__global const volatile int *restrict next, __global int *restrict out, int n) {
        int p = 0;
        for (int i = 0; i < n; i++)
            p = next[p]; // here
        *out = p;
    }"""
    profile = profile_of(source, SCATTERED, ints(1), 12)
    assert_bottleneck(profile, source, "latency")
    assert "'p'" in profile["bottleneck"]["message"]
    assert 12 * 40 <= stalled(line_of(profile, source), "latency") <= 12 * 52


GATHER = """
__kernel void k(__global const int *restrict a, __global int *restrict b) {
    b[get_global_id(0)] =
        a[get_global_id(0) * 8]; // here
}"""


@pytest.mark.slow
def test_a_memory_that_is_slower_than_the_queues_were_sized_for():
    assert_bottleneck(
        profile_of(GATHER, ints(8 * N), ints(), global_size=N, latency=300), GATHER, "latency"
    )


@pytest.mark.slow
def test_a_bus_that_pauses_is_full_at_a_lower_rate():
    profile = profile_of(GATHER, ints(8 * N), ints(), global_size=N, latency=10, stall=0.4)
    assert_bottleneck(profile, GATHER, "stride")


@pytest.mark.slow
def test_stores_that_fill_the_bus():
    source = """
    __kernel void k(__global int16 *restrict b) {
        b[get_global_id(0)] = (int16)((int)get_global_id(0)); // here
    }"""
    assert_bottleneck(profile_of(source, ints(16 * N), global_size=N), source, "bandwidth")


@pytest.mark.slow
def test_a_loop_at_full_rate_among_shorter_ones():
    source = """
    __kernel void k(__global const int *restrict a, __global int *restrict out, int n) {
        uint h = 1;
        for (int i = 0; i < n / 32; i++) h = h * h + 3;
        for (int i = 0; i < n; i++) // here
            h ^= a[i];
        *out = h;
    }"""
    assert_bottleneck(profile_of(source, WORDS, ints(1), N), source, "iterations")


@pytest.mark.slow
def test_a_slow_inner_loop():
    source = """
    __kernel void k(__global int *restrict out, int n) {
        int x = get_global_id(0);
        for (int i = 0; i < n / 2; i++) x ^= i << 1;
        for (int i = 0; i < n; i++) // here
            x += i;
        out[get_global_id(0)] = x;
    }"""
    profile = profile_of(source, ints(16), 40, global_size=16)
    assert_bottleneck(profile, source, "inner loop", 0.8)
    (loop,) = line_of(profile, source)["loops"]
    assert (loop["invocations"], loop["iterations"]) == (16, 640)


@pytest.mark.slow
def test_a_dependence_through_global_memory():
    source = """
    __kernel void k(__global const int *restrict a, __global int *restrict bins, int n) {
        for (int i = 0; i < n; i++)
            bins[a[i] & 7]++; // here
    }"""
    profile = profile_of(source, WORDS, ints(8), 12)
    assert profile["bottleneck"]["kind"] in ("latency", "dependence")
    assert profile["bottleneck"]["line"] == marked(source)
    assert "'bins'" in profile["bottleneck"]["message"]


PIPE = (
    CHANNELS
    + """
channel float c __attribute__((depth(8)));
__kernel void source(int n) {
    float x = 0;
    for (int i = 0; i < n; i++) {
        x = SLOW_SOURCE ? x + 1.5f : as_float(i); // source
        write_channel_intel(c, x); // write
    }
}
__kernel void sink(__global float *out, int n) {
    float y = 0;
    for (int i = 0; i < n; i++) {
        float x = read_channel_intel(c); // read
        y = SLOW_SOURCE ? as_float(as_int(x) ^ as_int(y)) : y + x; // sink
    }
    *out = y;
}"""
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slow", "waiter", "call", "state"),
    [("sink", "source", "write", "full"), ("source", "sink", "read", "empty")],
)
def test_a_full_or_an_empty_channel_is_traced_to_the_slow_kernel(slow, waiter, call, state):
    source = PIPE.replace("SLOW_SOURCE", str(int(slow == "source")))
    profile = profile_together(source, source=[128], sink=[np.zeros(1, np.float32), 128])
    verdict = profile["bottleneck"]
    assert (verdict["kind"], verdict["kernel"]) == ("recurrence", slow)
    assert verdict["line"] == marked(source, slow)
    assert f"channel 'c' is {state}, and kernel '{waiter}' waits" in verdict["message"]
    assert (
        stalled(line_of(profile, source, call, waiter), f"channel {state}") > profile["cycles"] / 2
    )
    (channel,) = profile["channels"]
    assert (channel["elements"], channel["depth"]) == (128, 8)
    assert channel["mean_fill"] > 6 if state == "full" else channel["mean_fill"] < 1


BURSTS = (
    CHANNELS
    + """
channel int c __attribute__((depth(DEPTH)));
__kernel void source(int n) {
    int x = 0;
    for (int t = 0; t < 8; t++) {
        for (int i = 0; i < n; i++) x ^= x >> 1 ^ i;
        for (int i = 0; i < n; i++) { x += i; write_channel_intel(c, x); }
    }
}
__kernel void sink(__global int *out, int n) {
    int y = 0;
    #pragma ii 2
    for (int i = 0; i < 8 * n; i++) y += read_channel_intel(c);
    *out = y;
}"""
)


@pytest.mark.slow
def test_a_channel_that_is_too_shallow():
    shallow, deep = (
        profile_together(BURSTS.replace("DEPTH", depth), source=[32], sink=[ints(1), 32])
        for depth in ("2", "64")
    )
    assert shallow["bottleneck"]["kind"] in ("channel full", "channel empty")
    assert "depth" in shallow["bottleneck"]["help"]
    assert deep["cycles"] < 0.85 * shallow["cycles"]
    assert "channel" not in deep["bottleneck"]["kind"]


@pytest.mark.slow
def test_a_kernel_that_polls_is_not_busy():
    source = (
        CHANNELS
        + """
    channel int c, d;
    __attribute__((autorun)) __attribute__((max_global_work_dim(0))) __kernel void relay() {
        while (1) {
            bool ok;
            int x = read_channel_nb_intel(c, &ok); // poll
            if (ok) write_channel_nb_intel(d, x);
        }
    }
    __kernel void k(__global float *out, int n) {
        float x = 0;
        for (int i = 0; i < n; i++) {
            x += 1.5f; // here
            write_channel_intel(c, as_int(x));
        }
        *out = x + read_channel_intel(d);
    }"""
    )
    profile = profile_of(source, np.zeros(1, np.float32), 64)
    assert_bottleneck(profile, source, "recurrence")
    assert line_of(profile, source, "poll", "relay")["occupancy"] < 0.3


HISTOGRAM = """
__kernel void k(__global const int *restrict a, __global float *restrict out, int n) {
    float bins[64];
    for (int i = 0; i < 64; i++) bins[i] = 0;
    for (int i = 0; i < n; i++) // loop
        bins[a[i] & 63] += 1.5f; // here
    *out = bins[n & 63];
}"""


@pytest.mark.slow
def test_an_on_chip_collision_depends_on_the_data():
    out = np.zeros(1, np.float32)
    assert_bottleneck(profile_of(HISTOGRAM, ints(), out, 128), HISTOGRAM, "collision")
    spread = profile_of(HISTOGRAM, WORDS, out, N)
    assert spread["bottleneck"]["kind"] == "iterations"
    assert stalled(line_of(spread, HISTOGRAM), "collision") == 0


@pytest.mark.slow
def test_two_phases_collide_at_a_write_port():
    source = """
    __attribute__((reqd_work_group_size(32, 1, 1)))
    __kernel void k(__global int *restrict out) {
        __local int t[64];
        int i = get_local_id(0);
        t[i] = get_global_id(0); // first
        barrier(CLK_LOCAL_MEM_FENCE);
        t[(t[31 - i] & 31) + 32] = i; // second
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = t[63 - i];
    }"""
    verdict = profile_of(source, ints(), global_size=N)["bottleneck"]
    assert verdict["kind"] == "collision" and "write port of 't'" in verdict["message"]
    assert verdict["line"] in (marked(source, "first"), marked(source, "second"))


def test_a_kernel_with_no_loop_waits_for_memory_twice():
    source = "__kernel void k(__global int *a) { a[0] = a[1] + 1; } // here"
    profile = profile_of(source, ints(2))
    assert_bottleneck(profile, source, "latency")
    assert 2 * 40 <= stalled(line_of(profile, source), "latency") < profile["cycles"]


PHASES = """
__attribute__((reqd_work_group_size(32, 1, 1)))
__kernel void k(__global int *restrict out) {
    __local int a[32] __attribute__((private_copies(COPIES))), b[32];
    int i = get_local_id(0);
    a[i] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE); // first
    b[i] = a[31 - i];
    barrier(CLK_LOCAL_MEM_FENCE); // second
    out[get_global_id(0)] = b[i ^ 5] + a[i ^ 3];
}"""


@pytest.mark.slow
def test_a_barrier_that_no_other_group_hides():
    alone, hidden = (
        profile_of(PHASES, ints(), options=f"-DCOPIES={copies}", global_size=N) for copies in (1, 4)
    )
    verdict = alone["bottleneck"]
    assert verdict["kind"] == "barrier"
    assert verdict["line"] in (marked(PHASES, "first"), marked(PHASES, "second"))
    assert verdict["share"] == pytest.approx(1 - N / alone["cycles"], abs=0.1)
    assert hidden["bottleneck"]["kind"] == "iterations"
    assert hidden["cycles"] < alone["cycles"] / 2


UNITS = """
__attribute__((num_compute_units(3)))
__kernel void k(__global const int *restrict a, __global int *restrict b) { // here
    b[get_global_id(0)] = a[STRIDE * get_global_id(0)];
}"""


@pytest.mark.slow
def test_compute_units_with_too_few_groups():
    profile = profile_of(UNITS, ints(), ints(), options="-DSTRIDE=1", global_size=N, local_size=N)
    assert_bottleneck(profile, UNITS, "compute units")
    assert sorted(round(share) for share in profile["kernels"]["k"]["busy"]) == [0, 0, 1]


@pytest.mark.slow
def test_compute_units_that_share_one_bus():
    profile = profile_of(
        UNITS, ints(16 * N), ints(2 * N), options="-DSTRIDE=8", global_size=2 * N, local_size=16
    )
    assert profile["bottleneck"]["kind"] == "stride"
    assert min(profile["kernels"]["k"]["busy"]) > 0.8
    assert profile["bus"]["read"]["beats"] == 2 * N
