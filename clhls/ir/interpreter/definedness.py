"""Follows uninitialised data, bit by bit.

Beside each value that may hold some, the translated kernel keeps a shadow: a mask of the bits that
are undefined. The rules are exact for selects and bitwise logic, so that data which if-conversion
computed and then dropped raises no alarm.
"""

from __future__ import annotations

from collections.abc import Sequence

from clhls.ir import semantics
from clhls.ir.nodes import Atomic, Carried, Load, Node, Op, Result, Undef, walk
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode

_MOST_ORIGINS = 3
_MOVES = (Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT, Opcode.REG)
_SHIFTS = (Opcode.SHL, Opcode.LSHR, Opcode.ASHR)

Origins = tuple[str, ...]


def starts_undefined(memory: Memory) -> bool:
    return memory.space in (Space.PRIVATE, Space.LOCAL) and memory.contents is None


def suspects(body: list[Node]) -> dict[Node, Origins]:
    """The values that need a shadow, each with a few of the variables it may come from."""
    found: dict[Node, Origins] = {}
    count = -1
    while count != len(found):
        count = len(found)
        for node in walk(body):
            if isinstance(node, Load | Atomic) and starts_undefined(node.memory):
                found[node] = (node.memory.name,)
            elif isinstance(node, Op | Carried | Result):
                args = [arg for arg in node.args if arg in found or isinstance(arg, Undef)]
                # Only a node that merges values stands for the variable that was left unset.
                own = node.name if not isinstance(node, Op) or node.code is Opcode.SELECT else ""
                names = (name for arg in args for name in found.get(arg, (own,)) if name)
                if args:
                    found[node] = tuple(dict.fromkeys(names))[:_MOST_ORIGINS]
    return found


def shadow(op: Op, values: Sequence[str], shadows: Sequence[str]) -> str:
    """Python for the undefined bits of an operation. A defined operand's shadow is "0"."""
    mask = hex((1 << op.width) - 1)
    either = " | ".join(name for name in shadows if name != "0")
    widths = [arg.width for arg in op.args]
    a, ua = values[0], shadows[0]
    b, ub = values[-1], shadows[-1]
    match op.code:
        case code if code in _MOVES:
            return str(semantics.expression(code, op.width, widths, op.attr, shadows))
        case code if code in _SHIFTS:
            shifted = semantics.expression(code, op.width, widths, op.attr, [ua, b])
            return f"{mask} if {ub} else ({shifted})"
        case Opcode.NOT | Opcode.XOR:
            return either
        case Opcode.AND:
            return f"({either}) & ({a} | {ua}) & ({b} | {ub})"
        case Opcode.OR:
            return f"({either}) & (~{a} | {ua}) & (~{b} | {ub})"
        case Opcode.SELECT:
            unsure = f"{values[1]} ^ {b} | {shadows[1]} | {ub}"
            return f"{unsure} if {ua} else {shadows[1]} if {a} else {ub}"
        case Opcode.ADD | Opcode.SUB:
            return f"({either} | -({either})) & {mask}"
        case Opcode.MUL:
            return f"({either} | -({either})) & {mask} if ({a} | {ua}) and ({b} | {ub}) else 0"
        case Opcode.EQ:
            return f"1 if {either} and not ({a} ^ {b}) & ~({either}) else 0"
    return f"{mask} if {either} else 0"
