"""The comparison with a soft processor."""

import shutil
from xml.etree import ElementTree

import pytest

from bench import suite
from bench.processor import comparison, measure
from bench.processor.comparison import Point


def test_the_gain_is_a_ratio_of_times_and_the_plot_waits_for_every_figure():
    core = Point(8000, 50.0, 2000)
    found = [("a", Point(4000, 100, 1000), core), ("b", Point(1000, 100, 4000), core)]
    last = [row[-2:] for row in comparison.table(found)][1:]
    assert last == [("4.0", "0.50"), ("16.0", "2.00"), ("8.0", "1.00")]
    marks = ElementTree.fromstring(comparison.plot(found)).findall("{*}circle")
    (ax, ay), (bx, by), (x, y), _ = ((float(m.get("cx")), float(m.get("cy"))) for m in marks)
    assert ax < x < bx and y < ay < by
    assert comparison.plot([*found, ("c", Point(None, 100, 1000), core)]) is None


@pytest.mark.slow
@pytest.mark.skipif(
    not all(map(shutil.which, ["riscv64-unknown-elf-gcc", "verilator"])),
    reason="needs a RISC-V GCC and Verilator",
)
def test_the_processor_gives_the_expected_result():
    run = measure.simulation(suite.BY_NAME["prefix_sum"])
    run.obtain()
    assert 6 * 4096 < run.facts() < 20 * 4096
