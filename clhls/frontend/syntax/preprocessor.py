"""The preprocessor's directives (C99 6.10)."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from clhls.diagnostics import NOWHERE, Span
from clhls.frontend import limits
from clhls.frontend.dialect import BUILT_IN_FOLDER, Dialect
from clhls.frontend.problems import Fatal, Invalid, Problems, suggestion
from clhls.frontend.syntax import conditions
from clhls.frontend.syntax.macros import Macros
from clhls.frontend.syntax.tokens import Token, spelling, tokenize, too_many_tokens
from clhls.options import Options

_HEADERS = Path(__file__).parent
_C_HEADERS = _HEADERS / "c"
_HOST_HEADERS = re.compile(
    r"(complex|ctype|dirent|errno|fcntl|fenv|getopt|locale|malloc|memory|omp|pthread|sched|setjmp"
    r"|signal|stdarg|strings|time|unistd|wchar|sys/\w+)\.h"
)
"""These declare nothing that a kernel could use."""
_CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif")
_DIRECTIVES = (*_CONDITIONALS, "define", "undef", "include", "pragma", "error", "warning", "line")
_SCOPES = ("work_item", "work_group", "device", "all_svm_devices")
_FEATURES = (
    *("int64", "fp64", "images", "read_write_images", "generic_address_space"),
    *("program_scope_global_variables", "work_group_collective_functions"),
)
"""The optional parts of OpenCL C 3.0 that exist."""
_UNEXPANDED_PRAGMAS = ("OPENCL", "STDC", "GCC")


def read_source(path: str | Path) -> str:
    """A source file's text, cut short if it is past the limit. Comments may be in any encoding."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(limits.SOURCE_CHARACTERS + 1)


def preprocess(text: str, filename: str, options: Options, problems: Problems) -> list[Token]:
    """The program's tokens. Each pragma is one token of kind "pragma"."""
    return _Preprocessor(options, problems).run(text, filename)


@dataclass
class _Conditional:
    start: Token
    active: bool
    decided: bool
    """No later branch can be taken."""
    in_else: bool = False


@dataclass
class _File:
    name: str
    depth: int
    conditionals: list[_Conditional] = field(default_factory=list)
    renumbered: tuple[str, int] | None = None
    """After `#line`: the name to show, and what to add to line numbers."""

    @property
    def active(self) -> bool:
        return not self.conditionals or self.conditionals[-1].active


class _Preprocessor:
    def __init__(self, options: Options, problems: Problems) -> None:
        self._options = options
        self._is_c = Dialect.of(options) is Dialect.C
        self._problems = problems
        self._macros = Macros(problems)
        self._once: set[str] = set()
        self._characters = 0
        self._tokens_read = 0
        self._includes = 0

    def run(self, text: str, filename: str) -> list[Token]:
        self._predefine()
        tokens = self._macros.expand(self._tokens(text, _File(filename, 0), ()))
        result = []
        for token in tokens:
            result.append(self._operator(token, tokens) if token.text == "_Pragma" else token)
            if len(result) > limits.TOKENS:
                raise too_many_tokens(token.span)
        return result

    def _predefine(self) -> None:
        options = self._options
        for line in _predefined(self._is_c, options.opencl_version, options.fast_relaxed_math):
            self._macros.define(line[2], line[3:])
        for definition in self._options.defines:
            name, equals, value = definition.partition("=")
            text = f"#define {name} {value if equals else 1}"
            with self._problems.recovering():
                _, directive, *rest = next(tokenize(text, "<command line>"))
                self._macros.define(_macro_name(directive, rest), rest[1:])

    def _tokens(self, text: str, file: _File, via: tuple[tuple[str, Span], ...]) -> Iterator[Token]:
        """A file's tokens, not yet expanded. Directives take effect as they are passed."""
        self._admit(text, Span(file.name, 1, via=via))
        for line in tokenize(text, file.name, via):
            self._tokens_read += len(line)
            if self._tokens_read > limits.TOKENS:
                raise too_many_tokens(line[0].span)
            if line[0].text != "#":
                if file.active:
                    yield from _renumbered(line, file)
            elif len(line) > 1:
                with self._problems.recovering():
                    yield from self._directive(file, line)
        if file.conditionals:
            start = file.conditionals[-1].start
            raise Fatal(start.span, f"this #{start.text} has no #endif")

    def _admit(self, text: str, start: Span) -> None:
        self._characters += len(text)
        if self._characters > limits.SOURCE_CHARACTERS:
            limit = f"{limits.SOURCE_CHARACTERS:,} characters"
            raise Fatal(start, f"the source and its headers are past the limit of {limit}")
        if "\0" in text:
            message = "the file holds NUL bytes, so it is UTF-16 or is not text"
            raise Fatal(start, message, "save it as UTF-8")

    def _directive(self, file: _File, line: list[Token]) -> Iterator[Token]:
        _, name, *rest = _renumbered(line, file)
        if name.text in _CONDITIONALS:
            self._conditional(file, name, rest)
            return
        if not file.active:
            return
        match name.text:
            case "define":
                self._macros.define(_macro_name(name, rest), rest[1:])
            case "undef":
                self._macros.undefine(_macro_name(name, rest).text)
            case "include":
                yield from self._include(file, name, rest)
            case "pragma" if spelling(rest) == "once":
                self._once.add(os.path.realpath(file.name))
            case "pragma":
                yield self._pragma(name.span, rest)
            case "error":
                raise Fatal(name.span, f"#error {spelling(rest)}")
            case "warning":
                self._problems.warn(name.span, f"#warning {spelling(rest)}")
            case _ if name.text == "line" or name.kind == "number":
                words = list(self._macros.expand(rest)) if name.text == "line" else [name, *rest]
                _renumber(file, name, words, line[-1].span.line + 1)
            case _:
                hint = suggestion(name.text, _DIRECTIVES)
                raise Invalid(name.span, f"unknown directive '#{name.text}'{hint}")

    def _conditional(self, file: _File, name: Token, rest: list[Token]) -> None:
        if name.text.startswith("if"):
            file.conditionals.append(_Conditional(name, active=False, decided=not file.active))
        elif not file.conditionals:
            raise Invalid(name.span, f"#{name.text} without #if")
        current = file.conditionals[-1]
        if name.text == "endif":
            file.conditionals.pop()
            return
        if current.in_else:
            raise Invalid(name.span, f"#{name.text} after #else")
        current.in_else = name.text == "else"
        current.active = not current.decided and self._holds(name, rest)
        current.decided |= current.active

    def _holds(self, name: Token, rest: list[Token]) -> bool:
        if name.text == "else":
            return True
        if name.text.endswith("def"):
            return (_macro_name(name, rest).text in self._macros) != name.text.endswith("ndef")
        try:
            return conditions.holds(list(self._macros.expand(rest, condition=True)), name.span)
        except RecursionError:
            raise Fatal(name.span, "the condition is nested too deeply") from None

    def _include(self, file: _File, directive: Token, rest: list[Token]) -> Iterator[Token]:
        words = list(self._macros.expand(rest)) if rest and rest[0].kind == "name" else rest
        if not (match := re.match(r'"([^"]+)"|<([^>]+)>', spelling(words))):
            raise Fatal(directive.span, 'expected "FILE" or <FILE> after #include')
        span, name = rest[0].span, match[1] or match[2]
        self._includes += 1
        if file.depth >= limits.INCLUDE_DEPTH:
            raise Fatal(span, f"#include nests past the limit of {limits.INCLUDE_DEPTH} files")
        if self._includes > limits.INCLUDES:
            raise Fatal(span, f"#include is used past the limit of {limits.INCLUDES:,} times")
        if (path := self._find(file, name, span, angled=bool(match[2]))) is None:
            return
        try:
            text = read_source(path)
        except OSError as problem:
            raise Fatal(span, f"cannot read '{path}': {problem.strerror}") from None
        if Path(path).parent == _C_HEADERS:
            self._once.add(os.path.realpath(path))
            path = BUILT_IN_FOLDER + name
        via = (("included from here", span), *span.via[:3])
        yield from self._tokens(text, _File(path, file.depth + 1), via)

    def _find(self, file: _File, name: str, span: Span, *, angled: bool) -> str | None:
        """The path of a header, or None if there is nothing to read."""
        own = str(_C_HEADERS if self._is_c else _HEADERS)
        folders = [os.path.dirname(file.name), *self._options.include_dirs, own]
        if angled:
            folders.append(folders.pop(0))
        if angled and self._is_c:  # the host's own C library is no use, even if -I leads to it
            folders.insert(0, own)
        paths = (os.path.join(folder, name.replace("\\", "/")) for folder in folders)
        if path := next(filter(os.path.isfile, paths), None):
            return None if os.path.realpath(path) in self._once else path
        message, help = f"cannot find the header '{name}'", "name its folder with -I"
        if not (self._is_c and angled):
            raise Fatal(span, message, help)
        if not _HOST_HEADERS.fullmatch(name):
            self._problems.warn(span, f"{message}, so the kernel can use nothing of it", help)
        return None

    def _pragma(self, span: Span, words: list[Token]) -> Token:
        """Macros expand in a pragma's arguments, but not in its name."""
        if words and words[0].text not in _UNEXPANDED_PRAGMAS:
            words = [words[0], *self._macros.expand(words[1:])]
        return Token("pragma", "#pragma", words[0].span if words else span, words=tuple(words))

    def _operator(self, operator: Token, tokens: Iterator[Token]) -> Token:
        opening, string, closing = (next(tokens, operator) for _ in range(3))
        if (opening.text, string.kind, closing.text) != ("(", "string", ")"):
            raise Fatal(operator.span, "_Pragma takes one string in parentheses")
        text = re.sub(r'\\(["\\])', r"\1", string.text[1:-1])
        words = next(tokenize(text, operator.span.file), [])
        return self._pragma(operator.span, [replace(word, span=operator.span) for word in words])


@cache
def _predefined(is_c: bool, opencl_version: int, fast_relaxed_math: bool) -> list[list[Token]]:
    if is_c:
        return list(tokenize(read_source(_C_HEADERS / "predefined.h"), NOWHERE.file))
    names = "predefined.h", "c/limits.h", "c/float.h", "c/constants.h"
    lines = [read_source(_HEADERS / name) for name in names]
    lines.append(f"#define __OPENCL_C_VERSION__ {opencl_version}")
    lines += ["#define __FAST_RELAXED_MATH__ 1"] * fast_relaxed_math
    if opencl_version >= 200:
        lines += [f"#define memory_scope_{name} {k}" for k, name in enumerate(_SCOPES)]
    lines += [f"#define __opencl_c_{name} 1" for name in _FEATURES if opencl_version >= 300]
    return list(tokenize("\n".join(lines), NOWHERE.file))


def _macro_name(directive: Token, rest: list[Token]) -> Token:
    if not rest or rest[0].kind != "name" or rest[0].text == "defined":
        span = rest[0].span if rest else directive.span
        raise Invalid(span, f"expected the name of a macro after #{directive.text}")
    return rest[0]


def _renumber(file: _File, directive: Token, words: list[Token], next_line: int) -> None:
    if not words or not re.fullmatch(r"[0-9]{1,10}", words[0].text):
        raise Invalid(directive.span, "expected a line number after #line")
    named = len(words) > 1 and words[1].kind == "string"
    name = words[1].text[1:-1] if named else directive.span.file
    file.renumbered = name, int(words[0].text) - next_line


def _renumbered(line: list[Token], file: _File) -> list[Token]:
    if file.renumbered is None:
        return line
    name, shift = file.renumbered
    return [replace(t, span=replace(t.span, file=name, line=t.span.line + shift)) for t in line]
