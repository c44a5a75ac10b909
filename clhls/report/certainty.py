"""Finds the dependences that no promise can remove, because the source's addresses do meet."""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from math import prod

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Load, Loop, Node, walk
from clhls.passes.scalar.simplify import simplify

_NEAR = 16
"""The iterations, of the loop and of one inside it, within which a meeting is looked for."""
_FIRST, _DEEPEST = 3, 3
"""The iterations of each loop that are tried one by one, and the deepest nest that they are in."""


def surely_carried(source: Kernel, loop_id: int, name: str) -> bool:
    """Whether an iteration of that loop writes a place in the array that a near one touches."""
    body = simplify(source).body
    affine = Affine(body)
    for loop in (x for x in walk(body) if isinstance(x, Loop) and x.hints.id == loop_id):
        accesses = [x for x in walk(loop.body) if isinstance(x, Access) and x.memory.name == name]
        writes = {affine[each.offset] for each in accesses if not isinstance(each, Load)}
        places = {affine[each.offset] for each in accesses}
        if any(_meet(a, b, loop, affine) for a, b in product(writes, places)):
            return True
        if _meet_early(accesses, loop, affine):
            return True
    return False


def _meet_early(accesses: list[Access], loop: Loop, affine: Affine) -> bool:
    """Tries the first few iterations, which finds the meetings in a triangle such as `j < i`."""
    users: dict[Polynomial, set[int]] = defaultdict(set)
    written = set()
    for access in accesses:
        loops, offset = affine.nest(access)[affine.depth(loop) - 1 :], affine[access.offset]
        moving = (each for each in offset.symbols if affine.depth(each) >= affine.depth(loop))
        if len(loops) > _DEEPEST or not all(each in loops for each in moving):
            continue
        for trips in product(range(_FIRST), repeat=len(loops)):
            given = dict[Node, int](zip(loops, trips, strict=True))
            counts = ((x, _at(affine[x.repeats], given).constant) for x in loops if x.repeats)
            if all(last is None or given[each] <= last for each, last in counts):
                users[place := _at(offset, given)].add(trips[0])
                written.update([] if isinstance(access, Load) else [place])
    return any(len(users[place]) > 1 for place in written)


def _at(value: Polynomial, given: dict[Node, int]) -> Polynomial:
    return Polynomial.sum_of(
        (
            tuple(x for x in monomial if x not in given),
            factor * prod(given.get(x, 1) for x in monomial),
        )
        for monomial, factor in value.terms.items()
    )


def _meet(a: Polynomial, b: Polynomial, loop: Loop, affine: Affine) -> bool:
    depth = affine.depth(loop)
    moving = [each for each in a.symbols if affine.depth(each) >= depth]
    if not all(isinstance(each, Loop) for each in moving):
        return False
    inner = (a.stride(each) for each in moving if isinstance(each, Loop) and each is not loop)
    # A step of an inner loop makes up the difference only if the outer one's is of another kind.
    steps = [each for each in inner if each.constant and a.stride(loop).constant is None]
    slack = {ZERO, *(step * k for step in steps for k in range(-_NEAR, _NEAR + 1))}
    distances = (each for each in range(-_NEAR, _NEAR + 1) if each)
    return any(a - b + a.stride(loop) * each in slack for each in distances)
