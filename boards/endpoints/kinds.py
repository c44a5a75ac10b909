"""Each kind of endpoint: its settings, its component and its rate."""

from __future__ import annotations

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.boards.endpoints.pins import numbered, pin_names
from clhls.boards.endpoints.request import Request
from clhls.rtl_templates.board.uart import LEAST_DIVISOR
from clhls.rtl_templates.io import dvi
from clhls.rtl_templates.io.i2s import MCLK_PER_FRAME, I2s
from clhls.rtl_templates.io.levels import Inputs, Outputs, Pwm, SigmaDelta
from clhls.rtl_templates.io.losses import Losses
from clhls.rtl_templates.io.serial import Spi, UartIn, UartOut

_DEBOUNCE_HZ = 200
_UART_FRAME_BITS = 10
_UART_ERROR = 0.02
_SPI_IDLE_HALVES = 4


@dataclass(frozen=True)
class Endpoint:
    request: Request
    core: Any
    pins: list[str]
    """For the core's members in their order, each from its lowest bit."""
    period_cycles: float | None = None
    """From one element to the next, if the endpoint cannot wait."""
    watched: str | None = None
    """The stream whose losses it counts."""


def make_endpoint(request: Request, platform: Any) -> Endpoint:
    make = _own if ".py:" in request.kind else _KINDS.get(request.kind)
    if make is None:
        kinds = f"{', '.join(_KINDS)} or FILE.py:FUNCTION"
        raise request.error(f"there is no endpoint '{request.kind}'; there are {kinds}")
    endpoint = make(request, platform)
    if request.settings:
        raise request.error(f"'{request.kind}' has no setting '{next(iter(request.settings))}'")
    return endpoint


def _pins(request: Request, default: str | None = None) -> list[str]:
    return pin_names(request.text("pins", default or None))


def _gpio(request: Request, platform: Any, default: str | None = None) -> Endpoint:
    pins, width = _pins(request, default), request.width
    if len(pins) > width:
        raise request.error(f"an element has {width} bits, too few for {len(pins)} pins")
    period = request.cycles(request.number("rate")) if "rate" in request.settings else None
    if request.direction == "out":
        return Endpoint(request, Outputs(width=width, count=len(pins), period=period), pins, period)
    sampling = period or round(request.clock_hz / _DEBOUNCE_HZ)
    core = Inputs(width=width, count=len(pins), period=sampling, changes=period is None)
    return Endpoint(request, core, pins, period)


def _leds(request: Request, platform: Any) -> Endpoint:
    request.require("out")
    return _gpio(request, platform, numbered(platform, "led"))


def _buttons(request: Request, platform: Any) -> Endpoint:
    request.require("in")
    return _gpio(request, platform, numbered(platform, "button"))


def _uart(request: Request, platform: Any) -> Endpoint:
    if request.width != 8:
        raise request.error("its elements must be bytes")
    divisor = request.cycles(request.number("baud", "115200"), LEAST_DIVISOR, _UART_ERROR)
    if request.direction == "out":
        return Endpoint(request, UartOut(divisor), _pins(request, "uart.tx"))
    return Endpoint(request, UartIn(divisor), _pins(request, "uart.rx"), _UART_FRAME_BITS * divisor)


def _modulator(request: Request, platform: Any) -> Endpoint:
    request.require("out")
    (width, is_signed), period = request.integer(1), request.cycles(request.number("rate"), 2)
    core = Pwm if request.kind == "pwm" else SigmaDelta
    made = core(width=width, is_signed=is_signed, period=period)
    return Endpoint(request, made, _pins(request), period)


def _i2s(request: Request, platform: Any) -> Endpoint:
    bits, _ = request.integer(1, 2)
    half = request.cycles(2 * MCLK_PER_FRAME * request.number("rate", "48k"))
    core = I2s(
        request.direction, sample_bits=bits, is_stereo=bits < request.width, half_cycles=half
    )
    return Endpoint(request, core, _pins(request), 2 * MCLK_PER_FRAME * half)


def _spi(request: Request, platform: Any) -> Endpoint:
    bits, period = int(request.number("bits", "16")), request.cycles(request.number("rate"))
    half = ceil(request.clock_hz / request.number("sck", "4M") / 2)
    if not 1 <= bits <= request.width:
        raise request.error(f"bits must be from 1 to the {request.width} of an element")
    if (2 * bits + _SPI_IDLE_HALVES) * half > period:
        raise request.error(f"{bits} bits do not fit between two samples; raise sck or lower rate")
    core = Spi(request.direction, width=request.width, bits=bits, period=period, half_cycles=half)
    return Endpoint(request, core, _pins(request), period)


def _dvi(request: Request, platform: Any) -> Endpoint:
    request.require("out")
    if request.width not in (8, 16, 32):
        raise request.error("a pixel must have 8, 16 or 32 bits")
    period = request.clock_hz / (dvi.PIXEL_MHZ * 1e6)
    return Endpoint(request, dvi.Dvi(request.width), ["hdmi.d", "hdmi.clk"], period)


def _losses(request: Request, platform: Any) -> Endpoint:
    request.require("in")
    return Endpoint(request, Losses(request.integer(1)[0]), [], watched=request.text("of"))


def _own(request: Request, platform: Any) -> Endpoint:
    """The user's function gets the width, the clock and any other settings."""
    path, _, name = request.kind.rpartition(":")
    pins = _pins(request) if "pins" in request.settings else []
    settings = {key: request.text(key) for key in list(request.settings)}
    try:
        core = runpy.run_path(path)[name](request.width, request.clock_hz, **settings)
    except Exception as cause:
        raise request.error(f"cannot call {name}: {type(cause).__name__}: {cause}") from cause
    flow = Out if request.direction == "in" else In
    wanted = flow(stream.Signature(request.width))
    if not (isinstance(core, wiring.Component) and core.signature.members.get("stream") == wanted):
        member = f"stream: {flow.name}(stream.Signature({request.width}))"
        raise request.error(f"{name} must give a wiring.Component that has `{member}`")
    return Endpoint(request, core, pins, getattr(core, "period_cycles", None))


_KINDS: dict[str, Callable[[Request, Any], Endpoint]] = {
    "gpio": _gpio,
    "leds": _leds,
    "buttons": _buttons,
    "uart": _uart,
    "pwm": _modulator,
    "sigma-delta": _modulator,
    "i2s": _i2s,
    "spi": _spi,
    "dvi": _dvi,
    "losses": _losses,
}
