"""Turns preprocessing tokens into the tokens of pycparser's grammar.

OpenCL's words take the parts of C's: an address space or an `__attribute__` is a qualifier, and
`kernel` is a function specifier. An attribute before a statement takes the part of a pragma.
"""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

from pycparser import c_lexer

from clhls.diagnostics import Span
from clhls.frontend import limits
from clhls.frontend.problems import Fatal
from clhls.frontend.syntax.tokens import Token, split_list

QUALIFIER = "VOLATILE"
_ACCESS = ("read_only", "write_only", "read_write")
_QUALIFIERS = ("global", "local", "constant", "private", *_ACCESS)

# The part of speech of each fixed word, and its plain spelling.
WORDS: dict[str, tuple[str, str]] = {
    **{text: (kind, text) for text, kind in c_lexer._keyword_map.items()},
    **{fixed.literal: (fixed.tok_type, fixed.literal) for fixed in c_lexer._fixed_tokens},
    **{prefix + word: (QUALIFIER, word) for word in _QUALIFIERS for prefix in ("", "__")},
    **{
        f"__{word}{suffix}": (word.upper(), word)
        for word in ("const", "inline", "restrict", "signed", "typeof", "volatile")
        for suffix in ("", "__")
    },
    "kernel": ("INLINE", "kernel"),
    "__kernel": ("INLINE", "kernel"),
    "vec_step": ("SIZEOF", "vec_step"),
    "__alignof": ("SIZEOF", "_Alignof"),
    "__alignof__": ("SIZEOF", "_Alignof"),
    "__builtin_offsetof": ("OFFSETOF", "offsetof"),
}
_KINDS = {
    "name": "ID",
    "number": "INT_CONST_DEC",
    "character": "CHAR_CONST",
    "string": "STRING_LITERAL",
    "pragma": "PPPRAGMA",
}
_ATTRIBUTE = ("__attribute__", "__attribute")


@dataclass(frozen=True)
class Attribute:
    name: str
    span: Span
    arguments: list[list[Token]]


class AttributeGroup(str):
    """`__attribute__((...))`. pycparser keeps qualifiers as strings, so this is one."""

    attributes: list[Attribute]


@dataclass(slots=True)
class Word(c_lexer.Token):
    source: Token


def words(tokens: list[Token]) -> list[Word]:
    result: list[Word] = []
    position = depth = 0
    while position < len(tokens):
        token = tokens[position]
        position += 1
        kind, text = WORDS.get(token.text) or (_KINDS.get(token.kind, "STRAY"), token.text)
        if text in _ATTRIBUTE:
            text, position = _attributes(tokens, position - 1)
            previous = result[-1].value if result else ";"
            following = [token.text for token in tokens[position : position + 2]]
            kind = "PPPRAGMA" if _before_statement(previous, following) else QUALIFIER
        elif text in ("channel", "pipe"):
            # These are ordinary names too, but a name is never followed by two more.
            following = [token.kind for token in tokens[position : position + 2]]
            if following == ["name", "name"] or (result and result[-1].value in _ACCESS):
                kind = QUALIFIER
        elif token.kind == "punctuator":
            depth += (text in "([{") - (text in ")]}")
            if depth > limits.NESTING:
                message = f"brackets nest past the limit of {limits.NESTING} levels"
                raise Fatal(token.span, message)
        result.append(Word(kind, text, 0, 0, "", token))
    return result


def stray_message(token: Token) -> str:
    first = token.text[0]
    if first in "\"'":
        return f"missing the closing {first}"
    if first == "\ufffd":
        return "a byte that is not UTF-8 stands outside a comment"
    if first.isascii() and first.isprintable():
        return f"stray '{token.text}' in the program"
    name = unicodedata.name(first, "a control character").lower()
    return f"stray U+{ord(first):04X} ({name}); outside comments and strings, use ASCII"


def _before_statement(previous: str, following: list[str]) -> bool:
    match following:
        case ["for" | "while" | "do", *_] | [_, ":"]:
            return True
        case [";" | "{", *_]:
            return previous in (";", "{", ":")
    return False


def _attributes(tokens: list[Token], position: int) -> tuple[AttributeGroup, int]:
    """A run of `__attribute__((...))`, and the position after it."""
    group = AttributeGroup("__attribute__")
    group.attributes = []
    while position < len(tokens) and tokens[position].text in _ATTRIBUTE:
        opened = [token.text for token in tokens[position + 1 : position + 3]] == ["(", "("]
        found = split_list(tokens, position + 2) if opened else None
        if found is None or found[1] == len(tokens) or tokens[found[1]].text != ")":
            raise Fatal(tokens[position].span, "expected '__attribute__((...))'")
        group.attributes += [_attribute(item) for item in found[0] if item]
        position = found[1] + 1
    return group, position


def _attribute(item: list[Token]) -> Attribute:
    name = item[0]
    found = split_list(item, 1) if len(item) > 1 and item[1].text == "(" else ([], 1)
    if name.kind != "name" or found is None or found[1] != len(item):
        raise Fatal(name.span, "expected an attribute: a name, with any arguments in parentheses")
    return Attribute(name.text.strip("_"), name.span, found[0])
