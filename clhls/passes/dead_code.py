"""Removes what cannot affect the outside: operations, carried values, results, loops and stores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Atomic, Declare, Effect, Load, Loop, Node, Store, walk
from clhls.ir.objects import Memory, Space
from clhls.ir.rewriter import Rewriter


def dead_code(kernel: Kernel) -> Kernel:
    """Leaves only live nodes. A loop with no effect is taken to end, unless it plainly cannot."""
    while True:
        live = _live_nodes(kernel.body)
        if all(node in live for node in walk(kernel.body)):
            return kernel
        kernel = _Sweeper(live).run(kernel)


def _live_nodes(body: list[Node]) -> set[Node]:
    loops = dict(_enclosing_loops(body))
    needed_by_reads: dict[Memory, list[Node]] = defaultdict(list)
    pending = []
    for node in walk(body):
        if _is_visible(node):
            pending.append(node)
        elif isinstance(node, Store | Atomic | Declare):
            needed_by_reads[node.memory].append(node)
    live = set()
    while pending:
        node = pending.pop()
        if node in live:
            continue
        live.add(node)
        pending += node.args
        if node in loops:
            pending.append(loops[node])
        if isinstance(node, Load | Atomic):
            pending += needed_by_reads.pop(node.memory, [])
    return live


def _enclosing_loops(body: list[Node]) -> Iterator[tuple[Node, Loop]]:
    for loop in walk(body):
        if isinstance(loop, Loop):
            yield from ((node, loop) for node in (*loop.carried, *loop.body, *loop.results))


def _is_visible(node: Node) -> bool:
    match node:
        case Loop():
            return node.again is TRUE and node.repeats is None
        case Load():
            return node.volatile and node.memory.space is Space.GLOBAL
        case Store() | Atomic():
            return node.memory.space is Space.GLOBAL
    return isinstance(node, Effect)


class _Sweeper(Rewriter):
    def __init__(self, live: set[Node]) -> None:
        super().__init__()
        self._live = live

    def node(self, node: Node) -> Node | None:
        return super().node(node) if node in self._live else None

    def loop(self, loop: Loop) -> None:
        if loop in self._live:
            carried = [each for each in loop.carried if each in self._live]
            results = [each for each in loop.results if each in self._live]
            super().loop(replace(loop, carried=carried, results=results))
