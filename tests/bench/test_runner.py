"""The benchmark's store, its verdicts and its page."""

import operator
from dataclasses import replace

import numpy as np
import pytest
from amaranth.back import rtlil

import clhls
from bench import __main__ as runner
from bench import measure, suite, tables, targets
from bench.measure import Figures
from bench.store import Result
from clhls.toolchain.identity import without_id


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLHLS_CACHE_DIR", str(tmp_path / "cache"))


def test_a_result_is_measured_once_and_a_failure_is_not_kept(empty_cache):
    calls = []

    def measurement(folder):
        calls.append(folder)
        assert len(calls) > 1, "the first try fails"
        return {"luts": 7}

    result = Result("trial", ("design", "seed 1"), measurement)
    with pytest.raises(AssertionError, match="first try"):
        result.obtain()
    assert result.facts() is None
    assert result.obtain() == result.obtain()
    assert (result.facts(), len(calls)) == ({"luts": 7}, 2)
    assert replace(result, ingredients=("design", "seed 2")).facts() is None


@pytest.mark.parametrize(
    ("values", "shown", "state"),
    [
        ({"a": 120, "b": 101}, "b 101", "Met"),
        ({"a": 99, "b": None, "c": 80}, "a 99, c 80", "**Missed**"),
        ({"a": 120, "b": None}, "a 120, of 1 measured", "Not measured"),
        ({"a": None}, "?", "Not measured"),
    ],
)
def test_a_target_is_met_only_when_every_figure_is_known(values, shown, state):
    assert targets.verdict("fast", values, operator.ge, 100, ",") == ("fast", shown, state)


@pytest.mark.slow
def test_the_id_is_no_part_of_the_hardware_that_is_measured(tmp_path):
    texts, ids = set(), set()
    for k, body in enumerate(["*out = n;", "*out = n + 0 * n;  int unused = n / 3;"]):
        (tmp_path / str(k)).mkdir()
        source = tmp_path / str(k) / "k.cl"
        source.write_text(f"kernel void k(global int *out, int n) {{ {body} }}")
        ids.add(clhls.compile(source).manifest.design_id)
        text = rtlil.convert(measure._component(suite.Design("k", source)), emit_src=False)
        texts.add(without_id(text)[0])
    assert (len(ids), len(texts)) == (2, 1)


def test_the_gain_over_bambu_is_a_ratio_of_times():
    def look(design):
        return Figures(design, None, 4000, None, {1: 200.0})

    rivals = [(suite.NARROW, suite.Run(0, 0, 40.0)), (suite.NARROW, suite.Run(0, 0, 160.0))]
    assert [row[-1] for row in tables.bambu(rivals, look)][1:] == ["2.00", "8.00", "4.00"]


def test_with_nothing_measured_the_page_claims_nothing(empty_cache, tmp_path, monkeypatch):
    before = runner.PAGE.read_text("utf-8")
    monkeypatch.setattr(runner, "PAGE", tmp_path / "page.md")
    runner.PAGE.write_text(before, "utf-8")
    verdicts = runner.write_page().splitlines()[2:]
    assert verdicts and all(line.endswith("| ? | Not measured |") for line in verdicts)
    after = runner.PAGE.read_text("utf-8")
    assert "| `fir` | ? | ? | ? | ? | ? | ? | ? | ? |" in after
    assert len(after.splitlines()) == len(before.splitlines())


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["vector_add", "prefix_sum", "saxpy", "dot", "fir", "histogram", "crc32", "spmv"]
)
def test_a_kernel_gives_what_its_workload_expects(name):
    design = suite.BY_NAME[name]
    job = design.job()
    (launch,) = job.launches
    assert not np.array_equal(job.result, job.expected)
    clhls.compile(design.source).run(launch.kernel, *launch.arguments, backend="emulator")
    job.check()


@pytest.mark.slow
def test_a_run_measures_the_chosen_row_and_a_second_finds_it(capsys):
    command = ["--tables", "kernels", "--kernels", "crc32", "--cycles-only", "--no-page"]
    assert runner.main(command) == 0
    cycles = measure.figures(suite.BY_NAME["crc32"]).cycles
    assert 4096 < cycles < 4096 + 150
    capsys.readouterr()
    assert runner.main(command) == 0
    printed = capsys.readouterr()
    assert f"| crc32 | {cycles:,} |" in printed.out and not printed.err
