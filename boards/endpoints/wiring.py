"""Puts a design's endpoints between its streams and the board's pads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import io, wiring

from clhls.boards.endpoints.kinds import Endpoint, make_endpoint
from clhls.boards.endpoints.pins import Pads
from clhls.boards.endpoints.request import Request
from clhls.manifest import Manifest
from clhls.rtl_templates.io import dvi


def make_endpoints(manifest: Manifest, platform: Any, clock_mhz: float) -> list[Endpoint]:
    pinned = (each for each in manifest.streams if each.endpoint)
    return [make_endpoint(Request(each, clock_mhz), platform) for each in pinned]


def join_streams(m: Module, top: Any, endpoints: Sequence[Endpoint]) -> None:
    cores = {each.request.stream.name: each.core for each in endpoints}
    for each in endpoints:
        port = each.request.stream.port
        m.submodules[f"endpoint_{port}"] = each.core
        wiring.connect(m, getattr(top, port), each.core.stream)
        if each.watched is not None:
            if not hasattr(cores.get(each.watched), "lost"):
                raise each.request.error(f"no endpoint that counts its losses is '{each.watched}'")
            m.d.comb += each.core.event.eq(cores[each.watched].lost)


def join_pins(m: Module, endpoint: Endpoint, pads: Pads) -> None:
    """A one-bit output may drive a resource of several pins, such as a resistor ladder."""
    request, names = endpoint.request, iter(endpoint.pins)
    members = endpoint.core.signature.members
    signals = {x: getattr(endpoint.core, x) for x in members if x not in ("stream", "lost")}
    mistake = request.error(f"pins= must name those for {_listed(signals)}, in that order")
    for member, signal in signals.items():
        is_input = members[member].flow == wiring.In
        direction, ports = io.Direction("i" if is_input else "o"), list[Any]()
        while sum(map(len, ports)) < len(signal) and (name := next(names, None)) is not None:
            ports.append(pads.port(request, name, direction))
        is_single_ended = all(isinstance(each, io.SingleEndedPort) for each in ports)
        if not (ports and is_single_ended and len(signal) in (1, sum(map(len, ports)))):
            raise mistake
        pad = io.Buffer(direction, reduce(add, ports))
        m.submodules[f"pad_{request.stream.port}_{member}"] = pad
        copies = len(pad.port) // len(signal)
        m.d.comb += signal.eq(pad.i) if is_input else pad.o.eq(signal.replicate(copies))
    if next(names, None) is not None:
        raise mistake


def join_video(m: Module, endpoint: Endpoint, pads: Pads) -> None:
    request, core = endpoint.request, endpoint.core
    data, clock = (pads.port(request, name, io.Direction.Output) for name in endpoint.pins)
    m.submodules.video_pads = buffer = io.DDRBuffer("o", data + clock, o_domain=dvi.DOMAIN)
    m.d.comb += Cat(buffer.o[0], buffer.o[1]).eq(Cat(core.first, core.second))


def _listed(signals: dict[str, Value]) -> str:
    return ", ".join(x if len(bits) == 1 else f"{x} ({len(bits)})" for x, bits in signals.items())
