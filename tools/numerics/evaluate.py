"""Runs the circuit of one operation on NumPy arrays of operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clhls.ir import semantics
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Const, Input, Node, Op, Role, Store, const, launch_input
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Attribute, Opcode

Words = NDArray[Any]
"""Unsigned values: uint64, or Python ints where they are wider."""

_BATCH = 1 << 14
"""Operands at a time, so that the arrays stay in the processor's cache."""


def operand(index: int, width: int) -> Node:
    return launch_input(Role.VALUE, index, width)


def kernel_of(build: Callable[[Builder], Node]) -> Kernel:
    """A kernel that stores one value, which is built from `operand`s."""
    b = Builder()
    b.store(
        TRUE, Memory(name="result", space=Space.GLOBAL, size_bytes=None), const(32, 0), build(b)
    )
    return Kernel("operation", "task", (), b.body)


def operation(code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Kernel:
    return kernel_of(lambda b: b.op(code, width, args, attr))


@dataclass
class Circuit:
    """The operations that a kernel's stored value depends on."""

    ops: list[Op]
    result: Node

    @staticmethod
    def of(kernel: Kernel) -> Circuit:
        store = kernel.body[-1]
        assert isinstance(store, Store)
        live = {store.value}
        for node in reversed(kernel.body):
            if node in live:
                live.update(node.args)
        return Circuit([n for n in kernel.body if n in live and isinstance(n, Op)], store.value)

    def count(self, code: Opcode) -> int:
        return sum(op.code is code for op in self.ops)

    def __call__(self, *operands: Words) -> Words:
        starts = range(0, len(operands[0]), _BATCH)
        return np.concatenate([self._batch([x[k : k + _BATCH] for x in operands]) for k in starts])

    def _batch(self, operands: list[Words]) -> Words:
        values: dict[Node, Words] = {}

        def value(node: Node) -> Words:
            if isinstance(node, Const):
                return np.array([node.value], _dtype(node.width))
            if isinstance(node, Input):
                return operands[node.index].astype(_dtype(node.width), copy=False)
            return values[node]

        for op in self.ops:
            values[op] = _apply(op, [value(arg) for arg in op.args])
        return np.broadcast_to(value(self.result), operands[0].shape)


def _dtype(width: int) -> type:
    return np.uint64 if width <= 64 else object


def _apply(op: Op, args: list[Words]) -> Words:
    widths = tuple(arg.width for arg in op.args)
    if max(op.width, *widths) > 64:
        args = [arg.astype(object) for arg in args]
    result = _at_once(op, args)
    if result is None:
        each = np.frompyfunc(semantics.function(op.code, op.width, widths, op.attr), len(args), 1)
        with np.errstate(all="ignore"):
            result = each(*(arg.astype(object) for arg in args))
    return np.asarray(result).astype(_dtype(op.width), copy=False)


def _at_once(op: Op, args: list[Words]) -> Any:
    """The result by whole-array operations, or None if there are none for it."""
    widths = [arg.width for arg in op.args]
    mask, sign = (1 << op.width) - 1, 1 << widths[0] - 1
    match op.code, args, op.attr:
        case Opcode.EQ, [a, b], _:
            return (a == b).astype(np.uint64)
        case Opcode.ULT, [a, b], _:
            return (a < b).astype(np.uint64)
        case Opcode.SLT, [a, b], _:
            return (a ^ sign < b ^ sign).astype(np.uint64)
        case Opcode.SELECT, [condition, a, b], _:
            return np.where(condition != 0, a, b)
        case Opcode.SHL, [a, count], _:
            return a << np.minimum(count, op.width) & mask
        case Opcode.PRODUCT, [a, b], tuple(signs):
            sa, sb = (signed << width - 1 for signed, width in zip(signs, widths, strict=True))
            return ((a ^ sa) - sa) * ((b ^ sb) - sb) & mask
        case Opcode.TABLE, [index], tuple(entries):
            table = np.array([*entries, 0], _dtype(op.width))
            return table[np.minimum(index, len(entries)).astype(np.intp)]
    names = [f"args[{k}]" for k in range(len(args))]
    source = semantics.expression(op.code, op.width, widths, op.attr, names)
    # A signed shift needs Python's negative ints, and a condition needs scalars.
    plain = source is not None and op.code is not Opcode.ASHR and " if " not in source
    return eval(source) if source and plain and ".bit_" not in source else None
