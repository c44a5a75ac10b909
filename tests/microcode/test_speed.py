"""What a datapath gains from more area."""

import numpy as np
import pytest

import clhls
from clhls.cost.duration import likely_durations
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.target import Resources
from tests.harness import Call, build, check
from tools.fuzz.microcoded import microcoded

EVERY_PART = Resources(luts=3000, dsps=8, brams=30)


@pytest.mark.slow
def test_iterations_overlap_on_a_datapath_that_starts_an_instruction_in_every_cycle():
    """The longest chain, which is the square root's, sets the rate."""
    source = """kernel void k(global float *a) {
        float x = a[get_global_id(0)];
        a[get_global_id(0)] = sqrt(x * x + 1.5f) * x + x;
    }"""
    with microcoded(EVERY_PART):
        program = build(source, target="icebreaker")
    cycles = []
    for count in 1, 9:
        x = np.arange(count, dtype=np.float32)
        want = np.sqrt(x * x + np.float32(1.5)) * x + x
        cycles.append(program.run("k", x, global_size=(count,), backend="native").cycles)
        assert x.tobytes() == want.tobytes()
    assert cycles[1] - cycles[0] == 8 * 150


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 1, 5])
def test_overlapped_iterations_keep_recurrences_and_the_order_of_accesses(rng, count):
    source = """kernel void k(global uint *restrict a, global uint *restrict b, int n) {
        uint sum = 1, before = 7, x = 0;
        for (int i = 0; i < n; i++) {
            x = ((a[i] * 3 + 1) * a[i] ^ before) * 5 + i;
            before = a[i];
            b[i + 1] = (b[i] + x) * x;
            sum += (x * x + 9) * x / (x >> 20 | 1);
        }
        a[0] = sum, a[1] = x;
    }"""
    a, b = rng.integers(0, 1 << 32, (2, 6), np.uint32)
    with microcoded(EVERY_PART):
        check(source, Call("k", a, b, np.int32(count)), levels=["optimised"])


@pytest.mark.slow
def test_a_hot_loop_stays_a_pipeline(rng):
    source = """kernel void k(global const uchar *keys, global int *out, global int *seed, int n) {
        short table[4];
        for (int i = 0; i < 4; i++) table[i] = *seed / (i + 2);
        out[0] = 5;
        int sum = 0;
        for (int i = 0; i < n; i++) out[i] += sum += table[keys[i] & 3];
        *seed = sum % out[1];
    }"""
    with microcoded(Resources(luts=1600, brams=30)):
        program = build(source, target="icebreaker")
    assert "1 loop in hardware" in program.report()["kernels"]["k"]["rewrites"][0]["summary"]
    cycles = []
    for count in 4, 104:
        given = rng.integers(0, 256, count, np.uint8), np.ones(count, np.int32), np.int32([999])
        want, got = ([each.copy() for each in given] for _ in range(2))
        program.run("k", *want, count, backend="emulator")
        cycles.append(program.run("k", *got, count, backend="native").cycles)
        assert all(map(np.array_equal, want, got))
    assert cycles[1] - cycles[0] == 214  # the bus takes 2.25 cycles for an item


@pytest.mark.slow
def test_an_overlapped_store_is_checked_before_it_reaches_memory():
    """The check's offset is wider than the store's, and so takes longer."""
    source = """kernel void k(global int *restrict a, global int *restrict b, int n) {
        for (int i = 0; i < n; i++) {
            global int *p = a + b[i];
            p[n] = 7;
            b[i] = ((i * i + 3) * i + 1) * i * i;
        }
    }"""
    with microcoded(Resources(luts=400, dsps=8, brams=30)):
        program = build(source, target="icebreaker")
    with program.open("amaranth") as device:
        a, beyond = (device.buffer(np.zeros(4, np.int32)) for _ in range(2))
        b = device.buffer(np.int32([BUFFER_ALIGN_BYTES // 4 - 2, 0]))
        with pytest.raises(clhls.KernelFault, match="writes 'a' out of bounds"):
            device.launch("k", a, b, 2).wait()
        assert not beyond.read().any()


@pytest.mark.slow
def test_a_pipeline_is_charged_only_for_the_traps_that_call_it():
    source = """kernel void k(global int *restrict a, global uint *restrict b) {
        for (int i = 0; i < 64; i++) b[i] /= b[i + 1];
        for (int i = 0; i < 4096; i++) a[i] = i;
    }"""
    with microcoded(Resources(luts=800, brams=30)):
        program = build(source, target="icebreaker")
    (kernel,) = program.compilation.plan.kernels
    assert len(kernel.body.all_loops()) == 3
    likely = likely_durations(program.compilation.plan.target).latency(kernel.body)
    assert 4096 < likely < 64 * 4096 / 4
