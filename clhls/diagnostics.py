"""Places in the source, and the messages that point at them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from clhls.errors import CompileError

Severity = Literal["error", "warning", "remark", "note"]


@dataclass(frozen=True, slots=True)
class Span:
    """A run of characters on one line. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    text: str = field(default="", compare=False, repr=False)
    """The whole line, for the caret to stand under."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


NOWHERE = Span("<built-in>", 0)


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    span: Span
    message: str
    help: str = ""
    notes: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        span = self.span
        lines = [f"{span}:{span.column}: {self.severity}: {self.message}"]
        if span.text:
            indent = len(span.text[: span.column - 1].expandtabs(4))
            lines.append(f"{span.line:5} | {span.text.expandtabs(4)}")
            lines.append(f"      | {' ' * indent}^{'~' * (span.length - 1)}")
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join([*lines, *map(str, self.notes)])


def error(span: Span, message: str, help: str = "") -> CompileError:
    """The exception for one error, ready to raise."""
    return CompileError(str(Diagnostic("error", span, message, help)))


@dataclass
class Diagnostics:
    """The messages of one compilation, in order and without repeats."""

    messages: list[Diagnostic] = field(default_factory=list)

    def add(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.messages:
            self.messages.append(diagnostic)

    def warn(self, span: Span, message: str, help: str = "") -> None:
        self.add(Diagnostic("warning", span, message, help))

    def remark(self, span: Span, message: str, help: str = "") -> None:
        self.add(Diagnostic("remark", span, message, help))
