"""Which values of a loop feed back into themselves."""

from __future__ import annotations

from collections import Counter

from clhls.analysis.counted import varying
from clhls.ir.nodes import Loop, Node, walk


def recurrences(body: list[Node]) -> dict[Node, Node]:
    """Maps each value on a cycle to one node that stands for all those on cycles with it."""
    found: dict[Node, Node] = {}
    for loop in walk(body):
        if isinstance(loop, Loop):
            leaders = _components(_operands(loop))
            sizes = Counter(leaders.values())
            found |= {node: leader for node, leader in leaders.items() if sizes[leader] > 1}
    return found


def _operands(loop: Loop) -> dict[Node, list[Node]]:
    """The loop's own values. A result is taken to depend on what its loop starts from."""
    inside = varying(loop)
    operands = {node: node.args for node in inside}
    for inner in loop.body:
        if isinstance(inner, Loop):
            operands[inner] = [*inner.args, *(carried.init for carried in inner.carried)]
            operands |= {result: [result.skipped, inner] for result in inner.results}
    return {node: [arg for arg in args if arg in operands] for node, args in operands.items()}


def _components(edges: dict[Node, list[Node]]) -> dict[Node, Node]:
    """Kosaraju's strongly connected components."""
    finished: list[Node] = []
    seen: set[Node] = set()
    pending = [(node, False) for node in edges]
    while pending:
        node, done = pending.pop()
        if done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((other, False) for other in edges[node])]
    backward: dict[Node, list[Node]] = {node: [] for node in edges}
    for node, others in edges.items():
        for other in others:
            backward[other].append(node)
    leaders: dict[Node, Node] = {}
    for leader in reversed(finished):
        reached = [leader]
        while reached:
            if (node := reached.pop()) not in leaders:
                leaders[node] = leader
                reached += backward[node]
    return leaders
