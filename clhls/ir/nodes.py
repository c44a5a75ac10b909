"""The IR: structured, predicated SSA.

A body is a list of nodes in program order. There are no branches: every node runs, and one with
an effect takes a predicate. The only structure is `Loop`. A node may use the nodes before it in
its own body and in the bodies round it, the carried values of those loops, and the results of the
loops before it. `Const`, `Undef` and `Input` are leaves: they stand in no body, and equal ones
are one object.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from typing import Literal, Self

from clhls.diagnostics import NOWHERE, Span
from clhls.ir.objects import Channel, Handover, LoopHints, Memory
from clhls.ir.opcodes import Attribute, Opcode
from clhls.ir.semantics import to_signed


@dataclass(eq=False, repr=False, kw_only=True)
class Node:
    width: int = 0
    """Bits in the node's value; 0 if it has none."""
    args: list[Node] = field(default_factory=list)
    span: Span = NOWHERE
    name: str = ""
    """The source variable that holds the value, if there is one."""

    def with_args(self, args: list[Node]) -> Self:
        """As `dataclasses.replace` gives, in a fifth of the time."""
        copy = object.__new__(type(self))
        copy.__dict__ = {**self.__dict__, "args": args}
        return copy


@dataclass(eq=False, repr=False, kw_only=True)
class Leaf(Node):
    pass


@dataclass(eq=False, repr=False, kw_only=True)
class Const(Leaf):
    value: int
    """Unsigned."""

    @property
    def signed(self) -> int:
        return to_signed(self.value, self.width)


@dataclass(eq=False, repr=False, kw_only=True)
class Undef(Leaf):
    """Uninitialised data. A pass may put any value in its place; if none does, it is 0."""


class Role(Enum):
    """What an `Input` is. Its index is a dimension unless the role says otherwise."""

    VALUE = "value"  # the bytes of a by-value argument; the index is the argument's
    ADDRESS = "address"  # where a buffer argument starts; the index is the argument's
    NULL = "null"  # one bit: a buffer argument is a null pointer; the index is the argument's
    DISTINCT = "distinct"  # one bit: no buffer that the kernel writes overlaps another
    WORK_DIM = "work_dim"
    GLOBAL_SIZE = "global_size"
    GLOBAL_OFFSET = "global_offset"
    LOCAL_SIZE = "local_size"
    NUM_GROUPS = "num_groups"
    GROUP_ITEMS = "group_items"  # the product of the local sizes
    TOTAL_GROUPS = "total_groups"  # the product of the numbers of groups
    # These differ between work-items, until the NDRange pass makes them loop counters.
    GLOBAL_ID = "global_id"
    LOCAL_ID = "local_id"
    GROUP_ID = "group_id"


ARGUMENT_ROLES = (Role.VALUE, Role.ADDRESS, Role.NULL)
ID_ROLES = (Role.GLOBAL_ID, Role.LOCAL_ID, Role.GROUP_ID)


@dataclass(eq=False, repr=False, kw_only=True)
class Input(Leaf):
    """A value that comes from the launch."""

    role: Role
    index: int


def const(width: int, value: int) -> Const:
    return _const(width, value & ((1 << width) - 1))


@cache
def _const(width: int, value: int) -> Const:
    return Const(width=width, value=value)


@cache
def undef(width: int, /) -> Undef:
    return Undef(width=width)


def launch_input(role: Role, index: int = 0, width: int = 32) -> Input:
    return _input(role, index, width)


@cache
def _input(role: Role, index: int, width: int) -> Input:
    return Input(width=width, role=role, index=index)


def buffer_address(memory: Memory) -> Input:
    assert memory.argument is not None
    return launch_input(Role.ADDRESS, memory.argument)


TRUE, FALSE = const(1, 1), const(1, 0)
DISTINCT = launch_input(Role.DISTINCT, 0, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class Op(Node):
    code: Opcode
    attr: Attribute = None
    no_wrap: bool = False
    """Of ADD, SUB, MUL and SHL: the source promises that the signed result fits, wherever the
    program depends on it. Nothing else rules out overflow. Dropping the promise is always safe."""


@dataclass(eq=False, repr=False, kw_only=True)
class Effect(Node):
    """A node that does nothing, and whose value means nothing, when args[0] is 0."""

    site: int = 0
    """What a `Dependence` calls the node. Copies keep it, so it lasts through later passes."""
    handover: Handover = field(default_factory=Handover)

    @property
    def pred(self) -> Node:
        return self.args[0]


LsuKind = Literal["burst-coalesced", "cached", "prefetching", "pipelined"]
Stride = int | Literal["scattered", "unknown"]
"""Bytes; "scattered" if it is a run-time multiple, or if the offset is itself loaded."""
Apart = Literal["volatile", "address", "gap", "width", "order", "overlap"]
"""The addresses differ by no constant, or by too much; the whole would be too wide; an access in
between may touch the same bytes, or may do so if two buffers overlap."""


@dataclass(eq=False, repr=False, kw_only=True)
class Access(Effect):
    """Whole bytes, little-endian, at the 32-bit byte offset args[1] into a memory."""

    memory: Memory
    align_bytes: int = 1
    """A power of two that is known to divide the offset."""
    volatile: bool = False
    atomic: bool = False
    """Part of an atomic update, so ordered with the others even between work-items."""
    lsu: LsuKind | None = None
    """The kind of load-store unit that the source asks for."""
    cache_bytes: int | None = None
    revisits: bool = False
    """It is a gather that the optimiser expects to come back to the same elements."""
    strides: tuple[Stride, ...] = ()
    """How the offset moves in an iteration of each loop round the access, innermost first."""
    fallback: bool = False
    """It belongs to the sequential version, which runs only in launches whose buffers overlap."""
    absolute: bool = False
    """The offset includes the buffer's own address (`Role.ADDRESS`)."""
    merged: tuple[Span, ...] = ()
    """The accesses that became this one, if there were several."""
    apart: Apart | None = None
    """Why it did not merge with another access of its kind, body and buffer."""

    @property
    def offset(self) -> Node:
        return self.args[1]

    @property
    def size_bytes(self) -> int:
        return self.width // 8


@dataclass(eq=False, repr=False, kw_only=True)
class Load(Access):
    """args: pred, offset."""


@dataclass(eq=False, repr=False, kw_only=True)
class Store(Access):
    """args: pred, offset, value, mask. The mask has a bit for each equal lane of the value."""

    @property
    def value(self) -> Node:
        return self.args[2]

    @property
    def mask(self) -> Node:
        return self.args[3]

    @property
    def size_bytes(self) -> int:
        return self.value.width // 8


AtomicKind = Literal["add", "and", "or", "xor", "smin", "smax", "umin", "umax", "xchg", "cmpxchg"]


@dataclass(eq=False, repr=False, kw_only=True)
class Atomic(Access):
    """Gives the old value. args: pred, offset, operand, and for cmpxchg the value to compare."""

    kind: AtomicKind


@dataclass(eq=False, repr=False, kw_only=True)
class Check(Effect):
    """Faults if an access at offset args[1] is out of bounds. Only simulators build it.

    The offset may have more than 32 bits: see `widen_checks`.
    """

    memory: Memory
    size_bytes: int
    writes: bool


@dataclass(eq=False, repr=False, kw_only=True)
class Declare(Node):
    """Starts the life of a private variable: what the memory held is no longer needed."""

    memory: Memory


@dataclass(eq=False, repr=False, kw_only=True)
class Barrier(Effect):
    """Waits for the work-group, and orders all its memory."""


@dataclass(eq=False, repr=False, kw_only=True)
class Fence(Effect):
    """What the work-item did before, to global memory and channels, is seen before what follows."""


@dataclass(eq=False, repr=False, kw_only=True)
class ChannelAccess(Effect):
    """args[1] is the 32-bit index into the channel array, flattened; 0 for a lone channel."""

    channel: Channel
    blocking: bool

    @property
    def index(self) -> Node:
        return self.args[1]


@dataclass(eq=False, repr=False, kw_only=True)
class ChannelRead(ChannelAccess):
    """Gives the element, and above it, if not blocking, a bit that says if there was one."""


@dataclass(eq=False, repr=False, kw_only=True)
class ChannelWrite(ChannelAccess):
    """Sends args[2]. If not blocking, gives a bit that says if there was room."""


@dataclass(eq=False, repr=False, kw_only=True)
class Print(Effect):
    """`printf`. The args after the predicate are one for each conversion.

    The format is C's, with no vector or string conversions and no length modifiers left in it:
    the width of an argument says how long it is.
    """

    format: str


@dataclass(eq=False, repr=False, kw_only=True)
class Carried(Node):
    """A value that a loop carries: `init` in the first iteration, then the last one's `next`."""

    @property
    def init(self) -> Node:
        return self.args[0]

    @property
    def next(self) -> Node:
        return self.args[1]

    @next.setter
    def next(self, value: Node) -> None:
        self.args[1] = value


@dataclass(eq=False, repr=False, kw_only=True)
class Result(Node):
    """After a loop: `value` as of the last iteration, or `skipped` if the predicate was 0."""

    @property
    def value(self) -> Node:
        return self.args[0]

    @property
    def skipped(self) -> Node:
        return self.args[1]


@dataclass(eq=False, repr=False, kw_only=True)
class Loop(Effect):
    """If `pred`, runs the body, and goes on running it while `again`, one of its values, is 1.

    args: pred, again, and for a counted loop `repeats`: an unsigned value of any width from
    outside the loop, the number of iterations after the first. A counted loop's `again` is TRUE.
    Predicates in the body do not include the loop's own.
    """

    carried: list[Carried] = field(default_factory=list)
    body: list[Node] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    hints: LoopHints = field(default_factory=LoopHints)

    @property
    def again(self) -> Node:
        return self.args[1]

    @again.setter
    def again(self, value: Node) -> None:
        self.args[1] = value

    @property
    def repeats(self) -> Node | None:
        return self.args[2] if len(self.args) > 2 else None


def walk(body: Iterable[Node]) -> Iterator[Node]:
    """Every node in program order: a loop, its carried values, its body, its results."""
    for node in body:
        yield node
        if isinstance(node, Loop):
            yield from node.carried
            yield from walk(node.body)
            yield from node.results


def cone(roots: Iterable[Node]) -> set[Node]:
    """The nodes and all that they are computed from, in any iteration."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending += node.args
    return found


def accesses_by_memory(nodes: Iterable[Node]) -> dict[Memory, list[Access]]:
    """The accesses among the nodes, in their order."""
    found: dict[Memory, list[Access]] = {}
    for node in nodes:
        if isinstance(node, Access):
            found.setdefault(node.memory, []).append(node)
    return found
