"""Area and speed of a component on its own, out of the context of any board."""

from __future__ import annotations

import json
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from amaranth.back import rtlil

from clhls.target import Resources, Target
from clhls.toolchain.flows import FLOWS, Flow
from clhls.toolchain.implement import NETLIST, Hop, Placement, map_to_cells, place_and_route
from clhls.toolchain.xilinx import count_cells
from clhls.toolchain.yowasp import Progress, quiet

FORMAT = 1


@dataclass(frozen=True)
class Synthesis:
    target: Target
    area: Resources
    placements: dict[int, Placement]
    """By seed."""
    netlist: dict[str, Any] = field(repr=False)
    """The top module, as Yosys's JSON has it."""

    @property
    def fmax_by_seed(self) -> dict[int, float]:
        return {
            seed: round(placement.slowest_mhz, 2)
            for seed, placement in self.placements.items()
            if placement.fmax_mhz
        }

    @property
    def fmax_mhz(self) -> float | None:
        """The median over the seeds, the lower of two; None if nothing was placed."""
        return statistics.median_low(self.fmax_by_seed.values()) if self.fmax_by_seed else None

    @property
    def critical_path(self) -> tuple[Hop, ...]:
        """That of the seed which gave `fmax_mhz`."""
        seeds = [seed for seed, fmax in self.fmax_by_seed.items() if fmax == self.fmax_mhz]
        return self.placements[seeds[0]].critical_path if seeds else ()

    def facts(self) -> dict[str, Any]:
        """The contents of synth.json."""
        return {
            "format": FORMAT,
            "target": self.target.name,
            "clock_mhz": self.target.clock_mhz,
            **asdict(self.area),
            "fmax_mhz": self.fmax_mhz,
            "seeds": [{"seed": s, "fmax_mhz": fmax} for s, fmax in self.fmax_by_seed.items()],
            "critical_path": [asdict(hop) for hop in self.critical_path],
        }


def synthesize(
    component: Any,
    target: Target,
    folder: Path,
    *,
    seeds: Sequence[int] = (1,),
    progress: Progress = quiet,
) -> Synthesis:
    """Place and route a `wiring.Component` once for each seed; with no seeds, only count its area.

    A family that has no placer is only counted.
    A register stands at every port but the clocks (`clk` and `*_clk`). So the design needs no
    pins, loses no logic, and has its paths from and to the ports timed. Those registers are not
    counted. `folder` gets synth.json, and its subfolder synth the logs.
    """
    work = folder / "synth"
    work.mkdir(parents=True, exist_ok=True)
    (folder / "synth.json").unlink(missing_ok=True)
    progress("elaborating")
    sources = getattr(component, "verilog_sources", {})
    text = rtlil.convert(component, emit_src=False)
    if target.family.name in FLOWS:
        cells = map_to_cells(text, sources, target, work, progress)
        synthesis = _place(target, cells, work, seeds, progress)
    else:
        area, netlist = count_cells(text, sources, work, progress)
        synthesis = Synthesis(target, area, {}, netlist)
    text = json.dumps(synthesis.facts(), indent=2) + "\n"
    (folder / "synth.json").write_text(text, encoding="utf-8")
    return synthesis


def _place(
    target: Target, cells: Resources, work: Path, seeds: Sequence[int], progress: Progress
) -> Synthesis:
    netlist = json.loads((work / NETLIST).read_text(encoding="utf-8"))
    added_luts = _register_ports(netlist["modules"]["top"], FLOWS[target.family.name])
    (work / NETLIST).write_text(json.dumps(netlist), encoding="utf-8")

    def place(seed: int | None) -> Placement:
        return place_and_route(target, work, cells, seed, None, progress)

    placements = {seed: place(seed) for seed in seeds}
    used = (placements[seeds[0]] if seeds else place(None)).used
    area = replace(used, luts=used.luts - added_luts)
    return Synthesis(target, area, placements, netlist["modules"]["top"])


def _register_ports(top: dict[str, Any], flow: Flow) -> int:
    """Replace the ports of a mapped module by flip-flops; return the logic cells that adds.

    An input's flip-flop feeds itself and an output's feeds nothing, so they tie no part of the
    design to another. Each takes the clock whose name shares its port's prefix.
    """
    ports, cells, flip_flop = top["ports"], top["cells"], flow.flip_flop
    clocks = {name: port for name, port in ports.items() if name.rpartition("_")[2] == "clk"}
    loads: Counter[int] = Counter()
    drivers = {}
    for cell in cells.values():
        for pin, bits in cell["connections"].items():
            if cell["port_directions"][pin] == "input":
                loads.update(bits)
            else:
                drivers.update(dict.fromkeys(bits, cell["type"]))
    named = (bit for net in top["netnames"].values() for bit in net["bits"])
    fresh = count(1 + max(bit for bit in named if isinstance(bit, int)))

    added_luts = 0
    for name, port in ports.items():
        if name in clocks or not clocks:
            continue
        clock = max(clocks, key=lambda c: (name.startswith(c.removesuffix("clk")), len(c)))
        for index, bit in enumerate(port["bits"]):
            is_input = port["direction"] == "input"
            if not (loads[bit] if is_input else drivers.get(bit)):
                continue
            driver = None if is_input else drivers.pop(bit)
            if flip_flop.shares_cell_with is not None:
                added_luts += driver != flip_flop.shares_cell_with or loads[bit] > 0
            inputs = {flip_flop.clock: clocks[clock]["bits"], flip_flop.data: [bit]}
            inputs |= {pin: ["0"] for pin in flip_flop.tied_low}
            output = {"Q": [bit if is_input else next(fresh)]}
            cells[f"port.{name}[{index}]"] = _cell(flip_flop.cell, inputs, output)
    top["ports"] = clocks
    if flow.clock_buffer is not None:
        top["ports"] = {}
        for name, port in clocks.items():
            source, tied = [next(fresh)], {flip_flop.clock: ["0"], flip_flop.data: ["0"]}
            cells[f"port.{name}"] = _cell(flip_flop.cell, tied, {"Q": source})
            cells[f"buffer.{name}"] = _cell(flow.clock_buffer, {"I": source}, {"O": port["bits"]})
    return added_luts


def _cell(kind: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
    directions = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    return {"type": kind, "port_directions": directions, "connections": inputs | outputs}
