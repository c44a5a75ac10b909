"""The loop pragmas that the scheduler honours."""

import numpy as np
import pytest

import clhls
from tests.harness import Call, build, check

ROWS = """
__kernel void k(__global const int *restrict in, __global int *restrict out, int rows, int n)
{
    for (int r = 0; r < rows; r++) {
        int hash ATTRIBUTE = r;
        PRAGMA
        for (int c = 0; c < n; c++)
            hash = hash * (hash + in[r * n + c]) + 1;
        out[r] = hash;
    }
}
"""

SCATTER = """
__kernel void k(__global const int *restrict in, __global int *restrict out, int n)
{
    PRAGMA
    for (int i = 0; i < n; i++)
        out[out[in[i]]] = i;
}
"""

SEARCH = """
__kernel void k(__global const int *restrict in, __global int *restrict out, int n)
{
    PRAGMA
    for (int i = 0; in[i] != n; i++)
        out[i] = i;
}
"""


def with_pragma(text, pragma, attribute=""):
    return text.replace("PRAGMA", pragma and f"#pragma {pragma}").replace("ATTRIBUTE", attribute)


def innermost(*args):
    return build(with_pragma(*args)).report()["kernels"]["k"]["loops"][-1]


def feedback(loop, variable):
    return next(each for each in loop["feedback"] if each["variable"] == variable)


def test_an_ii_that_cannot_be_met_gives_the_least_and_its_cause():
    with pytest.raises(clhls.CompileError) as error:
        build(with_pragma(ROWS, "ii 1"))
    assert str(error.value).splitlines()[0] == (
        "kernel.cl:7:9: error: this loop cannot have II=1: its least initiation interval is 3, "
        "because 'hash' depends on its value from the previous iteration"
    )


def test_max_interleaving_trades_fifo_depth_for_speed():
    free, capped = innermost(ROWS, ""), innermost(ROWS, "max_interleaving 3")
    assert (free["ii"], capped["ii"]) == (1, 2)
    assert feedback(free, "hash")["depth"] > feedback(capped, "hash")["depth"] == 3
    alone = innermost(ROWS, "max_interleaving 1")
    assert (alone["ii"], feedback(alone, "hash")["depth"]) == (4, 1)


@pytest.mark.parametrize(
    ("attribute", "storage"),
    [("register", "registers"), ('memory("MLAB")', "lutram"), ('memory("BLOCK_RAM")', "bram")],
)
def test_a_memory_attribute_picks_the_feedback_storage(attribute, storage):
    loop = innermost(ROWS, "", f"__attribute__(({attribute}))")
    assert feedback(loop, "hash")["storage"] == storage


def test_ivdep_lifts_a_dependence_and_safelen_stretches_it():
    plain, stretched, lifted = (innermost(SCATTER, p) for p in ("", "ivdep safelen(8)", "ivdep"))
    assert plain["bottleneck"]["variable"] == stretched["bottleneck"]["variable"] == "out"
    assert plain["ii"] > 4 * stretched["ii"] > 4 * lifted["ii"] == 4


@pytest.mark.parametrize("pragma", ["max_concurrency 8", "speculated_iterations 7"])
def test_a_cap_on_iterations_in_flight_is_the_bottleneck(pragma):
    loop = innermost(SEARCH, pragma)
    assert loop["bottleneck"]["variable"] == pragma.split()[0]
    assert loop["ii"] == -(-loop["latency"] // 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pragma", ["disable_loop_pipelining", "max_concurrency 3", "speculated_iterations 0"]
)
def test_capped_loops_give_the_same_result(pragma):
    call = Call("k", np.arange(12, dtype=np.int32), np.zeros(12, np.int32), np.int32(9))
    runs = check(with_pragma(SEARCH, pragma), call)
    assert runs["calm"].cycles > 3 * 40


@pytest.mark.slow
def test_an_unrolled_loop_without_restrict_is_wide_and_still_right_in_place(rng):
    text = """
    __kernel void k(__global int *from, __global int *to, int n)
    {
        int total = 0;
        #pragma unroll 4
        for (int i = 0; i < n; i++)
            to[i + 1] = total += from[i];
        to[0] = total;
    }
    """
    kernel = build(text).report()["kernels"]["k"]
    assert [lsu["width"] for lsu in kernel["lsus"]] == [128, 128, 32]
    assert [lsu["width"] for lsu in kernel["fallback_lsus"]] == [32, 32, 32]
    data = rng.integers(-99, 99, 1024).astype(np.int32)
    check(text, Call("k", data, data, np.int32(21)), backend="native")
    apart = check(text, Call("k", data, data.copy(), np.int32(1021)), backend="native")
    assert apart["calm"].cycles < 2 * 256 + 200
