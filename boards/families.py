"""The FPGA families with their delays, and the devices of each with their resources.

`tools/measure_delays.py TARGET` measures a table again.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.target import Delays, Family, Part, Resources

ECP5 = Family(
    name="ecp5",
    has_true_dual_port=True,
    delays=Delays(
        register_ps=1300,
        lut_ps=1350,
        carry_base_ps=1850,
        carry_bit_ps=36,
        product_ps=6000,
        bram_read_ps=6650,
        bram_setup_ps=3100,
    ),
    dsp_bits=18,
    has_lutram=True,
    bram_shapes=((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
)

ECP5_GRADE_8 = replace(
    ECP5,
    delays=Delays(
        register_ps=700,
        lut_ps=1100,
        carry_base_ps=1700,
        carry_bit_ps=27,
        product_ps=5050,
        bram_read_ps=4400,
        bram_setup_ps=1750,
    ),
)

ICE40_UP = Family(
    name="ice40",
    delays=Delays(
        register_ps=1850,
        lut_ps=4050,
        carry_base_ps=4150,
        carry_bit_ps=351,
        product_ps=None,
        bram_read_ps=150,
        bram_setup_ps=3550,
    ),
    dsp_bits=16,
    has_lutram=False,
    bram_shapes=((256, 16), (512, 8), (1024, 4), (2048, 2)),
)

ICE40_HX = replace(
    ICE40_UP,
    delays=Delays(
        register_ps=1150,
        lut_ps=1500,
        carry_base_ps=1100,
        carry_bit_ps=158,
        product_ps=None,
        bram_read_ps=1600,
        bram_setup_ps=1500,
    ),
    dsp_bits=0,
)

GOWIN_GW1N = Family(
    name="gowin",
    delays=Delays(
        register_ps=700,
        lut_ps=2500,
        carry_base_ps=3700,
        carry_bit_ps=59,
        product_ps=None,
        bram_read_ps=ECP5.delays.bram_read_ps,  # nextpnr shows no such delay on a Gowin
        bram_setup_ps=1850,
    ),
    dsp_bits=18,
    has_lutram=True,
    bram_shapes=ECP5.bram_shapes,
)

XC7 = replace(ECP5_GRADE_8, name="xc7", dsp_bits=17, dsp_extra_bits=7, lut_inputs=6)
"""Its delays are borrowed, since no open tool here can time it. A block RAM is a RAMB18."""

_ECP5_SIZES = {
    "12F": Resources(luts=12144, ffs=12144, dsps=28, brams=32),
    "25F": Resources(luts=24288, ffs=24288, dsps=28, brams=56),
    "45F": Resources(luts=43848, ffs=43848, dsps=72, brams=108),
    "85F": Resources(luts=83640, ffs=83640, dsps=156, brams=208),
}

DEVICES = {
    **{
        f"{series}-{size}": (ECP5, resources)
        for series in ("LFE5U", "LFE5UM", "LFE5UM5G")
        for size, resources in _ECP5_SIZES.items()
        if series == "LFE5U" or size != "12F"
    },
    "iCE40UP5K": (ICE40_UP, Resources(luts=5280, ffs=5280, dsps=8, brams=30)),
    "iCE40HX8K": (ICE40_HX, Resources(luts=7680, ffs=7680, dsps=0, brams=32)),
    "GW1NR-9C": (GOWIN_GW1N, Resources(luts=8640, ffs=6480, dsps=20, brams=26)),
    "XC7A100T": (XC7, Resources(luts=63400, ffs=126800, dsps=240, brams=270)),
}


def describe_part(part: Part) -> tuple[Family, Resources]:
    """An ECP5 of speed grade 7 is scheduled as one of grade 6."""
    if part.device not in DEVICES:
        raise ValueError(f"the device must be one of {', '.join(DEVICES)}, not {part.device}")
    family, capacity = DEVICES[part.device]
    return ECP5_GRADE_8 if family is ECP5 and part.speed == "8" else family, capacity
