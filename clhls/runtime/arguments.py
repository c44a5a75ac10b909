"""Checks the arguments of a launch against the manifest."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.errors import LaunchError
from clhls.manifest import ArgumentInfo, KernelInfo, Manifest, StreamInfo
from clhls.runtime.records import misplaced

_LOG = logging.getLogger("clhls")


@dataclass(frozen=True)
class Local:
    """The argument for a `__local` pointer: each work-group gets this many bytes."""

    nbytes: int


def unknown(what: str, name: object, names: Iterable[str]) -> LaunchError:
    names = list(names)
    guess = "".join(f"; did you mean '{n}'?" for n in get_close_matches(str(name), names, 1))
    known = ", ".join(f"'{n}'" for n in names) or "none"
    return LaunchError(f"there is no {what} {name!r}: the program has {known}{guess}")


def find_kernel(manifest: Manifest, name: str) -> KernelInfo:
    if name not in (names := [kernel.name for kernel in manifest.kernels]):
        raise unknown("kernel", name, names)
    kernel = manifest.kernel(name)
    if kernel.kind == "autorun":
        raise LaunchError(f"kernel '{name}' is autorun: it starts by itself and can't be launched")
    return kernel


def pair(kernel: KernelInfo, args: Sequence[object]) -> list[tuple[ArgumentInfo, object]]:
    """Each argument of the kernel with what was given. Pipes are joined by name and left out."""
    wanted = [info for info in kernel.given if info.kind != "pipe"]
    if len(args) == len(kernel.given):
        return list(zip(kernel.given, args, strict=True))
    if len(args) != len(wanted):
        raise LaunchError(
            f"kernel '{kernel.name}' takes {len(wanted)} argument{'s' * (len(wanted) != 1)} "
            f"({', '.join(info.name for info in wanted)}), but was given {len(args)}"
        )
    given = iter(args)
    return [(info, None if info.kind == "pipe" else next(given)) for info in kernel.given]


def mismatch(kernel: KernelInfo, info: ArgumentInfo, expected: str, given: str) -> LaunchError:
    return LaunchError(
        f"{name_of(kernel, info)} is '{info.type_name}': expected {expected}, but was given {given}"
    )


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.size} {value.dtype}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an int of {value.bit_length()} bits"
    if isinstance(value, int | float | np.number):
        return f"the {type(value).__name__} {value}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"a {type(value).__name__}"


def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether it is of numbers or records, whose bytes mean something to a kernel."""
    return dtype.kind in "biufcV" and not dtype.hasobject and dtype.itemsize > 0


def serves(dtype: np.dtype[Any], scalar: str | None, size_bytes: int) -> bool:
    """Whether an array of `dtype` may stand for elements of that scalar type and size."""
    if dtype == np.uint8:
        return True
    if dtype.kind == "V":
        return dtype.itemsize == size_bytes
    if scalar is None:
        return False
    wanted = np.dtype(scalar)
    itemsize = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return itemsize == wanted.itemsize and (dtype.kind in "fc") == (wanted.kind == "f")


def element_types(scalar: str | None, size_bytes: int) -> str:
    return f"{f'{scalar}, ' if scalar else ''}uint8 or {size_bytes}-byte records"


def check_pointer(kernel: KernelInfo, info: ArgumentInfo, dtype: np.dtype[Any]) -> None:
    untyped = "void" in info.type_name.replace("*", " ").split()
    if not untyped and not serves(dtype, info.scalar, info.size_bytes):
        given = f"{dtype.itemsize}-byte records" if dtype.kind == "V" else dtype
        expected = f"a buffer of {element_types(info.scalar, info.size_bytes)}"
        raise mismatch(kernel, info, expected, f"one of {given}")
    if not untyped:
        check_layout(name_of(kernel, info), info, dtype)


def name_of(kernel: KernelInfo, info: ArgumentInfo) -> str:
    return f"argument '{info.name}' of kernel '{kernel.name}'"


def check_layout(where: str, info: ArgumentInfo | StreamInfo, dtype: np.dtype[Any]) -> None:
    """Refuses a record of the right size whose fields the kernel would misread."""
    if problem := misplaced(dtype, info.scalar, info.size_bytes, info.members):
        raise LaunchError(f"the record for {where} is not laid out as in the source: {problem}")


def check_rows(
    where: str, info: ArgumentInfo | StreamInfo, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> None:
    """Warns of points or pixels in rows of three, which a `float3` or a `uchar3` would misread."""
    lane_bytes = np.dtype(info.scalar).itemsize if info.scalar else 0
    if (
        shape[1:][-1:] == (3,)
        and dtype.itemsize == lane_bytes
        and info.size_bytes == 4 * lane_bytes
    ):
        _LOG.warning(
            "warning: %s has vectors of 4 numbers, padding included, but its array has the shape "
            "%s; add a fourth column, or flatten the array if it is meant",
            where,
            shape,
        )


def local_bytes(kernel: KernelInfo, info: ArgumentInfo, value: object) -> int:
    if not isinstance(value, Local):
        raise mismatch(kernel, info, "clhls.Local(nbytes)", describe(value))
    assert info.limit_bytes is not None
    if not isinstance(value.nbytes, int | np.integer) or not 0 < value.nbytes <= info.limit_bytes:
        expected = f"1 to {info.limit_bytes} bytes (the local_mem_size attribute sets the limit)"
        raise mismatch(kernel, info, expected, repr(value.nbytes))
    return int(value.nbytes)


def little_endian(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def from_little_endian(data: bytes | memoryview, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(bytearray(data), dtype.newbyteorder("<")).astype(dtype, copy=False)


def value_bytes(kernel: KernelInfo, info: ArgumentInfo, value: object) -> bytes:
    """A by-value argument as the kernel sees it."""
    record = isinstance(value, np.void | np.ndarray) and value.dtype.kind == "V"
    record = record and is_plain(np.asarray(value).dtype)
    if record and (data := little_endian(np.asarray(value))) and len(data) == info.size_bytes:
        if np.asarray(value).size == 1:
            check_layout(name_of(kernel, info), info, np.asarray(value).dtype)
        elif info.members:
            raise mismatch(kernel, info, "one record", describe(value))
        return data
    given = f"a record of {np.asarray(value).nbytes} bytes" if record else describe(value)
    expected = f"a NumPy record of {info.size_bytes} bytes"
    if info.scalar is None:
        raise mismatch(kernel, info, expected, given)
    dtype = np.dtype(info.scalar)
    if (lanes := info.size_bytes // dtype.itemsize) == 1:
        return _scalar_bytes(kernel, info, dtype, value)
    if info.type_name.endswith("3"):
        lanes = 3
    listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not listed or len(numbers := list(value)) != lanes:  # type: ignore[call-overload]
        raise mismatch(kernel, info, f"{expected}, or {lanes} numbers", given)
    parts = [_scalar_bytes(kernel, info, dtype, number) for number in numbers]
    return b"".join(parts).ljust(info.size_bytes, b"\0")


def _scalar_bytes(
    kernel: KernelInfo, info: ArgumentInfo, dtype: np.dtype[Any], value: object
) -> bytes:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if dtype.kind == "f":
        if not isinstance(value, int | float | np.integer | np.floating):
            raise mismatch(kernel, info, "a number", describe(value))
        try:
            with np.errstate(over="raise"):
                return bytes(dtype.type(value).tobytes())
        except (OverflowError, FloatingPointError):
            raise mismatch(kernel, info, f"a number that fits {dtype}", describe(value)) from None
    if not isinstance(value, int | np.integer | np.bool_):
        raise mismatch(kernel, info, "an integer", describe(value))
    if isinstance(value, np.integer) and value.itemsize == dtype.itemsize:
        return value.tobytes()
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= int(value) <= high:
        raise mismatch(kernel, info, f"an integer from {low} to {high}", describe(value))
    return int(value).to_bytes(dtype.itemsize, "little", signed=low < 0)
