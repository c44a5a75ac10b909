"""Nests that must change their form before they can have tiles or windows."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from clhls.ir.nodes import Store, walk
from clhls.nests import survey
from clhls.nests.search import Search
from clhls.nests.tiles import search as tiles
from clhls.nests.tiles.tiling import Tiling
from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl
from tools.fuzz.choices import unplanned

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("forms.cl").read_text().split("\n\n")
SOURCES = {each.partition("(")[0].split()[-1]: each for each in KERNELS}
SMALL = {"options": "-O3 --limit dsps=6 --limit luts=9000", "target": "ulx3s-25f"}
WINDOW = "a sliding window of {} \N{MULTIPLICATION SIGN} {} on '{}'".format


def call(name, rng, *sizes):
    buffers = (rng.integers(0, 200, 6000).astype(x) for x in (np.uint8, np.int16, np.int32))
    return Call(name, *buffers, *map(np.int32, sizes))


@pytest.mark.parametrize(
    ("name", "summaries", "least_gain", "sizes"),
    [
        ("clamped", ["tiles of"], 8, [(1, 1, 3), (19, 7, 4), (3, 2, 19), (4, 4, 0)]),
        ("nearest", ["tiles of"], 4, [(37, 9, 3), (2, 3, 600), (3, 0, 2), (3, 2, 0)]),
        ("causal", ["tiles of"], 4, [(150, 0, 9), (5, 0, 1 << 30), (5, 0, -1)]),
        ("search", ["runs the inner loops of a strip", "tiles of"], 4, [(57, 0, 3), (1, 0, 0)]),
        ("flat", ["one over columns", "tiles of"], 16, [(9, 17, 3), (1, 4, 2), (-3, -2, 0)]),
        ("dense", ["tiles of"], 2, [(17, 0, 131), (3, 0, 1), (2, 0, 0)]),
        ("held", [WINDOW(2, 4, "in")], 2, [(7, 4, 0), (1, 1, 0), (2, 3, 0)]),
        ("clipped", [WINDOW(3, 2, "in")], 2, [(7, 4, 0), (1, 1, 0), (1, 3, 0)]),
        ("pairs", ["of a strip", "tiles of"], 4, [(257, 0, 20), (1, 0, 1), (0, 0, 1)]),
        ("scattered", ["gathers", "tiles of"], 3, [(70, 5, 0), (5, 70, 0), (1, 1, 0), (0, 3, 0)]),
        ("skipping", ["tiles of"], 8, [(9, 17, 3), (2, 0, 2), (1, 1, 1)]),
        ("uneven", ["compute units"], 4, [(37, 0, 20), (1, 0, 0)]),
        ("columns", ["interchanges", WINDOW(2, 2, "in")], 4, [(9, 5, 0), (2, 2, 0)]),
        (
            "swapped",
            ["unrolls the loop by two", "sweeps in each pass"],
            2,
            [(9, 5, 3), (4, 4, 2), (4, 4, 0), (2000, 3, 1)],
        ),
    ],
)
def test_a_form_is_rewritten_and_stays_right(name, summaries, least_gain, sizes, rng):
    with unplanned():
        program = build(SOURCES[name], **SMALL)
    calls = [call(name, rng, *each) for each in sizes]
    with open_level(program, "optimised") as device:
        got = execute(device, calls, False).arrays
    assert_same(got, run_on_pocl(build_on_pocl(SOURCES[name]), calls), name)
    (kernel,) = program.compilation.optimised.kernels
    found = "; ".join(each.summary for each in kernel.notes.rewrites)
    assert [each for each in summaries if each not in found] == []
    forecast = kernel.notes.forecast
    assert forecast.cycles_as_written > least_gain * forecast.cycles


@pytest.mark.parametrize(("rows", "level"), [("weights", "optimised"), ("own", "calm")])
def test_a_wide_copy_may_reach_past_the_end_of_what_it_copies(rows, level, rng):
    source = f"""
    kernel void k(global const uchar *restrict weights, global int *restrict y, int n) {{
        uchar own[9 * 35];
        for (int i = 0; i < 9 * 35; i++)
            own[i] = weights[i];
        for (int t = 0; t < n; t++)
            for (int i = 0; i < 9; i++) {{
                int sum = 0;
                for (int j = 0; j < 35; j++)
                    sum += {rows}[i * 35 + j] ^ t;
                y[t * 9 + i] = sum;
            }}
    }}"""
    weights = rng.integers(1, 256, 9 * 35).astype(np.uint8)
    with only_tiling(Tiling((1, 3), (1, 1), (16,), copy_bytes=4, overlaps=False)):
        program = build(source, "-O3")
    (kernel,) = program.compilation.optimised.kernels
    stores = (each for each in walk(kernel.body) if isinstance(each, Store))
    assert {x.size_bytes for x in stores if x.memory.name == f"{rows} tile"} == {4}
    with open_level(program, level) as device:
        _, y = execute(
            device, [Call("k", weights, np.zeros(18, np.int32), np.int32(2))], False
        ).arrays
    assert y.tolist() == [int((row ^ t).sum()) for t in (0, 1) for row in weights.reshape(9, 35)]


@contextmanager
def only_tiling(tiling):
    def take_it(self, forms, start, room):
        plain = next(iter(forms))
        found = ((x, y) for x, site in plain.sites.items() for y in site.findings.options)
        return [
            self.design(plain, dict([next(x for x in found if "tiles" in x[1].describe().summary)]))
        ]

    with (
        patch.object(tiles._Search, "run", lambda self: self._estimate(tiling)),
        patch.object(survey, "frontier", lambda options, _: options),
        patch.object(Search, "ladder", take_it),
    ):
        yield
