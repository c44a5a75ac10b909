"""Textbook kernels: what the optimiser makes of them, that it is right, and that it is fast."""

from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.ir.nodes import Load, Loop, walk
from tests.harness import SOFTWARE, Call, build, check
from tools.fuzz.choices import unplanned

NESTS = Path(__file__).with_name("nests.cl").read_text().split("\n\n")
SOURCES = {each.partition("(")[0].split()[-1]: each for each in NESTS}
SMALL = "-O3 --limit dsps=8 --limit brams=24 --limit luts=9000"
i32 = np.int32


def rewrites(source, options=SMALL, **keywords):
    with unplanned():
        (kernel,) = build(source, options, **keywords).compilation.optimised.kernels
    return "; ".join(each.summary for each in kernel.notes.rewrites)


def numbers(rng, count, dtype=i32):
    return rng.integers(0, 200, count).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "summary"),
    [
        ("multiply", SMALL, "with 8 lanes"),
        ("multiply", "", ""),
        ("multiply", "-O1", ""),
        ("lower", SMALL, "tiles of"),
        ("transpose", SMALL, "tiles of"),
        ("blur", "", "a sliding window of 3 \N{MULTIPLICATION SIGN} 3 on 'in'"),
        ("blur", "-O1", ""),
        ("paths", SMALL, "keeps 'd' on chip"),
        ("paths", "", ""),
        ("walk", "", "keeps 'next' on chip"),
        ("scan", SMALL, "tiles of"),
        ("gram", SMALL, "splits the loop into 2; tiles of"),
        ("stages", SMALL, "fuses the loop with the one at line 3"),
        ("heapify", SMALL, "words of 'heap'"),
    ],
)
def test_each_level_rewrites_what_it_promises(name, options, summary):
    found = rewrites(SOURCES[name], options, target="ulx3s-25f")
    assert summary in found and bool(found) == bool(summary)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("for (int k", "#pragma ii 1\nfor (int k"),
        ("for (int k", "#pragma unroll 2\nfor (int k"),
        ("const short *restrict a", "volatile short *restrict a"),
    ],
)
def test_a_pragma_or_a_volatile_pointer_keeps_the_nest_as_it_is(old, new):
    assert rewrites(SOURCES["multiply"].replace(old, new)) == ""


@pytest.mark.parametrize("name", ["multiply", "lower"])
def test_tiles_are_right_at_ragged_sizes(name, rng):
    calls = [
        Call(name, *(numbers(rng, 1 + n * n, x) for x in (np.int16, np.int16, i32)), i32(n))
        for n in (0, 1, 7, 8, 9, 17)
    ]
    check(SOURCES[name], *calls, options=SMALL, target="ulx3s-25f", levels=SOFTWARE)


@pytest.mark.slow
def test_a_sweep_writes_back_only_what_the_source_stores(rng):
    calls = [
        Call("scan", *(numbers(rng, 1 + n * m, np.float32) for _ in "ab"), i32(n), i32(m))
        for n, m in ((0, 3), (3, 0), (1, 1), (33, 5), (3, 300))
    ]
    check(SOURCES["scan"], *calls, options=SMALL, target="ulx3s-25f", levels=SOFTWARE)


@pytest.mark.slow
def test_a_mirrored_triangle_is_right(rng):
    calls = [
        Call("gram", numbers(rng, n * n, np.int16), numbers(rng, n * n), i32(n), global_size=(32,))
        for n in (1, 2, 17)
    ]
    with unplanned():
        check(SOURCES["gram"], *calls, options=SMALL, target="ulx3s-25f", levels=SOFTWARE)


@pytest.mark.slow
@pytest.mark.parametrize(("reach", "is_fused"), [("- 1", True), ("+ 1", False), ("+ n", False)])
def test_nests_are_fused_unless_the_second_reads_ahead(reach, is_fused, rng):
    source = SOURCES["stages"].replace(
        "= mid[i * n + j]", f"= mid[i * n + j] + mid[i * n + j {reach}]"
    )
    source = source.replace("int n) {", "int n) { mid += 1;")
    assert ("fuses" in rewrites(source, target="ulx3s-25f")) == is_fused
    call = Call("stages", *(numbers(rng, 40) for _ in "abc"), i32(5))
    check(source, call, options=SMALL, target="ulx3s-25f", levels=SOFTWARE)


@pytest.mark.slow
def test_the_bounds_of_an_outer_loop_can_make_rows_independent(rng):
    source = """kernel void k(global uint *restrict a, int n) {
        for (int j = 0; j < n; j++)
            for (int i = j + 1; i < n; i++) {
                uint s = a[i * n + j];
                for (int k = 0; k < j; k++) s -= a[i * n + k] * a[j * n + k];
                a[i * n + j] = s;
            }
    }"""
    board = {"options": "-O3 --limit brams=10", "target": "ulx3s-25f"}
    assert "tiles of" in rewrites(source, **board)
    assert "tiles of" not in rewrites(
        source.replace("k < j", "k <= j").replace("j + 1", "0"), **board
    )
    calls = [Call("k", numbers(rng, 1 + n * n, np.uint32), i32(n)) for n in (0, 1, 19)]
    check(source, *calls, levels=SOFTWARE, **board)


@pytest.mark.slow
def test_a_heap_on_chip_loads_each_child_once(rng):
    program = build(SOURCES["heapify"], SMALL)
    (kernel,) = program.compilation.optimised.kernels
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and x.hints.id == 2]
    places = [{x.span for x in loop.body if isinstance(x, Load)} for loop in loops]
    assert {span.line for span in places[0]} == {5}
    calls = [Call("heapify", numbers(rng, n), i32(n)) for n in (1, 2, 7, 513)]
    check(SOURCES["heapify"], *calls, options=SMALL, levels=SOFTWARE)


def test_a_window_is_right_across_strips(rng):
    calls = [
        Call("blur", *(numbers(rng, w * 3, np.uint8) for _ in "ab"), i32(w), global_size=(w, 3))
        for w in (1, 2, 509, 510, 511, 1100)
    ]
    check(SOURCES["blur"], *calls, levels=SOFTWARE)


def test_a_buffer_on_chip_gets_back_only_what_was_stored(rng):
    """The kernel could reach 256 counts, and this launch has room for 200."""
    call = Call("count", numbers(rng, 300, np.uint8), numbers(rng, 200), i32(300))
    source = SOURCES["count"].replace("]]++", "]] *= 3")
    assert "keeps 'counts'" in rewrites(source)
    check(source, call, options=SMALL)


@pytest.mark.parametrize(
    ("name", "line", "arguments"),
    [
        ("multiply", 7, (np.zeros(80, np.int16), np.zeros(81, np.int16), np.zeros(81, i32), 9)),
        ("count", 4, (np.uint8([3, 250]), np.zeros(200, i32), 2)),
    ],
)
def test_a_fault_in_a_rewritten_nest_names_its_line(name, line, arguments):
    program = build(SOURCES[name], "-O3 --limit dsps=2 --limit luts=4000", target="ulx3s-25f")
    with pytest.raises(clhls.KernelFault, match=f"kernel.cl:{line}: .* out of bounds"):
        program.run(name, *arguments, backend="amaranth", latency=4)


@pytest.mark.slow
def test_the_multiply_keeps_its_lanes_busy_from_sdram(rng):
    n = 128
    a, b, c = numbers(rng, n * n, np.int16), numbers(rng, n * n, np.int16), np.zeros(n * n, i32)
    program = build(SOURCES["multiply"], SMALL, target="ulx3s-25f")
    cycles = program.run("multiply", a, b, c, n, backend="native").cycles
    assert (c == (a.reshape(n, n).astype(i32) @ b.reshape(n, n)).ravel()).all()
    assert n**3 / 8 < cycles < 1.5 * n**3 / 8


def test_the_report_shows_the_nest_and_a_roofline(tmp_path):
    program = build(SOURCES["multiply"], SMALL, target="ulx3s-25f")
    program.save_report(tmp_path)
    kernel = program.report()["kernels"]["multiply"]
    (rewrite,) = kernel["rewrites"]
    assert {"a", "b"} <= {each["name"] for each in rewrite["kept"]}
    assert any("a[i * n + k] * b[k * n + j];  // line 7" in each for each in rewrite["code"])
    assert "DSPs" in kernel["forecast"]["limit"] or "block RAMs" in kernel["forecast"]["limit"]
    assert 'class="roofline"' in (tmp_path / "report.html").read_text("utf-8")


def test_kernels_get_lanes_by_where_the_time_goes():
    light = SOURCES["multiply"].replace("multiply", "light").replace("k < n", "k < 2")
    kernels = build(SOURCES["multiply"] + light, "-O3", target="ulx3s-25f").report()["kernels"]
    lanes = {name: max([1, *(x["lanes"] for x in k["rewrites"])]) for name, k in kernels.items()}
    assert lanes["multiply"] >= 4 * lanes["light"]


def test_no_attempt_is_made_that_is_sure_to_reach_past_the_chip():
    source = SOURCES["heapify"].replace("int n) {", "int n) { heap[1 << 20] = n;")
    assert "on chip" not in rewrites(source)


@pytest.mark.slow
def test_each_scan_of_a_buffer_has_its_own_stride_tested():
    source = """
    kernel void k(global int *restrict a, global const int *restrict w, int n, int s, int t) {
        int i = get_global_id(0), x = 0;
        for (int p = 0; p < n; p++) for (int q = 0; q < n; q++) x += w[p * n + q] ^ i;
        for (int j = 0; j < n; j++) { x += a[j * s + i]; a[j * s + i] = x; }
        for (int j = 0; j < n; j++) { x += a[j * t + i]; a[j * t + i] = x; }
    }"""
    a = np.arange(128, dtype=np.int32) % 7 + 1
    call = Call("k", a, a.copy(), *np.array([5, 8, 0], np.int32), global_size=8)
    with unplanned():
        check(source, call, options="-O3", levels=SOFTWARE)


def test_no_attempt_is_made_for_one_pass_that_its_counter_steers():
    source = """
    kernel void k(global int *restrict p, global const int *restrict keys, int bit, int n) {
        for (int i = 0; i < n; i++)
            p[PLACE] += p[PLACE | bit];
    }"""
    assert "on chip" not in rewrites(source, "-O3 -DPLACE=(i^bit)")
    assert "on chip" in rewrites(source, "-O3 -DPLACE=keys[i]")


def test_no_lanes_go_to_one_of_two_phases_that_run_side_by_side():
    source = """
    __attribute__((reqd_work_group_size(256, 1, 1)))
    kernel void k(global const float *restrict a, global float *restrict out, int n) {
        local float tile[256];
        float sum = 0;
        for (int t = 0; t < n; t++) {
            tile[get_local_id(0) * 77 % 256] = a[t * 256 + get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            sum += tile[get_local_id(0) ^ 1] * tile[t & 255];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[get_global_id(0)] = sum;
    }"""
    assert rewrites(source, "-O3") == ""


@pytest.mark.slow
def test_a_row_that_is_updated_in_place_is_not_unrolled_on_a_large_board():
    source = """kernel void k(global uchar d[64][64]) {
        for (int k = 0; k < 64; k++)
            for (int i = 0; i < 64; i++)
                for (int j = 0; j < 64; j++)
                    d[i][j] = min((int)d[i][j], d[i][k] + d[k][j]);
    }"""
    found = rewrites(source, options="-O3", target="ulx3s-85f")
    assert found == "keeps 'd' on chip for the whole launch"
