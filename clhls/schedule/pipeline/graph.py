"""The nodes of one body, and what each needs from the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clhls.ir.nodes import Carried, Loop, Node, Op
from clhls.plan.decisions import IIBudget
from clhls.plan.design import Feedback
from clhls.schedule.pipeline.hazards import Hazard


@dataclass(frozen=True)
class Edge:
    """A hazard, between the nodes of the body that hold its two effects."""

    source: Node
    sink: Node
    hazard: Hazard

    @property
    def is_direct(self) -> bool:
        """Whether neither effect is inside an inner loop."""
        return self.source is self.hazard.source and self.sink is self.hazard.sink


@dataclass
class Graph:
    """Simulation-only nodes are not in `nodes`: they are placed afterwards, by their operands."""

    single: bool
    nodes: list[Node]
    """In program order, with a stream's carried values first and their feedbacks last."""
    sim_only: list[Node]
    operands: dict[Node, list[Node]]
    """The values that each node reads, but for the invariant ones."""
    edges: list[Edge]
    outputs: list[Node] = field(default_factory=list)
    """Values that the controller takes at the end of the body."""
    urgent: list[Node] = field(default_factory=list)
    """Values that the controller wants as early as can be."""
    sim_only_operands: dict[Node, list[Node]] = field(default_factory=dict)
    """What only the simulation-only nodes of an inner loop read."""
    sim_only_outputs: list[Node] = field(default_factory=list)
    exit_stalls: bool = False
    """Whether the controller can refuse a token at the end of the body."""
    sequenced: list[Node] = field(default_factory=list)
    """Stores that share a RAM's port, in the last stage, only when several are enabled."""
    budget: IIBudget = field(default_factory=IIBudget)
    may_share: bool = True
    """Whether its operators may serve other bodies too."""
    loops_in_turn: bool = False
    """Whether each inner loop waits for the one before, even if it does not depend on it."""

    def __post_init__(self) -> None:
        self.producer: dict[Node, Node] = {node: node for node in [*self.nodes, *self.sim_only]}
        """The node that makes each value: itself, or for a result, its loop."""
        self._sim_only = set(self.sim_only)
        for loop in self.nodes:
            if isinstance(loop, Loop):
                self.producer.update(dict.fromkeys(loop.results, loop))
        self.feedbacks: dict[Node, Feedback] = {
            slot: node
            for node in self.producer
            if isinstance(node, Feedback)
            for slot in node.slots
        }
        self.users: dict[Node, list[Node]] = {}
        for node in self.nodes:
            for value in self.operands[node]:
                self.users.setdefault(value, []).append(node)

    def sources(self, node: Node) -> Iterator[Node]:
        """The nodes of this body that must be placed before it, hazards aside."""
        yield from (self.producer[v] for v in self.operands[node] if v in self.producer)
        if isinstance(node, Feedback):
            yield from node.slots
        pending, seen = list(self.sim_only_operands.get(node, ())), set()
        while pending:
            source = self.producer.get(pending.pop())
            if source is not None and source not in seen:
                seen.add(source)
                if source in self._sim_only:
                    pending += self.operands[source] + self.feedbacks.get(source, source).args
                else:
                    yield source

    def floating(self, groups: Iterable[Sequence[Node]]) -> set[Node]:
        """The nodes that depend on nothing but invariant values and counters of their own.

        They cost nothing to compute late. `groups` are the recurrences, sources first.
        """
        found: set[Node] = set()
        for group in groups:
            movable = all(map(is_movable, group))
            if movable and all(self._is_private(v, group, found) for v in self.inputs_of(group)):
                found.update(group)
        return found

    def inputs_of(self, group: Sequence[Node]) -> list[Node]:
        members = set(group)
        values = (value for node in group for value in self.operands[node])
        return [value for value in dict.fromkeys(values) if value not in members]

    def is_worth_delaying(
        self, group: Sequence[Node], floating: set[Node], places: Mapping[Node, int], place: int
    ) -> bool:
        """Whether carrying the group's operands to `place` takes no more bits than its values.

        A user that is not in `places` comes after all that are.
        """

        def goes_there_anyway(value: Node) -> bool:
            users = self.users[value]
            return value in self.outputs or any(places.get(user, place) >= place for user in users)

        members = set(group)
        saved = sum(
            node.width
            for node in group
            if node in self.outputs or not members.issuperset(self.users.get(node, ()))
        )
        spent = sum(
            value.width
            for value in self.inputs_of(group)
            if not goes_there_anyway(value) and not self._is_private(value, group, floating)
        )
        return spent <= saved

    def _is_private(self, value: Node, group: Sequence[Node], floating: set[Node]) -> bool:
        """Whether the value floats, and would follow the group."""
        if value not in floating or value in self.urgent:
            return False
        own = self.feedbacks.get(value)
        return all(
            user in group or isinstance(user, Feedback) or (own and user in own.args)
            for user in self.users[value]
        )


def is_movable(node: Node) -> bool:
    return isinstance(node, Op | Carried | Feedback)
