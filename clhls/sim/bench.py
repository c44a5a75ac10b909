"""What the two simulators have in common: a clocked design with memory and streams attached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol


class Bench(Protocol):
    """Ports are those of `backend.monitors.Monitored`, and streams are numbered as in the manifest.

    The bench offers an element on each input stream whenever it has one, and always takes one.
    If its settings have a latency it is the ideal memory; if not, the design has a board's
    controller attached, and the bench only keeps the data.
    """

    def poke(self, port: str, value: int) -> None:
        """Sets an input, from the next cycle on."""

    def peek(self, port: str) -> int:
        """An output in the last cycle, as the clock edge at its end sees it."""

    def run(self, cycles: int, awaited: tuple[int, int] | None = None) -> int:
        """Gives the cycles run: fewer after an event, or once a stream holds that many elements."""

    def send(self, stream: int, elements: Sequence[int]) -> None: ...

    def available(self, stream: int) -> int:
        """How many elements `collect` would give."""

    def collect(self, stream: int) -> list[int]: ...

    def close(self) -> None: ...
