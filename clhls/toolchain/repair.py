"""Mends the placement of a routed ECP5 design that has only just missed its clock.

The placer knows delays only roughly, and leaves the odd cell far from the rest of its path. Once
the router has found the true delays, the cells of the late paths move to free sites nearer to it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.toolchain.slack import Arc, Pin, Timing
from clhls.toolchain.slices import LUT, Group, Slices
from clhls.toolchain.trellis import Point

_MARGIN = 0.12
"""Of the period. Routing anew changes every delay a little, so paths this near to late move too."""
_LEAST_GAIN_PS = 50
_REACH_TILES = 24
_MOST_PASSES = 30

_Grid = NDArray[np.float64]
"""A figure for each tile within reach of a group, or one for all of them."""


def repair(
    module: dict[str, Any], sdf: str, clock_mhz: Mapping[str, float], logic_tiles: Iterable[Point]
) -> None:
    """Changes nextpnr's routed module into one that is only placed."""
    cells, names = module["cells"], module["netnames"]
    periods = {names[net]["bits"][0]: 1e6 / mhz for net, mhz in clock_mhz.items()}

    def period_ps(pin: Pin) -> float:
        nets = cells[pin[0]]["connections"].get(pin[1], ())
        return min((periods.get(each, inf) for each in nets), default=inf)

    for each in names.values():
        each["attributes"].pop("ROUTING", None)
    margin_ps = _MARGIN * min(periods.values())
    mover = _Mover(Slices(cells, logic_tiles), Timing(sdf, period_ps), margin_ps)
    for _ in range(_MOST_PASSES):
        if not mover.improve():
            break


class _Mover:
    def __init__(self, slices: Slices, timing: Timing, margin_ps: float) -> None:
        self._slices, self._timing, self._margin_ps = slices, timing, margin_ps
        self._inputs: dict[str, list[Arc]] = defaultdict(list)
        self._outputs: dict[str, list[Arc]] = defaultdict(list)
        for wire in timing.wires:
            self._outputs[wire.source[0]].append(wire)
            self._inputs[wire.sink[0]].append(wire)
        lengths = np.array([*map(self._length, timing.wires)])
        delays = np.array([each.delay_ps for each in timing.wires])
        self._tile_ps, self._leaving_ps = np.polyfit(lengths, delays, 1, w=lengths > 0)

    def improve(self) -> bool:
        """One pass, from the latest path on. A move outdates the slacks of the cells next to it."""
        slack_ps, groups = self._timing.slack_ps, self._slices.groups
        late = sorted(
            (x for x in self._timing.wires if slack_ps(x) < self._margin_ps), key=slack_ps
        )
        ends = (name for wire in late for name, _ in (wire.source, wire.sink))
        outdated: set[str] = set()
        for group in dict.fromkeys(groups[name] for name in ends if name in groups):
            if outdated.isdisjoint(group.cells) and self._move(group):
                wires = self._wires(group)
                outdated.update(name for x in wires for name, _ in (x.source, x.sink))
        self._timing.update()
        return bool(outdated)

    def _move(self, group: Group) -> bool:
        """To the nearest of the free tiles where its worst path is best."""
        steps = np.arange(-_REACH_TILES, _REACH_TILES + 1)
        across, down = (each.ravel() for each in np.meshgrid(steps, steps))
        columns, rows = across + group.point[0], down + group.point[1]
        distances = abs(across) + abs(down)
        slacks = self._slacks(group, columns, rows) + 0 * distances
        wanted = slacks > slacks[distances.argmin()] + _LEAST_GAIN_PS
        order = np.lexsort((distances, -np.minimum(slacks, 2 * self._margin_ps)))
        before = {each: self._length(each) for each in self._wires(group)}
        points = ((int(columns[k]), int(rows[k])) for k in order[wanted[order]])
        if not any(self._slices.move(group, each) for each in points):
            return False
        for wire, length in before.items():
            wire.delay_ps = self._delay_ps(wire, length, self._length(wire))
        return True

    def _slacks(self, group: Group, columns: NDArray[Any], rows: NDArray[Any]) -> _Grid:
        """Of the worst path through the group, if it were at each of those tiles."""

        def worst(wires: list[Arc]) -> _Grid:
            found = np.array(inf)
            for wire in wires:
                slack_ps = self._timing.slack_ps(wire)
                for name in {wire.source[0], wire.sink[0]}.difference(group.cells):
                    column, row = self._slices.points[name]
                    lengths = abs(columns - column) + abs(rows - row)
                    slack_ps += wire.delay_ps - self._delay_ps(wire, self._length(wire), lengths)
                found = np.minimum(found, slack_ps)
            return found

        slacks = np.array(inf)
        for name, cell in group.cells.items():
            inputs, outputs = self._inputs[name], self._outputs[name]
            now_ps = min(map(self._timing.slack_ps, outputs), default=inf)
            if cell["type"] != LUT:
                slacks = np.minimum(slacks, worst([*inputs, *outputs]))
            elif now_ps < inf:  # a path has one of its inputs and one of its outputs
                slacks = np.minimum(slacks, worst(inputs) + worst(outputs) - now_ps)
        return slacks

    def _delay_ps(self, wire: Arc, length: int, new_length: Any) -> Any:
        """A wire pays once to leave its tile, and then for each tile that it crosses."""
        leaves = np.sign(new_length) - (length > 0)
        more_ps = self._tile_ps * (new_length - length) + self._leaving_ps * np.maximum(leaves, 0)
        return np.maximum(wire.delay_ps + more_ps, 0)

    def _wires(self, group: Group) -> list[Arc]:
        return [wire for x in group.cells for wire in (*self._inputs[x], *self._outputs[x])]

    def _length(self, wire: Arc) -> int:
        (x, y), (u, v) = (self._slices.points[name] for name, _ in (wire.source, wire.sink))
        return abs(x - u) + abs(y - v)
