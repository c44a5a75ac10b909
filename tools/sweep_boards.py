"""Build the vector add for boards, run it on each one's simulated pins, and print a table.

    python -m tools.sweep_boards [BOARD ...]

What is simulated is the synthesized netlist, or for a Gowin and for LiteX's cores the RTL. The line
loses, damages and adds data both ways. Needs Verilator, and from one to twenty minutes for a
board: those with many block RAMs are slow to simulate.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import clhls
from clhls.boards import built_in_boards, find_board
from clhls.boards.board import Board
from clhls.program import Program
from clhls.runtime import packet_link, serial_link
from clhls.toolchain.build import Build, build_board
from tests.boards.networked import NETWORK, NetworkedBoard, unreliable
from tests.boards.simulated import HASTY_SECONDS, SimulatedBoard, noise

SOURCE = Path(__file__).parent.parent / "examples" / "vector_add.cl"
ITEMS = 256
HEADINGS = (
    "Board",
    "LUTs",
    "Block RAMs",
    "Clock, MHz",
    "Timing allows",
    "Link's clock",
    "Cycles",
    "Run on",
)


@contextmanager
def plugged_in(
    program: Program, board: Board, build: Build, folder: Path
) -> Iterator[tuple[Any, str]]:
    """Gives the host's end of a line that has faults, and what is simulated."""
    mhz = build.clock_mhz + 1e-3
    if board.ethernet:
        with NetworkedBoard.from_design(program, board, folder, mhz).plugged_in() as cable:
            packet_link.PATIENCE_SECONDS = HASTY_SECONDS
            cable.to_board, cable.to_host = unreliable(1), unreliable(2)
            yield cable, "RTL"
        return
    if modelled := board.target.family.name != "gowin":
        simulated = SimulatedBoard.from_netlist(build, folder, board, folder)
    else:
        simulated = SimulatedBoard.from_design(program, board, folder, mhz)
    with simulated.plugged_in() as line:
        serial_link.PATIENCE_SECONDS = HASTY_SECONDS
        line.to_board, line.to_host = noise(1, 1 / 2000), noise(2, 1 / 1000)
        yield line, "netlist" if modelled else "RTL"


def sweep(name: str, folder: Path) -> list[object]:
    board = find_board(name)
    program = clhls.compile(SOURCE, target=name)
    network = NETWORK if board.ethernet else None
    build = build_board(program, program.manifest, board, folder, network=network)
    a, b = np.random.default_rng(0).integers(-(2**30), 2**30, (2, ITEMS), np.int32)
    with (
        plugged_in(program, board, build, folder) as (line, level),
        clhls.connect(folder, line.port) as device,
    ):
        buffers = [device.buffer(array) for array in (a, b, np.zeros_like(a))]
        cycles = device.launch("vector_add", *buffers, global_size=ITEMS).wait().cycles
        np.testing.assert_array_equal(buffers[-1].read(), a + b)
    speeds = (f"{mhz:.4g}" for mhz in (build.clock_mhz, build.fmax_mhz, build.link_clock_mhz))
    return [f"`{name}`", f"{build.luts:,}", build.brams, *speeds, f"{cycles:,}", level]


def main() -> None:
    parser = argparse.ArgumentParser(description="Build and run the vector add for boards.")
    parser.add_argument("boards", nargs="*", default=list(built_in_boards()))
    names = parser.parse_args().boards
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(map(str, sweep(name, Path(folder))))} |", flush=True)


if __name__ == "__main__":
    main()
