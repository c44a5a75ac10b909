"""What a kernel's pipeline shows to the rest of the design."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from amaranth import Elaboratable, Signal, Value

from clhls.diagnostics import Span
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import ChannelAccess, Check, Input, Loop, Node, Print, Store
from clhls.ir.objects import Channel, Memory
from clhls.plan.design import Cluster, Interlock, Order

Reason = Node | Order | Interlock | Literal["interval", "queue", "turns", "recurrence"]
"""What a token may wait for: an access, an inner loop or an order; its cluster's II; room in the
queue that follows; an earlier call on the same channel; or a value that trails it in a ring."""


@dataclass
class ClusterProbe:
    """A cluster's handshakes. Each condition is high while it lets tokens pass."""

    valid: list[Signal]
    go: Signal
    entry: list[tuple[Reason, Value]]
    room: list[tuple[Reason, Value]]
    offers: list[Value]
    """A token has come from the cluster before; then one for each answer that it waits for."""


@dataclass
class Probes:
    """Signals for a simulator or a board to watch. Nothing in the pipeline depends on them."""

    checks: list[tuple[Check, Signal, Signal]] = field(default_factory=list)
    """Each with a strobe, high in the cycle that the access happens, and its 32-bit offset."""
    prints: list[tuple[Print, Signal, list[Signal]]] = field(default_factory=list)
    """Each with a strobe and the arguments, in program order."""
    loops: list[tuple[Span, Signal]] = field(default_factory=list)
    """High while the loop has work in it."""
    waits: list[tuple[ChannelAccess, Signal]] = field(default_factory=list)
    """High while the access holds a token back."""
    clusters: dict[Cluster, ClusterProbe] = field(default_factory=dict)
    requests: dict[Loop, Value] = field(default_factory=dict)
    """High while an invocation of the loop is offered to it."""
    units: dict[Node, Any] = field(default_factory=dict)
    """The load-store unit of each global access."""
    awaited: dict[Node, list[tuple[Store, Value]]] = field(default_factory=dict)
    """For each load with a scoreboard: its stores, each with a bit that is high while awaited."""
    moving: Signal = field(default_factory=lambda: Signal(name="moving"))
    """High if a token moves in this cycle."""
    run: tuple[Signal, Signal] | None = None
    """The pipeline's own `start` and `done`, where kernels take turns and a launch has others."""


@dataclass
class Core:
    """One compute unit of one kernel. The design round it drives `start` and `inputs`."""

    kernel: Kernel
    logic: Elaboratable
    start: Signal
    """High for one cycle, and only when the core is idle. An autorun kernel ignores it."""
    done: Signal
    """High for one cycle, when the last store has been acknowledged."""
    inputs: dict[Input, Signal]
    """The launch's values that the kernel uses. They must hold from `start` until `done`."""
    readers: list[Any] = field(default_factory=list)
    """The `bus` port of each load unit."""
    writers: list[Any] = field(default_factory=list)
    """The `bus` port of each store unit."""
    atomics: list[Any] = field(default_factory=list)
    """The `bus` port of each atomic site."""
    sources: dict[tuple[Channel, int], Any] = field(default_factory=dict)
    """The stream that each channel is read from. Its `valid` and `payload` must be registers."""
    sinks: dict[tuple[Channel, int], Any] = field(default_factory=dict)
    """The stream that each channel is written to. It must be a `Queue`'s input: `valid` is raised
    only while `ready` is high, so `ready` must be a register."""
    origins: dict[str, Node | Memory] = field(default_factory=dict)
    """What each signal or submodule stands for, by its name: to trace a net to the source."""
    probes: Probes = field(default_factory=Probes)
    """Empty unless the core was built with monitors."""
