"""Run kernels on a simulator, the emulator or a board, and show what they wrote."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.cli import common, values
from clhls.errors import LaunchError
from clhls.manifest import ArgumentInfo, KernelInfo, Manifest
from clhls.runtime.arguments import Local, find_kernel, unknown
from clhls.runtime.device import Buffer, Device, Launch


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    add = parser.add_argument
    add(
        "values",
        nargs="*",
        type=_assignment,
        metavar="ARG=VALUE",
        help=f"a number, or for a buffer {values.FORMS}; for a __local pointer, its bytes",
    )
    add("--kernel", action="append", metavar="NAME", help="repeat it to run several together")
    add("--global", dest="global_size", type=_size, metavar="X[,Y[,Z]]", help="work-items in all")
    add("--local", dest="local_size", type=_size, metavar="X[,Y[,Z]]", help="those in a group")
    add("--offset", dest="global_offset", type=_size, metavar="X[,Y[,Z]]", help="the first ids")
    add("-o", dest="output", type=Path, metavar="DIR", help="save the results as DIR/ARG.npy")
    add = parser.add_argument_group("back end").add_argument
    add(
        "--backend",
        choices=["native", "amaranth", "emulator", "board"],
        help="default: native if there is a C++ compiler, else amaranth",
    )
    add("--vcd", type=Path, metavar="FILE", help="write a simulator's waveform")
    add("--latency", type=common.count, metavar="CYCLES", help="of the simulated memory")
    add("--stall", type=float, metavar="CHANCE", help="that a bus channel pauses in a cycle")
    add("--seed", type=common.count, default=0, metavar="N", help="for --stall and random:N")
    add("--max-cycles", type=common.count, metavar="N", help="give up after this many")
    add("--port", help="a board's serial port")


def execute(args: argparse.Namespace) -> None:
    if args.vcd and args.backend in ("emulator", "board"):
        raise common.UsageError("--vcd needs the native or the amaranth back end")
    given = dict(args.values)
    if len(given) < len(args.values):
        names = [name for name, _ in args.values]
        raise common.UsageError(f"'{max(names, key=names.count)}' is given more than once")
    program = common.compile_program(args)
    job = _Job(program._manifest, args.kernel, given, args.seed)
    keys = "latency", "stall", "seed", "max_cycles", "vcd", "port"
    settings = {key: getattr(args, key) for key in keys if getattr(args, key) is not None}
    with common.step("starting the device"):
        device = program.open(args.backend, **settings)
    with device, common.step("running"):
        launches = [job.launch(device, kernel, args) for kernel in job.kernels]
        results = job.exchange_streams(device)
        cycles = [launch.wait().cycles for launch in launches]
        results |= {name: buffer.read() for name, buffer in job.written.items()}
    _show(results, args.output)
    for kernel, taken in zip(job.kernels, cycles, strict=True):
        print(f"{kernel.name}: {'finished' if taken is None else f'{taken} cycles'}")


class _Job:
    """The kernels to run and their arguments, all read before the device is opened."""

    def __init__(
        self, manifest: Manifest, chosen: list[str] | None, given: dict[str, str], seed: int
    ) -> None:
        self.kernels = _choose_kernels(manifest, chosen)
        self.written: dict[str, Buffer] = {}
        self._streams = [stream for stream in manifest.streams if stream.name in given]
        self._given = given
        self._buffers: dict[str, Buffer] = {}
        self._check_names([stream.name for stream in manifest.streams])
        rng = np.random.default_rng(seed)
        self._values: dict[str, Any] = {}
        for kernel in self.kernels:
            for name, info in self._arguments(kernel):
                with _about(name):
                    self._values.setdefault(name, _argument_value(info, given[name], rng))
        for stream in self._streams:
            text = given[stream.name]
            with _about(stream.name):
                self._values[stream.name] = (
                    values.array(text, stream.scalar, stream.size_bytes, rng)
                    if stream.direction == "in"
                    else values.number(text)
                )

    def _arguments(self, kernel: KernelInfo) -> list[tuple[str, ArgumentInfo]]:
        """Each with its name on the command line: KERNEL.ARG if that is given, or ARG."""
        infos = [info for info in kernel.arguments if info.kind != "pipe"]
        full = [f"{kernel.name}.{info.name}" for info in infos]
        return [(n if n in self._given else i.name, i) for n, i in zip(full, infos, strict=True)]

    def _check_names(self, streams: list[str]) -> None:
        wanted = dict(pair for kernel in self.kernels for pair in self._arguments(kernel))
        for name in self._given:
            if name not in wanted and name not in streams:
                raise unknown("argument", name, [*wanted, *streams])
        missing = [
            f"{name} ({i.type_name})" for name, i in wanted.items() if name not in self._given
        ]
        if missing:
            raise LaunchError(f"give ARG=VALUE for {', '.join(missing)}")

    def launch(self, device: Device, kernel: KernelInfo, args: argparse.Namespace) -> Launch:
        arguments = []
        for name, info in self._arguments(kernel):
            value = self._values[name]
            if info.kind == "buffer" and isinstance(value, np.ndarray):
                if name not in self._buffers:
                    self._buffers[name] = device.buffer(value)
                value = self._buffers[name]
                if info.written:
                    self.written[name] = value
            arguments.append(value)
        sized = kernel.kind == "ndrange" or len(self.kernels) == 1
        keys = ("global_size", "local_size", "global_offset") if sized else ()
        return device.launch(kernel.name, *arguments, **{key: getattr(args, key) for key in keys})

    def exchange_streams(self, device: Device) -> dict[str, NDArray[Any]]:
        for stream in self._streams:
            if stream.direction == "in":
                device.send(stream.name, self._values[stream.name])
        outputs = [stream.name for stream in self._streams if stream.direction == "out"]
        return {name: device.receive(name, self._values[name]) for name in outputs}


def _choose_kernels(manifest: Manifest, chosen: list[str] | None) -> list[KernelInfo]:
    if chosen:
        return [find_kernel(manifest, name) for name in chosen]
    kernels = [kernel for kernel in manifest.kernels if kernel.kind != "autorun"]
    if len(kernels) > 1:
        names = ", ".join(f"'{kernel.name}'" for kernel in kernels)
        raise LaunchError(f"the program has the kernels {names}; choose with --kernel NAME")
    return kernels


def _argument_value(info: ArgumentInfo, text: str, rng: np.random.Generator) -> object:
    if info.kind == "buffer":
        return values.array(text, info.scalar, info.size_bytes, rng)
    return Local(values.integer(text)) if info.kind == "local" else values.by_value(text)


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except LaunchError as problem:
        raise LaunchError(f"argument '{name}': {problem}") from None


def _show(results: dict[str, NDArray[Any]], folder: Path | None) -> None:
    for name, array in results.items():
        if folder is None:
            prefix = f"{name} = "
            shown = np.array2string(
                array, separator=", ", prefix=prefix, threshold=256, edgeitems=6, floatmode="unique"
            )
            print(prefix + shown)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            np.save(path := folder / f"{name.replace('/', '_')}.npy", array)
            print(f"wrote {path}")


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected ARG=VALUE, not '{text}'")
    return name, value


def _size(text: str) -> tuple[int, ...]:
    parts = text.split(",")
    if len(parts) > 3 or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"expected X[,Y[,Z]] in whole numbers, not '{text}'")
    return tuple(map(int, parts))
