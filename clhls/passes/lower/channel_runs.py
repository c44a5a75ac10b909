"""Finds the calls on a channel that come together, with nothing between that a kernel waits for."""

from __future__ import annotations

from collections.abc import Callable

from clhls.analysis.ordering import hands_over
from clhls.ir.nodes import Access, ChannelAccess, ChannelWrite, Check, Effect, Node

Run = list[ChannelAccess]


def runs_in(body: list[Node], may_join: Callable[[Run, ChannelAccess], bool]) -> list[Run]:
    """All the body's channel calls. Those that block, on one end of a channel, may be together."""
    runs: list[Run] = []
    is_open = False
    for node in (each for each in body if isinstance(each, Effect)):
        if isinstance(node, ChannelAccess):
            if not (is_open and _are_alike(runs[-1][0], node) and may_join(runs[-1], node)):
                runs.append([])
            runs[-1].append(node)
            is_open = node.blocking
        elif is_open and not isinstance(node, Check):
            is_open = _may_pass(runs[-1][0], node)
    return runs


def _are_alike(a: ChannelAccess, b: ChannelAccess) -> bool:
    alike = type(a) is type(b) and b.blocking and a.handover == b.handover
    return alike and (a.channel, a.index) == (b.channel, b.index)


def _may_pass(call: ChannelAccess, node: Effect) -> bool:
    """Whether a write may move down past the effect, or a read up."""
    if not isinstance(node, Access) or node.volatile or node.atomic or hands_over(node):
        return False
    order = call.handover
    if isinstance(call, ChannelWrite):
        return node.memory.argument not in (*order.later_loads, *order.later_stores)
    return node.memory.argument not in (*order.earlier_loads, *order.earlier_stores)
