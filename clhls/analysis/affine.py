"""32-bit values as polynomials in the iteration numbers of loops.

A symbol is a `Loop`, standing for its iteration number counted from 0, or any other node, standing
for its own value. A polynomial is linear in each iteration number, and what multiplies one is
invariant in that loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import gcd

from clhls.ir.nodes import Carried, Const, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode

_MOST_TERMS = 16
_LINEAR = {Opcode.ADD, Opcode.SUB, Opcode.NOT, Opcode.MUL, Opcode.SHL}
_LINEAR |= {Opcode.ZEXT, Opcode.SEXT, Opcode.SLICE, Opcode.CONCAT}
_MASK, _SIGN = (1 << 32) - 1, 1 << 31

Monomial = tuple[Node, ...]


@dataclass(slots=True)
class Polynomial:
    """Never changed. It is not frozen only because that makes it twice as slow to build."""

    terms: Mapping[Monomial, int]
    """Coefficients are signed, and never 0. The constant's monomial is empty."""

    @staticmethod
    def sum_of(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        totals: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            totals[monomial] = totals.get(monomial, 0) + coefficient
        return Polynomial({m: (c & _MASK ^ _SIGN) - _SIGN for m, c in totals.items() if c & _MASK})

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, -1)

    def _plus(self, other: Polynomial | int, sign: int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, more in [((), other)] if isinstance(other, int) else other.terms.items():
            if total := terms.get(monomial, 0) + sign * more & _MASK:
                terms[monomial] = (total ^ _SIGN) - _SIGN
            else:
                terms.pop(monomial, None)
        return Polynomial(terms)

    def __mul__(self, factor: int) -> Polynomial:
        terms = self.terms.items()
        return Polynomial({m: (p ^ _SIGN) - _SIGN for m, c in terms if (p := c * factor & _MASK)})

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.offset

    @property
    def alignment(self) -> int:
        """The largest power of two that is known to divide the value."""
        return gcd(1 << 32, *self.terms.values())

    @property
    def symbols(self) -> list[Node]:
        return list(dict.fromkeys(symbol for monomial in self.terms for symbol in monomial))

    def where(self, keep: Callable[[Monomial], bool]) -> Polynomial:
        return Polynomial({m: c for m, c in self.terms.items() if keep(m)})

    def stride(self, loop: Loop) -> Polynomial:
        """What multiplies the loop's iteration number."""
        return Polynomial(
            {tuple(s for s in m if s is not loop): c for m, c in self.terms.items() if loop in m}
        )

    def start(self, loop: Loop) -> Polynomial:
        """The terms that do not hold the loop's iteration number."""
        return self.where(lambda monomial: loop not in monomial)


ZERO = Polynomial({})


@lru_cache(maxsize=1 << 14)
def _constant(value: int) -> Polynomial:
    return ZERO + value


class Affine:
    """The polynomials of a kernel's values, and the loops round each node."""

    def __init__(self, body: list[Node], *, expand_products: bool = True) -> None:
        """Without `expand_products`, a product of variables that counts no loop is a symbol."""
        self._expand_products = expand_products
        self.order: dict[Node, int] = {node: k for k, node in enumerate(walk(body))}
        self._nests: dict[Node, tuple[Loop, ...]] = {}
        self._values: dict[Node, Polynomial] = {}
        self._place(body, ())
        self._analyse(body)

    def __getitem__(self, node: Node) -> Polynomial:
        """The low 32 bits of the value, extended with zeros if it is narrower."""
        if isinstance(node, Const):
            return _constant(node.value)
        return self._values.get(node) or Polynomial({(node,): 1})

    def nest(self, node: Node) -> tuple[Loop, ...]:
        """The loops round the node, outermost first."""
        return self._nests.get(node, ())

    def depth(self, symbol: Node) -> int:
        """How many loops the symbol may vary in."""
        return len(self.nest(symbol)) + isinstance(symbol, Loop)

    def is_fixed(self, value: Polynomial, depth: int) -> bool:
        """Whether the value can vary only in the outermost `depth` loops."""
        return all(self.depth(symbol) <= depth for symbol in value.symbols)

    def stride(self, value: Polynomial, loop: Loop) -> Polynomial | None:
        """What one iteration of the loop adds to the value, if every iteration adds the same."""
        fixed = self.is_fixed(value.start(loop), self.depth(loop) - 1)
        return value.stride(loop) if fixed else None

    def product(self, a: Polynomial, b: Polynomial) -> Polynomial:
        def position(symbol: Node) -> int:
            return self.order.setdefault(symbol, len(self.order))

        return Polynomial.sum_of(
            (tuple(sorted(m + n, key=position)), c * d)
            for m, c in a.terms.items()
            for n, d in b.terms.items()
        )

    def _place(self, body: list[Node], nest: tuple[Loop, ...]) -> None:
        for node in body:
            self._nests[node] = nest
            if isinstance(node, Loop):
                self._nests.update(dict.fromkeys(node.results, nest))
                self._nests.update(dict.fromkeys(node.carried, (*nest, node)))
                self._place(node.body, (*nest, node))

    def _analyse(self, body: list[Node]) -> None:
        for node in body:
            if isinstance(node, Op) and node.width >= 32 and node.code in _LINEAR:
                self._record(node, self._evaluate(node))
            elif isinstance(node, Loop):
                # Once with the carried values as symbols, to see which are inductions.
                self._analyse([op for op in node.body if isinstance(op, Op)])
                for carried, value in [(c, self._induction(node, c)) for c in node.carried]:
                    self._record(carried, value)
                self._analyse(node.body)

    def _record(self, node: Node, value: Polynomial | None) -> None:
        if value is not None and len(value.terms) <= _MOST_TERMS:
            self._values[node] = value
        else:
            self._values.pop(node, None)

    def _is_linear(self, value: Polynomial) -> bool:
        """No iteration number is squared, or multiplied by a node that varies in its loop."""
        for monomial in (each for each in value.terms if len(each) > 1):
            loops = [self.depth(s) for s in monomial if isinstance(s, Loop)]
            others = [self.depth(s) for s in monomial if not isinstance(s, Loop)]
            if loops and (len(set(loops)) < len(loops) or max(others, default=0) >= min(loops)):
                return False
        return True

    def _induction(self, loop: Loop, carried: Carried) -> Polynomial | None:
        step = self[carried.next] - self[carried]
        if carried.width < 32 or not self.is_fixed(step, self.depth(loop) - 1):
            return None
        value = self[carried.init] + self.product(step, Polynomial({(loop,): 1}))
        return value if self._is_linear(value) else None

    def _evaluate(self, op: Op) -> Polynomial | None:
        match op.code, op.args:
            case Opcode.ADD, [a, b]:
                return self[a] + self[b]
            case Opcode.SUB, [a, b]:
                return self[a] - self[b]
            case Opcode.NOT, [a]:
                return self[a] * -1 - 1
            case Opcode.MUL, [a, b]:
                product = self.product(self[a], self[b])
                if any(isinstance(symbol, Loop) for symbol in product.symbols):
                    return product if self._is_linear(product) else None
                return product if self._expand_products or isinstance(b, Const) else None
            case Opcode.SHL, [a, Const(value=count)] if count < 32:
                return self[a] * (1 << count)
            case Opcode.ZEXT | Opcode.SEXT, [a] if a.width >= 32:
                return self[a]
            case Opcode.SLICE, [a] if op.attr == 0:
                return self[a]
            case Opcode.CONCAT, [Const() as low, Op(code=Opcode.SLICE, attr=0, args=[a])]:
                return self[a] * (1 << low.width) + low.value if a.width >= 32 else None
        return None
