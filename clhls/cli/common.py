"""What the commands share: the source and its options, the output folder, and progress."""

from __future__ import annotations

import argparse
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from clhls.errors import CompileError
from clhls.options import BUS_WIDTHS, FLAGS, parse_limit

if TYPE_CHECKING:
    from clhls.program import Program

_LONG_SECONDS = 3
_FLAG_HELP = {
    "-O1": "build the loops as the source has them, and refuse what does not fit",
    "-O2": "aim at an iteration a cycle, and slow down as far as needed to fit (the default)",
    "-O3": "build the fastest design within the budget",
    "-Os": "build the smallest design",
    "--monitors": "on a board, build the bounds checks and the profile's counters in",
    "-w": "show no warnings",
    "-Werror": "treat warnings as errors",
    "-fp-relaxed": "allow float sums to be reordered",
    "-fpc": "accepted, as by aoc; it changes no result",
    "--print-plan": "print the schedule of every loop",
    "--verify-each": "verify the IR after every pass",
    "--time-passes": "print how long each pass took",
}


class UsageError(Exception):
    """A mistake in the command line that shows only after it has been parsed."""


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="K.cl", help="the OpenCL C or C file")
    group = parser.add_argument_group(
        "compiler options", "OpenCL's standard -cl-* options are accepted too."
    )
    add = group.add_argument
    add("-D", dest="defines", action="append", metavar="NAME[=VALUE]", help="define a macro")
    add("-I", dest="includes", action="append", metavar="DIR", help="look for headers in DIR")
    add(
        "-l", dest="libraries", action="append", metavar="FILE", help="a library of Verilog, in XML"
    )
    add("--top", action="append", metavar="NAME", help="in plain C, a function to make a kernel of")
    add("--target", default="generic", help="one of `clhls targets`, or a board file")
    add("--io", action="append", metavar="NAME=ENDPOINT", help="join a stream to a board's pins")
    add("--clock", type=megahertz, metavar="MHZ", help="the clock to schedule for")
    add(
        "--bus-width",
        type=int,
        choices=BUS_WIDTHS,
        metavar="BITS",
        help="of the global memory port: 32, 64, 128, 256 or 512",
    )
    add("--ram-budget", type=count, metavar="N", help="block RAMs for a kernel's private copies")
    add(
        "--limit",
        type=_limit,
        action="append",
        metavar="KIND=N",
        help="use at most N luts, ffs, dsps or brams; or with N%%, that share of the free ones",
    )
    for flag in FLAGS:
        shown = _FLAG_HELP.get(flag, argparse.SUPPRESS)
        add(flag, dest="flags", action="append_const", const=flag, help=shown)
    add("--print-after", action="append", metavar="PASS", help="print the IR after PASS, or 'all'")


def option_words(args: argparse.Namespace) -> list[str]:
    options = list(args.flags or ())
    options += [word for define in args.defines or () for word in ("-D", define)]
    options += [word for folder in args.includes or () for word in ("-I", folder)]
    options += [word for file in args.libraries or () for word in ("-l", file)]
    options += [f"--top={name}" for name in args.top or ()]
    options += [f"--io={each}" for each in args.io or ()]
    options += [f"--limit={limit}" for limit in args.limit or ()]
    options += [f"--print-after={name}" for name in args.print_after or ()]
    if args.ram_budget is not None:
        options.append(f"--ram-budget={args.ram_budget}")
    return options


def compile_program(args: argparse.Namespace) -> Program:
    from clhls import program

    with step(f"compiling {args.source}"):
        return program.compile(
            args.source,
            options=option_words(args),
            target=args.target,
            clock_mhz=args.clock,
            bus_width=args.bus_width,
        )


def add_output_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", type=Path, metavar="DIR", help="where to write (default: build/K)"
    )


def output_folder(args: argparse.Namespace) -> Path:
    """Makes the folder if it is not there."""
    folder: Path = args.output or Path("build", args.source.stem)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def step(text: str) -> Iterator[Callable[[str], None]]:
    """Shows on stderr what is going on, and gives a function that changes the text.

    A terminal gets a spinner and the time taken. A log gets a line if the step turns out long,
    and one for each change.
    """
    if not sys.stderr.isatty():
        timer = threading.Timer(_LONG_SECONDS, _log, [text])
        timer.start()

        def report(news: str) -> None:
            timer.cancel()
            _log(news)

        try:
            yield report
        finally:
            timer.cancel()
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    redirect = sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=redirect) as progress:
        task = progress.add_task(text)
        yield lambda news: progress.update(task, description=news)


def _log(text: str) -> None:
    print(f"{text} ...", file=sys.stderr, flush=True)


def count(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not '{text}'")
    return int(text)


def _limit(text: str) -> str:
    try:
        parse_limit(text)
    except CompileError as problem:
        raise argparse.ArgumentTypeError(str(problem).removeprefix("error: ")) from None
    return text


def megahertz(text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of MHz, not '{text}'")
