"""Moves what an outer loop does to an inner loop's state into iterations of the inner loop.

In `for (...) { for (...) out[at++] = x; out[at++] = END; }`, each invocation needs the `at` that
the outer loop makes from the last one's, so the pipeline would drain between them. With one more
iteration for that update, the outer loop only hands the value back, and it can be persistent. The
store comes too, and shares the unit of the inner one. Needs `record_dependences`, and mends them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from clhls.analysis.counted import constant_step
from clhls.analysis.places import is_plain
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Access,
    Carried,
    Effect,
    Loop,
    Node,
    Op,
    Result,
    Store,
    undef,
    walk,
)
from clhls.ir.objects import Dependence, LoopHints
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.loops.recurrence_cycles import Cycles, is_integer_logic
from clhls.passes.loops.shorten_recurrences import shortened
from clhls.passes.scalar.dead_code import dead_code
from clhls.target import Target


@dataclass
class _Step:
    """What the outer loop does on one side of the inner one."""

    ops: list[Node] = field(default_factory=list)
    stores: dict[Store, Store] = field(default_factory=dict)
    """For a store of the inner loop, the one of the outer loop that joins it."""
    is_needed: bool = False


@dataclass
class _Nest:
    outer: Loop
    inner: Loop
    state: dict[Carried, Carried]
    """For each value of the inner loop, the outer one that it starts from and goes back into."""
    before: _Step = field(default_factory=_Step)
    after: _Step = field(default_factory=_Step)

    @property
    def joined(self) -> dict[Store, Store]:
        steps = self.before, self.after
        return {outer: inner for step in steps for inner, outer in step.stores.items()}


def sink_updates(kernel: Kernel, target: Target) -> Kernel:
    """Only where the inner loop's interval stays the same."""
    if not (nests := list(_nests(kernel))):
        return kernel
    old, new = (shortened(each, target)[1] for each in (kernel, _sunk(kernel, nests)))

    def keeps_rate(label: int) -> bool:
        return new.get(label, Cycles()).persistent <= old.get(label, Cycles()).plain

    nests = [each for each in nests if keeps_rate(each.inner.hints.label)]
    return _sunk(kernel, nests) if nests else kernel


def _nests(kernel: Kernel) -> Iterator[_Nest]:
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop) and _is_free(node.hints)]
    pairs = [(x, y) for x in loops for y in x.body if isinstance(y, Loop)]
    leaders = recurrences(kernel.body) if pairs else {}
    for outer, inner in pairs:
        is_simple = inner.repeats and not any(isinstance(node, Loop) for node in inner.body)
        if is_simple and _is_free(inner.hints):
            nest = _find(outer, inner, leaders)
            if nest and _join_stores(nest, kernel.dependences) and _fill_steps(nest):
                yield nest


def _is_free(hints: LoopHints) -> bool:
    asked = hints.ivdep, hints.max_concurrency, hints.max_interleaving
    return hints.origin == "source" and not any(asked)


def _find(outer: Loop, inner: Loop, leaders: dict[Node, Node]) -> _Nest | None:
    """If the recurrence through the inner loop has only its state, and integer logic, on it."""
    leader = leaders.get(inner, inner)
    cycle = {x for x in [*outer.carried, *outer.body] if leaders.get(x, x) is leader}
    state = {}
    for carried in (each for each in inner.carried if each.init in cycle):
        sources = [x for x in _operands([carried.init], cycle) if isinstance(x, Carried)]
        group = (x for x in inner.body if x in leaders and leaders[x] is leaders.get(carried))
        if len(sources) != 1 or not is_integer_logic(group):
            return None
        state[carried] = sources[0]
    is_paired = sorted(map(id, state.values())) == sorted(
        map(id, cycle.intersection(outer.carried))
    )
    is_logic = is_integer_logic(cycle - {inner})
    return _Nest(outer, inner, state) if is_paired and is_logic else None


def _operands(values: Iterable[Node], within: set[Node]) -> set[Node]:
    """The values, and all that operations `within` the set compute them from."""
    found, pending = set(), list(values)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.args if isinstance(node, Op) and node in within else ()
    return found & within


def _join_stores(nest: _Nest, dependences: Iterable[Dependence]) -> bool:
    """False if global memory would have the pipeline drain anyway."""
    body, label = nest.outer.body, nest.outer.hints.label
    effects = {x.site: x for x in walk(body) if isinstance(x, Effect)}
    inside = (x for x in dependences if x.source != x.sink and {x.source, x.sink} <= effects.keys())
    ties = [(effects[each.source], effects[each.sink], each) for each in inside]
    own = set(nest.inner.body)
    for source, sink, dependence in ties:
        is_tied = dependence.loop == label and not dependence.aliased and is_global(source)
        if is_tied and source in own:
            if not (isinstance(source, Store) and isinstance(sink, Store) and sink in body):
                return False
            step = nest.before if body.index(sink) < body.index(nest.inner) else nest.after
            if step.stores.setdefault(source, sink) is not sink or not _are_alike(source, sink):
                return False
    joined = nest.joined
    for source, sink, dependence in ties:
        for store, other in (source, sink), (sink, source):
            if isinstance(store, Store) and store in joined and not _shares(store, other):
                low, high = sorted((body.index(store), body.index(nest.inner)))
                if not dependence.aliased or (other in walk(body[low:high]) and other not in own):
                    return False
    memories = {store.memory for store in joined}
    users = {x for x in walk(body) if isinstance(x, Access) and x.memory in memories}
    return users == {*joined, *joined.values()} and len(memories) == len({*joined.values()})


def _shares(store: Store, other: Effect) -> bool:
    return isinstance(other, Access) and other.memory is store.memory


def _are_alike(a: Store, b: Store) -> bool:
    return is_plain(a) and is_plain(b) and (a.memory, a.size_bytes) == (b.memory, b.size_bytes)


def _fill_steps(nest: _Nest) -> bool:
    """False unless the steps are all that ties the inner loop to the state, and one is needed."""
    outer, inner, state = nest.outer, nest.inner, set(nest.state.values())
    place = outer.body.index(inner)
    early: set[Node] = set(state)
    for node in walk(outer.body[:place]):
        early.update([node] * (not early.isdisjoint(node.args)))
    late = {*inner.results, *walk(outer.body[place + 1 :])}
    others = (x for x in inner.carried if x not in nest.state)
    reads = [inner, *inner.body, *others, *(x for x in inner.results if not _owner(inner, x))]
    if any(arg in early for node in reads for arg in node.args):
        return False
    for step, values, within, sources in (
        (nest.before, [each.init for each in nest.state], early, state),
        (nest.after, [each.next for each in state], early | late, set(inner.results)),
    ):
        needed = _operands([*values, *(x for s in step.stores.values() for x in s.args)], within)
        step.ops = [node for node in outer.body if node in needed and isinstance(node, Op)]
        if needed.difference(step.ops, sources):
            return False
    nest.before.is_needed = bool(nest.before.ops or nest.before.stores)
    returned = (_owner(inner, held.next) is carried for carried, held in nest.state.items())
    nest.after.is_needed = bool(nest.after.stores) or not all(returned)
    return nest.before.is_needed or nest.after.is_needed


def _owner(loop: Loop, result: Node) -> Carried | None:
    """The carried value that the result is, whether or not the loop runs."""
    if not (isinstance(result, Result) and result in loop.results):
        return None
    owners = (each for each in loop.carried if each.next is result.value)
    return next((x for x in owners if loop.pred is TRUE or x.init is result.skipped), None)


def _sunk(kernel: Kernel, nests: list[_Nest]) -> Kernel:
    sites = {old.site: new.site for nest in nests for old, new in nest.joined.items()}
    homes = {x.site: nest for nest in nests for x in nest.inner.body if isinstance(x, Effect)}
    dependences = []
    for each in kernel.dependences:
        source, sink = sites.get(each.source, each.source), sites.get(each.sink, each.sink)
        is_together = source in homes and homes[source] is homes.get(sink)
        if is_together and each.loop is None and (source, sink) != (each.source, each.sink):
            label = homes[source].inner.hints.label
            dependences.append(Dependence(source, sink, label, aliased=each.aliased))
        else:
            dependences.append(replace(each, source=source, sink=sink))
    kernel = replace(kernel, dependences=tuple(dict.fromkeys(dependences)))
    return dead_code(_Sinker(nests).run(kernel))


class _Sinker(IterationCopier):
    """The outer loop keeps its own state and updates, for whatever else it has that uses them."""

    def __init__(self, nests: list[_Nest]) -> None:
        super().__init__()
        self._nests = {nest.inner: nest for nest in nests}
        self._joined = {store for nest in nests for store in nest.joined}
        self._joining: dict[Node, list[tuple[Node, Store, list[Node]]]] = {}
        """For a store of an inner loop, each that joins it: when it runs, itself, its operands."""

    def node(self, node: Node) -> Node | None:
        if node in self._joined:
            return None
        if not (isinstance(node, Store) and node in self._joining):
            return super().node(node)
        b, (pred, *rest), align = self.b, self.args(node), node.align_bytes
        args = [b.and_(self.guard, pred), *rest]
        for runs, store, others in self._joining[node]:
            args = [b.select(runs, x, y) for x, y in zip(others, args, strict=True)]
            align = min(align, store.align_bytes)
        with self.guarded(TRUE):
            return self.copy(replace(node, align_bytes=align), args)

    def loop(self, loop: Loop) -> None:
        if (nest := self._nests.get(loop)) is None:
            super().loop(loop)
            return
        b = self.b
        assert loop.repeats
        handed = {x: b.carried(self.value(held.init), held.name) for x, held in nest.state.items()}
        steps = nest.before.is_needed + nest.after.is_needed
        trips = b.add(b.resize(self.value(loop.repeats), loop.repeats.width + 1), 1)
        repeats = b.add(b.select(self.value(loop.pred), trips, 0), steps - 1)
        with b.loop(TRUE, loop.hints, repeats) as copy:
            values = self._iteration(nest, handed, repeats)
        for result, value in zip(loop.results, values, strict=True):
            self.bind(result, b.result(copy, value, undef(result.width)))
        for old, held in handed.items():
            carried = self.new[old]
            assert isinstance(carried, Carried)
            held.next = b.result(copy, carried.next, undef(old.width), old.name)

    def _iteration(self, nest: _Nest, handed: dict[Carried, Carried], repeats: Node) -> list[Node]:
        """Gives the values of the loop's results."""
        b, loop = self.b, nest.inner
        first, last = self._ends(nest, repeats)
        news = {}
        for old in loop.carried:
            init = handed.get(old) or self.value(old.init)
            step = nest.before.is_needed and old not in handed and constant_step(old)
            self.new[old] = news[old] = b.carried(b.sub(init, step or 0), old.name)
        ended: dict[Node, Carried] = {
            x: news[owner] if (owner := _owner(loop, x)) else b.carried(self.value(x.skipped))
            for x in loop.results
        }
        before = self._step(nest.before, first, {held: news[x] for x, held in nest.state.items()})
        after = self._step(nest.after, last, ended)
        with self.guarded(b.not_(b.or_(first, last))):
            self.body(loop.body)
        b.span = loop.span
        for old, new in news.items():
            new.next = self.value(old.next)
            if old in handed:
                new.next = b.select(first, before.value(old.init), new.next)
                if nest.after.is_needed:
                    new.next = b.select(last, after.value(nest.state[old].next), new.next)
            elif not constant_step(old):
                new.next = b.select(first, new, new.next)
        for result in (each for each in loop.results if not _owner(loop, each)):
            ended[result].next = b.select(first, ended[result], self.value(result.value))
        return [x if nest.after.is_needed else x.next for x in ended.values()]

    def _ends(self, nest: _Nest, repeats: Node) -> tuple[Node, Node]:
        """The bits that mark the iterations of the two steps."""
        b = self.b
        first, left = b.carried(TRUE, "first"), b.carried(repeats, "trips left")
        first.next, left.next = FALSE, b.sub(left, 1)
        return (
            first if nest.before.is_needed else FALSE,
            b.eq(left, 0) if nest.after.is_needed else FALSE,
        )

    def _step(self, step: _Step, runs: Node, inputs: dict[Node, Carried]) -> Rewriter:
        copier = Rewriter(self.b)
        copier.new = {**self.new, **inputs}
        copier.body(step.ops)
        for inner, outer in step.stores.items():
            self._joining.setdefault(inner, []).append((runs, outer, copier.args(outer)))
        return copier
