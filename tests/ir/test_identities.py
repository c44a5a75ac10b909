"""The builder's identities keep every value, and find the simplest form."""

import random

import pytest

from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, Role, const, launch_input
from clhls.ir.opcodes import Opcode
from tests.passes.expressions import evaluate, random_operations

X, Y = (launch_input(Role.VALUE, k, 8) for k in range(2))
P, Q = (launch_input(Role.VALUE, k, 1) for k in range(2, 4))


@pytest.mark.parametrize("seed", range(2))
def test_random_operations_keep_their_values(seed):
    rng = random.Random(seed)
    for _ in range(25):
        b = Builder()
        samples, expected = random_operations(b, rng, 120)
        for k, sample in enumerate(samples):
            values = evaluate(b.body, sample)
            assert [values(node) for node, _ in expected] == [want[k] for _, want in expected]


def test_constants_gather():
    b = Builder()
    assert b.sub(b.add(b.add(X, 3), 4), 7) is X
    assert b.sub(b.add(X, 9), b.add(X, 2)) is const(8, 7)
    assert b.mul(b.mul(X, 2), 4) is b.shl(X, 3)


def test_predicates_of_an_if_meet_again():
    b = Builder()
    assert b.or_(b.and_(P, Q), b.and_(b.not_(Q), P)) is P
    assert b.and_(b.and_(P, Q), b.not_(P)) is FALSE
    assert b.select(b.not_(P), Y, b.select(P, X, 5)) is b.select(P, X, Y)


def test_a_truth_value_survives_the_trip_through_int():
    b = Builder()
    assert b.ne(b.resize(P, 32), 0) is P
    assert b.ne(b.and_(b.resize(P, 32), b.resize(Q, 32)), 0) is b.and_(P, Q)


def test_promoted_operands_are_compared_at_their_own_width():
    b = Builder()
    assert b.lt(b.resize(X, 32), b.resize(Y, 32), signed=True) is b.lt(X, Y)
    assert b.eq(b.resize(X, 32), 256) is FALSE


def test_wiring_has_one_form():
    b = Builder()
    assert b.concat(b.slice(X, 0, 3), b.slice(X, 3, 5)) is X
    assert b.slice(b.concat(X, Y), 8, 8) is Y
    assert b.concat(X, const(8, 0)).code is Opcode.ZEXT
