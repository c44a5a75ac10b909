"""LambdaConcept's ECPIX-5: an ECP5 with 512 MB of DDR3, on Ethernet."""

from amaranth_boards.ecpix5 import ECPIX545Platform, ECPIX585Platform

from clhls.boards.board import Board, Ethernet, LiteDram, open_fpga_loader

_MEMORY = LiteDram(
    module="MT41K256M16",
    is_ddr3=True,
    clock_mhz=75,
    bank_bits=3,
    row_bits=15,
    column_bits=10,
    word_bits=128,
    resource="ddr3",
    mask_pins="dm",
    refresh_all_rows_ns=256_000_000,
    rp_ns=20.4,
    rcd_ns=20.4,
    ras_ns=41.7,
    rc_ns=55.4,
    rfc_ns=1400,
)

BOARDS = [
    Board(
        name=f"ecpix5-{size}",
        platform=platform,
        clock_mhz=100,
        memory=_MEMORY,
        ethernet=Ethernet(rx_delay_ns=0),
        programmer=open_fpga_loader("ecpix5"),
    )
    for size, platform in (("45f", ECPIX545Platform), ("85f", ECPIX585Platform))
]
