"""What is decided about a kernel before it is scheduled. Loops are named by their labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from clhls.ir.objects import Memory

OUTERMOST = 0
"""In place of a loop's label: the body that runs once in a launch."""

SharedPort = tuple[Memory, frozenset[int]]
"""A bank, and the sites of loads in different clusters that must never be active together."""

Slowing = Literal["bus", "slack", "area"]
"""Why a loop may be slower than its own schedule needs: global memory keeps no higher rate; the
loop round it waits for another loop anyway; or the design would not fit otherwise."""


@dataclass(frozen=True)
class IIBudget:
    """The cycles that a body has for an iteration, and may spend on sharing operators and ports."""

    interval_cycles: int = 1
    on_recurrences: bool = True
    """Whether operators on a recurrence may be shared too."""
    iterative: bool = True
    """Whether an operator may take a cycle for each digit."""
    slowing: Slowing | None = None
    """None if the loop's own recurrences and inner loops take that long anyway."""


ONCE = IIBudget(interval_cycles=128)
"""Of the outermost body, which runs once: a circuit may be busy for so long before it is copied."""


@dataclass(frozen=True)
class Needs:
    """What schedules have shown that the other decisions need, for the hardware to be right."""

    guarded: frozenset[int] = frozenset()
    """The loops that may run on past their end, to speculate, and must leave no trace of it."""
    arbitrated: frozenset[Memory] = frozenset()
    """The RAMs that two clusters can want to write in one cycle."""
    shared_ports: frozenset[SharedPort] = frozenset()
    one_write_port: frozenset[Memory] = frozenset()
    """The RAMs whose second port may be wanted for a read while it would write."""
    interlocks: frozenset[tuple[int, int]] = frozenset()
    """The sites of loads and stores whose addresses must be known on entry to their cluster."""
    late_reads: frozenset[int] = frozenset()
    """The sites of blocking reads that need a cluster after that of their operands."""
    sequential: Mapping[int, bool] = field(default_factory=dict, hash=False)
    """Whether a loop's units count their own addresses. Unless it is here, those of an outermost
    loop do. False is final, so that the drafts come to an end."""


@dataclass(frozen=True)
class Decisions:
    """With the kernel and the target, these fix the Plan. The defaults share nothing."""

    ii_budgets: Mapping[int, IIBudget] = field(default_factory=dict, hash=False)
    persistent: frozenset[int] = frozenset()
    """Loops that keep the values which the loop round them would only hand back to them."""
    state_machines: frozenset[int] = frozenset()
    """Bodies that hold one iteration at a time, and run their inner loops one after another."""
    lean: frozenset[int] = frozenset()
    """Bodies whose load-store units are to be small rather than fast."""
    unbuffered: frozenset[int] = frozenset()
    """Loops that may idle between invocations, so that their requests need no second slot."""
    share_operators: bool = False
    """Whether loops that never run together share operators."""
    dsps_are_scarce: bool = False
    """Whether they share their DSPs too."""
    needs: Needs = field(default_factory=Needs)

    def ii_budget(self, label: int) -> IIBudget:
        return self.ii_budgets.get(label, ONCE if label == OUTERMOST else IIBudget())
