"""Says what a literal with no suffix costs, where it makes a line compute in double."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from clhls.cost.operators import gates_area
from clhls.diagnostics import Diagnostic, Span, counted
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Const, Node, Op, Print, Role, launch_input, walk
from clhls.ir.opcodes import FloatMode, MathFunction, Opcode
from clhls.passes.lower.clean_up import clean_up
from clhls.passes.lower.expand import expand_math, expand_operators
from clhls.target import Resources, Target


def costly_literals(source: Kernel, built: Kernel, target: Target) -> Iterator[Diagnostic]:
    """One remark for each line whose double operators have come through the passes."""
    literals = dict(source.notes.double_literals)
    kept = {each.span for each in built.notes.operators} | dict(built.notes.functions).keys()
    lines: dict[tuple[str, int], list[Op]] = defaultdict(list)
    conversions: dict[Node, list[Op]] = defaultdict(list)
    order = [node for node in walk(source.body) if isinstance(node, Op)] if literals else []
    for op in order:
        if not isinstance(op.attr, FloatMode | MathFunction):
            continue
        if op.code is Opcode.FCONVERT:
            conversions[op if op.width == 64 else op.args[0]].append(op)
        elif op.span in literals and op.span in kept and op.args[0].width == 64:
            lines[literals[op.span].file, literals[op.span].line].append(op)
    for ops in lines.values():
        around = {each for op in ops for x in (op, *op.args) for each in conversions[x]}
        wide = _area([op for op in order if op in around or op in ops], target, 64)
        first = min((literals[op.span] for op in ops), key=lambda span: span.column)
        yield _remark(first, wide, _area(ops, target, 32))


def _remark(literal: Span, wide: Resources, narrow: Resources) -> Diagnostic:
    message = (
        "a literal with no suffix is a double, so this line computes in double: about "
        f"{_spelt(wide)}, where float would take {_spelt(narrow)}"
    )
    help = "give it the suffix 'f', or pass -cl-single-precision-constant (both change rounding)"
    return Diagnostic("remark", literal, message, help)


def _area(ops: list[Op], target: Target, width: int) -> Resources:
    """Of the operations on their own, with floats of this width in place of doubles."""
    b = Builder()
    values: dict[Node, Node] = {}
    for op in ops:
        for arg in op.args:
            value: Node = launch_input(Role.VALUE, len(values), min(arg.width, width))
            if isinstance(arg, Const):
                value = b.op(Opcode.FCONVERT, width, [arg], FloatMode()) if arg.width == 64 else arg
            values.setdefault(arg, value)
        values[op] = b.op(op.code, min(op.width, width), [values[x] for x in op.args], op.attr)
    b.append(Print(args=[TRUE, *(values[op] for op in ops)], format=""))
    circuits = expand_operators(expand_math(Kernel("", "task", (), b.body)), target)
    *nodes, outputs = clean_up(circuits).body
    return gates_area([node for node in nodes if isinstance(node, Op)], outputs.args, target)


def _spelt(area: Resources) -> str:
    luts = counted(round(area.luts, -1), "LUT")
    return f"{luts} and {counted(area.dsps, 'DSP')}" if area.dsps else luts
