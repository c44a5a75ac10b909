"""What `exec` and `env` share: the settings of the OpenCL platform."""

from __future__ import annotations

import argparse
from pathlib import Path

from clhls.icd.settings import DEVICE_TYPES, Settings
from clhls.runtime.settings import BACKENDS

_NAMES = ("backend", "target", "port", "options", "platform_name", "device_type")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--backend", choices=BACKENDS, help="what runs the kernels (default: emulator)")
    add("--target", help="one of `clhls targets`, or a board file (default: generic)")
    add("--port", help="the board's serial port, or its IP address")
    add("--options", metavar="TEXT", help="more compiler options, as in --options=-O3")
    add("--platform-name", metavar="NAME", help="for a host that looks for another platform")
    add("--device-type", choices=DEVICE_TYPES, help="for a host that looks for a GPU or a CPU")


def environment(args: argparse.Namespace) -> dict[str, str]:
    """Mistakes are reported now, and not as an error code inside the host."""
    from clhls.icd import installation
    from clhls.program import resolve

    chosen = {name: value for name in _NAMES if (value := getattr(args, name))}
    if "target" in chosen and Path(chosen["target"]).is_file():
        chosen["target"] = str(Path(chosen["target"]).resolve())
    settings = Settings.from_environment(**chosen)
    resolve(settings.options, settings.target, None, None)
    return installation.environment(settings)
