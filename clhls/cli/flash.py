"""Load a bitstream that `clhls build` made into its board."""

from __future__ import annotations

import argparse
from pathlib import Path

from clhls.errors import ToolchainError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="what `clhls build` wrote")
    parser.add_argument(
        "--persist", action="store_true", help="write the flash memory, to outlast a power cycle"
    )
    parser.add_argument("--target", metavar="FILE", help="the board file, if it is your own")


def execute(args: argparse.Namespace) -> None:
    from clhls.boards import built_in_boards, find_board
    from clhls.toolchain.build import read_build
    from clhls.toolchain.flash import flash

    build = read_build(args.folder)
    # A board file is a program, so only the user names one, and never the folder.
    board = find_board(args.target) if args.target else built_in_boards().get(build.target)
    if board is None:
        raise ToolchainError(
            f"{args.folder} was built for '{build.target}'; give its board file with --target"
        )
    if board.name != build.target:
        raise ToolchainError(f"{args.folder} was built for '{build.target}', not '{board.name}'")
    flash(args.folder / build.bitstream, board, persist=args.persist)
    print(
        f"loaded {build.bitstream} into the {'flash' if args.persist else 'SRAM'} of {board.name}"
    )
