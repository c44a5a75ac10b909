"""Times the way from source to Verilog and to a running simulator, and the simulators themselves.

Run it as `python -m tools.simulator_speed`. Each start is a new process, imports included.
Times are CPU seconds, which other work on the machine disturbs less than the clock's.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import clhls

EXAMPLES = Path(__file__).parents[1] / "examples"
ITEMS = {"amaranth": 1_000, "native": 1_000_000}


def cpu_seconds() -> float:
    """Of this process and of all that it has waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def seconds_to(call: str, source: Path) -> float:
    began = cpu_seconds()
    code = f"import sys, clhls; clhls.compile(sys.argv[1]).{call}"
    subprocess.run([sys.executable, "-c", code, source], check=True)
    return cpu_seconds() - began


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
        began = cpu_seconds()
        return (started.wait().cycles or 0) / (cpu_seconds() - began)


def main() -> None:
    print("| Example | To Verilog | First native start | Cached start | native | amaranth |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("vector_add", "fir", "systolic"):
        source = EXAMPLES / f"{name}.cl"
        with tempfile.TemporaryDirectory() as empty:
            os.environ["CLHLS_CACHE_DIR"] = empty
            starts = [seconds_to(call, source) for call in ("verilog()", *['open("native")'] * 2)]
            rates = [cycles_a_second(source, backend) for backend in ("native", "amaranth")]
        cells = [*(f"{each:.1f} s" for each in starts), *(f"{each:,.0f}/s" for each in rates)]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
