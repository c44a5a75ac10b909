"""Checks the global and local sizes of a launch, and chooses a local size if none is given."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from math import isqrt, prod
from typing import Any

import numpy as np

from clhls.errors import LaunchError
from clhls.ir.kernel import DEFAULT_MAX_GROUP_ITEMS, Size3
from clhls.manifest import KernelInfo
from clhls.runtime.engine import Geometry

Size = int | Sequence[int] | None

_LIMIT = 1 << 32
_GROUPS_PER_UNIT = 8
"""When the local size is free, enough groups that compute units finish close together."""


def geometry(kernel: KernelInfo, global_size: Size, local_size: Size, offset: Size) -> Geometry:
    whole = _dimensions("global_size", global_size, 1) or (1,)
    local, start = _dimensions("local_size", local_size, 1), _dimensions("global_offset", offset, 0)
    for name, given in ("local_size", local), ("global_offset", start):
        if given and len(given) != len(whole):
            raise LaunchError(f"{name} {given} must have the dimensions of global_size {whole}")
    size = _padded(whole, 1)
    group = _padded(local, 1) if local else kernel.reqd_work_group_size or _choose(kernel, size)
    shape = Geometry(len(whole), size, group, _padded(start, 0))
    if problem := _problem(kernel, shape, required=not local):
        raise LaunchError(f"kernel '{kernel.name}' {problem}")
    return shape


def _dimensions(name: str, size: Size, least: int) -> tuple[int, ...]:
    if size is None:
        return ()
    listed: Any = size if isinstance(size, Sequence | np.ndarray) else [size]
    try:
        numbers = tuple(map(operator.index, listed))
    except TypeError:
        numbers = ()
    if not 1 <= len(numbers) <= 3 or not all(least <= n < _LIMIT for n in numbers):
        raise LaunchError(
            f"{name} must be one to three integers from {least} to {_LIMIT - 1}, not {size!r}"
        )
    return numbers


def _padded(numbers: tuple[int, ...], unused: int) -> Size3:
    x, y, z = (*numbers, unused, unused, unused)[:3]
    return x, y, z


def _choose(kernel: KernelInfo, size: Size3) -> Size3:
    """The largest group that keeps the work-items in the order of their global ids."""
    room = kernel.most_group_items or DEFAULT_MAX_GROUP_ITEMS
    if kernel.compute_units > 1:
        room = min(room, prod(size) // (kernel.compute_units * _GROUPS_PER_UNIT) or 1)
    chosen = []
    for whole, most in zip(size, kernel.max_work_group_size or size, strict=True):
        small = [n for n in range(1, isqrt(whole) + 1) if whole % n == 0]
        chosen.append(max(n for n in small + [whole // n for n in small] if n <= min(room, most)))
        room = room // whole if chosen[-1] == whole else 1
    return _padded(tuple(chosen), 1)


def _problem(kernel: KernelInfo, shape: Geometry, *, required: bool) -> str | None:
    size, group, offset = shape.global_size, shape.local_size, shape.global_offset
    given, local = size[: shape.work_dim], group if required else group[: shape.work_dim]
    if kernel.reqd_work_group_size not in (None, group):
        return f"has reqd_work_group_size{kernel.reqd_work_group_size}, but local_size is {local}"
    if any(whole % part for whole, part in zip(size, group, strict=True)):
        source = "its reqd_work_group_size" if required else "local_size "
        return f"needs a global_size that is a multiple of {source}{local}, but was given {given}"
    if any(n > most for n, most in zip(group, kernel.max_work_group_size or group, strict=True)):
        return f"has max_work_group_size{kernel.max_work_group_size}, but local_size is {local}"
    if (most := kernel.most_group_items) and prod(group) > most:
        return (
            f"takes work-groups of up to {most} items, but local_size {local} has {prod(group)}; "
            "the max_work_group_size attribute sets the limit"
        )
    if prod(size[kernel.max_work_dim :]) > 1:
        return f"has max_global_work_dim({kernel.max_work_dim}), but global_size is {given}"
    if kernel.kind == "task" and kernel.uses_channels and prod(size) > 1:
        return f"is a task that uses channels, so it takes one work-item, but was given {given}"
    if any(offset) and not kernel.uses_global_offset:
        return f"has uses_global_work_offset(0), but global_offset is {offset[: shape.work_dim]}"
    if prod(size) >= _LIMIT or any(a + n > _LIMIT for a, n in zip(offset, size, strict=True)):
        return f"counts work-items in 32 bits, but global_size is {given} from offset {offset}"
    return None
