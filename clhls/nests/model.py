"""Predicts the schedule of code as it stands: each loop's interval, latency and parts."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil, inf

import numpy as np

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.counted import constant_step
from clhls.analysis.recurrences import recurrences
from clhls.analysis.reductions import Family, accumulations, family
from clhls.arith.operators import COMPOSITE
from clhls.cost.memory import Transfer, token_stride
from clhls.cost.time import Time, iteration_time, side_by_side
from clhls.cost.trips import Trips, assumed_sizes
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    Check,
    Const,
    Declare,
    Effect,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Store,
    cone,
    walk,
)
from clhls.ir.objects import Dependence, Memory
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.nests.estimate import NOTHING, Amount, Estimate, Ports, Size
from clhls.nests.outline import loops_in
from clhls.nests.prices import Prices, arrivals
from clhls.nests.units import likely_transfers, likely_unit, strided_unit
from clhls.passes.memory.coalesce import coalesce
from clhls.passes.memory.record_dependences import record_dependences
from clhls.target import Resources

Given = Sequence[tuple[float, Mapping[Node, float]]]
"""Each assumed size, with the typical values that some inputs then have."""

_RING_TOKENS = 16
"""The invocations that usually interleave in a loop."""
_COLLISIONS = 0.1
"""The share of iterations that wait for a store, where the data decide which do."""


@dataclass(frozen=True)
class _Waits:
    """What the stores of an innermost loop cost the loads of its later iterations."""

    fixed_cycles: float = 1
    """The interval that known distances allow."""
    chance_cycles: float = 1
    """The mean interval, where only the run can tell the distances."""
    crossing_cycles: float = 0
    """Lost in each invocation. Two addresses that step at different rates pass each other once."""


@dataclass(frozen=True)
class _Body:
    """One iteration, without its inner loops."""

    interval_cycles: float
    latency_cycles: float
    stall_cycles: float
    """Of a whole invocation."""
    bus_cycles: float
    moved_bytes: float
    size: Size
    drains: bool
    """An iteration's inner loops must end before those of the next one start."""
    takes_turns: bool
    """Likewise, but meanwhile they serve other work-groups."""
    local_arrays: frozenset[Memory]
    """Those of which each work-group in flight needs a copy."""


class Model:
    """`given` is for a kernel that was outlined from another. If it `is_overlapped`, it stands
    there in a loop that starts the next invocation before one has ended."""

    def __init__(
        self,
        kernel: Kernel,
        prices: Prices,
        given: Given | None = None,
        *,
        is_overlapped: bool = False,
    ) -> None:
        self.kernel, self.prices = kernel, prices
        known = given or [(size, {}) for size in assumed_sizes(kernel.body)]
        self.values = [Trips(kernel.body, *pair) for pair in known]
        loops = loops_in(walk(kernel.body))
        self.trips = {x: np.array([each[x] for each in self.values], float) for x in loops}
        analysed = record_dependences(coalesce(kernel))
        bodies = _Bodies(analysed, prices)
        self.fallback_area = bodies.fallback_area
        self._top = bodies.describe(None, False)
        described = bodies.of_loops(loops_in(analysed.body), is_overlapped)
        self._bodies = dict(zip(loops, described, strict=True))
        self._children = {loop: loops_in(loop.body) for loop in loops}
        self._as_written: dict[Loop, Estimate] = {}
        for loop in reversed(loops):
            self._as_written[loop] = self._compose(loop, self._as_written)

    def as_written(self, loop: Loop) -> Estimate:
        return self._as_written[loop]

    def overlaps(self, loop: Loop) -> bool:
        """Whether the inner loops of several of its iterations may run at once."""
        return not self._bodies[loop].drains

    def whole(self, rewritten: Mapping[Loop, Estimate]) -> Estimate:
        """Of the kernel, if some of its loops were replaced."""
        inner = [self._with(loop, rewritten) for loop in loops_in(self.kernel.body)]
        top = self._top
        time = Time(NOTHING, NOTHING + top.bus_cycles, NOTHING + top.latency_cycles)
        return Estimate(
            reduce(Time.then, (each.time for each in inner), time),
            sum((each.size for each in inner), top.size),
            sum((each.moved_bytes for each in inner), NOTHING + top.moved_bytes),
        )

    def operations(self) -> Amount:
        """The iterations of all the innermost loops."""

        def count(loop: Loop) -> Amount:
            inner = [count(each) for each in self._children[loop]]
            each: Amount = sum(inner, NOTHING) if inner else NOTHING + loop.hints.unrolled
            total: Amount = self.trips[loop] * each
            return total

        return sum(map(count, loops_in(self.kernel.body)), NOTHING)

    def _with(self, loop: Loop, rewritten: Mapping[Loop, Estimate]) -> Estimate:
        if loop in rewritten:
            return rewritten[loop]
        inner = {each: self._with(each, rewritten) for each in self._children[loop]}
        is_same = all(inner[each] is self._as_written[each] for each in inner)
        return self._as_written[loop] if is_same else self._compose(loop, inner)

    def _compose(self, loop: Loop, estimates: Mapping[Loop, Estimate]) -> Estimate:
        body, trips = self._bodies[loop], self.trips[loop]
        inner = [estimates[each] for each in self._children[loop]]
        bus = sum((each.time.bus_cycles for each in inner), NOTHING + body.bus_cycles)
        lap = sum((each.time.duration_cycles for each in inner), NOTHING + body.latency_cycles)
        interval = side_by_side(NOTHING + body.interval_cycles, (x.time.cycles for x in inner))
        size = sum((each.size for each in inner), body.size)
        if local := {x: ports for x, ports in size.arrays.items() if x in body.local_arrays}:
            interval = np.maximum(interval, lap / self.prices.groups_in_flight(local))
        iteration = iteration_time(interval, lap, bus)
        time = (iteration.drained() if body.drains else iteration).repeated(trips)
        fill = time.fill_cycles * (trips if body.takes_turns else 1)
        return Estimate(
            replace(time, cycles=time.cycles + body.stall_cycles, fill_cycles=fill),
            size,
            trips * sum((each.moved_bytes for each in inner), NOTHING + body.moved_bytes),
        )


class _Bodies:
    def __init__(self, kernel: Kernel, prices: Prices) -> None:
        self._kernel, self._prices = kernel, prices
        self._affine = Affine(kernel.body)
        effects = [node for node in walk(kernel.body) if isinstance(node, Effect)]
        self._sites = {each.site: each for each in effects}
        self._carried: dict[int | None, list[Dependence]] = defaultdict(list)
        for each in (x for x in kernel.dependences if not x.aliased):
            self._carried[each.loop].append(each)
        self._recurrent = recurrences(kernel.body)
        self._built = cone(self._needs(each for each in effects if not isinstance(each, Check)))

    def _needs(self, effects: Iterable[Effect]) -> Iterator[Node]:
        """An affine address becomes a counter, which is priced with its unit."""
        for effect in effects:
            is_counted = isinstance(effect, Access) and all(
                isinstance(stride, int) for stride in effect.strides[:1]
            )
            yield from (arg for k, arg in enumerate(effect.args) if k != 1 or not is_counted)

    def of_loops(self, loops: list[Loop], is_overlapped: bool) -> Iterator[_Body]:
        """In the order of `walk`."""
        for loop in loops:
            yield (body := self.describe(loop, is_overlapped))
            yield from self.of_loops(loops_in(loop.body), not body.drains)

    def describe(self, loop: Loop | None, is_overlapped: bool) -> _Body:
        nodes = loop.body if loop else self._kernel.body
        done = self._arrivals(nodes, {})
        latency = max(done.values(), default=0) + 3
        interval, interleaved, waits = 1.0, False, _Waits()
        if loop and not loops_in(nodes):
            waits = self._waits(loop, done)
            fixed = max(waits.fixed_cycles, self._recurrence_cycles(loop))
            interleaved = fixed > 1 and is_overlapped and loop.hints.max_interleaving != 1
            interval = max(fixed, waits.chance_cycles)
            interval = max(1 if interleaved else interval, loop.hints.ii or 1)
        accesses = [node for node in nodes if isinstance(node, Access)]
        memory = self._prices.memory
        arrays, turns = self._ports([each for each in accesses if not is_global(each)])
        outside = [*filter(is_global, accesses)]
        moves = likely_transfers(outside, memory, interleaved)
        moves = [*map(_in_laps, outside, moves)] if interleaved else moves
        bus_cycles = memory.cycles(moves)
        in_turn, in_groups = bool(loop and self._runs_in_turn(loop)), self._is_in_group(loop)
        is_limited = bool(loop and loop.hints.max_concurrency == 1)
        declared = (x.memory for x in nodes if isinstance(x, Declare))
        return _Body(
            max(interval, turns),
            latency,
            waits.crossing_cycles,
            bus_cycles,
            sum(each.size_bytes for each in moves),
            Size(self._area(nodes, loop, max(int(bus_cycles), 1)), arrays),
            drains=is_limited or (in_turn and not in_groups),
            takes_turns=in_turn and in_groups,
            local_arrays=frozenset(declared if loop and loop.hints.origin == "groups" else ()),
        )

    def _area(self, nodes: list[Node], loop: Loop | None, turns: int) -> Resources:
        """Where memory allows an iteration only every `turns` cycles, so many share an operator."""
        prices = self._prices
        area = prices.loop if loop else Resources()
        alike = Counter[tuple[Opcode, int, bool]]()
        for node in nodes:
            if isinstance(node, Op) and node in self._built and self._is_stepped(node, loop):
                area += prices.counter
            elif isinstance(node, Op) and node in self._built:
                is_scaling = node.code is Opcode.FMUL and isinstance(node.args[-1], Const)
                kind = node.code, node.width, is_scaling
                is_shared = isinstance(node.attr, FloatMode) and alike[kind] % turns
                alike[kind] += 1
                area += prices.selector(node.width, 2) if is_shared else prices.operator_area(node)
            elif isinstance(node, Access) and is_global(node):
                area += prices.unit(likely_unit(node, prices.memory))
        carried = (each for each in (loop.carried if loop else ()) if each in self._built)
        return area + Resources(ffs=sum(each.width for each in carried))

    def _is_stepped(self, op: Op, loop: Loop | None) -> bool:
        """A product that a loop steps becomes a counter. Those before all loops share one."""
        if op.code is not Opcode.MUL or op.width != 32:
            return False
        return loop is None or loop in self._affine[op].symbols

    def fallback_area(self) -> Resources:
        """Of the code run an operation at a time: an operator of each kind, and small units."""
        prices, kinds, area = self._prices, dict[tuple[Opcode, int], Op](), Resources()
        for node in walk(self._kernel.body):
            if isinstance(node, Op) and node in self._built and node.code in COMPOSITE:
                kinds.setdefault((node.code, node.width), node)
            elif isinstance(node, Access) and is_global(node):
                area += prices.unit(strided_unit(node, "scattered", prices.memory))
            elif isinstance(node, Loop):
                area += prices.loop
        area = sum(map(prices.operator_area, kinds.values()), area)
        return replace(area, dsps=min(area.dsps, 1), brams=0)

    def _cycles(self, node: Node) -> float:
        if isinstance(node, Op):
            return self._prices.operator_cycles(node) if node in self._built else 0
        if isinstance(node, Access) and is_global(node):
            return self._prices.unit_cycles(likely_unit(node, self._prices.memory))
        return 1.5 if isinstance(node, Load) and not isinstance(node.offset, Const) else 0

    def _arrivals(self, nodes: list[Node], starts: Mapping[Node, float]) -> dict[Node, float]:
        built = [each for each in nodes if not isinstance(each, Check)]
        return arrivals(built, self._cycles, starts)

    def _recurrence_cycles(self, loop: Loop) -> float:
        """An integer sum is regrouped, so that only one of its additions is on the recurrence."""
        paths = accumulations(loop)
        cycles = 1.0
        for carried in loop.carried:
            is_regrouped = carried in paths and Family.FLOAT_SUM not in map(family, paths[carried])
            if carried in self._recurrent and constant_step(carried) is None:
                leader = self._recurrent[carried]
                members = [node for node in loop.body if self._recurrent.get(node) is leader]
                if not is_regrouped or any(isinstance(node, Load) for node in members):
                    way_round = self._arrivals(members, {carried: 0}).get(carried.next, 0)
                    cycles = max(cycles, way_round)
        return ceil(cycles)

    def _waits(self, loop: Loop, done: Mapping[Node, float]) -> _Waits:
        fixed, by_chance, crossing = 1.0, 1.0, 0.0
        for each in self._carried[loop.hints.label]:
            store, load = self._sites[each.source], self._sites[each.sink]
            if isinstance(store, Store) and isinstance(load, Load):
                way_round = max(done[store] - done[load], 0) + self._cycles(load)
                written, read = (self._affine[x.offset] for x in (store, load))
                steps = [self._affine.stride(x, loop) for x in (written, read)]
                if each.distance:
                    fixed = max(fixed, way_round / each.distance)
                elif None not in steps and steps[0] != steps[1]:
                    crossing = max(crossing, way_round * is_global(load))
                else:
                    step = abs(steps[0].constant or 0) if steps[0] and steps[1] else 0
                    nearest = max((written - read).alignment // step, 1) if step else 1
                    by_chance = max(
                        by_chance, min(1 + _COLLISIONS * way_round, way_round / nearest)
                    )
        return _Waits(fixed, by_chance, crossing)

    def _is_in_group(self, loop: Loop | None) -> bool:
        around = self._affine.nest(loop)[-1:] if loop else ()
        return any(each.hints.origin == "groups" for each in around)

    def _runs_in_turn(self, loop: Loop) -> bool:
        if not loops_in(loop.body):
            return False
        for each in self._carried[loop.hints.label]:
            source, sink = self._sites[each.source], self._sites[each.sink]
            if is_global(source) or self._affine.nest(source) != self._affine.nest(sink):
                return True
        inner = {result for each in loops_in(loop.body) for result in each.results}
        return any(
            each in self._recurrent
            and not isinstance(each.next, Result)
            and not inner.isdisjoint(cone([each.next]))
            for each in loop.carried
        )

    def _ports(self, accesses: list[Access]) -> tuple[dict[Memory, Ports], int]:
        """Also gives the turns that accesses must take. A constant offset is a register's.

        A word that is loaded again, since a store may have changed it, takes another port.
        """
        places: dict[tuple[Memory, type, Polynomial, int], set[int]] = defaultdict(set)
        stores, seen = Counter[Memory](), defaultdict[tuple[Memory, Polynomial], set[int]](set)
        for each in (x for x in accesses if not isinstance(x.offset, Const)):
            offset = self._affine[each.offset]
            stores[each.memory] += isinstance(each, Store)
            times = seen[each.memory, offset] if isinstance(each, Load) else set()
            times.add(stores[each.memory])
            key = each.memory, type(each), offset - offset.offset, len(times)
            places[key].add(offset.offset // each.size_bytes)
        runs: dict[tuple[Memory, type], list[int]] = defaultdict(list)
        for (memory, kind, *_), words in places.items():
            runs[memory, kind] += _run_lengths(sorted(words))
        arrays = {each.memory: Ports() for each in accesses}
        turns = 1
        for (memory, kind), lengths in runs.items():
            replicas = min(len(lengths), memory.hints.max_replicas or len(lengths))
            ports = Ports(max(lengths), replicas if kind is Load else 1)
            arrays[memory] |= ports
            turns = max(turns, ceil(len(lengths) / ports.replicas))
        return arrays, turns


def _in_laps(access: Access, transfer: Transfer) -> Transfer:
    """Interleaved invocations make a run together, which ends when each has had its turn."""
    if transfer.run_bytes < inf or token_stride(access) == 0:
        return transfer
    run_bytes = max(_RING_TOKENS * transfer.size_bytes, access.size_bytes)
    return replace(transfer, size_bytes=run_bytes / _RING_TOKENS, run_bytes=run_bytes)


def _run_lengths(words: list[int]) -> list[int]:
    """Of the stretches of neighbouring words, each of which banks can serve at once."""
    lengths, start = [], words[0]
    for word, following in zip(words, [*words[1:], None], strict=True):
        if following is None or following - word > 2:
            lengths.append(word - start + 1)
            start = following or 0
    return lengths
