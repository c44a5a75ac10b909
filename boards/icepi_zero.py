"""The Icepi Zero: an ECP5-25F with 32 MB of SDRAM, behind an FT231X."""

from amaranth_boards.icepi_zero import IcepiZero1_3Platform

from clhls.boards.board import Board, SdramChip, open_fpga_loader

BOARD = Board(
    name="icepi-zero",
    platform=IcepiZero1_3Platform,
    clock_mhz=100,
    memory=SdramChip(row_bits=13, column_bits=9),
    baud=3_000_000,
    # openFPGALoader knows this board only from 1.0, and the ULX3S has the same cable.
    programmer=open_fpga_loader("ulx3s"),
)
