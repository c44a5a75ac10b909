"""What all parts of report.json are made of."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from clhls.diagnostics import Span
from clhls.target import RESOURCE_NAMES

Facts = dict[str, Any]

UNITS = {"groups": "work-groups", "items": "work-items"}
"""What goes through a loop of such an origin."""

_STORAGE = {"lutram": "LUT RAM", "bram": "block RAM", "chain": "a chain of registers"}


def place(span: Span) -> Facts:
    return {"file": span.file, "line": span.line}


def places(spans: Iterable[Span]) -> list[Facts]:
    """Each line once, in order."""
    lines = sorted({(span.file, span.line) for span in spans})
    return [{"file": file, "line": line} for file, line in lines]


def scarcest(facts: Facts) -> str:
    """The kind of resource of which the design takes the largest share."""
    area, capacity = facts["area"], facts["target"]["capacity"]
    return max(RESOURCE_NAMES, key=lambda kind: area[kind] / max(capacity[kind], 1))


def storage(kind: str) -> str:
    return _STORAGE.get(kind, kind)


def interval(ii: int, exact: bool) -> str:
    return f"II={ii}" if exact else f"II=~{ii}"


def listed(words: Iterable[str], most: int = 3) -> str:
    """Without repeats, and cut short if there are many."""
    unique = [*dict.fromkeys(words)]
    rest = f" and {len(unique) - most} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + rest
