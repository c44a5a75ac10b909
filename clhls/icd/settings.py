"""What `clhls exec` and `clhls env` tell the driver, through the environment."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, fields

from clhls.errors import LaunchError
from clhls.runtime.settings import BACKENDS

DEVICE_TYPES = {"cpu": 1 << 1, "gpu": 1 << 2, "accelerator": 1 << 3}


@dataclass(frozen=True)
class Settings:
    """Each is the variable `CLHLS_` and its name in capitals."""

    backend: str = "emulator"
    target: str = "generic"
    port: str = ""
    options: str = ""
    """Compiler options, which follow those that the host gives."""
    platform_name: str = "clhls"
    device_type: str = "accelerator"
    deadlock_seconds: str = "10"
    """How long kernels may be stuck while another thread of the host could still free them."""

    def __post_init__(self) -> None:
        for name, choices in ("backend", BACKENDS), ("device_type", DEVICE_TYPES):
            if (value := getattr(self, name)) not in choices:
                listed = ", ".join(choices)
                raise LaunchError(f"{variable(name)} must be one of {listed}, not '{value}'")
        if not self.patience_seconds > 0:
            given = self.deadlock_seconds
            raise LaunchError(f"CLHLS_DEADLOCK_SECONDS must be a positive number, not '{given}'")
        if self.backend == "board" and not self.port:
            raise LaunchError("the board back end needs --port: a serial port, or an IPv4 address")

    @property
    def patience_seconds(self) -> float:
        try:
            return float(self.deadlock_seconds)
        except ValueError:
            return math.nan

    @staticmethod
    def from_environment(**chosen: str) -> Settings:
        found = {each.name: os.environ.get(variable(each.name)) for each in fields(Settings)}
        return Settings(**{name: value for name, value in found.items() if value} | chosen)

    def variables(self) -> dict[str, str]:
        return {variable(each.name): getattr(self, each.name) for each in fields(self)}


def variable(name: str) -> str:
    return f"CLHLS_{name.upper()}"
