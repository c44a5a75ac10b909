"""Lets a circuit that repeats one step be a loop, which is far smaller but takes a cycle a step."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from clhls.arith.bits import Bits
from clhls.ir.builder import Builder
from clhls.ir.nodes import TRUE, const, undef
from clhls.ir.objects import LoopHints

_FEWEST_STEPS = 6
"""With fewer, the loop's registers cost what it saves."""
ALL_STEPS = 1 << 16
"""More than any circuit has."""


class IterativeBuilder(Builder):
    """Circuits that are built on one of these iterate where they can."""

    most_steps = ALL_STEPS
    """Of one loop. More are shared out among a chain of loops, which can all be busy at once."""


def iterates(operand: Bits, steps: int) -> bool:
    return isinstance(operand.b, IterativeBuilder) and steps >= _FEWEST_STEPS


def sections(operand: Bits, steps: int) -> list[range]:
    """The steps of each loop in the chain."""
    assert isinstance(operand.b, IterativeBuilder)
    count = -(-steps // operand.b.most_steps)
    return [range(k * steps // count, (k + 1) * steps // count) for k in range(count)]


def repeat(steps: int, step: Callable[..., Sequence[Bits]], *state: Bits) -> list[Bits]:
    """The state after so many steps. Each part keeps its width."""
    b = state[0].b
    # The loop goes round once more, so that its results are its registers.
    with b.loop(TRUE, LoopHints(origin="generated"), const(steps.bit_length(), steps)) as loop:
        carried = [b.carried(part.node) for part in state]
        following = step(*(Bits(b, each) for each in carried))
        for each, value in zip(carried, following, strict=True):
            each.next = value.resized(each.width).node
    return [Bits(b, b.result(loop, each, undef(each.width))) for each in carried]
