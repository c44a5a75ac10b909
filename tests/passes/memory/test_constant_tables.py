"""A loop that depends on constants alone runs in the compiler."""

import numpy as np
import pytest

import clhls
from tests.harness import SOFTWARE, Call, build, check

LOOK_UP = "for (int i = 0; i < n; i++) a[i] = t[a[i] & 31];"
FILLS = {
    "crc": "for (uint i = 0; i < 32; i++) { uint c = i; for (int k = 0; k < 8; k++) "
    "c = c & 1 ? 0xedb88320 ^ c >> 1 : c >> 1; t[i] = c; }",
    "recurrence": "for (int i = 0; i < 32; i++) t[i] = i < 2 ? 1 : t[i - 1] + t[i - 2];",
    "floats": "for (int i = 0; i < 32; i++) t[i] = 1000 * sqrt(i / 3.0f);",
}


def source(fill):
    return f"kernel void k(global uint *a, int n) {{ uint t[32]; {fill} {LOOK_UP} }}"


def loops(text):
    return len(build(text).report()["kernels"]["k"]["loops"])


@pytest.mark.parametrize("name", FILLS)
def test_the_table_becomes_a_rom(name):
    call = Call("k", np.arange(40, dtype=np.uint32), np.int32(40))
    check(source(FILLS[name]), call, levels=SOFTWARE)
    assert loops(source(FILLS[name])) == 1


def test_a_math_function_gives_the_hardwares_own_bits():
    text = source("for (int i = 0; i < 32; i++) t[i] = as_uint(sin(i * 0.3f));")
    results = [np.arange(32, dtype=np.uint32) for _ in "ab"]
    build(text).run("k", results[0], 32, backend="emulator")
    build(text).run("k", results[1], 32, backend="amaranth")
    assert (results[0] == results[1]).all() and build(text).report()["area"]["dsps"] == 0


@pytest.mark.parametrize("more", ["t[i] = i + n;", "t[i] = i; t[n & 31] = 0;"])
def test_a_table_that_needs_the_launch_stays_a_loop(more):
    assert loops(source(f"for (int i = 0; i < 32; i++) {{ {more} }}")) == 2


def test_a_store_past_the_end_is_still_a_fault():
    program = build(source("for (int i = 0; i < 99; i++) t[i] = i;"))
    with pytest.raises(clhls.KernelFault, match="'t' out of bounds, at index 32"):
        program.run("k", np.zeros(1, np.uint32), 1, backend="amaranth")
