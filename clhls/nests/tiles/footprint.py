"""The elements that some loads touch in a tile, as a box that is copied on chip.

Each *axis* of the box counts in steps of some bytes. Loops whose steps overlap share an axis, as
`i` and `k` do in `x[i + k]`. The box may be larger than what is used, and is never smaller.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import gcd, prod

from clhls.analysis.affine import Polynomial
from clhls.ir.nodes import Load, Loop
from clhls.ir.objects import Memory
from clhls.nests.motion import Motion
from clhls.nests.nest import Nest

_WIDEST_RECORD_BYTES = 128


@dataclass
class Axis:
    scale: Polynomial
    unit: int
    """A step is `unit * scale` bytes. The scale is 1 where the stride is a constant."""
    steps: dict[Loop, int]
    """How far an iteration of each loop moves along the axis."""
    extent: int
    lanes: int = 1
    """Of the one loop that moves along it, if each of its lanes can have a bank. Otherwise 1."""
    reach: int = 1
    """Where the lanes cannot have a bank each: the neighbouring steps that they read at once."""
    packed: int = 1
    """The neighbouring elements that share a word, and are copied at once."""

    @property
    def banks(self) -> int:
        return max(self.lanes // self.packed, 1)

    @property
    def leader(self) -> Loop:
        """The loop that moves along it a step at a time."""
        return next(iter(self.steps))

    @property
    def words(self) -> int:
        return -(-self.extent // max(self.lanes, self.packed))


@dataclass(eq=False)
class Footprint:
    """Loads from one memory that move together: the same element, or the fields of a record."""

    memory: Memory
    offset: Polynomial
    """Of the first load."""
    motion: Motion
    fields: dict[tuple[int, int], list[Load]] = field(default_factory=dict)
    """The loads by their distance from the first and their size, in bytes."""

    def __post_init__(self) -> None:
        loops = [each for each in self.motion.offset.symbols if isinstance(each, Loop)]
        strides = {loop: factored(self.motion.offset.stride(loop)) for loop in loops}
        self.strides = dict(sorted(strides.items(), key=lambda pair: _rank(*pair[1])))
        """For each loop that moves it, the least first: the scale, and its signed multiple."""

    @property
    def loads(self) -> list[Load]:
        return [load for loads in self.fields.values() for load in loads]

    @property
    def align_bytes(self) -> int:
        return self.loads[0].align_bytes

    @property
    def record_bytes(self) -> int:
        return max(start + size for start, size in self.fields) - min(self.fields)[0]

    def axes(self, extents: Mapping[Loop, int], lanes: Mapping[Loop, int]) -> list[Axis]:
        """The box for so many iterations of each loop, with the least step first."""
        axes: list[Axis] = []
        for loop, (scale, multiple) in self.strides.items():
            extent, count = extents[loop], lanes.get(loop, 1)
            if extent == 1:
                continue
            index = self.motion.indices.get(loop)
            below = next((x for x in reversed(axes) if self._index_of(x) == index), None)
            if below and below.scale == scale and _continues(below, abs(multiple), count):
                below.steps[loop] = step = multiple // below.unit
                below.extent += abs(step) * (extent - 1)
                below.reach += below.lanes - 1 + abs(step) * (count - 1)
                below.lanes = 1
            elif multiple > 0:
                axes.append(Axis(scale, multiple, {loop: 1}, extent, count))
            else:
                axes.append(Axis(scale, -multiple, {loop: -1}, extent, reach=count))
        return axes

    def packed(self, axes: list[Axis], word_bytes: int) -> list[Axis]:
        """With words of up to that size, if the first axis is a run of plain elements."""
        if not axes or len(self.fields) > 1 or self.memory.bank_of:
            return axes
        first, size = axes[0], self.record_bytes
        is_run = first.scale.constant and first.unit == size and self._index_of(first) is None
        if not (is_run and first.reach == 1 and size.bit_count() == 1 and size < word_bytes):
            return axes
        count = gcd(word_bytes // size, first.lanes) if first.lanes > 1 else word_bytes // size
        return [replace(first, packed=count), *axes[1:]]

    def _index_of(self, axis: Axis) -> Polynomial | None:
        return self.motion.indices.get(axis.leader)

    def takes(self, memory: Memory, offset: Polynomial, size_bytes: int) -> bool:
        """Whether a load lies within one record of those that it has."""
        distance = (offset - self.offset).constant
        if memory is not self.memory or distance is None:
            return False
        ends = [(distance, size_bytes), *self.fields]
        span = max(start + size for start, size in ends) - min(ends)[0]
        steps = [abs(multiple) for scale, multiple in self.strides.values() if scale.constant]
        is_field = span <= min([_WIDEST_RECORD_BYTES, *steps])
        return is_field or (distance, size_bytes) in self.fields


def footprints(nest: Nest, loads: Mapping[Load, Motion]) -> list[Footprint]:
    found: list[Footprint] = []
    for load, motion in loads.items():
        offset = nest.affine[load.offset]
        takers = (each for each in found if each.takes(load.memory, offset, load.size_bytes))
        if (footprint := next(takers, None)) is None:
            found.append(footprint := Footprint(load.memory, offset, motion))
        distance = (offset - footprint.offset).offset
        footprint.fields.setdefault((distance, load.size_bytes), []).append(load)
    return found


def words_in(axes: Iterable[Axis]) -> int:
    return prod(axis.words for axis in axes)


def _continues(axis: Axis, stride: int, lanes: int) -> bool:
    """Whether a loop overlaps the axis, or goes on from its end and no lane loses a bank by it."""
    reach = axis.unit * axis.extent
    is_seamless = stride == reach and lanes == axis.lanes == 1
    return stride % axis.unit == 0 and (stride < reach or is_seamless)


def factored(stride: Polynomial) -> tuple[Polynomial, int]:
    multiple = gcd(*stride.terms.values())
    if max(stride.terms.items(), key=lambda term: len(term[0]))[1] < 0:
        multiple = -multiple
    return Polynomial({m: c // multiple for m, c in stride.terms.items()}), multiple


def _rank(scale: Polynomial, multiple: int) -> tuple[int, int]:
    return max(map(len, scale.terms)), abs(multiple)
