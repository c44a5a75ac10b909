"""Small kernels, each at the edge of what a memory pass or the scheduler may assume."""

import numpy as np
import pytest

import clhls
from clhls.schedule.loops import controllers
from tests.harness import SOFTWARE, Call, build, check

CALM = ("calm",)


def numbers(rng, count, below=1000):
    return rng.integers(0, below, count).astype(np.int32)


def test_a_load_that_moves_up_does_not_pass_a_store_that_moves_down(rng):
    text = """
    __kernel void k(__global int *restrict a, int wanted)
    {
        if (wanted)
            a[1] = 7777;
        int first = a[0];
        a[2] = 5;
        a[40] = a[1] + (first < 0);
    }
    """
    runs = check(text, Call("k", numbers(rng, 41), np.int32(1)), levels=SOFTWARE)
    assert runs["optimised"].arrays[0][40] == 7777


@pytest.mark.parametrize(("steps", "step"), [(1200, "p + n"), (60, "(p + n) + (p + m) - (p + o)")])
def test_a_value_is_forwarded_however_long_its_address_takes_to_make(steps, step, rng):
    text = f"""
    __kernel void k(__global int *restrict a, int n, int m, int o)
    {{
        for (int i = 0; i < 8; i++) {{
            int p = i;
            #pragma unroll
            for (int j = 0; j < {steps}; j++)
                p = {step};
            a[p + 1] = a[p] + 1;
        }}
    }}
    """

    def model(a):
        a[:] = a[0] + np.arange(9)

    check(text, Call("k", numbers(rng, 9), *np.zeros(3, np.int32)), model=model, levels=SOFTWARE)


@pytest.mark.slow
def test_no_load_leaves_the_loop_that_declares_its_array():
    text = """
    __kernel void k(__global int *restrict a, int n)
    {
        int own[64], g = get_global_id(0);
        for (int j = 0; j < n; j++)
            own[2 * j] = g + j;
        a[g] = own[2 * a[8]] + (n > 99 ? own[1] : 0);
    }
    """

    def model(a):
        a[:8] = range(8)

    call = Call("k", np.zeros(9, np.int32), np.int32(2), global_size=8)
    check(text, call, model=model, levels=CALM)


@pytest.mark.slow
def test_an_unrolled_loop_waits_for_what_goes_round_its_delay_line(rng):
    text = """
    __kernel void k(__global uchar *restrict a, int n)
    {
        uchar line[35] = {0};
        #pragma unroll 4
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int j = 0; j < 34; j++)
                line[j] = line[j + 1];
            uchar x = line[0];
            #pragma unroll
            for (int j = 0; j < 44; j++)
                x = __fpga_reg(x);
            a[i] = line[34] = x + (uchar)i;
        }
    }
    """

    def model(a):
        a[:] = np.arange(len(a))
        a[34:] += a[:-34]

    check(text, Call("k", np.zeros(64, np.uint8), np.int32(64)), model=model, levels=CALM)


@pytest.mark.slow
def test_a_late_read_that_does_not_block_leaves_the_blocking_one_at_the_entry():
    text = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    channel int numbers __attribute__((depth(16)));

    __kernel void fill()
    {
        for (int i = 0; i < 12; i++)
            write_channel_intel(numbers, i);
    }

    __kernel void pair(__global int *restrict a)
    {
        for (int i = 0; i < 8; i++) {
            bool there;
            int x = read_channel_intel(numbers);
            if (__fpga_reg(__fpga_reg(__fpga_reg(i))) & 1)
                x += 100 * read_channel_nb_intel(numbers, &there);
            a[i] = x;
        }
    }
    """

    def model(a):
        a[:] = [0, 201, 3, 504, 6, 807, 9, 1110]

    check(text, Call("fill"), Call("pair", np.zeros(8, np.int32)), model=model, levels=CALM)


@pytest.mark.slow
def test_a_write_that_blocks_does_not_hold_up_the_call_before_it():
    text = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    channel int roomy __attribute__((depth(4))), tight;

    __kernel void both()
    {
        for (int i = 0; i < 3; i++) {
            write_channel_nb_intel(roomy, __fpga_reg(__fpga_reg(i)));
            write_channel_intel(tight, 10 + i);
        }
    }

    __kernel void in_turn(__global int *restrict a)
    {
        for (int i = 0; i < 6; i++)
            a[i] = i < 3 ? read_channel_intel(roomy) : read_channel_intel(tight);
    }
    """

    def model(a):
        a[:] = [0, 1, 2, 10, 11, 12]

    calls = Call("in_turn", np.zeros(6, np.int32)), Call("both")
    check(text, *calls, model=model, levels=CALM, together=True)


@pytest.mark.slow
def test_stores_that_take_turns_keep_their_order_from_one_round_to_the_next():
    text = """
    __kernel void k(__global int *restrict a, int rounds)
    {
        __local int tile[16];
        int l = get_local_id(0);
        for (int round = 0; round < rounds; round++) {
            if (l < 8)
                tile[(l + 3 * round) & 15] = 100 * round + l;
            if (l > 7)
                tile[(l + 3 * round) & 15] = -100 * round - l;
            if (l == 3)
                tile[(l + 3 * round) & 15] = round;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        a[l] = tile[l];
    }
    """
    call = Call("k", np.zeros(16, np.int32), np.int32(3), global_size=16, local_size=16)
    check(text, call, levels=CALM)


@pytest.mark.slow
def test_ivdep_leaves_an_atomic_update_whole():
    text = """
    __kernel void k(__global int *restrict a, int n)
    {
        __local int bins[8];
        for (int i = 0; i < 8; i++)
            bins[i] = 0;
        #pragma ivdep
        for (int i = 0; i < n; i++)
            atomic_inc(&bins[(i >> 2) & 7]);
        for (int i = 0; i < 8; i++)
            a[i] = bins[i];
    }
    """
    runs = check(text, Call("k", np.zeros(8, np.int32), np.int32(32)), levels=CALM)
    assert runs["calm"].arrays[0].tolist() == [4] * 8


@pytest.mark.slow
def test_a_result_outlasts_the_request_of_the_inner_loop_that_made_it():
    text = """
    __kernel void k(__global uint *restrict a, int n)
    {
        uint packed = 0;
        for (ushort i = 0; i < n; i++) {
            ushort j = 0;
            #pragma disable_loop_pipelining
            do {
                packed = upsample(i, j);
                j += 3;
            } while (j * j < 20 * i);
        }
        a[0] = packed;
    }
    """
    runs = check(text, Call("k", np.zeros(1, np.uint32), np.int32(3)), levels=CALM)
    assert runs["calm"].arrays[0][0] == 2 << 16 | 6


@pytest.mark.slow
def test_a_name_that_looks_numbered_clashes_with_none():
    text = """
    __kernel void k(__global int *restrict a, __global int *restrict a__2, int n)
    {
        a[0] = 1;
        a[n] = 2;
        a__2[0] = 3;
    }
    """
    check(text, Call("k", np.zeros(2, np.int32), np.zeros(1, np.int32), np.int32(1)), levels=CALM)


HINTED = """
__kernel void k(__global int *restrict a)
{{
    {}
    for (int i = 0; i < 4; i++)
        a[i] = i;
}}
"""


def test_an_interval_past_the_limit_is_refused():
    with pytest.raises(clhls.CompileError, match=r"kernel.cl:4:.*1 to 16,384"):
        build(HINTED.format("#pragma ii 20000"))


@pytest.mark.parametrize(
    ("pragmas", "ignored"),
    [
        (["unroll", "ii 2"], ["ii"]),
        (["unroll 4", "ivdep"], ["ivdep"]),
        (["unroll 2", "ii 2", "ivdep"], []),
        (["unroll"], []),
    ],
)
def test_a_loop_that_is_unrolled_away_says_which_hints_went_with_it(pragmas, ignored):
    text = HINTED.format("\n".join(f"#pragma {each}" for each in pragmas))
    remarks = [each.message for each in build(text).compilation.diagnostics.messages]
    assert remarks == [f"'{name}' is ignored: this loop is fully unrolled" for name in ignored]


def test_a_deep_nest_plans_each_loop_a_few_ways_only(monkeypatch):
    planned, choose = [], controllers._LoopPlanner.choose
    monkeypatch.setattr(
        controllers._LoopPlanner, "choose", lambda self: planned.append(1) or choose(self)
    )
    nest = "".join(f"for (int i{k} = 0; i{k} < n; i{k}++) " for k in range(14))
    text = f"__kernel void k(__global int *a, int n) {{ {nest} a[a[i0] & 7] += i13; }}"
    assert len(build(text).report()["kernels"]["k"]["loops"]) == 14
    assert len(planned) < 2 * 14**2
