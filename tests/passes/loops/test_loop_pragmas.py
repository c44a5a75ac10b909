"""`loop_coalesce` and `loop_fuse` are honoured, or get a remark that says why not."""

import numpy as np
import pytest

from clhls.diagnostics import Diagnostics
from tests.passes.stages import agree, kernel, loops, optimise


def restructured(rng, body):
    """The number of loops that are left, and the remarks."""
    diagnostics = Diagnostics()

    def through(code):
        return optimise(code, diagnostics)

    data = rng.integers(0, 50, 200).astype(np.int32)
    launches = [(data, np.zeros(200, np.int32), np.int32(n)) for n in (0, 1, 2, 5)]
    after = agree(kernel(body), *launches, through=through)
    return len(loops(after)), [each.message for each in diagnostics.messages]


ROWS = "int sum = 7;\n#pragma loop_coalesce\nfor (int i = 0; i < 3; i++)"


@pytest.mark.parametrize(
    "nest",
    [
        "for (int j = 0; j < n; j++) out[i * n + j] = in[i * n + j] * i + j;",
        "for (int j = 0; j < n; j++) sum = 3 * sum + in[in[j + i * n]];",
        "for (int j = 0; j < n; j++) for (int k = 0; k < 4; k++) sum += in[(i * n + j) * 4 + k];",
        "{ int t = i; for (int j = 0; j < 4; j++) out[4 * i + j] = t += j; sum = sum * 5 + t; }",
        "{ int t = sum; for (int j = 0; j < 4; j++) t += sum * j; sum = t; }",
    ],
)
def test_coalesced(rng, nest):
    assert restructured(rng, f"{ROWS} {nest} out[199] = sum;") == (1, [])


@pytest.mark.parametrize(
    ("nest", "reason"),
    [
        ("{ out[i] = 0; for (int j = 0; j < n; j++) out[9] += j; }", "does more than"),
        ("for (int j = 0; j < i; j++) out[9] += j;", "not known before"),
        ("for (int j = 0; j < n; j++) out[8 * i + j] = j;", "rows of 'out'"),
    ],
)
def test_not_coalesced(rng, nest, reason):
    count, (remark,) = restructured(rng, f"{ROWS} {nest}")
    assert count == 2
    assert reason in remark


def test_nothing_to_coalesce(rng):
    assert restructured(rng, f"{ROWS} out[i] = i;")[1] == [
        "'loop_coalesce' is ignored: no loop is left inside this"
    ]


def block(second, bound="n"):
    return f"""int sum = 0, other = 0;
    #pragma loop_fuse
    {{
        for (int i = 0; i < n; i++) {{ out[i + 1] = in[i]; sum += in[i]; }}
        int twice = 2 * sum;
        for (int i = 0; i < {bound}; i++) {second}
        out[99] = twice + other;
    }}"""


@pytest.mark.parametrize("second", ["other ^= in[i + 7];", "out[i + 1] *= 3;", "other += out[i];"])
def test_fused(rng, second):
    assert restructured(rng, block(second)) == (1, [])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (block("other += out[i + 2];"), "both use 'out'"),
        (block("other += twice;"), "uses a result"),
        (block("other += in[i];", "9"), "trip counts"),
    ],
    ids=["order", "result", "count"],
)
def test_not_fused(rng, body, reason):
    count, (remark,) = restructured(rng, body)
    assert count == 2
    assert reason in remark
