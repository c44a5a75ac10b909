"""Finds a built-in function by its name."""

from __future__ import annotations

import re
from functools import cache

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check.context import Context
from clhls.frontend.dialect import Dialect
from clhls.frontend.library import (
    c_library,
    casts,
    channels,
    integers,
    memory,
    printf,
    reals,
    relational,
    spaces,
    work_items,
)
from clhls.frontend.library.sites import Handler, Site

_UNSUPPORTED = {
    r"(read|write)_imageh": "use read_imagef or write_imagef, and convert",
    r"(read|write)_image\w+|get_image_\w+": "only image2d_t and its functions exist",
    r"work_group_(all|any|broadcast|reduce_\w+|scan_\w+)|to_(global|local|private)|get_fence|"
    r"get_(global|local)_linear_id|get_enqueued_local_size": "it needs -cl-std=CL2.0",
    r"(get_\w*)?sub_group\w+": "there are no sub-groups",
    r"atomic_(fetch|load|store|exchange|compare|init|flag)\w*": "use OpenCL C 1.2's atomic_add "
    "and the like",
    r"atomic_work_item_fence": "use mem_fence",
    r"(work_group_)?(reserve|commit)_(read|write)_pipe|get_pipe_\w+|is_valid_reserve_id": "use "
    "read_pipe and write_pipe",
    r"enqueue_(kernel|marker)|get_default_queue|ndrange_[123]D|get_kernel_\w+|"
    r"(retain|release|create_user|is_valid)_event|set_user_event_status|"
    r"capture_event_profiling_info": "only the host launches kernels",
    r"malloc|calloc|free|memcpy|memset": "OpenCL C has no C library",
}
_NOT_IN_C = {
    r"malloc|calloc|realloc|free|alloca": "there is no heap; use an array of a fixed size",
    r"f(open|close|read|write|printf|scanf|gets|puts|flush)|scanf|puts|putchar|getchar": "a kernel "
    "has no files, and printf is its only output",
    r"exit|abort|longjmp|setjmp": "a kernel ends by returning",
    r"s?rand|time|clock": "pass the value in from the host",
}


@cache
def _handlers(dialect: Dialect) -> dict[str, Handler]:
    if dialect is Dialect.C:
        return c_library.handlers(_handlers(Dialect.OPENCL_1))
    if dialect is Dialect.OPENCL_2:
        return _handlers(Dialect.OPENCL_1) | spaces.handlers()
    modules = (casts, channels, integers, memory, printf, reals, relational, work_items)
    return {name: handler for module in modules for name, handler in module.handlers().items()}


def has(dialect: Dialect, name: str) -> bool:
    return name in _handlers(dialect)


def names(dialect: Dialect) -> list[str]:
    return list(_handlers(dialect))


def unsupported(dialect: Dialect, name: str) -> str | None:
    """Why a function that programs may expect is missing."""
    reasons = _NOT_IN_C if dialect is Dialect.C else _UNSUPPORTED
    return next((why for pattern, why in reasons.items() if re.fullmatch(pattern, name)), None)


def call(cx: Context, name: str, arguments: list[tree.Expr], span: Span) -> tree.Expr:
    return _handlers(cx.dialect)[name](Site(cx, name, arguments, span))
