"""Filters a signal ten times as large as an iCEBreaker's memory, with `smooth.cl`."""

from collections import deque
from pathlib import Path

import numpy as np

import clhls

WINDOW = 8
MEMORY_BYTES = 128 * 1024


def through_pipes(device: clhls.Device, signal: np.ndarray) -> tuple[np.ndarray, int]:
    launch = device.launch("smooth_stream", len(signal))
    device.send("samples", signal)
    return device.receive("smoothed", len(signal)), launch.wait().cycles or 0


def in_chunks(device: clhls.Device, signal: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    """Two pairs of buffers: the host empties and fills one while the kernel works on the other."""
    padded = np.pad(signal, (WINDOW - 1, -len(signal) % size))
    free = [
        (device.buffer(padded[: size + WINDOW - 1]), device.buffer(padded[:size])) for _ in range(2)
    ]
    starts, started = deque(range(0, len(signal), size)), deque()
    chunks, cycles = [], 0
    while starts or started:
        if starts and free:
            start, (samples, smoothed) = starts.popleft(), free.pop()
            samples.write(padded[start : start + size + WINDOW - 1])
            started.append(
                (device.launch("smooth_chunk", samples, smoothed, size), samples, smoothed)
            )
        else:
            launch, samples, smoothed = started.popleft()
            cycles += launch.wait().cycles or 0
            chunks.append(smoothed.read())
            free.append((samples, smoothed))
    return np.concatenate(chunks)[: len(signal)], cycles


def main() -> None:
    signal = np.random.default_rng(0).integers(-30000, 30000, 10 * MEMORY_BYTES // 2, np.int16)
    expected = np.convolve(signal, np.ones(WINDOW, np.int32))[: len(signal)] // WINDOW
    program = clhls.compile(Path(__file__).with_suffix(".cl"), target="icebreaker")
    with program.open() as device:
        runs = {"pipes": through_pipes(device, signal), "chunks": in_chunks(device, signal, 16000)}
    for name, (smoothed, cycles) in runs.items():
        assert np.array_equal(smoothed, expected)
        print(f"{name}: {len(signal)} samples in {cycles} cycles")


if __name__ == "__main__":
    main()
