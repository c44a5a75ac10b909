"""What the level and `--limit` let a program take."""

from dataclasses import replace

import pytest

from clhls.boards import find_target
from clhls.cost.budget import budget
from clhls.options import parse_options
from clhls.target import Resources

BOARD = replace(
    find_target("generic"),
    capacity=Resources(1100, 2000, 10, 30),
    reserved=Resources(100, 0, 0, 10),
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", (900, 2000, 10, 20)),
        ("-O3", (800, 1600, 8, 16)),
        ("-O3 --limit dsps=10 --limit=luts=50%", (500, 1600, 10, 16)),
        ("--limit brams=25", (900, 2000, 10, 20)),
        ("--limit dsps=1 --limit dsps=0", (900, 2000, 0, 20)),
    ],
)
def test_budget(options, expected):
    assert budget(parse_options(options), BOARD) == Resources(*expected)


@pytest.mark.parametrize(
    ("options", "level"),
    [("", "2"), ("-O0", "1"), ("-cl-opt-disable", "1"), ("-Os", "s"), ("-O1 -O3", "3")],
)
def test_the_last_level_wins(options, level):
    assert parse_options(options).level == level
