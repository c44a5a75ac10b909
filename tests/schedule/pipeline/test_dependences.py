"""What the analysis finds between a store and a load, by the loop that carries it."""

import numpy as np
import pytest

from clhls.ir.nodes import Load, Loop, Store, walk
from tests.harness import SOFTWARE, Call, build, check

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
        ("r * n + c + 27", "r * n + c", UNKNOWN, 27),
        ("r * n + c", "r * n + c + 7", None, None),
        ("r * n - c", "r * n - c + 29", None, 29),
        ("r * n + c", "(r - 1) * n + c", UNKNOWN, None),
        ("c * rows + r", "c * rows + r", None, None),
        ("2 * x[c]", "2 * x[r] + 1", None, None),
        ("n + c", "c", None, None),
        ("x[c]", "c", UNKNOWN, UNKNOWN),
        ("c + p", "c", UNKNOWN, UNKNOWN),
        ("2 * c", "c", UNKNOWN, UNKNOWN),
    ],
)
def test_a_load_waits_for_the_stores_that_it_can_see(stored, loaded, outer, inner):
    (kernel,) = build(NEST.format(stored=stored, loaded=loaded)).compilation.optimised.kernels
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


def test_no_load_is_forwarded_or_hoisted_across_a_barrier(rng):
    text = """
    __kernel void k(__global int *data, int rounds)
    {
        __local int ring[17];
        int l = get_local_id(0), total = 0;
        ring[l] = data[l];
        barrier(CLK_LOCAL_MEM_FENCE);
        ring[l + 1] = l;
        barrier(CLK_LOCAL_MEM_FENCE);
        total += ring[l];
        for (int round = 0; round < rounds; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            ring[l + 1] = total;
            barrier(CLK_LOCAL_MEM_FENCE);
            total += ring[l];
        }
        data[l] = total;
    }
    """
    data = rng.integers(-99, 99, 16).astype(np.int32)
    runs = check(text, Call("k", data, np.int32(3), global_size=16, local_size=16), levels=SOFTWARE)
    assert runs["optimised"].arrays[0][5] == 4 + 3 * 3 + 3 * 2 + 1
