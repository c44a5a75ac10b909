"""List the targets, with their memory and resources."""

from __future__ import annotations

import argparse
from dataclasses import astuple

from clhls.target import Target

_WORDS = ("target", "device", "global memory")
_FIGURES = ("MHz", "LUTs", "flip-flops", "DSPs", "block RAMs")
_COLUMNS = 120


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--target also takes the path of a board file of your own."


def execute(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Table

    from clhls.boards import GENERIC_TARGETS, built_in_boards

    table = Table(*_WORDS, box=None, pad_edge=False)
    for heading in _FIGURES:
        table.add_column(heading, justify="right")
    for target in GENERIC_TARGETS.values():
        table.add_row(*_row(target, f"yours, over {target.bus_width}-bit AXI4"))
    for board in built_in_boards().values():
        table.add_row(*_row(board.target, board.memory_description))
    Console(width=_COLUMNS).print(table)


def _row(target: Target, memory: str) -> list[str]:
    assert target.part is not None
    device = "-".join(filter(None, (target.part.device, target.part.speed)))
    amounts = (f"{amount:,}" for amount in astuple(target.capacity))
    return [target.name, device, memory, f"{target.clock_mhz:g}", *amounts]
