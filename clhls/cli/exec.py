"""Run a host program with clhls as its OpenCL platform."""

from __future__ import annotations

import argparse
import os

from clhls.cli import platform
from clhls.errors import LaunchError


def configure(parser: argparse.ArgumentParser) -> None:
    platform.add_arguments(parser)
    parser.add_argument(
        "command", nargs="+", metavar="COMMAND", help="after --, with its arguments"
    )


def execute(args: argparse.Namespace) -> None:
    variables = {**os.environ, **platform.environment(args)}
    try:
        os.execvpe(args.command[0], args.command, variables)
    except OSError as problem:
        raise LaunchError(f"cannot run '{args.command[0]}': {problem.strerror}") from None
