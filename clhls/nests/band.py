"""The outer loops of a nest whose iterations may run in any order.

One iteration of all of them together is a *point*, and a loop's *number* counts its iterations
from 0. What stands between two loops of the band is taken to be part of every point.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from clhls.analysis.predicates import Literal, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Loop, Node, walk
from clhls.nests.independence import Independence
from clhls.nests.nest import Nest
from clhls.nests.outline import root_of


@dataclass(frozen=True, eq=False)
class Band:
    nest: Nest
    loops: tuple[Loop, ...]
    """Outermost first."""
    assumptions: tuple[Node, ...]
    """What the launch must check for the points to be independent."""
    may_assume: bool
    """Whether it may be asked to check more."""

    @cached_property
    def nodes(self) -> list[Node]:
        """The body of one point."""
        return [node for loop in self.loops for node in loop.body if node not in self.loops]

    @property
    def entry(self) -> list[Literal]:
        """Unless these hold, no point runs."""
        return list(literals(*(loop.pred for loop in self.loops)))

    @property
    def accesses(self) -> list[Access]:
        return [node for node in walk(self.nodes) if isinstance(node, Access)]


def find_band(kernel: Kernel, *, may_assume: bool) -> Band | None:
    """As many loops as can be had from the outlined one inwards; None if that is none."""
    root = root_of(kernel)
    if root is None or root.results:
        return None
    nest = Nest(kernel, root)
    independence = Independence(nest, may_assume=may_assume)
    loops: list[Loop] = []
    loop: Loop | None = root
    while loop and only_counts(nest, loop) and independence.holds(loop):
        loops.append(loop)
        loop = only_child(nest, loop)
    assumptions = *kernel.assumptions, *independence.assumptions
    return Band(nest, tuple(loops), assumptions, may_assume) if loops else None


def only_counts(nest: Nest, loop: Loop) -> bool:
    counts = all(nest.step(each) is not None for each in loop.carried)
    return counts and nest.is_rectangular(loop) and not loop.results


def only_child(nest: Nest, loop: Loop, *, may_skip: bool = False) -> Loop | None:
    """The one inner loop, if all else in the body may be repeated in each of its iterations.

    Unless it `may_skip` some, it must run in all of the nest's iterations or in none.
    """
    others = [node for node in loop.body if not nest.may_repeat(node)]
    if len(others) != 1 or not isinstance(child := others[0], Loop):
        return None
    return child if may_skip or always_runs(nest, child) else None


def always_runs(nest: Nest, loop: Loop) -> bool:
    """Whether its own predicate is the same in all of the nest's iterations."""
    return all(nest.is_invariant(node) for node, _ in literals(loop.pred))
