"""The algebra of the values on a recurrence: choices among linear functions of one late value.

Only what depends on the last iteration is *late*. All else is *early*, and can be worked out in
stages before the recurrence, so each rule here moves work from the late side to the early one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from clhls.ir.builder import Builder
from clhls.ir.nodes import Node, const
from clhls.ir.opcodes import Opcode


@dataclass(frozen=True)
class Line:
    """(scale * late + early) >> shift, in whole numbers. Both values are signed."""

    late: Node | None
    early: Node
    scale: int = 1
    shift: int = 0
    is_exact: bool = True
    """Whether the source promises that nothing overflows. If not, only the low bits are right."""

    @property
    def slope(self) -> tuple[Node | None, int, int]:
        return self.late, self.scale, self.shift


@dataclass(frozen=True)
class Choice:
    condition: Node
    if_true: Form
    if_false: Form


Form = Line | Choice


def arms(form: Form) -> set[Line]:
    return {form} if isinstance(form, Line) else arms(form.if_true) | arms(form.if_false)


def depth(form: Form) -> int:
    return 0 if isinstance(form, Line) else 1 + max(depth(form.if_true), depth(form.if_false))


def _given(form: Form, condition: Node, holds: bool) -> Form:
    if isinstance(form, Choice) and form.condition is condition:
        return form.if_true if holds else form.if_false
    return form


class Forms:
    """For values of one width. A rule gives None if its result has no form."""

    def __init__(self, b: Builder, width: int, early_bits: set[Node]) -> None:
        """`early_bits` are the conditions that are known to be early. More are added to it."""
        self._b, self._width, self._early_bits = b, width, early_bits
        self._wide = 2 * width + 3
        """Enough for the early part, as a scale and a shift each stay within the width."""

    def early(self, value: Node) -> Line:
        return Line(None, self._b.resize(value, self._wide, signed=True))

    def late(self, value: Node) -> Line:
        return Line(value, const(self._wide, 0))

    def choose(self, condition: Node, if_true: Form, if_false: Form) -> Form:
        x, y = _given(if_true, condition, True), _given(if_false, condition, False)
        if x == y:
            return x
        if condition not in self._early_bits:
            return Choice(condition, x, y)
        if isinstance(x, Line) and isinstance(y, Line) and x.slope == y.slope:
            early = self._b.select(condition, x.early, y.early)
            return replace(x, early=early, is_exact=x.is_exact and y.is_exact)
        return (
            self._sooner(condition, x, y)
            or self._sooner(self._b.not_(condition), y, x)
            or Choice(condition, x, y)
        )

    def _sooner(self, condition: Node, first: Form, rest: Form) -> Form | None:
        """`c ? p : d ? q : late` is `c | d ? (c ? p : q) : late`, if c and d are early."""
        b = self._b
        if isinstance(first, Line) and isinstance(rest, Choice):
            for is_true, second, last in (
                (True, rest.if_true, rest.if_false),
                (False, rest.if_false, rest.if_true),
            ):
                is_alike = isinstance(second, Line) and second.slope == first.slope
                if is_alike and rest.condition in self._early_bits:
                    either = b.or_(condition, rest.condition if is_true else b.not_(rest.condition))
                    self._early_bits.update((condition, either))
                    return Choice(either, self.choose(condition, first, second), last)
        return None

    def _each(self, form: Form, rule: Callable[[Line], Form | None]) -> Form | None:
        if isinstance(form, Line):
            return rule(form)
        x, y = self._each(form.if_true, rule), self._each(form.if_false, rule)
        return x and y and self.choose(form.condition, x, y)

    def add(self, x: Form, y: Form, is_exact: bool) -> Form | None:
        if isinstance(x, Line):
            return self._each(y, lambda line: self._add_lines(x, line, is_exact))
        pairs = (x.if_true, True), (x.if_false, False)
        p, q = (self.add(arm, _given(y, x.condition, holds), is_exact) for arm, holds in pairs)
        return p and q and self.choose(x.condition, p, q)

    def _add_lines(self, x: Line, y: Line, is_exact: bool) -> Line | None:
        x, y = (x, y) if x.shift >= y.shift else (y, x)
        if y.shift or (x.late and y.late and x.late is not y.late):
            return None
        early = self._b.add(x.early, self._b.shl(y.early, x.shift))
        scale = (x.scale if x.late else 0) + (y.scale << x.shift if y.late else 0)
        is_exact &= x.is_exact and y.is_exact
        return self._line(x.late or y.late, early, scale, x.shift, is_exact)

    def times(self, form: Form, factor: int, is_exact: bool) -> Form | None:
        def scaled(x: Line) -> Line | None:
            if x.shift and factor != -1:
                return None
            early = self._b.add(self._b.mul(x.early, factor), (1 << x.shift) - 1)
            return self._line(x.late, early, x.scale * factor, x.shift, is_exact and x.is_exact)

        return self._each(form, scaled)

    def shifted_right(self, form: Form, count: int) -> Form | None:
        def shifted(x: Line) -> Line | None:
            return self._line(x.late, x.early, x.scale, x.shift + count, True)

        return self._each(form, shifted) if all(x.is_exact for x in arms(form)) else None

    def resized(self, form: Form, is_cut: bool) -> Form | None:
        """The low bits of a wider form, or a narrower one with its sign extended."""

        def line(x: Line) -> Line | None:
            early = self._b.resize(x.early, self._wide, signed=True)
            return self._line(x.late, early, x.scale, x.shift, not is_cut)

        return self._each(form, line) if is_cut or all(x.is_exact for x in arms(form)) else None

    def _line(
        self, late: Node | None, early: Node, scale: int, shift: int, is_exact: bool
    ) -> Line | None:
        if late is None or scale == 0:
            return Line(None, self._b.ashr(early, shift), is_exact=is_exact)
        fits = max(abs(scale).bit_length(), shift) < self._width
        return Line(late, early, scale, shift, is_exact) if fits else None

    def built(self, form: Form) -> Node:
        b = self._b
        if isinstance(form, Choice):
            return b.select(form.condition, self.built(form.if_true), self.built(form.if_false))
        width = self._width + form.shift
        total = b.resize(form.early, width)
        if form.late is not None:
            term = b.mul(b.resize(form.late, width, signed=True), abs(form.scale))
            total = b.add(term, total) if form.scale > 0 else b.sub(total, term)
        return b.slice(total, form.shift, self._width)

    def compare(self, code: Opcode, x: Form, y: Form) -> Node:
        """`code` is EQ, SLT or ULT. Each pair of arms is compared, and the selects come last."""
        choice = x if isinstance(x, Choice) else y
        if isinstance(choice, Line):
            assert isinstance(x, Line)
            return self._compare_lines(code, x, choice)
        condition = choice.condition
        bits = [
            self.compare(code, _given(x, condition, holds), _given(y, condition, holds))
            for holds in (True, False)
        ]
        bit = self._b.select(condition, *bits)
        self._early_bits.update([bit] * self._early_bits.issuperset([condition, *bits]))
        return bit

    def _compare_lines(self, code: Opcode, x: Line, y: Line) -> Node:
        pair = None
        if code is Opcode.EQ and not (x.shift or y.shift):
            pair = self._sides(x, y, self._b.sub(y.early, x.early), self._width)
        elif code is Opcode.SLT and x.is_exact and y.is_exact and not (x.shift and y.shift):
            pair = self._ordered_sides(x, y)
        bit = self._b.op(code, 1, pair or [self.built(x), self.built(y)])
        if not (x.late or y.late) or (pair and x.slope == y.slope):
            self._early_bits.add(bit)
        return bit

    def _ordered_sides(self, x: Line, y: Line) -> list[Node]:
        """(p >> s) < q is p < q << s, and p < (q >> s) is ((p + 1) << s) - 1 < q."""
        b = self._b
        limit = b.add(b.shl(x.early, y.shift), (1 << y.shift) - 1)
        gap = b.sub(b.shl(y.early, x.shift), limit)
        scaled = replace(x, scale=x.scale << y.shift), replace(y, scale=y.scale << x.shift)
        return self._sides(*scaled, gap, self._wide)

    def _sides(self, x: Line, y: Line, gap: Node, width: int) -> list[Node]:
        """Two values whose difference is that of the late parts, less `gap`."""
        b, gap = self._b, self._b.resize(gap, width)
        scales: dict[Node, int] = {}
        for line, sign in (x, 1), (y, -1):
            if line.late:
                scales[line.late] = scales.get(line.late, 0) + sign * line.scale
        left: Node = const(width, 0)
        right: Node = left
        for late, scale in scales.items():
            term = b.mul(b.resize(late, width, signed=True), abs(scale))
            left, right = (b.add(left, term), right) if scale > 0 else (left, b.add(right, term))
        if left is const(width, 0):
            return [b.sub(0, gap), right]
        return [left, b.add(right, gap)]
