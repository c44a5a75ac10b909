"""Sipeed's Tang Nano 9K: a Gowin GW1NR-9 behind a BL702."""

from amaranth_boards.tang_nano_9k import TangNano9kPlatform

from clhls.boards.board import BlockRam, Board, open_fpga_loader

BOARD = Board(
    name="tang-nano-9k",
    platform=TangNano9kPlatform,
    clock_mhz=54,
    memory=BlockRam(32 * 1024),
    baud=3_000_000,
    programmer=open_fpga_loader("tangnano9k"),
)
