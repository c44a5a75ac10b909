"""The FPGA families, with their delays."""

from __future__ import annotations

from clhls.target import Delays, Family

ECP5 = Family(
    name="ecp5",
    delays=Delays(
        register_ps=1400,
        lut_ps=900,
        carry_base_ps=1300,
        carry_bit_ps=40,
        product_ps=6000,
        bram_read_ps=5400,
        bram_setup_ps=1000,
    ),
    dsp_bits=18,
    has_lutram=True,
    bram_shapes=((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
)

ICE40_UP = Family(
    name="ice40",
    delays=Delays(
        register_ps=5000,
        lut_ps=3200,
        carry_base_ps=3000,
        carry_bit_ps=300,
        product_ps=None,
        bram_read_ps=4000,
        bram_setup_ps=2000,
    ),
    dsp_bits=16,
    has_lutram=False,
    bram_shapes=((256, 16), (512, 8), (1024, 4), (2048, 2)),
)
