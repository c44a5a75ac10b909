"""The steps that measure a design. Those after the first depend only on the hardware's text."""

from __future__ import annotations

import inspect
import pickle
import shutil
import statistics
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from amaranth.back import rtlil

import clhls
from bench.baselines import BASELINES
from bench.baselines.simulate import simulate
from bench.store import Result, digest, digest_of_sources
from bench.suite import ROOT, Design
from bench.timing import run_clhls, warm_tools
from clhls.backend.top import Top
from clhls.boards import find_target
from clhls.garbage import seldom_collected
from clhls.runtime.settings import Settings
from clhls.sim import memory_model
from clhls.target import Resources, Target
from clhls.toolchain import implement
from clhls.toolchain.cache import own_code
from clhls.toolchain.flows import FLOWS, YOSYS
from clhls.toolchain.identity import without_id
from clhls.toolchain.implement import NETLIST, place_and_route
from clhls.toolchain.synth import synthesize
from clhls.toolchain.yowasp import quiet


@dataclass(frozen=True)
class Figures:
    """What is known of a design. None stands for what has not been measured."""

    design: Design
    compile_seconds: float | None
    cycles: int | None
    area: Resources | None
    fmax_by_seed: dict[int, float]

    @property
    def fmax_mhz(self) -> float | None:
        return statistics.median_low(self.fmax_by_seed.values()) if self.fmax_by_seed else None

    @property
    def lacks_seeds(self) -> bool:
        return len(self.fmax_by_seed) < len(self.design.seeds)

    @property
    def microseconds(self) -> float | None:
        return self.cycles / self.fmax_mhz if self.cycles and self.fmax_mhz else None


def figures(design: Design) -> Figures:
    """Measures nothing."""
    if (compiled := compilation(design).facts()) is None:
        return Figures(design, None, None, None, {})
    mapped = mapping(design).facts()
    routed = {seed: routing(design, seed).facts() for seed in design.seeds if mapped}
    return Figures(
        design,
        compiled["seconds"],
        simulation(design).facts(),
        mapped and Resources(**mapped["area"]),
        {seed: facts["fmax_mhz"] for seed, facts in routed.items() if facts},
    )


def compilation(design: Design) -> Result:
    sources = [design.source.parent, *[ROOT / "bench" / "baselines"] * design.direct]
    made_from = (own_code(), digest_of_sources(*sources), metadata.version("amaranth"))
    which = (design.source.name, *design.options)
    return Result("compilation", (*made_from, *which), partial(_compile, design))


def simulation(design: Design) -> Result:
    setting = digest(pickle.dumps(design.job()), inspect.getsource(memory_model).encode())
    return Result("simulation", (_hardware(design), setting), partial(_simulate, design))


def mapping(design: Design) -> Result:
    made_from = (_hardware(design), *_flow(design), digest_of_sources(ROOT / "clhls" / "toolchain"))
    return Result("mapping", made_from, partial(_map, design))


def routing(design: Design, seed: int) -> Result:
    """Needs the mapping. A change that leaves the netlist as it was costs no new route."""
    made_from = (mapping(design).facts()["netlist"], *_flow(design), inspect.getsource(implement))
    setting = (str(design.clock_mhz), str(seed))
    return Result("routing", (*made_from, *setting), partial(_route, design, seed))


def _hardware(design: Design) -> str:
    return str(compilation(design).facts()["hardware"])


def _flow(design: Design) -> list[str]:
    target = _target(design)
    flow = FLOWS[target.family.name]
    options = (str(each) for each in vars(flow).values() if isinstance(each, str | tuple))
    return [
        str(target.part),
        *options,
        *(metadata.version(x.module) for x in (YOSYS, flow.nextpnr)),
    ]


def _target(design: Design) -> Target:
    target = find_target(design.target)
    return replace(target, clock_mhz=design.clock_mhz)


def _program(design: Design) -> clhls.Program:
    return clhls.compile(design.source, design.options)


def _component(design: Design) -> Any:
    program = _program(design)
    manifest = program.manifest
    if design.direct:
        return BASELINES[design.name](manifest)
    return Top(program.compilation.plan, manifest)


def _compile(design: Design, _: Path) -> dict[str, Any]:
    with seldom_collected():
        text, _id = without_id(rtlil.convert(_component(design), emit_src=False))
    hardware = digest(text.encode())
    if design.direct:
        return {"hardware": hardware, "seconds": None}
    warm_tools()
    with tempfile.TemporaryDirectory() as folder:
        cost = run_clhls("compile", design.source, *design.options, "-o", folder)
    return {"hardware": hardware, "seconds": cost.seconds}


def _simulate(design: Design, _: Path) -> int:
    job = design.job()
    if design.direct:
        (cycles,) = simulate(_component(design), [job.launches[0].arguments], Settings())
    else:
        with _program(design).open() as device:
            given = (value for launch in job.launches for value in launch.arguments)
            buffers = {id(v): device.buffer(v) for v in given if isinstance(v, np.ndarray)}
            launches = [
                device.launch(
                    launch.kernel,
                    *(buffers.get(id(value), value) for value in launch.arguments),
                    global_size=launch.global_size,
                )
                for launch in job.launches
            ]
            cycles = max(launch.wait().cycles or 0 for launch in launches)
            job.result[...] = buffers[id(job.result)].read()
    job.check()
    return cycles


def _map(design: Design, folder: Path) -> dict[str, Any]:
    """Leaves the netlist, for all the seeds."""
    area = synthesize(_component(design), _target(design), folder, seeds=()).area
    return {"area": asdict(area), "netlist": digest((folder / "synth" / NETLIST).read_bytes())}


def _route(design: Design, seed: int, folder: Path) -> dict[str, Any]:
    """Leaves nextpnr's log, which has the critical path."""
    shutil.copy(mapping(design).obtain() / "synth" / NETLIST, folder)
    cells = Resources(**mapping(design).facts()["area"])
    placement = place_and_route(_target(design), folder, cells, seed, None, quiet)
    (folder / NETLIST).unlink()
    return {"fmax_mhz": placement.slowest_mhz}
