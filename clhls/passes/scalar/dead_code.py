"""Removes what cannot affect the outside: operations, carried values, results, loops and stores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace

from clhls.ir.kernel import Kernel, bodies
from clhls.ir.kinds import is_endless
from clhls.ir.nodes import Atomic, Carried, Declare, Effect, Load, Loop, Node, Op, Store, walk
from clhls.ir.objects import Memory, Space


def dead_code(kernel: Kernel, outliving: Container[Memory] = ()) -> Kernel:
    """Keeps the live nodes themselves, in new loops, so it costs far less than a rewrite.

    A loop with no effect is taken to end, unless it plainly cannot. The stores to the memories
    that are `outliving` stay, though the kernel may never load from them.
    """
    return replace(kernel, body=_kept(kernel.body, _live_nodes(kernel.body, outliving)))


def drop_unused(kernel: Kernel, candidates: Iterable[Node]) -> None:
    """Takes out of a kernel that is being made, in place, the candidates that it does not need."""
    nodes, unused = list(walk(kernel.body)), set(candidates)
    # Only these use values that stand after them.
    unused.difference_update(x for n in nodes if isinstance(n, Loop | Carried) for x in n.args)
    for node in reversed(nodes):
        if node not in unused:
            unused.difference_update(node.args)
    for body in bodies(kernel):
        body[:] = [node for node in body if node not in unused]


def _live_nodes(body: list[Node], outliving: Container[Memory]) -> set[Node]:
    loops: dict[Node, Loop] = {}
    needed_by_reads: dict[Memory, list[Node]] = defaultdict(list)
    pending = []
    for node in [each for each in walk(body) if not isinstance(each, Op)]:
        if isinstance(node, Loop):
            loops.update(dict.fromkeys([*node.body, *node.results], node))
        if _is_visible(node) or (isinstance(node, Store) and node.memory in outliving):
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
        # An operation in a loop is only ever needed by an effect in it, or through a result.
        if not isinstance(node, Op):
            if node in loops:
                pending.append(loops[node])
            if isinstance(node, Load | Atomic):
                pending += needed_by_reads.pop(node.memory, [])
    return live


def _is_visible(node: Node) -> bool:
    match node:
        case Loop():
            return is_endless(node)
        case Load():
            return node.volatile and node.memory.space is Space.GLOBAL
        case Store() | Atomic():
            return node.memory.space in (Space.GLOBAL, Space.CACHED)
    return isinstance(node, Effect)


def _kept(body: list[Node], live: set[Node]) -> list[Node]:
    return [_swept(n, live) if isinstance(n, Loop) else n for n in body if n in live]


def _swept(loop: Loop, live: set[Node]) -> Loop:
    return replace(
        loop,
        args=list(loop.args),
        carried=[each for each in loop.carried if each in live],
        body=_kept(loop.body, live),
        results=[each for each in loop.results if each in live],
    )
