"""Checks that the fields of a NumPy record lie where a kernel's struct has its members."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.ir.objects import Member

_PADDING, _RAW = 0, 1


@lru_cache(256)
def misplaced(
    dtype: np.dtype[Any], scalar: str | None, size_bytes: int, members: tuple[Member, ...]
) -> str | None:
    """What a kernel would misread in a record of its element's size, or None.

    Bytes may stand for anything, and what lies in the struct's padding does not matter.
    """
    if dtype.names is None:
        return None
    if not members:
        return _between_lanes(dtype, np.dtype(scalar).itemsize) if scalar else None
    wanted = struct_dtype(members, size_bytes)
    if problem := _moved(wanted, dtype, "") or _retyped(wanted, dtype):
        return f"{problem}\n  help: the struct is np.dtype({wanted})"
    return None


def struct_dtype(members: tuple[Member, ...], size_bytes: int) -> np.dtype[Any]:
    def kind(member: Member) -> np.dtype[Any]:
        if member.members:
            element = struct_dtype(member.members, member.size_bytes)
        else:
            element = np.dtype(member.scalar or f"V{member.size_bytes}")
        return np.dtype((element, (member.count,))) if member.count > 1 else element

    names, offsets = [m.name for m in members], [m.offset_bytes for m in members]
    formats = [kind(member) for member in members]
    return np.dtype(
        {"names": names, "formats": formats, "offsets": offsets, "itemsize": size_bytes}
    )


def _fields(dtype: np.dtype[Any]) -> Iterator[tuple[str, np.dtype[Any], int]]:
    for name in dtype.names or ():
        assert dtype.fields is not None
        yield name, dtype.fields[name][0], dtype.fields[name][1]


def _moved(wanted: np.dtype[Any], given: np.dtype[Any], prefix: str) -> str | None:
    """Finds a field that has a member's name and not its place."""
    theirs = {name: (kind, offset) for name, kind, offset in _fields(given)}
    for name, kind, offset in _fields(wanted):
        if name in theirs:
            other, found = theirs[name]
            if found != offset:
                return f"its field '{prefix}{name}' is at byte {found}, and not at byte {offset}"
            if problem := _moved(kind.base, other.base, f"{prefix}{name}."):
                return problem
    return None


def _retyped(wanted: np.dtype[Any], given: np.dtype[Any]) -> str | None:
    """Finds a member where the record has another kind of number, or nothing."""
    ours, theirs = _byte_kinds(wanted), _byte_kinds(given)
    absent = (ours != _PADDING) & (theirs == _PADDING)
    wrong = np.flatnonzero(absent | ((ours > _RAW) & (theirs > _RAW) & (ours != theirs)))
    if not wrong.size:
        return None
    name, kind, offset = [each for each in _fields(wanted) if each[2] <= wrong[0]][-1]
    what = "match" if kind.base.kind == "V" else kind.base
    return f"it has no {what} for the member '{name}' at byte {offset}"


def _byte_kinds(dtype: np.dtype[Any]) -> NDArray[np.uint16]:
    """A code for each byte, which says what kind of number it is part of, and which part."""
    if dtype.subdtype:
        return np.resize(_byte_kinds(dtype.base), dtype.itemsize)
    if dtype.names is not None:
        kinds = np.full(dtype.itemsize, _PADDING, np.uint16)
        for _, kind, offset in _fields(dtype):
            kinds[offset : offset + kind.itemsize] = _byte_kinds(kind)
        return kinds
    if dtype.kind in "VS" or dtype.itemsize == 1:
        return np.full(dtype.itemsize, _RAW, np.uint16)
    size = min(dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize, 64)
    first = (dtype.kind in "fc") << 15 | size << 8
    return np.resize(np.arange(first, first + size, dtype=np.uint16), dtype.itemsize)


def _between_lanes(dtype: np.dtype[Any], lane_bytes: int) -> str | None:
    """A kernel may unpack a number or a vector as it likes, so only a split lane is wrong."""
    for name, kind, offset in _fields(dtype):
        if kind.base.kind in "iuf" and kind.base.itemsize == lane_bytes and offset % lane_bytes:
            return f"its field '{name}' is at byte {offset}, between two of the vector's elements"
    return None
