"""How far into a buffer a kernel can reach, as a polynomial in the values that a launch gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.ir.nodes import Access, Const, Input, Loop, Node, Op
from clhls.ir.opcodes import Opcode


@dataclass(frozen=True)
class Extent:
    end_bytes: Polynomial
    """No access ends past this."""
    sizes: list[Node]
    """That holds if none of these is negative, and all are so small that no product overflows."""


def extent(affine: Affine, sites: Iterable[Access]) -> Extent | None:
    """None if an address depends on data, or on a loop that is not counted."""
    bounds = _Bounds(affine)
    end = bounds.greatest(affine[each.offset] + each.size_bytes for each in sites)
    return None if end is None else Extent(end, [*bounds.sizes])


class _Bounds:
    def __init__(self, affine: Affine) -> None:
        self._affine = affine
        self._limits: dict[Node, Polynomial | None] = {}
        self.sizes: dict[Node, None] = {}
        self._varying: set[Node] = set()
        for op in (each for each in affine.order if isinstance(each, Op)):
            if any(map(self._varies, op.args)):
                self._varying.add(op)

    def greatest(self, values: Iterable[Polynomial]) -> Polynomial | None:
        """Term by term."""
        bounds = [self._bound(each) for each in values]
        known = [each.terms for each in bounds if each is not None]
        monomials = dict.fromkeys(monomial for each in known for monomial in each)
        found = Polynomial.sum_of((x, max(each.get(x, 0) for each in known)) for x in monomials)
        return found if len(known) == len(bounds) else None

    def _bound(self, value: Polynomial) -> Polynomial | None:
        """Puts a limit in the place of each symbol that varies, the last made first."""
        while varying := [each for each in value.symbols if not self._is_size(each)]:
            symbol = max(varying, key=lambda each: self._affine.order.get(each, 0))
            terms = {m: c for m, c in value.terms.items() if symbol in m}
            factors = [x for m in terms for x in m if not (x in self.sizes or isinstance(x, Loop))]
            rising = {tuple(x for x in m if x is not symbol): c for m, c in terms.items() if c > 0}
            # A loop's number is at least 0. Any other symbol has only an upper limit.
            is_monotonic = set(factors) <= {symbol} and (not factors or len(rising) == len(terms))
            limit = self._limit(symbol) if rising else ZERO
            if limit is None or not is_monotonic or any(m.count(symbol) > 1 for m in terms):
                return None
            value = value - Polynomial(terms) + self._affine.product(Polynomial(rising), limit)
        return value

    def _limit(self, symbol: Node) -> Polynomial | None:
        """Without recursion into selects, of which an unrolled loop makes long chains."""
        pending = [symbol]
        while symbol not in self._limits:
            values = self._candidates(pending[-1])
            parts = (x for each in values for x in each.symbols if x in self._varying)
            if unknown := [x for x in parts if x not in self._limits]:
                pending.append(unknown[0])
            else:
                self._limits[pending.pop()] = self.greatest(values) if values else None
        return self._limits[symbol]

    def _candidates(self, symbol: Node) -> list[Polynomial]:
        """The symbol is no more than the greatest of these."""
        match symbol:
            case Loop(repeats=Node() as last) if last.width == 32 or isinstance(last, Const):
                return [self._affine[last]]
            case Op(code=Opcode.SELECT, width=32, args=[_, *arms]):
                return [self._affine[each] for each in arms]
        return []

    def _is_size(self, node: Node) -> bool:
        if not self._varies(node):
            self.sizes[node] = None
        return node in self.sizes

    def _varies(self, node: Node) -> bool:
        return node in self._varying or not isinstance(node, Op | Input | Const)
