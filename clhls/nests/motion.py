"""How an address moves with the loops, also where a clamp or a remainder bends it.

`in[clamp(y + j) * w + clamp(x + i)]` is no polynomial, but it is a function of two: `y + j` and
`x + i`. These are its *indices*. Iterations that agree on each of them read the same element.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from clhls.analysis.affine import Polynomial
from clhls.ir.nodes import Access, Carried, Loop, Node, Op, cone
from clhls.nests.nest import Nest

NEAR_ELEMENTS = 4
"""The fields of a small record count as consecutive."""


@dataclass(frozen=True)
class Motion:
    offset: Polynomial
    """The access's own, with each function of an index taken to be that index."""
    indices: Mapping[Loop, Polynomial]
    """For each loop that moves the address through such a function, the index that it is in."""


def motion(nest: Nest, access: Access) -> Motion | None:
    """None if the address depends on data, or if a loop is in two indices."""
    offset = nest.affine[access.offset]
    if nest.is_affine(offset):
        return Motion(offset, {})
    sources = (x for x in cone([access.offset]) if not nest.is_invariant(x))
    if not all(isinstance(x, Op) or (isinstance(x, Carried) and nest.step(x)) for x in sources):
        return None
    straight = offset.where(lambda each: nest.is_affine(Polynomial({each: 1})))
    moved, indices = straight, dict[Loop, Polynomial]()
    for monomial, coefficient in (offset - straight).terms.items():
        bent = [each for each in monomial if not nest.is_invariant(each)]
        scale = Polynomial({tuple(each for each in monomial if each not in bent): coefficient})
        if (found := _indices(nest, bent)) is None:
            return None
        for index in found:
            loops = [each for each in index.symbols if isinstance(each, Loop)]
            if not any(each in indices for each in loops):
                moved += nest.affine.product(scale, index)
            if any(indices.setdefault(x, index) != index or x in straight.symbols for x in loops):
                return None
    is_whole = nest.is_affine(moved) and all(each in moved.symbols for each in indices)
    return Motion(moved, indices) if is_whole else None


def _indices(nest: Nest, values: list[Node]) -> list[Polynomial] | None:
    """The polynomials that the values are functions of, without their invariant terms."""
    found: dict[Polynomial, None] = {}
    seen, pending = set[Node](), [*values]
    while pending:
        node = pending.pop()
        if node in seen or nest.is_invariant(node):
            continue
        seen.add(node)
        if node.width == 32 and nest.is_affine(value := nest.affine[node]):
            found[value.where(lambda each: any(isinstance(x, Loop) for x in each))] = None
        elif isinstance(node, Op):
            pending += node.args
        else:
            return None
    return [*found]
