"""The arguments of each kernel, and the result that NumPy gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

KERNELS = Path(__file__).parent / "kernels"


@dataclass(frozen=True)
class Case:
    kernel: str
    job: str
    inputs: tuple[NDArray[Any], ...]
    result: NDArray[Any]
    """Of the last buffer, which follows the inputs, or is the only one."""
    scalars: tuple[int, ...] = ()
    global_size: tuple[int, ...] | None = None
    options: str = ""
    products: int = 0
    """Those that need a DSP."""

    @property
    def least_bytes(self) -> int:
        """What must cross the bus, whatever the design."""
        return sum(each.nbytes for each in (*self.inputs, self.result))


def cases(side: int = 96) -> dict[str, Case]:
    """The largest takes 72 KB, so that an iCEBreaker's memory holds it."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(-999, 999, (2, side, side), np.int16)
    picture = rng.integers(0, 256, (2 * side, 2 * side), np.uint8)
    blurred = sliding_window_view(np.pad(picture, 1, "edge"), (3, 3)).sum((2, 3)) // 9
    words = rng.integers(0, 1 << 30, (side, side), np.int32)
    signal, taps = (rng.integers(-999, 999, n, np.int16) for n in (33 * side - 1, side))
    distance = rng.integers(1, 100, (64, 64), np.uint8)
    shortest = distance
    for via in range(len(distance)):
        shortest = np.minimum(shortest, shortest[:, via, None] + shortest[via])
    found = [
        Case(
            "multiply",
            f"{side} x {side} `short`",
            (a, b),
            a.astype(np.int32) @ b,
            (side,),
            options="-DIN=short -DOUT=int",
            products=side**3,
        ),
        Case(
            "filter",
            f"{32 * side:,} outputs of {side} taps",
            (signal, taps),
            np.correlate(signal.astype(np.int32), taps),
            (32 * side, side),
            products=32 * side * side,
        ),
        Case(
            "blur",
            f"{2 * side} x {2 * side} bytes",
            (picture,),
            blurred.astype(np.uint8),
            (2 * side,),
            picture.shape,
        ),
        Case("transpose", f"{side} x {side} `int`", (words,), words.T, (side,), words.shape),
        Case("closure", "64 nodes, in place", (distance,), shortest),
    ]
    return {each.kernel: each for each in found}


def float_multiply(side: int) -> Case:
    a, b = np.random.default_rng(0).random((2, side, side), np.float32)
    product = np.zeros_like(a)
    for k in range(side):
        product += a[:, k, None] * b[k]
    job, options = f"{side} x {side} `float`", "-DIN=float -DOUT=float"
    return Case("multiply", job, (a, b), product, (side,), options=options, products=side**3)
