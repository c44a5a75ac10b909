"""Sorts nodes by how hardware has to treat them."""

from __future__ import annotations

from clhls.ir.nodes import TRUE, Access, ChannelRead, ChannelWrite, Loop, Node, Store
from clhls.ir.objects import Space


def is_global(node: Node) -> bool:
    return isinstance(node, Access) and node.memory.space is Space.GLOBAL


def is_on_chip(node: Node) -> bool:
    return isinstance(node, Access) and node.memory.space is not Space.GLOBAL


def is_cached(node: Node) -> bool:
    """Such an access counts as on chip, but may stall its pipeline."""
    return isinstance(node, Access) and node.memory.space is Space.CACHED


def has_variable_latency(node: Node) -> bool:
    """Whether the node answers in its own time, between two clusters."""
    return isinstance(node, Loop) or (is_global(node) and not isinstance(node, Store))


def waits_to_read(node: Node) -> bool:
    return isinstance(node, ChannelRead) and node.blocking


def waits_to_write(node: Node) -> bool:
    return isinstance(node, ChannelWrite) and node.blocking


def is_endless(node: Node) -> bool:
    """Whether it is a loop that nothing ends, once it has started."""
    return isinstance(node, Loop) and node.again is TRUE and node.repeats is None
