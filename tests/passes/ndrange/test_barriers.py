"""Kernels with barriers and divergence, against PoCL, for several lane and unit counts."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import Call, check

SOURCE = (Path(__file__).parent / "barriers.cl").read_text()
PRELUDE, *KERNELS = re.split(r"^(?=KERNEL\()", SOURCE, flags=re.MULTILINE)
NAMED = {re.match(r"KERNEL\((\w+)", text)[1]: PRELUDE + text for text in KERNELS}


def calls(name, rng, counts):
    data = rng.integers(0, 1000, 40, dtype=np.int32)
    return [
        Call(name, data, np.zeros(40, np.int32), np.int32(n), global_size=40, local_size=8)
        for n in counts
    ]


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(
    "options",
    ["-DANY_SIZE", pytest.param("-DLANES=4 -DUNITS=3", marks=pytest.mark.slow)],
)
def test_lowered_ir(name, options, rng):
    check(NAMED[name], *calls(name, rng, (0, 1, 2, 5)), options=options, levels=["optimised"])


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMED)
def test_hardware(name, rng):
    options = ["-DANY_SIZE", "-DLANES=2", "-DUNITS=2"][list(NAMED).index(name) % 3]
    check(
        NAMED[name], *calls(name, rng, (0, 3)), options=options, levels=["stalling"], backend=None
    )
