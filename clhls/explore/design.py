"""A program with some of its attributes and pragmas replaced, in a form that can travel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from clhls.compiled import Compiled
from clhls.diagnostics import Diagnostics, Span, error
from clhls.fingerprint import fingerprint
from clhls.frontend import Token, translate_tokens
from clhls.ir.kernel import Kernel, KernelAttributes, Module
from clhls.ir.nodes import Loop, walk
from clhls.options import Options
from clhls.program import Program
from clhls.target import Target

Factor = int | Literal["full"]


@dataclass(frozen=True)
class Design:
    """It is past the preprocessor, so it needs no file and no macro."""

    tokens: list[Token]
    filename: str
    options: Options
    target: Target
    attributes: Mapping[str, KernelAttributes] = field(default_factory=dict)
    """By kernel; only those that differ from the source's."""
    unroll: Mapping[Span, Factor] = field(default_factory=dict)
    """By loop; likewise."""

    def digest(self, *, spans: bool) -> str:
        """`spans` says whether it matters where the tokens came from, as it does to messages."""
        tokens = [word for token in self.tokens for word in (token, *token.words)]
        spelt = [(token.text, token.spaced and spans, token.span) for token in tokens]
        changes = dict(self.attributes), {repr(span): x for span, x in self.unroll.items()}
        return fingerprint(spelt, self.filename, self.options, self.target, changes, spans=spans)

    def translate(self, diagnostics: Diagnostics) -> Module:
        source = translate_tokens(
            self.tokens, self.filename, self.options, diagnostics, self.attributes
        )
        for kernel in source.kernels:
            _check_lanes(kernel)
            for loop in source_loops(kernel):
                if (factor := self.unroll.get(loop.span)) is not None:
                    loop.hints = replace(loop.hints, unroll=None if factor == 1 else factor)
        return source

    def compile(self) -> Program:
        diagnostics = Diagnostics()
        source = self.translate(diagnostics)
        compiled = Compiled((), source, "", self.filename, self.options, self.target, diagnostics)
        return Program(compiled).plan()


def source_loops(kernel: Kernel) -> list[Loop]:
    loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
    return [loop for loop in loops if loop.hints.origin == "source"]


def _check_lanes(kernel: Kernel) -> None:
    lanes, group = kernel.attributes.simd, kernel.attributes.reqd_work_group_size
    if group and group[0] % lanes:
        raise error(kernel.span, f"{lanes} lanes do not divide the group's width, {group[0]}")
