"""What the planning of each body and loop starts from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from clhls.cost.queues import plan_queue
from clhls.ir.nodes import Effect, Leaf, Loop, Node
from clhls.plan.decisions import Decisions
from clhls.plan.design import Link, LoopPlan
from clhls.schedule.loops.control import Lowered
from clhls.schedule.pipeline.hazards import Hazard, Hazards
from clhls.schedule.pipeline.liveness import Liveness
from clhls.schedule.pipeline.modulo import Limits
from clhls.target import Target


@dataclass
class Facts:
    """About one kernel."""

    target: Target
    decisions: Decisions
    lowered: Lowered
    liveness: Liveness
    hazards: Hazards
    limits: Limits
    least_queues: bool
    depths: dict[Node, int] = field(default_factory=dict)
    """How many loops are round each value."""
    plans: dict[tuple[Loop, Setting], LoopPlan] = field(default_factory=dict)
    """Each way of planning a loop plans all those inside it, mostly as another way did."""
    streams: dict[tuple[Loop, bool, Setting], LoopPlan] = field(default_factory=dict)
    """By whether the loop is exclusive, and the setting of its body."""

    def __post_init__(self) -> None:
        self._measure(self.lowered.body, 0)

    def _measure(self, body: list[Node], depth: int) -> None:
        for node in body:
            self.depths[node] = depth
            if isinstance(node, Loop):
                self.depths.update(dict.fromkeys(node.results, depth))
                self.depths.update(dict.fromkeys(node.carried, depth + 1))
                self._measure(node.body, depth + 1)

    def link(self, real: Iterable[Node], sim_only: Iterable[Node], depth: int) -> Link:
        """A queue for the values, and for those of `sim_only` that are not among them."""
        values = dict.fromkeys(real)
        width = sum(value.width for value in values)
        queue = plan_queue(width, 1 if self.least_queues else depth, self.target)
        return Link(list(values), queue, [v for v in dict.fromkeys(sim_only) if v not in values])


@dataclass(frozen=True)
class Setting:
    """What the bodies round a loop, or round its body, have settled."""

    invariant_depth: int
    """Values that are made inside fewer loops than this are invariant: they need not travel."""
    exclusive: bool = True
    """Invocations come one at a time."""
    most_invocations: int | None = None
    in_order: frozenset[Effect] = frozenset()
    """Effects that must happen in the program's order, also between invocations."""
    hazards: tuple[Hazard, ...] = ()
    """Between invocations. The loop takes them on as if they were between its iterations."""

    def is_invariant(self, facts: Facts, value: Node) -> bool:
        return (
            isinstance(value, Leaf)
            or facts.depths.get(value, self.invariant_depth) < self.invariant_depth
        )

    def varying(self, facts: Facts, values: Iterable[Node]) -> list[Node]:
        return [value for value in dict.fromkeys(values) if not self.is_invariant(facts, value)]
