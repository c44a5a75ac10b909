"""Holds a place in a register while a loop runs, if the loop stores to it and never moves off it.

This is scalar replacement: `for (...) out[i] += x` loads once before the loop and stores once
after it. The store happens only if the source would have stored. The load may run when the
source's would not, but the checks stay where they were, so it cannot fault.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import Place, ends_holding, is_boundary, is_plain, place_of
from clhls.analysis.predicates import Literal, conjunction, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Access, Load, Loop, Node, Store, undef, walk
from clhls.ir.rewriter import Rewriter


@dataclass(eq=False)
class _Register:
    owner: Loop
    """The outermost loop that it lasts through."""
    load: Load | None
    store: Store
    needed_if: list[Literal]
    """What holds before the loop, if any of its loads is to run."""


def keep_in_registers(kernel: Kernel) -> Kernel:
    """Gives the same kernel if there is no such place."""
    affine = Affine(kernel.body)
    overlap = Overlap(affine)
    registers: dict[Node, _Register] = {}
    for loop in (node for node in walk(kernel.body) if isinstance(node, Loop)):
        nodes = [node for node in walk([loop]) if node not in registers]
        for accesses in _invariant_places(loop, nodes, affine, overlap):
            loads = [each for each in accesses if isinstance(each, Load)]
            store = next(each for each in accesses if isinstance(each, Store))
            register = _Register(loop, next(iter(loads), None), store, _guard(loads, loop, affine))
            registers.update(dict.fromkeys(accesses, register))
    return _Keeper(registers).run(kernel) if registers else kernel


def _guard(loads: list[Load], loop: Loop, affine: Affine) -> list[Literal]:
    """The conditions that all the loads have, and that are known before the loop."""
    outside = affine.depth(loop) - 1
    each = [literals(x.pred, *(y.pred for y in affine.nest(x)[outside:])) for x in loads]
    common = (x for x in (each[0] if each else ()) if all(x in other for other in each))
    return [literal for literal in common if affine.depth(literal[0]) <= outside]


def _invariant_places(
    loop: Loop, nodes: list[Node], affine: Affine, overlap: Overlap
) -> Iterator[list[Access]]:
    """The accesses to each place that the loop stores to, and reaches in no other way."""
    if any(isinstance(n, Loop) and n.hints.counts_work_items for n in nodes):
        return  # a register would put work-items in an order that they do not have
    accesses = [node for node in nodes if isinstance(node, Access)]
    places: dict[Place, list[Access]] = defaultdict(list)
    for access in accesses:
        is_invariant = loop not in affine.nest(access.offset)
        if is_invariant and is_plain(access) and access.memory.reuse_distance is None:
            places[place_of(access, affine[access.offset])].append(access)
    stored = [own for own in places.values() if any(isinstance(each, Store) for each in own)]
    if not stored:
        return
    boundaries = [node for node in nodes if is_boundary(node)]
    everything = AccessSet(affine, overlap, accesses)
    for own in stored:
        members, memory = set(own), own[0].memory
        is_alone = all(x in members for x in everything.meeting(own[0], affine.depth(loop) - 1))
        if is_alone and not any(ends_holding(node, memory) for node in boundaries):
            yield own


@dataclass(frozen=True)
class _State:
    value: Node
    dirty: Node
    """Whether the innermost open loop that stores to the place has done so yet."""


class _Keeper(Rewriter):
    def __init__(self, registers: dict[Node, _Register]) -> None:
        super().__init__()
        self._registers = registers
        self._states: dict[_Register, _State] = {}
        self._copies: dict[Loop, Loop] = {}

    def node(self, node: Node) -> Node | None:
        if (register := self._registers.get(node)) is None:
            return super().node(node)
        state = self._states[register]
        if not isinstance(node, Store):
            return state.value
        pred, _, value, _ = self.args(node)
        value = self.b.select(pred, value, state.value)
        self._states[register] = _State(value, self.b.or_(state.dirty, pred))
        return None

    def _stored_in(self, loop: Loop) -> list[_Register]:
        """The registers that last through the loop, and that it changes."""
        inside = dict.fromkeys(walk(loop.body))
        found = (self._registers.get(node) for node in inside if isinstance(node, Store))
        return [each for each in dict.fromkeys(found) if each and each.owner not in inside]

    def loop(self, loop: Loop) -> None:
        b, pred = self.b, self.value(loop.pred)
        registers = self._stored_in(loop) if pred is not FALSE else []
        for register in (each for each in registers if each.owner is loop):
            self._states[register] = _State(self._first_value(register), FALSE)
        before = [self._states[register] for register in registers]
        super().loop(loop)
        for register, earlier in zip(registers, before, strict=True):
            b.span, name = register.store.span, register.store.memory.name
            last, copy = self._states[register], self._copies[loop]
            dirty = b.result(copy, last.dirty, FALSE)
            unknown = undef(last.value.width)
            if register.owner is loop:
                value = b.result(copy, last.value, unknown, name)
                self.copy(register.store, [dirty, self.value(register.store.offset), value, TRUE])
            elif register.load:
                value = b.result(copy, last.value, earlier.value, name)
            else:  # so that the loop need not wait for its last invocation's value
                value = b.select(dirty, b.result(copy, last.value, unknown, name), earlier.value)
            self._states[register] = _State(value, b.or_(earlier.dirty, dirty))

    def _first_value(self, register: _Register) -> Node:
        if (load := register.load) is None:
            return undef(register.store.value.width)
        pred = conjunction(self.b, [(self.value(bit), truth) for bit, truth in register.needed_if])
        return self.b.append(replace(load, args=[pred, self.value(load.offset)]))

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self._copies[loop] = copy
        carried = {}
        for register in self._stored_in(loop):
            self.b.span, name = register.store.span, register.store.memory.name
            value = self._states[register].value
            init = value if register.load else undef(value.width)
            carried[register] = self.b.carried(init, name), self.b.carried(FALSE, f"{name} stored")
            self._states[register] = _State(*carried[register])
        super().iteration(loop, copy)
        for register, (kept, dirty) in carried.items():
            kept.next, dirty.next = self._states[register].value, self._states[register].dirty
