"""The commands in the docs, as a reader would follow them."""

import re
from itertools import combinations
from pathlib import Path

import pytest

import clhls
from tools.doc_examples import (
    PAGES,
    ROOT,
    SESSION,
    TABLE,
    TUTORIAL,
    as_a_reader,
    cells,
    current_lines,
    figures,
    wording,
)

TEXTS = {page: page.read_text("utf-8") for page in PAGES}
SESSIONS = [x for page, text in TEXTS.items() if page != TUTORIAL for x in SESSION.findall(text)]
TABLES = [each for text in TEXTS.values() for each in TABLE.findall(text)]


@pytest.fixture(autouse=True)
def in_a_scratch_folder():
    with as_a_reader():
        yield


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", TEXTS[page], re.DOTALL)[1]


def test_no_command_is_left_out():
    for text in TEXTS.values():
        assert len(SESSION.findall(text)) == text.count("```console")
        assert len(TABLE.findall(text)) == text.count("\n| Options |")


def test_figures_may_move_but_an_ii_or_a_line_number_may_not():
    shown = wording("k.cl:7: II=5, latency 61, 1 DSP")
    assert wording("k.cl:7: II=5, latency 1,204,  2 DSPs") == shown
    assert wording("k.cl:7: II=4, latency 61, 1 DSP") != shown
    assert wording("k.cl:8: II=5, latency 61, 1 DSP") != shown


def test_the_tutorial_shows_its_kernel_as_it_is():
    assert block(TUTORIAL, "c") in (ROOT / "examples" / "energy.cl").read_text("utf-8")


@pytest.mark.slow
def test_the_tutorial_leads_to_a_faster_kernel_and_a_bitstream():
    printed = "\n".join(
        x for each in SESSION.findall(TEXTS[TUTORIAL]) for x in current_lines(*each)
    )
    small, strict, relaxed = map(float, re.findall(r"result = \[(.*)\]", printed))
    assert small == 30 and relaxed == pytest.approx(strict, rel=1e-5)
    slow, fast = map(int, re.findall(r"energy: (\d+) cycles", printed))
    assert slow > 4.5 * fast
    assert Path("build/energy-icebreaker/energy.bin").stat().st_size > 100_000


@pytest.mark.slow
def test_the_tutorials_host_program_prints_what_its_comment_says(capsys):
    exec(block(TUTORIAL, "python"), {})
    result, cycles = capsys.readouterr().out.split()
    assert result == "250.0" and 1000 < int(cycles) < 1200


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/reference/python.md"])
def test_a_pages_first_program_adds_its_vectors(page):
    exec(block(ROOT / page, "python"), names := {})
    assert (names["total"] == names["a"] + names["b"]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[each for each, _ in SESSIONS])
def test_a_command_prints_the_words_that_are_shown(command, shown):
    assert current_lines(command, shown)


@pytest.mark.slow
@pytest.mark.parametrize(("command", "heading", "rows"), TABLES, ids=[x[0] for x in TABLES])
def test_what_a_table_shows_to_help_helps_and_what_it_shows_as_equal_is_close(
    command, heading, rows
):
    _, *columns = cells(heading.splitlines()[0])
    shown, found = {}, {}
    for options, *numbers in map(cells, rows.splitlines()):
        shown[options] = dict(zip(columns, (int(x.replace(",", "")) for x in numbers), strict=True))
        found[options] = figures(command, options)
    for column in sorted(set(columns) - {"Block RAMs"}):
        for low, high in combinations(sorted(shown, key=lambda row: shown[row][column]), 2):
            claimed, real = (each[high][column] / each[low][column] for each in (shown, found))
            assert real > 1.1 or claimed < 1.4, (column, low, high)
            assert 1 / 1.3 < real < 1.3 or claimed > 1.1, (column, low, high)


def test_the_report_has_what_its_how_to_page_quotes():
    def kernel(name):
        return clhls.compile(f"examples/guide/{name}.cl").report()["kernels"][name]

    sums = kernel("row_sums")
    inner = sums["loops"][1]
    assert inner["ii"] == 1
    assert [x["depth"] for x in inner["feedback"] if x["variable"] == "sum"] == [
        inner["interleaving"]
    ]
    inputs = {
        x["label"] for x in sums["pipelines"][inner["pipeline"]]["nodes"] if x["kind"] == "input"
    }
    quoted = re.findall(r'^- "(.*?)"', TEXTS[ROOT / "docs/how-to/read-the-report.md"], re.MULTILINE)
    assert quoted and inputs.issuperset(quoted)
    parts = (part for line in kernel("branch")["area_by_line"] for part in line["parts"])
    assert [(x["what"], x["luts"]) for x in parts if x["what"].startswith("select")] == [
        ("select (picks 'x' by a condition)", 32)
    ]
