"""Which points a search has, and that each is the design that its lines would give."""

import numpy as np
import pytest

import clhls
from clhls.explore.space import Axes, Source, list_points
from clhls.fingerprint import fingerprint
from clhls.program import resolve
from clhls.runtime.job import Call, Job

ITEMS = """
/*kernel*/ __kernel void k(__global int *out) {
    int x = get_local_size(0);
    /*loop*/ for (int i = 0; i < N; i++) x = x * 3 + i;
    out[get_global_id(0)] = x;
}"""
TASK = """
__kernel void k(__global int *out) {
    for (int i = 0; i < 64; i++) {
        #pragma unroll 4
        for (int j = 0; j < 8; j++) out[8 * i + j] = j;
        #pragma unroll
        for (int j = 0; j < 2; j++) out[512 + 2 * i + j] = i;
    }
    for (int i = 0; i < 64; i++) out[640 + i] = 0;
}"""


def points(text, axes, options="", launches=1, **sizes):
    calls = (Call("k", ("out",), **sizes),) * launches
    job = Job(calls, {}, {"out": np.zeros(4, np.int32)}, (), {}, {})
    source = Source(text, "kernel.cl", *resolve(options, "generic", None, None), lambda _: job)
    return list_points(source, axes)


def test_a_point_is_the_design_that_its_lines_give():
    axes = Axes([4], [2], [(32, 1, 1)], {4: [2]}, {"N": ["6"]})
    (point,) = points(ITEMS, axes, global_size=128)
    define, _, *attributes, _, pragma = point.edits
    pasted = ITEMS.replace("/*kernel*/", " ".join(attributes)).replace("/*loop*/", f"\n{pragma}\n")
    programs = point.design.compile(), clhls.compile_source(pasted, define)
    ours, theirs = (fingerprint(x.compilation.plan, x.manifest, spans=False) for x in programs)
    assert ours == theirs
    assert point.settings == {"N": "6", "group": "32", "lanes": "4", "units": "2", "unroll:4": "2"}


def test_every_point_makes_all_the_launches():
    found = points(ITEMS, Axes(lanes=[1, 2]), "-DN=8", launches=2, global_size=8, local_size=4)
    assert [len(point.job.calls) for point in found] == [2, 2]


def test_by_default_lanes_units_and_unrolling_make_up_to_16_copies():
    found = points(ITEMS, Axes(), "-DN=8", global_size=24, local_size=8)
    shapes = [tuple(map(int, point.settings.values())) for point in found]
    assert {(8, 2, 1), (2, 7, 1), (1, 2, 8)} <= set(shapes)
    assert max(lanes for lanes, _, _ in shapes) == 8
    assert max(map(np.prod, shapes)) == 16
    assert [shape for shape, x in zip(shapes, found, strict=True) if x.as_written] == [(1, 1, 1)]


def test_a_task_has_its_innermost_loops_unrolled_together():
    found = {point.settings["unroll"]: point for point in points(TASK, Axes())[1:]}
    unrolled = {
        name: {x.line: n for x, n in point.design.unroll.items()} for name, point in found.items()
    }
    assert unrolled == {"1": {5: 1}, "2": {5: 2, 9: 2}, "4": {9: 4}, "8": {5: 8, 9: 8}}


def test_a_loop_that_is_named_keeps_its_own_factor():
    _, point = points(TASK, Axes(unroll={9: ["full"], None: [2]}))
    assert {span.line: factor for span, factor in point.design.unroll.items()} == {5: 2, 9: "full"}
    assert point.edits[-1] == "#pragma unroll"


def test_a_kernel_that_sees_its_group_keeps_the_size_of_a_plain_run():
    blind = ITEMS.replace("get_local_size(0)", "0")
    for text, width in (ITEMS, 256), (blind, 64):
        point = points(text, Axes(units=[4]), "-DN=8", global_size=1024)[-1]
        assert point.design.attributes["k"].reqd_work_group_size == (width, 1, 1)


def test_a_varied_macro_replaces_the_one_that_was_given():
    found = points(ITEMS, Axes(macros={"N": ["2", "8", "("]}), "-DN=8", global_size=4)
    assert [(x.as_written, bool(x.problem)) for x in found] == [(0, 0), (1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (Axes(lanes=[2]), "for an NDRange kernel"),
        (Axes(macros={"M": ["1", "2"]}), "the macro 'M' changes nothing"),
        (Axes(unroll={4: [2]}), "no loop of the kernel starts at line 4"),
        (Axes(unroll={3: range(1, 41), 5: range(1, 41)}), "1,600 points are past the limit"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(axes, message):
    with pytest.raises(clhls.LaunchError, match=message):
        points(TASK, axes)


def test_at_O3_the_points_are_the_optimisers_designs_for_five_budgets():
    found = points(ITEMS, Axes(), "-O3 -DN=8", global_size=24)
    assert [each.settings["budget"] for each in found] == ["100%", "70%", "50%", "35%", "25%"]
    assert found[0].as_written and not found[0].edits
    options, _ = resolve(f"-O3 {found[2].edits[0]}", "generic", None, None)
    assert options.limits == found[2].design.options.limits != ()
