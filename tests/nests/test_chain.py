"""Time loops whose sweeps run side by side in one pass over memory."""

from unittest.mock import patch

import numpy as np
import pytest

from clhls.ir.nodes import Loop
from clhls.nests import optimise, survey
from clhls.nests.search import Search
from clhls.nests.windows.chain import Chain
from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl
from tools.fuzz.choices import unplanned

pytestmark = pytest.mark.slow

SOURCE = """
kernel void k(global short *restrict a, global short *restrict b, int w, int h, int steps) {
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < h - 1; y++)
            for (int x = 1; x < w - 1; x++)
                b[y * w + x] = a[y * w + x - 1] - a[(y + 1) * w + x + 1] + a[(y - 1) * w + x] + t;
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++)
                if (b[y * w + x] & 1)
                    a[y * w + x] += b[y * w + x];
    }
}"""
SECOND = "a[y * w + x] += b[y * w + x];"


@pytest.fixture(autouse=True)
def chain_of_two_steps():
    def take_it(self, forms, start, room):
        plain = next(iter(forms))
        root = next(each for each in plain.kernel.body if isinstance(each, Loop))
        options = plain.sites[root].findings.options if root in plain.sites else []
        return [self.design(plain, {root: options[-1]} if options else {})]

    with (
        patch.object(survey, "_MOST_STAGES", 4),
        patch.object(Search, "ladder", take_it),
        patch.object(optimise, "with_small_launches", lambda *_: None),
    ):
        yield


def summaries(program):
    return [each.summary for each in program.compilation.optimised.kernels[0].notes.rewrites]


def run(program, source, level, rng, *sizes):
    grids = (rng.integers(0, 99, (2, 200), np.int16) for _ in sizes)
    calls = [Call("k", *x, *map(np.int32, each)) for x, each in zip(grids, sizes, strict=True)]
    with open_level(program, level) as device:
        got = execute(device, calls)
    assert_same(got.arrays, run_on_pocl(build_on_pocl(source), calls), level)
    return got.cycles


@pytest.mark.parametrize(
    ("old", "new", "is_chained"),
    [
        ("", "", True),
        (SECOND, "a[y * w + x] = x > 0 ? b[y * w + x - 1] : 7;", True),
        (SECOND, "a[y * w + x] = b[y * w + x + 1];", False),
        (SECOND, "a[y * w + x] = y ? a[(y - 1) * w + x] : 1;", False),
        (SECOND, f"{SECOND} b[t] = 0;", False),
    ],
)
def test_sweeps_are_chained_unless_a_cell_may_be_seen_too_early(old, new, is_chained, rng):
    source = SOURCE.replace(old, new)
    with unplanned(), patch.multiple(Chain, is_sensible=True, strip_columns=5):
        program = build(source, "-O3")
    assert any("in each pass" in each for each in summaries(program)) == is_chained
    run(program, source, "optimised", rng, (7, 4, 5), (2, 3, 2), (3, 3, 0), (0, 2, 1))


def test_two_time_steps_take_the_cycles_of_one(rng):
    program = build(SOURCE, "-O3")
    assert summaries(program) == ["4 sweeps in each pass over memory"]
    assert [run(program, SOURCE, "calm", rng, (9, 5, steps)) for steps in (1, 2)] == [216, 216]
