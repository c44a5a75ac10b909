"""Drops from a C file every declaration that its top functions do not reach.

This works on tokens, before the parser, so what is dropped may use anything: the host's library,
function pointers, inline assembly. Where the tokens leave a doubt, a declaration is kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from clhls.frontend.syntax.tokens import Token

_Item = list[Token]
"""One declaration or definition at file scope, or one pragma."""

_TAGS = ("struct", "union", "enum")
_TYPE_WORDS = ("void", "char", "short", "int", "long", "float", "double", "signed", "unsigned")
_QUALIFIERS = ("*", "const", "volatile", "restrict", "__restrict", "__restrict__")
_WITH_OPERAND = ("__attribute__", "__attribute", "__typeof__", "__typeof", "asm", "__asm__")
_AFTER_NAME = ("(", "[", ",", ";", "=", ")", *_WITH_OPERAND)


def reachable(tokens: list[Token], tops: Sequence[str]) -> tuple[list[Token], set[str]]:
    """The tokens that are needed, and the names of all the functions that the file defines."""
    items = _items(tokens)
    declaring: dict[str, list[int]] = defaultdict(list)
    types, functions = set(_TYPE_WORDS), set[str]()
    for index, item in enumerate(items):
        declared = list(_declarators(item))
        if _heads_a_function(item) and item[-1].text == "}":
            del declared[1:]  # the rest are its parameters
        for name in (*declared, *_tags_and_enumerators(item)):
            declaring[name].append(index)
        if any(token.text == "typedef" for token in item[:3]):
            types.update(declared)
        elif item[-1].text == "}":
            functions.update(declared[-1:])

    kept = {index for index, item in enumerate(items) if item[0].kind == "pragma"}
    pending = list(tops)
    while pending:
        for index in declaring.pop(pending.pop(), ()):
            if index not in kept:
                kept.add(index)
                pending += _mentions(items[index], types)
    return [token for index in sorted(kept) for token in items[index]], functions


def _items(tokens: list[Token]) -> list[_Item]:
    items: list[_Item] = []
    item: _Item = []
    depth, is_function = 0, False
    for token in tokens:
        if token.text == "{" and not depth:
            if not item and items:  # old C declares the parameters between them and the body
                while len(items) > 1 and not _heads_a_function(items[-1]):
                    item = items.pop() + item
                item = items.pop() + item
            is_function = (
                not item
                or item[-1].text == ";"
                or (item[-1].text == ")" and not _opens_a_type(item))
            )
        item.append(token)
        depth = max(depth + _nesting(token), 0)
        ends = token.text == ";" or (token.text == "}" and is_function)
        if not depth and (ends or item[0].kind == "pragma"):
            items.append(item)
            item, is_function = [], False
    return [*items, item] if item else items


def _heads_a_function(item: _Item) -> bool:
    """As `int f(a, b) int a;` does."""
    return any(a.text == ")" and b.text.isidentifier() for a, b in pairwise(item))


def _opens_a_type(item: _Item) -> bool:
    """Whether a brace after these tokens starts the members of a type, or a literal's."""
    outer = [token.text for token in _outermost(item) if token.text not in (*_WITH_OPERAND, "(")]
    return "=" in outer or not outer or outer[-1] in _TAGS


def _nesting(token: Token) -> int:
    return (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))


def _outermost(item: _Item) -> Iterator[Token]:
    """Those outside all brackets, and each bracket that opens there. In `(*p)[4]`, `p` is one."""
    depth = 0
    for token, following in pairwise([*item, item[-1]]):
        if not depth:
            if token.text == ")" or (token.text, following.text) == ("(", "*"):
                continue
            yield token
        depth = max(depth + _nesting(token), 0)


def _declarators(item: _Item) -> Iterator[str]:
    in_initialiser, previous = False, ""
    for token, following in pairwise(_outermost(item)):
        in_initialiser = token.text == "=" or (in_initialiser and token.text != ",")
        is_name = token.kind == "name" and token.text not in _WITH_OPERAND
        is_type = previous in _TAGS or token.text in (*_TYPE_WORDS, *_TAGS)
        if is_name and not is_type and not in_initialiser and following.text in _AFTER_NAME:
            yield token.text
        previous = token.text


def _tags_and_enumerators(item: _Item) -> Iterator[str]:
    if item[-1].text == "}":  # a function's own are not seen outside it
        return
    texts = [token.text for token in item]
    tag, depth, enum_depth = "", 0, None
    for k, text in enumerate(texts):
        if text in _TAGS:
            tag = text
        elif text == "{" and tag:
            yield f"tag {texts[k - 1]}"
            tag, enum_depth = "", depth + 1 if tag == "enum" else None
        elif text in (";", "=", "*"):
            tag = ""
        elif depth == enum_depth and texts[k - 1] in ("{", ",") and item[k].kind == "name":
            yield text
        depth += _nesting(item[k])
        if enum_depth is not None and depth < enum_depth:
            enum_depth = None


def _mentions(item: _Item, types: set[str]) -> Iterator[str]:
    """The names that it uses, without members and the variables that hide others."""
    scopes: list[set[str]] = [set()]
    texts = ["", "", "", *(token.text for token in item)]
    after_type, parentheses = False, 0
    for k, token in enumerate(item, 3):
        text, previous = token.text, texts[k - 1]
        parentheses += (text == "(") - (text == ")")
        if text == "{":
            scopes.append(set())
        elif text == "}" and len(scopes) > 1:
            scopes.pop()
        elif token.kind == "pragma":
            yield from (word.text for word in token.words)
        elif previous in _TAGS:
            yield f"tag {text}"
        elif token.kind == "name" and previous not in (".", "->"):
            is_parameter = len(scopes) == 1 and parentheses == 1
            is_local = len(scopes) > 1 and not parentheses and "extern" not in texts[k - 3 : k]
            is_variable = texts[k + 1 : k + 2] != ["("] and text not in types
            if after_type and is_variable and (is_parameter or is_local) and item[-1].text == "}":
                scopes[-1].add(text)
            elif not any(text in scope for scope in scopes):
                yield text
        after_type = text in types or previous in _TAGS or (after_type and text in _QUALIFIERS)
