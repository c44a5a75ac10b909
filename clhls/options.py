"""The compiler's options."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    defines: tuple[str, ...] = ()
    """Each as after -D: "NAME", "NAME=VALUE" or "F(x)=VALUE"."""
    include_dirs: tuple[str, ...] = ()
    no_warnings: bool = False
    warnings_are_errors: bool = False
    reassociate: bool = False
    contract: bool = False
    flush_denormals: bool = False
    finite_only: bool = False
    fast_relaxed_math: bool = False
    single_precision_constant: bool = False
    ram_budget: int | None = None
    """Block RAMs that one kernel may spend on private copies of its arrays."""
    least_queues: bool = False
    """For testing: every queue as shallow as is still correct."""
