"""Leaves a library's function to its Verilog module. Until here its C model has stood in."""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code


def drop_models(kernel: Kernel) -> Kernel:
    if not any(isinstance(x, Op) and x.code is Opcode.MODELLED for x in walk(kernel.body)):
        return kernel
    return dead_code(_Dropper().run(kernel))


class _Dropper(Rewriter):
    def node(self, node: Node) -> Node | None:
        if isinstance(node, Op) and node.code is Opcode.MODELLED:
            return self.b.op(Opcode.EXTERNAL, node.width, self.args(node)[:1], node.attr)
        return super().node(node)
