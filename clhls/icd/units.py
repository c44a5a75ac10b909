"""What clCompileProgram makes: a preprocessed source. Linking joins those, and then translates."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clhls.compiled import Compiled
from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from clhls.frontend import Token, read_tokens, translate_tokens
from clhls.icd import declarations
from clhls.options import Options
from clhls.saved.archive import Archive, pack
from clhls.saved.source import SavedSource
from clhls.target import Target

_OBJECT_PART, _LIBRARY_PART = "object.json", "library.json"
_ORIGIN = "the binary"


@dataclass(frozen=True)
class Unit:
    tokens: list[Token]
    filename: str
    text: str
    options: Options
    target: Target
    is_library: bool = False

    @staticmethod
    def compile(
        text: str, filename: str, options: Options, target: Target, headers: Mapping[str, str]
    ) -> Unit:
        """`headers` has the text of each by the name that it is included by."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in headers.items():
                path = Path(folder, name).resolve()
                if not path.is_relative_to(Path(folder).resolve()):
                    raise CompileError(f"error: the header's name '{name}' is no relative path")
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(content, "utf-8")
                except OSError as cause:
                    problem = f"the header's name '{name}' cannot be a file's: {cause.strerror}"
                    raise CompileError(f"error: {problem}") from None
            searching = replace(options, include_dirs=(folder, *options.include_dirs))
            tokens = read_tokens(text, filename, searching, Diagnostics())
        return Unit(tokens, filename, text, options, target)

    @staticmethod
    def link(parts: Sequence[Unit]) -> Unit:
        tokens = declarations.joined(each.tokens for each in parts)
        return replace(parts[0], tokens=tokens, is_library=True)

    def translate(self) -> Compiled:
        name, options, diagnostics = self.filename, self.options, Diagnostics()
        source = translate_tokens(self.tokens, name, options, diagnostics, {})
        return Compiled(self.tokens, source, self.text, name, options, self.target, diagnostics)

    def to_bytes(self) -> bytes:
        saved = SavedSource.of(self.tokens, self.filename, self.text, self.options, self.target)
        return pack({_LIBRARY_PART if self.is_library else _OBJECT_PART: saved})


def load(data: bytes) -> Unit | Compiled:
    archive = Archive(data, _ORIGIN)
    for part in (each for each in (_OBJECT_PART, _LIBRARY_PART) if each in archive):
        saved = archive.decode(part, SavedSource)
        with archive.reading(part):
            tokens, target = saved.restore(), saved.target.restore()
        return Unit(
            tokens, saved.filename, saved.text, saved.options, target, part == _LIBRARY_PART
        )
    return Compiled.from_bytes(data, _ORIGIN)
