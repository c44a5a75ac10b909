"""The mapped cells of a module, as Yosys's JSON has them, for the passes that rewrite them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import count
from typing import Any

Net = int | str
"""A net's number, or one of the constants "0" and "1"."""
Cell = dict[str, Any]
_LOCAL_LOADS = 32


class Netlist:
    """`drivers` and `loads` give each net's cells, by name, with their pins. A port has no name.

    `libraries` are the names of users' Verilog files. Their cells may be set up in any way, so
    `is_a` and `of_type` hide them from the passes.
    """

    def __init__(self, module: dict[str, Any], libraries: Collection[str] = ()) -> None:
        self._libraries = libraries
        self.cells: dict[str, Cell] = module["cells"]
        self.drivers: dict[Net, tuple[str, str]] = {}
        self.loads: dict[Net, dict[tuple[str, str], None]] = defaultdict(dict)
        for name, cell in self.cells.items():
            for pin, nets in cell["connections"].items():
                self._enter(name, pin, nets)
        self.ports: dict[str, list[Net]] = {x: port["bits"] for x, port in module["ports"].items()}
        for name, nets in self.ports.items():
            for net in nets:
                self.loads[net]["", name] = None
        self._names: dict[str, Any] = module["netnames"]
        named = (net for each in self._names.values() for net in each["bits"])
        used = (net for net in (*named, *self.drivers, *self.loads) if isinstance(net, int))
        self._unused_nets = count(max(used, default=1) + 1)

    def of_type(self, kind: str) -> list[str]:
        return [name for name in self.cells if self.is_a(name, kind)]

    def is_a(self, name: str, kind: str) -> bool:
        if not name or self.cells[name]["type"] != kind:
            return False
        places = self.cells[name].get("attributes", {}).get("src", "").split("|")
        return not any(each.rpartition(":")[0] in self._libraries for each in places)

    def net(self, name: str, pin: str) -> Net:
        net: Net = self.cells[name]["connections"][pin][0]
        return net

    def driver(self, net: Net) -> str:
        """The name of the cell that drives a net. It is empty for a port or a constant."""
        return self.drivers.get(net, ("", ""))[0]

    def sources(self, name: str) -> set[str]:
        """The `driver` of each of a cell's inputs."""
        cell = self.cells[name]
        inputs = (pin for pin, way in cell["port_directions"].items() if way == "input")
        return {self.driver(net) for pin in inputs for net in cell["connections"].get(pin, ())}

    def local_ends(self, net: Net) -> list[str]:
        """The cells on a net, unless it has too many to say that they lie together."""
        if isinstance(net, str) or len(self.loads[net]) > _LOCAL_LOADS:
            return []
        return [name for name in (self.driver(net), *(x for x, _ in self.loads[net])) if name]

    def neighbours(self, name: str) -> Iterator[tuple[str, str]]:
        """The `local_ends` of a cell's nets, each after the cell's own pin."""
        for pin, nets in self.cells[name]["connections"].items():
            yield from ((pin, other) for net in nets for other in self.local_ends(net))

    def connect(self, name: str, pin: str, net: Net, direction: str = "input") -> None:
        self._leave(name, pin)
        self.cells[name]["connections"][pin] = [net]
        self.cells[name]["port_directions"][pin] = direction
        self._enter(name, pin, [net])

    def add(
        self,
        name: str,
        kind: str,
        parameters: dict[str, str],
        inputs: Mapping[str, Net],
        outputs: Mapping[str, Net],
    ) -> None:
        wiring: Cell = {"port_directions": {}, "connections": {}}
        self.cells[name] = {"type": kind, "parameters": parameters, **wiring}
        for direction, nets in ("input", inputs), ("output", outputs):
            for pin, net in nets.items():
                self.connect(name, pin, net, direction)

    def new_net(self) -> int:
        return next(self._unused_nets)

    def copy(self, name: str, new_name: str, output: str) -> Net:
        """Adds the like of a cell that has one output, and gives that output's net."""
        net, cell = self.new_net(), deepcopy(self.cells[name])
        cell["connections"][output] = [net]
        self.cells[new_name] = cell
        for pin, nets in cell["connections"].items():
            self._enter(new_name, pin, nets)
        attributes = self._attributes.get(self.net(name, output), {})
        self._names[f"{new_name}_{output}"] = {"bits": [net], "attributes": attributes}
        return net

    @cached_property
    def _attributes(self) -> dict[Net, dict[str, str]]:
        """Of each net that the design named, so that a timing path can name its copies too."""
        named = (each for each in self._names.values() if "hdlname" in each["attributes"])
        return {net: each["attributes"] for each in named for net in each["bits"]}

    def remove(self, name: str) -> None:
        for pin in self.cells[name]["connections"]:
            self._leave(name, pin)
        del self.cells[name]

    def _enter(self, name: str, pin: str, nets: Sequence[Net]) -> None:
        for net in nets:
            if self.cells[name]["port_directions"][pin] == "output":
                self.drivers[net] = name, pin
            else:
                self.loads[net][name, pin] = None

    def _leave(self, name: str, pin: str) -> None:
        for net in self.cells[name]["connections"].get(pin, ()):
            self.loads[net].pop((name, pin), None)
            if self.drivers.get(net) == (name, pin):
                del self.drivers[net]
