"""Kernels and programs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from clhls.diagnostics import NOWHERE, Span
from clhls.ir.nodes import Loop, Node, walk
from clhls.ir.objects import Channel, Dependence, Member, Memory
from clhls.target import Resources

DEFAULT_MAX_GROUP_ITEMS = 256
"""The largest work-group of a kernel that has a barrier and does not say."""

Size3 = tuple[int, int, int]
Limit = Literal["order", "memory", "level", "budget"]
ArgumentRole = Literal["given", "result", "static"]
"""The host gives the source's own arguments. After those come the buffers that the device gives:
one for each static variable that changes, and one for the value that a C function returns."""


@dataclass(frozen=True)
class Argument:
    name: str
    kind: Literal["buffer", "local", "value", "pipe"]
    type_name: str
    """As the source spells it, for messages."""
    size_bytes: int
    """Of the value, or of what is pointed to; 1 for `void *`."""
    scalar: str | None
    """NumPy's name for that type or its vector element, such as "int32"; None for any other."""
    memory: Memory | None = None
    members: tuple[Member, ...] = ()
    """Of that type, if it is a struct."""
    role: ArgumentRole = "given"
    initial: bytes = b""
    """What a static variable first holds. The rest of it is zero."""


@dataclass(frozen=True)
class KernelAttributes:
    reqd_work_group_size: Size3 | None = None
    max_work_group_size: Size3 | None = None
    """`max_work_group_size(X, Y, Z)`: a limit on each dimension."""
    max_group_items: int | None = None
    """`max_work_group_size(N)`: a limit on their product."""
    simd: int = 1
    compute_units: int = 1
    uses_global_offset: bool = True
    max_work_dim: int = 3


@dataclass(frozen=True)
class Operator:
    """One operation that becomes a circuit, such as "float_add"."""

    name: str
    span: Span
    loop: int | None
    """The label of the loop whose body has it."""
    variable: str


@dataclass(frozen=True)
class Kept:
    """Data that the optimiser holds on chip."""

    name: str
    size_bytes: int
    reason: str


@dataclass(frozen=True)
class Rewrite:
    """What the optimiser has made of one nest, or of a whole kernel's buffers."""

    span: Span
    summary: str
    lanes: int = 1
    kept: tuple[Kept, ...] = ()
    code: tuple[str, ...] = ()
    """Its loops, in C."""


@dataclass(frozen=True)
class Forecast:
    """What the optimiser expected of the design that it chose."""

    size: int
    """What it took each unknown size to be."""
    cycles: float
    cycles_as_written: float
    bus_cycles: float
    moved_bytes: float
    moved_bytes_as_written: float
    operations: float
    """Iterations of the source's innermost loops."""
    limit: Limit
    """What kept it from going further."""
    scarcest: str
    """The kind of resource of which it takes the largest share of the budget."""
    area: Resources
    """Of the whole program."""


@dataclass(frozen=True)
class Notes:
    """What no result depends on. Most of it only the report reads."""

    variables: frozenset[str] = frozenset()
    """The names that are the source's, and not the compiler's."""
    reductions: tuple[Span, ...] = ()
    """The float sums and products that reassociation could take out of their recurrences."""
    functions: tuple[tuple[Span, str], ...] = ()
    """The calls of math functions."""
    operators: tuple[Operator, ...] = ()
    double_literals: tuple[tuple[Span, Span], ...] = ()
    """Each operation that is in double only for a literal with no suffix, and that literal."""
    assumes_distinct: bool = False
    """A fallback may join it, so the loop-nest optimiser leaves room for one."""
    rewrites: tuple[Rewrite, ...] = ()
    forecast: Forecast | None = None


@dataclass(frozen=True, eq=False)
class Kernel:
    """A pass returns a new kernel and leaves its input as it was."""

    name: str
    kind: Literal["task", "ndrange", "autorun"]
    arguments: tuple[Argument, ...]
    body: list[Node]
    """What one work-item does; after the NDRange pass, what a launch does."""
    attributes: KernelAttributes = field(default_factory=KernelAttributes)
    span: Span = NOWHERE
    compute_id: Size3 | None = None
    """Each copy of a replicated autorun kernel is a kernel of its own, with the same name."""
    dependences: tuple[Dependence, ...] = ()
    """Recorded while addresses are still plain arithmetic, for the scheduler."""
    assumptions: tuple[Node, ...] = ()
    """Bits that must be 1 for this body to be right, such as `width <= stride`. Each is made of
    operations on leaves alone, which need stand in no body. Other launches run a fallback."""
    has_one_version: bool = False
    """No fallback could use its widened or striped channels, so no pass may assume anything."""
    guests: tuple[Kernel, ...] = ()
    """The kernels that run as microcode on this one's datapath. See `microcode.sharing`."""
    notes: Notes = Notes()


@dataclass(frozen=True, eq=False)
class Module:
    """One translation unit."""

    name: str
    kernels: tuple[Kernel, ...]
    channels: tuple[Channel, ...] = ()


def bodies(kernel: Kernel) -> list[list[Node]]:
    """The kernel's own, and then that of each loop."""
    return [kernel.body, *(node.body for node in walk(kernel.body) if isinstance(node, Loop))]
