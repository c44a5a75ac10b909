"""Refusing a design that clearly cannot fit, before minutes are spent on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from clhls.target import Target
from clhls.toolchain.implement import DoesNotFit

_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "DSPs", "brams": "block RAMs"}
_DOUBT = {"luts": 0.3, "ffs": 0.3, "dsps": 0.0, "brams": 0.1}
"""By how much an estimate must exceed the device for that to be clear."""
_USERS_SHOWN = 5


def check_fit(report: Mapping[str, Any], target: Target) -> None:
    """`report` is that of report.json."""
    for kind, free in asdict(target.free).items():
        needed = report["area"][kind]
        if needed > free * (1 + _DOUBT[kind]):
            raise DoesNotFit(
                f"the design does not fit {target.name}: the kernels need about {needed:,} "
                f"{_NAMES[kind]}, and it has {free:,} for them" + largest_users(report, kind)
            )


def largest_users(report: Mapping[str, Any], kind: str) -> str:
    """Lines to add to a message."""
    users = [
        (entry[kind], f"{entry['file']}:{entry['line']}", name)
        for name, kernel in report["kernels"].items()
        for entry in kernel["area_by_line"]
        if entry[kind]
    ]
    users.sort(key=lambda user: -user[0])
    return "".join(
        f"\n  {place}: {amount:,} {_NAMES[kind]}, in '{name}'"
        for amount, place, name in users[:_USERS_SHOWN]
    )
