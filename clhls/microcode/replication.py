"""Takes a kernel's lanes and compute units away, since they only lengthen its microcode."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.trips import Trips, typical_size
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import ChannelAccess, Loop, Node, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.memory.versions import roll_up


def unreplicated(source: Kernel) -> list[Kernel]:
    """The forms of a source kernel that may be shorter.

    One has its loops rolled too, which may lose a shift register. There are none if it has
    channels, since their widths may depend on its lanes.
    """
    nodes, attributes = list(walk(source.body)), source.attributes
    unrolls = any(isinstance(node, Loop) and node.hints.unroll for node in nodes)
    is_replicated = unrolls or attributes.simd > 1 or attributes.compute_units > 1
    is_alone = source.kind != "autorun" and not any(isinstance(x, ChannelAccess) for x in nodes)
    single = replace(source, attributes=replace(attributes, compute_units=1, simd=1))
    return [single, *[roll_up(single)] * unrolls] if is_replicated and is_alone else []


def for_as_many_items(new: Kernel, given: Kernel) -> Kernel:
    """Guesses the same launch for both, so that their times can be compared.

    One compute unit may need no loop over work-groups, and would be taken to have less to do.
    """
    if given.attributes.compute_units == 1:
        return new
    new = Rewriter().run(new)
    theirs, own = (Trips(each.body, typical_size(each.body)) for each in (given, new))
    factor = _items(given.body, theirs) * given.attributes.simd / _items(new.body, own)
    for loop in new.body:
        if isinstance(loop, Loop) and loop.hints.counts_work_items:
            loop.hints = replace(loop.hints, likely_trips=round(own[loop] * factor))
    return new


def _items(body: list[Node], trips: Trips) -> float:
    loops = (x for x in body if isinstance(x, Loop) and x.hints.counts_work_items)
    return max((trips[each] * _items(each.body, trips) for each in loops), default=1)
