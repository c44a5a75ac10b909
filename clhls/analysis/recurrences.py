"""Which values of a loop feed back into themselves."""

from __future__ import annotations

from collections import Counter

from clhls.analysis.counted import constant_step
from clhls.ir.nodes import Loop, Node, walk


def recurrences(body: list[Node]) -> dict[Node, Node]:
    """Maps each value on a cycle to one node that stands for all those on cycles with it."""
    found: dict[Node, Node] = {}
    for loop in walk(body):
        if isinstance(loop, Loop):
            leaders = _components(_operands(loop))
            sizes = Counter(leaders.values())
            counters = [each for each in loop.carried if constant_step(each)]
            found |= {node: counter for counter in counters for node in (counter, counter.next)}
            found |= {node: leader for node, leader in leaders.items() if sizes[leader] > 1}
    return found


def _operands(loop: Loop) -> dict[Node, list[Node]]:
    """The loop's values that follow from a carried one which is not a counter.

    A result is taken to depend on what its loop starts from.
    """
    operands: dict[Node, list[Node]] = {c: c.args for c in loop.carried if not constant_step(c)}
    for node in loop.body:
        if isinstance(node, Loop):
            operands[node] = [*node.args, *(carried.init for carried in node.carried)]
            operands.update((result, [result.skipped, node]) for result in node.results)
        elif not operands.keys().isdisjoint(node.args):
            operands[node] = node.args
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
