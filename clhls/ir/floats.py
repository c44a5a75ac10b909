"""What the float operations compute, on bit patterns."""

from __future__ import annotations

from collections.abc import Callable

from clhls.ir.opcodes import FloatMode, Opcode


def function(
    code: Opcode, width: int, arg_widths: tuple[int, ...], mode: FloatMode
) -> Callable[..., int]:
    """The operation as a function from the operands' bits to the result's."""
    raise ValueError(code)
