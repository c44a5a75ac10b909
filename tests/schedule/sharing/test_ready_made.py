"""In a large kernel, each float operator is a copy of a circuit that is built once."""

import re

import numpy as np
import pytest

from clhls.analysis import ready_made
from tests.harness import Call, build, check

SOURCE = """
kernel void k(global const float *restrict a, global float *restrict out, int n)
{
    float sum = 0;
    #pragma %s
    for (int i = 0; i < n; i++) {
        float x = a[i], y = a[i] + 3;
        sum += (x + y) * 2 + x;
        out[i] = sum;
    }
}
"""


def operators(program):
    bodies = program.compilation.plan.kernels[0].body.walk()
    return [each for body in bodies for each in body.operators]


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(ready_made, "MOST_EXPANDED", 3)


def test_a_small_kernel_is_expanded():
    assert operators(build(SOURCE.replace("sum +=", "sum =") % "unroll 1")) == []


@pytest.mark.slow
def test_copies_are_one_module(few):
    program = build(SOURCE.replace("sum +=", "sum =") % "unroll 1")
    assert [len(each.sites) for each in operators(program)] == [1] * 4
    assert len(re.findall(r"^module .*circuits\.float_add", program.verilog(), re.MULTILINE)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("pragma", ["unroll 1", "disable_loop_pipelining"])
def test_the_results_are_the_same(pragma, few, rng):
    a = rng.uniform(-9, 9, 12).astype(np.float32)
    check(SOURCE % pragma, Call("k", a, np.zeros_like(a), np.int32(12)), levels=["stalling"])
