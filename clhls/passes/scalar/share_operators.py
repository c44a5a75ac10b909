"""Lets the two arms of a choice share a large operator: `c ? a * b : x * y` takes one multiplier.

The selects move to the operands, so the condition is needed earlier. That is not done if the
condition is on the same recurrence as the result, where it could lengthen the loop's II.
"""

from __future__ import annotations

from collections import Counter

from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Const, Node, Op, walk
from clhls.ir.opcodes import COMMUTATIVE, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code

_INTEGER = {Opcode.MUL, Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM}
_FLOAT = {
    *(Opcode.FADD, Opcode.FMUL, Opcode.FMA, Opcode.FDIV, Opcode.FSQRT),
    *(Opcode.FTOI, Opcode.ITOF, Opcode.MATH),
}
_MOST_LEVELS = 32


def share_operators(kernel: Kernel) -> Kernel:
    kernel = dead_code(kernel)
    selects = (n for n in walk(kernel.body) if isinstance(n, Op) and n.code is Opcode.SELECT)
    if not any(_are_alike(*select.args[1:]) for select in selects):
        return kernel
    return dead_code(_Sharer(kernel).run(kernel))


def _are_alike(x: Node, y: Node) -> bool:
    if not (isinstance(x, Op) and isinstance(y, Op) and (x.code, x.attr) == (y.code, y.attr)):
        return False
    if [arg.width for arg in x.args] != [arg.width for arg in y.args]:
        return False
    # An operator with a constant operand is often far smaller than the general one.
    same_constant = x.args[-1] is y.args[-1]
    general = not any(isinstance(op.args[-1], Const) for op in (x, y))
    scales = x.code in _INTEGER or x.code in (Opcode.FMUL, Opcode.FDIV)
    return general or same_constant if scales else x.code in _FLOAT


class _Sharer(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._uses = Counter(arg for node in walk(kernel.body) for arg in node.args)
        self._cycles = recurrences(kernel.body)
        self._used_elsewhere: set[Node] = set()
        """Of the new nodes, so that a chain of choices can go on sharing one operator."""

    def bind(self, node: Node, copy: Node) -> None:
        super().bind(node, copy)
        if self._uses[node] > 1:
            self._used_elsewhere.add(copy)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Op) and node.code is Opcode.SELECT:
            cycle = self._cycles.get(node.args[0])
            if cycle is None or cycle is not self._cycles.get(node):
                condition, x, y = self.args(node)
                return self._choice(condition, x, y, _MOST_LEVELS)
        return super().node(node)

    def _choice(self, condition: Node, x: Node, y: Node, levels: int) -> Node:
        b = self.b
        alone = x is not y and self._used_elsewhere.isdisjoint((x, y))
        here = b.depth_of(condition) <= b.depth_of(x) == b.depth_of(y)
        if not (levels and alone and here and isinstance(x, Op) and _are_alike(x, y)):
            return b.select(condition, x, y)
        crossed = x.code in COMMUTATIVE and (x.args[0] is y.args[1] or x.args[1] is y.args[0])
        pairs = zip(x.args, y.args[::-1] if crossed else y.args, strict=True)
        args = [self._choice(condition, p, q, levels - 1) for p, q in pairs]
        return b.op(x.code, x.width, args, x.attr)
