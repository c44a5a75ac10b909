"""The names of pins, and the ports that they stand for."""

from __future__ import annotations

import re
from typing import Any

from amaranth.build import Attrs, Pins, Resource, ResourceError, Subsignal
from amaranth.lib import io

from clhls.boards.endpoints.request import Request

_NAME = re.compile(r"([a-z_]+?)(\d*)(?:\.([\w+-]+))?")
_RANGE = re.compile(r"(.*?)(\d{1,3})\.\.(\d{1,3})([+-]?)")
_STANDARDS = {"ice40": {"IO_STANDARD": "SB_LVCMOS"}}
_STANDARD = {"IO_TYPE": "LVCMOS33"}


def pin_names(text: str) -> list[str]:
    """Names are parted by slashes, and `pmod0.1..4` is four of them."""
    names = []
    for part in text.split("/"):
        if found := _RANGE.fullmatch(part):
            first, last = int(found[2]), int(found[3])
            step = 1 if first <= last else -1
            names += [f"{found[1]}{k}{found[4]}" for k in range(first, last + step, step)]
        else:
            names.append(part)
    return names


def numbered(platform: Any, resource: str) -> str:
    """The names of all of a board's LEDs, or all its buttons."""
    return "/".join(f"{name}{k}" for name, k in sorted(platform.resources) if name == resource)


class Pads:
    """Hands out a platform's pins, each once. Two endpoints may have parts of one resource."""

    def __init__(self, platform: Any, family: str) -> None:
        self._platform, self._family = platform, family
        self._resources: dict[tuple[str, int], Any] = {}
        self._users: dict[str, str] = {}

    def port(self, request: Request, name: str, direction: io.Direction) -> Any:
        """`led0` and `audio.l` are of resources, and `pmod0.7` is of a connector."""
        found = _NAME.fullmatch(name)
        key = found and (found[1], int(found[2] or 0))
        try:
            if found and key in self._platform.connectors:
                port = self._connector_pin(request, key, found[3])
            elif found and key in self._platform.resources:
                port = self._resource_pins(request, key, found[3])
            else:
                known = (
                    f"{x}{k}" for x, k in (*self._platform.connectors, *self._platform.resources)
                )
                raise request.error(f"there is no pin '{name}'; the board has {', '.join(known)}")
        except ResourceError as cause:
            raise request.error(f"'{name}' is taken already: {cause}") from None
        if port.direction not in (direction, io.Direction.Bidir):
            raise request.error(f"'{name}' cannot be an {direction.name.lower()}")
        for pin in (port.io if isinstance(port, io.SingleEndedPort) else port.p).metadata:
            if pin.name in self._users:
                raise request.error(f"'{name}' is taken already, by '{self._users[pin.name]}'")
            self._users[pin.name] = request.stream.name
        return port

    def _connector_pin(self, request: Request, key: Any, pin: str | None) -> Any:
        if pin not in (known := self._platform.connectors[key].mapping):
            raise request.error(f"{key[0]}{key[1]} has the pins {', '.join(known)}, not '{pin}'")
        attributes = Attrs(**_STANDARDS.get(self._family, _STANDARD))
        own = Resource("endpoint", len(self._users), Pins(pin, conn=key), attributes)
        self._platform.add_resources([own])
        return self._platform.request(own.name, own.number, dir="-")

    def _resource_pins(self, request: Request, key: Any, part: str | None) -> Any:
        parts = [x.name for x in self._platform.resources[key].ios if isinstance(x, Subsignal)]
        if part not in (parts or [None]):
            known = f"the parts {', '.join(parts)}" if parts else "no parts"
            raise request.error(f"{key[0]}{key[1]} has {known}, and was asked for '{part or ''}'")
        if key not in self._resources:
            self._resources[key] = self._platform.request(*key, dir="-")
        return getattr(self._resources[key], part) if part else self._resources[key]
