"""Loads and stores that a loop would repeat: kept in registers, forwarded, or dropped."""

import numpy as np
import pytest

from clhls import driver
from clhls.ir.nodes import Load, Store
from tests.passes.stages import agree, kernel, loops, nodes, run_passes

EACH = "for (int i = 2; i < n; i++)"

# The loads and the stores of `out` that are left in the innermost loop.
LOOPS = {
    "a sum in memory": (f"{EACH} out[1] += in[i];", 0, 0),
    "a sum that is seldom stored": (f"{EACH} if (in[i] > 990) out[1] += i;", 0, 0),
    "a flag that is never read": (f"{EACH} if (in[i] == 5) out[0] = i;", 0, 0),
    "a sum through two loops": (f"{EACH} for (int j = 0; j < i; j++) out[0] ^= in[j] + i;", 0, 0),
    "a sum below the others": (f"{EACH} for (int j = 0; j < i; j++) out[i] -= out[j];", 1, 0),
    "a place that another load may see": (f"{EACH} out[3] += out[in[i] & 7];", 1, 1),
    "a place that another store may change": (f"{EACH} out[3] += i, out[in[i] & 7] = 1;", 1, 2),
    "a cell stored twice": (f"{EACH} out[i] = in[i], out[i] = max(out[i], i);", 0, 1),
    "a cell perhaps stored again": (f"{EACH} {{ out[i] = 1; if (in[i] > 0) out[i] += i; }}", 0, 1),
    "a store seen between two": (f"{EACH} out[i] = 1, out[i] = out[in[i] & 15] + 2;", 1, 2),
    "the last two cells": (f"{EACH} out[i] = out[i - 1] ^ out[i - 2] + in[i];", 0, 1),
    "a cell that may be stored": (f"{EACH} if (in[i] > 0) out[i] = out[i - 1] + 1;", 1, 1),
    "a falling index": ("for (int i = n; i > 0; i--) out[i - 1] = out[i] + in[i];", 0, 1),
    "a run-time stride": (
        "for (int i = 1; i < n / 6; i++) out[i * (n & 7)] = out[(i - 1) * (n & 7)] + i;",
        0,
        1,
    ),
    "an echo": (f"{EACH} out[i + 12] = out[i] / 2 + in[i];", 0, 1),
    "a scatter": (f"{EACH} out[i - 1] += in[i], out[i] -= in[i], out[i + 1] ^= i;", 1, 1),
    "a swap": (
        f"{EACH} if (out[i] > out[i + 1]) "
        "{ int t = out[i]; out[i] = out[i + 1]; out[i + 1] = t; }",
        1,
        1,
    ),
    "a scatter that ends early": (
        f"{EACH} {{ out[i] += 1, out[i + 1] += i; if (in[i] > 700) break; }}",
        1,
        1,
    ),
}


def through_the_memory_passes(code):
    return run_passes(code, (*driver.FLATTEN, *driver.OPTIMISE))


@pytest.mark.parametrize(("body", "loads", "stores"), LOOPS.values(), ids=LOOPS)
def test_a_loop_goes_to_each_place_once(body, loads, stores, rng):
    data, out = rng.integers(-999, 999, (2, 40)).astype(np.int32)
    launches = [(data, out, np.int32(n)) for n in (0, 3, 4, 25)]
    inner = loops(agree(kernel(body), *launches, through=through_the_memory_passes))[-1]
    left = [[x for x in nodes(inner, kind) if x.memory.name == "out"] for kind in (Load, Store)]
    assert [len(each) for each in left] == [loads, stores]


def test_a_volatile_place_is_stored_every_time(rng):
    source = kernel(f"{EACH} out[1] += in[i];", result="volatile int")
    data, out = rng.integers(-999, 999, (2, 9)).astype(np.int32)
    (loop,) = loops(agree(source, (data, out, np.int32(9)), through=through_the_memory_passes))
    assert len(nodes(loop, Store)) == 1
