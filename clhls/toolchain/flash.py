"""Loading a build into its board, with the board's own programmer."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from clhls.boards.board import Board
from clhls.errors import ToolchainError


def flash(bitstream: Path, board: Board, *, persist: bool) -> None:
    """The programmer writes to the terminal itself."""
    programmer = board.programmer
    command = programmer.to_flash if persist else programmer.to_sram
    if command is None:
        raise ToolchainError(
            f"{board.name} can only be loaded through its flash memory; "
            "give --persist to overwrite what that holds"
        )
    if (program := shutil.which(command[0])) is None:
        raise ToolchainError(
            f"{board.name} is programmed with {command[0]}, which is not on the PATH; "
            f"install {programmer.source}"
        )
    status = subprocess.run([program, *command[1:], bitstream.absolute()], check=False).returncode
    if status != 0:
        raise ToolchainError(
            f"{command[0]} failed with status {status}; "
            "is the board plugged in, and may this user open its USB device?"
        )
