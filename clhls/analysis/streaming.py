"""Recognises a kernel that reads each word once, in order, as a vector add does."""

from __future__ import annotations

from clhls.analysis.affine import Affine
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Load, Loop, walk


def only_streams(kernel: Kernel) -> bool:
    """No loop has a loop in it, and each buffer has one load, which steps through it.

    Such a kernel has no data to keep on chip and no inner loop to unroll, so only lanes can
    make it faster.
    """
    nodes, affine = list(walk(kernel.body)), Affine(kernel.body)
    loads = [node for node in nodes if isinstance(node, Load)]

    def steps(load: Load, loop: Loop) -> bool:
        stride = affine.stride(affine[load.offset], loop)
        return stride is not None and abs(stride.constant or 0) >= load.size_bytes

    return (
        not any(affine.nest(node) for node in nodes if isinstance(node, Loop))
        and len({load.memory for load in loads}) == len(loads)
        and all(is_global(load) and not load.memory.declared_bytes for load in loads)
        and all(steps(load, loop) for load in loads for loop in affine.nest(load))
    )
