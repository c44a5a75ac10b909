"""Merges neighbouring accesses to global memory into one wide access."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import gcd

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.ordering import ordered
from clhls.analysis.overlap import Overlap
from clhls.analysis.predicates import common_literals, conjunction, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Access,
    Apart,
    ChannelAccess,
    Effect,
    Fence,
    Load,
    Node,
    Store,
    const,
    walk,
)
from clhls.ir.objects import BUFFER_ALIGN_BYTES, Space
from clhls.ir.rewriter import Rewriter

_WIDEST_BYTES = 128
_WIDEST_GAP_BYTES = 16


def coalesce(kernel: Kernel) -> Kernel:
    """Loads merge at the first of them, and stores at the last, under a mask."""
    return _Coalescer(Affine(kernel.body)).run(kernel)


@dataclass
class _Group:
    """Accesses whose offsets differ by constants, and that nothing in between keeps apart."""

    crossed: AccessSet
    """For loads: the writes that a new member would overtake on its way up to the first. For
    stores: the members, which move down past whatever comes next."""
    members: list[Access] = field(default_factory=list)

    @property
    def loads(self) -> bool:
        return isinstance(self.members[0], Load)


def _is_held_by(group: _Group, effect: Effect) -> bool:
    """Whether other kernels could tell if a load moved up past the effect, or a store down."""
    member = group.members[0]
    return ordered(effect, member) if group.loads else ordered(member, effect)


def _hindrance(group: _Group, access: Access) -> Apart:
    is_own = group.members[0].memory in (group.crossed.memories if group.loads else [access.memory])
    return "order" if is_own else "overlap"


class _Coalescer(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)
        self._runs: dict[Node, list[Access]] = {}
        """For each access that merges, those that it merges with, in program order."""
        self._apart: dict[Node, Apart] = {}
        self._hindrances: dict[object, Apart] = {}
        """By key: what ended a group."""

    def body(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        for group in self._groups(nodes):
            runs = list(self._split(group))
            for run in runs:
                self._runs.update(dict.fromkeys(run, run) if len(run) > 1 else {})
            for lower, upper in pairwise(runs):
                end = max(self._start(access) + access.size_bytes for access in lower)
                is_far = min(map(self._start, upper)) - end > _WIDEST_GAP_BYTES
                self._keep_apart([*lower, *upper], "gap" if is_far else "width")
        self._note_the_rest(nodes)
        super().body(nodes)

    def _keep_apart(self, accesses: Iterable[Access], reason: Apart) -> None:
        for access in accesses:
            self._apart.setdefault(access, reason)

    def _note_the_rest(self, nodes: list[Node]) -> None:
        """Gives a reason to each access that has none yet, and forgets those of the lone ones."""
        kinds: dict[object, list[Access]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, Load | Store) and node.memory.space is Space.GLOBAL:
                kinds[type(node), node.memory].append(node)
        for accesses in kinds.values():
            keys = Counter(map(self._key, accesses))
            for access in accesses:
                run = self._runs.get(access, [access])
                if len(run) == len(accesses):
                    self._apart.pop(access, None)
                elif keys[self._key(access)] == len(run):
                    self._apart[access] = "address"
                elif access.volatile:
                    self._apart.setdefault(access, "volatile")
                else:
                    self._apart.setdefault(access, self._hindrances.get(self._key(access), "order"))

    def node(self, node: Node) -> Node | None:
        run = self._runs.get(node)
        if run is None:
            if isinstance(node, Access) and node in self._apart:
                node = replace(node, apart=self._apart[node])
            return super().node(node)
        if isinstance(node, Load) and node is run[0]:
            self._load(run)
        elif isinstance(node, Store) and node is run[-1]:
            self._store([store for store in run if isinstance(store, Store)])
        return None

    def _start(self, access: Access) -> int:
        return self._affine[access.offset].offset

    def _groups(self, nodes: list[Node]) -> Iterator[list[Access]]:
        groups: dict[object, _Group] = {}
        for node in nodes:
            for inner in walk([node]):
                if isinstance(inner, Fence):
                    yield from (group.members for group in groups.values())
                    groups.clear()
                elif isinstance(inner, ChannelAccess):
                    for k in [k for k, group in groups.items() if _is_held_by(group, inner)]:
                        yield groups.pop(k).members
                elif isinstance(inner, Access) and inner.memory.space is Space.GLOBAL:
                    key = self._key(inner) if inner is node else None
                    ended = [k for k, group in groups.items() if self._ends(group, inner, k == key)]
                    for k in ended:
                        self._hindrances[k] = _hindrance(groups[k], inner)
                        yield groups.pop(k).members
                    self._note(groups, inner, key)
        yield from (group.members for group in groups.values())

    def _note(self, groups: dict[object, _Group], access: Access, key: object) -> None:
        """Adds the access to the group of its key, if it has one."""
        arriving = [access]
        if key is not None:
            own = groups.setdefault(key, _Group(AccessSet(self._affine, self._overlap)))
            arriving = own.members  # earlier stores move down to here
            arriving.append(access)
        if isinstance(access, Load):
            return
        if key is not None:
            groups[key].crossed.add(access)
        for group in (each for each in groups.values() if each.loads):
            for each in reversed(arriving):
                if each in group.crossed:  # and so are all before it
                    break
                group.crossed.add(each)

    def _key(self, access: Access) -> object:
        if not isinstance(access, Load | Store):
            return None
        if isinstance(access, Store) and access.mask is not TRUE:
            return None
        base = self._affine[access.offset] - self._start(access)
        return type(access), access.memory, base, access.lsu, access.volatile, access.handover

    def _ends(self, group: _Group, access: Access, is_alike: bool) -> bool:
        """Whether the access is a load that cannot move up, or stops stores from moving down."""
        if is_alike and access.volatile:
            # One wide access goes to memory from its lowest byte up, and to each byte once.
            last = group.members[-1]
            if self._start(access) < self._start(last) + last.size_bytes:
                return True
        elif _is_held_by(group, access):
            return True
        return is_alike == group.loads and any(group.crossed.meeting(access))

    def _split(self, group: list[Access]) -> Iterator[list[Access]]:
        """Runs of close accesses. Those that overlap are never parted."""
        runs: list[list[Access]] = []
        low = high = 0
        for access in sorted(group, key=self._start):
            start = self._start(access)
            end = start + access.size_bytes
            is_far = start - high > _WIDEST_GAP_BYTES or end - low > _WIDEST_BYTES
            if not runs or (is_far and start >= high):
                runs.append([])
                low = high = start
            runs[-1].append(access)
            high = max(high, end)
        return (sorted(run, key=self._affine.order.__getitem__) for run in runs)

    def _cover(self, run: list[Access], at: Access) -> tuple[int, int, Node, int]:
        """The run's lowest constant, its size, its offset as seen from `at`, and its alignment."""
        low = min(map(self._start, run))
        size = max(self._start(access) + access.size_bytes for access in run) - low
        offset = self.b.add(self.value(at.offset), low - self._start(at))
        return low, size, offset, self._alignment(run, low)

    def _alignment(self, run: list[Access], low: int) -> int:
        """An access promises its alignment only when it happens, and any one of them may."""
        promises: dict[frozenset[object], int] = {}
        for each in run:
            when = frozenset[object](literals(each.pred))
            align = gcd(each.align_bytes, self._start(each) - low, BUFFER_ALIGN_BYTES)
            promises[when] = max(promises.get(when, 1), align)
        return min(max(n for when, n in promises.items() if when <= case) for case in promises)

    def _load(self, run: list[Access]) -> None:
        first = run[0]
        low, size, offset, align = self._cover(run, first)
        common = common_literals(load.pred for load in run)
        pred = conjunction(self.b, [(self.value(node), value) for node, value in common])
        wide = replace(first, args=[pred, offset], width=8 * size, align_bytes=align)
        self._append(wide, run)
        for load in run:
            self.bind(load, self.b.slice(wide, 8 * (self._start(load) - low), load.width))

    def _store(self, run: list[Store]) -> None:
        b, last = self.b, run[-1]
        low, size, offset, align = self._cover(list(run), last)
        lane = gcd(*(self._start(store) - low for store in run), *(s.size_bytes for s in run))
        values: list[Node] = [const(8 * lane, 0)] * (size // lane)
        masks: list[Node] = [FALSE] * len(values)
        for store in run:
            pred, _, value, _ = self.args(store)
            for k in range(store.size_bytes // lane):
                at = (self._start(store) - low) // lane + k
                part = b.slice(value, 8 * lane * k, 8 * lane)
                values[at] = part if masks[at] is FALSE else b.select(pred, part, values[at])
                masks[at] = b.or_(masks[at], pred)
        if all(mask is masks[0] for mask in masks):
            args = [masks[0], offset, b.concat(*values), TRUE]
        else:
            args = [TRUE, offset, b.concat(*values), b.concat(*masks)]
        self._append(replace(last, args=args, align_bytes=align), list(run))

    def _append(self, wide: Access, run: list[Access]) -> None:
        wide.merged, wide.apart = tuple(each.span for each in run), self._apart.get(run[0])
        self.b.append(wide)
