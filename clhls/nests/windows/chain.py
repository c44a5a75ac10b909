"""Makes several time steps in one pass over memory, each sweep in a *stage* of one pipeline.

Every grid streams through all the stages, cell by cell. A stage keeps the last few rows in line
buffers, and passes on each cell as it was or as its sweep has stored it. So it sees what memory
would have held. A bit goes with each cell that was stored, and only those are written at the end.

Rows that are longer than the buffers go in strips. Each stage's part of a strip lies `reach`
columns to the left of the one before. So whatever an iteration depends on, by a load or by a store,
is in its own strip or an earlier one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product

from clhls.analysis.predicates import literals
from clhls.cost.memory import Transfer
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.nodes import FALSE, TRUE, Access, Const, Load, Loop, Node, Op, Store, const, undef
from clhls.ir.objects import Ivdep, LoopHints, Memory, Task
from clhls.ir.opcodes import FloatMode
from clhls.ir.semantics import bits_for
from clhls.nests.buffers import Buffer, BufferShape
from clhls.nests.copier import PointCopier, Preamble
from clhls.nests.counters import Tile, iteration_number, likely_tiles, tiles
from clhls.nests.prices import Prices
from clhls.nests.sketch import Sketch, counter_name, trips_name
from clhls.nests.windows.time_loops import Sweep, TimeLoop

_LINE_WORDS = 512
_WORD_BITS = 32
"""Both as in a block RAM."""
_LEAST_STRIP = 256
"""A narrower one would spend more time on its edges than on itself."""
_MOST_REPEATS = 1 << 31
"""A longer loop has left any buffer by then. With no more, the box's size cannot overflow."""

_Streams = dict[tuple[Memory, bool], Node]
"""For each grid: a cell's value, and under True the bit that says that it was stored."""


@dataclass(frozen=True)
class Chain:
    loop: TimeLoop
    steps: int
    """The iterations of the time loop in a pass."""

    @property
    def stages(self) -> int:
        return self.steps * len(self.loop.sweeps)

    @cached_property
    def lag(self) -> tuple[int, int]:
        """The rows and columns by which a cell leaves the last stage after it enters the first."""
        rows = self.steps * sum(each.lead[0] for each in self.loop.sweeps)
        return rows, self.stages * self.loop.reach

    @cached_property
    def has_lines(self) -> bool:
        return any(y for each in self.loop.sweeps for y, _ in each.taps.values())

    @cached_property
    def most_columns(self) -> int:
        """Of the box, and of the skew between the stages."""
        nest, sweeps = self.loop.nest, self.loop.sweeps
        counts = (min(nest.most_trips(each.loops[-1]), _MOST_REPEATS + 1) for each in sweeps)
        margins = (each.origin[1] + each.lead[1] for each in sweeps)
        return max(counts) + max(margins) + self.lag[1] - self.loop.reach

    @property
    def strip_columns(self) -> int:
        return _LINE_WORDS - 2 * self.lag[1] if self.has_lines else self.most_columns

    @property
    def is_split(self) -> bool:
        return self.most_columns > self.strip_columns

    @property
    def row_steps(self) -> int:
        """The most, in one row of a strip."""
        if self.is_split:
            return self.strip_columns + 2 * self.lag[1]
        return self.most_columns + self.loop.reach

    @property
    def is_sensible(self) -> bool:
        is_wide = not self.is_split or self.strip_columns >= _LEAST_STRIP
        return is_wide and self.steps < 2 * self.loop.nest.most_trips(self.loop.nest.root)


def build_chain(chain: Chain, prices: Prices) -> tuple[Kernel, Rewrite]:
    builder = _Builder(chain, prices)
    kernel = builder.build()
    summary = f"{chain.stages} sweeps in each pass over memory"
    names = " and ".join(each.name for each in chain.loop.grids)
    reason = f"line buffers hand the rows from each of {chain.stages} sweeps to the next"
    kept = (Kept(names, builder.kept_bytes, reason),) * chain.has_lines
    return kernel, Rewrite(chain.loop.nest.root.span, summary, chain.stages, kept, _code(chain))


class _Builder:
    def __init__(self, chain: Chain, prices: Prices) -> None:
        self._chain, self._loop, self._prices = chain, chain.loop, prices
        self._nest, self._values = chain.loop.nest, Preamble(chain.loop.nest)
        self._b = self._values.b
        self._registers: dict[Node, Node] = {}
        self._inside: dict[Sweep, Node] = {}
        """Whether the column of the sweep's latest stage is one of its own."""
        self.kept_bytes = 0

    def build(self) -> Kernel:
        b, chain, root = self._b, self._chain, self._nest.root
        assert root.repeats is not None
        entry, count = self._values.value(root.pred), self._values.value(root.repeats)
        hints = LoopHints(id=root.hints.id, likely_trips=likely_tiles(root, chain.steps)[0])
        with tiles(b, entry, hints, count, self._nest.most_trips(root), chain.steps) as times:
            runs = TRUE if b.depth else entry
            steps = [self._time_step(times, k, runs) for k in range(chain.steps)]
            entries = (self._values.all_of(each.entry) for each in self._loop.sweeps)
            self._pass(steps, b.and_(runs, reduce(b.or_, entries)))
        return replace(self._nest.kernel, body=b.body, assumptions=self._loop.assumptions)

    def _time_step(self, times: Tile, k: int, runs: Node) -> PointCopier:
        """Copies what stands between the sweeps. Its guard says whether there is such a step."""
        b, root = self._b, self._nest.root
        copier = PointCopier(self._values, {root: b.add(times.origin, k)})
        copier.guard = b.and_(runs, b.le(k, b.resize(times.last, 32)))
        copier.body(node for node in root.body if not isinstance(node, Loop))
        return copier

    def _pass(self, steps: list[PointCopier], runs: Node) -> None:
        b, chain, reach = self._b, self._chain, self._loop.reach
        (lag_rows, lag_columns), loops = chain.lag, self._loop.sweeps[0].loops
        last_row, last_column = self._last(0) if len(loops) > 1 else const(32, 0), self._last(1)
        b.span, outside = loops[-1].span, b.depth
        hints = LoopHints(id=loops[-1].hints.id, origin="generated", task=Task("strips"))
        skewed = b.add(last_column, lag_columns - reach)
        with tiles(b, runs, hints, skewed, chain.most_columns, chain.strip_columns) as strip:
            start, length = strip.origin, b.resize(strip.last, 32)
            first = b.select(b.lt(start, lag_columns), 0, b.sub(start, lag_columns))
            end = b.add(start, length)
            end = b.add(b.select(b.lt(end, last_column), end, last_column), lag_columns)
            last_step = b.resize(b.sub(end, first), bits_for(chain.row_steps))
            runs = runs if b.depth == outside else TRUE
            with self._cells(runs, b.add(last_row, lag_rows), last_step) as (row, step):
                column = b.add(first, step)
                in_box = b.and_(b.le(row, last_row), b.le(column, last_column))
                in_strip = b.le(b.sub(column, b.add(start, reach)), length)
                is_full = b.and_(b.le(lag_rows, row), b.le(lag_columns, step))
                streams = self._read(row, column, in_box)
                for copier, sweep in product(steps, self._loop.sweeps):
                    row, column = b.sub(row, sweep.lead[0]), b.sub(column, reach)
                    aged = self._lines(sweep, streams, step)
                    with copier.guarded(b.and_(copier.guard, in_strip)):
                        streams = self._stage(sweep, copier, aged, row, column)
                self._write(streams, row, column, is_full)

    @contextmanager
    def _cells(self, runs: Node, last_row: Node, last_step: Node) -> Iterator[list[Node]]:
        """Opens the loops over a strip, and gives their counts. A cell is stored after its load."""
        b, loops = self._b, self._loop.sweeps[0].loops
        counts: list[Node] = [const(32, 0)] * (2 - len(loops))
        with ExitStack() as opened:
            for loop, last in zip(loops, (last_row, last_step)[-len(loops) :], strict=True):
                b.span, promise = loop.span, Ivdep(memories=tuple(self._nest.written))
                ii = self._interval() if loop is loops[-1] else None
                hints = LoopHints(id=loop.hints.id, ivdep=(promise,), ii=ii, ii_is_goal=True)
                opened.enter_context(b.loop(runs if loop is loops[0] else TRUE, hints, last))
                counts.append(iteration_number(b, "step"))
            yield counts

    def _interval(self) -> int | None:
        """What the bus needs for a cell, if the stages have large operators to share meanwhile."""
        nodes = (node for sweep in self._loop.sweeps for node in sweep.nodes)
        if not any(isinstance(x, Op) and isinstance(x.attr, FloatMode) for x in nodes):
            return None
        ways = {(x.memory, type(x)): x for sites in self._loop.grids.values() for x in sites}
        moves = [Transfer(x.size_bytes, isinstance(x, Store)) for x in ways.values()]
        return max(int(self._prices.memory.cycles(moves)), 1)

    def _last(self, axis: int) -> Node:
        """The box's last row or column, of the sweeps that may run."""
        b = self._b
        last: Node = const(32, 0)
        for sweep in self._loop.sweeps:
            loop = sweep.loops[axis - 2]
            own, most = self._repeats(loop), min(self._nest.most_trips(loop) - 1, _MOST_REPEATS)
            own = b.select(b.lt(own, most), own, most)
            own = b.add(own, sweep.origin[axis] + sweep.lead[axis])
            if any(each.entry != sweep.entry for each in self._loop.sweeps):
                own = b.select(self._values.all_of(sweep.entry), own, 0)
            last = b.select(b.lt(last, own), own, last)
        return last

    def _repeats(self, loop: Loop) -> Node:
        assert loop.repeats is not None
        return self._b.resize(self._values.value(loop.repeats), 32)

    def _offset(self, sites: list[Access], row: Node, column: Node) -> tuple[Node, int]:
        """Also gives its alignment."""
        b, size = self._b, sites[0].size_bytes
        corner, pitch = map(self._values.polynomial, (self._loop.corner, self._loop.pitch))
        index = b.add(b.add(corner, b.mul(row, pitch)), column)
        return b.mul(index, size), min(size & -size, *(each.align_bytes for each in sites))

    def _read(self, row: Node, column: Node, in_box: Node) -> _Streams:
        """The loads have no bounds checks. Those of the source stay with its points."""
        streams: _Streams = {}
        for memory, sites in self._loop.grids.items():
            width, (offset, align) = 8 * sites[0].size_bytes, self._offset(sites, row, column)
            streams[memory, False], streams[memory, True] = const(width, 0), FALSE
            if load := next((each for each in sites if isinstance(each, Load)), None):
                streams[memory, False] = self._b.load(
                    in_box, memory, offset, width, span=load.span, align_bytes=align
                )
        return streams

    def _write(self, streams: _Streams, row: Node, column: Node, is_full: Node) -> None:
        b = self._b
        for memory, sites in self._loop.grids.items():
            if store := next((each for each in sites if isinstance(each, Store)), None):
                offset, align = self._offset(sites, row, column)
                pred, value = b.and_(is_full, streams[memory, True]), streams[memory, False]
                b.store(pred, memory, offset, value, span=store.span, align_bytes=align)

    def _lines(self, sweep: Sweep, streams: _Streams, step: Node) -> list[_Streams]:
        """The streams as they are, and as they were one row ago and more. All share their words."""
        b, lead = self._b, sweep.lead[0]
        oldest = dict.fromkeys(streams, lead)
        for access, (rows, _) in sweep.taps.items():
            oldest[access.memory, False] = max(oldest[access.memory, False], lead - rows)
        aged = [dict(streams) for _ in range(max(oldest.values()) + 1)]
        varying = (key for key, value in streams.items() if not isinstance(value, Const))
        fields = [
            (key, age) for key in sorted(varying, key=lambda x: x[1]) for age in range(oldest[key])
        ]
        if not fields:
            return aged
        width = sum(streams[key].width for key, _ in fields)
        lows = range(0, width, _WORD_BITS)
        buffers = [self._buffer(sweep, min(_WORD_BITS, width - low)) for low in lows]
        word, low = b.concat(*(each.read((), step) for each in buffers)), 0
        for key, age in fields:
            aged[age + 1][key] = b.slice(word, low, streams[key].width)
            low += streams[key].width
        word = b.concat(*(aged[age][key] for key, age in fields))
        for each, low in zip(buffers, lows, strict=True):
            each.write((), step, b.slice(word, low, each.shape.width))
        return aged

    def _buffer(self, sweep: Sweep, width: int) -> Buffer:
        shape = BufferShape(width, self._chain.row_steps)
        self.kept_bytes += shape.size_bytes
        return Buffer(self._b, "lines", sweep.loops[-1].span, shape, self._prices.hints(shape))

    def _earlier(self, value: Node, steps: int) -> Node:
        """Before the start of a row, a bit is 0."""
        for _ in range(0 if isinstance(value, Const) and not value.value else steps):
            if value not in self._registers:
                init = FALSE if value.width == 1 else undef(value.width)
                self._registers[value] = register = self._b.carried(init, "window")
                register.next = value
            value = self._registers[value]
        return value

    def _stage(
        self, sweep: Sweep, copier: PointCopier, aged: list[_Streams], row: Node, column: Node
    ) -> _Streams:
        """Runs the point whose cell is there, if the sweep has one. Gives that cell's streams."""
        b, lead, reach = self._b, sweep.lead[0], self._loop.reach
        b.span = sweep.loops[-1].span
        numbers = b.sub(row, sweep.origin[0]), b.sub(column, sweep.origin[1])
        own = dict(zip(sweep.loops, numbers[-len(sweep.loops) :], strict=True))
        copier.numbers = {**copier.numbers, **own}
        *in_rows, in_row = (b.le(number, self._repeats(loop)) for loop, number in own.items())
        if sweep in self._inside:
            in_row = self._earlier(self._inside[sweep], len(self._loop.sweeps) * reach)
        self._inside[sweep] = in_row
        runs = copier.all_of(literals(*(each.pred for each in sweep.loops)))
        copier.guard = reduce(b.and_, [runs, *in_rows, copier.guard, in_row])
        cell = {key: self._earlier(value, reach) for key, value in aged[lead].items()}
        for node in sweep.nodes:
            if not (isinstance(node, Access) and node in sweep.taps):
                copier.body([node])
                continue
            (rows, columns), value, stored = (
                sweep.taps[node],
                (node.memory, False),
                (node.memory, True),
            )
            if isinstance(node, Store):
                pred = b.and_(copier.guard, copier.value(node.pred))
                cell[value] = b.select(pred, copier.value(node.value), cell[value])
                cell[stored] = b.or_(cell[stored], pred)
            elif rows or columns:
                copier.bind(node, self._earlier(aged[lead - rows][value], reach - columns))
            else:
                copier.bind(node, cell[value])
        return cell


def _code(chain: Chain) -> tuple[str, ...]:
    sketch, root, sweeps = Sketch(), chain.loop.nest.root, chain.loop.sweeps
    with ExitStack() as opened:
        opened.enter_context(sketch.loop(counter_name(root), trips_name(root), chain.steps))
        if chain.is_split:
            opened.enter_context(sketch.loop("strip", "columns", chain.strip_columns))
        for loop in sweeps[0].loops:
            opened.enter_context(sketch.loop(counter_name(loop), trips_name(loop)))
        names = ", ".join(each.name for each in chain.loop.grids)
        sketch.line(f"read({names});", "one cell of each")
        with sketch.lanes("step", chain.steps):
            for sweep in sweeps:
                sketch.statements(sweep.nodes, sweep.loops)
        names = ", ".join(each.name for each in chain.loop.nest.written)
        sketch.line(f"write({names});", "the cell that leaves the last step, if it was stored")
    return sketch.lines
