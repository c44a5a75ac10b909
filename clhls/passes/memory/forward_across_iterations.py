"""Carries in registers the places that a loop stores to and comes back to a few iterations later.

This is predictive commoning. In `a[i] = a[i - 1] + x` the load becomes a carried value. Where a
later iteration may store to a place again, as when a bubble sort swaps or a filter scatters, the
earlier store waits in a register too, so that each place is written once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import gcd

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import Place, ends_holding, is_boundary, is_plain, place_of
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Access, Carried, Load, Loop, Node, Op, Store, undef, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.first_iteration import first_value, makers

_OLDEST = 16
"""Each iteration of distance costs a register, and a load before the loop."""


@dataclass(eq=False)
class _Window:
    """The places that `newest` stored to in this iteration and the last few, by their age."""

    newest: Store
    stride_bytes: int
    """0 if only the run knows. The window is then one store, and loads of age 1 before it."""
    ages: dict[Access, int]
    delays_stores: bool = False
    values: list[Node] = field(default_factory=list)
    dirty: list[Node] = field(default_factory=list)
    """While an iteration is being copied: what each place holds, and if memory lacks that."""

    def oldest(self, kind: type[Access]) -> Access | None:
        members = (access for access in self.ages if isinstance(access, kind))
        return max(members, key=self.ages.__getitem__, default=None)

    def reach(self, kind: type[Access]) -> int:
        """The age of the oldest load or store; -1 if there is none."""
        return self.ages[oldest] if (oldest := self.oldest(kind)) else -1


def forward_across_iterations(kernel: Kernel) -> Kernel:
    """Gives the same kernel if no loop comes back to what it stored. Needs `forward_values`."""
    affine = Affine(kernel.body)
    overlap = Overlap(affine)
    windows = {
        loop: found
        for loop in walk(kernel.body)
        if isinstance(loop, Loop) and not loop.hints.counts_work_items
        if (found := _Finder(loop, affine, overlap).windows())
    }
    return _Slider(affine, windows).run(kernel) if windows else kernel


class _Finder:
    def __init__(self, loop: Loop, affine: Affine, overlap: Overlap) -> None:
        self._loop, self._affine, self._overlap = loop, affine, overlap
        self._places: dict[Place, list[Access]] = defaultdict(list)
        for node in loop.body:
            if isinstance(node, Access) and is_plain(node) and node.memory.reuse_distance is None:
                self._places[place_of(node, affine[node.offset])].append(node)

    def windows(self) -> list[_Window]:
        if not (candidates := list(self._candidates())):
            return []
        nodes = list(walk([self._loop]))
        accesses = (node for node in nodes if isinstance(node, Access))
        everything = AccessSet(self._affine, self._overlap, accesses)
        boundaries = [node for node in nodes if is_boundary(node)]
        found = []
        for window in candidates:
            meeting = self._meeting(window, everything)
            if all(isinstance(other, Load) for other in meeting):
                memory = window.newest.memory
                ending = [node for node in boundaries if ends_holding(node, memory)]
                window.delays_stores = not ending and self._may_delay(window, meeting)
                stays_valid = all(isinstance(node, Loop) for node in ending)
                if stays_valid and (window.delays_stores or window.reach(Load) > 0):
                    found.append(window)
        return found

    def _candidates(self) -> Iterator[_Window]:
        affine = self._affine
        for (memory, offset, size), here in self._places.items():
            store = next((each for each in here if isinstance(each, Store)), None)
            stride = affine.stride(offset, self._loop) if store else None
            if store is None or stride is None:
                continue
            if abs(stride.constant or 0) >= size:
                steps = range(-_OLDEST, _OLDEST + 1)
                near = {k: self._places.get((memory, offset - stride * k, size), []) for k in steps}
                if any(isinstance(each, Store) for k in steps if k < 0 for each in near[k]):
                    continue
                ages = {each: k for k in steps if k >= 0 for each in near[k]}
                window = _Window(store, stride.offset, ages)
            else:  # the stores may overlap each other, so only the latest is sure to stand
                behind = self._places.get((memory, offset - stride, size), [])
                loads = [each for each in behind if affine.order[each] < affine.order[store]]
                if not all(isinstance(each, Load) for each in loads):
                    continue
                if stride.terms and store.pred is not TRUE:
                    continue
                window = _Window(store, 0, {store: 0} | dict.fromkeys(loads, 1))
            offsets = [makers(each.offset, self._loop, affine) for each in window.ages]
            is_foreseen = all(isinstance(n, Op | Carried) for each in offsets for n in each)
            if any(window.ages.values()) and is_foreseen:
                yield window

    def _meeting(self, window: _Window, everything: AccessSet) -> list[Access]:
        """The other accesses of the loop that may touch one of the window's places."""
        depth = self._affine.depth(self._loop) - 1
        found = {other: None for each in window.ages for other in everything.meeting(each, depth)}
        return [other for other in found if other not in window.ages]

    def _may_delay(self, window: _Window, loads: list[Access]) -> bool:
        """Whether there are stores of several ages, and no other load needs them in time."""

        def needs(load: Access, store: Access) -> bool:
            if load.memory is not store.memory or self._overlap.together(store, load):
                return True
            carry = self._overlap.carried(store, load, self._loop)
            return carry is not None and (carry.distance or 0) <= _OLDEST

        stores = [each for each in window.ages if isinstance(each, Store)]
        return window.reach(Store) > 0 and not any(needs(x, y) for x in loads for y in stores)


class _Slider(Rewriter):
    def __init__(self, affine: Affine, windows: dict[Loop, list[_Window]]) -> None:
        super().__init__()
        self._affine, self._windows = affine, windows
        self._window_of: dict[Node, _Window] = {
            access: window for each in windows.values() for window in each for access in window.ages
        }
        self._copies: dict[Loop, Loop] = {}

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self._copies[loop] = copy
        opened = [(window, self._open(window, loop)) for window in self._windows.get(loop, ())]
        super().iteration(loop, copy)
        for window, (values, dirty) in opened:
            for carried, younger in zip(values, window.values, strict=False):
                carried.next = younger
            for carried, younger in zip(dirty, window.dirty, strict=False):
                carried.next = younger
            if window.delays_stores:
                age = window.reach(Store)
                offset = self.value(window.newest.offset)
                self._write(window, age, window.dirty[age], offset, window.values[age])

    def _open(self, window: _Window, loop: Loop) -> tuple[list[Carried], list[Carried]]:
        """The carried values and dirty bits, from age 1 on."""
        b, name = self.b, window.newest.memory.name
        unknown = undef(window.newest.value.width)
        b.span = window.newest.span
        inits: list[Node] = [unknown] * max(window.ages.values())
        if load := window.oldest(Load):
            first, reach = first_value(self, load.offset, loop, self._affine), window.ages[load]
            for age in range(1, reach + 1):
                args = [self.value(loop.pred), b.add(first, (reach - age) * window.stride_bytes)]
                inits[age - 1] = b.append(_moved(load, window, args), b.depth - 1)
        values = [b.carried(init, name) for init in inits]
        waiting = window.reach(Store) if window.delays_stores else 0
        dirty = [b.carried(FALSE, f"{name} stored") for _ in range(waiting)]
        window.values, window.dirty = [unknown, *values], [FALSE, *dirty]
        return values, dirty

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access) or (window := self._window_of.get(node)) is None:
            return super().node(node)
        b, age = self.b, window.ages[node]
        if age == 0 and window.values[0] is undef(8 * node.size_bytes):
            window.values[0] = self._unstored(window, node)
        if not isinstance(node, Store):
            return window.values[age]
        pred, _, value, _ = self.args(node)
        window.values[age] = b.select(pred, value, window.values[age])
        if not window.delays_stores:
            return super().node(node)
        window.dirty[age] = b.or_(window.dirty[age], pred)
        return None

    def _unstored(self, window: _Window, first: Access) -> Node:
        """What the newest place holds before this iteration's `first` access to it."""
        load = window.oldest(Load)
        if load is None or (isinstance(first, Store) and first.pred is TRUE):
            return window.values[0]
        if not window.stride_bytes:
            return window.values[1]
        like = first if isinstance(first, Load) else load
        return self.b.append(_moved(like, window, [TRUE, self.value(first.offset)]))

    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        b, copy = self.b, self._copies.get(loop)
        for window in (each for each in self._windows.get(loop, ()) if each.delays_stores and copy):
            assert copy is not None
            b.span, offset = window.newest.span, window.newest.offset
            if copy.repeats:  # as arithmetic, which the dependence tests can follow
                moved = b.mul(b.resize(copy.repeats, 32), window.stride_bytes)
                last = b.add(first_value(self, offset, loop, self._affine), moved)
            else:
                last = b.result(copy, self.value(offset), undef(32))
            for age, value in enumerate(window.values[: window.reach(Store)]):
                dirty = b.result(copy, window.dirty[age], FALSE)
                self._write(window, age, dirty, last, b.result(copy, value, undef(value.width)))

    def _write(self, window: _Window, age: int, pred: Node, newest: Node, value: Node) -> None:
        args = [pred, self.b.sub(newest, age * window.stride_bytes), value, TRUE]
        self.b.append(_moved(window.newest, window, args))


def _moved(access: Access, window: _Window, args: list[Node]) -> Access:
    """The like of the access, at another of the window's places."""
    return replace(access, args=args, align_bytes=gcd(access.align_bytes, window.stride_bytes))
