"""Measures the simulators' speed, for docs/reference/simulators.md.

Run it as `python -m tools.simulator_speed`. Times are CPU seconds, which other work on the machine
disturbs less than the clock's.
"""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np

import clhls

EXAMPLES = Path(__file__).parents[1] / "examples"
ITEMS = {"amaranth": 1_000, "native": 1_000_000}


def launch(device: clhls.Device, name: str, n: int) -> clhls.Launch:
    def zeros(dtype: type, count: int = n) -> clhls.Buffer:
        return device.buffer(np.zeros(count, dtype))

    if name == "vector_add":
        return device.launch(name, zeros(np.int32), zeros(np.int32), zeros(np.int32), global_size=n)
    if name == "fir":
        return device.launch(name, zeros(np.int16), zeros(np.int32), n)
    device.launch("feed", zeros(np.int16, 4 * n), zeros(np.int16, 4 * n), 1, 1, n)
    return device.launch("drain", zeros(np.int32, 16), 1, 1)


def cycles_a_second(source: Path, backend: str) -> float:
    with clhls.compile(source).open(backend) as device:
        started = launch(device, source.stem, ITEMS[backend])
        began = time.process_time()
        return (started.wait().cycles or 0) / (time.process_time() - began)


def main() -> None:
    print('| Example | `"native"` | `"amaranth"` |')
    print("|---|--:|--:|")
    for name in ("vector_add", "fir", "systolic"):
        rates = (cycles_a_second(EXAMPLES / f"{name}.cl", each) for each in ("native", "amaranth"))
        print(f"| `{name}` | {' | '.join(f'{each:,.0f}' for each in rates)} |")


if __name__ == "__main__":
    main()
