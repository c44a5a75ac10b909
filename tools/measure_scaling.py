"""Measure how examples/hash.cl scales with SIMD lanes and compute units, as a Markdown table.

python tools/measure_scaling.py            # every row of docs/measurements/benchmark.md
python tools/measure_scaling.py 4x1 1x4    # lanes x units
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

import clhls
from clhls.boards import find_target
from clhls.toolchain.synth import synthesize

SOURCE = Path(__file__).parents[1] / "examples" / "hash.cl"
SHAPES = ["1x1", "2x1", "4x1", "8x1", "16x1", "1x2", "1x4", "1x16", "4x3", "4x4"]
IDEAL_CYCLES = 8192
MOST_TO_SYNTHESIZE = 4


def expected(count: int, seed: int) -> np.ndarray:
    x = np.arange(count, dtype=np.uint32) ^ np.uint32(seed)
    for _ in range(2):
        x += x << 10
        x ^= x >> 6
        x += x << 3
        x ^= x >> 11
    return (x >> 8).astype(np.uint8)


def row(lanes: int, units: int) -> list[object]:
    program = clhls.compile(SOURCE, f"-DLANES={lanes} -DUNITS={units}")
    out = np.zeros(IDEAL_CYCLES * lanes * units, np.uint8)
    cycles = program.run("hash", out, 1, global_size=out.size).cycles
    np.testing.assert_array_equal(out, expected(out.size, 1))
    speed = [lanes, units, f"{out.size / cycles:.2f}", f"{IDEAL_CYCLES / cycles:.1%}"]
    if lanes * units > MOST_TO_SYNTHESIZE:
        return [*speed, "", ""]
    with tempfile.TemporaryDirectory() as folder:
        area = synthesize(program.component(), find_target("generic"), Path(folder), seeds=()).area
    return [*speed, f"{area.luts:,}", f"{area.ffs:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="LANESxUNITS")
    shapes = parser.parse_args().shapes
    print("| Lanes | Units | Items a cycle | Of lanes x units | LUTs | Flip-flops |")
    print("|---:|---:|---:|---:|---:|---:|")
    for shape in shapes:
        print("|", " | ".join(map(str, row(*map(int, shape.split("x"))))), "|", flush=True)


if __name__ == "__main__":
    main()
