"""The area of a design on a Xilinx 7-series part. No open placer is at hand, so Yosys counts it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clhls.target import Resources
from clhls.toolchain.flows import YOSYS
from clhls.toolchain.implement import NETLIST
from clhls.toolchain.yosys import write_design
from clhls.toolchain.yowasp import Progress

_CELLS = {
    **{f"LUT{inputs}": Resources(luts=1) for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), Resources(luts=1)),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), Resources(luts=2)),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), Resources(luts=4)),
    **dict.fromkeys(("FDRE", "FDSE", "FDCE", "FDPE"), Resources(ffs=1)),
    "DSP48E1": Resources(dsps=1),
    "RAMB18E1": Resources(brams=1),
    "RAMB36E1": Resources(brams=2),
}


def count_cells(
    rtlil: str, sources: Mapping[str, str], folder: Path, progress: Progress
) -> tuple[Resources, dict[str, Any]]:
    """Also gives the netlist."""
    script = [
        write_design(rtlil, sources, folder),
        "memory_nordff a:no_rw_check",
        "synth_xilinx -flatten -noiopad -noclkbuf -top top",
        f"write_json {NETLIST}",
    ]
    YOSYS.run(["-p", "; ".join(script)], folder / "yosys.log", "synthesizing", progress)
    top = json.loads((folder / NETLIST).read_text(encoding="utf-8"))["modules"]["top"]
    areas = (_CELLS.get(cell["type"], Resources()) for cell in top["cells"].values())
    return sum(areas, Resources()), top
