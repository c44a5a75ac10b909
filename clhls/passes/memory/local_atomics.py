"""Writes each atomic on on-chip memory as a load, an operation and a store."""

from __future__ import annotations

from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Atomic, AtomicKind, Node, walk
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter


def expand_local_atomics(kernel: Kernel) -> Kernel:
    """The two accesses are marked atomic, which keeps them in order between work-items."""
    atomics = (node for node in walk(kernel.body) if isinstance(node, Atomic))
    return _Expander().run(kernel) if any(map(is_on_chip, atomics)) else kernel


class _Expander(Rewriter):
    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Atomic) or node.memory.space is Space.GLOBAL:
            return super().node(node)
        pred, offset, *operands = self.args(node)
        fields = {"align_bytes": node.size_bytes, "atomic": True}
        old = self.b.load(pred, node.memory, offset, node.width, **fields)
        self.b.store(pred, node.memory, offset, _update(self.b, node.kind, old, operands), **fields)
        return old


def _update(b: Builder, kind: AtomicKind, old: Node, operands: list[Node]) -> Node:
    operand = operands[0]
    match kind:
        case "add" | "and" | "or" | "xor":
            return b.binary(Opcode[kind.upper()], old, operand)
        case "smin" | "umin":
            return b.select(b.lt(operand, old, signed=kind == "smin"), operand, old)
        case "smax" | "umax":
            return b.select(b.lt(old, operand, signed=kind == "smax"), operand, old)
        case "xchg":
            return operand
        case "cmpxchg":
            return b.select(b.eq(old, operands[1]), operand, old)
