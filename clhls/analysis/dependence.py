"""Which effects must wait for which."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Carry, Overlap, may_alias
from clhls.analysis.predicates import contradict, literals
from clhls.analysis.retries import lock_free_swaps
from clhls.analysis.source_caches import cached_iterations
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    Access,
    ChannelAccess,
    Declare,
    Effect,
    Fence,
    Load,
    Loop,
    Node,
    Print,
    Store,
    walk,
)
from clhls.ir.objects import Dependence, Memory, Space


def dependences(body: list[Node], crowds: Sequence[list[Access]]) -> list[Dependence]:
    """Every dependence in a kernel whose effects have sites and whose loops have labels.

    The members of each of the `crowds` must share a site.
    """
    finder = _Finder(body, crowds)
    found = [dependence for a, b in finder.pairs(body) for dependence in finder.between(a, b)]
    return [*found, *(Dependence(crowd[0].site, crowd[0].site) for crowd in crowds)]


def scopes(body: list[Node]) -> dict[Memory, Loop]:
    """The memories that live for one iteration of a loop, each with that loop."""
    uses = Counter(node.memory for node in walk(body) if isinstance(node, Access))
    found = {}
    for loop in walk(body):
        if isinstance(loop, Loop):
            declared = [node.memory for node in loop.body if isinstance(node, Declare)]
            nodes = walk(loop.body) if declared else ()
            inside = Counter(node.memory for node in nodes if isinstance(node, Access))
            found.update({memory: loop for memory in declared if inside[memory] == uses[memory]})
    return found


class _Finder:
    def __init__(self, body: list[Node], crowds: Sequence[list[Access]]) -> None:
        self._affine = affine = Affine(body)
        self._crowded = {access for crowd in crowds for access in crowd}
        self._delegates = [next(x for x in each if isinstance(x, Store)) for each in crowds]
        """One store stands for each crowd, and is taken to touch all of its memory."""
        self._swaps = lock_free_swaps(body)
        self._cached = cache(lambda loop: cached_iterations(loop, affine))
        self._overlap = Overlap(affine)
        self._fences = [node for node in walk(body) if isinstance(node, Fence)]
        self._scopes = scopes(body)
        self._shifts: dict[Memory, Counter[tuple[Loop, ...]]] = defaultdict(Counter)
        """For the buffer of each delay line, how many stores each nest of loops has."""
        for node in walk(body):
            if isinstance(node, Store) and node.memory.reuse_distance is not None:
                self._shifts[node.memory][affine.nest(node)] += 1

    def pairs(self, body: list[Node]) -> Iterator[tuple[Effect, Effect]]:
        """The effects that may depend on each other, in some iterations, the earlier one first."""
        loads, writes = (AccessSet(self._affine, self._overlap) for _ in range(2))
        kinds: dict[object, list[Effect]] = defaultdict(list)
        order = self._affine.order
        for node in walk(body):
            if not isinstance(node, Access | ChannelAccess | Print):
                continue
            if node in self._crowded and node not in self._delegates:
                continue
            earlier: list[Effect] = [x for x in self._delegates if order[x] <= order[node]]
            if node in self._crowded:
                earlier += [*loads, *writes]
            elif isinstance(node, Access) and node.memory.reuse_distance is None:
                (loads if isinstance(node, Load) else writes).add(node)
                earlier += writes.meeting(node, 0)
                earlier += () if isinstance(node, Load) else loads.meeting(node, 0)
            else:
                kind = node.memory if isinstance(node, Access) else isinstance(node, Print)
                kinds[kind].append(node)
                earlier += kinds[kind]
            if self._fences and _is_fenced(node):
                kinds[Fence].append(node)
                earlier += kinds[Fence]
            for other in sorted(set(earlier), key=order.__getitem__):
                yield other, node

    def between(self, a: Effect, b: Effect) -> Iterator[Dependence]:
        """`a` is `b`, or comes before it in the program."""
        nests = zip(self._affine.nest(a), self._affine.nest(b), strict=False)
        shared = [x for x, y in nests if x is y]
        fences = self._fences if _is_fenced(a) and _is_fenced(b) else []
        if not (fences or _related(a, b)):
            return
        aliased = isinstance(a, Access) and isinstance(b, Access) and a.memory is not b.memory
        if a is not b and not self._exclusive(a, b, len(shared)):
            order = self._affine.order
            if any(order[a] < order[fence] < order[b] for fence in fences):
                yield Dependence(a.site, b.site)
            elif _related(a, b) and self._together(a, b):
                yield Dependence(a.site, b.site, aliased=aliased)
        for loop in shared:
            has_fence = any(loop in self._affine.nest(f) for f in fences)
            fenced = has_fence and not loop.hints.counts_work_items
            for source, sink in dict.fromkeys([(a, b), (b, a)]):
                if fenced:
                    yield Dependence(source.site, sink.site, loop.hints.label, 1)
                elif _related(a, b) and (carry := self._carried(source, sink, loop)):
                    label = loop.hints.label
                    yield Dependence(source.site, sink.site, label, carry.distance, aliased)

    def _exclusive(self, a: Effect, b: Effect, depth: int) -> bool:
        """Whether at most one of them runs in an iteration of the `depth` loops that they share."""
        if not self._crowded.isdisjoint((a, b)):
            return False
        outermost = [(*self._affine.nest(x), x)[depth] for x in (a, b)]
        return contradict(literals(*(effect.pred for effect in outermost)))

    def _together(self, a: Effect, b: Effect) -> bool:
        if not (isinstance(a, Access) and isinstance(b, Access)) or {a, b} & self._crowded:
            return True
        if a.memory.reuse_distance is None:
            return self._overlap.conflict(a, b)
        nest = self._affine.nest(a)
        if nest != self._affine.nest(b) or not self._reuse_trips(a.memory, nest):
            return True
        # A shift stores to the word that the shift before it loaded.
        return isinstance(a, Load) and self._shifts[a.memory][nest] > 1

    def _reuse_trips(self, line: Memory, nest: tuple[Loop, ...]) -> int:
        """The fewest iterations of the nest's innermost loop that a word stays in a delay line."""
        assert line.reuse_distance is not None
        shifts = self._shifts[line]
        if not shifts[nest] or any(other[: len(nest)] == nest != other for other in shifts):
            return 0
        return line.reuse_distance // shifts[nest]

    def _carried(self, source: Effect, sink: Effect, loop: Loop) -> Carry | None:
        if not (isinstance(source, Access) and isinstance(sink, Access)):
            # Calls on different channels need no order between iterations: one that blocks holds
            # back only what is younger. But each channel must see its calls in order.
            return Carry(1) if _stream(source) == _stream(sink) else None
        memory, nest = source.memory, self._affine.nest(source)
        if self._scopes.get(memory) in nest[nest.index(loop) :]:
            return None  # the iterations share only storage, which is the scheduler's concern
        if loop.hints.counts_work_items and not (source.atomic and sink.atomic):
            return None
        if loop.hints.counts_work_items and source is sink and source in self._swaps:
            return None  # work-items may then overtake each other, as they retry
        if memory.reuse_distance is not None:
            is_far = isinstance(source, Store) and loop is nest[-1]
            return Carry(max(self._reuse_trips(memory, nest), 1) if is_far else 1)
        carry = self._by_address(source, sink, loop)
        if source.atomic and sink.atomic and memory.space is not Space.GLOBAL:
            return carry  # the halves of an update, which no promise may part
        for promise in loop.hints.ivdep:
            if carry and (promise.memories is None or {memory, sink.memory} & {*promise.memories}):
                safe = promise.safelen
                carry = None if safe is None else Carry(max(safe, carry.distance or 1))
        return carry

    def _by_address(self, source: Access, sink: Access, loop: Loop) -> Carry | None:
        if source.memory is not sink.memory or {source, sink} & self._crowded:
            return Carry(None)
        carry = self._overlap.carried(source, sink, loop)
        is_aligned = source.size_bytes == sink.size_bytes <= sink.align_bytes
        is_update = source.offset is sink.offset and is_aligned and not sink.atomic
        may_be_cached = carry == Carry(None) and is_update and sink.memory.space is not Space.GLOBAL
        cached = may_be_cached and self._cached(loop).get(sink)
        return Carry(cached + 1) if cached else carry


def _is_fenced(effect: Effect) -> bool:
    """Whether a fence orders it."""
    return is_global(effect) or isinstance(effect, ChannelAccess)


def _stream(effect: Effect) -> object:
    """What a channel call or a `printf` acts on."""
    return (effect.channel, effect.index) if isinstance(effect, ChannelAccess) else Print


def _related(a: Effect, b: Effect) -> bool:
    """Whether their order can matter at all, fences aside."""
    if isinstance(a, Access) and isinstance(b, Access):
        if isinstance(a, Load) and isinstance(b, Load):
            return False
        return a.memory is b.memory or may_alias(a, b)
    return any(isinstance(a, kind) and isinstance(b, kind) for kind in (ChannelAccess, Print))
