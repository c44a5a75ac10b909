"""The wording of run-time errors, which the emulator and the simulators share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from clhls.diagnostics import Span
from clhls.errors import Deadlock, KernelFault, Timeout
from clhls.ir.nodes import ChannelAccess, ChannelWrite, Check
from clhls.ir.objects import Memory
from clhls.ir.semantics import to_signed


def element(memory: Memory, offset_bytes: int, width: int = 32) -> int:
    """The index that a byte offset has in the source."""
    return to_signed(offset_bytes, width) // memory.element_bytes


def quoted(span: Span) -> str:
    """The source line, to follow a message."""
    return f"\n{span.line:5} | {span.text.expandtabs(4)}" if span.text else ""


def out_of_bounds(kernel: str, check: Check, offset_bytes: int, size_bytes: int) -> KernelFault:
    """For a check that failed at an unsigned offset into `size_bytes` of memory."""
    memory = check.memory
    access = f"{check.span}: kernel '{kernel}' {'writes' if check.writes else 'reads'}"
    if memory.name == "NULL":
        return KernelFault(f"{access} through a pointer that is 'NULL'{quoted(check.span)}")
    index = element(memory, offset_bytes, check.args[1].width)
    count = size_bytes // memory.element_bytes
    partly = f" ({check.size_bytes} bytes from there)" if 0 <= index < count else ""
    return KernelFault(
        f"{access} '{memory.name}' out of bounds, at index {index}{partly}; "
        f"it has {count} element{'s' * (count != 1)}{quoted(check.span)}"
    )


def timeout(limit: int, unit: str, loops: Iterable[tuple[str, Span]]) -> Timeout:
    """`unit` is what was counted; `loops` has the kernel and the place of each one running."""
    lines = [f"  {span}: kernel '{kernel}' is still in this loop" for kernel, span in loops]
    headline = f"not finished after {limit:,} {unit}; raise max_cycles if it needs more"
    return Timeout("\n".join([headline, *dict.fromkeys(lines)]))


@dataclass(frozen=True)
class Waiter:
    """A kernel that is held at a channel call."""

    kernel: str
    access: ChannelAccess
    index: int = 0
    """Into the channel array."""

    def __str__(self) -> str:
        channel = self.access.channel
        name = channel.name_of(self.index)
        if isinstance(self.access, ChannelWrite):
            what = f"write '{name}', which is full with {channel.capacity} elements"
        else:
            what = f"read '{name}', which is empty"
        return f"{self.access.span}: kernel '{self.kernel}' waits to {what}"


def deadlock(waiters: Iterable[Waiter], remedies: Iterable[str]) -> Deadlock:
    lines = [*(f"  {waiter}" for waiter in waiters), *(f"  help: {text}" for text in remedies)]
    return Deadlock("\n".join(["no kernel can move", *dict.fromkeys(lines)]))
