"""The built-in functions that are written in OpenCL C. A program gets those that it names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clhls.frontend.dialect import BUILT_IN_FOLDER, Dialect
from clhls.frontend.problems import Problems
from clhls.frontend.syntax.preprocessor import preprocess, read_source
from clhls.frontend.syntax.tokens import Token
from clhls.options import Options

_IMAGES = re.compile(r"image2d_t|sampler_t")
_WORK_GROUP = re.compile(r"work_group_(?!barrier|size)\w+|get_\w+_linear_id|get_enqueued_\w+")


def supplements(tokens: list[Token], options: Options, problems: Problems) -> Iterator[Token]:
    """What goes before the program's own tokens."""
    names, dialect = {token.text for token in tokens if token.kind == "name"}, Dialect.of(options)
    wanted = {
        "images.h": dialect is not Dialect.C and any(map(_IMAGES.fullmatch, names)),
        "work_group.h": dialect is Dialect.OPENCL_2 and any(map(_WORK_GROUP.fullmatch, names)),
    }
    for header in (name for name, is_wanted in wanted.items() if is_wanted):
        text = read_source(Path(__file__).with_name(header))
        yield from preprocess(
            text, BUILT_IN_FOLDER + header, replace(options, defines=()), problems
        )
