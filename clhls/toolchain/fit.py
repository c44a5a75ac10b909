"""Refusing a design that clearly cannot fit, before minutes are spent on it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from clhls.cost.budget import clear_excess
from clhls.target import RESOURCE_NAMES, Resources, Target
from clhls.toolchain.implement import DoesNotFit

_USERS_SHOWN = 5


def check_fit(report: Mapping[str, Any], target: Target) -> None:
    """`report` is that of report.json."""
    for kind in clear_excess(Resources(**report["area"]), target.free):
        raise DoesNotFit(
            f"the design does not fit {target.name}: the kernels need about "
            f"{report['area'][kind]:,} {RESOURCE_NAMES[kind]}, and it has "
            f"{getattr(target.free, kind):,} for them" + largest_users(report, kind)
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
        f"\n  {place}: {amount:,} {RESOURCE_NAMES[kind]}, in '{name}'"
        for amount, place, name in users[:_USERS_SHOWN]
    )
