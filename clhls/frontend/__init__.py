"""OpenCL C or C source to IR. No pycparser node leaves this package.

`syntax` preprocesses and parses, `check` makes the typed `tree`, and `lower` makes IR from that.
`library` has the built-in functions, each with its type and its lowering.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath

from clhls.diagnostics import Diagnostics, Span
from clhls.frontend import limits
from clhls.frontend.check.program import check_program, float_mode
from clhls.frontend.dialect import Dialect
from clhls.frontend.lower.kernels import lower_program
from clhls.frontend.problems import Invalid, Problems, suggestion
from clhls.frontend.syntax.parser import parse
from clhls.frontend.syntax.preprocessor import preprocess, read_source
from clhls.frontend.syntax.reachable import reachable
from clhls.frontend.syntax.supplements import supplements
from clhls.frontend.syntax.tokens import Token
from clhls.garbage import seldom_collected
from clhls.ir.kernel import KernelAttributes, Module
from clhls.options import Options

__all__ = ["Token", "read_source", "read_tokens", "translate", "translate_tokens"]

_FRAMES_PER_LEVEL = 10
_OPENCL = re.compile(r"\b(__kernel|kernel\s+(void|__attribute)|get_global_id|__global)|\.cl\b")
"""Signs that a file is OpenCL C, whatever its name."""


def translate(text: str, filename: str, options: Options, diagnostics: Diagnostics) -> Module:
    """Raises one `CompileError` with all the errors. Warnings and remarks go to `diagnostics`."""
    tokens = read_tokens(text, filename, options, diagnostics)
    return translate_tokens(tokens, filename, options, diagnostics, {})


def read_tokens(
    text: str, filename: str, options: Options, diagnostics: Diagnostics
) -> list[Token]:
    """The first half of `translate`, and the only one that reads files or macros."""
    problems = Problems(diagnostics)
    with _deep_trees(), problems.recovering():
        if filename.endswith(".c") and not options.tops and not _OPENCL.search(text):
            help = "in plain C, name the function to make a kernel of with --top NAME"
            raise Invalid(Span(filename, 1), "the program has no kernel", help)
        models = dict.fromkeys(each for library in options.libraries for each in library.models)
        files = *models, (filename, text)
        tokens = [x for name, source in files for x in preprocess(source, name, options, problems)]
        tokens[:0] = supplements(tokens, options, problems)
    problems.raise_if_any()
    return tokens


def translate_tokens(
    tokens: list[Token],
    filename: str,
    options: Options,
    diagnostics: Diagnostics,
    attributes: Mapping[str, KernelAttributes],
) -> Module:
    """The second half. The kernels that `attributes` names take those in place of their own."""
    problems, start = Problems(diagnostics), Span(filename, 1)
    with _deep_trees(), problems.recovering():
        if options.tops:
            called = (x.name for library in options.libraries for x in library.functions)
            tokens = _reached_by((*options.tops, *called), tokens, start)
        items, skipped_names = parse(tokens, start, Dialect.of(options), problems)
        program = check_program(items, skipped_names, options, problems)
        problems.raise_if_any()
        if not program.entries:
            raise Invalid(start, "the program has no kernel", "mark a function with __kernel")
        for entry in program.entries:
            entry.attributes = attributes.get(entry.function.name, entry.attributes)
        kernels = lower_program(program, float_mode(options), problems)
    problems.raise_if_any()
    return Module(PurePath(filename).stem, tuple(kernels), tuple(program.channels))


def _reached_by(tops: tuple[str, ...], tokens: list[Token], start: Span) -> list[Token]:
    needed, functions = reachable(tokens, tops)
    for name in tops:
        if name not in functions:
            hint = suggestion(name, functions)
            raise Invalid(start, f"--top names '{name}', and no such function is defined{hint}")
    return needed


@contextmanager
def _deep_trees() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + _FRAMES_PER_LEVEL * limits.TREE_DEPTH)
    try:
        with seldom_collected():
            yield
    finally:
        sys.setrecursionlimit(usual)
