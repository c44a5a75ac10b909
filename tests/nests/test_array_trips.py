"""The sizes of arrays tell the optimiser how long the loops through them are."""

from clhls.ir.nodes import Loop, walk
from tests.harness import build
from tools.fuzz.choices import unplanned

ROWS = """
kernel void k(global const int *restrict starts, global int *restrict out) {
    int values[600];
    for (int i = 0; i < 600; i++)
        values[i] = starts[i];
    for (int row = 0; row < 100; row++) {
        int sum = 0;
        for (int j = %s; j < starts[row + 1]; j++)
            sum = sum * 3 ^ values[j];
        out[row] = sum;
    }
}"""


def likely_trips(source):
    with unplanned():
        (kernel,) = build(source, "-O3").compilation.optimised.kernels
    loops = (each for each in walk(kernel.body) if isinstance(each, Loop))
    return next(each.hints.likely_trips for each in loops if each.hints.id == 3)


def test_sparse_rows_share_their_array():
    assert likely_trips(ROWS % "starts[row]") == 6
    assert likely_trips(ROWS % "0") > 6


def test_a_count_that_is_loaded_stays_within_a_row():
    assert likely_trips((ROWS % "0").replace("values[j]", "values[row * 6 + j]")) == 6
