"""Make a bitstream for a board, with its global memory and its link to the host."""

from __future__ import annotations

import argparse
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clhls.cli import common
from clhls.cli.synth import seed_list, usage
from clhls.options import parse_options
from clhls.target import Resources

if TYPE_CHECKING:
    from clhls.boards.board import Board
    from clhls.toolchain.build import Build

_RETRIES = 2
_MARGIN = 0.93


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DIR",
        help="where to write (default: build/K-BOARD)",
    )
    parser.add_argument(
        "--seeds",
        type=seed_list,
        default=[1, 2, 3],
        metavar="N[,N...]",
        help="those to try before the clock is lowered (default: 1,2,3)",
    )
    add_board_arguments(parser)


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--memory-clock",
        type=common.megahertz,
        metavar="MHZ",
        help="in place of a DRAM's usual one",
    )
    add("--address", metavar="IP", help="for a board on Ethernet: its own IPv4 address")
    add("--host", metavar="IP", help="for a board on Ethernet: the only address that it answers")


def board_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords of `build_board`. A clock that was asked for is not raised."""
    from clhls.boards.network import Network

    if (args.address is None) != (args.host is None):
        raise common.UsageError("--address and --host go together")
    network = None if args.address is None else Network.parse(args.address, args.host)
    return {"raise_clock": not args.clock, "memory_mhz": args.memory_clock, "network": network}


def _build(args: argparse.Namespace, board: Board, folder: Path, retries: int = _RETRIES) -> Build:
    """If synthesis shows that the estimate was too low, the compiler is given a lower limit."""
    from clhls.ir.nodes import Print, walk
    from clhls.toolchain.build import build_board
    from clhls.toolchain.implement import DoesNotFit

    settings, program = board_settings(args), common.compile_program(args)
    prints = (
        x for each in program.emulated.kernels for x in walk(each.body) if isinstance(x, Print)
    )
    if retries == _RETRIES and not program.manifest.needs_host and (first := next(prints, None)):
        print(f"{first.span}: warning: printf prints nothing with no host link", file=sys.stderr)
    try:
        with common.step("building") as progress:
            return build_board(
                program,
                program.manifest,
                board,
                folder,
                seeds=args.seeds,
                progress=progress,
                **settings,
            )
    except DoesNotFit as problem:
        estimate, capacity = program.report()["area"], asdict(board.target.capacity)
        lower = {
            kind: int(estimate[kind] * _MARGIN * capacity[kind] / used)
            for kind, used in asdict(problem.used).items()
            if used > capacity[kind]
        }
        if not (lower and retries) or parse_options(common.option_words(args)).level in "1s":
            raise
    limits = [f"{kind}={amount}" for kind, amount in lower.items()]
    asked = " ".join(f"--limit {each}" for each in limits)
    print(f"warning: it is larger than was estimated; trying again with {asked}", file=sys.stderr)
    args.limit = [*(args.limit or ()), *limits]
    return _build(args, board, folder, retries - 1)


def execute(args: argparse.Namespace) -> None:
    from clhls.boards import built_in_boards, find_board
    from clhls.manifest import Manifest

    board = find_board(args.target)
    folder = args.output or Path("build", f"{args.source.stem}-{board.name}")
    build = _build(args, board, folder)
    if build.clock_mhz < build.requested_clock_mhz:
        print(
            f"warning: the clock was lowered from {build.requested_clock_mhz:g} to "
            f"{build.clock_mhz:g} MHz, the fastest that the PLL makes and that met timing",
            file=sys.stderr,
        )
    print(usage(Resources(build.luts, build.ffs, build.dsps, build.brams), board.target.capacity))
    manifest = Manifest.from_json((folder / "manifest.json").read_text("utf-8"))
    link = f"the host link at {build.baud:,} baud" if manifest.needs_host else "no host link"
    if build.address and manifest.needs_host:
        link = f"the host link at {build.address}, for {build.host}"
    print(f"runs at {build.clock_mhz:g} MHz (timing allows {build.fmax_mhz:g}), with {link}")
    if build.link_clock_mhz and board.target.memory_clock_mhz:
        print(f"the memory runs at {build.link_clock_mhz:g} MHz")
    for name, rate in build.rates.items():
        print(f"'{name}' moves up to {rate:,} elements a second")
    command = ["clhls", "flash", str(folder)]
    command += [] if args.target in built_in_boards() else ["--target", args.target]
    command += [] if board.programmer.to_sram else ["--persist"]
    print(f"wrote {folder / build.bitstream}; load it with: {shlex.join(command)}")
