"""Shortens a linear recurrence of integers to one product and one sum, however long it was.

Eight lanes of `h = h * 31 + x[i]` give `h * 31**8 + t`, where `t` is what they would give from an
`h` of 0, and so is off the recurrence. Sums and products that wrap form a ring, so this is exact.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Node, Op, const
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter


def is_linear(cycle: Collection[Node]) -> bool:
    """Whether it has one carried value, and each of its others is `factor * that + term`."""

    def is_step(node: Node) -> bool:
        if not isinstance(node, Op):
            return isinstance(node, Carried)
        moving = [arg in cycle for arg in node.args]
        match node.code:
            case Opcode.MUL:
                return not all(moving)
            case Opcode.SHL:
                return not moving[1]
            case Opcode.SELECT:
                return not moving[0]
        return node.code in (Opcode.ADD, Opcode.SUB)

    return sum(isinstance(node, Carried) for node in cycle) == 1 and all(map(is_step, cycle))


def looked_ahead(kernel: Kernel, cycles: Iterable[Collection[Node]]) -> Kernel:
    """For linear cycles. The values along one are still made as before, if something uses them."""
    return _Shortener(cycles).run(kernel)


@dataclass(frozen=True)
class _Line:
    factor: Node
    term: Node


class _Shortener(Rewriter):
    def __init__(self, cycles: Iterable[Collection[Node]]) -> None:
        super().__init__()
        self._owners = {
            node: carried
            for cycle in cycles
            for carried in cycle
            if isinstance(carried, Carried)
            for node in cycle
        }
        self._lines: dict[Node, _Line] = {
            each: _Line(const(each.width, 1), const(each.width, 0))
            for each in self._owners.values()
        }

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op) or (carried := self._owners.get(node)) is None:
            return super().node(node)
        self._lines[node] = line = self._line(node, carried)
        if node is not carried.next:
            return super().node(node)
        return self.b.add(self.b.mul(self.value(carried), line.factor), line.term)

    def _line(self, op: Op, carried: Carried) -> _Line:
        """An operand off the cycle scales or picks the factor, or else adds nothing to it."""
        factors, terms = [], []
        for place, arg in enumerate(op.args):
            if self._owners.get(arg) is carried:
                line = self._lines[arg]
            elif op.code in (Opcode.MUL, Opcode.SHL) or (op.code is Opcode.SELECT and not place):
                line = _Line(self.value(arg), self.value(arg))
            else:
                line = _Line(const(op.width, 0), self.value(arg))
            factors.append(line.factor)
            terms.append(line.term)
        return _Line(*(self.b.op(op.code, op.width, each) for each in (factors, terms)))
