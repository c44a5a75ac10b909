"""Each family's PLL: the clocks that it can make from a board's oscillator, and its instance."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import isclose
from typing import Any

from amaranth import ClockSignal, Const, DomainRenamer, Instance, Module, Signal, Value
from amaranth.lib import io

SDRAM_LEAD_NS = 4.5
"""How long before the design's clock the SDRAM's rises.

The lead is the hold time of what the FPGA drives, and it cancels the pads' delays so that read
data is steady at the design's next edge. Being a time, not a phase, it suits any slower clock.
"""


@dataclass(frozen=True)
class Pll:
    input_mhz: float
    input_divider: int
    multiplier: int
    output_divider: int
    output_mhz: float

    @property
    def comparison_mhz(self) -> float:
        return self.input_mhz / self.input_divider


def nearest_pll(family: str, input_mhz: float, at_most_mhz: float) -> Pll | None:
    """The fastest clock within the limit, from the fastest comparison, which jitters least."""
    settings = {"ecp5": _ecp5_settings, "ice40": _ice40_settings, "gowin": _gowin_settings}[family]
    return max(
        (pll for pll in settings(input_mhz) if pll.output_mhz <= at_most_mhz + 1e-6),
        key=lambda pll: (round(pll.output_mhz, 6), pll.comparison_mhz, -_off_centre(family, pll)),
        default=None,
    )


def _off_centre(family: str, pll: Pll) -> float:
    """How far an ECP5's oscillator is from the middle of its range."""
    return abs(pll.output_mhz * pll.output_divider - 600) if family == "ecp5" else 0


def _ecp5_settings(input_mhz: float) -> Iterator[Pll]:
    """The data sheet allows 10 MHz and up at the phase detector, and 400 to 800 in the oscillator.

    One output only feeds the comparison back, so the others may divide the oscillator freely.
    """
    for divider in range(1, int(input_mhz / 10) + 1):
        for multiplier in range(1, 129):
            if 400 <= (oscillator_mhz := input_mhz / divider * multiplier) <= 800:
                for output_divider in range(2, int(oscillator_mhz / 10) + 1):
                    mhz = oscillator_mhz / output_divider
                    yield Pll(input_mhz, divider, multiplier, output_divider, mhz)


def _ice40_settings(input_mhz: float) -> Iterator[Pll]:
    for divider, multiplier, shift in product(range(1, 17), range(1, 129), range(1, 7)):
        oscillator_mhz = input_mhz / divider * multiplier
        mhz = oscillator_mhz / (1 << shift)
        if 10 <= input_mhz / divider <= 133 and 533 <= oscillator_mhz <= 1066 and 16 <= mhz <= 275:
            yield Pll(input_mhz, divider, multiplier, 1 << shift, mhz)


def _gowin_settings(input_mhz: float) -> Iterator[Pll]:
    for divider, multiplier in product(range(1, 65), range(1, 65)):
        mhz = input_mhz / divider * multiplier
        for output_divider in (2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128):
            if input_mhz / divider >= 3 and 400 <= mhz * output_divider <= 900 and mhz <= 400:
                yield Pll(input_mhz, divider, multiplier, output_divider, mhz)


def drive_clocks(
    m: Module, platform: Any, family: str, pll: Pll, *, sdram: bool
) -> tuple[Value, Value | None]:
    """Drives the clock of "sync" and, if asked, of "sdram".

    Gives the PLL's lock signal, and the oscillator's if `drive_second_clock` can use it.
    """
    port, locked = platform.request(platform.default_clk, dir="-"), Signal()
    if family == "ice40" and platform.device == "iCE40UP5K" and port.io.metadata[0].name == "35":
        # This pin shares its input path with the PLL, which must then take it from the pad.
        m.submodules.pll = _ice40_pll(pll, locked, "PAD", i_PACKAGEPIN=port.io)
        return locked, None
    port.io.metadata[0].attrs.pop("GLOBAL", None)
    m.submodules.oscillator = oscillator = io.Buffer("i", port)
    if family == "ice40":
        m.submodules.pll = _ice40_pll(pll, locked, "CORE", i_REFERENCECLK=oscillator.i)
    elif family == "gowin":
        m.submodules.pll = _gowin_pll(pll, oscillator.i, locked, platform.family)
    else:
        m.submodules.pll = _ecp5_pll(pll, oscillator.i, locked, sdram)
    return locked, oscillator.i if family == "ecp5" else None


def drive_second_clock(
    m: Module, domain: str, oscillator: Value, input_mhz: float, mhz: float
) -> Value | None:
    """On an ECP5. Gives the lock signal, or None if the PLL cannot make that rate."""
    pll, locked = nearest_pll("ecp5", input_mhz, mhz), Signal(name=f"{domain}_locked")
    if pll is None or not isclose(pll.output_mhz, mhz):
        return None
    m.submodules[f"{domain}_pll"] = DomainRenamer(domain)(_ecp5_pll(pll, oscillator, locked, False))
    return locked


def _ice40_pll(pll: Pll, locked: Signal, variant: str, **reference: Any) -> Instance:
    return Instance(
        f"SB_PLL40_{variant}",
        p_FEEDBACK_PATH="SIMPLE",
        p_DIVR=pll.input_divider - 1,
        p_DIVF=pll.multiplier - 1,
        p_DIVQ=pll.output_divider.bit_length() - 1,
        p_FILTER_RANGE=1 + sum(pll.comparison_mhz >= mhz for mhz in (17, 26, 44, 66, 101)),
        i_RESETB=Const(1),
        i_BYPASS=Const(0),
        o_PLLOUTGLOBAL=ClockSignal(),
        o_LOCK=locked,
        **reference,
    )


def _ecp5_pll(pll: Pll, reference: Value, locked: Signal, sdram: bool) -> Instance:
    """A phase is counted in the oscillator's cycles and in eighths of them."""
    divider, phase = pll.output_divider, (pll.output_divider - 1) // 2
    feedback, second = Signal(name="pll_feedback"), {}
    if sdram:
        lag_eighths = round(8 * divider * (1 - SDRAM_LEAD_NS * pll.output_mhz / 1000))
        second = {
            "p_CLKOS2_ENABLE": "ENABLED",
            "p_CLKOS2_DIV": divider,
            "p_CLKOS2_CPHASE": phase + lag_eighths // 8,
            "p_CLKOS2_FPHASE": lag_eighths % 8,
            "o_CLKOS2": ClockSignal("sdram"),
        }
    tied_low = ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP")
    return Instance(
        "EHXPLLL",
        *(("i", pin, Const(0)) for pin in tied_low),
        *(("i", pin, Const(1)) for pin in ("PHASEDIR", "PHASESTEP", "PHASELOADREG")),
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=pll.input_divider,
        p_CLKFB_DIV=1,
        p_CLKOP_ENABLE="ENABLED",
        p_CLKOP_DIV=pll.multiplier,
        p_CLKOP_CPHASE=pll.multiplier - 1,
        p_CLKOP_FPHASE=0,
        p_CLKOS_ENABLE="ENABLED",
        p_CLKOS_DIV=divider,
        p_CLKOS_CPHASE=phase,
        p_CLKOS_FPHASE=0,
        i_CLKI=reference,
        i_CLKFB=feedback,
        o_CLKOP=feedback,
        o_CLKOS=ClockSignal(),
        o_LOCK=locked,
        **second,
    )


def _gowin_pll(pll: Pll, reference: Value, locked: Signal, device: str) -> Instance:
    tied_low = {"RESET": 1, "RESET_P": 1, "CLKFB": 1, "PSDA": 4, "DUTYDA": 4, "FDLY": 4}
    tied_low |= {"FBDSEL": 6, "IDSEL": 6, "ODSEL": 6}
    return Instance(
        "rPLL",
        *(("i", pin, Const(0, width)) for pin, width in tied_low.items()),
        p_DEVICE=device,
        p_FCLKIN=f"{pll.input_mhz:g}",
        p_IDIV_SEL=pll.input_divider - 1,
        p_FBDIV_SEL=pll.multiplier - 1,
        p_ODIV_SEL=pll.output_divider,
        i_CLKIN=reference,
        o_CLKOUT=ClockSignal(),
        o_LOCK=locked,
    )
