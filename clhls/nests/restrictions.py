"""What the optimiser must leave as the source has it."""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Check, Effect, Loop, Node, walk
from clhls.ir.objects import Handover, MemoryHints


def is_tuned(kernel: Kernel) -> bool:
    """Whether its attributes already say how wide the kernel is."""
    return kernel.attributes.simd > 1 or kernel.attributes.compute_units > 1


def is_left_alone(loop: Loop) -> bool:
    """Whether another kernel can see the order of its effects, or a pragma has settled it."""
    return any(_is_ordered(node) or _is_settled(node) for node in walk([loop]))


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
    if not isinstance(node, Loop):
        return False
    hints = node.hints
    asked = hints.ii, hints.max_concurrency, hints.max_interleaving, hints.speculated_iterations
    return hints.unrolled > 1 or any(each is not None for each in asked)
