"""Replaces double operators by float ones where that provably gives the same bits.

A literal such as `0.5` makes C compute in double, and then round to the float that is assigned.
Three facts let most such code do without a double operator:

1. Some doubles are exactly floats: a widened float, a literal such as 0.5, a small integer, and
   what is chosen from these. They compare and convert as those floats do.
2. Rounding one `+ - * /` or `sqrt` of floats first to double and then to float is the same as
   rounding it once, because 53 >= 2 * 24 + 2 (Figueroa, "When is double rounding innocuous?").
   A float times a power of two has 24 digits too, so its sum with a float is a float `fma`.
3. Arithmetic on small integers and short binary fractions is exact in both formats.

Only a NaN's payload can differ, and what an option such as `-cl-denorms-are-zero` leaves open. So
this runs once, on the source, before the emulator's code and the hardware's go their own ways.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

from clhls.arith.bits import Bits
from clhls.arith.extents import trimmed
from clhls.ir.floats import FORMATS, decode, encode
from clhls.ir.identities.logic import operands
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, Const, Node, Op, const, walk
from clhls.ir.opcodes import FloatMode, Opcode, Rounding
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import drop_unused

_FLOAT, _DOUBLE = FORMATS[32], FORMATS[64]
_ARITHMETIC = (Opcode.FADD, Opcode.FMUL, Opcode.FDIV, Opcode.FSQRT)
_EXTREMES = (Opcode.FMIN, Opcode.FMAX)
_SIGN_MASKS = {
    (Opcode.XOR, _DOUBLE.sign): _FLOAT.sign,
    (Opcode.AND, _DOUBLE.sign - 1): _FLOAT.sign - 1,
}
"""Negation and `fabs`."""
# With x a float: x < c is x < ceil(c), and x <= c is x <= floor(c). Each pair is for a constant on
# the left and on the right.
_BOUNDS: dict[Opcode, tuple[Rounding, Rounding]] = {
    Opcode.FLT: ("rtn", "rtp"),
    Opcode.FLE: ("rtp", "rtn"),
}


def demote_doubles(kernel: Kernel) -> Kernel:
    """Leaves out the double operations that nothing needs any more, and no other operation."""
    if not any(map(_on_doubles, walk(kernel.body))):
        return kernel
    demoter = _Demoter()
    kernel = demoter.run(kernel)
    drop_unused(kernel, demoter.spare)
    return kernel


def _on_doubles(node: Node) -> bool:
    is_float = isinstance(node, Op) and isinstance(node.attr, FloatMode)
    return is_float and 64 in (node.width, node.args[0].width)


@dataclass(frozen=True)
class _Grid:
    """Says that a value is a multiple of `step`, a power of two, and at most `reach` in size."""

    step: Fraction
    reach: Fraction

    @property
    def fits_a_float(self) -> bool:
        normal = Fraction(2) ** (1 - _FLOAT.bias) <= self.step and self.reach < 2**_FLOAT.bias
        return normal and self.reach <= self.step * 2**_FLOAT.precision


class _Demoter(Rewriter):
    """Builds each double as it was, and beside it the float that may take its place."""

    def __init__(self) -> None:
        super().__init__()
        self.spare: set[Node] = set()
        """The nodes of either form, of which only those that are used will stay."""
        self._exact: dict[Node, Node] = {}
        """For a double, the float that has the same value."""
        self._rounded: dict[Node, Node] = {}
        """For any other double, the float that it rounds to."""
        self._grids: dict[Node, _Grid] = {}

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op):
            return super().node(node)
        args = self.args(node)
        if (narrower := self._on_floats(node, args)) is not None:
            return narrower
        copy = self.b.like(node, args)
        if isinstance(copy, Op) and copy.width == 64 and copy not in self.spare:
            self._study(copy)
            if _on_doubles(copy) or self._nearest(copy):
                self.spare.add(copy)
        return copy

    def _on_floats(self, op: Op, args: list[Node]) -> Node | None:
        """An operation that takes doubles and gives something else, without the doubles."""
        if args[0].width != 64 or not isinstance(mode := op.attr, FloatMode):
            return None
        if op.code is Opcode.FCONVERT and op.width == 32 and mode.rounding == "rte":
            return self._nearest(args[0])
        if op.code in (Opcode.FCONVERT, Opcode.FTOI) and (same := self._same(args[0])):
            if op.code is Opcode.FCONVERT and op.width == 32:
                return same
            return self.b.op(op.code, op.width, [same], mode)
        if op.code in (Opcode.FEQ, *_BOUNDS):
            return self._compared(op.code, args, mode)
        return None

    def _compared(self, code: Opcode, args: list[Node], mode: FloatMode) -> Node | None:
        floats = []
        for side, arg in enumerate(args):
            if (same := self._same(arg)) is None:
                if not isinstance(arg, Const):
                    return None
                if code is Opcode.FEQ:
                    return FALSE if self._same(args[1 - side]) else None
                same = _narrowed(arg, _BOUNDS[code][side])
            floats.append(same)
        return self.b.op(code, 1, floats, mode)

    def _same(self, double: Node) -> Node | None:
        if isinstance(double, Const):
            below, above = _narrowed(double, "rtn"), _narrowed(double, "rtp")
            return below if below is above else None
        return self._exact.get(double)

    def _nearest(self, double: Node) -> Node | None:
        if isinstance(double, Const):
            return _narrowed(double, "rte")
        return self._exact.get(double) or self._rounded.get(double)

    def _study(self, op: Op) -> None:
        """Finds the float forms of a 64-bit operation, if it is one on doubles and has any."""
        code, args, mode = op.code, op.args, op.attr
        if code is Opcode.FCONVERT:
            narrow = args[0]
            self._exact[op] = narrow if narrow.width == 32 else self._float(op, args)
        elif code is Opcode.ITOF and isinstance(mode, FloatMode) and mode.rounding == "rte":
            whole = trimmed(Bits(self.b, args[0]), signed=mode.signed)
            reach = max(-whole.low, whole.high)
            if reach <= 2**_DOUBLE.precision:
                self._record(op, self._float(op, args), _Grid(Fraction(1), Fraction(reach)))
        elif code in _ARITHMETIC:
            if all(floats := [self._same(arg) for arg in args]):
                self._record(op, self._float(op, floats), self._grid_of(code, args))
            elif code is Opcode.FADD:
                self._fuse(op)
        elif code is Opcode.FROUND and (same := self._same(args[0])):
            self._exact[op] = self._float(op, [same])
        elif code is Opcode.SELECT or code in _EXTREMES:
            self._choose(op, args[:-2], args[-2:])
        elif isinstance(args[-1], Const) and (mask := _SIGN_MASKS.get((code, args[-1].value))):
            self._choose(op, [], args[:1], const(32, mask))

    def _choose(self, op: Op, before: list[Node], doubles: list[Node], *after: Node) -> None:
        """For an operation that gives an operand, or its negation. Rounding commutes with it."""
        if all(floats := [self._same(each) for each in doubles]):
            self._exact[op] = self._float(op, [*before, *floats, *after])
            if grids := self._grids_of(doubles):
                self._grids[op] = _Grid(min(g.step for g in grids), max(g.reach for g in grids))
        elif all(floats := [self._nearest(each) for each in doubles]):
            self._rounded[op] = self._float(op, [*before, *floats, *after])

    def _fuse(self, op: Op) -> None:
        """A float plus a float times a power of two."""
        for product, addend in op.args, op.args[::-1]:
            negated = operands(product, Opcode.XOR)[1:] == [const(64, _DOUBLE.sign)]
            match product.args[0] if negated else product:
                case Op(code=Opcode.FMUL, args=[factor, Const(value=bits)]):
                    scale = const(64, bits ^ _DOUBLE.sign * negated)
                    floats = [self._same(each) for each in (factor, scale, addend)]
                    if all(floats) and not bits % (1 << _DOUBLE.fraction_bits):
                        self._rounded[op] = self._float(replace(op, code=Opcode.FMA), floats)
                        return

    def _record(self, op: Op, nearest: Node, grid: _Grid | None) -> None:
        if grid and grid.fits_a_float:
            self._exact[op], self._grids[op] = nearest, grid
        else:
            self._rounded[op] = nearest

    def _grid_of(self, code: Opcode, args: list[Node]) -> _Grid | None:
        match code, self._grids_of(args):
            case Opcode.FADD, [a, b]:
                return _Grid(min(a.step, b.step), a.reach + b.reach)
            case Opcode.FMUL, [a, b]:
                return _Grid(a.step * b.step, a.reach * b.reach)
            case Opcode.FDIV, [a, b] if isinstance(args[1], Const) and b.step == b.reach:
                return _Grid(a.step / b.step, a.reach / b.step)
        return None

    def _grids_of(self, doubles: list[Node]) -> list[_Grid]:
        """Those of all the values, or none."""
        grids = [_grid(x) if isinstance(x, Const) else self._grids.get(x) for x in doubles]
        return [grid for grid in grids if grid] if all(grids) else []

    def _float(self, op: Op, args: list[Node | None] | list[Node]) -> Node:
        """The like of `op` that gives a float."""
        node = self.b.op(op.code, 32, [arg for arg in args if arg], op.attr)
        if isinstance(node, Op):
            self.spare.add(node)
        return node


def _narrowed(double: Const, rounding: Rounding) -> Const:
    value, negative = decode(double.value, _DOUBLE), double.signed < 0
    return const(32, encode(value, _FLOAT, FloatMode(rounding), negative))


def _grid(double: Const) -> _Grid | None:
    if isinstance(value := decode(double.value, _DOUBLE), float):
        return None
    size = abs(value)
    return _Grid(Fraction(size.numerator & -size.numerator or 1, size.denominator), size)
