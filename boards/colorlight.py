"""The Colorlight 5A-75B, revision 7.0: an ECP5-25F with 4 MB of SDRAM, on Ethernet."""

from amaranth_boards.colorlight_5a75b_r7_0 import Colorlight_5A75B_R70Platform

from clhls.boards.board import Board, Ethernet, LiteDram, open_fpga_loader

BOARD = Board(
    name="colorlight-5a-75b",
    platform=Colorlight_5A75B_R70Platform,
    clock_mhz=100,
    memory=LiteDram(
        module="M12L16161A",
        is_ddr3=False,
        clock_mhz=60,
        bank_bits=1,
        row_bits=11,
        column_bits=8,
        data_pins=32,
        mask_pins="",
        refresh_all_rows_ns=32_000_000,
        rp_ns=15,
        rcd_ns=15,
        ras_ns=40,
        rc_ns=55,
        rfc_ns=55,
    ),
    # The FPGA's clock comes from this PHY, so a reset of it would stop the design.
    ethernet=Ethernet(tx_delay_ns=0, resets_phy=False),
    programmer=open_fpga_loader("colorlight", cable="ft232"),
)
