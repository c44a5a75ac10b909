"""Try many configurations of a kernel, and find the fastest that fits."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar

from clhls.cli import common, launch
from clhls.cost.budget import budget
from clhls.errors import LaunchError, ToolchainError
from clhls.ir.kernel import Size3
from clhls.runtime.arguments import unknown
from clhls.runtime.job import Job
from clhls.runtime.settings import Settings, check_settings
from clhls.target import Resources, Target

if TYPE_CHECKING:
    from clhls.explore.search import Rules

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST = 1024
"""Of lanes, units or copies of a loop's body."""


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    launch.add_launch_arguments(parser)
    common.add_output_argument(parser)
    add = parser.add_argument_group(
        "what to vary",
        "With none of these: lanes, units and unrolling, up to 16 times the hardware, "
        "or at -O3 five budgets. "
        "A LIST is like 1,2,4 or 1-8.",
    ).add_argument
    add("--lanes", type=_lanes, default=(), metavar="LIST", help="num_simd_work_items")
    add("--units", type=_numbers, default=(), metavar="LIST", help="num_compute_units")
    add("--group", type=_groups, default=(), metavar="X[xY[xZ]],...", help="reqd_work_group_size")
    add("--budget", type=_percentages, default=(), metavar="LIST", help="percentages of the budget")
    many = partial(add, action="append", default=[])
    many(
        "--unroll",
        type=_unroll,
        metavar="[LINE=]LIST",
        help="factors, or 'full', for the loop at LINE or else all innermost ones",
    )
    many("--vary", type=_macro, metavar="NAME=A,B,...", help="values for -D")
    add = parser.add_argument_group("what to accept").add_argument
    many = partial(add, action="append", default=[])
    add(
        "--tolerance",
        type=_tolerance,
        default=0.0,
        metavar="SHARE",
        help="by how much floats may differ, as a share of the largest in their buffer",
    )
    many("--ignore", metavar="ARG", help="do not compare this result")
    add("--place", type=common.count, default=0, metavar="N", help="place and route the best N")
    group = parser.add_argument_group("how to run")
    group.add_argument("--backend", choices=["native", "amaranth"], help="the simulator")
    launch.add_memory_arguments(group)
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "-j",
        dest="jobs",
        type=_number,
        metavar="N",
        help="processes at once (default: a core each)",
    )
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster that has this scheduler")


def execute(args: argparse.Namespace) -> None:
    from clhls import program
    from clhls.explore import plot, pool, results
    from clhls.explore.search import search
    from clhls.explore.space import Axes, Source, list_points

    launch.given_values(args)
    unroll, macros = _once("--unroll", args.unroll), _once("--vary", args.vary)
    words, filename = common.option_words(args), os.fspath(args.source)
    options, target = program.resolve(words, args.target, args.clock, args.bus_width)
    rules = _rules(args, budget(options, target), target)
    read_job = partial(launch.read_job, args=args)
    with common.step(f"reading {filename}") as progress:
        source = Source(program.read(filename), filename, options, target, read_job)
        axes = Axes(args.lanes, args.units, args.group, unroll, macros, args.budget)
        points = list_points(source, axes)
        _check_ignored(args.ignore, [point.job for point in points if point.job])
        folder = common.output_folder(args)
        with (
            pool.cluster_pool(args.scheduler, progress)
            if args.scheduler
            else pool.local_pool(args.jobs or os.cpu_count() or 1, progress)
        ) as workers:
            outcome = search(points, rules, workers)
    found = results.facts(outcome, rules, filename, target.name)
    (folder / "explore.json").write_text(json.dumps(found, indent=2) + "\n", "utf-8")
    (folder / "explore.html").write_text(plot.page(found), "utf-8", "replace")
    print(f"{results.text(found)}\n\nwrote {folder / 'explore.html'}")
    if outcome.best is None:
        failures = (f"\n{x.note}" for x in outcome.trials if x.status == "failed")
        raise LaunchError(f"no point both fits and runs{next(failures, '')}")


def _check_ignored(names: Sequence[str], jobs: Sequence[Job]) -> None:
    outputs = sorted({name for job in jobs for name in (*job.written, *job.receives)})
    for name in names:
        if name not in outputs:
            raise unknown("result", name, outputs)


def _rules(args: argparse.Namespace, room: Resources, target: Target) -> Rules:
    from clhls.explore.search import Rules
    from clhls.toolchain.flows import FLOWS

    settings = launch.settings(args)
    check_settings(args.backend, Settings(**settings))
    if args.place and target.family.name not in FLOWS:
        raise ToolchainError(f"no open tool places a design on {target.name}; leave out --place")
    if args.place and not args.scheduler:
        FLOWS[target.family.name].nextpnr.require()
    return Rules(
        room, target.clock_mhz, args.backend, settings, args.tolerance, args.ignore, args.place
    )


def _once(option: str, pairs: Sequence[tuple[_Key, _Value]]) -> dict[_Key, _Value]:
    if len(dict(pairs)) < len(pairs):
        raise common.UsageError(f"{option} is given twice for the same thing")
    return dict(pairs)


def _percentages(text: str) -> Sequence[int]:
    numbers = _numbers(text)
    if max(numbers) > 100:
        raise argparse.ArgumentTypeError(f"{max(numbers)}% is more than the whole budget")
    return numbers


def _number(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {_MOST}, not '{text}'")
    return int(text)


def _listed(text: str, read: Callable[[str], Sequence[_Value]]) -> list[_Value]:
    return list(dict.fromkeys(value for word in text.split(",") for value in read(word)))


def _range(word: str) -> range:
    first, dash, last = word.partition("-")
    if not (values := range(_number(first), _number(last if dash else first) + 1)):
        raise argparse.ArgumentTypeError(f"the range '{word}' is empty")
    return values


def _numbers(text: str) -> list[int]:
    return _listed(text, _range)


def _lanes(text: str) -> list[int]:
    """A range stands for the powers of two in it."""

    def powers(word: str) -> list[int]:
        if not (values := [count for count in _range(word) if count.bit_count() == 1]):
            raise argparse.ArgumentTypeError(f"lanes come in powers of two, not '{word}'")
        return values

    return _listed(text, powers)


def _groups(text: str) -> list[Size3]:
    def group(word: str) -> list[Size3]:
        if not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){0,2}", word):
            raise argparse.ArgumentTypeError(f"expected a size such as 64 or 8x8, not '{word}'")
        x, y, z, *_ = *map(int, word.split("x")), 1, 1
        return [(x, y, z)]

    return _listed(text, group)


def _unroll(text: str) -> tuple[int | None, list[int | Literal["full"]]]:
    def factors(word: str) -> Sequence[int | Literal["full"]]:
        return ["full"] if word == "full" else _range(word)

    line, equals, values = text.rpartition("=")
    return common.count(line) if equals else None, _listed(values, factors)


def _macro(text: str) -> tuple[str, list[str]]:
    name, _, values = text.partition("=")
    if not name.isidentifier() or not all(values.split(",")):
        raise argparse.ArgumentTypeError(f"expected NAME=A,B,..., not '{text}'")
    return name, _listed(values, lambda word: [word])


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text)) < 1:
            return share
    raise argparse.ArgumentTypeError(f"expected a share such as 1e-5, not '{text}'")
