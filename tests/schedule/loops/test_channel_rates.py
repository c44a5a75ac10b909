"""Kernels between a source and a sink of channels, at the rate that their calls allow."""

import numpy as np
import pytest

from tests.harness import Call, check

PROGRAM = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int in, other, out;

__kernel void source(__global const int *restrict data, int n)
{{
    for (int i = 0; i < n; i++) {{
        write_channel_intel(in, data[i]);
        if ({feeds_both})
            write_channel_intel(other, i);
    }}
}}

__attribute__((autorun, max_global_work_dim(0))) __kernel void middle()
{{
    {body}
}}

__kernel void sink(__global int *restrict data, int n)
{{
    for (int kept = 0; kept < n;) {{
        bool there;
        int value = read_channel_nb_intel(out, &there);
        if (there)
            data[kept++] = value;
    }}
}}
"""
READ, WRITE = "read_channel_intel", "write_channel_intel"

# The middle kernel's body, what it makes of its input, and its cycles for an element of that.
CASES = {
    "restarts": (f"{WRITE}(out, {READ}(in) + 1);", lambda x: x + 1, 1),
    "restarts after a loop": (
        f"int s = 0; for (int i = 0; i < 4; i++) s += {READ}(in); {WRITE}(out, s);",
        lambda x: x.reshape(-1, 4).sum(axis=1),
        1,
    ),
    "reads twice": (
        f"int x = {READ}(in); {WRITE}(out, x - {READ}(in));",
        lambda x: x[::2] - x[1::2],
        1,
    ),
    "writes twice": (
        f"int x = {READ}(in); {WRITE}(out, x); {WRITE}(out, -x);",
        lambda x: np.stack([x, -x], axis=1).ravel(),
        2,
    ),
    "reads two channels": (
        f"int x = {READ}(in); {WRITE}(out, x ^ {READ}(other));",
        lambda x: x ^ np.arange(len(x)),
        1,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_an_element_passes_each_cycle(name, rng):
    body, function, cycles_each = CASES[name]
    text = PROGRAM.format(body=body, feeds_both=int("other" in body))

    def model(data, out):
        out[:] = function(data)

    def cycles(n):
        data = rng.integers(-999, 999, n).astype(np.int32)
        out = np.zeros(len(function(data)), np.int32)
        calls = Call("source", data, np.int32(n)), Call("sink", out, np.int32(len(out)))
        return check(text, *calls, model=model, together=True, backend="native")["calm"].cycles

    assert cycles(512) - cycles(256) == 256 * cycles_each
