"""What the rewrites ask about an outlined loop."""

from __future__ import annotations

from functools import cached_property

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.counted import constant_step
from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    Carried,
    Check,
    Declare,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Role,
    Store,
    cone,
    walk,
)
from clhls.ir.objects import Memory


class Nest:
    def __init__(self, kernel: Kernel, root: Loop) -> None:
        self.kernel, self.root = kernel, root
        self.affine = Affine(kernel.body)
        self.inside = set(walk([root]))
        self.written = dict.fromkeys(
            node.memory for node in walk(root.body) if isinstance(node, Store | Declare)
        )

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.kernel.body, is_whole=False)

    @property
    def preamble(self) -> list[Node]:
        """What the kernel works out before the loop."""
        return self.kernel.body[: self.kernel.body.index(self.root)]

    def is_invariant(self, node: Node) -> bool:
        return node not in self.inside

    def is_parameter(self, leaf: Input) -> bool:
        """Whether the input stands for a value from round the loop, and is not the launch's."""
        return leaf.role is Role.VALUE and leaf.index >= len(self.kernel.arguments)

    def is_of_launch(self, test: Node) -> bool:
        """Whether arithmetic on the outline's inputs takes some of the launch's, and no other."""
        inputs = [node for node in cone([test]) if isinstance(node, Input)]
        return bool(inputs) and not any(map(self.is_parameter, inputs))

    def is_rectangular(self, loop: Loop) -> bool:
        """Whether every invocation that runs makes the same number of trips."""
        repeats = loop.repeats
        return repeats is not None and repeats.width <= 32 and self.is_invariant(repeats)

    def most_trips(self, loop: Loop) -> int:
        assert loop.repeats is not None
        return self.ranges.given(loop.repeats, loop).unsigned[1] + 1

    def step(self, carried: Carried) -> Polynomial | int | None:
        """What each iteration adds, if that is the same throughout the nest."""
        if (step := constant_step(carried)) is not None:
            return step
        loop = self.affine.nest(carried)[-1]
        stride = self.affine[carried].stride(loop)
        is_fixed = carried.width == 32 and self.affine.is_fixed(stride, 0)
        return stride if stride.terms and is_fixed else None

    def is_affine(self, value: Polynomial) -> bool:
        """Whether it is a sum of loops' numbers, each times something invariant."""
        return all(
            sum(isinstance(symbol, Loop) for symbol in monomial) <= 1
            and all(isinstance(symbol, Loop) or self.is_invariant(symbol) for symbol in monomial)
            for monomial in value.terms
        )

    def is_read_only(self, memory: Memory) -> bool:
        return memory not in self.written

    def may_repeat(self, node: Node) -> bool:
        """Whether the node gives the same, and does no harm, if it is run again later."""
        is_plain_load = isinstance(node, Load) and self.is_read_only(node.memory)
        return is_plain_load or isinstance(node, Op | Check)
