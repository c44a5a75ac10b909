"""The words that say what to launch, which `run` and `explore` share."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from clhls.cli import common, values
from clhls.errors import LaunchError
from clhls.manifest import ArgumentInfo, KernelInfo, Manifest
from clhls.runtime.arguments import Local, find_kernel, unknown
from clhls.runtime.job import Call, Job


def add_launch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "values",
        nargs="*",
        type=assignment,
        metavar="ARG=VALUE",
        help=f"a number, or for a buffer {values.FORMS}; for a __local pointer, its bytes",
    )
    add("--kernel", action="append", metavar="NAME", help="repeat it to run several together")
    add("--global", dest="global_size", type=size, metavar="X[,Y[,Z]]", help="work-items in all")
    add("--local", dest="local_size", type=size, metavar="X[,Y[,Z]]", help="those in a group")
    add("--offset", dest="global_offset", type=size, metavar="X[,Y[,Z]]", help="the first ids")


def add_memory_arguments(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--latency", type=common.count, metavar="CYCLES", help="simulate an ideal memory instead")
    add("--stall", type=float, metavar="CHANCE", help="that a bus channel pauses in a cycle")
    add("--seed", type=common.count, default=0, metavar="N", help="for --stall and random:N")
    add("--max-cycles", type=common.count, metavar="N", help="give up after this many")


def settings(args: argparse.Namespace, *more: str) -> dict[str, Any]:
    """Keywords for `Program.open`."""
    keys = "latency", "stall", "seed", "max_cycles", *more
    return {key: getattr(args, key) for key in keys if getattr(args, key) is not None}


def given_values(args: argparse.Namespace) -> dict[str, str]:
    given = dict(args.values)
    if len(given) < len(args.values):
        names = [name for name, _ in args.values]
        raise common.UsageError(f"'{max(names, key=names.count)}' is given more than once")
    return given


def read_job(manifest: Manifest, args: argparse.Namespace) -> Job:
    given, kernels = given_values(args), _choose_kernels(manifest, args.kernel)
    named = [_arguments(kernel, given) for kernel in kernels]
    pairs = [pair for each in named for pair in each.items()]
    _check_names(dict(pairs), given, [stream.name for stream in manifest.streams])
    rng = np.random.default_rng(args.seed)
    scalars: dict[str, object] = {}
    buffers, sends, receives = {}, {}, {}
    for name, info in pairs:
        with _about(name):
            if info.kind == "local":
                scalars[name] = Local(values.integer(given[name]))
            elif info.kind != "buffer":
                scalars[name] = values.by_value(given[name])
            elif name not in buffers:
                buffers[name] = values.array(given[name], info.scalar, info.size_bytes, rng)
    for stream in (each for each in manifest.streams if each.name in given):
        with _about(name := stream.name):
            if stream.direction == "in":
                sends[name] = values.array(given[name], stream.scalar, stream.size_bytes, rng)
            else:
                receives[name] = values.integer(given[name])
    calls = []
    for kernel, arguments in zip(kernels, named, strict=True):
        sized = kernel.kind == "ndrange" or len(kernels) == 1
        sizes = (args.global_size, args.local_size, args.global_offset) if sized else ()
        calls.append(Call(kernel.name, tuple(arguments), *sizes))
    written = dict.fromkeys(name for name, info in pairs if info.written)
    return Job(tuple(calls), scalars, buffers, tuple(written), sends, receives)


def _choose_kernels(manifest: Manifest, chosen: list[str] | None) -> list[KernelInfo]:
    if chosen:
        return [find_kernel(manifest, name) for name in chosen]
    kernels = [kernel for kernel in manifest.kernels if kernel.kind != "autorun"]
    if len(kernels) > 1:
        names = ", ".join(f"'{kernel.name}'" for kernel in kernels)
        raise LaunchError(f"the program has the kernels {names}; choose with --kernel NAME")
    return kernels


def _arguments(kernel: KernelInfo, given: Mapping[str, str]) -> dict[str, ArgumentInfo]:
    """Each by its name on the command line: KERNEL.ARG if that is given, or ARG."""
    full = {f"{kernel.name}.{info.name}": info for info in kernel.given if info.kind != "pipe"}
    return {name if name in given else info.name: info for name, info in full.items()}


def _check_names(
    wanted: Mapping[str, ArgumentInfo], given: Mapping[str, str], streams: list[str]
) -> None:
    for name in given:
        if name not in wanted and name not in streams:
            raise unknown("argument", name, [*wanted, *streams])
    missing = [f"{name} ({info.type_name})" for name, info in wanted.items() if name not in given]
    if missing:
        raise LaunchError(f"give ARG=VALUE for {', '.join(missing)}")


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except LaunchError as problem:
        raise LaunchError(f"argument '{name}': {problem}") from None


def assignment(text: str) -> tuple[str, str]:
    """An argparse type."""
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected ARG=VALUE, not '{text}'")
    return name, value


def size(text: str) -> tuple[int, ...]:
    """An argparse type."""
    parts = text.split(",")
    if len(parts) > 3 or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"expected X[,Y[,Z]] in whole numbers, not '{text}'")
    return tuple(map(int, parts))
