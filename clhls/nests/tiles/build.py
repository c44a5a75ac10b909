"""Rewrites a band as loops over tiles, each of which goes through the stages in turn."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from clhls.cost.trips import Trips
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Carried, Loop, Node
from clhls.nests.buffers import Buffer
from clhls.nests.counters import Position, positions
from clhls.nests.prices import Prices
from clhls.nests.tiles.stages import Segment, Sweep
from clhls.nests.tiles.staging import Place
from clhls.nests.tiles.sweep import build_sweep
from clhls.nests.tiles.tile import TileContext
from clhls.nests.tiles.tiling import Layout


def build_tiles(layout: Layout, prices: Prices, trips: Trips) -> Kernel:
    context, stages = TileContext(layout, prices, trips), layout.stages
    context.note_whole_loops()
    if layout.tiling.overlaps:
        _allocate_states(context)
    repeats = [context.repeats(loop) for loop in layout.loops]
    with context.over_tiles(layout.loops, stages.all, context.entry, repeats):
        _allocate_points(context)
        for segment, sweep in zip(stages.segments, [*stages.sweeps, None], strict=True):
            is_wanted = _build_segment(context, segment, sweep) if segment.roots else TRUE
            if sweep:
                build_sweep(context, sweep, is_wanted)
    return replace(stages.nest.kernel, body=context.b.body, assumptions=stages.assumptions)


def _allocate_states(context: TileContext) -> None:
    """Only one tile is in a sweep at a time, so these live outside the loops over tiles."""
    layout = context.layout
    for sweep in filter(layout.keeps_state, context.stages.sweeps):
        for each in sweep.accumulators:
            shape = layout.points(each.carried.width, copies=1)
            context.states[each] = context.allocate(_name(each.carried), each.carried, shape)


def _allocate_points(context: TileContext) -> None:
    """Where tiles do not overlap, an accumulator has one buffer from its init to its result."""
    layout, stages = context.layout, context.stages

    def allocate(node: Node, suffix: str = "") -> Buffer:
        return context.allocate(_name(node) + suffix, node, layout.points(node.width))

    context.crossing = {node: allocate(node) for node in stages.crossing}
    for sweep in stages.sweeps:
        for each in sweep.accumulators:
            is_stored, value = each in sweep.stored_inits, each.carried.next
            if layout.tiling.overlaps:
                context.inits |= {each: allocate(each.carried, " first")} if is_stored else {}
            elif is_stored or layout.keeps_state(sweep):
                context.inits[each] = context.states[each] = allocate(each.carried)
                context.finals.setdefault(value, context.states[each])
        for result, value in sweep.finals.items():
            if value not in context.finals:
                context.finals[value] = allocate(result, " last")


def _name(node: Node) -> str:
    return node.name or "value"


def _build_segment(context: TileContext, segment: Segment, sweep: Sweep | None) -> Node:
    """Gives whether any point meets those conditions of the next sweep that differ by point."""
    b, layout, stages = context.b, context.layout, context.stages
    context.stage([segment], len(layout.loops), context.entry)
    conditions = sweep.conditions if sweep else []
    conditions = [each for each in conditions if not context.nest.is_invariant(each[0])]
    depth, entry = b.depth, context.entry
    at: dict[Loop, Position] = {}
    opened: list[tuple[ExitStack, Loop | None, Carried | None]] = []
    is_wanted: Node = FALSE
    for loop in layout.tileable.orders[segment]:
        b.span, stack = loop.span, ExitStack()
        pred, last = entry if b.depth == depth else TRUE, context.tiles[loop].last
        hints = replace(context.hints(loop, "points"), likely_trips=context.likely_extent(loop))
        places = positions(b, pred, hints, last, layout.lanes[loop])
        at[loop] = stack.enter_context(places)
        found = b.carried(is_wanted, "any point") if at[loop].loop else None
        opened.append((stack, at[loop].loop, found))
        is_wanted = found or is_wanted

    place = Place({loop: at[loop].count for loop in layout.loops})
    lane = [at[loop].lane for loop in layout.loops]
    index = context.point_index([at[loop].group for loop in layout.loops])
    copier, read = context.copier(place), partial(Buffer.read_any, lane=lane, index=index)
    for node in segment.nodes:
        context.build(segment, node, copier, place, read)
    for node, home in stages.crossing.items():
        if home is segment:
            context.crossing[node].write_any(lane, index, copier.value(node))
    for each in sweep.stored_inits if sweep else []:
        context.inits[each].write_any(lane, index, copier.value(each.init))

    is_wanted = b.or_(is_wanted, copier.all_of(conditions))
    for stack, closed, found in reversed(opened):
        stack.close()
        if closed and found:
            found.next = is_wanted
            is_wanted = b.result(closed, is_wanted, found.init)
    return is_wanted if conditions else TRUE
