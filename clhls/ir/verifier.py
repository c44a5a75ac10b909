"""Checks the IR's invariants: scoping, operand counts and widths."""

from __future__ import annotations

from typing import NoReturn

from clhls.ir import nodes
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import ARGUMENT_ROLES, TRUE, Access, Input, Leaf, Loop, Node, Op, Role
from clhls.ir.objects import Space
from clhls.ir.opcodes import FloatMode, MathFunction, Opcode
from clhls.libraries import LibraryFunction

_FLOAT_WIDTHS = (16, 32, 64)
_UNPLACED = Leaf, nodes.Carried, nodes.Result

_UNIFORM = {
    **dict.fromkeys([Opcode.NOT, Opcode.CLZ, Opcode.POPCOUNT, Opcode.REG], 1),
    **dict.fromkeys([Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR], 2),
    **dict.fromkeys([Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM], 2),
}
_UNIFORM_FLOAT = {
    **dict.fromkeys([Opcode.FSQRT, Opcode.FROUND], 1),
    **dict.fromkeys([Opcode.FADD, Opcode.FMUL, Opcode.FDIV, Opcode.FMIN, Opcode.FMAX], 2),
    Opcode.FMA: 3,
}
"""With `_UNIFORM`, the operand counts of the operations whose operands are as wide as they are."""


def verify(kernel: Kernel) -> None:
    """Raises `AssertionError`, which names the node and the rule, if the kernel is malformed."""
    _Verifier(kernel).body(kernel.body)


class _Verifier:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._visible: set[Node] = set()
        self._seen: set[Node] = set()

    def body(self, body: list[Node]) -> None:
        for node in body:
            placed = not isinstance(node, _UNPLACED)
            self._require(placed, node, "may not stand in a body")
            if isinstance(node, Loop):
                self._loop(node)
                continue
            self._uses(node, node.args)
            fits = _op_fits(node) if isinstance(node, Op) else _effect_fits(node)
            self._require(fits, node, "has the wrong operands or width")
            if isinstance(node, Access):
                self._access(node)
            self._define(node)

    def _require(self, holds: bool, node: Node, rule: str) -> None:
        if not holds:
            self._fail(node, rule)

    def _fail(self, node: Node, rule: str) -> NoReturn:
        kind = node.code.name if isinstance(node, Op) else type(node).__name__
        raise AssertionError(
            f"{node.span}: in kernel '{self._kernel.name}', {kind} '{node.name}' of width "
            f"{node.width} on widths {[arg.width for arg in node.args]} {rule}"
        )

    def _define(self, node: Node) -> None:
        self._require(node not in self._seen, node, "stands in two places")
        self._seen.add(node)
        self._visible.add(node)

    def _uses(self, node: Node, args: list[Node]) -> None:
        for arg in args:
            if arg.width > 0 and arg in self._visible:
                continue
            self._require(arg.width > 0, node, "uses a node that has no value")
            if not isinstance(arg, Leaf):
                self._fail(node, f"uses a value from {arg.span} that is not in scope")
            if isinstance(arg, Input) and arg.role in ARGUMENT_ROLES:
                kinds = [each.kind for each in self._kernel.arguments][arg.index : arg.index + 1]
                wanted = "value" if arg.role is Role.VALUE else "buffer"
                self._require(kinds == [wanted], node, f"uses an argument that is no {wanted}")
            self._visible.add(arg)

    def _loop(self, loop: Loop) -> None:
        shaped = len(loop.args) in (2, 3) and loop.pred.width == loop.again.width == 1
        self._require(shaped and not loop.width, loop, "has the wrong operands or width")
        self._require(loop.repeats is None or loop.again is TRUE, loop, "is counted but can exit")
        for node in *loop.carried, *loop.results:
            self._require([a.width for a in node.args] == [node.width] * 2, node, "changes width")
        self._uses(loop, [loop.pred, *loop.args[2:]])
        for carried in loop.carried:
            self._uses(carried, [carried.init])
        for result in loop.results:
            self._uses(result, [result.skipped])
        for carried in loop.carried:
            self._define(carried)
        self.body(loop.body)
        self._uses(loop, [loop.again])
        for carried in loop.carried:
            self._uses(carried, [carried.next])
        for result in loop.results:
            self._uses(result, [result.value])
        self._visible.difference_update(loop.carried, nodes.walk(loop.body))
        for node in loop, *loop.results:
            self._define(node)

    def _access(self, node: Access) -> None:
        memory = node.memory
        self._require(node.align_bytes.bit_count() == 1, node, "has an alignment no power of two")
        writable = isinstance(node, nodes.Load) or memory.space is not Space.CONSTANT
        self._require(writable, node, "writes a constant table")
        is_buffer = memory.space is Space.GLOBAL
        known = memory.argument is not None if is_buffer else memory.size_bytes is not None
        self._require(known, node, "uses a memory with neither an argument nor a size")
        self._require(is_buffer or not node.absolute, node, "is absolute but on chip")


def _op_fits(op: Op) -> bool:
    widths, width, attr = [arg.width for arg in op.args], op.width, op.attr
    floating = isinstance(attr, FloatMode)
    match op.code, widths:
        case _ if width < 1:
            return False
        case code, _ if code in _UNIFORM:
            return widths == [width] * _UNIFORM[code]
        case code, _ if code in _UNIFORM_FLOAT:
            return widths == [width] * _UNIFORM_FLOAT[code] and floating and width in _FLOAT_WIDTHS
        case Opcode.SHL | Opcode.LSHR | Opcode.ASHR, [value, _]:
            return value == width
        case Opcode.EQ | Opcode.ULT | Opcode.SLT, [a, b]:
            return a == b and width == 1
        case Opcode.FEQ | Opcode.FLT | Opcode.FLE, [a, b]:
            return a == b and width == 1 and floating and a in _FLOAT_WIDTHS
        case Opcode.SELECT, _:
            return widths == [1, width, width]
        case Opcode.SLICE, [whole]:
            return isinstance(attr, int) and 0 <= attr <= whole - width
        case Opcode.CONCAT, _:
            return sum(widths) == width
        case Opcode.ZEXT | Opcode.SEXT, [narrow]:
            return narrow <= width
        case Opcode.TABLE, [_]:
            return isinstance(attr, tuple) and all(entry >> width == 0 for entry in attr)
        case Opcode.MODELLED | Opcode.EXTERNAL, [_, *model]:
            return isinstance(attr, LibraryFunction) and model in ([], [width])
        case Opcode.PARITY, [_]:
            return isinstance(attr, tuple) and len(attr) == width
        case Opcode.PRODUCT, [_, _]:
            return isinstance(attr, tuple) and len(attr) == 2
        case Opcode.FCONVERT, [source]:
            return floating and source in _FLOAT_WIDTHS and width in _FLOAT_WIDTHS
        case Opcode.FTOI, [source]:
            return floating and source in _FLOAT_WIDTHS
        case Opcode.ITOF, [_]:
            return floating and width in _FLOAT_WIDTHS
    return op.code is Opcode.MATH and isinstance(attr, MathFunction) and bool(widths)


def _effect_fits(node: Node) -> bool:
    widths, width = [arg.width for arg in node.args], node.width
    whole_bytes = width > 0 and width % 8 == 0
    match node, widths:
        case nodes.Declare(), []:
            return not width
        case nodes.Load(), [1, 32]:
            return whole_bytes
        case nodes.Store(), [1, 32, value, lanes]:
            return not width and value % (8 * lanes) == 0
        case nodes.Atomic(kind=kind), [1, 32, *operands]:
            return whole_bytes and operands == [width] * (2 if kind == "cmpxchg" else 1)
        case (nodes.Check(), [1, _]) | (nodes.Barrier() | nodes.Fence(), [1]):
            return not width
        case nodes.ChannelRead(channel=channel, blocking=blocking), [1, 32]:
            return width == channel.width + (not blocking)
        case nodes.ChannelWrite(channel=channel, blocking=blocking), [1, 32, value]:
            return value == channel.width and width == (not blocking)
    return isinstance(node, nodes.Print) and widths[:1] == [1] and not width
