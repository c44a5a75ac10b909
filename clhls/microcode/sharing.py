"""Several kernels on one datapath, which runs their launches in turn.

The first is the *host*, and has the hardware. The others are its *guests*. Their inputs are further
inputs of the host, and a last one says whose turn it is.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from clhls.ir.dispatch import Dispatch
from clhls.ir.kernel import Argument, Kernel, Notes, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    ARGUMENT_ROLES,
    Access,
    ChannelAccess,
    Effect,
    Input,
    Loop,
    Node,
    Op,
    Print,
    Role,
    launch_input,
    walk,
)
from clhls.ir.objects import Handover, Memory
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for

_DIMENSIONS = 3
_TURN = Argument("turn", "value", "uint", 4, "uint32")


def can_be_microcoded(kernel: Kernel) -> bool:
    """A pragma that requires an II wins."""
    loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
    return all(each.hints.ii is None or each.hints.ii_is_goal for each in loops)


def groups_of(kernels: Collection[Kernel]) -> list[tuple[str, ...]]:
    """The names of the kernels of each datapath, in the order given."""
    together = tuple(each.name for each in kernels if _can_share(each))
    alone = dict.fromkeys((each.name,) for each in kernels if each.name not in together)
    return [*filter(None, [together]), *alone]


def _can_share(kernel: Kernel) -> bool:
    """Whether it waits for no other kernel, and has nothing round it but registers and memory."""
    return kernel.kind != "autorun" and not any(map(_is_tied, walk(kernel.body)))


def _is_tied(node: Node) -> bool:
    if isinstance(node, ChannelAccess):
        return not isinstance(node.channel, Dispatch)  # microcode has one compute unit
    if isinstance(node, Effect):
        return isinstance(node, Print) or node.handover != Handover()
    return isinstance(node, Op) and node.code is Opcode.EXTERNAL


def on_one_datapath(kernels: Sequence[Kernel]) -> list[Kernel]:
    """The host, ready for `microcode`, and what is left of each guest."""
    host, *guests = kernels
    if not guests:
        return [host]
    own = (*(argument for each in kernels for argument in each.arguments), _TURN)
    summary = f"runs as microinstructions on the datapath of '{host.name}'"
    left = (replace(x, body=[], notes=Notes(rewrites=(Rewrite(x.span, summary),))) for x in guests)
    return [replace(host, arguments=own, guests=tuple(guests)), *left]


def turn(host: Kernel) -> Input:
    """0 for the host itself, and then a number for each guest."""
    return launch_input(Role.VALUE, len(host.arguments) - 1, bits_for(len(host.guests) + 1))


def own_arguments(host: Kernel) -> tuple[Argument, ...]:
    return host.arguments[: _first_argument(host, 0)] if host.guests else host.arguments


def _first_argument(host: Kernel, guest: int) -> int:
    return len(host.arguments) - 1 - sum(len(each.arguments) for each in host.guests[guest:])


def lender(host: Kernel, leaf: Input) -> tuple[int, Input] | None:
    """If one of the host's inputs is a guest's: which guest's, and what that calls it."""
    for guest in reversed(range(len(host.guests))):
        if (index := leaf.index - _offset(host, guest, leaf.role)) >= 0:
            return guest, launch_input(leaf.role, index, leaf.width)
    return None


def _offset(host: Kernel, guest: int, role: Role) -> int:
    return _first_argument(host, guest) if role in ARGUMENT_ROLES else _DIMENSIONS * (guest + 1)


def members(host: Kernel) -> list[Kernel]:
    """The host and its guests, all in terms of the host's inputs."""
    return [host, *(_Lending(host, k).run(each) for k, each in enumerate(host.guests))]


class _Lending(Rewriter):
    """A check keeps its memory, since the guest answers for it."""

    def __init__(self, host: Kernel, guest: int) -> None:
        super().__init__()
        self._host, self._guest = host, guest
        self._buffers: dict[Memory, Memory] = {}

    def value(self, node: Node) -> Node:
        if not isinstance(node, Input):
            return super().value(node)
        index = node.index + _offset(self._host, self._guest, node.role)
        return launch_input(node.role, index, node.width)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Access) and is_global(node):
            assert node.memory.argument is not None
            index = node.memory.argument + _first_argument(self._host, self._guest)
            memory = self._buffers.setdefault(node.memory, replace(node.memory, argument=index))
            node = replace(node, memory=memory)
        return super().node(node)
