"""Splits text into lines of preprocessing tokens (C99 5.1.1.2, phases 1 to 3)."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clhls.diagnostics import Span
from clhls.frontend import limits
from clhls.frontend.problems import Fatal

_TOKEN = re.compile(
    r"""
      (?P<newline> \n )
    | (?P<space> (?: [^\S\n] | [\ufeff\x1a] )+ | //[^\n]* | /\*.*?\*/ )
    | (?P<unclosed> /\* )
    | (?P<name> [A-Za-z_][A-Za-z0-9_]* )
    | (?P<number> \.?[0-9] (?: [eEpP][+-] | [A-Za-z0-9_.] )*+ )
    | (?P<string> " (?: [^"\\\n] | \\[^\n] )*+ " )
    | (?P<character> ' (?: [^'\\\n] | \\[^\n] )*+ ' )
    | (?P<punctuator> \.\.\. | <<= | >>= | \+\+ | -- | -> | && | \|\| | << | >> | \#\#
        | [-+*/%&|^<>=!]= | [-+*/%&|^<>=!~?:;,.(){}\[\]\#] )
    | (?P<other> ["'][^\n]* | . )
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True, eq=False)
class Token:
    kind: str
    """A group of `_TOKEN`, or "pragma"."""
    text: str
    span: Span
    spaced: bool = False
    """White space comes before it."""
    hidden: frozenset[str] = frozenset()
    """The macros that it came from, which it cannot call again."""
    words: tuple[Token, ...] = ()
    """What follows `#pragma`."""


def tokenize(text: str, file: str, via: tuple[tuple[str, Span], ...] = ()) -> Iterator[list[Token]]:
    """Each logical line that has any tokens."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    spliced, starts = _splice(lines)
    tokens: list[Token] = []
    spaced = True
    for match in _TOKEN.finditer(spliced):
        kind = match.lastgroup or ""
        if kind in ("space", "newline"):
            spaced = True
            if kind == "newline" and tokens:
                yield tokens
                tokens = []
            continue
        start, end = match.span()
        row = bisect_right(starts, start) - 1
        span = Span(file, row + 1, start - starts[row] + 1, end - start, lines[row], via)
        if kind == "unclosed":
            raise Fatal(span, "this comment is never closed")
        tokens.append(Token(kind, match.group(), span, spaced))
        if len(tokens) > limits.TOKENS:
            raise too_many_tokens(span)
        spaced = False
    if tokens:
        yield tokens


def too_many_tokens(span: Span) -> Fatal:
    return Fatal(span, f"the program is past the limit of {limits.TOKENS:,} tokens")


def _splice(lines: list[str]) -> tuple[str, list[int]]:
    """Joins lines that end in a backslash. Also gives where each line starts in the result."""
    pieces, starts, length = [], [], 0
    for line in lines:
        trimmed = line.rstrip(" \t")
        piece = trimmed[:-1] if trimmed.endswith("\\") else line + "\n"
        pieces.append(piece)
        starts.append(length)
        length += len(piece)
    return "".join(pieces), starts


def kind_of(text: str) -> str | None:
    """The kind of token that the text is, if it is exactly one."""
    match = _TOKEN.match(text)
    if match and match.end() == len(text) and match.lastgroup not in ("space", "unclosed"):
        return match.lastgroup
    return None


def spelling(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).lstrip()


def split_list(tokens: list[Token], opening: int) -> tuple[list[list[Token]], int] | None:
    """The comma-separated items in the parentheses at `opening`, and the position after them."""
    items: list[list[Token]] = [[]]
    depth = 0
    for position in range(opening + 1, len(tokens)):
        token = tokens[position]
        if depth == 0 and token.text == ")":
            return ([] if items == [[]] else items), position + 1
        if depth == 0 and token.text == ",":
            items.append([])
        else:
            depth += (token.text == "(") - (token.text == ")")
            items[-1].append(token)
    return None
