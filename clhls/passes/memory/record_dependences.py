"""Writes down what the scheduler must know about addresses, before later passes obscure them."""

from __future__ import annotations

from dataclasses import replace
from math import gcd

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.crowds import crowds
from clhls.analysis.dependence import dependences
from clhls.analysis.ordering import ordering_dependences
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    Carried,
    ChannelRead,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Op,
    Stride,
    walk,
)
from clhls.ir.objects import BUFFER_ALIGN_BYTES, Space
from clhls.ir.rewriter import Rewriter


def record_dependences(kernel: Kernel) -> Kernel:
    """Gives effects their sites, loops their labels, and accesses their strides and alignment.

    A later pass may split an effect. To add, merge or reorder any, it must mend the dependences.
    """
    kernel = Rewriter().run(kernel)
    affine = Affine(kernel.body)
    loaded: set[Node] = set()
    for number, node in enumerate(walk(kernel.body), 1):
        if _is_loaded(node, loaded):
            loaded.add(node)
        if isinstance(node, Effect):
            node.site = number
        if isinstance(node, Loop):
            node.hints = replace(node.hints, label=number)
        if isinstance(node, Access):
            offset = affine[node.offset]
            node.align_bytes = gcd(max(node.align_bytes, offset.alignment), BUFFER_ALIGN_BYTES)
            loops = reversed(affine.nest(node))
            node.strides = tuple(_stride(affine, offset, loop, loaded) for loop in loops)
    runs = list(crowds(kernel.body, affine))
    for access, site in [(each, run[0].site) for run in runs for each in run]:
        access.site = site
    found = [*dependences(kernel.body, runs), *ordering_dependences(kernel.body, affine.nest)]
    for load in (x for run in runs for x in run if isinstance(x, Load) and is_global(x)):
        load.volatile = True  # so its unit keeps no line, which each of the stores could outdate
    _keep_no_lines_after_fences(kernel.body)
    return replace(kernel, dependences=tuple(dict.fromkeys(found)))


def _keep_no_lines_after_fences(body: list[Node]) -> None:
    """After a fence, a load must see what others have written, not a line that its unit kept."""
    fenced = False
    for outermost in body:
        nodes = list(walk([outermost]))
        fenced |= any(isinstance(node, Fence) for node in nodes)
        for node in nodes if fenced else ():
            if isinstance(node, Access) and node.memory.space is Space.GLOBAL:
                node.volatile |= not node.memory.read_only


def _is_loaded(node: Node, loaded: set[Node]) -> bool:
    if isinstance(node, Op):
        return not loaded.isdisjoint(node.args)
    return isinstance(node.next if isinstance(node, Carried) else node, Access | ChannelRead)


def _stride(affine: Affine, offset: Polynomial, loop: Loop, loaded: set[Node]) -> Stride:
    values = [symbol for symbol in offset.symbols if not isinstance(symbol, Loop)]
    varying = [value for value in values if loop in affine.nest(value)]
    stride = offset.stride(loop).constant
    if stride is None or not loaded.isdisjoint(varying):
        return "scattered"
    return "unknown" if varying else stride
