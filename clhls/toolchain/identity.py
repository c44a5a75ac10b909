"""Keeps a design's id out of synthesis, so that the id changes neither the cells nor their places.

Yosys gets a black box in its place. The id then goes into the tables of the LUTs that read the box.
"""

from __future__ import annotations

import re

from clhls.rtl_templates.bus.control import ID_SIGNAL
from clhls.toolchain.netlist import Netlist

BOX = "clhls_id"
_BOX_MODULE = f"attribute \\blackbox 1\nmodule \\{BOX}\n  wire width 32 output 1 \\Y\nend\n"
_SOURCE = re.compile(
    r"cell \$or (\S+)\n(?: +parameter .*\n)+ +connect \\A \d+'([01]*)\n +connect \\B .*\n"
    rf"(?= +connect \\Y \\{ID_SIGNAL}\n)"
)
_LUT = re.compile(r"(SB_)?LUT\d")


def without_id(rtlil: str) -> tuple[str, int | None]:
    """The design with the black box, and its id if it has one."""
    if (found := _SOURCE.search(rtlil)) is None:
        return rtlil, None
    before, after = rtlil[: found.start()], rtlil[found.end() :]
    return f"{before}cell \\{BOX} {found[1]}\n{after}{_BOX_MODULE}", int(found[2] or "0", 2)


def put_id(netlist: Netlist, design_id: int) -> None:
    for box in netlist.of_type(BOX):
        for place, net in enumerate(netlist.cells[box]["connections"]["Y"]):
            for name, pin in list(netlist.loads[net]):
                _tie(netlist, name, pin, design_id >> place & 1)
        netlist.remove(box)


def _tie(netlist: Netlist, name: str, pin: str, bit: int) -> None:
    """A LUT's pin is tied low whatever the bit, and its table makes up for that."""
    cell = netlist.cells[name]
    is_lut = _LUT.fullmatch(cell["type"])
    netlist.connect(name, pin, "0" if is_lut else str(bit))
    if is_lut and bit:
        key = "LUT_INIT" if is_lut[1] else "INIT"
        inputs = sorted(x for x, way in cell["port_directions"].items() if way == "input")
        entries, weight = cell["parameters"][key][::-1], 1 << inputs.index(pin)
        cell["parameters"][key] = "".join(entries[k | weight] for k in range(len(entries)))[::-1]
