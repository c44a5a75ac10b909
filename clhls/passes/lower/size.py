"""Refuses a program that would be too large once its operators are circuits, before they are."""

from __future__ import annotations

from collections import Counter

from clhls.arith.operators import is_costly
from clhls.diagnostics import error
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import TRUE, Node, Op, Print, Role, launch_input, walk
from clhls.passes.lower.expand import expand_math, expand_operators
from clhls.target import Target

MOST_GATES = 1_000_000
"""Adders, multiplexers, slices and the like: some twenty times what the largest ECP5 holds."""
_LARGEST_CIRCUIT = 50_000


def check_size(module: Module, target: Target) -> Module:
    """Builds one circuit of each kind. An integer operation with a constant counts as one gate."""
    total = 0
    for kernel in module.kernels:
        lanes = kernel.attributes.simd
        nodes = list(walk(kernel.body))
        ops = [node for node in nodes if isinstance(node, Op) and is_costly(node)]
        total += lanes * len(nodes)
        kinds = {_kind(op): op for op in ops}
        if total + lanes * len(ops) * _LARGEST_CIRCUIT > MOST_GATES:
            counts = Counter(map(_kind, ops))
            total += lanes * sum(n * _gates(kinds[kind], target) for kind, n in counts.items())
        if total > MOST_GATES:
            raise error(
                kernel.span,
                f"with its operators built, the program would have about {total:,} operations, "
                f"past the limit of {MOST_GATES:,}",
                "unroll less, or ask for fewer SIMD lanes",
            )
    return module


def _kind(op: Op) -> object:
    return op.code, op.width, op.attr, *(arg.width for arg in op.args)


def _gates(op: Op, target: Target) -> int:
    args: list[Node] = [launch_input(Role.VALUE, k, arg.width) for k, arg in enumerate(op.args)]
    alone = Op(code=op.code, width=op.width, args=args, attr=op.attr, span=op.span)
    kernel = Kernel("", "task", (), [alone, Print(args=[TRUE, alone], format="%d")])
    return len(expand_operators(expand_math(kernel), target).body)
