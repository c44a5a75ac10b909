"""Places in the source. Each is stored once, and the text of each line once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from clhls.diagnostics import Span
from clhls.saved.archive import storable

Index = Annotated[int, Meta(ge=0, lt=1 << 32)]
"""A position in one of the file's lists, or a count."""


@dataclass
class Places:
    lines: list[tuple[str, int, str]] = field(default_factory=list)
    """Each a file, a line's number and its text."""
    spans: list[tuple[Index, Index, Index]] = field(default_factory=list)
    """Each one of `lines`, a column and a length."""

    def restore(self) -> list[Span]:
        located = ((self.lines[line], column, length) for line, column, length in self.spans)
        return [Span(file, n, column, length, text) for (file, n, text), column, length in located]


class PlaceWriter:
    """Call it for the index of a span."""

    def __init__(self) -> None:
        self.places = Places()
        self._lines: dict[tuple[str, int, str], int] = {}
        self._spans: dict[Span, int] = {}

    def __call__(self, span: Span) -> int:
        if span not in self._spans:
            if (line := (span.file, span.line, span.text)) not in self._lines:
                self._lines[line] = len(self._lines)
                self.places.lines.append((storable(span.file), span.line, storable(span.text)))
            self._spans[span] = len(self._spans)
            self.places.spans.append((self._lines[line], span.column, span.length))
        return self._spans[span]
