"""Gives channel calls in the loops of an NDRange kernel the order that Intel's compiler does.

There, every work-item of a group does iteration 0 before any does iteration 1. Barriers say just
that, to the emulator and the hardware alike, so this runs on the source, before they part.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import TRUE, Barrier, ChannelAccess, Loop, Node, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.phases import varying_in_group


def order_channel_loops(module: Module, diagnostics: Diagnostics) -> Module:
    return replace(module, kernels=tuple(_order(each, diagnostics) for each in module.kernels))


def _order(kernel: Kernel, diagnostics: Diagnostics) -> Kernel:
    loops = _channel_loops(kernel.body) if kernel.kind == "ndrange" else []
    if not loops:
        return kernel
    varying = varying_in_group(kernel.body)
    together = set()
    while loops:
        loop = loops.pop(0)
        if loop not in varying:
            together.add(loop)
            loops += _channel_loops(loop.body)
        elif loop.hints.unroll != "full" and any(each.blocking for each in _accesses(loop)):
            diagnostics.warn(
                loop.span,
                "work-items may differ in how often they run this loop, so each makes all its "
                "channel calls before the next makes any",
                "for the group to take the iterations in step, as with aoc, give the loop the "
                "same bounds in every work-item and put the condition on the call",
            )
    return _Barriers({loop for loop in together if loop.hints.unroll != "full"}).run(kernel)


def _accesses(loop: Loop) -> list[ChannelAccess]:
    return [node for node in walk(loop.body) if isinstance(node, ChannelAccess)]


def _channel_loops(body: list[Node]) -> list[Loop]:
    return [node for node in body if isinstance(node, Loop) and _accesses(node)]


class _Barriers(Rewriter):
    """Puts a barrier before each iteration of the loops, and one after the last."""

    def __init__(self, loops: set[Loop]) -> None:
        super().__init__()
        self._loops = loops

    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        self._wait(loop)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self._wait(loop)
        super().iteration(loop, copy)

    def _wait(self, loop: Loop) -> None:
        if loop in self._loops:
            self.b.append(Barrier(args=[TRUE], span=loop.span))
