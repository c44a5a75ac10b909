"""The command, from its arguments to its verdict."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from clhls.explore import pool, search
from clhls.target import Resources
from clhls.toolchain.cxx import find_compiler

EXAMPLES = Path(__file__).parents[2] / "examples"

FILL = """#include "step.h"
__kernel void fill(__global TYPE *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i + OFF] = (TYPE)i * STEP;
    printf("filled\\n");
}"""
QUICK = "my fill.cl", "out=zeros:64", "n=64", "--backend=amaranth", "--latency=2"
PLAIN = "-DTYPE=int", "-DOFF=0"


@pytest.fixture
def fill(explore, tasks_run):
    Path("my fill.cl").write_bytes(b"\xef\xbb\xbf" + FILL.replace("\n", "\r\n").encode())
    Path("step.h").write_text("#ifndef STEP\n#define STEP 3\n#endif\n")
    return lambda *words: explore(*QUICK, *words)


def statuses(found):
    return [point["status"] for point in found["points"]]


@pytest.mark.parametrize("where", ["-j1", "--scheduler=a cluster"])
def test_a_target_that_nothing_places_is_refused_at_once(fill, monkeypatch, where):
    monkeypatch.setattr(pool, "cluster_pool", lambda *_: pytest.fail("a cluster was asked"))
    status, _, said = fill(*PLAIN, "--place=1", "--target=generic-xc7", where)
    assert status == 1 and "no open tool places a design on generic-xc7" in said


def test_points_that_fail_or_differ_are_shown_and_never_chosen(fill):
    status, found, said = fill("-DTYPE=int", "--vary", "OFF=0,1,</script>", "--vary", "STEP=0,3")
    assert status == 0
    assert statuses(found) == ["ok", "differs", *["failed"] * 4]
    assert "'out'" in found["points"][2]["note"] and "error" in found["points"][4]["note"]
    assert found["best"] == found["reference"]
    assert "1 differed" in said and "filled" not in said
    page = Path("out/explore.html").read_text()
    assert "</script>" not in page and "&lt;/script&gt;" in page
    plot = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6])
    assert sorted(mark.get("class") for mark in plot.iter("circle")) == ["best", "rejected"]


@pytest.mark.slow
def test_a_search_resumes_and_sees_a_changed_header(fill, tasks_run):
    first = fill(*PLAIN, "--unroll=1")[1]
    assert len(tasks_run) == 2
    _, second, said = fill(*PLAIN, "--unroll=1,4")
    assert len(tasks_run) == 4 and "1 of 2 done, 1 from the cache" in said
    assert second["points"][0] == first["points"][0]
    assert second["best"] == 1 and "#pragma unroll 4" in said
    assert second["points"][1]["cycles"] < first["points"][0]["cycles"] - 40
    fill(*PLAIN, "--unroll=1", "--stall=0.1")
    assert len(tasks_run) == 5
    Path("step.h").write_text("#define STEP 5\n")
    fill(*PLAIN, "--unroll=1")
    assert len(tasks_run) == 7


@pytest.mark.slow
def test_an_interrupt_or_a_damaged_entry_loses_one_task(fill, tasks_run, monkeypatch):
    working = pool.isolated

    def interrupted(code, task):
        if len(tasks_run) == 3:
            raise KeyboardInterrupt
        return working(code, task)

    with monkeypatch.context() as patch:
        patch.setattr(pool, "isolated", interrupted)
        assert fill(*PLAIN, "--unroll=1,2")[:2] == (130, None)
    whole = fill(*PLAIN, "--unroll=1,2")[:2]
    assert len(tasks_run) == 4
    largest = max(Path("cache").glob("explore-*/*/arrays.npz"), key=lambda x: x.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:40])
    assert fill(*PLAIN, "--unroll=1,2")[:2] == whole
    assert len(tasks_run) == 5


@pytest.mark.slow
def test_floats_may_differ_by_the_tolerance(fill):
    words = "-DTYPE=float", "-DOFF=0", "-DSTEP=1.0f", "--vary", "STEP=1.0f,1.000001f,1.01f"
    assert statuses(fill(*words)[1]) == ["ok", "differs", "differs"]
    assert statuses(fill(*words, "--tolerance=1e-5")[1]) == ["ok", "ok", "differs"]
    assert statuses(fill(*words, "--ignore=out")[1]) == ["ok", "ok", "ok"]


@pytest.mark.parametrize(
    "dtype", ["c8", [("x", "f4"), ("y", "f4")], [("v", "f4", 2)], [("v", [("x", "f4")], 2)]]
)
def test_the_tolerance_covers_floats_in_records_and_complex_numbers(dtype):
    ours, theirs = ({"a": np.float32([1, 1, 1, x]).view(dtype)} for x in (1.001, 1))
    strict, loose = (search.Rules(Resources(), 100, tolerance=x) for x in (0, 0.01))
    assert search._difference(ours, theirs, strict).startswith("a[1] is")
    assert search._difference(ours, theirs, loose) == ""


def test_padding_is_not_a_result():
    pair, rules = np.dtype("i1,i4", align=True), search.Rules(Resources(), 100)
    first, padded, other = ({"a": np.int32(x).view(pair)} for x in ([1, 2], [257, 2], [1, 3]))
    assert search._difference(first, padded, rules) == ""
    assert search._difference(first, other, rules) == "a[0] is (1, 2), not (1, 3)"


def test_a_half_removed_package_does_not_stop_a_search(tmp_path, monkeypatch):
    (tmp_path / "gone-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert any(each.startswith("amaranth ") for each in pool._installation.__wrapped__())


def test_what_is_too_large_is_not_simulated(fill, tasks_run):
    status, found, said = fill(*PLAIN, "--unroll=1,2", "--limit", "luts=10")
    assert (status, statuses(found), len(tasks_run)) == (1, ["too large"] * 2, 2)
    assert "of 10 LUTs" in said and "no point both fits and runs" in said


@pytest.mark.slow
def test_the_source_is_the_reference_even_if_it_is_too_large(fill):
    words = "-DSTEP=n*i", "--vary", "STEP=1", "--limit", "dsps=0"
    status, found, _ = fill(*PLAIN, *words)
    assert (status, statuses(found), found["reference"]) == (1, ["too large", "differs"], 0)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--lanes=3", 2, "powers of two"),
        ("--units=4-2", 2, "is empty"),
        ("--group=8,0", 2, "such as 64 or 8x8"),
        ("--unroll=x=2", 2, "whole number"),
        ("--unroll=2 --unroll=4", 2, "twice"),
        ("--vary=N", 2, "NAME=A,B"),
        ("--limit=gates=4", 2, "one of luts"),
        ("--tolerance=nan", 2, "such as 1e-5"),
        ("--ignore=outt", 1, "'out'"),
        ("--stall=2", 1, "stall must be"),
        ("m=1", 1, "'m'"),
    ],
)
def test_a_mistake_is_named_before_any_work(fill, tasks_run, words, status, message):
    found, _, said = fill(*PLAIN, *words.split())
    assert (found, tasks_run) == (status, [])
    assert message in said


@pytest.mark.slow
def test_group_sizes_that_do_not_suit_are_failed_points(explore, tasks_run):
    np.save("a.npy", np.arange(48, dtype=np.int32))
    values = "a=a.npy", "b=ones:48", "sum=zeros:48", "--global=48", "--backend=amaranth"
    _, found, _ = explore(EXAMPLES / "vector_add.cl", *values, "--group=2,16,32", "--lanes=4")
    assert statuses(found) == ["ok", "failed", "ok", "failed"]
    assert "4 lanes do not divide" in found["points"][1]["note"]
    assert "multiple of" in found["points"][3]["note"]


@pytest.mark.slow
@pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler")
def test_where_16_lanes_do_not_fit_the_best_mix_is_found(explore, tasks_run):
    values = "--global=3584", "out=zeros:3584", "steps=100", "--target=ulx3s-25f"
    _, found, said = explore(EXAMPLES / "logistic.cl", *values, "--lanes=2-16", "--units=1,3,7")
    points = {tuple(map(int, x["settings"].values())): x for x in found["points"]}
    for (lanes, units), point in points.items():
        assert point["status"] == ("ok" if lanes * units <= 14 else "too large")
        assert point["cycles"] is None or point["cycles"] * lanes * units < 1.05 * 3584 * 100
    assert points[16, 1]["note"] == "32 of 28 DSPs"
    assert found["points"][found["best"]] is points[2, 7]
    assert "num_simd_work_items(2)" in said and "num_compute_units(7)" in said


@pytest.mark.slow
def test_the_best_is_placed_and_routed(explore, tasks_run):
    Path("k.cl").write_text('__kernel void k(int n) { for (int i = 0; i < n; i++) printf("x"); }')
    _, found, said = explore(
        "k.cl",
        "n=8",
        "--unroll=1",
        "--place=1",
        "--backend=amaranth",
        "--target=icebreaker",
        "--clock=400",
    )
    (point,) = found["points"]
    assert point["placed"] and 10 < point["fmax_mhz"] < 400
    assert point["time_us"] == round(point["cycles"] / point["fmax_mhz"], 3)
    assert "as placed" in said
