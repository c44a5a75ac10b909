"""One `--io` option, as the kinds of endpoint read it."""

from __future__ import annotations

import re

from clhls.errors import ToolchainError
from clhls.manifest import StreamInfo

_RATE = re.compile(r"([0-9]+(?:\.[0-9]+)?)([kM]?)")
_PREFIXES = {"": 1, "k": 1e3, "M": 1e6}
_MOST_ERROR = 0.05


class Request:
    """`KIND:KEY=VALUE,...`, where a kind may also be `FILE.py:FUNCTION`."""

    def __init__(self, stream: StreamInfo, clock_mhz: float) -> None:
        self.stream, self.clock_hz = stream, clock_mhz * 1e6
        self.direction, self.width = stream.direction, 8 * stream.size_bytes
        found = re.fullmatch(r"(.*\.py:\w+|[^:]*)(?::(.*))?", stream.endpoint, re.DOTALL)
        assert found
        self.kind = found[1]
        pairs = [each.partition("=") for each in found[2].split(",")] if found[2] else []
        self.settings = {key: value for key, _, value in pairs}
        """Those that have not been read yet."""

    def error(self, problem: str) -> ToolchainError:
        return ToolchainError(f"--io {self.stream.name}={self.stream.endpoint}: {problem}")

    def text(self, key: str, default: str | None = None) -> str:
        if (value := self.settings.pop(key, default)) is None:
            raise self.error(f"it needs {key}=")
        return value

    def number(self, key: str, default: str | None = None) -> float:
        text = self.text(key, default)
        if not (found := _RATE.fullmatch(text)) or not float(found[1]):
            raise self.error(f"{key} must be a positive number such as 48k, not '{text}'")
        return float(found[1]) * _PREFIXES[found[2]]

    def cycles(self, hz: float, least: int = 1, most_error: float = _MOST_ERROR) -> int:
        """The whole cycles of the kernels' clock that come nearest to a period."""
        cycles = max(round(self.clock_hz / hz), least)
        if abs(self.clock_hz / cycles / hz - 1) > most_error:
            raise self.error(
                f"a clock of {self.clock_hz / 1e6:.4g} MHz misses its rate by "
                f"{abs(self.clock_hz / cycles / hz - 1):.0%}; change the rate, or --clock"
            )
        return cycles

    def require(self, direction: str) -> None:
        if self.direction != direction:
            verbs = ("reads", "writes") if self.direction == "in" else ("writes", "reads")
            raise self.error("the program {} this stream, and it must be one it {}".format(*verbs))

    def integer(self, *lanes: int) -> tuple[int, bool]:
        """The bits of an integer element, or of one lane of a vector, and whether it is signed."""
        found = re.fullmatch(r"(u?)int(8|16|32)", self.stream.scalar or "")
        if not found or self.width // int(found[2]) not in lanes:
            pairs = ", or pairs of them" * (2 in lanes)
            raise self.error(f"its elements must be integers of up to 32 bits{pairs}")
        return int(found[2]), not found[1]
