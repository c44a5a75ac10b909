"""The typed tree. Every conversion and every read of an object is a node of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from clhls.diagnostics import Span
from clhls.frontend.types import Array, Qualifiers, Type
from clhls.ir.kernel import KernelAttributes, Size3
from clhls.ir.objects import Channel, LoopHints, MemoryHints
from clhls.ir.opcodes import FloatMode
from clhls.libraries import LibraryFunction

if TYPE_CHECKING:
    from clhls.frontend.lower.state import Lowering
    from clhls.frontend.lower.values import Value


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    span: Span
    qualifiers: Qualifiers = field(default_factory=Qualifiers)
    in_memory: bool = False
    """It has an address, and so is not a plain value."""
    contents: bytes | None = None
    """Of a variable that is constant and known."""
    hints: MemoryHints = field(default_factory=MemoryHints)
    channel: Channel | None = None
    local_bytes: int = 16 << 10
    """The most that a `__local` pointer argument can be given."""
    bounds: Array | None = None
    """The array that a pointer parameter is declared as."""
    static: Static | None = None


@dataclass(eq=False)
class Static:
    """Of a variable that may change, and that lasts from one launch to the next."""

    name: str
    """No other in the program has it."""
    initial: bytes | None = None
    """None if it is only declared `extern`."""


@dataclass(eq=False)
class Expr:
    type: Type
    span: Span


@dataclass(eq=False)
class Initialiser:
    """Values by byte offset, in order. What they leave out is zero."""

    parts: list[tuple[int, Expr]]


@dataclass(eq=False)
class LValue(Expr):
    qualifiers: Qualifiers

    @property
    def align_bytes(self) -> int:
        return self.qualifiers.align_bytes or self.type.align_bytes


@dataclass(eq=False)
class Name(LValue):
    variable: Variable


@dataclass(eq=False)
class Temporary(LValue):
    """A compound literal, or a value whose member is taken."""

    variable: Variable
    initialiser: Initialiser


@dataclass(eq=False)
class Dereference(LValue):
    pointer: Expr


@dataclass(eq=False)
class Member(LValue):
    base: LValue
    offset_bytes: int


@dataclass(eq=False)
class Swizzle(LValue):
    base: LValue
    lanes: tuple[int, ...]


@dataclass(eq=False)
class Constant(Expr):
    bits: int


@dataclass(eq=False)
class Read(Expr):
    source: LValue


@dataclass(eq=False)
class AddressOf(Expr):
    target: LValue


@dataclass(eq=False)
class Convert(Expr):
    """Lane by lane; a scalar is copied to every lane."""

    operand: Expr


@dataclass(eq=False)
class Unary(Expr):
    operator: Literal["-", "~"]
    operand: Expr


@dataclass(eq=False)
class Binary(Expr):
    """Lane by lane, on operands of one type. A comparison of scalars gives a bool."""

    operator: str
    left: Expr
    right: Expr
    mode: FloatMode


@dataclass(eq=False)
class Advance(Expr):
    """A pointer, moved by a 32-bit number of elements."""

    pointer: Expr
    elements: Expr
    backward: bool = False


@dataclass(eq=False)
class Logical(Expr):
    """On bools, with a short circuit."""

    operator: str
    left: Expr
    right: Expr


@dataclass(eq=False)
class Conditional(Expr):
    """The condition is a bool, or a vector whose sign bits choose."""

    condition: Expr
    if_true: Expr
    if_false: Expr


@dataclass(eq=False)
class Assign(Expr):
    target: LValue
    value: Expr


@dataclass(eq=False)
class Placeholder(Expr):
    """Stands for a value that the `Update` round it has computed."""


@dataclass(eq=False)
class Update(Expr):
    """`+=`, `++` and the like. `result` is in terms of `old` and `given`, the operand's value."""

    target: LValue
    operand: Expr
    old: Placeholder
    given: Placeholder
    result: Expr
    postfix: bool


@dataclass(eq=False)
class Comma(Expr):
    operands: list[Expr]


@dataclass(eq=False)
class Compose(Expr):
    """A vector literal."""

    parts: list[Expr]


@dataclass(eq=False)
class Call(Expr):
    function: Function
    arguments: list[Expr]


@dataclass(eq=False)
class Intrinsic(Expr):
    """A call of a built-in function, which `emit` lowers from the arguments' values."""

    arguments: list[Expr]
    emit: Callable[[Lowering, list[Value]], Value]
    pure: bool = True
    """Its value depends only on its arguments, and it has no effect."""


class Label:
    """Where `goto`, `break`, `continue`, `return` or `switch` may lead."""


@dataclass(eq=False)
class Statement:
    span: Span
    labelled: bool = field(default=False, kw_only=True)
    """A jump may enter it from outside."""


@dataclass(eq=False)
class Evaluate(Statement):
    expression: Expr


@dataclass(eq=False)
class Declaration(Statement):
    variable: Variable
    initialiser: Initialiser | None
    image: bytes | None = None
    """The initialiser's bytes, if it is large and constant."""
    hoisted: bool = False
    """An earlier declaration, further out, starts and ends the variable's life."""


@dataclass(eq=False)
class Block(Statement):
    statements: list[Statement]


@dataclass(eq=False)
class If(Statement):
    condition: Expr
    then: Statement
    otherwise: Statement


@dataclass(eq=False)
class Jump(Statement):
    label: Label


@dataclass(eq=False)
class Mark(Statement):
    label: Label


@dataclass(eq=False)
class Switch(Statement):
    selector: Expr
    body: Statement
    cases: dict[int, Label] = field(default_factory=dict)
    default: Label | None = None
    end: Label = field(default_factory=Label)


@dataclass(eq=False)
class Loop(Statement):
    condition: Expr
    body: Statement
    step: Expr | None = None
    test: Literal["rotated", "top", "bottom"] = "rotated"
    """A "rotated" condition is computed before the loop and again at the end of the body."""
    hints: LoopHints = field(default_factory=LoopHints)
    ivdep: list[tuple[int | None, Expr | None]] = field(default_factory=list)
    """Each promise's safe length, and a pointer to its array."""
    assigned: dict[Variable, None] = field(default_factory=dict)
    unrolls_inner: bool = False
    """Every loop within it is to be unrolled, also in the functions that it calls."""
    next: Label = field(default_factory=Label)
    end: Label = field(default_factory=Label)


@dataclass(eq=False)
class Function:
    name: str
    span: Span
    result: Variable
    parameters: list[Variable]
    body: Statement | None = None
    end: Label = field(default_factory=Label)
    calls: list[Call] = field(default_factory=list)
    uses_work_items: bool = False
    """It calls a work-item function or a barrier itself."""
    costly: int = 0
    """Counts what must not be computed twice: effects, loops and float arithmetic."""
    unrolls_inner: bool = False
    """As of a loop."""
    library: LibraryFunction | None = None
    """The module that is built in its place. The body is then only a model."""


@dataclass(eq=False)
class Entry:
    """A kernel."""

    function: Function
    kind: Literal["task", "ndrange", "autorun"]
    attributes: KernelAttributes
    copies: Size3 | None = None
    """Of a replicated autorun kernel."""


@dataclass(eq=False)
class Program:
    entries: list[Entry]
    channels: list[Channel]
    prologue: list[Declaration]
    """Constants at program scope that hold pointers, which each kernel sets up for itself."""
    double_literals: dict[Span, Span] = field(default_factory=dict)
    """As in the IR's `Notes`."""


def variable_of(expr: LValue) -> Variable | None:
    """The variable that an object is part of, unless it is reached through a pointer."""
    while isinstance(expr, Member | Swizzle):
        expr = expr.base
    return expr.variable if isinstance(expr, Name | Temporary) else None
