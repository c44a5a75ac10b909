"""`Program.run`: one launch on a device of its own, with NumPy arrays in place of buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.errors import LaunchError
from clhls.manifest import KernelInfo
from clhls.runtime import arguments
from clhls.runtime.device import Buffer, Device
from clhls.runtime.engine import Result
from clhls.runtime.sizes import Size, geometry


def launch_once(
    open_device: Callable[[], Device],
    kernel: KernelInfo,
    args: Sequence[object],
    global_size: Size,
    local_size: Size,
    global_offset: Size,
) -> Result:
    """Updates the arrays that the kernel writes in place."""
    pairs = arguments.pair(kernel, args)
    # Mistakes in the sizes are reported before a simulator is built.
    geometry(kernel, global_size, local_size, global_offset)
    arrays = {
        k: value
        for k, (each, value) in enumerate(pairs)
        if each.kind == "buffer" and isinstance(value, np.ndarray)
    }
    written = [k for k in arrays if pairs[k][0].written]
    firsts = _first_views(arrays, written, [each.name for each, _ in pairs])
    with open_device() as device:
        buffers: dict[int, Buffer] = {}
        for k, first in firsts.items():
            buffers[k] = device.buffer(arrays[k]) if k == first else buffers[first]
        given = [buffers.get(k, value) for k, (_, value) in enumerate(pairs)]
        sizes = {"global_size": global_size, "local_size": local_size}
        result = device.launch(kernel.name, *given, **sizes, global_offset=global_offset).wait()
        for k in written:
            arrays[k][...] = buffers[k].read()
    return result


def _first_views(
    arrays: dict[int, NDArray[Any]], written: list[int], names: list[str]
) -> dict[int, int]:
    """For each array argument, the first one that is the same view of the same memory."""
    views = {k: (a.ctypes.data, a.shape, a.strides, a.dtype) for k, a in arrays.items()}
    for k in written:
        if not arrays[k].flags.writeable:
            raise LaunchError(f"the kernel writes '{names[k]}', but its array is read-only")
        for j in arrays:
            if views[j] != views[k] and np.shares_memory(arrays[j], arrays[k]):
                raise LaunchError(
                    f"the arrays for '{names[k]}', which the kernel writes, and '{names[j]}' "
                    "overlap: pass the same array for both, or a copy"
                )
    return {k: next(j for j in arrays if views[j] == views[k]) for k in arrays}
