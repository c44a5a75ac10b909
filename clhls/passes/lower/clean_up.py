"""Expansion with the passes that follow it, for a kernel and for a shared operator alike."""

from __future__ import annotations

from collections.abc import Container

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Node
from clhls.passes.lower.expand import expand_math
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.narrow import narrow
from clhls.passes.scalar.parity import parity


def lower_math(kernel: Kernel, kept: Container[Node] = ()) -> Kernel:
    """Expands the calls that are not `kept`, and readies their products for expansion in turn."""
    expanded = expand_math(kernel, kept)
    return kernel if expanded is kernel else narrow(balance(expanded))


def clean_up(kernel: Kernel) -> Kernel:
    """For a kernel whose operators have been expanded."""
    return parity(narrow(balance(kernel)))
