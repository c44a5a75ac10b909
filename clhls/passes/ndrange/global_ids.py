"""Recognises a global id or size that the source works out for itself, as ports from CUDA do."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

from clhls.analysis.affine import Affine, Polynomial
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    Atomic,
    ChannelAccess,
    Input,
    Loop,
    Node,
    Op,
    Print,
    Role,
    Store,
    launch_input,
    walk,
)
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.phases import cooperates
from clhls.passes.scalar.dead_code import dead_code

_MOST_ITEMS = 1024
"""No port from CUDA has larger groups."""
_PARTS = Role.GROUP_ID, Role.LOCAL_ID


def recognise_global_ids(kernel: Kernel, *, may_assume: bool) -> Kernel:
    """A kernel that then cannot tell its groups apart runs as plain loops over its global ids.

    Where the source has a constant in place of `get_local_size(d)`, the two must be equal. Unless
    an attribute says so, that becomes one of the kernel's assumptions.
    """
    roles = {x.role for node in walk(kernel.body) for x in node.args if isinstance(x, Input)}
    if roles.isdisjoint((Role.GROUP_ID, Role.NUM_GROUPS)):
        return kernel
    affine = Affine(kernel.body)
    required = dict(enumerate(kernel.attributes.reqd_work_group_size or ()))
    known = _replaced(kernel, affine, required)
    if required or not may_assume or not (sides := _likely_sides(kernel, affine)):
        return known
    assumed = _replaced(kernel, affine, sides)
    if _tells_groups_apart(assumed) or _is_coarsened(assumed, sides):
        return known
    b = Builder()
    tests = (b.eq(launch_input(Role.LOCAL_SIZE, d), side) for d, side in sides.items())
    return replace(assumed, assumptions=(*kernel.assumptions, *tests))


def _likely_sides(kernel: Kernel, affine: Affine) -> dict[int, int]:
    """By dimension, the `n` of a `get_group_id(d) * n + get_local_id(d)`."""
    sides = {}
    for value in (affine[node].terms for node in walk(kernel.body) if _is_sum(node)):
        for d in range(3):
            group, item = (value.get((launch_input(x, d),), 0) for x in _PARTS)
            if item == 1 and len(value) == len(_PARTS) and 1 < group <= _MOST_ITEMS:
                sides[d] = group
    return sides


def _is_sum(node: Node) -> bool:
    return isinstance(node, Op) and node.code is Opcode.ADD and node.width == 32


def _tells_groups_apart(kernel: Kernel) -> bool:
    """Or has an effect for which the groups are counted through anyway."""
    nodes = list(walk(kernel.body))
    if any(isinstance(node, Atomic | ChannelAccess | Print) for node in nodes):
        return True
    leaves = (x for node in nodes for x in node.args if isinstance(x, Input))
    return cooperates(kernel.body) or any(each.role in _PARTS for each in leaves)


def _is_coarsened(kernel: Kernel, sides: dict[int, int]) -> bool:
    """Whether a work-item may also do the work of ids just above its own.

    Such a kernel is launched with fewer items than the constant, and would always fall back.
    """
    affine, offsets = Affine(kernel.body), defaultdict[Memory, list[Polynomial]](list)
    for node in walk(kernel.body):
        if isinstance(node, Store) and node.memory.space is Space.GLOBAL:
            offsets[node.memory].append(affine[node.offset])
    for d, side in sides.items():
        item = launch_input(Role.GLOBAL_ID, d)
        for places in offsets.values():
            steps = [x.stride(y) for x in places for y in x.symbols if isinstance(y, Loop)]
            steps += [y - x for x, y in combinations(dict.fromkeys(places), 2)]
            unit = _factor(places[0], item)
            by_size = any(launch_input(Role.LOCAL_SIZE, d) in x.symbols for x in places)
            if by_size or any(_is_few(each, unit, side) for each in steps):
                return True
    return False


def _factor(value: Polynomial, leaf: Node) -> Polynomial:
    terms = value.terms.items()
    return Polynomial({tuple(x for x in m if x is not leaf): c for m, c in terms if leaf in m})


def _is_few(step: Polynomial, unit: Polynomial, side: int) -> bool:
    """Whether the step is a whole number of units, and fewer than `side`."""
    if not unit.terms:
        return False
    monomial, coefficient = next(iter(unit.terms.items()))
    count = step.terms.get(monomial, 0) // coefficient
    return 0 < abs(count) < side and step == unit * count


def _replaced(kernel: Kernel, affine: Affine, sides: dict[int, int]) -> Kernel:
    """`sides` has the local sizes that are known."""
    replacer = _Replacer(affine, sides)
    new = replacer.run(kernel)
    return dead_code(new) if replacer.has_replaced else kernel


class _Replacer(Rewriter):
    def __init__(self, affine: Affine, sides: dict[int, int]) -> None:
        super().__init__()
        self._affine, self._sides = affine, sides
        self.has_replaced = False

    def node(self, node: Node) -> Node | None:
        found = self._known(node) if isinstance(node, Op) and node.width == 32 else None
        self.has_replaced |= found is not None
        return found or super().node(node)

    def _known(self, op: Op) -> Node | None:
        value, b = self._affine[op], self.b
        for d in range(3):
            if value in self._times_side(Role.NUM_GROUPS, d):
                return launch_input(Role.GLOBAL_SIZE, d)
            item = self._affine[launch_input(Role.LOCAL_ID, d)]
            if _is_sum(op) and value - item in self._times_side(Role.GROUP_ID, d):
                return b.sub(launch_input(Role.GLOBAL_ID, d), launch_input(Role.GLOBAL_OFFSET, d))
        return None

    def _times_side(self, role: Role, d: int) -> list[Polynomial]:
        value, size = (self._affine[launch_input(x, d)] for x in (role, Role.LOCAL_SIZE))
        constants = [value * self._sides[d]] if d in self._sides else []
        return [self._affine.product(value, size), *constants]
