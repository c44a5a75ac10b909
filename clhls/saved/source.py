"""A program's tokens after the preprocessor, with the options and target that it is built for.

They need no header and no macro, so no file is read when they are compiled.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from clhls.frontend import Token
from clhls.options import Debug, Options
from clhls.saved.archive import storable
from clhls.saved.places import Index, Places, PlaceWriter
from clhls.saved.target import SavedTarget
from clhls.target import Target

_Kind = Literal["name", "number", "string", "character", "punctuator", "other"]
_Word = tuple[_Kind, str, Index, bool]
"""A token's kind, text and place, and whether white space comes before it."""


@dataclass(frozen=True)
class _Pragma:
    place: Index
    words: list[_Word]


@dataclass(frozen=True)
class SavedSource:
    filename: str
    text: str
    """Of the main file, for the report's listing."""
    options: Options
    """A field that the file lacks takes its default, so fields may be added but not renamed."""
    target: SavedTarget
    places: Places
    tokens: list[_Word | _Pragma]

    @staticmethod
    def of(
        tokens: Sequence[Token], filename: str, text: str, options: Options, target: Target
    ) -> SavedSource:
        place = PlaceWriter()

        def word(token: Token) -> _Word:
            return cast(_Kind, token.kind), storable(token.text), place(token.span), token.spaced

        return SavedSource(
            storable(filename),
            storable(text),
            replace(options, defines=(), include_dirs=(), debug=Debug()),
            SavedTarget.of(target),
            place.places,
            [
                _Pragma(place(x.span), list(map(word, x.words))) if x.kind == "pragma" else word(x)
                for x in tokens
            ],
        )

    def restore(self) -> list[Token]:
        spans = self.places.restore()

        def token(each: _Word | _Pragma) -> Token:
            if isinstance(each, _Pragma):
                words = tuple(map(token, each.words))
                return Token("pragma", "#pragma", spans[each.place], words=words)
            return Token(each[0], each[1], spans[each[2]], each[3])

        return list(map(token, self.tokens))
