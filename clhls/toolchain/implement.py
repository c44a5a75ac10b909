"""The two long steps: mapping a design to a family's cells, then placing and routing it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clhls.cost.delays import is_fast
from clhls.errors import ToolchainError
from clhls.target import Resources, Target
from clhls.toolchain.carry_folding import fold_into_carries
from clhls.toolchain.floorplan import floorplan
from clhls.toolchain.flows import FLOWS, YOSYS, Flow
from clhls.toolchain.hard_registers import use_hard_registers
from clhls.toolchain.identity import put_id, without_id
from clhls.toolchain.netlist import Netlist
from clhls.toolchain.replication import add_twins, copy_for_chains, replicate_registers
from clhls.toolchain.trellis import Places, block_sites, pin_cells
from clhls.toolchain.yosys import write_design
from clhls.toolchain.yowasp import Progress, Stalled

NETLIST = "netlist.json"
"""What `map_to_cells` writes and `place_and_route` reads. Its top module is "top"."""

_UTILISATION = re.compile(r"^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%$", re.MULTILINE)
_ROUTER_ROW = re.compile(r"Info: +(\d+) \| +(\d+) +(\d+) \|[ \d]+\| +(\d+)\|")
_ROUTER_PATIENCE = 300_000
"""Iterations in which the connections that remain reach no new low."""
_RETRY_ARCS = 50_000
"""The connections that may be routed again for better timing. A crowded design would take hours."""
_COMPACT_BLOCKS = 64
"""More DSPs or block RAMs than this spread even a small design over a large ECP5."""
_NEAR_MISS = 0.9
"""Of the clock rate. Better routing seldom makes up for more."""
_KERNEL_CLOCK = re.compile(r"(\$glbnet\$|.*\.)?clk")


@dataclass(frozen=True)
class Hop:
    """One net of a critical path."""

    net: str
    cell: str
    """The cell that the net leads to."""
    arrival_ps: int


@dataclass(frozen=True)
class Placement:
    used: Resources
    fmax_mhz: Mapping[str, float]
    """By clock net; empty if the design was only packed."""
    critical_path: tuple[Hop, ...]
    """Of the slowest clock."""
    wanted_mhz: Mapping[str, float] = field(default_factory=dict)
    routed: Path = Path()
    """What a board's bitstream is made from."""

    @property
    def slowest_mhz(self) -> float:
        return min(self.fmax_mhz.values())

    @property
    def kernel_mhz(self) -> float:
        """Of a board's design."""
        (mhz,) = (mhz for net, mhz in self.fmax_mhz.items() if _KERNEL_CLOCK.fullmatch(net))
        return mhz

    @property
    def share(self) -> float:
        """The least that any clock reaches of its rate."""
        return self._least_share(self.fmax_mhz)

    @property
    def fixed_share(self) -> float:
        """The least that any other clock of a board's design reaches of its rate."""
        return self._least_share(net for net in self.fmax_mhz if not _KERNEL_CLOCK.fullmatch(net))

    def _least_share(self, nets: Iterable[str]) -> float:
        return min((self.fmax_mhz[net] / self.wanted_mhz[net] for net in nets), default=math.inf)


class DoesNotFit(ToolchainError):
    """The design needs more of something than the part has."""

    def __init__(self, message: str, used: Resources | None = None) -> None:
        """`used` is what synthesis made, if it got that far."""
        super().__init__(message)
        self.used = used or Resources()


class _RouterWatch:
    """nextpnr never gives up by itself."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._fewest_arcs, self._reached_at = math.inf, 0
        self._routed, self._most_routed = 0, math.inf

    def __call__(self, line: str) -> None:
        if "ripped up due to negative slack" in line:
            self._most_routed = min(self._most_routed, self._routed + _RETRY_ARCS)
        elif row := _ROUTER_ROW.match(line):
            iteration, ripping, plainly, arcs = map(int, row.groups())
            self._routed = ripping + plainly
            if self._routed > self._most_routed:
                raise Stalled(f"the router did not mend the timing\n  log: {self._log}")
            if arcs < self._fewest_arcs:
                self._fewest_arcs, self._reached_at = arcs, iteration
            elif iteration - self._reached_at > _ROUTER_PATIENCE:
                raise Stalled(
                    f"the router is stuck with {arcs:,} connections to go; try another seed or a "
                    f"smaller design\n  log: {self._log}"
                )


def map_to_cells(
    rtlil: str,
    sources: Mapping[str, str],
    target: Target,
    folder: Path,
    progress: Progress,
    constraints: str = "",
) -> Resources:
    """Counts the flip-flops, DSPs and block RAMs. The LUTs are known only once they are packed.

    `constraints` is the text of a board's pin file.
    """
    flow = FLOWS[target.family.name]
    flow.nextpnr.require()
    dsp = " -dsp" if target.family.name == "ice40" and target.family.dsp_bits else ""
    rtlil, design_id = without_id(rtlil)
    synthesis = f"{(is_fast(target) and flow.fast_synthesis) or flow.synthesis}{dsp} -top top"
    script = [
        write_design(rtlil, sources, folder),
        # Yosys heeds no_rw_check only as it finds a read port's register, as it must in Verilog.
        "memory_nordff a:no_rw_check",
        *(_in_two_parts(synthesis) if target.family.name == "ice40" else [synthesis]),
        f"write_json {NETLIST}",
    ]
    YOSYS.run(["-p", "; ".join(script)], folder / "yosys.log", "synthesizing", progress)
    design = json.loads((folder / NETLIST).read_text(encoding="utf-8"))
    netlist = Netlist(design["modules"]["top"], sources)
    if target.family.name == "ecp5":
        fold_into_carries(netlist)
        use_hard_registers(netlist, target)
        if is_fast(target):
            add_twins(netlist)
            copy_for_chains(netlist)
        places: Places = {}
        if (part := target.part) and _is_wide(_count(netlist, flow)):
            places = floorplan(netlist, block_sites(part), pin_cells(netlist, part, constraints))
        replicate_registers(netlist, places)
    if design_id is not None:
        put_id(netlist, design_id)
    (folder / NETLIST).write_text(json.dumps(design), encoding="utf-8")
    return _count(netlist, flow)


def _count(netlist: Netlist, flow: Flow) -> Resources:
    kinds = [cell["type"] for cell in netlist.cells.values()]
    blocks = sum((flow.sites[kind] for kind in kinds if kind in flow.sites), Resources())
    return replace(blocks, luts=0, ffs=sum(kind.startswith(flow.flip_flop.cell) for kind in kinds))


def _is_wide(cells: Resources) -> bool:
    return max(cells.dsps, cells.brams) > _COMPACT_BLOCKS


def _in_two_parts(synthesis: str) -> list[str]:
    """Zeroes the unused bits of an iCE40's block RAMs before their contents are reordered.

    Yosys 0.71 reorders them with XORs, so an undefined bit would wipe out one of a table's.
    """
    return [
        f"{synthesis} -run :map_ram",
        "memory_libmap -lib +/ice40/brams.txt -lib +/ice40/spram.txt -no-auto-huge",
        "setundef -zero -params t:$__ICE40_RAM4K_",
        f"{synthesis} -run map_ram:",
    ]


def place_and_route(
    target: Target,
    folder: Path,
    cells: Resources,
    seed: int | None,
    pins: str | None,
    progress: Progress,
) -> Placement:
    """With no seed the cells are only packed, which gives the area. Missed timing is no error.

    `cells` is what `map_to_cells` counted, and `pins` names a board's pin file in the folder.
    """
    flow = FLOWS[target.family.name]
    options = [*(flow.fast_arguments if is_fast(target) else ())]
    options += flow.wide_arguments if _is_wide(cells) else ()
    name = "nextpnr-pack" if seed is None else f"nextpnr-seed{seed}"
    placed = _run_nextpnr(target, folder / name, seed, pins, options, progress)
    if flow.retry_arguments and not _is_wide(cells) and _NEAR_MISS <= placed.share < 1:
        with suppress(Stalled):
            options += flow.retry_arguments
            again = _run_nextpnr(target, folder / f"{name}-retry", seed, pins, options, progress)
            placed = max(placed, again, key=lambda each: (min(each.fixed_share, 1), each.share))
    return replace(placed, used=placed.used + Resources(ffs=cells.ffs))


def _run_nextpnr(
    target: Target,
    stem: Path,
    seed: int | None,
    pins: str | None,
    arguments: Sequence[str],
    progress: Progress,
) -> Placement:
    assert target.part is not None
    flow = FLOWS[target.family.name]
    step = "packing" if seed is None else f"placing and routing, seed {seed}"
    log, report = stem.with_suffix(".log"), stem.with_suffix(".json")
    command = [*flow.part_arguments(target.part), "--json", NETLIST, "--report", report.name]
    command += ["--freq", str(target.clock_mhz), "--timing-allow-fail", *arguments]
    routed = stem.with_name(stem.name.replace("nextpnr", "routed"))
    command += flow.board_arguments(pins, routed.name) if pins else ()
    command += ["--pack-only"] if seed is None else ["--seed", str(seed)]
    try:
        flow.nextpnr.run(command, log, step, progress, _RouterWatch(log), flow.patience_s)
    except ToolchainError:
        if log.exists():
            _refuse_overuse(target, log)
        raise
    facts = json.loads(report.read_text(encoding="utf-8"))
    table = _UTILISATION.findall(log.read_text(encoding="utf-8"))
    counts = (flow.sites[site] * int(used) for site, used, _ in table if site in flow.sites)
    fmax_mhz, wanted_mhz = (
        {clock: timing[key] for clock, timing in facts.get("fmax", {}).items()}
        for key in ("achieved", "constraint")
    )
    used = sum(counts, Resources())
    return Placement(used, fmax_mhz, _critical_path(facts, fmax_mhz), wanted_mhz, routed)


def _refuse_overuse(target: Target, log: Path) -> None:
    table = _UTILISATION.findall(log.read_text(encoding="utf-8"))
    over = [f"{used} {site} of {limit}" for site, used, limit in table if int(used) > int(limit)]
    if over:
        sites = FLOWS[target.family.name].sites
        counts = (sites[site] * int(used) for site, used, _ in table if site in sites)
        message = f"the design does not fit {target.name}: it needs {', '.join(over)}\n  log: {log}"
        raise DoesNotFit(message, sum(counts, Resources())) from None


def _critical_path(facts: Mapping[str, Any], fmax_mhz: Mapping[str, float]) -> tuple[Hop, ...]:
    if not fmax_mhz:
        return ()
    clock = min(fmax_mhz, key=fmax_mhz.__getitem__)
    hops, arrival_ns = [], 0.0
    for path in facts["critical_paths"]:
        if path["from"] == path["to"] == f"posedge {clock}":
            for step in path["path"]:
                arrival_ns += step["delay"]
                if step["type"] == "routing":
                    hops.append(Hop(step["net"], step["to"]["cell"], round(arrival_ns * 1000)))
    return tuple(hops)
