"""Finds the dependences that no promise can remove, because the source's addresses do meet."""

from __future__ import annotations

from itertools import product

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Load, Loop, walk
from clhls.passes.scalar.simplify import simplify

_NEAR = 16
"""The iterations, of the loop and of one inside it, within which a meeting is looked for."""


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
    return False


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
