"""A second store to an array or a buffer costs no more than it must."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = "kernel void k(global const int *restrict p, global int *restrict out, int n)"
EACH = "for (int i = 0; i < n; i++)"
ON_CHIP = {
    "butterflies": f"""{EACH} {{
        int s = 1 << (i >> 3 & 3), j = (i & 7 & -s) * 2 + (i & 7 & s - 1), u = a[j], v = a[j + s];
        a[j] = u + v, a[j + s] = u - v;
    }}""",
    "two counts": f"{EACH} a[p[i] & 15]++, a[p[i] >> 4 & 15] += 2;",
    "swaps": f"{EACH} {{ int t = a[i & 15]; a[i & 15] = a[p[i] & 15], a[p[i] & 15] = t; }}",
    "the cases of a switch": f"""{EACH} {{
        switch (p[i] & 3) {{
        case 0: a[i & 15] = 1; break;
        case 1: case 2: a[p[i] >> 2 & 15] = 2; break;
        default: a[p[i] >> 4 & 15] = 3;
        }}
        out[16 + i] = a[n & 15];
    }}""",
    "a circular buffer": f"""int at = 0;
    {EACH} {{
        a[at] = p[i];
        int sum = 0;
        for (int j = 0; j < 8; j++) sum += a[at - j & 15] * (j + 1);
        out[16 + i] = sum, at = at + 1 & 15;
    }}""",
}


def call(rng, n):
    return Call(
        "k", rng.integers(0, 256, n).astype(np.int32), np.zeros(n + 16, np.int32), np.int32(n)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_CHIP)
def test_an_array_keeps_an_iteration_a_cycle(name, rng):
    whole = "\n#pragma nounroll\nfor (int i = 0; i < 16; i++)"
    source = (
        f"{HEAD} {{ int a[1024]; {whole} a[i] = i * i; {ON_CHIP[name]} {whole} out[i] = a[i]; }}"
    )
    check(source, call(rng, 40), levels=["optimised", "stalling"])
    assert {each["ii"] for each in build(source).report()["kernels"]["k"]["loops"]} == {1}


@pytest.mark.slow
def test_two_scatters_to_one_buffer_take_turns(rng):
    source = f"{HEAD} {{ {EACH} out[p[i] & 15] = i, out[p[i] >> 4] = -i; }}"
    assert check(source, call(rng, 100))["calm"].cycles < 2 * 100 + 150
