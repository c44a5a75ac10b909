"""Run kernels on a simulator, the emulator or a board, and show what they wrote."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.boards import GENERIC_TARGETS
from clhls.cli import common, launch
from clhls.errors import LaunchError
from clhls.profiling.terminal import show
from clhls.runtime.settings import BACKENDS


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    launch.add_launch_arguments(parser)
    add = parser.add_argument
    add("-o", dest="output", type=Path, metavar="DIR", help="save the results as DIR/ARG.npy")
    add(
        "--profile",
        action="store_true",
        help="show where the cycles went, and add that to the report in DIR (default: build/K)",
    )
    group = parser.add_argument_group("back end")
    add = group.add_argument
    add(
        "--backend",
        choices=BACKENDS,
        help="default: native if there is a C++ compiler, else amaranth",
    )
    add("--vcd", type=Path, metavar="FILE", help="write a simulator's waveform")
    launch.add_memory_arguments(group)
    add("--port", help="a board's serial port, or its IPv4 address")


def execute(args: argparse.Namespace) -> None:
    if args.vcd and args.backend in ("emulator", "board"):
        raise common.UsageError("--vcd needs the native or the amaranth back end")
    if args.profile and args.backend == "emulator":
        raise common.UsageError("--profile needs a simulator, or a board built with --monitors")
    if args.port and not args.backend:
        raise common.UsageError("--port needs --backend board; without it a simulator would run")
    if args.backend == "board" and (not args.port or args.target in GENERIC_TARGETS):
        raise common.UsageError("--backend board needs --port, and the --target that was built for")
    launch.given_values(args)
    program = common.compile_program(args)
    job = launch.read_job(program.manifest, args)
    if args.profile and not job.calls:
        raise LaunchError("a profile is of a launch, and the program has only autorun kernels")
    if args.output:  # a folder that cannot be made should not cost a long run
        common.output_folder(args)
    with common.step("starting the device"):
        device = program.open(args.backend, **launch.settings(args, "vcd", "port", "profile"))
    with device, common.step("running"):
        outputs, results = job.run(device)
    _show(outputs, args.output)
    for call, result in zip(job.calls, results, strict=True):
        taken = "finished" if result.cycles is None else f"{result.cycles} cycles"
        if call.global_size is None and program.manifest.kernel(call.kernel).kind == "ndrange":
            taken += " (one work-item ran; give --global N for more)"
        print(f"{call.kernel}: {taken}")
        if result.value is not None:
            print(f"{call.kernel} returned {result.value}")
    if profiles := [result.profile for result in results if result.profile]:
        longest = max(profiles, key=lambda profile: profile["cycles"])
        print(f"\n{show(longest)}")
        program.save_report(folder := common.output_folder(args), profile=longest)
        print(f"wrote {folder / 'report.html'}")


def _show(results: dict[str, NDArray[Any]], folder: Path | None) -> None:
    for name, array in results.items():
        if folder is None:
            prefix = f"{name} = "
            shown = np.array2string(
                array, separator=", ", prefix=prefix, threshold=256, edgeitems=6, floatmode="unique"
            )
            print(prefix + shown)
        else:
            np.save(path := folder / f"{name.replace('/', '_')}.npy", array)
            print(f"wrote {path}")
