"""The area of operations apart from any schedule, from the same gates as that of a whole Plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from clhls.cost.cells import rom_count
from clhls.cost.delays import is_rom, is_wiring
from clhls.cost.gates import Gates
from clhls.cost.libraries import call_area
from clhls.cost.operator_gates import Word, constant, operate
from clhls.ir.nodes import Const, Node, Op
from clhls.libraries import LibraryFunction
from clhls.plan.design import Port
from clhls.target import Resources, Target


def picking_luts(ports: Iterable[Port], sites: int) -> int:
    """The multiplexers before a shared operator: two operands to a LUT, and then a tree."""
    return sum(port.input.width for port in ports) * (2 * sites // 3)


def operator_area(op: Op, target: Target) -> Resources:
    """Of one operation that needs no expansion. For any other, see `oplib.operator_cost`."""
    if is_wiring(op):
        return Resources()
    return gates_area(
        [*(x for x in op.args if isinstance(x, Op) and is_wiring(x)), op], [op], target
    )


def gates_area(ops: Sequence[Op], outputs: Iterable[Node], target: Target) -> Resources:
    """Of expanded operations, operands first, as far as the outputs need them. No registers."""
    gates, roms = Gates(None), Resources()
    words: dict[Node, Word] = {}

    def word(node: Node) -> Word:
        if isinstance(node, Const):
            return constant(node.value, node.width)
        if node not in words:
            words[node] = gates.sources(node.width)
        return words[node]

    for op in ops:
        if is_rom(op):
            assert isinstance(op.attr, tuple)
            gates.keep(word(op.args[0]))
            roms += Resources(brams=rom_count(target.family, op.width, len(op.attr)))
        elif isinstance(op.attr, LibraryFunction):
            gates.keep(word(op.args[0]))
            roms += call_area(op.attr, target)
        else:
            words[op] = operate(gates, op, [*map(word, op.args)], target.family)
    gates.keep(bit for node in outputs for bit in word(node))
    return sum(gates.areas(target.family).values(), roms)
