"""Each family's PLL: the clocks that it can make from a board's oscillator, and its instance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import isclose
from typing import Any, Literal

from amaranth import ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.lib import io

LINK = "link"
"""The clock domain of the host link and of any DRAM. The kernels' is "sync"."""
KERNEL_PLL = "kernel_pll"
"""The name of its cell."""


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

    @property
    def vco_mhz(self) -> float:
        return self.output_mhz * self.output_divider

    def divider_for(self, mhz: float) -> int:
        return round(self.vco_mhz / mhz)


@dataclass(frozen=True)
class Output:
    """A clock of an ECP5's PLL."""

    pin: Literal["CLKOS", "CLKOS2", "CLKOS3"]
    """Only the first can drive an edge clock."""
    clock: Value
    divider: int
    lead_ns: float = 0
    """How long before the other outputs it rises."""


def nearest_pll(
    family: str, input_mhz: float, at_most_mhz: float, also_mhz: float | None = None
) -> Pll | None:
    """The fastest clock within the limit, from the fastest comparison, which jitters least.

    `also_mhz` is a rate that another output must be able to make exactly.
    """
    settings = {"ecp5": _ecp5_settings, "ice40": _ice40_settings, "gowin": _gowin_settings}[family]
    slow_enough = (pll for pll in settings(input_mhz) if pll.output_mhz <= at_most_mhz + 1e-6)
    return max(
        (
            x
            for x in slow_enough
            if not also_mhz or isclose(x.divider_for(also_mhz) * also_mhz, x.vco_mhz)
        ),
        key=lambda pll: (round(pll.output_mhz, 6), pll.comparison_mhz, -_off_centre(family, pll)),
        default=None,
    )


def _off_centre(family: str, pll: Pll) -> float:
    """How far an ECP5's oscillator is from the middle of its range."""
    return abs(pll.vco_mhz - 600) if family == "ecp5" else 0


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


def pll_parameters(family: str, pll: Pll) -> dict[str, int]:
    """Those of the kernels' PLL that set its rate. They may be changed in a routed design."""
    if family == "ice40":
        return {
            "DIVR": pll.input_divider - 1,
            "DIVF": pll.multiplier - 1,
            "DIVQ": pll.output_divider.bit_length() - 1,
            "FILTER_RANGE": 1 + sum(pll.comparison_mhz >= mhz for mhz in (17, 26, 44, 66, 101)),
        }
    if family == "gowin":
        return {
            "IDIV_SEL": pll.input_divider - 1,
            "FBDIV_SEL": pll.multiplier - 1,
            "ODIV_SEL": pll.output_divider,
        }
    return _ecp5_loop(pll) | _ecp5_output("CLKOS", pll, pll.output_divider)


def drive_kernel_clock(m: Module, platform: Any, family: str, pll: Pll) -> tuple[Value, Value]:
    """Drives the clock of "sync". Gives the PLL's lock signal, and the oscillator's clock."""
    port, locked = platform.request(platform.default_clk, dir="-"), Signal()
    parameters = [("p", *each) for each in pll_parameters(family, pll).items()]
    if family == "ice40" and platform.device == "iCE40UP5K" and port.io.metadata[0].name == "35":
        # This pin shares its input path with the PLL, which must take it from the pad.
        oscillator = Signal()
        pins = {"i_PACKAGEPIN": port.io, "o_PLLOUTGLOBALA": oscillator}
        pins |= {"p_PLLOUT_SELECT_PORTB": "GENCLK", "o_PLLOUTGLOBALB": ClockSignal()}
        m.submodules[KERNEL_PLL] = _ice40_pll("2_PAD", parameters, locked, pins)
        return locked, oscillator
    port.io.metadata[0].attrs.pop("GLOBAL", None)
    m.submodules.oscillator = pad = io.Buffer("i", port)
    if family == "ice40":
        pins = {"i_REFERENCECLK": pad.i, "o_PLLOUTGLOBAL": ClockSignal()}
        m.submodules[KERNEL_PLL] = _ice40_pll("CORE", parameters, locked, pins)
    elif family == "gowin":
        m.submodules[KERNEL_PLL] = _gowin_pll(pll, parameters, pad.i, locked, platform.family)
    else:
        outputs = [Output("CLKOS", ClockSignal(), pll.output_divider)]
        m.submodules[KERNEL_PLL] = _ecp5_pll(pll, pad.i, locked, outputs)
    return locked, pad.i


def drive_fixed_clocks(m: Module, pll: Pll, oscillator: Value, outputs: Sequence[Output]) -> Value:
    """From an ECP5's second PLL. Gives its lock signal."""
    locked = Signal(name="fixed_locked")
    m.submodules.fixed_pll = _ecp5_pll(pll, oscillator, locked, outputs)
    return locked


def _ice40_pll(
    variant: str, parameters: list[Any], locked: Signal, pins: dict[str, Any]
) -> Instance:
    return Instance(
        f"SB_PLL40_{variant}",
        *parameters,
        p_FEEDBACK_PATH="SIMPLE",
        i_RESETB=Const(1),
        i_BYPASS=Const(0),
        o_LOCK=locked,
        **pins,
    )


def _ecp5_loop(pll: Pll) -> dict[str, int]:
    return {
        "CLKI_DIV": pll.input_divider,
        "CLKFB_DIV": 1,
        "CLKOP_DIV": pll.multiplier,
        "CLKOP_CPHASE": pll.multiplier - 1,
        "CLKOP_FPHASE": 0,
    }


def _ecp5_output(name: str, pll: Pll, divider: int, lead_ns: float = 0) -> dict[str, int]:
    """A phase is counted in the oscillator's cycles and in eighths of them."""
    lag_eighths = round(8 * (divider - lead_ns * pll.vco_mhz / 1000)) if lead_ns else 0
    coarse = (divider - 1) // 2 + lag_eighths // 8
    return {f"{name}_DIV": divider, f"{name}_CPHASE": coarse, f"{name}_FPHASE": lag_eighths % 8}


def _ecp5_pll(pll: Pll, reference: Value, locked: Signal, outputs: Sequence[Output]) -> Instance:
    feedback = Signal(name="pll_feedback")
    parameters: dict[str, Any] = {"CLKOP_ENABLE": "ENABLED", **_ecp5_loop(pll)}
    parameters |= {f"{pin}_ENABLE": "DISABLED" for pin in ("CLKOS", "CLKOS2", "CLKOS3")}
    for each in outputs:
        parameters[f"{each.pin}_ENABLE"] = "ENABLED"
        parameters |= _ecp5_output(each.pin, pll, each.divider, each.lead_ns)
    tied_low = ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP")
    return Instance(
        "EHXPLLL",
        *(("i", pin, Const(0)) for pin in tied_low),
        *(("i", pin, Const(1)) for pin in ("PHASEDIR", "PHASESTEP", "PHASELOADREG")),
        *(("p", *each) for each in parameters.items()),
        *(("o", each.pin, each.clock) for each in outputs),
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        i_CLKI=reference,
        i_CLKFB=feedback,
        o_CLKOP=feedback,
        o_LOCK=locked,
    )


def _gowin_pll(
    pll: Pll, parameters: list[Any], reference: Value, locked: Signal, device: str
) -> Instance:
    tied_low = {"RESET": 1, "RESET_P": 1, "CLKFB": 1, "PSDA": 4, "DUTYDA": 4, "FDLY": 4}
    tied_low |= {"FBDSEL": 6, "IDSEL": 6, "ODSEL": 6}
    return Instance(
        "rPLL",
        *(("i", pin, Const(0, width)) for pin, width in tied_low.items()),
        *parameters,
        p_DEVICE=device,
        p_FCLKIN=f"{pll.input_mhz:g}",
        i_CLKIN=reference,
        o_CLKOUT=ClockSignal(),
        o_LOCK=locked,
    )
