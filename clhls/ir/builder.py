"""Builds IR, tidying it on the way."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from clhls.diagnostics import NOWHERE, Span
from clhls.ir import semantics
from clhls.ir.identities import simplest
from clhls.ir.identities.arithmetic import keeping_promise
from clhls.ir.nodes import TRUE, Carried, Const, Load, Loop, Node, Op, Result, Store, const
from clhls.ir.objects import LoopHints, Memory
from clhls.ir.opcodes import COMMUTATIVE, OPAQUE, Attribute, Opcode

N = TypeVar("N", bound=Node)
Operand = Node | int
"""An int stands for a constant as wide as the other operand."""


@dataclass
class _Scope:
    body: list[Node]
    loop: Loop | None = None
    ops: dict[Hashable, Op] = field(default_factory=dict)


class Builder:
    """Appends nodes to `body`, or to the loop that is open.

    A pure operation is folded if its operands are constants, shared if it exists already, and
    placed in the outermost body where its operands are known. So constant folding, common
    subexpressions and hoisting of invariant arithmetic come with every pass that rebuilds.
    """

    def __init__(self) -> None:
        self.body: list[Node] = []
        self.span: Span = NOWHERE
        """Given to each new node."""
        self._scopes = [_Scope(self.body)]
        self._depths: dict[Node, int] = {}

    @property
    def depth(self) -> int:
        """How many loops are open."""
        return len(self._scopes) - 1

    def depth_of(self, node: Node) -> int:
        """How many loops are round the node."""
        return self._depths.get(node, 0)

    def op(self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Node:
        may_fold = isinstance(args[0], Const) and code not in OPAQUE
        if may_fold and all(isinstance(arg, Const) for arg in args):
            compute = semantics.function(code, width, tuple(arg.width for arg in args), attr)
            return const(width, compute(*(arg.value for arg in args if isinstance(arg, Const))))
        if code in COMMUTATIVE and isinstance(args[0], Const):
            args = args[::-1]
        if (simpler := simplest(self, code, width, args, attr)) is not None:
            return simpler
        return self._place(code, width, args, attr, no_wrap=False)

    def no_wrap(self, code: Opcode, a: Operand, b: Operand) -> Node:
        """An ADD, SUB, MUL or SHL whose signed result is promised to fit. See `Op.no_wrap`."""
        x, y = (a, _count(b)) if code is Opcode.SHL and isinstance(a, Node) else _pair(a, b)
        if code in COMMUTATIVE and isinstance(x, Const):
            x, y = y, x
        if (same := keeping_promise(self, code, x, y)) is not None:
            return same
        if isinstance(x, Const) and isinstance(y, Const):
            return self.op(code, x.width, [x, y])
        simpler = simplest(self, code, x.width, [x, y], None)
        return simpler or self._place(code, x.width, [x, y], None, no_wrap=True)

    def _place(
        self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute, *, no_wrap: bool
    ) -> Node:
        """A shared operation keeps the promise only if all who asked for it made one.

        A shift by a constant costs nothing, so one with a promise is kept apart from one without.
        """
        depth = 0
        for arg in args:
            if (inner := self._depths.get(arg, 0)) > depth:
                depth = inner
        ops = self._scopes[depth].ops
        key = code, width, frozenset(args) if code in COMMUTATIVE else tuple(args), attr
        if no_wrap and code is Opcode.SHL and isinstance(args[1], Const):
            key = code, width, tuple(args), True
        if (node := ops.get(key)) is None:
            node = Op(code=code, width=width, args=[*args], attr=attr, no_wrap=no_wrap)
            ops[key] = self.append(node, depth)
        elif not no_wrap:
            node.no_wrap = False
        return node

    def like(self, op: Op, args: Sequence[Node]) -> Node:
        """The same operation, with its promise, on operands that stand for the same values."""
        if op.no_wrap:
            return self.no_wrap(op.code, *args)
        return self.op(op.code, op.width, args, op.attr)

    def append(self, node: N, depth: int | None = None) -> N:
        """Adds a node as it is: to the open loop, or before the loops deeper than `depth`."""
        depth = self.depth if depth is None else depth
        if node.span is NOWHERE:
            node.span = self.span
        self._depths[node] = depth
        self._scopes[depth].body.append(node)
        return node

    def load(self, pred: Node, memory: Memory, offset: Node, width: int, **fields: Any) -> Load:
        return self.append(Load(width=width, args=[pred, offset], memory=memory, **fields))

    def store(self, pred: Node, memory: Memory, offset: Node, value: Node, **fields: Any) -> Store:
        return self.append(Store(args=[pred, offset, value, TRUE], memory=memory, **fields))

    @contextmanager
    def loop(
        self, pred: Node, hints: LoopHints | None = None, repeats: Node | None = None
    ) -> Iterator[Loop]:
        """Opens a loop. Unless it is counted, set its `again` before leaving."""
        args = [pred, TRUE] if repeats is None else [pred, TRUE, repeats]
        loop = Loop(args=args, hints=hints or LoopHints(), span=self.span)
        self._scopes.append(_Scope(loop.body, loop))
        try:
            yield loop
        finally:
            self._scopes.pop()
        self.append(loop)

    def carried(self, init: Node, name: str = "", depth: int | None = None) -> Carried:
        """A value carried by the innermost open loop, or the one at `depth`. Set its `next`."""
        depth = self.depth if depth is None else depth
        loop = self._scopes[depth].loop
        assert loop is not None
        node = Carried(width=init.width, name=name, span=self.span)
        node.args = [init, node]
        self._depths[node] = depth
        loop.carried.append(node)
        return node

    def result(self, loop: Loop, value: Node, skipped: Node, name: str = "") -> Node:
        """The value after a loop that has been closed."""
        if self.depth_of(value) <= self.depth_of(loop):
            return self.select(loop.pred, value, skipped)
        node = Result(width=value.width, args=[value, skipped], name=name, span=loop.span)
        self._depths[node] = self.depth_of(loop)
        loop.results.append(node)
        return node

    def binary(self, code: Opcode, a: Operand, b: Operand) -> Node:
        a, b = _pair(a, b)
        return self.op(code, a.width, [a, b])

    def add(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.ADD, a, b)

    def sub(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.SUB, a, b)

    def mul(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.MUL, a, b)

    def and_(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.AND, a, b)

    def or_(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.OR, a, b)

    def xor(self, a: Operand, b: Operand) -> Node:
        return self.binary(Opcode.XOR, a, b)

    def not_(self, a: Node) -> Node:
        return self.op(Opcode.NOT, a.width, [a])

    def shl(self, a: Node, count: Operand) -> Node:
        return self.op(Opcode.SHL, a.width, [a, _count(count)])

    def lshr(self, a: Node, count: Operand) -> Node:
        return self.op(Opcode.LSHR, a.width, [a, _count(count)])

    def ashr(self, a: Node, count: Operand) -> Node:
        return self.op(Opcode.ASHR, a.width, [a, _count(count)])

    def eq(self, a: Operand, b: Operand) -> Node:
        return self.op(Opcode.EQ, 1, _pair(a, b))

    def ne(self, a: Operand, b: Operand) -> Node:
        return self.not_(self.eq(a, b))

    def lt(self, a: Operand, b: Operand, *, signed: bool = False) -> Node:
        return self.op(Opcode.SLT if signed else Opcode.ULT, 1, _pair(a, b))

    def le(self, a: Operand, b: Operand, *, signed: bool = False) -> Node:
        return self.not_(self.lt(b, a, signed=signed))

    def select(self, condition: Node, if_true: Operand, if_false: Operand) -> Node:
        if_true, if_false = _pair(if_true, if_false)
        return self.op(Opcode.SELECT, if_true.width, [condition, if_true, if_false])

    def pick(self, index: Node, options: Sequence[Node]) -> Node:
        """A tree of selects, on as many of the index's low bits as tell the options apart."""
        for bit in range((len(options) - 1).bit_length()):
            pairs = zip(options[::2], [*options[1::2], options[-1]], strict=False)
            options = [self.select(self.slice(index, bit), odd, even) for even, odd in pairs]
        return options[0]

    def slice(self, a: Node, low: int, width: int = 1) -> Node:
        assert low >= 0 and low + width <= a.width, (low, width, a.width)
        return self.op(Opcode.SLICE, width, [a], low)

    def concat(self, *parts: Node) -> Node:
        """Least significant first."""
        return self.op(Opcode.CONCAT, sum(part.width for part in parts), parts)

    def append_zeros(self, a: Node, count: int) -> Node:
        """`a` shifted left, and that much wider."""
        return self.concat(const(count, 0), a) if count else a

    def resize(self, a: Node, width: int, *, signed: bool = False) -> Node:
        """Truncates or extends."""
        if width <= a.width:
            return self.slice(a, 0, width)
        return self.op(Opcode.SEXT if signed else Opcode.ZEXT, width, [a])


def _pair(a: Operand, b: Operand) -> tuple[Node, Node]:
    if isinstance(a, int):
        assert isinstance(b, Node)
        return const(b.width, a), b
    if isinstance(b, int):
        return a, const(a.width, b)
    assert a.width == b.width, (a.width, b.width)
    return a, b


def _count(count: Operand) -> Node:
    return const(32, count) if isinstance(count, int) else count
