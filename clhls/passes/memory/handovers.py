"""Finds the effects by which a kernel hands buffers to another, or takes them over.

A kernel *sends* by writing a channel or a flag, and *receives* by reading one. A flag is a word of
global memory that is reached as volatile or by atomics. Whatever a kernel did before it sent must
be visible to one that has received, however many kernels passed the message on. Any two kernels
may be given the same buffer, so the only proof that no order is needed is that nobody upstream has
touched memory, or nobody downstream will. Most pipelines of kernels are like that.

It needs the kernels as the front end made them: nothing may have moved yet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from clhls.analysis.counted import varying
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import (
    Access,
    Atomic,
    ChannelAccess,
    ChannelRead,
    ChannelWrite,
    Const,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Op,
    Store,
    cone,
    const,
    walk,
)
from clhls.ir.objects import Channel, Handover, Space
from clhls.ir.opcodes import COMPARISONS
from clhls.ir.rewriter import Rewriter

_Medium = Channel | None
"""A channel, or None for all the flags."""


def mark_handovers(module: Module) -> Module:
    """Sets `Effect.handover`."""
    parties = [_Party(kernel) for kernel in module.kernels]
    marks = _Network(parties).marks()
    kernels = (
        _Marker(marks).run(party.kernel)
        if any(each in marks for each in [*party.sends, *party.receives, *party.mailboxes])
        else party.kernel
        for party in parties
    )
    return replace(module, kernels=tuple(kernels))


@dataclass(frozen=True)
class _Use:
    """What some code may do to global memory."""

    reads: bool = False
    writes: bool = False

    def __or__(self, other: _Use) -> _Use:
        return _Use(self.reads or other.reads, self.writes or other.writes)


_ANY_USE = _Use(reads=True, writes=True)


class _Party:
    """One kernel, with the effects by which it may send and receive."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        nodes = list(walk(kernel.body))
        self._accesses = [
            node
            for node in nodes
            if isinstance(node, Access)
            and node.memory.space is Space.GLOBAL
            and not node.memory.read_only
        ]
        self._places = {node: k for k, node in enumerate(nodes)}
        self._outermost = {inner: node for node in kernel.body for inner in walk([node])}
        fenced = any(isinstance(node, Fence) for node in nodes)
        shared = [each for each in self._accesses if each.volatile or each.atomic]
        loops = [node for node in nodes if isinstance(node, Loop)] if shared else []
        moving = {each for loop in loops for each in _moving(loop)}
        retried = cone(loop.again for loop in loops if _retries(loop))
        exits = {each for loop in loops for each in cone([loop.again]).intersection(loop.body)}
        tested = cone(filter(_is_test, nodes)) if shared else set()
        used = {arg for node in nodes for arg in node.args} if shared else set()
        self.polls = {
            each
            for each in shared
            if each in exits or (isinstance(each, Load) and each in tested and each not in moving)
            if each not in retried and not _counts(each)
        }
        """The receives that may be waiting for something outside the program, or for a lock."""
        self.mailboxes = {x for x in shared if isinstance(x, Store) and x not in moving}
        self.sends: list[Effect] = [
            *(node for node in nodes if isinstance(node, ChannelWrite)),
            *(x for x in (self._accesses if fenced else shared) if not isinstance(x, Load)),
        ]
        self.receives: list[Effect] = [
            *(node for node in nodes if isinstance(node, ChannelRead)),
            *(x for x in shared if x in tested or x in exits or (x in used and x not in moving)),
        ]

    def before(self, send: Effect) -> _Use:
        return _use(each for each in self._accesses if self._may_precede(each, send))

    def after(self, receive: Effect) -> _Use:
        return _use(each for each in self._accesses if self._may_precede(receive, each))

    def buffers(self, others: _Use, strangers: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The buffers whose loads, and whose stores, conflict with what the others do.

        `strangers` are outside the program. They may do anything, but not to `restrict` buffers.
        """
        loads: set[int] = set()
        stores: set[int] = set()
        for access in self._accesses:
            use = _ANY_USE if strangers and not access.memory.restrict else others
            is_load = isinstance(access, Load)
            if access.memory.argument is not None and (use.writes or (use.reads and not is_load)):
                (loads if is_load else stores).add(access.memory.argument)
        return tuple(sorted(loads)), tuple(sorted(stores))

    def _may_precede(self, first: Node, second: Node) -> bool:
        if self._outermost[first] is self._outermost[second]:
            return first is not second
        return self._places[first] < self._places[second]


class _Network:
    """Which kernels can pass a message to which."""

    def __init__(self, parties: list[_Party]) -> None:
        self._parties = parties
        self._senders: dict[_Medium, dict[_Party, _Use]] = defaultdict(dict)
        self._receivers: dict[_Medium, dict[_Party, _Use]] = defaultdict(dict)
        for party in parties:
            for send in party.sends:
                _add(self._senders[_medium(send)], party, party.before(send))
            for receive in party.receives:
                _add(self._receivers[_medium(receive)], party, party.after(receive))

    def marks(self) -> dict[Node, Handover]:
        found: dict[Node, Handover] = defaultdict(Handover)
        for party in self._parties:
            upstream = self._reach(party, party.receives, self._senders, lambda x: x.receives)
            for receive in party.receives:
                others, strangers = upstream[_medium(receive)]
                loads, stores = party.buffers(others, strangers or receive in party.polls)
                polls = receive in party.polls
                flag = isinstance(receive, Access) and (polls or others != _Use())
                found[receive] = Handover(loads, stores, flag=flag, polls=polls)
            downstream = self._reach(party, party.sends, self._receivers, lambda x: x.sends)
            for send in party.sends:
                others, strangers = downstream[_medium(send)]
                # A kernel that polls by atomics may be taking a lock, which it has to give back.
                unlocks = isinstance(send, Access) and any(each.atomic for each in party.polls)
                loads, stores = party.buffers(others, strangers or unlocks)
                flag = isinstance(send, Access) and (unlocks or others != _Use())
                flag |= found[send].flag or send in party.mailboxes
                found[send] = replace(
                    found[send], earlier_loads=loads, earlier_stores=stores, flag=flag
                )
        return {node: mark for node, mark in found.items() if mark != Handover()}

    def _reach(
        self,
        party: _Party,
        effects: list[Effect],
        far_ends: dict[_Medium, dict[_Party, _Use]],
        onward: Callable[[_Party], list[Effect]],
    ) -> dict[_Medium, tuple[_Use, bool]]:
        """For each medium: what the other kernels beyond it do, and whether it leads outside."""
        found = {}
        for start in dict.fromkeys(map(_medium, effects) if party.kernel.arguments else ()):
            media, use = {start: None}, _Use()
            for medium in (pending := [start]):
                for other, own in far_ends[medium].items():
                    if other is not party:
                        use |= own
                        more = dict.fromkeys(m for m in map(_medium, onward(other)))
                        pending += [each for each in more if each not in media]
                        media |= more
            found[start] = use, any(each is not None and each.io is not None for each in media)
        return defaultdict(lambda: (_Use(), False), found)


class _Marker(Rewriter):
    def __init__(self, marks: dict[Node, Handover]) -> None:
        super().__init__()
        self._marks = marks

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Effect) and node in self._marks:
            return self.copy(replace(node, handover=self._marks[node]), self.args(node))
        return super().node(node)


def _medium(effect: Effect) -> _Medium:
    return effect.channel if isinstance(effect, ChannelAccess) else None


def _add(uses: dict[_Party, _Use], party: _Party, use: _Use) -> None:
    uses[party] = uses.get(party, _Use()) | use


def _use(accesses: Iterable[Access]) -> _Use:
    kinds = {isinstance(access, Load) for access in accesses}
    return _Use(reads=True in kinds, writes=False in kinds)


def _moving(loop: Loop) -> list[Access]:
    """The accesses of the loop's own body whose addresses change from one iteration to the next."""
    inside = varying(loop)
    return [node for node in loop.body if isinstance(node, Access) and node.offset in inside]


def _is_test(node: Node) -> bool:
    return isinstance(node, Op) and node.code in COMPARISONS


def _counts(access: Access) -> bool:
    """Whether it draws a ticket. Adding a zero is how OpenCL 1.2 spells an atomic load."""
    adds = isinstance(access, Atomic) and access.kind == "add"
    return adds and access.args[2] is not const(access.width, 0)


def _retries(loop: Loop) -> bool:
    """Whether it repeats a compare-and-swap until it gets through. Such a loop waits for no one.

    A lock is taken by comparing with a constant.
    """
    return any(
        isinstance(node, Atomic) and node.kind == "cmpxchg" and not isinstance(node.args[3], Const)
        for node in loop.body
    )
