"""Finds the runs that a loop only ever advances along, as it does the two inputs of a merge.

The data decide how far each iteration goes, so the next address would wait for a load.
`strips` builds the loop that reads ahead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from clhls.analysis.affine import Polynomial
from clhls.analysis.cursors import Lead, leads, step_of
from clhls.analysis.recurrences import recurrences
from clhls.analysis.transfer import plain_range
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Carried, Load, Loop, Node
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in

WINDOW_WORDS = 4
"""The words that registers hold beyond what an iteration may read. They hide the RAM's latency."""
_MOST_WINDOW_BITS = 512
_WIDEST_REACH = 8


@dataclass(frozen=True)
class Run:
    """Loads that keep near a cursor. Distances are in bytes, in the direction that it moves."""

    cursor: Carried
    direction: int
    origin: Polynomial
    """The offset of the first element that an iteration may read."""
    loads: dict[Load, Polynomial]
    """The distance of each from the origin, if the cursor were 0."""
    reach: int
    """The elements that an iteration may read."""
    step: int
    """The most elements that an iteration advances by."""

    @property
    def first(self) -> Load:
        return next(iter(self.loads))

    @property
    def size_bytes(self) -> int:
        return self.first.size_bytes

    @property
    def scale(self) -> int:
        """The distance that a unit of the cursor stands for."""
        return self.direction * self.origin.terms[self.cursor,]


def word_elements(step: int) -> int:
    """A word that is asked for comes in the third iteration after, which must be soon enough.

    That is so if 3 * step + elements - 2 < (WINDOW_WORDS - 1) * elements.
    """
    return 1 << ((3 * step - 2) // (WINDOW_WORDS - 2)).bit_length()


def may_hold(step: int, reach: int, width: int) -> bool:
    return (
        reach <= _WIDEST_REACH and WINDOW_WORDS * word_elements(step) * width <= _MOST_WINDOW_BITS
    )


def may_have_runs(loop: Loop) -> bool:
    found = leads(loop)
    steps = (step_of(each, found) for each in loop.carried)
    return any(each and each.least != each.most for each in steps)


def find_runs(nest: Nest) -> list[Run]:
    """Those whose data decide when they advance. A load unit reads ahead for the others."""
    root = nest.root
    if loops_in(root.body):
        return []
    found, recurrent = leads(root), recurrences([root])
    groups: dict[object, list[_Site]] = defaultdict(list)
    for node in root.body:
        is_read = isinstance(node, Load) and is_global(node) and nest.is_read_only(node.memory)
        if is_read and isinstance(node, Load) and (site := _site(node, nest, found)):
            groups[node.memory, node.width, site.base].append(site)
    runs = (run for sites in groups.values() for run in _runs(sites))
    return [run for run in runs if not recurrent.keys().isdisjoint(run.loads)]


@dataclass(frozen=True)
class _Site:
    """A load, at `base` plus a `distance` that is from `least` to `most` bytes."""

    load: Load
    step: Lead
    base: Polynomial
    distance: Polynomial
    least: int
    most: int


def _site(load: Load, nest: Nest, found: dict[Node, Lead]) -> _Site | None:
    size, offset = load.size_bytes, nest.affine[load.offset]
    moving = offset.where(lambda monomial: not all(map(nest.is_invariant, monomial)))
    if size.bit_count() > 1 or load.align_bytes < size or offset.offset % size:
        return None
    if any(len(each) > 1 or each[0].width != 32 for each in moving.terms):
        return None
    cursors = [(found[x], moving.terms[x,]) for x in moving.symbols if _is_cursor(x, found)]
    if len(cursors) != 1:
        return None
    ((lead, scale),) = cursors
    step, least, most = found[lead.cursor.next], offset.offset, offset.offset
    for (symbol,), factor in moving.terms.items():
        known = plain_range(symbol)
        is_near = _is_cursor(symbol, found)
        low, high, unit = lead[1:] if is_near else (*known.signed, 1 << known.trailing_zeros)
        if unit * factor % size or step.unit * scale % size:
            return None
        least, most = (
            least + min(low * factor, high * factor),
            most + max(low * factor, high * factor),
        )
    base = offset - moving - offset.offset + Polynomial({(lead.cursor,): scale})
    return _Site(load, step, base, moving + offset.offset, least, most)


def _is_cursor(value: Node, found: dict[Node, Lead]) -> bool:
    step = step_of(found[value].cursor, found) if value in found else None
    return step is not None and step.least * step.most >= 0 and step.least != step.most


def _runs(sites: list[_Site]) -> Iterator[Run]:
    """Of loads that differ only in their distances. Those that lie close together are one run."""
    base, step, size = sites[0].base, sites[0].step, sites[0].load.size_bytes
    longest = max(step.least, step.most, key=abs) * base.terms[step.cursor,]
    direction, elements = (1 if longest > 0 else -1), abs(longest) // size

    def ends(site: _Site) -> list[int]:
        return sorted((direction * site.least, direction * site.most))

    sites = sorted(sites, key=ends)
    while sites:
        start = ends(sites[0])[0]
        reaches = {x.load: (ends(x)[1] - start) // size + 1 for x in sites}
        near = [x for x in sites if may_hold(elements, reaches[x.load], 8 * size)]
        sites = [x for x in sites[1:] if x not in near]
        if near:
            loads = {x.load: x.distance * direction - start for x in near}
            reach = max(reaches[each] for each in loads)
            yield Run(step.cursor, direction, base + direction * start, loads, reach, elements)
