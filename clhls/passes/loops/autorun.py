"""Writes an autorun kernel's restart as a loop, so that its runs are pipelined like iterations."""

from __future__ import annotations

from dataclasses import replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Loop, Node
from clhls.ir.objects import LoopHints
from clhls.ir.rewriter import Rewriter


def repeat_autorun(kernel: Kernel) -> Kernel:
    """Afterwards an autorun kernel never returns."""
    if kernel.kind != "autorun" or any(map(_is_endless, kernel.body)):
        return kernel
    rewriter = Rewriter()
    rewriter.b.span = kernel.span
    with rewriter.b.loop(TRUE, LoopHints(origin="generated")):
        rewriter.body(kernel.body)
    return replace(kernel, body=rewriter.b.body)


def _is_endless(node: Node) -> bool:
    return isinstance(node, Loop) and node.args == [TRUE, TRUE]
