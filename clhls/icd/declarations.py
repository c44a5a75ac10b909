"""A preprocessed source as a list of declarations: to link sources, and to quote a kernel's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from clhls.frontend import Token
from clhls.frontend.syntax.tokens import split_list

_OPENING, _CLOSING = "({[", ")}]"
_ATTRIBUTE = ("__attribute__", "__attribute")
_INTEGERS = ("char", "short", "long", "int")
_SPACES = ("global", "local", "constant", "private")
_ACCESSES = ("read_only", "write_only", "read_write")
_QUALIFIERS = ("const", "restrict", "volatile", "pipe")
_OPAQUE = ("image2d_t", "sampler_t")


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter, as the source spells it."""

    type_name: str
    words: frozenset[str]
    """Its address space, its access, and the qualifiers of what it points to."""
    opaque_type: str | None
    """Which of `_OPAQUE` it is, under whatever name a typedef gives that."""


@dataclass(frozen=True)
class Heading:
    attributes: list[str]
    parameters: list[Parameter]


def split(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Each declaration, function or pragma at program scope."""
    current: list[Token] = []
    depth, is_function = 0, False
    for token in tokens:
        if depth == 0 and token.text == "{":
            plain = _without_attributes(current)[0]
            is_function = bool(plain) and plain[-1].text == ")"
            is_function &= not any(each.text == "=" for each in plain)
        current.append(token)
        depth += _nesting(token)
        ends = token.text == ";" or (token.text == "}" and is_function)
        if depth == 0 and (ends or (token.kind == "pragma" and len(current) == 1)):
            yield current
            current, is_function = [], False
    if current:
        yield current


def joined(units: Iterable[Sequence[Token]]) -> list[Token]:
    """One source from several. What a later one repeats, as from a shared header, is left out."""
    tokens: list[Token] = []
    earlier: set[tuple[str, ...]] = set()
    for unit in units:
        spelt = [(each, tuple(token.text for token in each)) for each in split(unit)]
        for declaration, words in spelt:
            if words not in earlier or declaration[0].kind == "pragma":
                tokens += declaration
        earlier.update(words for _, words in spelt)
    return tokens


def heading(tokens: Iterable[Token], kernel: str) -> Heading:
    """Of a kernel that the compiler has accepted."""
    attributes: list[str] = []
    parameters: list[Parameter] = []
    opaque = {name: name for name in _OPAQUE}
    for declaration in split(tokens):
        body = next((k for k, each in enumerate(declaration) if each.text == "{"), None)
        plain, own = _without_attributes(declaration[:body])
        opaque |= _other_names(plain, opaque)
        opening = next((k for k, each in enumerate(plain) if each.text == "("), 0)
        if opening and plain[opening - 1].text == kernel:
            attributes += [each for each in own if each not in attributes]
            if body is not None:
                parameters = [_parameter(each, opaque) for each in _items(plain, opening)[0]]
    return Heading(attributes, parameters)


def _other_names(declaration: list[Token], opaque: Mapping[str, str]) -> dict[str, str]:
    """Those that it gives to an opaque type, if it is a typedef of one."""
    words = [each.text for each in declaration]
    named = next((opaque[word] for word in words if word in opaque), None)
    if "typedef" not in words or named is None:
        return {}
    return {word: named for word, after in pairwise(words) if after in (",", ";")}


def _parameter(tokens: list[Token], opaque: Mapping[str, str]) -> Parameter:
    words = [_keyword(each.text) for each in tokens]
    if is_array := "[" in words:
        words = words[: words.index("[")]
    words = [word for word in words if word not in "()"][:-1] + ["*"] * is_array
    pointee = words[: words.index("*")] if "*" in words else []
    kept = {*pointee} & {*_QUALIFIERS} | {*words} & {*_SPACES, *_ACCESSES, "restrict", "pipe"}
    named = [word for word in words if word not in (*_SPACES, *_ACCESSES, *_QUALIFIERS, "*")]
    type_name = _type_name(named) + "*" * words.count("*")
    return Parameter(type_name, frozenset(kept), opaque.get(type_name))


def _type_name(words: list[str]) -> str:
    """An integer type has OpenCL's name, in whatever order C's words for it come."""
    if not {*words} <= {*_INTEGERS, "signed", "unsigned"}:
        return " ".join(words)
    return "u" * ("unsigned" in words) + next((x for x in _INTEGERS if x in words), "int")


def _keyword(word: str) -> str:
    return bare if (bare := word.strip("_")) in (*_SPACES, *_ACCESSES, *_QUALIFIERS) else word


def _without_attributes(tokens: list[Token]) -> tuple[list[Token], list[str]]:
    """Also gives those that are outside all brackets, each with no white space."""
    plain: list[Token] = []
    attributes: list[str] = []
    position = depth = 0
    while position < len(tokens):
        if tokens[position].text in _ATTRIBUTE:
            inner, _ = _items(tokens, position + 2)
            if depth == 0:
                attributes += ["".join(token.text for token in each) for each in inner]
            _, position = _items(tokens, position + 1)
        else:
            plain.append(tokens[position])
            depth += _nesting(tokens[position])
            position += 1
    return plain, attributes


def _items(tokens: list[Token], opening: int) -> tuple[list[list[Token]], int]:
    return split_list(tokens, opening) or ([], len(tokens))


def _nesting(token: Token) -> int:
    return (token.text in _OPENING) - (token.text in _CLOSING) if token.kind == "punctuator" else 0
