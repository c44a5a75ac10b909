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
