"""Full and partial unrolling."""

import numpy as np
import pytest

import clhls
from clhls.diagnostics import Diagnostics
from clhls.ir.nodes import TRUE, Store
from clhls.ir.objects import Ivdep
from tests.passes.stages import (
    agree,
    carried,
    kernel,
    loops,
    nodes,
    on_chip,
    recurrence,
    structure,
    translate,
)


def launches(rng, counts=range(10), dtype=np.int32):
    data = rng.integers(-50, 50, 64).astype(dtype)
    return [(data, np.zeros(64, dtype), np.int32(n)) for n in counts]


@pytest.mark.parametrize(
    "body",
    [
        "int i; UNROLL for (i = 0; i < 8; i++) if (in[i] > n) break; else out[i] = i; out[9] = i;",
        "UNROLL for (int i = 0; i < 5; i++) UNROLL for (int j = i; j < 5; j++) out[i] += in[j];",
        "UNROLL for (int s = 16; s; s /= 2) out[s] = in[s];",
        "int size[2] = {3, 5}; UNROLL for (int i = 0; i < size[1]; i++) out[i] = in[i];",
        "UNROLL for (int i = 0; i < n && i < 4; i++) out[i] = in[i];",
        "UNROLL for (int i = n; i < n + 4; i++) out[i] = in[i];",
        "UNROLL for (int i = 0; i < 8; i++) { if (i == n) return; if (i & 1) continue; ++*out; }",
    ],
)
def test_full(rng, body):
    assert not loops(agree(kernel(body), *launches(rng)))


def test_an_unknown_count_is_a_warning():
    diagnostics = Diagnostics()
    source = kernel("\n#pragma unroll\nfor (int i = 0; i < n; i++) out[i] = 1;")
    (loop,) = loops(structure(translate(source), diagnostics))
    assert loop.hints.unroll is None
    assert [(m.severity, m.span.line) for m in diagnostics.messages] == [("warning", 3)]


@pytest.mark.parametrize(
    "loop",
    [
        "#pragma unroll\nfor (int i = 0; i < 1000000000; i++)",
        "#pragma unroll 1000000\nfor (int i = 0; i < n; i++)",
        "#pragma unroll\nfor (int j = 0; j < 999; j++) UNROLL for (int i = 0; i < 999; i++)",
    ],
)
def test_too_much_unrolling_is_refused(loop):
    with pytest.raises(clhls.CompileError, match=r"kernel\.cl:3:.*cannot unroll"):
        structure(translate(kernel(f"\n{loop} out[i] *= i;")))


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_partial_keeps_each_recurrence_to_one_operation(rng, factor):
    source = kernel(f"""
        int i, sum = 0, odd = 0, most = -99, last = 7;
        #pragma unroll {factor}
        for (i = 0; i < n; i++) {{
            out[i] = sum += in[i];
            if (in[i] & 1) odd -= 3;
            most = max(most, in[i]);
            last = in[i];
        }}
        out[20] = i; out[21] = sum; out[22] = odd; out[23] = most; out[24] = last;
    """)
    (loop,) = loops(agree(source, *launches(rng)))
    assert (loop.hints.unrolled, loop.repeats is not None) == (factor, True)
    lengths = {name: recurrence(value) for name, value in carried(loop).items()}
    assert [lengths[name] for name in ("i", "sum", "odd", "most")] == [1, 1, 1, 2]


def test_idle_copies_leave_a_float_sum_exact(rng):
    source = kernel(
        """float sum = -0.0f;
        #pragma unroll 4
        for (int i = 0; i < n; i++) sum += in[i] * 0.1f;
        out[0] = sum;""",
        "float",
        "float",
    )
    minus_zeros = np.full(8, -0.0, np.float32), np.ones(1, np.float32), np.int32(5)
    (loop,) = loops(agree(source, minus_zeros, *launches(rng, dtype=np.float32)))
    assert loop.results[0].value is carried(loop)["sum"].next


def test_a_factor_that_divides_the_count_needs_no_predicates(rng):
    source = kernel(
        "\n#pragma unroll 4\n#pragma ivdep safelen(9)\nfor (int i = 0; i < 12; i++) out[i] = in[i];"
    )
    (loop,) = loops(agree(source, *launches(rng, [0])))
    assert loop.repeats.value == 2
    assert [store.pred for store in nodes(loop, Store)] == [TRUE] * 4
    assert loop.hints.ivdep == (Ivdep(2),)


def test_partial_with_an_exit_that_depends_on_data(rng):
    source = kernel("""int i = 0, sum = 0;
        #pragma unroll 3
        while (i < 60 && in[i] < 5 * n) out[i] = sum += in[i], i++;
        out[62] = i; out[63] = sum;""")
    (loop,) = loops(agree(source, *launches(rng, range(0, 12))))
    assert len(nodes(loop, Store)) == 3


def test_each_copy_has_its_own_arrays(rng):
    source = kernel("""
        #pragma unroll
        for (int lane = 0; lane < 2; lane++) {
            int row[40];
            for (int i = 0; i < 40; i++) row[i] = in[i + lane];
            out[lane] = row[n];
        }""")
    assert [memory.name for memory in on_chip(agree(source, *launches(rng, [3])))] == ["row"] * 2


def test_a_copy_of_a_loop_that_is_skipped_is_not_unrolled():
    """Its count of repeats is -1, which is no reason to refuse the program."""
    source = """kernel void k(global int *b) {
        #pragma unroll
        for (int k = 0; k < 3; k++) {
            int n = 0;
            #pragma unroll
            while (n < k) n++;
            b[k] = n + 1;
        }
    }"""
    clhls.compile_source(source).run("k", b := np.zeros(3, np.int32), backend="emulator")
    assert b.tolist() == [1, 2, 3]
