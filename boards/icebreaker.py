"""The iCEBreaker: an iCE40 UP5K behind an FT2232H."""

from amaranth_boards.icebreaker import ICEBreakerPlatform

from clhls.boards.board import Board, Spram, iceprog

BOARD = Board(
    name="icebreaker",
    platform=ICEBreakerPlatform,
    clock_mhz=24,
    memory=Spram(),
    baud=3_000_000,  # the bridge can do 12 M, but Apple's driver cannot
    programmer=iceprog(to_sram=False),
)
