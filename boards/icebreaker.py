"""The iCEBreaker: an iCE40 UP5K behind an FT2232H."""

from amaranth_boards.icebreaker import ICEBreakerPlatform

from clhls.boards.board import Board, Spram, iceprog

BOARD = Board(
    name="icebreaker",
    platform=ICEBreakerPlatform,
    clock_mhz=24,
    memory=Spram(),
    baud=12_000_000,
    programmer=iceprog(to_sram=False),
)
