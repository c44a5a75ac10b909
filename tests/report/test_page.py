"""report.html in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import clhls

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMENT = '// </script><script>document.title = "ran"</script> <!-- &amp; {{ 1 }} café'
DOT = f"""{COMMENT}
#include "<i>&.h"
__kernel void dot(__global const float *restrict a, __global float *restrict out, int n)
{{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += twice(a[i]);
    *out = sum;
}}
""".replace("<i>&.h", "it's &lt;.h")
HEADER = "float twice(float x) { return x * 2.5f; }  // </code><b>\n"

# Each text of a drawing that sticks out of its box, and each pair of boxes that overlap.
MISFITS = """() => [...document.querySelectorAll("section:not([hidden]) svg")].flatMap((svg) => {
    const boxes = [...svg.querySelectorAll(".box")];
    const edges = boxes.map((box) => box.querySelector("rect").getBoundingClientRect());
    const meet = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes.filter((box, k) =>
        box.getBoundingClientRect().width > edges[k].width + 3
        || edges.slice(0, k).some((other) => meet(other, edges[k]))
    ).map((box) => box.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium")
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a program's page. It must fetch nothing but itself, and raise no error."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    address = (tmp_path / "report.html").as_uri()

    def open_page(program, **measured):
        program.save_report(tmp_path, **measured)
        page.goto(address)
        return page

    yield open_page
    page.close()
    assert (errors, requests) == ([], [address])


@pytest.fixture(scope="module")
def dot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kernels")
    (folder / "it's &lt;.h").write_text(HEADER)
    (folder / "dot.cl").write_bytes(DOT.replace("\n", "\r\n").encode("utf-8-sig"))
    return clhls.compile(folder / "dot.cl")


def tab(page, name):
    page.click(f"nav a[href='#{name}']")
    return page.locator("section:visible")


def test_source_stays_text(show, dot):
    page = show(dot)
    assert page.title() == "dot: clhls report"
    assert page.locator(".code code").all_text_contents() == [*DOT.splitlines(), HEADER.rstrip()]
    assert "it's &lt;.h" in page.locator("#source h2").last.text_content()


def test_a_remark_leads_to_its_line_and_the_line_to_its_hardware(show, dot):
    page = show(dot)
    assert "-fp-relaxed" in page.inner_text(".note")
    page.click(".note a")
    assert "sum += twice" in page.inner_text(".code.here")
    page.click("#picked >> text=load unit")
    assert page.locator("section:visible").get_attribute("id") == "memory"
    assert "burst-coalesced" in page.inner_text("#memory tr.here")


def test_the_system_opens_a_pipeline_whose_recurrence_is_marked(show, dot):
    page = show(dot)
    page.click("#overview .box:has-text('II=')")
    pipeline = page.locator("#pipeline-dot-1")
    assert pipeline.is_visible()
    slow = pipeline.locator(".box.slow .heading").all_text_contents()
    assert sorted(slow) == ["feedback: sum", "float add"]
    bars = {
        name: pipeline.locator(f".row:has-text('{name}') i").last.bounding_box()
        for name in ("load a", "float multiply", "float add")
    }
    assert bars["load a"]["x"] < bars["float multiply"]["x"] < bars["float add"]["x"]
    pipeline.locator(".box:has-text('float multiply')").click()
    assert "float twice" in page.inner_text(".code.here")


def test_measurements_get_their_own_tabs(show, dot):
    a, out = np.ones(32, np.float32), np.zeros(1, np.float32)
    result = dot.run("dot", a, out, 32, backend="amaranth", profile=True)
    at = dot.report()["kernels"]["dot"]["remarks"][0]
    step = {"file": at["file"], "line": 7, "what": "float add", "delay_ps": 8600, "signal": "s"}
    counts = {"luts": 2024, "ffs": 1695, "dsps": 3, "brams": 0, "fmax_mhz": 96.5}
    path = [step | {"file": None, "line": None, "delay_ps": None}, step]
    page = show(dot, profile=result.profile, synthesis=counts | {"critical_path": path})
    assert "2,024" in page.inner_text(".tiles")
    assert "misses 100 MHz" in page.inner_text(".tiles")
    assert "8.6" in tab(page, "timing").locator("tr[data-at=L7]").inner_text()
    profile = tab(page, "profile")
    assert f"{result.profile['cycles']} cycles" in profile.inner_text()
    assert "recurrence" in profile.locator("tr[data-at=L7]").inner_text()


@pytest.mark.parametrize(("name", "options"), [("tiled_matmul", "-DTILE=4"), ("systolic", "")])
def test_a_large_design_is_drawn_cleanly(show, name, options):
    page = show(clhls.compile(EXAMPLES / f"{name}.cl", options))
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    for section in "overview", "loops", "pipelines", "memory", "area":
        tab(page, section)
        assert page.evaluate(MISFITS) == []
        assert page.eval_on_selector("main", "main => main.scrollWidth <= main.clientWidth")
    assert page.locator(".box").count() > 50
    targets = page.eval_on_selector_all("a", "links => links.map((link) => link.hash.slice(1))")
    assert set(targets) <= set(page.eval_on_selector_all("[id]", "all => all.map((x) => x.id)"))


def test_a_huge_pipeline_is_not_drawn_but_keeps_its_schedule(show):
    steps = "".join(f"x = (x ^ x >> {k % 13 + 1}) + {k};\n" for k in range(200))
    page = show(clhls.compile_source(f"__kernel void k(__global int *a, int x) {{{steps}*a = x;}}"))
    pipelines = tab(page, "pipelines")
    assert "not drawn" in pipelines.inner_text()
    assert pipelines.locator(".row").count() > 200
