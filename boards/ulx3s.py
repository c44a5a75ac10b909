"""The ULX3S: an ECP5 of any size with 32 MB of SDRAM, behind an FT231X."""

from amaranth_boards import ulx3s

from clhls.boards.board import BlockRam, Board, SdramChip, open_fpga_loader

_BLOCK_RAM_KIB = {"12F": 32, "25F": 64, "45F": 128, "85F": 256}

BOARDS = [
    Board(
        name=f"ulx3s-{size.lower()}{suffix}",
        platform=getattr(ulx3s, f"ULX3S_{size}_Platform"),
        clock_mhz=100,
        memory=memory,
        baud=3_000_000,
        programmer=open_fpga_loader("ulx3s"),
        # When its GPIO0 is low, the ESP32 takes over the FPGA. That is pin L2 up to v3.0, and
        # from v3.1.6 it is F1, which the platform knows as the older boards' enable.
        held_high=(("esp32", "gpio0"), ("esp32", "en")),
    )
    for size, kib in _BLOCK_RAM_KIB.items()
    for suffix, memory in (
        ("", SdramChip(row_bits=13, column_bits=9)),
        ("-bram", BlockRam(kib * 1024)),
    )
]
