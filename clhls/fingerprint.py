"""A hash of a graph of dataclasses, such as a module or a plan, that is the same in every run."""

from __future__ import annotations

import hashlib
from collections import deque
from enum import Enum
from fractions import Fraction
from typing import Any

from clhls.diagnostics import Span


def fingerprint(*roots: object, spans: bool) -> str:
    """Covers every attribute, and which objects are shared. `spans` says if places count."""
    digest = hashlib.sha256()
    numbers: dict[int, int] = {}
    waiting: deque[Any] = deque()
    sets: deque[Any] = deque()

    # An object is spelt as a number and visited later, so long chains of nodes need no recursion.
    def spell(item: Any) -> str:
        match item:
            case None | Enum() | int() | float() | str() | bytes() | range() | Fraction():
                return repr(item)
            case Span():
                return repr(item) if spans else ""
            case list() | tuple():
                return f"[{','.join(map(spell, item))}]"
            case dict():
                return spell(list(item.items()))
            case set() | frozenset():
                sets.append(item)
                return "set"
        if "__eq__" in vars(type(item)):  # a value, with no identity of its own
            return contents(item)
        if id(item) not in numbers:
            numbers[id(item)] = len(numbers)
            waiting.append(item)
        return f"#{numbers[id(item)]}"

    def contents(item: Any) -> str:
        names = getattr(item, "__dataclass_fields__", None) or vars(item)
        return type(item).__name__ + spell([getattr(item, name) for name in names])

    digest.update(spell(roots).encode())
    while waiting or sets:
        # Sets come last, when their members have numbers that do not depend on the set's order.
        text = contents(waiting.popleft()) if waiting else str(sorted(map(spell, sets.popleft())))
        digest.update(text.encode())
    return digest.hexdigest()
