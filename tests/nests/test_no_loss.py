"""`-O3` must not trade a good design of `-O2` for a worse one."""

import numpy as np
import pytest

from bench.natural.cases import KERNELS as NATURAL
from bench.textbook.cases import KERNELS as TEXTBOOK
from tests.harness import Call, build, execute, open_level
from tools.fuzz.choices import unplanned

pytestmark = pytest.mark.slow


def optimised(path, options, target):
    with unplanned():
        return build(path.read_text(), options, target=target).compilation.optimised.kernels[0]


def test_invocations_that_interleave_hide_a_recurrence_from_the_model_too():
    notes = optimised(NATURAL / "sha256.cl", "-O3 --limit luts=15000", "generic").notes
    assert [each.summary for each in notes.rewrites] == ["unrolls its inner loops"]
    assert notes.forecast.cycles == pytest.approx(64 * notes.forecast.size, rel=0.01)


def test_addresses_that_step_at_different_rates_meet_once_in_a_row():
    notes = optimised(TEXTBOOK / "closure.cl", "-O3", "icebreaker").notes
    assert not notes.rewrites
    assert notes.forecast.cycles < 2.5 * 64**3


def test_a_launch_works_on_chip_only_if_its_passes_repay_the_copies(rng):
    program = build((NATURAL / "bubble.cl").read_text(), "-O3 --limit brams=12")
    cycles = []
    for count, passes in (400, 1), (24, 24):
        keys = rng.integers(0, 99, count, np.int32)
        with open_level(program, "calm") as device:
            run = execute(device, [Call("bubble", keys, np.int32(count), np.int32(passes))])
        assert run.arrays[0][-passes:].tolist() == sorted(keys)[-passes:]
        cycles.append(run.cycles)
    assert cycles == [623, 663]


FRONTIER = """kernel void k(global const int *restrict starts, global const int *restrict edges,
                            global const char *restrict seen, global char *restrict is_open,
                            global int *restrict depth, int n)
{
    for (int node = 0; node < n; node++)
        if (is_open[node]) {
            is_open[node] = 0;
            for (int k = starts[node]; k < starts[node + 1]; k++)
                if (!seen[edges[k]])
                    depth[edges[k]] = depth[node] + 1;
        }
}"""


def test_a_search_of_a_graph_passes_its_closed_nodes_as_fast_as_before(rng):
    starts, edges = np.arange(0, 1604, 4, np.int32), rng.integers(0, 400, 1600, np.int32)
    seen, is_open = ((rng.random(400) < share).astype(np.int8) for share in (0.5, 0.05))
    call = Call("k", starts, edges, seen, is_open, np.zeros(400, np.int32), np.int32(400))
    cycles = []
    for level in "-O2", "-O3":
        with open_level(build(FRONTIER, level), "calm") as device:
            cycles.append(execute(device, [call]).cycles)
    assert cycles[1] <= 1.05 * cycles[0]
