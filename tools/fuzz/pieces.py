"""Source text as a tree that knows how to get smaller.

Whatever keeps a kernel well defined, such as the mask on an index, is in a piece's own template.
Its children may be anything of the right type, so every way of shrinking keeps it well defined.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

Path = tuple[int, ...]


@dataclass(frozen=True)
class Piece:
    template: str
    """Each `@` stands for the next child."""
    children: tuple[Piece, ...] = ()
    fallback: str | None = None
    """Text that may replace the piece."""
    heirs: tuple[int, ...] = ()
    """The children that may replace it."""

    def __str__(self) -> str:
        fillings = [*map(str, self.children), ""]
        return "".join(chain(*zip(self.template.split("@"), fillings, strict=True)))


def fixed(template: str, *children: Piece) -> Piece:
    return Piece(template, children)


def statement(template: str, *children: Piece, heirs: tuple[int, ...] = ()) -> Piece:
    """A line or a block that may be removed."""
    return Piece(f"{template}\n", children, "", heirs)


def sequence(pieces: Iterable[Piece], separator: str = "") -> Piece:
    children = tuple(pieces)
    return Piece(separator.join("@" * len(children)), children)


def render(piece: Piece) -> str:
    """The text, indented by its braces."""
    lines, depth = [], 0
    for line in filter(None, map(str.strip, str(piece).splitlines())):
        lines.append("    " * (depth - line.startswith("}")) + line + "\n")
        depth += line.count("{") - line.count("}")
    return "".join(lines)


def shrink(root: Piece, fails: Callable[[Piece], bool]) -> Piece:
    """Replaces pieces by simpler ones, large ones first, for as long as the result still fails."""
    tried = {str(root)}
    before = None
    while before is not root:
        before = root
        pending: list[Path] = [()]
        while pending:
            path = pending.pop(0)
            for simpler in _simpler(_at(root, path)):
                candidate = _replaced(root, path, simpler)
                if str(candidate) not in tried:
                    tried.add(str(candidate))
                    if fails(candidate):
                        root = candidate
                        pending.insert(0, path)
                        break
            else:
                # From the end, so that a variable's uses go before its declaration is tried.
                pending += [(*path, k) for k in reversed(range(len(_at(root, path).children)))]
    return root


def _simpler(piece: Piece) -> Iterator[Piece]:
    if piece.fallback is not None:
        yield Piece(piece.fallback)
    yield from (piece.children[k] for k in piece.heirs)


def _at(piece: Piece, path: Path) -> Piece:
    return _at(piece.children[path[0]], path[1:]) if path else piece


def _replaced(piece: Piece, path: Path, new: Piece) -> Piece:
    if not path:
        return new
    children = list(piece.children)
    children[path[0]] = _replaced(children[path[0]], path[1:], new)
    return replace(piece, children=tuple(children))
