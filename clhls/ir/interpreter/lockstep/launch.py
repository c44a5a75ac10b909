"""Runs a launch in batches of whole work-groups, each batch in lockstep."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from itertools import combinations
from math import prod

import numpy as np

from clhls.ir import nodes
from clhls.ir.interpreter import definedness
from clhls.ir.interpreter.lockstep import operators
from clhls.ir.interpreter.lockstep.frames import Frame, Merge, Value, undefined_lanes
from clhls.ir.interpreter.lockstep.invariants import varying_nodes
from clhls.ir.interpreter.lockstep.memories import (
    UPDATES,
    Doubt,
    History,
    LaneMemory,
    Stamps,
    Use,
)
from clhls.ir.interpreter.lockstep.operators import Array, spread
from clhls.ir.interpreter.observers import find_sites, promised_distances
from clhls.ir.interpreter.unrolled import Unrolling
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    ID_ROLES,
    TRUE,
    Access,
    Atomic,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Role,
    Store,
    walk,
)
from clhls.ir.objects import Memory, Space

BREAK_EVEN_LANES = 32
"""An operation on arrays costs about as much as this many on single values."""
_BATCH_LANES = 8192
_BATCH_BYTES = 1 << 26
_SHARED_SPACES = (Space.GLOBAL, Space.CACHED, Space.CONSTANT)
_PLAIN_NODES = (
    *(Op, Loop, nodes.Carried, nodes.Result, Load, Store, Atomic),
    *(nodes.Check, nodes.Declare, nodes.Barrier, nodes.Fence),
)


def _use(node: Access) -> Use:
    return "read" if isinstance(node, Load) else "write" if isinstance(node, Store) else "update"


class Lockstep:
    """A kernel that can run in lockstep, for launches in which `owners` stand for aliases."""

    def __init__(self, kernel: Kernel, owners: Mapping[Memory, Memory]) -> None:
        self.body, self.owners = kernel.body, owners
        self.nodes = list(walk(kernel.body))
        self.unrolling = Unrolling(kernel.body)
        self.sites = find_sites(kernel.body, owners)
        self.accesses = [node for node in self.nodes if isinstance(node, Access)]
        self.inputs = {arg for node in self.nodes for arg in node.args if isinstance(arg, Input)}
        self.functions = {op: operators.function(op) for op in self.nodes if isinstance(op, Op)}
        loops = [node for node in self.nodes if isinstance(node, Loop)]
        self.varying = {loop: varying_nodes(loop, owners) for loop in loops}
        self.is_possible = self._is_possible()

    def _is_possible(self) -> bool:
        """Whether nothing that the kernel does, or that is checked, depends on the items' order."""
        used = {arg for node in self.nodes for arg in node.args}
        atomics = [node for node in self.accesses if isinstance(node, Atomic)]
        kinds = {(self.sites[node].owner, node.kind, node.width) for node in atomics}
        restricted = {b for a, b in self.owners.items() if a.restrict or b.restrict}
        registers = self.unrolling.registers
        return (
            all(type(node) in _PLAIN_NODES for node in self.nodes)
            and all(map(_is_plain, self.accesses))
            and all(node.kind in UPDATES and node not in used for node in atomics)
            and len(kinds) == len({owner for owner, *_ in kinds})
            and not any(site.owner in restricted for site in self.sites.values())
            and not any(promised_distances(loop, self.sites, registers) for loop in self.varying)
        )


def _is_plain(node: Access) -> bool:
    if isinstance(node, Store) and node.mask is not TRUE:
        return False
    if isinstance(node, Atomic):
        return node.align_bytes >= node.size_bytes
    polled = node.volatile and node.memory.space is Space.GLOBAL
    return node.size_bytes in (1, 2, 4, 8) and not polled


class Attempt:
    """One launch. `storage` is as for `Execution`."""

    def __init__(
        self,
        code: Lockstep,
        inputs: Callable[[Role, int], int],
        storage: Mapping[int, bytearray | memoryview],
        size: Callable[[Memory], int],
        most_iterations: float,
    ) -> None:
        self._code, self._inputs, self._storage, self._size = code, inputs, storage, size
        self._most_iterations, self._iterations, self._credit = most_iterations, 0, 0
        self._local_size = [inputs(Role.LOCAL_SIZE, d) for d in range(3)]
        self._group_counts = [inputs(Role.NUM_GROUPS, d) for d in range(3)]
        self._items, self._groups = prod(self._local_size), prod(self._group_counts)
        self._layout = Stamps.of(self._items, self._groups)
        self._stamps: Array = np.zeros(0, np.int64)
        self._memories: dict[Memory, LaneMemory] = {}
        used = {code.owners.get(node.memory, node.memory) for node in code.accesses}
        self._on_chip = {each for each in used if each.space in (Space.LOCAL, Space.PRIVATE)}
        self._shared = used - self._on_chip
        # Another kernel's atomics would be lost if the buffers were restored after its turn.
        self._pauses = not any(isinstance(node, Atomic) for node in code.accesses)

    def run(self) -> Generator[Loop, None, int | None]:
        """Gives the loop iterations of all the items, or None if it left the buffers unchanged."""
        # An array that a group shares also takes its shadow and its history.
        group_bytes = 8 * len(self._code.nodes) * self._items + sum(
            self._size(each) * (2 * self._items if each.space is Space.PRIVATE else 26)
            for each in self._on_chip
        )
        step = min(max(_BATCH_LANES // self._items, 1), _BATCH_BYTES // (group_bytes + 1))
        if min(step, self._groups) * self._items < BREAK_EVEN_LANES:
            return None
        for memory in self._shared:
            data = memory.contents if memory.argument is None else self._storage[memory.argument]
            assert data is not None
            self._memories[memory] = LaneMemory(
                np.frombuffer(data, np.uint8), self._history(memory, 1)
            )
        views = list(self._memories.values())
        for a, b in combinations(views, 2):
            if (a.history or b.history) and np.may_share_memory(a.data, b.data):
                return None
        saved = [(each.data, each.data.copy()) for each in views if each.history]
        try:
            for first in range(0, self._groups, step):
                frame = self._batch(first, min(step, self._groups - first))
                yield from self._body(self._code.body, frame)
        except Doubt:
            for buffer, before in saved:
                buffer[:] = before
            return None
        return self._iterations

    def _history(self, memory: Memory, copies: int) -> History | None:
        sites = [site for site in self._code.sites.values() if site.owner is memory]
        if not sites or memory.space is Space.PRIVATE:
            return None
        uses = {_use(site.node) for site in sites}
        return History(self._pitch(memory) * copies, sites[0].cell_bytes, uses, self._layout)

    def _pitch(self, memory: Memory) -> int:
        """The bytes from one copy to the next, which keeps each word aligned."""
        return -(-self._size(memory) // 8) * 8

    def _batch(self, first: int, count: int) -> Frame:
        frame = Frame(np.arange(count * self._items))
        groups, items = np.divmod(frame.lanes + first * self._items, self._items)
        self._stamps = self._layout.first(groups, items)
        for memory in self._on_chip:
            copies = count if memory.space is Space.LOCAL else frame.count
            data = np.zeros(self._pitch(memory) * copies, np.uint8)
            undefined = np.empty_like(data) if definedness.starts_undefined(memory) else None
            self._memories[memory] = LaneMemory(data, self._history(memory, copies), undefined)
            self._declare(memory, slice(None))
        for leaf in self._code.inputs:
            mask = (1 << leaf.width) - 1
            if leaf.role in ID_ROLES:
                bits = self._id(leaf.role, leaf.index, groups, items).view(np.uint64) & mask
                frame.values[leaf] = Value(bits)
            else:
                frame.values[leaf] = Value(self._inputs(leaf.role, leaf.index) & mask)
        return frame

    def _id(self, role: Role, d: int, groups: Array, items: Array) -> Array:
        def along(numbers: Array, sizes: list[int]) -> Array:
            return numbers // prod(sizes[:d]) % sizes[d]

        if role is Role.LOCAL_ID:
            return along(items, self._local_size)
        if role is Role.GROUP_ID:
            return along(groups, self._group_counts)
        origin = along(groups, self._group_counts) * self._local_size[d]
        return origin + along(items, self._local_size) + self._inputs(Role.GLOBAL_OFFSET, d)

    def _declare(self, memory: Memory, copies: Array | slice) -> None:
        if (held := self._memories.get(memory)) is None or not (pitch := self._pitch(memory)):
            return
        contents = (memory.contents or b"").ljust(pitch, b"\0")
        held.data.reshape(-1, pitch)[copies] = np.frombuffer(contents, np.uint8)
        if held.undefined is not None:
            held.undefined.reshape(-1, pitch)[copies] = 0xFF

    def _body(self, body: list[Node], frame: Frame) -> Iterator[Loop]:
        self._credit += (1 + len(body)) * (frame.count - BREAK_EVEN_LANES)
        if self._credit < 0:
            raise Doubt
        for node in body:
            if isinstance(node, Op):
                args = [frame[arg] for arg in node.args]
                bits = self._code.functions[node]([arg.bits for arg in args], frame.count)
                frame.values[node] = Value(bits, undefined_lanes(node, args))
            elif isinstance(node, nodes.Declare):
                self._declare(node.memory, frame.lanes)
            elif isinstance(node, Loop):
                yield from self._loop(node, frame)
            elif isinstance(node, nodes.Effect) and not isinstance(node, nodes.Fence):
                active = frame.where(node.pred)
                value = self._effect(node, active) if active else Value(0)
                if node.width and active and active is not frame:
                    assert active.chosen is not None
                    value = Merge(Value(0), frame.count, 64).put(active.chosen, value).value()
                frame.values[node] = value

    def _loop(self, loop: Loop, outer: Frame) -> Iterator[Loop]:
        """Lanes leave the frame as they finish, so the others do no work for them."""
        active = outer.where(loop.pred)
        if active is None:
            outer.values.update({result: outer[result.skipped] for result in loop.results})
            return
        frame = outer.part(None if active is outer else active.chosen)
        results = {
            each: Merge(outer[each.skipped], outer.count, each.width) for each in loop.results
        }
        carried = [frame[each.init] for each in loop.carried]
        costs_cycles, iteration = not self._code.unrolling.vanishes(loop), 0
        body = loop.body
        while True:
            if costs_cycles:
                self._iterations += frame.count
                if self._iterations > self._most_iterations:
                    raise Doubt
                if self._pauses and iteration % 16 == 15:
                    yield loop
            frame.values.update(zip(loop.carried, carried, strict=True))
            yield from self._body(body, frame)
            if loop.repeats is None:
                again = frame.defined(loop.again) != 0
            else:
                again = frame.defined(loop.repeats) != iteration
            carried, iteration = [frame[each.next] for each in loop.carried], iteration + 1
            if again is True or np.all(again):
                body = self._code.varying[loop]  # the frame still has the values of the others
                continue
            if frame.chosen is None and not np.any(again):
                outer.values.update({result: frame[result.value] for result in loop.results})
                return
            again = np.broadcast_to(again, frame.count)
            places = np.arange(outer.count) if frame.chosen is None else frame.chosen
            for result, merge in results.items():
                merge.put(places[~again], frame[result.value].of(~again))
            if not again.any():
                outer.values.update({result: merge.value() for result, merge in results.items()})
                return
            frame, carried = outer.part(places[again]), [each.of(again) for each in carried]
            body = loop.body

    def _effect(self, node: nodes.Effect, frame: Frame) -> Value:
        if isinstance(node, nodes.Barrier):
            if (np.bincount(frame.lanes // self._items) % self._items).any():
                raise Doubt
            self._stamps[frame.lanes] += 1 << self._layout.item_bits
            return Value(0)
        assert isinstance(node, nodes.Check | Access)
        offsets = frame.defined(node.args[1])
        highest = offsets if isinstance(offsets, int) else int(offsets.max())
        if highest + node.size_bytes > self._size(node.memory):
            raise Doubt
        if isinstance(node, nodes.Check):
            return Value(0)
        is_shared_load = isinstance(node, Load) and node.memory.space in _SHARED_SPACES
        if is_one_word := is_shared_load and isinstance(offsets, int):
            # Any write that is unordered with some lane is so with the first or with the last.
            frame = frame.part(np.array([0, -1]))
        offsets = spread(offsets, frame.count).view(np.int64)
        if (offsets & node.align_bytes - 1).any():
            raise Doubt
        value = self._access(node, frame, offsets)
        return Value(int(value.bits[0])) if is_one_word else value

    def _access(self, node: Access, frame: Frame, places: Array) -> Value:
        memory, size = self._code.owners.get(node.memory, node.memory), node.size_bytes
        held = self._memories[memory]
        if memory.space is Space.PRIVATE:
            places = places + frame.lanes * self._pitch(memory)
        elif memory.space is Space.LOCAL:
            places = places + frame.lanes // self._items * self._pitch(memory)
        if held.history:
            held.history.note(_use(node), places, size, self._stamps[frame.lanes])
        if isinstance(node, Store):
            if memory.space is Space.GLOBAL:
                frame.defined(node.value)
            bits, undefined = frame[node.value]
            held.write(places, size, spread(bits, frame.count), undefined)
            return Value(0)
        undefined = held.is_undefined(places, size)
        undefined = undefined if undefined is not None and undefined.any() else None
        if isinstance(node, Load):
            return Value(held.read(places, size), undefined)
        assert isinstance(node, Atomic)
        if undefined is not None:
            raise Doubt
        held.update(node.kind, places, size, spread(frame.defined(node.args[2]), frame.count))
        return Value(0)
