"""Each math function meets its limit and its special cases, as the emulator and as hardware."""

import numpy as np
import pytest

from clhls.boards.generic import GENERIC
from clhls.ir.nodes import const
from clhls.passes.lower.expand import expand_operators
from tools.numerics.accuracy import SLOW_REFERENCES, Function, every_function
from tools.numerics.evaluate import Circuit
from tools.numerics.operands import as_floats, as_words

COMMON = ["exp", "log", "sin", "cos", "pow", "rsqrt", "tanh", "atan2", "fmod"]
NATIVE_LIMIT = 256
"""OpenCL sets none, for these and for lgamma."""

every = pytest.mark.parametrize("function", every_function(), ids=lambda f: f"{f.name}-{f.width}")


def check_error(function, count):
    error, operands = function.worst_error(count)
    assert error <= (NATIVE_LIMIT if function.limit is None else function.limit), operands


@pytest.mark.parametrize("name", COMMON)
def test_common_function_meets_its_limit(name):
    check_error(Function(name, 32), 2000)


@pytest.mark.slow
@every
def test_function_meets_its_limit(function):
    check_error(function, 500 if function.name in SLOW_REFERENCES else 5000)


@pytest.mark.slow
@every
def test_hardware_operators_give_the_same_bits(function):
    operands = function.operands(np.random.default_rng(0), 300)
    kernel = function.kernel()
    hardware = Circuit.of(expand_operators(kernel, GENERIC))
    np.testing.assert_array_equal(hardware(*operands), Circuit.of(kernel)(*operands))


@pytest.mark.parametrize("name", ["pow", "atan2", "fmod", "hypot"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_constant_operand_changes_no_bit(name, place):
    function = Function(name, 32)
    operands = function.operands(np.random.default_rng(0), 300)
    general = Circuit.of(function.kernel())
    for value in as_words(np.array([2.5, -3, 0, 1]), 32):
        operands[place] = np.full_like(operands[place], value)
        special = Circuit.of(function.kernel({place: const(32, int(value))}))
        np.testing.assert_array_equal(special(*operands), general(*operands))


N = np.arange(1.0, 100)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("exp", [0 * N], N**0),
        ("exp2", [-N], 2**-N),
        ("log2", [2**N], N),
        ("exp10", [N[:10]], 10 ** N[:10]),
        ("log10", [10 ** N[:10]], N[:10]),
        ("pow", [N, 0 * N + 2], N**2),
        ("pow", [-N, 0 * N + 3], -(N**3)),
        ("pow", [N**2, 0 * N + 0.5], N),
        ("cbrt", [N**3], N),
        ("rsqrt", [4 ** N[:60]], 2 ** -N[:60]),
        ("hypot", [3 * N, 4 * N], 5 * N),
        ("cospi", [N], (-1) ** N),
        ("tanh", [N + 20], N**0),
    ],
)
@pytest.mark.parametrize("width", [32, pytest.param(64, marks=pytest.mark.slow)])
def test_results_that_people_expect_to_be_exact(name, operands, expected, width):
    results = Circuit.of(Function(name, width).kernel())(*(as_words(x, width) for x in operands))
    np.testing.assert_array_equal(as_floats(results, width), expected)


def test_flushing_subnormals_makes_a_function_smaller():
    function = Function("exp", 32)
    flushing = Circuit.of(function.kernel(flush_denormals=True))
    assert len(flushing.ops) < len(Circuit.of(function.kernel()).ops)
    results = as_floats(flushing(as_words(np.array([-100.0, 0.0]), 32)), 32)
    assert results.tolist() == [0, 1]
