"""A compiler from OpenCL C to pipelined FPGA hardware."""

from importlib import import_module
from typing import TYPE_CHECKING

from clhls.errors import (
    CompileError,
    Deadlock,
    Error,
    KernelFault,
    KernelWarning,
    LaunchError,
    Timeout,
    ToolchainError,
)

if TYPE_CHECKING:
    from clhls.program import Program, compile, compile_source, connect, load
    from clhls.runtime.arguments import Local
    from clhls.runtime.device import Buffer, Device, Launch
    from clhls.runtime.engine import Result
    from clhls.runtime.images import Image

__all__ = [
    "Buffer",
    "CompileError",
    "Deadlock",
    "Device",
    "Error",
    "Image",
    "KernelFault",
    "KernelWarning",
    "Launch",
    "LaunchError",
    "Local",
    "Program",
    "Result",
    "Timeout",
    "ToolchainError",
    "compile",
    "compile_source",
    "connect",
    "load",
]

# Imported on first use, so that `clhls --help` and the templates don't wait for the compiler.
_HOMES = {
    **dict.fromkeys(["Program", "compile", "compile_source", "connect", "load"], "clhls.program"),
    **dict.fromkeys(["Buffer", "Device", "Launch"], "clhls.runtime.device"),
    "Result": "clhls.runtime.engine",
    "Image": "clhls.runtime.images",
    "Local": "clhls.runtime.arguments",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'clhls' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
