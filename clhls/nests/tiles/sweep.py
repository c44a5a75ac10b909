"""Builds a sweep as one flat loop, in which every lane makes an iteration in every cycle.

An accumulator that takes one cycle stays in a register while its point makes a whole chunk of
iterations. A slower one, such as a float sum, waits in RAM while the lane serves its other points.
Either way each point makes its iterations in the source's order, so no sum is regrouped.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import product
from math import prod

from clhls.ir.nodes import FALSE, TRUE, Check, Loop, Node, Store, const, undef, walk
from clhls.ir.objects import Ivdep, LoopHints, Task
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for
from clhls.nests.buffers import Buffer, Lane
from clhls.nests.counters import odometer
from clhls.nests.tiles.model import operand_cycles
from clhls.nests.tiles.outgoing import Outgoing
from clhls.nests.tiles.stages import Accumulator, Sweep
from clhls.nests.tiles.staging import Place
from clhls.nests.tiles.tile import TileContext


def build_sweep(context: TileContext, sweep: Sweep, is_wanted: Node) -> None:
    """`is_wanted` says that some point of the tile meets the conditions that differ by point."""
    b, layout = context.b, context.layout
    runs = b.and_(is_wanted, context.invariant_conditions(sweep))
    context.stage([sweep], len(layout.loops), b.and_(context.entry, runs))
    pred, repeats = b.and_(context.entry, runs), [context.repeats(x) for x in sweep.loops]
    if sweep.holds_inits:  # One idle iteration then takes them to where the results are read.
        pred, repeats = context.entry, [b.select(runs, count, 0) for count in repeats]
    depth = b.depth
    with context.over_tiles(sweep.loops, [sweep], pred, repeats):
        b.span = sweep.loops[-1].span
        pred, outgoing = pred if b.depth == depth else TRUE, Outgoing(context, sweep)
        _Sweeper(context, sweep, outgoing).build(pred)
        if sweep.stores:
            outgoing.write_back(pred)


class _Sweeper:
    def __init__(self, context: TileContext, sweep: Sweep, outgoing: Outgoing) -> None:
        self._context, self._sweep, self._outgoing = context, sweep, outgoing
        self._b, self._layout = context.b, context.layout
        self._is_interleaved = self._layout.is_interleaved(sweep)

    def build(self, pred: Node) -> None:
        b, context, layout, sweep = self._b, self._context, self._layout, self._sweep
        points = {loop: self._last_group(loop) for loop in reversed(layout.loops)}
        steps = {loop: context.tiles[loop].last for loop in reversed(sweep.loops)}
        inner, outer = (points, steps) if self._is_interleaved else (steps, points)
        is_first_chunk: Node = TRUE
        for loop in sweep.loops:
            is_first_chunk = b.and_(is_first_chunk, context.tiles[loop].is_first)
        with b.loop(pred, self._hints()) as flat:
            counts, ends = odometer(b, [*inner.values(), *outer.values()])
            flat.again = b.not_(ends[-1])
            self._digits = dict(zip([*inner, *outer], counts, strict=True))
            # Whether this is the point's first iteration in the chunk, and whether in the sweep.
            self._resumes = resumes = b.carried(TRUE, "first step")
            if self._is_interleaved:
                resumes.next = b.and_(resumes, b.not_(ends[len(inner)]))
            else:
                resumes.next = ends[len(inner)]
            self._starts = b.and_(resumes, is_first_chunk)
            self._index = context.point_index([self._digits[loop] for loop in layout.loops])
            self._late_index = self._index
            for _ in range(operand_cycles(sweep, context.prices)):
                self._late_index = b.op(Opcode.REG, 32, [self._late_index])
            self._checks: dict[tuple[Node, ...], Check] = {}
            for lane in product(*map(range, layout.tiling.lanes)):
                self._build_lane(lane)

    def _last_group(self, loop: Loop) -> Node:
        b, layout = self._b, self._layout
        last, lanes = self._context.tiles[loop].last, layout.lanes[loop]
        last = b.resize(last, max(last.width, lanes.bit_length()))
        group = b.resize(b.binary(Opcode.UDIV, last, lanes), bits_for(layout.groups[loop]))
        least = layout.least_groups(self._sweep)[loop] - 1
        if least == layout.groups[loop] - 1:
            return const(group.width, least)
        return b.select(b.lt(group, least), least, group)

    def _hints(self) -> LoopHints:
        """A register's point is read once, before its stores. In RAM a lap lies between them.

        The loop drains between chunks, which is cheaper than comparing addresses in every lane.
        """
        context, sweep = self._context, self._sweep
        used = [context.states.get(each) for each in sweep.accumulators]
        used += [context.finals[value] for value in sweep.finals.values()]
        lap = prod(self._layout.least_groups(sweep).values()) if self._is_interleaved else None
        promise = Ivdep(lap, tuple(bank for buffer in used if buffer for bank in buffer.memories))
        lanes = prod(self._layout.tiling.lanes)
        source, task = sweep.loops[-1].hints.id, Task("sweep", lanes=lanes)
        counts = self._layout.lanes | dict.fromkeys(sweep.loops, 1)
        likely = prod(-(-context.likely_extent(loop) // each) for loop, each in counts.items())
        return LoopHints(
            id=source, ivdep=(promise,), task=task, max_interleaving=1, likely_trips=likely
        )

    def _build_lane(self, lane: Lane) -> None:
        b, context, layout, sweep = self._b, self._context, self._layout, self._sweep
        lanes = dict(zip(layout.loops, lane, strict=True))
        firsts = {x: b.mul(digit, layout.lanes.get(x, 1)) for x, digit in self._digits.items()}
        place = Place(firsts, self._digits, lanes)
        copier = context.copier(place)
        read = partial(Buffer.read, lane=lane, index=self._index)
        build = partial(context.build, sweep, copier=copier, place=place, read=read)
        inside = set(walk(sweep.loops[:1]))
        for node in (each for each in sweep.nodes if each not in inside):
            build(node)
        registers = {}
        for each in sweep.accumulators:
            b.span = each.carried.span
            stored = each in sweep.stored_inits
            value = self._resumed(each, lane, None if stored else copier.value(each.init))
            if not self._is_interleaved:
                registers[each] = b.carried(undef(value.width), each.carried.name)
                value = b.select(self._resumes, value, registers[each])
            copier.new[each.carried] = value
        for node in (each for each in sweep.nodes if each in inside):
            if not isinstance(node, Check | Store):
                build(node)
        values = {x: copier.value(x) for x in sweep.finals.values()}
        runs = copier.all_of(sweep.conditions)
        writes: dict[Buffer, Node] = {}
        for each in sweep.accumulators:
            b.span = each.carried.span
            value = copier.value(each.carried.next)
            if sweep.holds_inits and each in sweep.stored_inits:
                value = values[each.carried.next] = b.select(runs, value, copier.new[each.carried])
            if each in registers:
                registers[each].next = value
            if each in context.states:
                writes[context.states[each]] = value
        writes |= {context.finals[x]: values[x] for x in sweep.finals.values()}
        for buffer, value in writes.items():
            buffer.write(lane, self._index, value)
        for store in sweep.stores:
            b.span, pred = store.span, b.and_(runs, copier.value(store.pred))
            self._outgoing.put(store, lane, self._digits, pred, copier.value(store.value))
        for check in (each for each in sweep.nodes if isinstance(each, Check)):
            self._check(check, copier.args(check), b.and_(runs, self._is_in_tile(place, check)))

    def _resumed(self, accumulator: Accumulator, lane: Lane, init: Node | None) -> Node:
        """The value that the accumulator had when the point last left the lane."""
        b, context = self._b, self._context
        state = context.states.get(accumulator)
        if init is None and context.inits[accumulator] is not state:
            init = context.inits[accumulator].read(lane, self._late_index)
        if state is None or (init is not None and not self._layout.keeps_state(self._sweep)):
            assert init is not None
            return init
        kept = state.read(lane, self._late_index)
        return kept if init is None else b.select(self._starts, init, kept)

    def _is_in_tile(self, place: Place, check: Check) -> Node:
        """Whether the lane has a point. Only a check needs to know: no one reads an idle lane."""
        b, context, affine = self._b, self._context, self._context.nest.affine
        offset = affine[check.args[1]]
        is_plain = context.nest.is_affine(offset) and check.pred is TRUE
        pred: Node = TRUE
        for loop, lane in place.lanes.items():
            if (
                is_plain
                and loop not in offset.symbols
                and not self._layout.waits_for_points(self._sweep)
            ):
                continue  # All the lanes of this loop make the same check.
            last = b.resize(context.tiles[loop].last, 32)
            pred = b.and_(pred, b.le(b.add(place.firsts[loop], lane), last))
        return pred

    def _check(self, check: Check, args: list[Node], pred: Node) -> None:
        args = [self._b.and_(pred, args[0]), *args[1:]]
        if args[0] is not FALSE and (check, *args) not in self._checks:
            self._checks[check, *args] = self._b.append(replace(check, args=args))
