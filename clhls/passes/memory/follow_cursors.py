"""Carries, beside a carried index, the element that it points at.

In `if (x[i] > x[best]) best = i`, the next `x[best]` is either this one or the `x[i]` that was just
loaded. In `if (a[i] != out[n - 1]) out[n++] = a[i]` it may be what was just stored. So the load
runs once, before the loop, and no iteration waits for memory on account of the one before.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.cases import Cases, replaced
from clhls.analysis.conditions import assuming, decided
from clhls.analysis.counted import constant_step
from clhls.analysis.overlap import may_alias
from clhls.analysis.places import are_whole_words, ends_holding, is_boundary
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Access, Carried, Load, Loop, Node, Op, Store, accesses_by_memory, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.first_iteration import first_value, makers

_MOST_ACCESSES = 12
_MOST_CHOICES = 24
"""For one element. Each is a multiplexer."""


@dataclass(frozen=True)
class _Choice:
    condition: Node
    if_true: _Source
    if_false: _Source
    offset: Node | None = None
    """It must also be where the cursor points."""


_Source = _Choice | Node
"""Where an element comes from. The cursor stands for what it pointed at as the iteration began."""


@dataclass(frozen=True)
class _Place:
    """Where a cursor points: `shift` bytes past a load's offset, if `index` were the cursor."""

    cursor: Carried
    offset: Polynomial
    load: Load
    index: Node
    shift: int


@dataclass(frozen=True, eq=False)
class _Element:
    place: _Place
    loads: dict[Load, _Source]
    following: _Source
    overwritten: list[Store]
    """The stores that only these loads could see."""


def follow_cursors(kernel: Kernel) -> Kernel:
    """Gives the same kernel if there is no such element."""
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and _may_have_cursors(x)]
    if not loops:
        return kernel
    affine = Affine(kernel.body)
    elements = {loop: found for loop in loops if (found := list(_elements(loop, affine)))}
    return _Follower(elements, affine).run(kernel) if elements else kernel


def _may_have_cursors(loop: Loop) -> bool:
    chooses = any(x.width == 32 and not constant_step(x) for x in loop.carried)
    return chooses and loop.hints.origin == "source"


def _elements(loop: Loop, affine: Affine) -> Iterator[_Element]:
    nodes = list(walk(loop.body))
    writes = [x for x in nodes if isinstance(x, Access) and not isinstance(x, Load)]
    boundaries = [node for node in nodes if is_boundary(node)]
    for memory, sites in accesses_by_memory(loop.body).items():
        first = sites[0]
        if len(sites) > _MOST_ACCESSES or memory.reuse_distance is not None:
            continue
        is_alike = are_whole_words(sites)
        others = (x for x in writes if x not in sites)
        is_alone = not any(x.memory is memory or may_alias(x, first) for x in others)
        if is_alike and is_alone and not any(ends_holding(x, memory) for x in boundaries):
            yield from _Tracer(loop, sites, affine).elements()


class _Tracer:
    """Looks back through one iteration's accesses to a memory, for what is at an offset."""

    def __init__(self, loop: Loop, sites: list[Access], affine: Affine) -> None:
        self._loop, self._sites, self._affine = loop, sites, affine
        self._cases = Cases(affine, set(loop.body))
        self._choices = 0

    def elements(self) -> Iterator[_Element]:
        taken: set[Node] = set()
        for load in (each for each in self._sites if isinstance(each, Load)):
            place = None if load in taken else self._place(load)
            element = place and self._element(place)
            if element and load in element.loads and taken.isdisjoint(element.loads):
                taken.update(element.loads)
                yield element

    def _place(self, load: Load) -> _Place | None:
        """If the offset moves with one cursor, or with a choice that may be near one."""
        affine, offset = self._affine, self._affine[load.offset]
        moving = [
            x for x in offset.terms if any(affine.depth(y) >= affine.depth(self._loop) for y in x)
        ]
        if [len(each) for each in moving] != [1]:
            return None
        ((index,),), near = moving, self._cases.nearest(offset)
        cursor = next((x for x in self._loop.carried if (x,) in near.terms and x.width == 32), None)
        if cursor is None:
            return None
        shift = (near - replaced(offset, index, affine[cursor])).constant
        sources = makers(load.offset, self._loop, affine, [index])
        if shift is not None and all(isinstance(x, Op | Carried) for x in sources):
            return _Place(cursor, near, load, index, shift)
        return None

    def _element(self, place: _Place) -> _Element | None:
        def trace(at: Polynomial, count: int, known: dict[Node, bool]) -> _Source | None:
            self._choices = 0
            return self._trace(at, count, known, place)

        following = replaced(place.offset, place.cursor, self._affine[place.cursor.next])
        if (source := trace(following, len(self._sites), {})) is None:
            return None
        loads = {
            load: found
            for count, load in enumerate(self._sites)
            if isinstance(load, Load)
            if (found := trace(self._affine[load.offset], count, assuming(load.pred)))
        }
        is_stored = is_global(self._sites[0]) and any(isinstance(x, Store) for x in self._sites)
        gains = is_stored or not recurrences([self._loop]).keys().isdisjoint(loads)
        nodes = (x for x in walk(self._loop.body) if isinstance(x, Load) and x not in loads)
        is_seen = any(x.memory is place.load.memory or may_alias(x, place.load) for x in nodes)
        return (
            _Element(place, loads, source, [] if is_seen else self._overwritten())
            if gains
            else None
        )

    def _overwritten(self) -> list[Store]:
        def hides(later: Store, store: Store) -> bool:
            known = assuming(store.pred)
            x, y = (self._cases.settled(self._affine[k.offset], known) for k in (later, store))
            return x == y and bool(decided(known, later.pred))

        stores = [each for each in self._sites if isinstance(each, Store)]
        return [x for k, x in enumerate(stores) if any(hides(y, x) for y in stores[k + 1 :])]

    def _trace(
        self, at: Polynomial, count: int, known: dict[Node, bool], held: _Place
    ) -> _Source | None:
        """What is `at` an offset after the first `count` accesses, where `known` holds."""
        at = self._cases.settled(at, known)
        if select := self._cases.select_in(at):
            return self._either(select.args[0], at, count, known, held)
        if not count:
            return held.cursor if at == held.offset else None
        site = self._sites[count - 1]
        runs, offset = (
            decided(known, site.pred),
            self._cases.settled(self._affine[site.offset], known),
        )
        gap = (at - offset).constant
        if isinstance(site, Load):
            is_found = runs and gap == 0
            return site if is_found else self._trace(at, count - 1, known, held)
        if runs is False or gap:
            return self._trace(at, count - 1, known, held)
        if select := self._cases.select_in(offset):
            return self._either(select.args[0], at, count, known, held)
        if gap == 0:
            return site if runs else self._either(site.pred, at, count, known, held)
        older = self._trace(at, count - 1, known, held) if at == held.offset else None
        return older and _Choice(site.pred, site, older, site.offset)

    def _either(
        self,
        condition: Node,
        at: Polynomial,
        count: int,
        known: dict[Node, bool],
        held: _Place,
    ) -> _Source | None:
        self._choices += 1
        if self._choices > _MOST_CHOICES:
            return None
        x, y = (self._trace(at, count, known | assuming(condition, k), held) for k in (True, False))
        return x if x == y else x and y and _Choice(condition, x, y)


class _Follower(Rewriter):
    def __init__(self, elements: dict[Loop, list[_Element]], affine: Affine) -> None:
        super().__init__()
        self._elements, self._affine = elements, affine
        self._loads = {load: x for each in elements.values() for x in each for load in x.loads}
        self._dropped = {y for each in elements.values() for x in each for y in x.overwritten}
        self._registers: dict[_Element, Carried] = {}
        self._starts: dict[_Element, Node] = {}

    def iteration(self, loop: Loop, copy: Loop) -> None:
        b, elements = self.b, self._elements.get(loop, [])
        for each in elements:
            place, load = each.place, each.place.load
            b.span, given = load.span, {place.index: self.value(place.cursor.init)}
            start = b.add(first_value(self, load.offset, loop, self._affine, given), place.shift)
            first = b.append(replace(load, args=[copy.pred, start]), b.depth - 1)
            self._starts[each], self._registers[each] = start, b.carried(first, load.memory.name)
        super().iteration(loop, copy)
        for each in elements:
            b.span = each.place.load.span
            self._registers[each].next = self._built(each.following, each)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Load) and (element := self._loads.get(node)):
            return self._built(element.loads[node], element)
        return None if node in self._dropped else super().node(node)

    def _built(self, source: _Source, element: _Element) -> Node:
        b, cursor = self.b, element.place.cursor
        if not isinstance(source, _Choice):
            value = source.value if isinstance(source, Store) else source
            return self._registers[element] if source is cursor else self.value(value)
        condition = self.value(source.condition)
        if source.offset:
            moved = b.sub(self.value(cursor), self.value(cursor.init))
            at = b.add(self._starts[element], b.mul(moved, element.place.offset.terms[cursor,]))
            condition = b.and_(condition, b.eq(self.value(source.offset), at))
        x, y = (self._built(each, element) for each in (source.if_true, source.if_false))
        return b.select(condition, x, y)
