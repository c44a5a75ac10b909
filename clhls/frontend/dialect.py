"""Which language a program is in, and what of that language is missing."""

from __future__ import annotations

import re
from enum import Enum

from clhls.frontend.types import NAMED_TYPES, Type
from clhls.options import Options

BUILT_IN_FOLDER = "<clhls>/"
"""What spans show in place of the folder of the headers that come with the compiler."""

# Types that programs may expect, each with what to do instead.
_MISSING_TYPES = {
    r"image[123]d\w*_t": "use an image2d_t, or a buffer",
    r"atomic_(u?int|u?long|float|double|flag|u?intptr_t|size_t|ptrdiff_t)|memory_order": "use "
    "OpenCL C 1.2's atomic_add and the like on an integer",
    r"queue_t|clk_event_t|ndrange_t|kernel_enqueue_flags_t": "only the host launches kernels",
    r"reserve_id_t": "use read_pipe and write_pipe",
    r"FILE|va_list|jmp_buf|time_t|clock_t": "keep it out of the functions that the kernel calls",
}


class Dialect(Enum):
    OPENCL_1 = "OpenCL C"
    OPENCL_2 = "OpenCL C 2.0"
    C = "C"

    @staticmethod
    def of(options: Options) -> Dialect:
        if options.tops:
            return Dialect.C
        return Dialect.OPENCL_2 if options.opencl_version >= 200 else Dialect.OPENCL_1

    @property
    def has_generic_pointers(self) -> bool:
        """A pointer whose type names no address space may lead to any."""
        return self is not Dialect.OPENCL_1

    @property
    def type_names(self) -> dict[str, Type]:
        """Those that need no header."""
        return {} if self is Dialect.C else NAMED_TYPES

    def lacks(self, feature: str) -> str:
        """The message for something that OpenCL C forbids, and that C has but clhls does not."""
        return f"{feature} are not supported" if self is Dialect.C else f"OpenCL C has no {feature}"


def missing_type(name: str) -> str | None:
    """What to do without a type that programs may expect."""
    return next((help for names, help in _MISSING_TYPES.items() if re.fullmatch(names, name)), None)
