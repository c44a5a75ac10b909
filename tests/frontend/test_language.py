"""The language and the built-in functions, against PoCL."""

from pathlib import Path

import numpy as np
import pytest

from tests.frontend.support import run
from tests.harness import Call, assert_same, build_on_pocl, run_on_pocl

KERNELS = sorted((Path(__file__).parent / "kernels").glob("*.cl"))
SLOTS = 1024
# As floats, these include both zeros, a subnormal, the infinities, a NaN and 2.5.
EDGES = np.uint32(
    [0, 1, 2, 31, 255, 2**32 - 1, 2**32 - 128, 2**31 - 1, 2**31, 0x7F800000, 0xFF800000, 0x40200000]
).view(np.int32)


def inputs(rng):
    random = rng.integers(-(2**31), 2**31, (2, 112), dtype=np.int32)
    xs = np.concatenate([np.repeat(EDGES, len(EDGES)), random[0]])
    ys = np.concatenate([np.tile(EDGES, len(EDGES)), random[1]])
    return xs, ys, np.zeros(SLOTS * len(xs), np.int64), np.zeros(64 * len(xs), np.int32)


@pytest.mark.slow
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_equals_pocl(path, rng):
    xs, ys, out, scratch = arrays = inputs(rng)
    sizes = {"global_size": len(xs), "local_size": 1}
    *_, want, want_scratch = run_on_pocl(build_on_pocl(path), [Call("test", *arrays, **sizes)])
    run(path.read_text(), *arrays, filename=str(path), **sizes)
    assert out.any()
    wrong = {at % SLOTS: at for at in np.flatnonzero(out != want).tolist()}
    assert not wrong, "\n".join(
        f"PUT {slot} of x={xs[at // SLOTS]:#x}, y={ys[at // SLOTS]:#x}: {out[at]:#x}, "
        f"not {want[at]:#x}"
        for slot, at in sorted(wrong.items())
    )
    assert_same([scratch], [want_scratch], "scratch")
