"""The arguments of each kernel, and the cycles that it would take with no stall at all.

The ideal is an iteration a cycle, where a loop of a few constant trips counts as part of the
iteration round it.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

KERNELS = Path(__file__).parent / "kernels"

Launches = dict[str, tuple[Any, ...]]
"""The arguments of each kernel. They all start together."""


@dataclass(frozen=True)
class Case:
    name: str
    launches: Launches
    ideal_cycles: int

    @property
    def source(self) -> Path:
        return KERNELS / f"{self.name}.cl"


def cases(side: int = 128) -> dict[str, Case]:
    """Each does about `side * side` iterations."""
    rng, n = np.random.default_rng(0), side * side
    wide, rows = 8 * side, side // 8

    def data(count: int, dtype: DTypeLike, low: int = 0, high: int = 100) -> NDArray[Any]:
        return rng.integers(low, high, count).astype(dtype)

    def case(name: str, ideal_cycles: int, *args: Any, **others: tuple[Any, ...]) -> Case:
        launches = {
            kernel: tuple(np.int32(x) if isinstance(x, int) else x for x in each)
            for kernel, each in {**others, name: args}.items()
        }
        return Case(name, launches, ideal_cycles)

    def zeros(count: int, dtype: DTypeLike = np.int32) -> NDArray[Any]:
        return np.zeros(count, dtype)

    i32, u32, i16, u8 = np.int32, np.uint32, np.int16, np.uint8
    lists = [np.cumsum(data(n // 2, i32, 1, 4), dtype=i32) for _ in range(2)]
    counts = data(n // 2, u8, 0, 5) * data(n // 2, u8, 0, 2)
    letters = data(rows + 1, np.int8, 0, 4), data(wide, np.int8, 0, 4)
    words = [data(count, u32, 0, 1 << 32) for count in (n // 4, 64, n // 8)]
    found = [
        case("matvec", n, data(n, i32), data(side, i32), zeros(side), side, side),
        case("eliminate", (side - 1) ** 2 + (side - 2) ** 2, data(n, u32), side, 2),
        case(
            "integral", rows * (wide - 1), data(n + wide, u8), zeros(n + wide, u32), wide, rows + 1
        ),
        case("bubble", n - 10, data(n // 4, i32), n // 4, 4),
        case("dither", rows * (wide - 2), data(n + wide, i16, 0, 256), wide, rows + 1),
        case("run_lengths", n, data(n, u8, 0, 2), zeros(n, u8), zeros(n), 3, n),
        case("align", (rows + 1) * wide, *letters, zeros(1), rows, wide, 3, 1),
        case("sha256", n, *words, n // 64),
        case("moving_sum", n + 256, data(n, i16), zeros(n), 37, n),
        case("timecode", n, zeros(n, u32), 25, 3, 58, 59, n),
        case("adler", n, data(n, u8, 0, 256), np.array([0xFFE0FF00], u32), n),
        case("cached_counts", n + 512, data(n, u8, 0, 9), data(n, i32), zeros(256), n),
        case("colours", n, data(3 * n, u8, 0, 256), data(9, i16, -50, 200), zeros(3 * n, u8), n),
        case("fir", n, data(n, i16), data(8, i16), zeros(n), n),
        case("crc16", n, data(n, u8, 0, 256), zeros(1, np.uint16), n),
        case("quads", n, zeros(n), n, send=(data(4 * n, i16), n)),
        case("line", n, zeros(n), n, 3 * n // 7),
        case("column_sums", side * (side - 1), data(n, i32), side, side),
        case("intersect", _merge_steps(*lists), *lists, zeros(n // 2), n // 2, n // 2),
        case(
            "expand",
            int(np.maximum(counts, 1).sum()),
            data(n // 2, i32),
            counts,
            zeros(2 * n),
            n // 2,
        ),
    ]
    return {each.name: each for each in found}


def _merge_steps(a: NDArray[Any], b: NDArray[Any]) -> int:
    both = np.union1d(a, b)
    return int((both <= min(a[-1], b[-1])).sum())
