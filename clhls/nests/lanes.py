"""Gives an outlined loop lanes, by unrolling it partly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import chain

from clhls.analysis.affine import Affine
from clhls.analysis.recurrences import recurrences
from clhls.analysis.reductions import Family, accumulations, family, terms
from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    Carried,
    Const,
    Declare,
    Loop,
    Node,
    Store,
    accesses_by_memory,
    cone,
    walk,
)
from clhls.ir.objects import Memory
from clhls.nests.independence import Independence
from clhls.nests.look_ahead import is_linear, looked_ahead
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.nests.tails import with_tail
from clhls.nests.unrolling import MOST_COPIES, MOST_NODES
from clhls.passes.loops.unroll import unroll_partly
from clhls.passes.scalar.parity import may_be_linear, parity


def runs_unevenly(root: Loop) -> bool:
    """Whether its inner loops store nothing to global memory, and one has no fixed count."""
    inside = list(walk(loops_in(root.body)))
    if any(isinstance(node, Store) and is_global(node) for node in inside):
        return False
    own = set(walk([root]))
    return any(each.repeats is None or each.repeats in own for each in loops_in(inside))


def widest(kernel: Kernel) -> int:
    """How many iterations of the outlined loop might run at once."""
    root = root_of(kernel := _flattened(kernel))
    if root is None or (most := _most_lanes(nest := Nest(kernel, root), root)) == 1:
        return 1
    return most if Independence(nest, may_assume=False).holds(root) else 1


def lanes_for(nest: Nest, accesses: Iterable[Access]) -> tuple[set[Loop], int]:
    """The innermost loops round them that may have lanes, and how many all of those may have."""
    loops = {nest.affine.nest(each)[-1] for each in accesses}
    plain = (each for each in loops if not (loops_in(each.body) or _scatters(nest, each)))
    most = {each: _most_lanes(nest, each) for each in plain}
    most = {loop: lanes for loop, lanes in most.items() if lanes > 1}
    return set(most), min(most.values(), default=1)


def _scatters(nest: Nest, loop: Loop) -> bool:
    """Whether it stores to a buffer at no fixed stride. To keep their order, the lanes' stores
    would take turns, whether or not they are enabled."""
    stores = (x for x in loop.body if isinstance(x, Store) and is_global(x))
    return any(nest.affine.stride(nest.affine[x.offset], loop) is None for x in stores)


def _most_lanes(nest: Nest, loop: Loop) -> int:
    """As far as the loop's count, its size and the values that it carries allow.

    Lanes keep the source's order, so any would be legal. They gain only if they leave each
    recurrence about as short as it was: an integer sum's, or one that is linear in integers or in
    XORs. A value that is only delayed has none.
    """
    inner, cycles = loops_in(walk(loop.body)), _cycles(loop)
    sums = _sums(loop, cycles)
    others = [x for x in loop.carried if nest.step(x) is None and x not in sums]
    if loop.repeats is None or (others and inner):
        return 1
    if not all(may_be_linear(cycles[x]) or is_linear(cycles[x]) for x in others if x in cycles):
        return 1
    nodes = len(loop.body) + sum(len(each.body) for each in inner)
    return max(min(nest.most_trips(loop), MOST_COPIES, MOST_NODES // (1 + nodes)), 1)


def widened(kernel: Kernel, lanes: int) -> Kernel:
    """`lanes` is at most `widest(kernel)`: the iterations must be independent."""
    loops = loops_in((kernel := _flattened(kernel)).body)
    if not (cycles := _fed_back(kernel)):
        return tidied(_storing_last(with_lanes(kernel, loops, lanes), _shifted_in_place(kernel)))
    (root,) = loops
    divides = isinstance(root.repeats, Const) and (root.repeats.value + 1) % lanes == 0
    if divides or cone(root.results).isdisjoint(chain(*cycles)):
        wide = tidied(with_lanes(kernel, loops, lanes))
    else:
        wide = tidied(with_tail(kernel, lanes))
    if arithmetic := [each for each in _fed_back(wide) if not may_be_linear(each)]:
        wide = tidied(looked_ahead(wide, filter(is_linear, arithmetic)))
    return _flattened(wide)


def _shifted_in_place(kernel: Kernel) -> set[Memory]:
    """The arrays that an innermost loop loads at an unknown distance from where it then stores, as
    in `x[i] += x[i + half]`. Only its independence says that no lane loads what another stores."""
    root = root_of(kernel)
    if root is None or loops_in(root.body):
        return set()
    affine, found = Affine(kernel.body), set()
    for memory, sites in accesses_by_memory(x for x in root.body if isinstance(x, Access)).items():
        offsets, stores = [affine[x.offset] for x in sites], [isinstance(x, Store) for x in sites]
        strides = {affine.stride(each, root) for each in offsets}
        is_shifted = len({each - each.offset for each in offsets}) > 1 and len(strides) == 1
        if is_shifted and stores[-1] and stores == sorted(stores) and all(strides):
            found.add(memory)
    return found - {node.memory for node in root.body if isinstance(node, Declare)}


def _storing_last(kernel: Kernel, memories: Container[Memory]) -> Kernel:
    """With the lanes' stores to those after all their loads, so that each kind can go together."""

    def is_late(node: Node) -> bool:
        return isinstance(node, Store) and node.memory in memories

    for loop in loops_in(kernel.body):
        loop.body.sort(key=is_late)
    return kernel


def with_lanes(kernel: Kernel, loops: Container[Loop], lanes: int) -> Kernel:
    """Unrolls those loops partly. Its accesses are in the order of the source's."""

    def asking(node: Node) -> Node:
        if not isinstance(node, Loop):
            return node
        if node in loops:
            return replace(node, hints=replace(node.hints, unroll=lanes))
        return replace(node, body=[*map(asking, node.body)])

    return unroll_partly(replace(kernel, body=[*map(asking, kernel.body)]), Diagnostics())


def _cycles(loop: Loop) -> dict[Node, set[Node]]:
    """For each value on a recurrence, all those on it."""
    groups: dict[Node, set[Node]] = defaultdict(set)
    leaders = recurrences([loop])
    for node, leader in leaders.items():
        groups[leader].add(node)
    return {node: groups[leader] for node, leader in leaders.items()}


def _sums(loop: Loop, cycles: dict[Node, set[Node]]) -> set[Carried]:
    """The integer accumulators whose terms do not follow from themselves."""
    found = set()
    for carried, path in accumulations(loop).items():
        joined = (op.args[0] if place is None else terms(op)[place] for op, place in path.items())
        is_fed = any(cycles.get(each) is cycles[carried] for each in joined)
        if not is_fed and Family.FLOAT_SUM not in map(family, path):
            found.add(carried)
    return found


def _fed_back(kernel: Kernel) -> list[set[Node]]:
    """The recurrences of the outermost loops that have no inner ones, but for counters and sums."""
    found = []
    for loop in (each for each in loops_in(kernel.body) if not loops_in(each.body)):
        cycles = _cycles(loop)
        sums = _sums(loop, cycles)
        found += [cycles[each] for each in loop.carried if each in cycles and each not in sums]
    return found


def _flattened(kernel: Kernel) -> Kernel:
    return parity(kernel) if any(map(may_be_linear, _fed_back(kernel))) else kernel
