"""An image is a buffer that starts with its own description. `syntax/images.h` reads that."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clhls.errors import LaunchError

HEADER_BYTES = 32
COLOUR_BYTES = 16
"""Four channels of 32 bits, which is also the widest pixel."""

ORDERS = {0x10B0: "R", 0x10B2: "RG", 0x10B5: "RGBA", 0x10B6: "BGRA"}
TYPES = {
    **{0x10D0 + k: (name, True) for k, name in enumerate(("i1", "i2", "u1", "u2"))},
    **{
        0x10D7 + k: (x, False)
        for k, x in enumerate(("i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4"))
    },
}
"""By OpenCL's codes: a channel's NumPy type, and whether it stands for a fraction."""


def pixel_bytes(order: int, type: int) -> int:
    return len(ORDERS[order]) * np.dtype(TYPES[type][0]).itemsize


def pixel(colour: bytes, order: int, type: int) -> bytes:
    """What `write_imagef`, `write_imagei` or `write_imageui` would store for that RGBA colour."""
    name, is_normalised = TYPES[type]
    given = np.frombuffer(colour, "f4" if is_normalised else f"{name[0]}4")
    channels = given[["RGBA".index(letter) for letter in ORDERS[order]]]
    with np.errstate(over="ignore"):
        if name[0] != "f":
            limits = np.iinfo(name)
            if is_normalised:
                channels = np.nan_to_num(np.rint(channels * np.float32(limits.max)))
            channels = channels.astype(float).clip(limits.min, limits.max)
        return channels.astype(f"<{name}").tobytes()


def blank_image(width: int, height: int, order: int, type: int) -> bytearray:
    name, is_normalised = TYPES[type]
    scale = np.iinfo(name).max if is_normalised else 0
    shifts = (n.bit_length() - 1 for n in (np.dtype(name).itemsize, len(ORDERS[order])))
    header = struct.pack("<6i2f", width, height, order, type, *shifts, scale, scale and 1 / scale)
    size_bytes = width * height * pixel_bytes(order, type)
    return bytearray(header) + bytes(size_bytes + -size_bytes % COLOUR_BYTES)


class Image:
    """Pass `bytes` for an `image2d_t`. `pixels` is a view of it, by row, column and channel.

    With `normalised`, integers of 8 or 16 bits stand for fractions, as `read_imagef` wants.
    """

    def __init__(self, pixels: ArrayLike, *, normalised: bool = False) -> None:
        given = np.asarray(pixels)
        channels = {2: 1, 3: given.shape[-1] if given.ndim else 0}.get(given.ndim)
        order = next((code for code, name in ORDERS.items() if len(name) == channels), None)
        kind = given.dtype.str[1:], normalised
        type = next((code for code, each in TYPES.items() if each == kind), None)
        if order is None or type is None or not given.size:
            raise LaunchError(
                "an image has rows of pixels with 1, 2 or 4 channels of up to 32 bits, or 16 if "
                f"they are normalised integers; not {given.dtype} of shape {given.shape}"
            )
        data = blank_image(given.shape[1], given.shape[0], order, type)
        self.bytes: NDArray[np.uint8] = np.frombuffer(data, np.uint8)
        view = np.frombuffer(data, f"<{kind[0]}", given.size, HEADER_BYTES)
        self.pixels: NDArray[Any] = view.reshape(given.shape)
        self.pixels[...] = given
