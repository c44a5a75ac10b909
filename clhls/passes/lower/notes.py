"""Notes for the report what later passes blur. The code stays as it is."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.running import running_values
from clhls.arith.operators import COMPOSITE, operator_name
from clhls.ir.kernel import Kernel, Operator
from clhls.ir.nodes import Carried, Check, Effect, Loop, Node, Op, cone, walk
from clhls.ir.opcodes import FloatMode, MathFunction, Opcode
from clhls.ir.rewriter import Rewriter


def note_source(kernel: Kernel) -> Kernel:
    """Needs a kernel that still has its math functions, and only the source's variables."""
    nodes = list(walk(kernel.body))
    ops = [node for node in nodes if isinstance(node, Op)]
    functions = [(op.span, op.attr.name) for op in ops if isinstance(op.attr, MathFunction)]
    may_reduce = kernel.kind != "ndrange" and any(isinstance(op.attr, FloatMode) for op in ops)
    running = running_values(_Relaxer().run(kernel).body) if may_reduce else {}
    notes = replace(
        kernel.notes,
        variables=frozenset(node.name for node in nodes if " " not in node.name),
        reductions=tuple(node.next.span for node in running if isinstance(node, Carried)),
        functions=tuple(dict.fromkeys(functions)),
    )
    return replace(kernel, notes=notes)


def note_operators(kernel: Kernel) -> Kernel:
    """Needs labelled loops, and composite operators that are not yet expanded."""
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    bodies = [(None, kernel.body), *((loop.hints.label, loop.body) for loop in loops)]
    built = cone(x for x in walk(kernel.body) if isinstance(x, Effect) and not isinstance(x, Check))
    operators = tuple(
        Operator(operator_name(op.code, op.width, op.args[0].width), op.span, label, op.name)
        for label, body in bodies
        for op in body
        if isinstance(op, Op) and op.code in COMPOSITE and op in built
    )
    return replace(kernel, notes=replace(kernel.notes, operators=operators))


class _Relaxer(Rewriter):
    """The kernel as `-fp-relaxed` would have it."""

    def node(self, node: Node) -> Node | None:
        match node:
            case Op(code=Opcode.FADD | Opcode.FMUL | Opcode.FMA, attr=FloatMode() as mode):
                node = replace(node, attr=replace(mode, reassociate=True))
        return super().node(node)
