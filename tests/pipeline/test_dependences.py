"""What the analysis finds between a store and a load, by the loop that carries it."""

import pytest
from harness import build

from clhls.ir.nodes import Load, Loop, Store, walk

NEST = """
__kernel void k(__global int *restrict a, __global const int *restrict x, int rows, int n, int p)
{{
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < n; c++)
            a[{stored}] = a[{loaded}] * 3;
}}
"""
UNKNOWN = "unknown"


@pytest.mark.parametrize(
    ("stored", "loaded", "outer", "inner"),
    [
        ("r * n + c", "r * n + c", None, None),
        ("c", "c", UNKNOWN, None),
        ("r * p + c", "r * p + c", UNKNOWN, None),
        ("r * n + c + 7", "r * n + c", UNKNOWN, 7),
        ("r * n + c", "r * n + c + 7", None, None),
        ("r * n - c", "r * n - c + 9", None, 9),
        ("r * n + c", "(r - 1) * n + c", UNKNOWN, None),
        ("c * rows + r", "c * rows + r", UNKNOWN, None),
        ("2 * x[c]", "2 * x[r] + 1", None, None),
        ("n + c", "c", None, None),
        ("x[c]", "c", UNKNOWN, UNKNOWN),
        ("c + p", "c", UNKNOWN, UNKNOWN),
        ("2 * c", "c", UNKNOWN, UNKNOWN),
    ],
)
def test_a_load_waits_for_the_stores_that_it_can_see(stored, loaded, outer, inner):
    (kernel,) = build(NEST.format(stored=stored, loaded=loaded))._compilation.optimised.kernels
    nodes = list(walk(kernel.body))
    (store,) = (node.site for node in nodes if isinstance(node, Store))
    (load,) = (node.site for node in nodes if isinstance(node, Load) and node.memory.name == "a")
    distances = {
        each.loop: each.distance or UNKNOWN
        for each in kernel.dependences
        if (each.source, each.sink) == (store, load)
    }
    labels = [node.hints.label for node in nodes if isinstance(node, Loop)]
    assert [distances.get(label) for label in labels] == [outer, inner]
