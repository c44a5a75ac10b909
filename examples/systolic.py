"""Multiplies two matrices on the systolic array in `systolic.cl`."""

from pathlib import Path

import numpy as np

import clhls

SIDE = 4


def panels(matrix: np.ndarray) -> np.ndarray:
    """Four rows at a time, with the four elements of each column side by side."""
    return matrix.reshape(-1, SIDE, matrix.shape[1]).transpose(0, 2, 1)


def multiply(device: clhls.Device, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, int | None]:
    """The product and its cycles. The rows of `a` and the columns of `b` come in fours."""
    (rows, length), columns = a.shape, b.shape[1]
    tiles = rows // SIDE, columns // SIDE
    c = device.buffer(np.zeros((rows, columns), np.int32))
    device.launch("feed", device.buffer(panels(a)), device.buffer(panels(b.T)), *tiles, length)
    cycles = device.launch("drain", c, *tiles).wait().cycles
    return c.read(), cycles


def main() -> None:
    rng = np.random.default_rng(0)
    a = rng.integers(-1000, 1000, (16, 512), np.int16)
    b = rng.integers(-1000, 1000, (512, 16), np.int16)
    with clhls.compile(Path(__file__).with_suffix(".cl")).open() as device:
        c, cycles = multiply(device, a, b)
    assert np.array_equal(c, a.astype(np.int32) @ b)
    print(f"{cycles} cycles, {c.size * len(b) / cycles:.2f} multiply-adds a cycle")


if __name__ == "__main__":
    main()
