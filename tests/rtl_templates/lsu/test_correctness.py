"""Random units, addresses and stalls. Each test's seed reproduces it."""

from typing import get_args

import pytest

from clhls.ir.nodes import AtomicKind, LsuKind
from tests.rtl_templates.lsu.unit_checks import random_atomics, random_load, random_store


def seeds(count):
    """One of them is in the quick subset."""
    return [pytest.param(s, marks=[] if s == 1 else pytest.mark.slow) for s in range(count)]


@pytest.mark.parametrize("seed", seeds(10))
@pytest.mark.parametrize("kind", get_args(LsuKind))
def test_loads_give_what_memory_holds(kind, seed):
    random_load(4 * seed + get_args(LsuKind).index(kind), kind)


@pytest.mark.parametrize("seed", seeds(36))
def test_stores_land_in_order_before_they_are_reported(seed):
    random_store(seed)


@pytest.mark.parametrize("seed", seeds(8))
def test_atomics_take_effect_in_one_order(seed):
    random_atomics(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_every_kind_of_atomic_in_one_engine(seed):
    random_atomics(seed, get_args(AtomicKind))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "widths"), [(1, (64,)), (2, (64, 32)), (2, (32, 64))])
def test_atomics_of_64_bits_alone_and_beside_narrow_ones(seed, widths):
    random_atomics(seed, get_args(AtomicKind), widths)
