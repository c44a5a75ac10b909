"""Which values differ between work-items that run in lockstep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass

from clhls.ir.nodes import Atomic, ChannelAccess, Input, Load, Loop, Node, Op, Role, cone, walk
from clhls.ir.objects import Space


@dataclass(eq=False, repr=False, kw_only=True)
class Vote(Node):
    """One bit, the same for all the work-items in lockstep: whether args[0] is 1 for any."""


def varying_nodes(
    body: Sequence[Node],
    sources: Iterable[Node],
    operands: Callable[[Node], Sequence[Node]] = lambda node: node.args,
) -> set[Node]:
    """The `sources`, all that is private to a work-item, and all that depends on either.

    A loop is in the set if work-items may disagree on whether or how often it runs. Its results
    then vary too, but its carried values need not: those who are still in it agree on them.
    """
    pending = list(sources)
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in walk(body):
        if _is_private(node):
            pending.append(node)
        if isinstance(node, Loop):
            users[node] += node.results
        if not isinstance(node, Vote):
            for operand in operands(node):
                users[operand].append(node)
    varying: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in varying:
            varying.add(node)
            pending += users[node]
    return varying


def follow_from_launch(values: Iterable[Node], but_for: Container[Role]) -> bool:
    """Whether they are operations on nothing but constants and inputs of the other roles."""
    sources = (node for node in cone(values) if not isinstance(node, Op))
    return not any(x.args or (isinstance(x, Input) and x.role in but_for) for x in sources)


def _is_private(node: Node) -> bool:
    if isinstance(node, Load):
        return node.memory.space is Space.PRIVATE
    return isinstance(node, Atomic | ChannelAccess)
