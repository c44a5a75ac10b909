"""How many passes over its buffers a launch must make, before it pays to copy them on chip."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, floor, log2

from clhls.ir.nodes import Const, Input, Node, Op, cone
from clhls.nests.estimate import NOTHING
from clhls.nests.extents import Extent
from clhls.nests.outline import loops_in
from clhls.nests.search import Design

_MOST_PASSES = 1 << 30


@dataclass(frozen=True)
class BreakEven:
    """Either of two things repays the copies. Both are tested with no multiplier."""

    repeats: Node
    """The passes after the first."""
    passes: int
    """So many do at every size, by what each pass saves on each word."""
    shift: int
    """Each repeat does for `2 ** shift` bytes, by what it saves in starting and ending."""


def break_even(on_chip: Design, rival: Design, largest: Extent) -> BreakEven | None:
    """None unless the launch gives the count of passes apart from the size of its buffers.

    The model's saving in a pass is taken to be `fixed + share * copying`, and that line is drawn
    through the least and the greatest of the assumed sizes.
    """
    model = on_chip.choices.model
    times = {
        loop: (x.estimate if (x := on_chip.chosen.get(loop)) else model.as_written(loop)).time
        for loop in loops_in(model.kernel.body)
    }
    copying = sum((x.duration_cycles for loop, x in times.items() if loop.hints.task), NOTHING)
    own = (loop for loop in times if not loop.hints.task)
    main = max(own, key=lambda loop: times[loop].cycles[-1], default=None)
    if main is None or main.repeats is None or copying[-1] <= copying[0]:
        return None
    makers = cone([main.repeats])
    sizes = {x for x in cone(largest.end_bytes.symbols) if isinstance(x, Input)}
    if not (all(isinstance(x, Op | Const | Input) for x in makers) and sizes.isdisjoint(makers)):
        return None
    saved = rival.estimate.time.duration_cycles - on_chip.estimate.time.duration_cycles + copying
    saved = saved / model.trips[main]
    share = (saved[-1] - saved[0]) / (copying[-1] - copying[0])
    fixed = saved[0] - share * copying[0]
    repaid_bytes = fixed * model.values[-1].evaluate(largest.end_bytes) / copying[-1]
    passes = ceil(1 / max(share, 1 / _MOST_PASSES))
    return BreakEven(main.repeats, passes, min(floor(log2(max(repaid_bytes, 1))), 31))
