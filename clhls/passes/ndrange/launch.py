"""Turns what one work-item does into what a launch does.

Needs loops unrolled and channels resolved. Afterwards no barrier and no id is left: the work is in
loops whose origin is "groups" or "items".

Work-items that cannot tell each other apart are run only once. In lockstep they would load the
same values and store the same values, unless they use atomics, channels or `printf`.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace

from clhls.diagnostics import Diagnostics
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    ID_ROLES,
    Atomic,
    Barrier,
    ChannelAccess,
    Input,
    Loop,
    Node,
    Print,
    Role,
    walk,
)
from clhls.ir.objects import LoopHints
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.group import build_group
from clhls.passes.ndrange.ids import Shape, global_loop, groups_loop
from clhls.passes.ndrange.phases import cooperates, has_barrier
from clhls.passes.ndrange.simd import widen


def lower_ndrange(kernel: Kernel, diagnostics: Diagnostics, *, widely: bool = False) -> Kernel:
    """With `widely`, work-items whose atomics commute become plain loops, which can have lanes."""
    nodes = list(walk(kernel.body))
    ids = {a for node in nodes for a in node.args if isinstance(a, Input) and a.role in ID_ROLES}
    attributes = kernel.attributes
    launched = kernel.kind != "autorun"
    many_items = launched and attributes.max_work_dim > 0
    each_counts = many_items and any(_counts_each_item(node, kernel) for node in nodes)
    alike_above_x = not each_counts and all(leaf.index == 0 for leaf in ids)
    dimensions = 1 if alike_above_x else max(attributes.max_work_dim, 1)
    shape = Shape(attributes, dimensions, has_barrier(kernel.body))
    needs_groups = (
        (each_counts and not (widely and ids and _only_tallies(nodes)))
        or (launched and attributes.compute_units > 1)
        or any(leaf.role is not Role.GLOBAL_ID for leaf in ids)
        or (bool(ids) and cooperates(kernel.body))
    )
    if not needs_groups:
        counted = set(range(dimensions)) if each_counts else {leaf.index for leaf in ids}
        return _over_global_ids(widen(kernel), shape, counted)
    _warn_of_ignored_pragmas(nodes, diagnostics)
    return _over_groups(widen(kernel), shape)


def _counts_each_item(node: Node, kernel: Kernel) -> bool:
    # A task that uses channels is a stage of a stream, and may not be launched with many items.
    if isinstance(node, ChannelAccess):
        return kernel.kind == "ndrange"
    return isinstance(node, Atomic | Print)


def _only_tallies(nodes: list[Node]) -> bool:
    """Whether no work-item can tell, or show, in which order they run."""
    used = {arg for node in nodes for arg in node.args}
    kinds = {(x.memory, x.kind) for x in nodes if isinstance(x, Atomic)}
    return len(kinds) == len(dict(kinds)) and not any(
        isinstance(node, ChannelAccess | Print)
        or (isinstance(node, Atomic) and (node in used or node.kind in ("xchg", "cmpxchg")))
        for node in nodes
    )


class _WithoutBarriers(Rewriter):
    def node(self, node: Node) -> Node | None:
        return None if isinstance(node, Barrier) else super().node(node)


def _over_global_ids(kernel: Kernel, shape: Shape, dimensions: set[int]) -> Kernel:
    item = _WithoutBarriers()
    item.b.span = kernel.span
    item.new = shape.constants()
    with ExitStack() as loops:
        for dimension in sorted(dimensions, reverse=True):
            item.new |= loops.enter_context(global_loop(item.b, shape, dimension))
        item.body(kernel.body)
    return replace(kernel, body=item.b.body)


def _over_groups(kernel: Kernel, shape: Shape) -> Kernel:
    # A task's own loops are what is pipelined, so overlapping its repeats would only cost area.
    serial = kernel.kind == "task" and any(isinstance(node, Loop) for node in kernel.body)
    hints = LoopHints(origin="items", max_concurrency=1 if serial else None)
    b = Builder()
    b.span = kernel.span
    with groups_loop(b, shape, replace(hints, origin="groups")) as group:
        build_group(b, kernel, group, hints)
    return replace(kernel, body=b.body)


def _warn_of_ignored_pragmas(nodes: list[Node], diagnostics: Diagnostics) -> None:
    for loop in nodes:
        if isinstance(loop, Loop) and has_barrier(loop.body):
            for pragma, given in ("ii", loop.hints.ii), ("ivdep", loop.hints.ivdep):
                if given:
                    diagnostics.warn(
                        loop.span,
                        f"'#pragma {pragma}' is ignored because the loop has a barrier",
                        "it is the work-items that are pipelined, between one barrier and the next",
                    )
