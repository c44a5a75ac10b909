"""The container of a saved program: a zip file of JSON and text, with a version."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from clhls.errors import ToolchainError

FORMAT = 1
FILE_NAME = "program.clhls"
"""In a folder that `clhls compile` or `clhls build` wrote."""
MOST_BYTES = 1 << 29
"""Of the file, and of all its parts once they are unpacked."""

_HEADER = "clhls.json"
_T = TypeVar("_T")


@dataclass(frozen=True)
class _Header:
    format: int


def pack(parts: Mapping[str, object]) -> bytes:
    """A part is text, or else data to be written as JSON. The same parts give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, part in {_HEADER: _Header(FORMAT), **parts}.items():
            data = part.encode() if isinstance(part, str) else msgspec.json.encode(part)
            info = zipfile.ZipInfo(name)
            info.create_system = 0
            archive.writestr(info, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def storable(text: str) -> str:
    """A file's name may have bytes that are not UTF-8, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


class Archive:
    """Every part's checksum is tested at once. Its schema is tested when it is first asked for."""

    def __init__(self, data: bytes, origin: str) -> None:
        """`origin` is what messages call the file."""
        self._origin = origin
        if not data.startswith(b"PK"):
            raise ToolchainError(f"{origin} is not a program that clhls saved")
        with self.reading("its archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if max(len(data), sum(each.file_size for each in entries)) > MOST_BYTES:
                raise ValueError(f"it holds more than the limit of {MOST_BYTES:,} bytes")
            if any(each.compress_type > zipfile.ZIP_DEFLATED for each in entries):
                raise ValueError("it is compressed by an unknown method")
            self._parts = {x.filename: archive.open(x).read(x.file_size + 1) for x in entries}
        if _HEADER not in self:
            raise ToolchainError(f"{origin} is not a program that clhls saved")
        if (found := self.decode(_HEADER, _Header).format) != FORMAT:
            raise ToolchainError(
                f"{origin} has format {found}, and this clhls reads {FORMAT}; upgrade clhls"
            )

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def text(self, name: str) -> str:
        with self.reading(name):
            return self._part(name).decode()

    def decode(self, name: str, schema: type[_T]) -> _T:
        with self.reading(name):
            return msgspec.json.decode(self._part(name), type=schema)

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Blames the file for whatever its data makes go wrong."""
        try:
            yield
        except (
            ArithmeticError,
            AssertionError,
            EOFError,
            LookupError,
            RuntimeError,
            SyntaxError,
            TypeError,
            ValueError,
            msgspec.DecodeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as cause:
            reason = str(cause)[:200] or type(cause).__name__
            raise ToolchainError(f"{self._origin} is damaged, in {name}: {reason}") from None

    def _part(self, name: str) -> bytes:
        if name not in self._parts:
            raise ValueError("it is missing")
        return self._parts[name]
