"""The places in memory that a pass may hold in a value for a while."""

from __future__ import annotations

from collections.abc import Sequence

from clhls.analysis.affine import Polynomial
from clhls.analysis.ordering import exposes, hands_over, publishes
from clhls.ir.kinds import is_endless
from clhls.ir.nodes import TRUE, Access, Declare, Load, Node, Store
from clhls.ir.objects import Memory

Place = tuple[Memory, Polynomial, int]
"""A memory, an offset and a size in bytes."""


def place_of(access: Access, offset: Polynomial) -> Place:
    return access.memory, offset, access.size_bytes


def is_plain(node: Node) -> bool:
    """Whether it loads or stores a whole value, and nobody else can tell when, or how often."""
    if not isinstance(node, Load | Store) or (isinstance(node, Store) and node.mask is not TRUE):
        return False
    return not (node.volatile or node.atomic or node.handover.flag or hands_over(node))


def are_whole_words(accesses: Sequence[Access]) -> bool:
    """Whether they are plain, of one size, and so aligned that any two are one word or apart."""
    size_bytes = accesses[0].size_bytes
    return all(is_plain(x) and size_bytes == x.size_bytes <= x.align_bytes for x in accesses)


def is_boundary(node: Node) -> bool:
    """Whether `ends_holding` can be true of the node."""
    return hands_over(node) or isinstance(node, Declare) or is_endless(node)


def ends_holding(node: Node, memory: Memory) -> bool:
    """Whether the memory must be up to date at the node, or may be different after it."""
    if isinstance(node, Declare):
        return node.memory is memory
    return is_endless(node) or exposes(node, memory) or publishes(node, memory)
