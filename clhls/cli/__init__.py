"""The `clhls` command. Each subcommand is a module with `configure` and `execute`."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from clhls.errors import CompileError, Error
from clhls.garbage import seldom_collected

COMMANDS = (
    "compile",
    "run",
    "explore",
    "synth",
    "build",
    "flash",
    "selftest",
    "exec",
    "env",
    "targets",
)

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Gives the exit status: 0, or 1 for a `clhls.Error`. Bad usage exits with 2."""
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED


@seldom_collected()
def _run(argv: list[str]) -> int:
    # Imports take long enough for a Ctrl-C to come, so they wait until `main` catches it.
    from clhls.cli.common import UsageError

    atexit.register(gc.freeze)  # the process ends sooner if its graphs are not taken apart
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name or a printf may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, args = _parse(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
            args.execute(args)
        sys.stdout.flush()
    except UsageError as problem:
        parser.error(str(problem))
    except Error as problem:
        print(
            problem if isinstance(problem, CompileError) else f"error: {problem}", file=sys.stderr
        )
        return 1
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as problem:
        place = f"{problem.filename}: " if problem.filename else ""
        print(f"error: {place}{problem.strerror or problem}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
        return 1
    return 0


def _parse(argv: list[str]) -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    """A command's own parser can take options between its positional arguments.

    It also needs none of the other commands' imports.
    """
    if argv and argv[0] in COMMANDS:
        parser = _command(argv[0], partial(argparse.ArgumentParser, f"clhls {argv[0]}"))
        parse = parser.parse_args if argv[0] == "exec" else parser.parse_intermixed_args
        return parser, parse(argv[1:])
    from importlib.metadata import version

    top = argparse.ArgumentParser(
        prog="clhls", description="Compiles OpenCL C to pipelined FPGA hardware."
    )
    top.add_argument("--version", action="version", version=f"clhls {version('clhls')}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        summary = import_module(f"{__name__}.{name}").__doc__
        _command(name, partial(commands.add_parser, name, help=summary))
    return top, top.parse_args(argv)


def _command(name: str, make: Callable[..., argparse.ArgumentParser]) -> argparse.ArgumentParser:
    module = import_module(f"{__name__}.{name}")
    parser = make(description=module.__doc__, allow_abbrev=False)
    parser.set_defaults(execute=module.execute)
    module.configure(parser)
    return parser
