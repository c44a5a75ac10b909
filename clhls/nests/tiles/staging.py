"""Builds the loops that copy a footprint on chip, and the reads of that copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import gcd

from clhls.ir.nodes import TRUE, Load, Loop, Node, const
from clhls.ir.objects import LoopHints, Task
from clhls.ir.semantics import bits_for
from clhls.nests.buffers import Buffer, BufferShape, Lane
from clhls.nests.copier import PointCopier, Preamble, total
from clhls.nests.counters import Position, Tile, positions
from clhls.nests.tiles.footprint import Axis
from clhls.nests.tiles.tiling import Staging

Allocate = Callable[[str, Node, BufferShape], Buffer]
"""Makes and declares a buffer, given its name and the node whose line it is charged to."""


@dataclass(frozen=True)
class Place:
    """An iteration within a tile: for each loop, the count `firsts + lanes`."""

    firsts: Mapping[Loop, Node]
    groups: Mapping[Loop, Node] = field(default_factory=dict)
    """For the loops that have lanes, how many whole sets of lanes lie before `firsts`."""
    lanes: Mapping[Loop, int] = field(default_factory=dict)


class Staged:
    """`tiles` has the current tile of each loop that moves the footprint."""

    def __init__(
        self, staging: Staging, values: Preamble, tiles: Mapping[Loop, Tile], allocate: Allocate
    ) -> None:
        self._b, self._values, self._tiles = values.b, values, tiles
        self._footprint, self._axes = staging.footprint, staging.axes
        self._task = Task("copy tile", staging.footprint.memory.name, is_lean=staging.is_lean)
        name = f"{self._footprint.memory.name} tile"
        self._buffers = {
            part: allocate(name, loads[0], staging.shape(part[1]))
            for part, loads in self._footprint.fields.items()
        }
        self._reads: dict[tuple[tuple[int, int], Lane, Node], Node] = {}
        # Lanes that rotate need neighbouring words, so such an axis lies innermost.
        self._pitches: dict[int, int] = {}
        pitch = 1
        for k, axis in sorted(enumerate(self._axes), key=lambda pair: pair[1].reach == 1):
            self._pitches[k], pitch = pitch, pitch * axis.words

    def fill(self, pred: Node) -> None:
        """The loads have no bounds checks. The source's own stay where its loads were."""
        b, footprint = self._b, self._footprint
        b.span = footprint.loads[0].span
        corner = {loop: self._lowest(loop) for loop in footprint.strides}
        depth = b.depth
        hints = LoopHints(origin="generated", task=self._task)
        with ExitStack() as loops:
            places: list[Position] = []
            for axis in reversed(self._axes):
                outer = pred if b.depth == depth else TRUE
                loop = positions(b, outer, hints, self._last(axis), axis.banks)
                places.insert(0, loops.enter_context(loop))
            pairs = list(zip(self._axes, places, strict=True))
            offset = self._offset(corner, pairs)
            index = self._index([at.group for at in places])
            lane = [at.lane for axis, at in pairs if axis.banks > 1]
            for (distance, size), buffer in self._buffers.items():
                source = min(footprint.fields[distance, size], key=lambda x: x.align_bytes)
                value = b.load(
                    pred if b.depth == depth else TRUE,
                    footprint.memory,
                    b.add(offset, distance),
                    buffer.shape.width,
                    span=source.span,
                    align_bytes=gcd(source.align_bytes, size),
                )
                buffer.write_any(lane, index, value)

    def _offset(self, corner: dict[Loop, Node], pairs: list[tuple[Axis, Position]]) -> Node:
        """A bent address is worked out as the source does, at an iteration that lies there."""
        b, values, footprint = self._b, self._values, self._footprint
        if not footprint.motion.indices:
            moves = (
                b.mul(at.count, values.polynomial(x.scale * (x.unit * x.packed))) for x, at in pairs
            )
            return total(b, [values.polynomial(footprint.offset, corner), *moves])
        numbers: dict[Loop, Node] = defaultdict(lambda: const(32, 0), corner)
        for axis, at in pairs:
            numbers[axis.leader] = b.add(
                corner[axis.leader], b.mul(at.count, axis.steps[axis.leader] * axis.packed)
            )
        return PointCopier(values, numbers).arithmetic(footprint.loads[0].offset)

    def read(self, load: Load, place: Place) -> Node:
        b = self._b
        lane, words, shift = [], list[Node](), 0
        within: Node = const(32, 0)
        for k, axis in enumerate(self._axes):
            if axis.lanes > 1:
                bank, element = divmod(place.lanes[axis.leader], axis.packed)
                lane += [bank] * (axis.banks > 1)
                within = b.add(within, element)
                words.append(place.groups[axis.leader])
                continue
            moves = [b.mul(place.firsts[loop], step) for loop, step in axis.steps.items()]
            falling = [(self._tiles[x].last, step) for x, step in axis.steps.items() if step < 0]
            moves += [b.mul(b.resize(last, 32), -step) for last, step in falling]
            words.append(b.lshr(total(b, moves), axis.packed.bit_length() - 1))
            within = total(b, moves) if axis.packed > 1 else within
            along = sum(place.lanes.get(loop, 0) * step for loop, step in axis.steps.items())
            shift += self._pitches[k] * along
        part = next(key for key, loads in self._footprint.fields.items() if load in loads)
        key = part, tuple(lane), b.add(self._index(words), shift)
        if key not in self._reads:
            self._reads[key] = self._buffers[part].read(*key[1:])
        word, width = self._reads[key], load.width
        return b.pick(within, [b.slice(word, low, width) for low in range(0, word.width, width)])

    def _lowest(self, loop: Loop) -> Node:
        """The number of the loop's iteration at which the footprint lies lowest."""
        b, tile = self._b, self._tiles[loop]
        falls = self._footprint.strides[loop][1] < 0
        return b.add(tile.origin, b.resize(tile.last, 32)) if falls else tile.origin

    def _last(self, axis: Axis) -> Node:
        b = self._b
        lasts = (b.mul(b.resize(self._tiles[x].last, 32), abs(k)) for x, k in axis.steps.items())
        last = b.lshr(total(b, lasts), axis.packed.bit_length() - 1)
        return b.resize(last, bits_for(-(-axis.extent // axis.packed)))

    def _index(self, words: list[Node]) -> Node:
        b = self._b
        return total(b, [b.mul(word, self._pitches[k]) for k, word in enumerate(words)])
