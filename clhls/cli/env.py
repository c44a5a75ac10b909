"""Print the shell commands that make clhls the OpenCL platform."""

from __future__ import annotations

import argparse
import shlex

from clhls.cli import platform


def configure(parser: argparse.ArgumentParser) -> None:
    platform.add_arguments(parser)
    parser.epilog = 'Use it as: eval "$(clhls env)"'


def execute(args: argparse.Namespace) -> None:
    for name, value in platform.environment(args).items():
        print(f"export {name}={shlex.quote(value)}")
