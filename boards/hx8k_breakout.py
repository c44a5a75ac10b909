"""Lattice's iCE40-HX8K breakout board, behind an FT2232H. Jumpers choose SRAM or flash."""

from amaranth_boards.ice40_hx8k_b_evn import ICE40HX8KBEVNPlatform

from clhls.boards.board import BlockRam, Board, iceprog

BOARD = Board(
    name="hx8k-breakout",
    platform=ICE40HX8KBEVNPlatform,
    clock_mhz=60,
    memory=BlockRam(8 * 1024),
    baud=3_000_000,  # the bridge can do 12 M, but Apple's driver cannot
    programmer=iceprog(to_sram=True),
)
