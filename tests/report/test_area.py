"""The area estimate: its gates, and the whole against synthesis."""

from functools import reduce

import pytest

import clhls
from clhls.boards import find_target
from clhls.cost.gates import ONE, ZERO, Gates
from clhls.target import Resources
from tools.calibrate_area import FITTED, UNSEEN, compare


def area(build, target="generic"):
    """`build` gets the gates and sixteen inputs, and gives the outputs."""
    gates = Gates("all")
    gates.keep(build(gates, gates.sources(16)))
    return gates.areas(find_target(target).family).get("all", Resources())


@pytest.mark.parametrize(("inputs", "luts"), [(1, 0), (4, 1), (7, 2), (16, 5)])
def test_a_lut_takes_four_inputs(inputs, luts):
    assert area(lambda g, x: [reduce(g.differ, x[:inputs])]) == Resources(luts=luts)


def test_constants_fold_equal_gates_merge_and_unread_ones_go():
    def build(g, x):
        g.register(g.both(x[2], x[3]), "unread")
        constants = g.register(g.both(x[0], ZERO), None), g.choose(ONE, x[0], x[1])
        return [*constants, g.either(x[0], x[1]), g.either(x[1], x[0])]

    assert area(build) == Resources(luts=1)


def test_a_choice_of_zero_becomes_a_flip_flops_reset():
    assert area(lambda g, x: [g.register(g.choose(x[0], x[1], ZERO), None)]) == Resources(ffs=1)


def test_on_an_ice40_a_flip_flop_takes_a_cell_unless_it_has_a_lut():
    def build(g, x):
        return [g.register(x[0], None), g.register(g.both(x[1], x[2]), None)]

    assert area(build) == Resources(luts=1, ffs=2)
    assert area(build, "icebreaker") == Resources(luts=2, ffs=2)


def test_only_the_bits_that_are_used_count():
    def luts(type):
        text = f"__kernel void k(__global {type} *out, int a, int b) {{\n*out = a ^ b;\n}}"
        parts = clhls.compile_source(text).report()["kernels"]["k"]["area_by_line"][-1]["parts"]
        return next(part["luts"] for part in parts if part["what"] == "logic")

    assert (luts("int"), luts("char")) == (32, 8)


def test_no_design_is_both_fitted_and_unseen():
    assert {design.source for design in FITTED}.isdisjoint(design.source for design in UNSEEN)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("knapsack", "generic"), ("saxpy", "icebreaker")])
def test_the_estimate_is_close_to_synthesis(name, target):
    (design,) = (x for x in FITTED + UNSEEN if (x.name, x.target) == (name, target))
    comparison = compare(design)
    assert all(comparison.verdicts), comparison
