"""How the kernels of a module can talk to each other while they run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Access, Atomic, ChannelAccess, Const, Load, Loop, Node, Store, cone, walk

Sharing = Literal["unused", "plain", "volatile", "watched", "polled"]
"""How a kernel reaches a buffer. Each says more than the one before.

- "volatile": by some access that is volatile or atomic.
- "watched": a loop reads it in that way, so the kernel can notice what another kernel writes.
- "polled": a loop that leaves it unchanged ends on what it reads, so the kernel may wait for one.
"""


def buffer_sharing(kernel: Kernel) -> dict[int | None, Sharing]:
    """The sharing of each argument that is not plain, by the argument's index."""
    used = {arg for node in walk(kernel.body) for arg in node.args}
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    reached = {node.memory.argument for node in walk(kernel.body) if isinstance(node, Access)}
    buffers = {k for k, each in enumerate(kernel.arguments) if each.kind == "buffer"}
    found: dict[int | None, Sharing] = dict.fromkeys(buffers - reached, "unused")
    for access in _volatile(kernel.body):
        found[access.memory.argument] = "volatile"
    for loop in loops:
        for access in _volatile(loop.body):
            if access in used:
                found[access.memory.argument] = "watched"
    for loop in loops:
        if accesses := list(_volatile(loop.body)):
            deciding = cone([loop.again])
            changed = {access.memory for access in accesses if _changes(access)}
            for access in accesses:
                if access in deciding and access.memory not in changed:
                    found[access.memory.argument] = "polled"
    return found


def _volatile(body: list[Node]) -> Iterator[Access]:
    for node in walk(body):
        if isinstance(node, Atomic) or (isinstance(node, Load | Store) and node.volatile):
            yield node


def _changes(access: Access) -> bool:
    """OpenCL 1.2 has no atomic load, so programs add or OR a zero."""
    if isinstance(access, Atomic) and access.kind in ("add", "or", "xor"):
        return not (isinstance(operand := access.args[2], Const) and operand.value == 0)
    return not isinstance(access, Load)


def channel_groups(module: Module) -> dict[str, int]:
    """A number for each kernel that uses channels, shared by those that channels join.

    The host can pass data from one `io` channel or host pipe to another, so it joins them too.
    """
    ends: dict[str, set[object]] = {}
    for kernel in module.kernels:
        for node in walk(kernel.body):
            if isinstance(node, ChannelAccess):
                ends.setdefault(kernel.name, set()).update(_channels(node))
    groups: list[tuple[set[str], set[object]]] = []
    for name, channels in ends.items():
        names = {name}
        for group in [each for each in groups if not each[1].isdisjoint(channels)]:
            groups.remove(group)
            names, channels = names | group[0], channels | group[1]
        groups.append((names, channels))
    return {name: number for number, (names, _) in enumerate(groups) for name in names}


def _channels(access: ChannelAccess) -> list[object]:
    channel, index = access.channel, access.index
    if channel.io is not None:
        return ["host"]
    indices = [index.value] if isinstance(index, Const) else range(channel.count)
    return [(channel, each) for each in indices]
