"""Turns preprocessing tokens into the tokens of pycparser's grammar.

OpenCL's words take the parts of C's: an address space or an `__attribute__` is a qualifier, and
`kernel` is a function specifier. An attribute before a statement takes the part of a pragma.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pycparser import c_lexer

from clhls.diagnostics import Span
from clhls.frontend import limits
from clhls.frontend.dialect import Dialect
from clhls.frontend.problems import Fatal
from clhls.frontend.syntax.tokens import Token, split_list, tokenize

QUALIFIER = "VOLATILE"
_ACCESS = ("read_only", "write_only", "read_write")
_QUALIFIERS = ("global", "local", "constant", "private", *_ACCESS)

# The part of speech of each fixed word, and its plain spelling.
_C_WORDS: dict[str, tuple[str, str]] = {
    **{text: (kind, text) for text, kind in c_lexer._keyword_map.items()},
    **{fixed.literal: (fixed.tok_type, fixed.literal) for fixed in c_lexer._fixed_tokens},
    **{
        f"__{word}{suffix}": (word.upper(), word)
        for word in ("const", "inline", "restrict", "signed", "typeof", "volatile")
        for suffix in ("", "__")
    },
    "__alignof": ("SIZEOF", "_Alignof"),
    "__alignof__": ("SIZEOF", "_Alignof"),
    "__builtin_offsetof": ("OFFSETOF", "offsetof"),
}
WORDS = _C_WORDS | {
    **{prefix + word: (QUALIFIER, word) for word in _QUALIFIERS for prefix in ("", "__")},
    "__generic": (QUALIFIER, "generic"),
    "kernel": ("INLINE", "kernel"),
    "__kernel": ("INLINE", "kernel"),
    "vec_step": ("SIZEOF", "vec_step"),
}
_WORDS_OF = {
    Dialect.C: _C_WORDS,
    Dialect.OPENCL_1: WORDS,
    Dialect.OPENCL_2: WORDS | {"generic": WORDS["__generic"]},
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


def words(tokens: list[Token], dialect: Dialect) -> list[Word]:
    fixed, is_opencl = _WORDS_OF[dialect], dialect is not Dialect.C
    tokens = list(_without_templates(tokens))
    result: list[Word] = []
    position = depth = 0
    while position < len(tokens):
        token = tokens[position]
        position += 1
        kind, text = fixed.get(token.text) or (_KINDS.get(token.kind, "STRAY"), token.text)
        if text in _ATTRIBUTE:
            text, position = _attributes(tokens, position - 1)
            previous = result[-1].value if result else ";"
            following = [token.text for token in tokens[position : position + 2]]
            kind = "PPPRAGMA" if _before_statement(previous, following) else QUALIFIER
        elif text == "generic" and kind == "ID" and is_opencl:
            # Before OpenCL C 2.0 it is an ordinary name, but a type after it shows what was meant.
            following = [token.kind + token.text for token in tokens[position : position + 2]]
            if re.fullmatch(r"name\w+ (name\w+|punctuator\*)", " ".join(following)):
                kind = QUALIFIER
        elif text in ("channel", "pipe") and is_opencl:
            # These are ordinary names too, but a name is never followed by two more.
            following = [token.kind for token in tokens[position : position + 2]]
            if following == ["name", "name"] or (result and result[-1].value in _ACCESS):
                kind = QUALIFIER
        elif text == "^" and dialect is Dialect.OPENCL_2 and _starts_operand(result):
            raise Fatal(token.span, "blocks are not supported", "call a function instead")
        elif token.kind == "punctuator":
            depth += (text in "([{") - (text in ")]}")
            if depth > limits.NESTING:
                message = f"brackets nest past the limit of {limits.NESTING} levels"
                raise Fatal(token.span, message)
        result.append(Word(kind, text, 0, 0, "", token))
    return result


def _starts_operand(before: list[Word]) -> bool:
    return bool(before) and before[-1].type in ("LPAREN", "COMMA", "EQUALS")


def _without_templates(tokens: list[Token]) -> Iterator[Token]:
    """Spells `ap_int<N>` and `ap_uint<N>` with the attribute that they stand for."""

    def spelt(text: str, span: Span) -> list[Token]:
        return [replace(token, span=span) for token in next(tokenize(text, span.file))]

    depth = None
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.text in ("ap_int", "ap_uint") and following and following.text == "<":
            base, depth = "int" if token.text == "ap_int" else "unsigned", -1
            yield from spelt(f"__typeof__({base} __attribute__((__ap_int(", token.span)
        elif depth == -1:
            depth = 0
        elif depth == 0 and token.text == ">":
            depth = None
            yield from spelt("))))", token.span)
        else:
            if depth is not None:
                depth += (token.text == "(") - (token.text == ")")
            yield token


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
