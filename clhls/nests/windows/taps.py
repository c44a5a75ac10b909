"""Finds the loads that read what another reads at a neighbouring point.

Two addresses are compared as expressions in the loops' numbers, so `clamp(x + 1, 0, w - 1)` is
known to be `clamp(x, 0, w - 1)` a point further on, whatever `clamp` does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product

from clhls.ir.nodes import Const, Load, Loop, Node, Op, cone
from clhls.nests.band import Band

Shift = tuple[int, ...]
"""Iterations of each loop of the band."""

_REACH = {1: 64, 2: 8, 3: 4}
"""How far from a window's first tap the others are looked for, by the number of dimensions."""
MOST_DIMENSIONS = max(_REACH)


@dataclass(eq=False)
class Window:
    first: Load
    shifts: dict[Load, Shift] = field(default_factory=dict)
    """Each tap reads at a point what `first` would read at the point so much further on."""

    @property
    def lead(self) -> Shift:
        """The shift of the corner that is read last, whether or not a tap is there."""
        return tuple(map(max, zip(*self.shifts.values(), strict=True)))

    @property
    def ages(self) -> dict[Load, Shift]:
        """How long ago, in each loop, that corner was where the tap is."""
        lead = self.lead
        return {
            load: tuple(ahead - own for ahead, own in zip(lead, shift, strict=True))
            for load, shift in self.shifts.items()
        }

    @property
    def span(self) -> Shift:
        return tuple(map(max, zip(*self.ages.values(), strict=True)))


def find_windows(band: Band) -> list[Window]:
    alike: dict[object, list[Load]] = defaultdict(list)
    for node in band.nodes:
        if isinstance(node, Load) and band.nest.is_read_only(node.memory):
            alike[node.memory, node.width].append(node)
    forms = _Forms(band)
    found = [each for loads in alike.values() if len(loads) > 1 for each in _group(loads, forms)]
    return [window for window in found if any(window.span)]


def loads_left(band: Band, windows: list[Window]) -> int:
    """In each point, once each window has one."""
    loads = sum(isinstance(each, Load) for each in band.accesses)
    return loads - sum(len(each.shifts) - 1 for each in windows)


def _group(loads: list[Load], forms: _Forms) -> list[Window]:
    places: dict[Hashable, tuple[Window, Shift]] = {}
    windows = []
    for load in (each for each in loads if forms.is_regular(each.offset)):
        here = forms.of(load.offset, forms.shifts[0])
        if here not in places:
            windows.append(window := Window(load))
            for shift in forms.shifts:
                places.setdefault(forms.of(load.offset, shift), (window, shift))
        window, window.shifts[load] = places[here]
    return windows


class _Forms:
    """Gives one number to all the values that are the same function of the point."""

    def __init__(self, band: Band) -> None:
        self._nest, self._loops = band.nest, band.loops
        reach = _REACH[len(band.loops)]
        near = product(range(-reach, reach + 1), repeat=len(band.loops))
        self.shifts = sorted(near, key=lambda shift: sum(map(abs, shift)))
        self._numbers: dict[Hashable, int] = {}
        self._forms: dict[tuple[Node, Shift], int] = {}

    def is_regular(self, offset: Node) -> bool:
        """Whether it is arithmetic on counters of 32 bits, and on what is invariant."""
        inside = (node for node in cone([offset]) if not self._nest.is_invariant(node))
        return all(isinstance(node, Op) or self._is_counter(node) for node in inside)

    def _is_counter(self, node: Node) -> bool:
        return node.width == 32 and node not in self._nest.affine[node].symbols

    def of(self, node: Node, shift: Shift) -> int:
        """The node's value at the point that lies `shift` further on."""
        shift = shift[: len(self._nest.affine.nest(node))]
        if (node, shift) not in self._forms:
            is_sum = node.width == 32 and not isinstance(node, Const)
            form = self._number(self._sum(node, shift)) if is_sum else self._atom(node, shift)
            self._forms[node, shift] = form
        return self._forms[node, shift]

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _atom(self, node: Node, shift: Shift) -> int:
        if not isinstance(node, Op) or self._nest.is_invariant(node):
            return self._number(node)
        args = tuple(self.of(arg, shift) for arg in node.args)
        return self._number((node.code, node.width, node.attr, args))

    def _sum(self, node: Node, shift: Shift) -> Hashable:
        terms: dict[tuple[int, ...], int] = defaultdict(int)
        for monomial, coefficient in self._nest.affine[node].terms.items():
            factors = [self._factor(symbol, shift) for symbol in monomial]
            for chosen in product(*factors):
                scale = coefficient
                for _, each in chosen:
                    scale *= each
                terms[tuple(sorted(atom for atom, _ in chosen if atom is not None))] += scale
        return frozenset((key, c % (1 << 32)) for key, c in terms.items() if c % (1 << 32))

    def _factor(self, symbol: Node, shift: Shift) -> list[tuple[int | None, int]]:
        """As a sum of multiples of atoms, of which None is 1."""
        if isinstance(symbol, Loop):
            return [(self._number(symbol), 1), (None, shift[self._loops.index(symbol)])]
        return [(self._atom(symbol, shift), 1)]
