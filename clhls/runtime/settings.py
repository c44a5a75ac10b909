"""The keywords of `Program.open`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral, Real
from pathlib import Path

from clhls.errors import LaunchError

BACKENDS = ("emulator", "amaranth", "native", "board")
DEFAULT_MAX_CYCLES = 100_000_000
"""Except on a board, where that is a second or two."""
NO_PROFILE = "only a simulator takes a profile, or a board that was built with --monitors"


@dataclass(frozen=True)
class Settings:
    """A back end ignores those that mean nothing to it."""

    latency: int | None = None
    """Of an ideal memory, to be simulated in place of the target's own."""
    stall: float = 0.0
    seed: int = 0
    max_cycles: int | None = None
    vcd: Path | None = None
    port: str | None = None
    profile: bool = False

    def for_each_engine(self) -> Iterator[Settings]:
        """A device opens a new engine after an error. Each has a waveform of its own."""
        yield self
        for number in count(2):
            vcd = self.vcd and self.vcd.with_stem(f"{self.vcd.stem}.{number}")
            yield replace(self, vcd=vcd)


def check_settings(backend: str | None, settings: Settings) -> None:
    if backend is not None and backend not in BACKENDS:
        raise LaunchError(f"the back end must be one of {', '.join(BACKENDS)}, not {backend!r}")
    for name, least in ("latency", 1), ("seed", 0), ("max_cycles", 1):
        value = getattr(settings, name)
        optional = name != "seed" and value is None
        if not optional and not (isinstance(value, Integral) and int(value) >= least):
            raise LaunchError(f"{name} must be an integer of at least {least}, not {value!r}")
    if not (isinstance(settings.stall, Real) and 0 <= settings.stall < 1):
        raise LaunchError(f"stall must be at least 0 and less than 1, not {settings.stall!r}")
    if settings.port and backend is None:
        raise LaunchError("a port is for a board, and no back end is named: pass backend='board'")
    if settings.vcd and backend in ("emulator", "board"):
        raise LaunchError(f"only a simulator writes a waveform, and the back end is '{backend}'")
    if settings.profile and backend == "emulator":
        raise LaunchError(NO_PROFILE)
