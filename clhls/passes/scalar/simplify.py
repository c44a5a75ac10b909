"""The simplifications that need more context than the builder's identities have.

Carried values that never change or that equal another go, and so do loops of one trip, choices
that a predicate decides, uninitialised data, and needless checks. Loads from constant memory
become constants or TABLE operations.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from clhls.analysis.conditions import assuming, chosen, decided
from clhls.analysis.counted import constant_step, varying
from clhls.ir.identities.logic import operands
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Carried,
    Check,
    Const,
    Effect,
    Load,
    Loop,
    Node,
    Op,
    Undef,
    const,
    undef,
    walk,
)
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier

_MODULAR = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SELECT}
_WIRING = {Opcode.SLICE, Opcode.CONCAT}


def simplify(kernel: Kernel) -> Kernel:
    return _Simplifier(kernel).run(kernel)


class _Simplifier(IterationCopier):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        nodes = list(walk(kernel.body))
        self._uses = Counter(arg for node in nodes for arg in node.args)
        self._nexts = {node.next for node in nodes if isinstance(node, Carried)}
        self._known: dict[Node, bool] = {}
        """What the predicates of the open loops say."""
        self._checks: set[Hashable] = set()
        self._tables: dict[tuple[Memory, int, int], tuple[int, ...]] = {}
        self._results: dict[tuple[Loop, Node, Node], Node] = {}

    def value(self, node: Node) -> Node:
        new = super().value(node)
        if new.width == 1 and self._known and (truth := decided(self._known, new)) is not None:
            return TRUE if truth else FALSE
        return new

    def node(self, node: Node) -> Node | None:
        args = self.args(node)
        if isinstance(node, Op):
            return self._operation(node, args)
        if isinstance(node, Effect):
            args = [_defined(args[0]), *(chosen(arg, args[0]) for arg in args[1:])]
        if isinstance(node, Check) and not self._may_fault(node, args[0], args[1]):
            return None
        if isinstance(node, Load) and node.memory.space is Space.CONSTANT:
            return self._look_up(node, args[1])
        return self.copy(node, args)

    def _operation(self, op: Op, args: list[Node]) -> Node | None:
        if op.code is Opcode.SELECT:
            condition = _defined(args[0])
            x, y = chosen(args[1], condition), chosen(args[2], condition, False)
            if isinstance(x, Undef) or isinstance(y, Undef):
                return y if isinstance(x, Undef) else x
            return self._side_by_side(op) or self.b.select(condition, x, y)
        if op.code is Opcode.SLICE and op.attr == 0 and (narrow := self._low_bits(op, op.args[0])):
            return narrow
        return self.copy(op, args if op.code in _WIRING else [_defined(arg) for arg in args])

    def _side_by_side(self, outer: Op) -> Node | None:
        """Makes both comparisons of a clamp with fixed limits take the value before it."""
        b, (test, *arms) = self.b, outer.args
        if not isinstance(test, Op) or test.code not in (Opcode.SLT, Opcode.ULT):
            return None
        inner = next((arm for arm in arms if arm in test.args and operands(arm, outer.code)), None)
        if inner is None or self._uses[inner] > 2 or self._uses[test] > 1:
            return None

        def is_fixed(node: Node) -> bool:
            new = self.value(node)
            return isinstance(new, Const) or b.depth_of(new) < b.depth_of(self.value(inner))

        def limited(value: Node) -> Node:
            p, q, x, y = (self.value(value if n is inner else n) for n in (*test.args, *arms))
            return b.select(b.op(test.code, 1, [p, q]), x, y)

        limits = [node for node in (*test.args, *arms) if node is not inner]
        if not all(map(is_fixed, limits)) or sum(map(is_fixed, inner.args[1:])) != 1:
            return None
        return b.select(self.value(inner.args[0]), *map(limited, inner.args[1:]))

    def _low_bits(self, cut: Op, wide: Node, depth: int = 4) -> Node | None:
        """Undoes C's promotion to `int` where the result goes straight back to a narrow type."""
        shared = self._uses[wide] > 1 and cut not in self._nexts
        if not isinstance(wide, Op) or wide.code not in _MODULAR or shared or not depth:
            return None
        fixed = self.args(wide)[:1] if wide.code is Opcode.SELECT else []
        operands = wide.args[len(fixed) :]
        narrowed = [
            self._low_bits(cut, arg, depth - 1) if self._uses[arg] == 1 else None
            for arg in operands
        ]
        if not any(narrowed) and not any(_is_extended(arg, cut.width) for arg in operands):
            return None
        args = [
            narrow or self.b.slice(self.value(arg), 0, cut.width)
            for narrow, arg in zip(narrowed, operands, strict=True)
        ]
        return self.b.op(wide.code, cut.width, fixed + args)

    def _may_fault(self, check: Check, pred: Node, offset: Node) -> bool:
        memory = check.memory
        size_bytes = memory.size_bytes if memory.argument is None else None
        if (
            size_bytes
            and isinstance(offset, Const)
            and offset.value + check.size_bytes <= size_bytes
        ):
            return False
        key = memory, offset, check.size_bytes
        pred = self.b.and_(self.guard, pred)
        if (key, pred) in self._checks or (key, TRUE) in self._checks:
            return False
        self._checks.add((key, pred))
        return True

    def _look_up(self, load: Load, offset: Node) -> Node:
        memory, stride = load.memory, load.align_bytes
        if isinstance(offset, Const):
            return const(load.width, _word(memory, offset.value, load.size_bytes))
        key = memory, stride, load.size_bytes
        if key not in self._tables:
            starts = range(0, memory.size_bytes or 0, stride)
            self._tables[key] = tuple(_word(memory, start, load.size_bytes) for start in starts)
        entries = self._tables[key]
        if len(entries) <= 1:
            return const(load.width, sum(entries))
        index = self.b.slice(offset, stride.bit_length() - 1, (len(entries) - 1).bit_length())
        return self.b.op(Opcode.TABLE, load.width, [index], entries)

    def loop(self, loop: Loop) -> None:
        repeats = loop.repeats and self.value(loop.repeats)
        once = loop.again is FALSE or (isinstance(repeats, Const) and repeats.value == 0)
        if once:
            self.inline(loop, 1)
            return
        self.rebuild(loop, loop.hints, repeats)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        outer = self._known, self._checks
        self._known, self._checks = self._known | assuming(copy.pred), set()
        inside = varying(loop)
        kept: dict[Hashable, tuple[Carried, Carried]] = {}
        for old in loop.carried:
            init = chosen(self.value(old.init), copy.pred)
            if old.next is old:
                self.new[old] = init
            elif old.next not in inside and init in (undef(old.width), self.value(old.next)):
                self.new[old] = self.value(old.next)
            else:
                key = init, constant_step(old) or old.next
                if key not in kept:
                    self.b.span = old.span
                    kept[key] = old, self.b.carried(init, old.name)
                self.new[old] = kept[key][1]
        self.body(loop.body)
        copy.again = _defined(self.value(loop.again))
        for old, new in kept.values():
            new.next = chosen(self.value(old.next), copy.again)
        self._known, self._checks = outer

    def last_values(self, loop: Loop) -> list[Node]:
        values = super().last_values(loop)
        if loop.repeats is None:
            values = [chosen(value, self.value(loop.again), False) for value in values]
        return values

    def result(self, copy: Loop, value: Node, skipped: Node, name: str) -> Node:
        skipped = undef(value.width) if copy.pred is TRUE else chosen(skipped, copy.pred, False)
        key = copy, value, skipped
        if key not in self._results:
            self._results[key] = super().result(copy, value, skipped, name)
        return self._results[key]


def _defined(node: Node) -> Node:
    return const(node.width, 0) if isinstance(node, Undef) else node


def _is_extended(node: Node, width: int) -> bool:
    match node:
        case Op(code=Opcode.ZEXT | Opcode.SEXT, args=[base]):
            return base.width == width
    return False


def _word(memory: Memory, offset: int, size_bytes: int) -> int:
    assert memory.contents is not None
    return int.from_bytes(memory.contents[offset : offset + size_bytes], "little")
