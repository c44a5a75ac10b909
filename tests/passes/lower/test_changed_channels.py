"""Both ends of a widened or striped channel keep to it, in every version of their kernels."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, check

SOURCE = """
channel float c;
kernel void put(global const float *RESTRICT x, global float *RESTRICT total, int n) {
    float sum = 0;
    #pragma unroll 4
    for (int i = 0; i < TRIPS; i++) {
        write_channel_intel(c, x[i]);
        sum += x[i];
    }
    *total = sum;
}
kernel void get(global float *restrict y, int n) {
    #pragma unroll 4
    for (int i = 0; i < TRIPS; i++) y[i] = read_channel_intel(c);
}"""


@pytest.mark.slow
@pytest.mark.parametrize("trips", ["n", "32"], ids=["striped", "widened"])
@pytest.mark.parametrize(
    "options",
    ["-DRESTRICT=", "-DRESTRICT=restrict -cl-fast-relaxed-math"],
    ids=["may overlap", "reassociated"],
)
def test_the_elements_arrive(trips, options):
    x, total, y = np.arange(32, dtype=np.float32), *(np.zeros(n, np.float32) for n in (1, 32))

    def model(x, total, y):
        total[0], y[:] = x.sum(), x

    calls = Call("put", x, total, 32), Call("get", y, 32)
    options += f" -DTRIPS={trips}"
    check(SOURCE, *calls, options=options, model=model, levels=SOFTWARE, together=True)
