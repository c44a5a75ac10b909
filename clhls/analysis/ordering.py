"""The order that effects keep because other kernels can see them, whatever their addresses.

`mark_handovers` has said which effects pass buffers between kernels. A pass that moves, merges,
forwards or drops a global access asks `exposes` and `publishes` of each effect that it crosses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    Atomic,
    Barrier,
    ChannelAccess,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Store,
    walk,
)
from clhls.ir.objects import Dependence, Memory, Space


def exposes(node: Node, memory: Memory) -> bool:
    """Whether, after the node, the memory may show what another work-item or kernel wrote."""
    if isinstance(node, Barrier):
        return memory.space in (Space.GLOBAL, Space.LOCAL)
    if memory.space is not Space.GLOBAL or not isinstance(node, Effect):
        return False
    return isinstance(node, Fence) or memory.argument in node.handover.later_loads


def publishes(node: Node, memory: Memory) -> bool:
    """Whether the node lets another work-item or kernel use what was stored before it."""
    if isinstance(node, Barrier):
        return memory.space in (Space.GLOBAL, Space.LOCAL)
    if memory.space is not Space.GLOBAL or not isinstance(node, Effect):
        return False
    return isinstance(node, Fence) or memory.argument in node.handover.earlier_stores


def hands_over(node: Node) -> bool:
    """Whether the node orders any plain access to global memory."""
    return isinstance(node, Barrier | Fence) or (
        isinstance(node, Effect) and node.handover.orders_buffers
    )


def ordered(first: Node, second: Node) -> bool:
    """Whether `first` must be complete before `second`, which follows it in the same iteration."""
    if not (isinstance(first, Effect) and isinstance(second, Effect)):
        return False
    if _guards(first, second):
        return True
    if first.handover.flag or second.handover.flag:
        return all(_is_shared(each) or isinstance(each, ChannelAccess) for each in (first, second))
    return all(_is_shared(each) and not isinstance(each, Atomic) for each in (first, second))


def ordered_across(first: Effect, second: Effect) -> bool:
    """The same for a `second` in a later iteration of a loop.

    Volatile streams overlap from one iteration to the next, unless one of them is a flag.
    """
    if _guards(first, second):
        return True
    waits, signals = (
        first.handover.flag and not isinstance(first, Store),
        second.handover.flag and not isinstance(second, Load),
    )
    both = first.handover.flag and second.handover.flag
    return (waits or signals or both) and _is_shared(first) and _is_shared(second)


def ordering_dependences(
    body: list[Node], nest: Callable[[Node], tuple[Loop, ...]]
) -> Iterator[Dependence]:
    """For a kernel whose effects have sites and whose loops have labels."""
    effects = [node for node in walk(body) if is_global(node) or isinstance(node, ChannelAccess)]
    marked = [k for k, each in enumerate(effects) if _is_shared(each) or hands_over(each)]
    for k, a in enumerate(effects):
        is_marked = _is_shared(a) or hands_over(a)
        for b in effects[k:] if is_marked else (effects[j] for j in marked if j > k):
            assert isinstance(a, Effect) and isinstance(b, Effect)
            if a is not b and ordered(a, b):
                yield Dependence(a.site, b.site)
            for source, sink in dict.fromkeys([(a, b), (b, a)]):
                if ordered_across(source, sink):
                    for loop in nest(a):
                        if loop in nest(b) and not loop.hints.counts_work_items:
                            yield Dependence(source.site, sink.site, loop.hints.label, 1)


def _is_shared(node: Node) -> bool:
    """Whether it is a volatile or atomic access to global memory, or serves as a flag there."""
    if not (isinstance(node, Access) and is_global(node)):
        return False
    return node.volatile or node.atomic or node.handover.flag


def _guards(first: Effect, second: Effect) -> bool:
    """Whether `first` takes the buffer that `second` uses, or `second` gives away `first`'s."""
    taken, given = first.handover, second.handover
    return _uses(second, taken.later_loads, taken.later_stores) or _uses(
        first, given.earlier_loads, given.earlier_stores
    )


def _uses(effect: Effect, loads: tuple[int, ...], stores: tuple[int, ...]) -> bool:
    if not (isinstance(effect, Access) and is_global(effect)):
        return False
    return effect.memory.argument in (loads if isinstance(effect, Load) else stores)
