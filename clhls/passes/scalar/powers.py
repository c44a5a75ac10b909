"""Replaces `pow` and `pown` by something much smaller where the source gives a literal operand.

This may change the last bit. So it runs once, on the source, before the emulator's code and the
hardware's go their own ways and learn different constants.
"""

from __future__ import annotations

from clhls.ir.floats import FORMATS, decode
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Const, Node, Op, walk
from clhls.ir.opcodes import FloatMode, MathFunction, Opcode
from clhls.ir.rewriter import Rewriter

_EXPONENTS = (1, 2, 3, 4)
"""Each takes two multiplies at most."""


def simplify_powers(kernel: Kernel) -> Kernel:
    return _Powers().run(kernel) if any(map(_power, walk(kernel.body))) else kernel


def _power(node: Node) -> MathFunction | None:
    if isinstance(node, Op) and isinstance(node.attr, MathFunction):
        return node.attr if node.attr.name in ("pow", "pown") else None
    return None


def _small_number(node: Node, *, is_float: bool) -> int | None:
    if not isinstance(node, Const):
        return None
    value = decode(node.value, FORMATS[node.width]) if is_float else node.signed
    return next((n for n in (*_EXPONENTS, 10) if n == value), None)


class _Powers(Rewriter):
    def node(self, node: Node) -> Node | None:
        if function := _power(node):
            x, y = self.args(node)
            is_float = function.name == "pow"
            exponent, base = _small_number(y, is_float=is_float), _small_number(x, is_float=True)
            if exponent is not None and exponent in _EXPONENTS:
                return self._raised(x, exponent, function.mode)
            if is_float and base in (2, 10):
                return self.b.op(
                    Opcode.MATH, x.width, [y], MathFunction(f"exp{base}", function.mode)
                )
        return super().node(node)

    def _raised(self, x: Node, exponent: int, mode: FloatMode) -> Node:
        if exponent == 1:
            return x
        halves = [self._raised(x, n, mode) for n in (exponent // 2, exponent - exponent // 2)]
        return self.b.op(Opcode.FMUL, x.width, halves, mode)
