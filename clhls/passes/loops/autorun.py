"""Writes an autorun kernel's restart as a loop, so that its runs are pipelined like iterations."""

from __future__ import annotations

from dataclasses import replace

from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_endless
from clhls.ir.nodes import TRUE, Node
from clhls.ir.objects import LoopHints
from clhls.ir.rewriter import Rewriter


def repeat_autorun(kernel: Kernel) -> Kernel:
    """Afterwards an autorun kernel never returns."""
    if kernel.kind != "autorun" or any(map(_never_returns, kernel.body)):
        return kernel
    rewriter = Rewriter()
    rewriter.b.span = kernel.span
    with rewriter.b.loop(TRUE, LoopHints(origin="generated")):
        rewriter.body(kernel.body)
    return replace(kernel, body=rewriter.b.body)


def _never_returns(node: Node) -> bool:
    return is_endless(node) and node.args[0] is TRUE
