"""A load on chip takes a store's value by its address, where a slow store depends on it."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, build, check

BUTTERFLIES = """
kernel void k(global float *restrict data, global const uchar *restrict pairs, int n) {
    float a[256];
    for (int i = 0; i < 256; i++)
        a[i] = data[i];
    for (int i = 0; i < n; i++) {
        int even = pairs[2 * i], odd = pairs[2 * i + 1];
        float x = a[even], y = a[odd];
        a[odd] = -x;
        a[even] = y;
        a[odd] *= 1.5f;
    }
    for (int i = 0; i < 256; i++)
        data[i] = a[i];
}"""


@pytest.mark.slow
def test_a_reloaded_word_does_not_put_a_product_on_the_recurrence(rng):
    loops = build(BUTTERFLIES).report()["kernels"]["k"]["loops"]
    assert [each["ii"] for each in loops] == [1, 3, 1]
    data, pairs = rng.random(256, np.float32), rng.integers(0, 4, 80, np.uint8)
    check(BUTTERFLIES, Call("k", data, pairs, np.int32(40)), levels=SOFTWARE)


@pytest.mark.slow
def test_neighbours_in_different_banks_do_not_wait_for_each_other():
    source = """
    kernel void k(global const uchar *restrict keys, global float *restrict out, int n) {
        float __attribute__((numbanks(4))) a[16] = {0};
        for (int i = 0; i < n; i++)
            a[keys[i] & 15] += 1.0f;
        *out = a[n & 15];
    }"""

    def cycles(keys):
        call = Call("k", np.uint8(keys), np.zeros(1, np.float32), np.int32(16))
        return check(source, call, options="--bus-width 32", levels=["calm"])["calm"].cycles

    assert cycles(np.arange(16)) == cycles(np.arange(16).reshape(4, 4).T.ravel())
