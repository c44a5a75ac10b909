"""Turns a loop that finds a row and a column, as `id / n` and `id % n`, into a loop over each."""

from __future__ import annotations

from dataclasses import dataclass, replace

from clhls.analysis.affine import Affine
from clhls.analysis.counted import constant_step
from clhls.cost.trips import ASSUMED_SIZES, TYPICAL
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Carried, Const, Loop, Node, Op, const
from clhls.ir.opcodes import Opcode
from clhls.nests.band import only_counts
from clhls.nests.copier import PointCopier, Preamble
from clhls.nests.counters import iteration_number
from clhls.nests.nest import Nest
from clhls.nests.outline import tidied

_QUOTIENTS, _REMAINDERS = (Opcode.SDIV, Opcode.UDIV), (Opcode.SREM, Opcode.UREM)


@dataclass(frozen=True)
class FlatIndex:
    counter: Carried
    length: Node
    """Of a row."""
    parts: dict[Node, bool]
    """The operations that take the counter apart, each with whether it gives the row."""


def flat_index(loop: Loop, affine: Affine) -> FlatIndex | None:
    for counter in (x for x in loop.carried if constant_step(x) == 1 and x.width == 32):
        splits = {x: found for x in loop.body if (found := _split(x, counter))}
        lengths = (x for x, _ in splits.values() if affine.depth(x) < affine.depth(loop))
        for length in lengths:
            parts = {node: is_row for node, (by, is_row) in splits.items() if by is length}
            # By a constant, a quotient alone is more likely to scale the index.
            if any(parts.values()) and not (isinstance(length, Const) and all(parts.values())):
                return FlatIndex(counter, length, parts)
    return None


def _split(node: Node, counter: Carried) -> tuple[Node, bool] | None:
    """The 32 bits that it divides the counter by, and whether it is the quotient."""
    if not (isinstance(node, Op) and len(node.args) == 2 and _narrow(node.args[0]) is counter):
        return None
    match node.code, _narrow(node.args[1]):
        case code, by if code in (*_QUOTIENTS, *_REMAINDERS) and by.width == 32:
            return by, code in _QUOTIENTS
        case Opcode.LSHR | Opcode.ASHR, Const(value=bits) if 0 < bits < 31:
            return const(32, 1 << bits), True
        case Opcode.AND, Const(value=mask, width=32) if (mask + 1).bit_count() == 1:
            return const(32, mask + 1), False
    return None


def _narrow(node: Node) -> Node:
    """A `size_t` is an extension of 32 bits, of which the launch tests the sign."""
    match node:
        case Op(code=Opcode.ZEXT | Opcode.SEXT, args=[value]) if value.width == 32:
            return value
        case Const(value=value) if value < 1 << 31:
            return const(32, value)
    return node


def unflattened(nest: Nest, *, may_assume: bool) -> Kernel | None:
    """The first and the last row may be partial, so a guard keeps the source's iterations."""
    root, index = nest.root, flat_index(nest.root, nest.affine)
    if not (index and root.repeats and only_counts(nest, root)):
        return None
    values = Preamble(nest)
    b, pred = values.b, values.value(root.pred)
    first, length = values.value(index.counter.init), values.value(index.length)
    repeats = b.resize(values.value(root.repeats), 32)
    last = b.add(first, repeats)
    signs = b.or_(b.or_(first, repeats), b.or_(last, b.or_(length, b.sub(length, 1))))
    test = b.or_(b.not_(pred), b.not_(b.slice(signs, 31)))
    if not (test is TRUE or (may_assume and nest.is_of_launch(test))):
        return None
    top = b.binary(Opcode.UDIV, first, length)
    height, width = b.sub(b.binary(Opcode.UDIV, last, length), top), b.sub(length, 1)
    columns = length.value if isinstance(length, Const) else ASSUMED_SIZES[TYPICAL]
    rows = max((root.hints.likely_trips or 1) // max(columns, 1), 1)
    if not isinstance(length, Const):
        width = b.select(b.lt(last, width), last, width)
    # A promise of a distance would not hold between rows.
    hints = replace(root.hints, ivdep=tuple(x for x in root.hints.ivdep if x.safelen is None))
    with b.loop(pred, replace(hints, likely_trips=rows), height):
        row = b.carried(top, "row")
        row.next = b.add(row, 1)
        with b.loop(TRUE, replace(hints, likely_trips=columns), width):
            column = iteration_number(b, "column")
            number = b.sub(b.add(b.mul(row, length), column), first)
            copier = PointCopier(values, {root: number})
            is_whole = all(
                b.binary(Opcode.UREM, x, length) is const(32, 0) for x in (first, b.add(last, 1))
            )
            copier.guard = TRUE if is_whole else b.le(number, repeats)
            for node in root.body:
                if node in index.parts:
                    copier.bind(node, b.resize(row if index.parts[node] else column, node.width))
                else:
                    copier.body([node])
    return tidied(replace(nest.kernel, body=b.body, assumptions=(test,) * (test is not TRUE)))
