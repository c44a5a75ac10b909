"""The ways to read ahead in a loop, or in a nest that becomes one loop for the purpose."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Loop
from clhls.nests import runs, state_machine, strips, walks
from clhls.nests.model import Given, Model
from clhls.nests.nest import Nest
from clhls.nests.option import Option
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.nests.prices import Prices

_ROOMY = 0.5
"""A loop with deep windows may take this share of the budget."""


def may_gain(loop: Loop) -> bool:
    return walks.waits_for_loads(loop) if loops_in(loop.body) else runs.may_have_runs(loop)


def options(kernel: Kernel, prices: Prices, given: Given) -> Iterator[Option]:
    """For an outlined loop."""
    root = root_of(kernel)
    machine = root and state_machine.as_state_machine(Nest(kernel, root))
    if (root := root_of(flat := machine or kernel)) is None:
        return
    if not (found := runs.find_runs(nest := Nest(flat, root))):
        return
    written, beat_bytes = Model(kernel, prices, given), prices.memory.beat_bytes

    def option(*, is_deep: bool) -> Option | None:
        built = tidied(strips.in_strips(nest, found, beat_bytes, is_deep=is_deep))
        model = Model(built, prices, given)
        if machine:
            estimate = state_machine.estimate(written, model)
        else:
            estimate = strips.estimate(model, written.trips[root], found)
        words = partial(strips.describe, nest, found, beat_bytes)
        return Option(estimate, lambda: built, words, lanes=1) if estimate else None

    chosen = option(is_deep=True)
    if chosen and not prices.area(chosen.estimate.size).fits(prices.budget.scaled(_ROOMY)):
        chosen = option(is_deep=False)
    yield from [chosen] if chosen else []
