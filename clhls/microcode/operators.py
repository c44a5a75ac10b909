"""What becomes of each large operator: a circuit of its own, a subroutine, or code in line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

from clhls.arith.bits import Bits
from clhls.arith.operators import COMPOSITE, circuit
from clhls.arith.words import WordBuilder
from clhls.cost.trips import Trips
from clhls.ir.nodes import Const, Loop, Node, Op, Role, launch_input
from clhls.ir.opcodes import Attribute, MathFunction, Opcode
from clhls.oplib.logic import logic_area
from clhls.oplib.signature import signature_of
from clhls.target import Resources, Target

_CHEAPER_BY_A_CONSTANT = (
    Opcode.UDIV,
    Opcode.SDIV,
    Opcode.UREM,
    Opcode.SREM,
    Opcode.FDIV,
    Opcode.MUL,
)
_PORT = Resources(luts=70, ffs=50)
"""What it takes to start a circuit and to collect its result."""


def is_large(op: Op, *, multiplies: bool) -> bool:
    """Whether the datapath has no instructions for it. `multiplies` if it has a multiplier."""
    return op.code is Opcode.MATH or _is_composite(op.code, multiplies)


def _is_composite(code: Opcode, multiplies: bool) -> bool:
    return code in COMPOSITE and code is not Opcode.CLZ and not (multiplies and code is Opcode.MUL)


def general_form(op: Op) -> Op:
    """The operation on inputs, to stand for all its like. A constant divisor or factor stays."""
    return _general_form(
        op.code,
        op.width,
        tuple(
            arg
            if k and op.code in _CHEAPER_BY_A_CONSTANT and isinstance(arg, Const)
            else launch_input(Role.VALUE, k, arg.width)
            for k, arg in enumerate(op.args)
        ),
        op.attr,
    )


@lru_cache(1024)
def _general_form(code: Opcode, width: int, args: tuple[Node, ...], attr: Attribute) -> Op:
    return Op(code=code, width=width, args=list(args), attr=attr)


def kind(op: Op) -> Hashable:
    form = general_form(op)
    return form.code, form.width, tuple(form.args), form.attr


def expansion(op: Op, args: Sequence[Node], *, multiplies: bool) -> tuple[list[Node], Node]:
    """The operation on `args`, in nodes that are not large, and its result."""
    b = _Expander(multiplies)
    return b.body, b.op(op.code, op.width, args, op.attr)


def worth_a_circuit(
    body: list[Node], trips: Trips, room: Resources, target: Target, *, multiplies: bool
) -> set[Hashable]:
    """The kinds of operation that run most often, as far as there is room for their circuits."""
    executions, forms = Counter[Hashable](), {}
    for op, count in _executions(body, trips, 1):
        if is_large(op, multiplies=multiplies):
            executions[kind(op)] += count
            forms[kind(op)] = general_form(op)
    chosen = set()
    for key, _ in executions.most_common() if _PORT.luts < room.luts else ():
        area = logic_area(signature_of([forms[key]]), target, iterative=True) + _PORT
        if area.fits(room):
            chosen.add(key)
            room -= area
    return chosen


def _executions(body: list[Node], trips: Trips, count: int) -> Iterator[tuple[Op, int]]:
    for node in body:
        if isinstance(node, Op):
            yield node, count
        elif isinstance(node, Loop):
            yield from _executions(node.body, trips, round(count * trips[node]))


class _Expander(WordBuilder):
    def __init__(self, multiplies: bool) -> None:
        super().__init__()
        self._multiplies = multiplies

    def op(self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Node:
        if isinstance(attr, MathFunction):
            from clhls.arith.library import math_circuit  # mpmath is slow to import

            return math_circuit(attr, [Bits(self, arg) for arg in args]).node
        is_known = all(isinstance(arg, Const) for arg in args)
        if is_known or not _is_composite(code, self._multiplies):
            return super().op(code, width, args, attr)
        if code is Opcode.MUL and isinstance(args[0], Const):
            args = args[::-1]
        return circuit(code, width, [Bits(self, arg) for arg in args], attr, dsp_bits=0).node
