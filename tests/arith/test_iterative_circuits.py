"""The circuits that take a cycle for each digit give the same bits as the operations."""

from functools import partial
from itertools import product

import numpy as np
import pytest

from clhls.arith.steps import ALL_STEPS
from clhls.boards import find_target
from clhls.passes.lower.clean_up import clean_up
from clhls.passes.lower.expand import expand_iteratively
from clhls.passes.scalar.narrow import narrow
from tests.passes.stages import agree, kernel, loops, structure

WITHOUT_DSPS = find_target("hx8k-breakout")


def iterated(code, most_steps):
    return clean_up(expand_iteratively(narrow(structure(code)), WITHOUT_DSPS, most_steps))


def check_on_pairs(expression, kind, values):
    pairs = np.array(list(product(values, values)), values.dtype)
    body = f"for (int i = 0; i < n; i++) {{ {kind} x = in[2 * i], y = in[2 * i + 1];"
    source = kernel(f"{body} out[i] = {expression}; }}", kind, kind)
    arguments = pairs.ravel(), np.zeros(len(pairs), values.dtype), np.int32(len(pairs))
    whole, chained = (
        loops(agree(source, arguments, through=partial(iterated, most_steps=steps)))
        for steps in (ALL_STEPS, 5)
    )
    assert 1 < len(whole) < len(chained)


@pytest.mark.parametrize(
    "expression",
    [
        "x / y ^ x % y",
        "(uint)x / (uint)y ^ (uint)x % (uint)y",
        "x / (char)y ^ x % (uchar)y",
        "(short)x / y ^ (uchar)x % y",
        "(uint)x / (y | 0x100u)",
        "x * y",
        "(short)x * (char)y",
        "x * (uchar)y",
        "mul_hi(x, y)",
    ],
)
def test_integers(rng, expression):
    edges = [0, 1, -1, 2, 127, 128, 255, -(2**15), 2**31 - 1, -(2**31)]
    check_on_pairs(expression, "int", np.array([*edges, *rng.integers(-(2**31), 2**31, 4)], "i4"))


@pytest.mark.parametrize(
    ("expression", "kind"),
    [*product(["x / y", "sqrt(x + y)"], ["float", "double"]), ("x * y", "float")],
)
def test_floats(rng, expression, kind):
    limits = np.finfo({"float": "f4", "double": "f8"}[kind])
    edges = [0, -0.0, 1, -3, np.inf, np.nan, limits.max, limits.tiny, 5 * limits.smallest_subnormal]
    values = np.array([*edges, *np.exp(rng.uniform(-30, 30, 5))], limits.dtype)
    check_on_pairs(expression, kind, values)
