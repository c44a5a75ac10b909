"""Verilog modules that kernels call as functions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from clhls.target import Resources

File = tuple[str, str]
"""A name and a text."""

_MOST_CYCLES_IN_REGISTERS = 5


@dataclass(frozen=True)
class LibraryFunction:
    name: str
    module: str
    inputs: tuple[tuple[str, int], ...]
    output: tuple[str, int]
    """Ports and their widths. The inputs are the function's parameters, in order."""
    controls: tuple[tuple[str, str], ...]
    """Each clock, reset and handshake signal that the module has, and its port."""
    parameters: tuple[tuple[str, int], ...]
    latency_cycles: int
    may_stall: bool
    """It has a handshake, and its latency is only typical."""
    area: Resources
    sources: tuple[File, ...]

    @property
    def operand_bits(self) -> int:
        return sum(width for _, width in self.inputs)

    @property
    def queue_storage(self) -> Literal["registers", "bram"]:
        return "registers" if self.latency_cycles <= _MOST_CYCLES_IN_REGISTERS else "bram"

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Library:
    functions: tuple[LibraryFunction, ...]
    models: tuple[File, ...]
    """OpenCL C that defines the functions, for their types and for the emulator."""
