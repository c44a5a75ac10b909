"""Build, flash and run a test of a board's link and memory."""

from __future__ import annotations

import argparse
from pathlib import Path

from clhls.cli import common
from clhls.cli.build import add_board_arguments, board_settings
from clhls.errors import ToolchainError

_CYCLES_PER_BYTE = 100
"""Far more than any memory takes."""
_SERIAL_ADVICE = (
    "an FT2232H has two ports, and the link is on the second; close any terminal that has it open, "
    "and try another cable"
)
_ETHERNET_ADVICE = (
    "the board needs a gigabit link on its first port, and no router between it and this machine; "
    "wait until the link's light is on, and let the firewall pass UDP"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", required=True, metavar="BOARD", help="one of `clhls targets`, or a board file")
    add("--port", help="the board's serial port, such as /dev/ttyUSB0, unless it has --address")
    add("--clock", type=common.megahertz, metavar="MHZ", help="in place of the board's usual one")
    add("--bytes", type=common.count, metavar="N", help="test only so much of the memory")
    add("--persist", action="store_true", help="write the flash memory, if the board needs that")
    add("-o", dest="output", type=Path, metavar="DIR", help="default: build/selftest-BOARD")
    add_board_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    from clhls import program
    from clhls.boards import find_board
    from clhls.runtime import selftest
    from clhls.toolchain.build import build_board
    from clhls.toolchain.flash import flash

    board, settings = find_board(args.target), board_settings(args)
    if not (port := args.port or args.address):
        raise common.UsageError("give --address and --host" if board.ethernet else "give --port")
    if not (board.programmer.to_sram or args.persist):
        raise ToolchainError(
            f"{board.name} is loaded through its flash memory; give --persist to overwrite that"
        )
    folder = args.output or Path("build", f"selftest-{board.name}")
    with common.step("building") as progress:
        test = program.compile(selftest.SOURCE, target=args.target, clock_mhz=args.clock)
        build = build_board(test, test.manifest, board, folder, progress=progress, **settings)
    print(f"built for {build.clock_mhz:g} MHz")
    flash(folder / build.bitstream, board, persist=args.persist)
    print("flashed")
    most_bytes = board.memory.size_bytes - selftest.RESERVED_BYTES
    size_bytes = max(min(args.bytes or most_bytes, most_bytes), selftest.RESERVED_BYTES)
    try:
        device = test.open("board", port=port, max_cycles=_CYCLES_PER_BYTE * size_bytes)
    except ToolchainError as error:
        advice = _ETHERNET_ADVICE if board.ethernet else _SERIAL_ADVICE
        raise ToolchainError(
            str(error) + f"\n  help: {advice}" * ("help:" not in str(error))
        ) from None
    with device:
        print(selftest.check_link(device, size_bytes))
        print(*selftest.check_memory(device, size_bytes), "the board works", sep="\n")
