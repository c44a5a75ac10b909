"""Every pass keeps the behaviour of random kernels."""

import random

import pytest

from clhls.diagnostics import Diagnostics
from clhls.passes.loops.count_loops import count_loops
from clhls.passes.loops.unroll import unroll_fully, unroll_partly
from clhls.passes.lower.separate_checks import separate_checks
from clhls.passes.memory.promote import promote
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.narrow import narrow
from clhls.passes.scalar.parity import parity
from clhls.passes.scalar.share_operators import share_operators
from clhls.passes.scalar.simplify import simplify
from tests.passes.expressions import interesting
from tests.passes.random_kernels import INPUTS, Generator, outcome


def unroll_the_rest(kernel):
    return unroll_partly(kernel, Diagnostics())


PASSES = [simplify, dead_code, count_loops, unroll_fully, promote, simplify, count_loops]
PASSES += [unroll_the_rest, share_operators, separate_checks]
PASSES += [balance, narrow, simplify, balance, narrow, parity]


def compare(seed):
    """Gives the number of runs that ended, and so were compared."""
    rng = random.Random(seed)
    kernels = [Generator(rng).kernel()]
    samples = [[interesting(rng, 8) for _ in range(INPUTS)] for _ in range(2)]
    samples += [[rng.randrange(256) for _ in range(INPUTS)] for _ in range(2)]
    wanted = [(each, out) for each in samples if (out := outcome(kernels[0], each, 2000))]
    for each in PASSES if wanted else []:
        kernels.append(each(kernels[-1]))
    for inputs, out in wanted:
        if outcome(kernels[-1], inputs, 4000) != out:
            culprit = next(
                k for k, each in enumerate(kernels) if outcome(each, inputs, 4000) != out
            )
            pytest.fail(f"seed {seed}, {inputs}: pass {culprit}, {PASSES[culprit - 1].__name__}")
    return len(wanted)


def test_a_few():
    assert sum(map(compare, range(4))) > 4


@pytest.mark.slow
def test_many():
    assert sum(map(compare, range(4, 124))) > 120
