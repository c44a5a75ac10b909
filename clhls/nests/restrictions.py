"""What the optimiser must leave as the source has it."""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import TRUE, Access, Check, Effect, Loop, Node, Store, walk
from clhls.ir.objects import Handover, MemoryHints


def is_tuned(kernel: Kernel) -> bool:
    """Whether its attributes already say how wide the kernel is."""
    return kernel.attributes.simd > 1 or kernel.attributes.compute_units > 1


def may_assume(kernel: Kernel) -> bool:
    """Whether it has launches, which can test what a rewrite needs, and may have a fallback."""
    return kernel.kind != "autorun" and not kernel.has_one_version


def left_alone(kernel: Kernel) -> set[Loop]:
    """The loops whose order another kernel can see, and those that the source has tuned.

    An array that a tuned loop uses is banked for that loop, so its other users count as tuned.
    """
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    tuned = {
        node.memory
        for loop in filter(_is_settled, loops)
        for node in walk(loop.body)
        if isinstance(node, Access) and is_on_chip(node)
    }

    def binds(node: Node) -> bool:
        is_tuned_array = isinstance(node, Access) and node.memory in tuned
        return is_tuned_array or _is_ordered(node) or _is_settled(node)

    return {loop for loop in loops if any(map(binds, walk([loop])))}


def is_repeatable(kernel: Kernel) -> bool:
    """Whether it has no effect but whole, ordinary accesses, and no pragma that tunes it."""
    nodes = list(walk(kernel.body))
    is_masked = any(isinstance(node, Store) and node.mask is not TRUE for node in nodes)
    return not (is_masked or any(_is_ordered(node) or _is_settled(node) for node in nodes))


def is_ordinary(access: Access) -> bool:
    return not (_is_ordered(access) or _is_settled(access))


def _is_ordered(node: Node) -> bool:
    if not isinstance(node, Effect):
        return False
    if isinstance(node, Access) and (node.volatile or node.atomic):
        return True
    return not isinstance(node, Access | Check | Loop) or node.handover != Handover()


def _is_settled(node: Node) -> bool:
    if isinstance(node, Access):
        memory = node.memory
        return bool(node.lsu or memory.reuse_distance) or memory.hints != MemoryHints()
    if not isinstance(node, Loop) or node.hints.task:
        return False
    hints = node.hints
    asked = hints.ii, hints.max_concurrency, hints.max_interleaving, hints.speculated_iterations
    return hints.unrolled > 1 or any(each is not None for each in asked)
