"""The loader's dispatch table: every entry point, and the C that passes its calls to the server."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from clhls.icd import images, kernels, transfers  # noqa: F401  (importing them enters theirs)
from clhls.icd.calls import ENTRIES, Entry

__all__ = ["ENTRIES", "header"]

_SLOTS = 149
"""As of OpenCL 3.0. A host may call any, whatever the platform's version."""
_IN_LIBRARY = {65: "extension_function", 107: "platform_function"}
_NAMED = {"clIcdGetPlatformIDsKHR": "clGetPlatformIDs", "clGetPlatformInfo": "clGetPlatformInfo"}
_UNSUPPORTED_CREATORS = {
    **{66: 3, 67: 5, 68: 5, 69: 3, 92: 2, 108: 5},  # from OpenGL objects
    **{119: 5, 122: 3},  # from EGL objects
    **{133: 2, 137: 1, 138: 3, 146: 5, 147: 6},  # those of OpenCL 2.0 and later
}
"""The slots of functions that return a handle, each with its parameters before `errcode_ret`."""
_SVM_ALLOC = 126


def header(command: Sequence[str]) -> str:
    """The text of `entry_points.h`. `command` starts the server."""
    slots = ["unsupported"] * _SLOTS
    lines = [f"static char *command[] = {{{', '.join(map(_literal, command))}, NULL}};"]
    lines.append("static void *no_memory(void) { return NULL; }")
    for slot, entry in sorted(ENTRIES.items()):
        slots[slot] = f"entry_{entry.name}"
        lines += _function(slot, entry)
    for slot, count in _UNSUPPORTED_CREATORS.items():
        slots[slot] = f"refuse_{slot}"
        parameters = "".join(f"uintptr_t a{k}, " for k in range(count))
        lines.append(f"static void *refuse_{slot}({parameters}int32_t *status) {{")
        lines += ["    if (status) *status = INVALID_OPERATION;", "    return NULL;", "}"]
    for slot, name in (_IN_LIBRARY | {_SVM_ALLOC: "no_memory"}).items():
        slots[slot] = name
    lines.append(f"static void *const dispatch[] = {{{', '.join(slots)}}};")
    named = ", ".join(f'{{"{name}", entry_{own}}}' for name, own in _NAMED.items())
    lines.append(
        f"static const struct {{ const char *name; void *function; }} named[] = {{{named}}};"
    )
    return "\n".join([*lines, ""])


def _function(slot: int, entry: Entry) -> Iterator[str]:
    parameters = [f"{kind} a{k}" for k, kind in enumerate(entry.c_types)]
    words = ", ".join(f"a{k}" for k in range(len(parameters)))
    call = f"call({slot}, (uint64_t[]){{{words}}}, {len(parameters)}"
    if entry.returns_pointer:
        yield f"static void *entry_{entry.name}({', '.join(parameters)}, int32_t *status) {{"
        yield f"    return (void *)(uintptr_t){call}, status);"
    else:
        yield f"static int32_t entry_{entry.name}({', '.join(parameters)}) {{"
        yield from ["    int32_t status;", f"    {call}, &status);", "    return status;"]
    yield "}"


def _literal(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
