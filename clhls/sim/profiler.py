"""Reads the counters of a simulated design, before and after each launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from clhls.backend.counters import Key
from clhls.sim.bench import Bench

Summary = Callable[[str, Counter[Any]], dict[str, Any]]
"""Makes a profile from a launched kernel's name and what was counted while it ran."""


class Profiler:
    def __init__(self, bench: Bench, ports: Mapping[str, Key], summarise: Summary) -> None:
        self._bench, self._ports, self._summarise = bench, ports, summarise
        self._at_start: dict[str, Counter[Any]] = {}

    def start(self, kernel: str) -> None:
        self._at_start[kernel] = self._read()

    def finish(self, kernel: str) -> dict[str, Any]:
        counts = self._read()
        counts.subtract(self._at_start.pop(kernel))
        return self._summarise(kernel, counts)

    def _read(self) -> Counter[Any]:
        counts: Counter[Any] = Counter()
        for port, key in self._ports.items():
            counts[key] += self._bench.peek(port)
        return counts
