import json

import pytest

import clhls
from clhls.report.html import page
from clhls.report.summary import summary

SUM = """
__kernel void k(__global const float *restrict a, __global float *restrict out, int n)
{
    float sum = 0;  // </ol><script>alert(1)</script>
    for (int i = 0; i < n; i++)
        sum += a[i];
    *out = sum;
}
"""
LOOP = """
__kernel void k(__global const int *{restrict} a, __global int *{restrict} b, int n)
{{
    {pragma}
    for (int i = 0; i < n; i++)
        {statement};
}}
"""


def kernel(text, options=""):
    return clhls.compile_source(text, options).report()["kernels"]["k"]


def loop(statement, pragma="", restrict="restrict"):
    return LOOP.format(statement=statement, pragma=pragma, restrict=restrict)


def test_a_slow_sum_is_explained_and_the_remedy_helps():
    slow = kernel(SUM)
    assert slow["loops"][0]["bottleneck"]["operations"] == ["float_add"]
    (remark,) = slow["remarks"]
    assert remark["line"] == 6
    assert "'sum' depends on its value from the previous iteration" in remark["message"]
    assert "-fp-relaxed" in remark["help"]
    relaxed = kernel(SUM, "-fp-relaxed")
    assert (relaxed["loops"][0]["ii"], relaxed["remarks"]) == (1, [])


@pytest.mark.parametrize(
    ("before", "advice", "after"),
    [
        (
            loop("b[a[i]] += i"),
            "add '#pragma ivdep array(b)'",
            loop("b[a[i]] += i", "#pragma ivdep array(b)"),
        ),
        (loop("b[i] = a[i]", restrict=""), "declare 'a', 'b' restrict", loop("b[i] = a[i]")),
        (
            loop("b[i] = a[32 * i] + a[32 * i + 16]"),
            "side by side in memory",
            loop("b[i] = a[2 * i] + a[2 * i + 1]"),
        ),
        (
            loop("b[i] = a[i]", "#pragma unroll 16"),
            "use fewer lanes",
            loop("b[i] = a[i]", "#pragma unroll 8"),
        ),
    ],
)
def test_following_a_remark_removes_it(before, advice, after):
    (remark,) = kernel(before)["remarks"]
    assert advice in remark["help"]
    assert kernel(after)["remarks"] == []


def test_the_lines_add_up_to_the_kernels_area():
    facts = kernel(SUM)
    for key, whole in facts["area"].items():
        assert sum(line[key] for line in facts["area_by_line"]) == whole


def test_the_report_is_plain_json_with_a_version():
    report = clhls.compile_source(SUM).report()
    assert json.loads(json.dumps(report)) == report
    assert report["format"] == 1


def test_the_summary_ends_with_each_loops_ii():
    lines = summary(clhls.compile_source(loop("b[i] = a[i]"))._compilation.plan).splitlines()
    assert lines[0].startswith("kernel k (task): about ")
    assert lines[1:] == ["  loop at kernel.cl:5: II=1"]


def test_source_stays_text_in_the_page():
    name = "<b>odd name.cl"
    html = page(clhls.compile_source(SUM, filename=name)._compilation.plan, name, SUM)
    assert "<script>" not in html
    assert "<b>" not in html
    assert "// &lt;/ol&gt;&lt;script&gt;alert(1)&lt;/script&gt;" in html
    assert '<li id="L6" class="remarked">' in html
