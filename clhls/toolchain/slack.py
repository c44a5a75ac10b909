"""Static timing of a routed design, from the delays that nextpnr writes as SDF."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from math import inf

_WORST = r"\(-?\d+:-?\d+:(-?\d+)\)"
_ENTRY = re.compile(
    r"\(INSTANCE (?P<cell>.*)\)$"
    rf"|\(INTERCONNECT (\S+)/(\w+) (\S+)/(\w+) {_WORST}"
    rf"|\(IOPATH (\w+) (\w+) {_WORST}"
    rf"|\(SETUPHOLD \(posedge (\w+)\) \(\w+ (\w+)\) {_WORST}",
    re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(.)")

Pin = tuple[str, str]
"""The name of a cell, and of one of its ports."""


@dataclass(eq=False)
class Arc:
    source: Pin
    sink: Pin
    delay_ps: float


class Timing:
    """`period_ps` gives the period of the clock at a pin. After changing a delay, `update`."""

    def __init__(self, sdf: str, period_ps: Callable[[Pin], float]) -> None:
        wires, arcs, cell = list[Arc](), list[Arc](), ""
        self._deadlines: dict[Pin, float] = {}
        self._clocks: set[Pin] = set()
        for entry in _ENTRY.finditer(sdf):
            match [_ESCAPE.sub(r"\1", each) for each in entry.groups() if each is not None]:
                case [cell]:
                    pass
                case [driver, output, load, port, delay]:
                    wires.append(Arc((driver, output), (load, port), int(delay)))
                case [port, output, delay] if entry[0].startswith("(IOPATH"):
                    arcs.append(Arc((cell, port), (cell, output), int(delay)))
                case [port, clock, setup]:
                    self._clocks.add((cell, clock))
                    self._deadlines[cell, port] = period_ps((cell, clock)) - int(setup)
        self.wires = [each for each in wires if each.sink not in self._clocks]
        """The arcs between cells, but for those of the clocks."""
        into: dict[Pin, list[Arc]] = defaultdict(list)
        for each in (*self.wires, *arcs):
            into[each.sink].append(each)
        sources = {pin: [each.source for each in found] for pin, found in into.items()}
        self._arcs = [x for pin in TopologicalSorter(sources).static_order() for x in into[pin]]
        self.update()

    def update(self) -> None:
        self._arrival = arrival = defaultdict(lambda: -inf, dict.fromkeys(self._clocks, 0.0))
        for arc in self._arcs:
            arrival[arc.sink] = max(arrival[arc.sink], arrival[arc.source] + arc.delay_ps)
        self._required = required = defaultdict(lambda: inf, self._deadlines)
        for arc in reversed(self._arcs):
            required[arc.source] = min(required[arc.source], required[arc.sink] - arc.delay_ps)

    def slack_ps(self, arc: Arc) -> float:
        """Of the worst path through it. Infinite if no clock times it."""
        return self._required[arc.sink] - self._arrival[arc.source] - arc.delay_ps
