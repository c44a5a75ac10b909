"""An innermost loop can stay a pipeline of its own, which the program calls through a port."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from clhls.ir.builder import Builder
from clhls.ir.nodes import Check, Declare, Leaf, Load, Loop, Node, Op, Store, undef, walk
from clhls.ir.objects import Handover
from clhls.ir.rewriter import Rewriter

_MOST_NODES = 400
"""A longer loop would not fit beside a datapath, and is not worth the time to price."""


def loop_key(loop: Loop) -> Hashable:
    """It lasts through a copy of the kernel."""
    return loop.span, loop.hints.label


def can_stay(loop: Loop) -> bool:
    """Whether it only computes, and makes accesses that no other kernel waits for."""
    return len(loop.body) <= _MOST_NODES and all(
        isinstance(node, Op | Check | Declare)
        or (isinstance(node, Load | Store) and node.handover == Handover())
        for node in loop.body
    )


def staying(bodies: Sequence[list[Node]], keys: Container[Hashable]) -> Iterator[Loop]:
    loops = (node for body in bodies for node in walk(body) if isinstance(node, Loop))
    return (each for each in loops if loop_key(each) in keys and can_stay(each))


@dataclass(eq=False, repr=False, kw_only=True)
class LoopCall(Node):
    """Its operands are what the loop takes from outside, and its value is all the results."""

    loop: Loop

    @staticmethod
    def of(loop: Loop) -> LoopCall:
        inside = {*loop.carried, *loop.body}
        used = [*loop.args[1:], *(x for node in (*loop.carried, *loop.body) for x in node.args)]
        used += (each.value for each in loop.results)
        args = [x for x in dict.fromkeys(used) if x not in inside and not isinstance(x, Leaf)]
        width = sum(each.width for each in loop.results)
        return LoopCall(loop=loop, args=args, width=width, span=loop.span)

    def build(self, b: Builder, pred: Node, args: Sequence[Node], share: float) -> Node:
        """It has that `share` of the traps."""
        loop, copier = self.loop, Rewriter(b)
        copier.new.update(zip(self.args, args, strict=True))
        hints = replace(loop.hints, max_concurrency=None, likely_share=share)
        with b.loop(pred, hints, loop.repeats and copier.value(loop.repeats)) as copy:
            copier.iteration(loop, copy)
        results = [b.result(copy, copier.value(x.value), undef(x.width)) for x in loop.results]
        return b.concat(*results) if results else copy
