"""Copies IR through a builder. A pass overrides the copying of the nodes that it changes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, Effect, Leaf, Loop, Node, Op, undef


class Rewriter:
    """`new` maps each old node that has been copied to its value in the copy."""

    def __init__(self, builder: Builder | None = None) -> None:
        self.b = builder or Builder()
        self.new: dict[Node, Node] = {}

    def run(self, kernel: Kernel) -> Kernel:
        self.body(kernel.body)
        return replace(kernel, body=self.b.body)

    def value(self, node: Node) -> Node:
        return self.new.get(node, node) if isinstance(node, Leaf) else self.new[node]

    def args(self, node: Node) -> list[Node]:
        return [*map(self.value, node.args)]

    def body(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.b.span = node.span
            if isinstance(node, Loop):
                self.loop(node)
            elif (copy := self.node(node)) is not None:
                self.bind(node, copy)

    def bind(self, node: Node, copy: Node) -> None:
        self.new[node] = copy
        if not copy.name and not isinstance(copy, Leaf):
            copy.name = node.name

    def node(self, node: Node) -> Node | None:
        """Copies any node of a body but a loop, and gives its value."""
        return self.copy(node, self.args(node))

    def copy(self, node: Node, args: list[Node]) -> Node | None:
        """Builds the like of `node` on other operands. An effect that never runs is dropped."""
        if isinstance(node, Op):
            return self.b.like(node, args)
        if isinstance(node, Effect) and args[0] is FALSE:
            return undef(node.width) if node.width else None
        return self.b.append(node.with_args(args))

    def loop(self, loop: Loop) -> None:
        """Copies a loop, and binds its results."""
        pred = self.value(loop.pred)
        if pred is FALSE:
            self.new.update({result: self.value(result.skipped) for result in loop.results})
            return
        repeats = loop.repeats and self.value(loop.repeats)
        with self.b.loop(pred, loop.hints, repeats) as copy:
            self.iteration(loop, copy)
        for result in loop.results:
            value, skipped = self.args(result)
            self.new[result] = self.b.result(copy, value, skipped, result.name)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        """Fills the open loop `copy`: its carried values, its body and its `again`."""
        pairs = [(old, self.b.carried(self.value(old.init), old.name)) for old in loop.carried]
        for old, new in pairs:
            new.span = old.span
            self.new[old] = new
        self.body(loop.body)
        for old, new in pairs:
            new.next = self.value(old.next)
        copy.again = self.value(loop.again)
