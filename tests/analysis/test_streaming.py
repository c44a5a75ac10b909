"""Which kernels -O2 compiles without the loop-nest optimiser."""

import pytest

import clhls
from clhls import driver
from clhls.analysis.streaming import only_streams
from clhls.nests.optimise import optimise_nests

KERNEL = """kernel void k(global const int *restrict a, global const int *restrict b,
                          global int *restrict c, int n) {{
    for (int i = 0; i < n; i++) {{ {} }}
}}"""


@pytest.mark.parametrize(
    ("body", "streams"),
    [
        ("c[i] = a[i] + b[2 * i];", True),
        ("c[i] += a[n - i];", True),
        ("c[i] = a[i] + a[i + 100];", False),
        ("c[i] = a[b[i] & 15];", False),
        ("c[i] = a[i / 2];", False),
        ("for (int j = 0; j < 4; j++) c[4 * i + j] = a[i];", False),
    ],
)
def test_the_optimiser_has_nothing_for_a_kernel_that_only_streams(body, streams, monkeypatch):
    class Seen(Exception):
        pass

    def look(module, context):
        assert only_streams(*module.kernels) == streams
        assert not streams or optimise_nests(module, context).kernels == module.kernels
        raise Seen

    monkeypatch.setattr(driver, "only_streams", lambda kernel: False)
    monkeypatch.setattr("clhls.nests.optimise.optimise_nests", look)
    with pytest.raises(Seen):
        clhls.compile_source(KERNEL.format(body))
