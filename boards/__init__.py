"""FPGA families and boards. A target is named, or given as the path of a board file."""

from __future__ import annotations

import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from clhls.boards.generic import GENERIC, GENERIC_8, GENERIC_XC7
from clhls.errors import ToolchainError
from clhls.target import Target

if TYPE_CHECKING:
    from clhls.boards.board import Board

GENERIC_TARGETS = {target.name: target for target in (GENERIC, GENERIC_8, GENERIC_XC7)}


def built_in_boards() -> dict[str, Board]:
    # Boards bring Amaranth with them, which the emulator and the generic targets do without.
    from clhls.boards import (
        colorlight,
        ecpix5,
        hx8k_breakout,
        icebreaker,
        icepi_zero,
        tang_nano_9k,
        ulx3s,
    )

    singles = (icebreaker, hx8k_breakout, tang_nano_9k, icepi_zero)
    boards = *(each.BOARD for each in singles), *ulx3s.BOARDS, colorlight.BOARD, *ecpix5.BOARDS
    return {board.name: board for board in boards}


def find_target(name: str | Path) -> Target:
    return GENERIC_TARGETS.get(str(name)) or find_board(name).target


def find_board(name: str | Path) -> Board:
    if str(name).endswith(".py"):
        return _load_board(Path(name))
    boards = built_in_boards()
    if str(name) in boards:
        return boards[str(name)]
    if name in GENERIC_TARGETS:
        raise ToolchainError(f"'{name}' is no board; give --target one of {', '.join(boards)}")
    raise ToolchainError(
        f"there is no target '{name}'; give the path of a board file (.py) or one of "
        + ", ".join([*GENERIC_TARGETS, *boards])
    )


def _load_board(path: Path) -> Board:
    from clhls.boards.board import Board

    try:
        board = runpy.run_path(str(path)).get("BOARD")
    except Exception as cause:
        raise ToolchainError(
            f"cannot load the board file {path}: {type(cause).__name__}: {cause}"
        ) from cause
    if not isinstance(board, Board):
        raise ToolchainError(f"the board file {path} must set BOARD to a clhls.boards.board.Board")
    return board
