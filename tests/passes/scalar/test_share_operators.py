"""The arms of a choice share their large operators."""

import numpy as np
import pytest

from tests.passes.stages import agree, kernel, operators


@pytest.mark.parametrize(
    ("body", "dividers"),
    [
        ("out[0] = n ? in[0] / in[1] + 1 : in[2] / in[3] + in[4];", 1),
        ("out[0] = n == 1 ? in[0] / in[1] : n ? in[2] / in[3] : in[4] / in[5];", 1),
        ("float t = out[1] = in[0] / in[1]; out[0] = n ? t : in[2] / in[3];", 2),
        ("out[0] = n ? in[0] / 2 : in[2] / in[3];", 2),
        (
            "float x = 1; for (int i = 0; i < 9; i++) x = x < 1 ? x / in[0] : x / in[1]; *out = x;",
            2,
        ),
    ],
)
def test_dividers(rng, body, dividers):
    data = rng.uniform(0.5, 2, 8).astype(np.float32)
    launches = [(data, np.zeros(2, np.float32), np.int32(n)) for n in range(3)]
    after = agree(kernel(body, "float", "float"), *launches)
    assert operators(after)["fdiv32"] == dividers
