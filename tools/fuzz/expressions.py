"""Random expressions with no side effects and no undefined behaviour."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from tools.fuzz.pieces import Piece, fixed, sequence
from tools.fuzz.typesystem import (
    CHAR,
    INT,
    INTEGERS,
    LONG,
    SHORT,
    UCHAR,
    UINT,
    ULONG,
    Array,
    Number,
    Record,
    Type,
    Variable,
    contains,
    interesting,
)

T = TypeVar("T")
Form = tuple[str, Sequence[Type]]
"""A template, and the type of what goes in each of its holes."""

_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
_BINARY_BUILT_INS = ["min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate"]


class Expressions:
    """`variables` and `functions` are what is in scope."""

    scalars: Sequence[Number] = [*INTEGERS, *[INT, UINT] * 3]
    vector_chance = 0.2
    exotic_chance = 0.3
    """Of a built-in, a divide or a conversion between vectors, instead of plain arithmetic."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.variables: list[Variable] = []
        self.functions: list[tuple[str, Type, list[Type]]] = []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, weights: Mapping[Callable[[], T | None], float]) -> T:
        """Calls makers at random, until one is able to give something."""
        while True:
            (make,) = self.rng.choices(list(weights), list(weights.values()))
            if (made := make()) is not None:
                return made

    def scalar(self) -> Number:
        return self.rng.choice(self.scalars)

    def integer(self) -> Number:
        return self.rng.choice([kind for kind in self.scalars if kind.kind != "f"])

    def number(self) -> Number:
        lanes = self.rng.choice([2, 2, 3, 4, 4, 4, 8]) if self.chance(self.vector_chance) else 1
        kind = self.scalar()
        return replace(kind, lanes=16 if lanes == 8 and kind.bits == 8 else lanes)

    def expression(self, kind: Type, depth: int = 2) -> Piece:
        """An expression of exactly that type. For an array, an initialiser."""
        if not isinstance(kind, Number):
            return self._aggregate(kind, nested=False)
        if depth <= 0 or self.chance(0.1):
            return self._leaf(kind, min(depth, 0) + 1)
        template, holes = self.rng.choice(self._forms(kind))
        children = tuple(self.expression(hole, depth - 1) for hole in holes)
        heirs = tuple(k for k, hole in enumerate(holes) if hole == kind)
        return Piece(template, children, _one(kind), heirs)

    def condition(self, depth: int = 1) -> Piece:
        kind = self.scalar()
        if depth > 0 and self.chance(0.3):
            both = self.condition(depth - 1), self.condition(depth - 1)
            return Piece(self.rng.choice(["(@ && @)", "(@ || @)", "(!@ && @)"]), both, "1", (0, 1))
        if self.chance(0.4):
            test = f"(@ & {self.rng.choice([1, 2, 3, 4, 6])})"
            return Piece(test, (self.expression(self.integer(), depth),), "1")
        other = kind if self.chance(0.7) else self.scalar()
        sides = self.expression(kind, depth), self.expression(other, depth - 1)
        return Piece(f"(@ {self.rng.choice(_COMPARISONS)} @)", sides, "1")

    def index(self, length: int, depth: int = 1) -> Piece:
        """An `int` from 0 to `length` - 1: a constant, affine in the loop counters, or data."""
        counters = [each for each in self.variables if each.bound is not None]
        if counters and self.chance(0.7):
            terms, low, high = [], 0, 0
            for counter in [counters[-1], *self.rng.sample(counters, 1)][: self.rng.randint(1, 2)]:
                step = self.rng.choice([1, 1, 1, 1, 1, -1, 2, 3, 4, 8])
                reach = step * (counter.bound or 0)
                if high - low + abs(reach) < length:
                    terms.append(counter.name if step == 1 else f"{step} * {counter.name}")
                    low, high = low + min(reach, 0), high + max(reach, 0)
            start = -low + self.rng.randint(0, min(3, length - 1 - high + low))
            return Piece(" + ".join([*terms, str(start)]), (), "0")
        if depth <= 0 or self.chance(0.4):
            return Piece(str(self.rng.randrange(length)), (), "0")
        template = f"(@ & {length - 1})" if length.bit_count() == 1 else f"(uchar)@ % {length}"
        return Piece(template, (self.expression(INT, 2 * depth - 3),), "0")

    def place(self, kind: Type, depth: int) -> Piece | None:
        """An lvalue of the type, if there is one."""
        found = [each for each in self.variables if contains(each.type, kind)]
        if not found:
            return None
        variable = self.rng.choice(found)
        return self.part(fixed(variable.name), variable.type, kind, depth)

    def part(self, whole: Piece, kind: Type, wanted: Type, depth: int) -> Piece:
        match kind:
            case _ if kind == wanted:
                return whole
            case Array():
                template = "@[@]" if self.chance(0.85) else "(*(@ + (@)))"
                element = fixed(template, whole, self.index(kind.length, depth))
                return self.part(element, kind.element, wanted, depth)
            case Record():
                field, inner = self.rng.choice([f for f in kind.fields if contains(f[1], wanted)])
                return self.part(fixed(f"@.{field}", whole), inner, wanted, depth)
        assert isinstance(wanted, Number)
        lanes = self.rng.sample(range(kind.lanes), wanted.lanes)
        if kind.lanes == 2 * wanted.lanes and self.chance(0.4):
            return fixed(f"@.{self.rng.choice(['lo', 'hi', 'even', 'odd'])}", whole)
        if kind.lanes <= 4 and self.chance(0.5):
            return fixed(f"@.{''.join('xyzw'[k] for k in lanes)}", whole)
        return fixed(f"@.s{''.join(f'{k:x}' for k in lanes)}", whole)

    def literal(self, kind: Number) -> str:
        if kind.lanes > 1:
            return f"(({kind})({', '.join(self.literal(kind.scalar) for _ in range(kind.lanes))}))"
        value = interesting(self.rng, kind)
        if isinstance(value, float):
            finite = value if math.isfinite(value) else 3.0
            return f"({finite!r}{'f' * (kind.bits == 32)})"
        suffix = {INT: "", UINT: "u", LONG: "L", ULONG: "UL"}.get(kind)
        if suffix is None or abs(value) == 1 << kind.bits - 1:
            return f"({kind}){value % (1 << kind.bits):#x}"
        return f"({value}{suffix})" if value < 0 else f"{value}{suffix}"

    def _leaf(self, kind: Number, depth: int) -> Piece:
        place = None if self.chance(0.1) else self.place(kind, depth)
        if place is None and self.chance(0.8) and (other := self.place(self.integer(), depth)):
            place = fixed(f"({kind.scalar})@", other)
            place = place if kind.lanes == 1 else fixed(f"(({kind})(@))", place)
        return replace(place or fixed(self.literal(kind)), fallback=_one(kind))

    def _aggregate(self, kind: Array | Record, *, nested: bool) -> Piece:
        if isinstance(kind, Array):
            count = kind.length if self.chance(0.7) else self.rng.randint(1, kind.length)
            holes = [("@", kind.element)] * count
        elif not nested and self.chance(0.6) and (place := self.place(kind, 1)):
            return place
        elif kind.is_union or self.chance(0.3):
            count = 1 if kind.is_union else self.rng.randint(1, len(kind.fields))
            holes = [(f".{name} = @", inner) for name, inner in self.rng.sample(kind.fields, count)]
        else:
            holes = [("@", inner) for _, inner in kind.fields]
        parts = sequence((fixed(text, self._member(inner)) for text, inner in holes), ", ")
        return fixed(f"({kind}){{@}}" if isinstance(kind, Record) and not nested else "{@}", parts)

    def _member(self, kind: Type) -> Piece:
        return (
            self._leaf(kind, 0) if isinstance(kind, Number) else self._aggregate(kind, nested=True)
        )

    def _forms(self, kind: Number) -> list[Form]:
        calls = [
            (f"{name}({', '.join('@' * len(parameters))})", parameters)
            for name, result, parameters in self.functions
            if result == kind
        ]
        if calls and self.chance(0.3):
            return list(calls)
        if kind.lanes > 1 and self.chance(0.4):
            return self._vector_forms(kind)
        if kind.kind == "f":
            return self._float_forms(kind)
        if self.chance(self.exotic_chance):
            return self._exotic_forms(kind)
        return self._scalar_forms(kind) if kind.lanes == 1 else self._lane_forms(kind)

    def _scalar_forms(self, kind: Number) -> list[Form]:
        choice, a, b = self.rng.choice, self.integer(), self.integer()
        wide = ULONG if kind.bits == 64 else UINT
        small = [choice([CHAR, UCHAR, SHORT]) for _ in range(2)]
        forms: list[Form] = [
            *[(f"({wide})@ {choice('++--*')} ({wide})@", [kind, kind])] * 4,
            (f"({wide})@ * {choice([3, 5, 8, 10, 255, 1000003])}u", [kind]),
            (f"@ {choice('+-*')} @", small),
            *[(f"@ {choice('&|^^')} @", [kind, choice([kind, a])])] * 2,
            (f"@ & {choice([1, 7, 0xF0, 0xFFF])}", [kind]),
            (f"({wide})@ << @", [kind, a]),
            ("@ >> @", [kind, a]),
            (f"({wide})@ << {self.rng.randrange(34)}", [kind]),
            (f"@ >> {self.rng.randrange(34)}", [a]),
            (f"{choice(['~', '!', f'-({wide})', ''])}@", [a]),
            (f"@ {choice([*_COMPARISONS, '&&', '||'])} @", [a, b]),
            (f"@ {choice(_COMPARISONS)} @ ? @ : @", [a, a, kind, choice([kind, b])]),
        ]
        if (real := self.scalar()).kind == "f":
            limit, low = f"({real}){2 ** min(kind.bits - 2, 40)}", "-" if kind.kind == "i" else "0*"
            clamped = f"fmin(fmax(@, {low}{limit}), {limit})"
            forms += [
                (f"convert_{kind}{choice(['', '_rte', '_rtp', '_rtn'])}({clamped})", [real]),
                (f"@ {choice(_COMPARISONS)} @", [real, real]),
                (f"{choice(['isnan', 'isinf', 'isfinite', 'isnormal'])}(@)", [real]),
            ] * 4
        return [(f"({kind})({template})", holes) for template, holes in forms]

    def _lane_forms(self, kind: Number) -> list[Form]:
        choice, unsigned = self.rng.choice, kind.of_kind("u")
        compared = replace(kind, kind=choice("iu"))
        return [
            (f"as_{kind}(as_{unsigned}(@) {choice('+-*')} as_{unsigned}(@))", [kind, kind]),
            (f"as_{kind}(as_{unsigned}(@) << @)", [kind, kind]),
            (f"(@ {choice(['&', '|', '^', '>>'])} @)", [kind, choice([kind, kind.scalar])]),
            (f"as_{kind}(@ {choice([*_COMPARISONS, '&&', '||'])} @)", [compared, compared]),
            (f"as_{kind}({choice('~!')}@)", [kind]),
            ("((@ < @) ? @ : @)", [compared, compared, kind, kind]),
        ]

    def _exotic_forms(self, kind: Number) -> list[Form]:
        choice, other = self.rng.choice, replace(self.integer(), lanes=kind.lanes)
        constant = f"({kind}){choice([2, 3, 7, 10, 16, 100, *[-5, -8] * (kind.kind == 'i')])}"
        forms: list[Form] = [
            *[(f"{choice(_BINARY_BUILT_INS)}(@, @)", [kind, kind])] * 4,
            (f"{choice(['clz', 'popcount'])}(@)", [kind]),
            # PoCL 3.1 overflows where a signed difference does not fit the signed type.
            (f"as_{kind}(abs_diff(({kind})(@ >> 1), ({kind})(@ >> 1)))", [kind, kind]),
            (f"as_{kind}(abs(({kind})(@ | ({kind})1)))", [kind]),
            (f"clamp(@, ({kind})3, ({kind})100)", [kind]),
            (f"{choice(['bitselect', 'select', 'mad_sat'])}(@, @, @)", [kind] * 3),
            *[(f"convert_{kind}{choice(['', '_sat'])}(@)", [other])] * 2,
            (f"(({kind})(@ {choice('/%')} {constant}))", [kind]),
        ]
        if kind.bits * kind.lanes <= 32 or self.chance(0.2):
            # Neither 0 nor -1.
            divisor = f"({kind})((@ & ({kind})~1) | ({kind})2)"
            forms += [(f"(({kind})(@ {choice('/%')} {divisor}))", [kind, kind])] * 2
        if kind.bits > 8:
            half = replace(kind, bits=kind.bits // 2)
            forms.append(("upsample(@, @)", [half, half.of_kind("u")]))
            if kind.lanes in (1, 2, 4):
                forms.append((f"as_{kind}(@)", [replace(half, lanes=2 * kind.lanes)]))
        if kind == INT:
            forms.append(("mad24((int)@, (int)@, (int)@)", [SHORT, SHORT, CHAR]))
            forms.append((f"{choice(['any', 'all'])}(@)", [Number("i", other.bits, 4)]))
        return forms

    def _vector_forms(self, kind: Number) -> list[Form]:
        choice = self.rng.choice
        source = replace(kind, lanes=choice([2, 4, 8]))
        swizzle = "".join(f"{self.rng.randrange(source.lanes):x}" for _ in range(kind.lanes))
        head = {2: 1, 3: choice([1, 2]), 4: choice([1, 2, 3])}.get(kind.lanes, kind.lanes // 2)
        parts = [replace(kind, lanes=lanes) for lanes in (head, kind.lanes - head)]
        forms: list[Form] = [
            (f"(({kind})(@))", [kind.scalar]),
            (f"(({kind})(@, @))", parts),
            (f"(@).s{swizzle}", [source]),
        ]
        if kind.lanes in (2, 4):
            forms.append(("shuffle(@, @)", [source, kind.of_kind("u")]))
            forms.append(("shuffle2(@, @, @)", [source, source, kind.of_kind("u")]))
        return forms

    def _float_forms(self, kind: Number) -> list[Form]:
        """Only what is exact. No NaN's bits are looked at, and no sign of a zero is left open."""
        choice, other = self.rng.choice, replace(self.scalar(), lanes=kind.lanes)
        plain: list[Form] = [
            *[(f"(@ {choice('++--**')} @)", [kind, kind])] * 5,
            ("(-@)", [kind]),
            (f"((@ {choice(_COMPARISONS)} @) ? @ : @)", [kind] * 4),
            (f"convert_{kind}(@)", [other]),
        ]
        exotic: list[Form] = [
            ("(@ / @)", [kind, kind]),
            (f"(@ / ({kind}){choice([2, 3, 8])})", [kind]),
            ("sqrt(fabs(@))", [kind]),
            ("fma(@, @, @)", [kind] * 3),
            (f"({choice(['fmin', 'fmax'])}(@, @) + ({kind})0)", [kind, kind]),
            (f"{choice(['floor', 'ceil', 'trunc', 'rint', 'round', 'fabs'])}(@)", [kind]),
            (f"copysign(@, convert_{kind}(@))", [kind, replace(INT, lanes=kind.lanes)]),
        ]
        return exotic if self.chance(self.exotic_chance) else plain


def _one(kind: Number) -> str:
    return "1" if kind == INT else f"({kind})1" if kind.lanes == 1 else f"(({kind})(1))"
