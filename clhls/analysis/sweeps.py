"""Loops that do nothing but shift or fill stretches of on-chip arrays."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from clhls.analysis.affine import Affine
from clhls.analysis.counted import varying
from clhls.ir.nodes import TRUE, Check, Const, Load, Loop, Node, Op, Store
from clhls.ir.objects import Memory, Space


@dataclass(frozen=True, eq=False)
class Sweep:
    """If `pred`, writes the bytes `start` up to `end`."""

    memory: Memory
    pred: Node
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Shift(Sweep):
    distance_bytes: int
    """Each byte takes what was this much further on, before the loop."""
    element_bytes: int


@dataclass(frozen=True, eq=False)
class Fill(Sweep):
    pattern: tuple[Node, ...]
    """Values from outside the loop, which repeat from `start`."""

    @property
    def period_bytes(self) -> int:
        return sum(value.width for value in self.pattern) // 8


def reach(sweep: Sweep) -> tuple[int, int]:
    """The bytes that are read or written."""
    distance = sweep.distance_bytes if isinstance(sweep, Shift) else 0
    return sweep.start + min(distance, 0), sweep.end + max(distance, 0)


def sweeps(loop: Loop, affine: Affine) -> list[Sweep] | None:
    """All that the loop does, as sweeps that are within bounds and apart from each other."""
    if not isinstance(loop.repeats, Const) or loop.results:
        return None
    inside, repeats = varying(loop), loop.repeats.value
    courses: dict[Node, tuple[int, int]] = {}
    for node in loop.body:
        if not isinstance(node, Op):
            if not (course := _course(node, loop, affine)) or node.args[0] in inside:
                return None
            courses[node] = course
    groups: dict[tuple[Memory, Node, int, int], list[Store]] = defaultdict(list)
    for store in (node for node in courses if isinstance(node, Store)):
        start, stride = courses[store]
        distance = _distance(store, courses) if store.value in inside else 0
        if distance is None or store.mask is not TRUE:
            return None
        groups[store.memory, store.pred, stride, distance].append(store)
    found: list[Sweep] = []
    for (memory, pred, stride, distance), stores in groups.items():
        stores.sort(key=lambda store: courses[store][0])
        while stores:
            if not (block := _block(stores, abs(stride), courses)):
                return None
            stores = stores[len(block) :]
            start = courses[block[0]][0] + repeats * min(stride, 0)
            place = memory, pred, start, start + (repeats + 1) * abs(stride)
            if distance:
                found.append(Shift(*place, distance, block[0].size_bytes))
            else:
                found.append(Fill(*place, tuple(store.value for store in block)))
    return found if _are_apart(found) else None


def _course(node: Node, loop: Loop, affine: Affine) -> tuple[int, int] | None:
    """The first offset and the stride, if they are constants and keep within bounds."""
    if not isinstance(node, Load | Store | Check) or node.memory.argument is not None:
        return None
    assert isinstance(loop.repeats, Const) and node.memory.size_bytes is not None
    offset = affine[node.args[1]]
    start, stride = offset.start(loop).constant, offset.stride(loop).constant
    if start is None or not stride or node.memory.space is Space.CONSTANT:
        return None
    low, high = sorted((start, start + stride * loop.repeats.value))
    return (
        (start, stride) if low >= 0 and high + node.size_bytes <= node.memory.size_bytes else None
    )


def _distance(store: Store, courses: dict[Node, tuple[int, int]]) -> int | None:
    """How far ahead of the store its value is loaded, if that is in a later iteration's bytes."""
    load = store.value
    if not isinstance(load, Load) or load.memory is not store.memory:
        return None
    (start, stride), (load_start, load_stride) = courses[store], courses[load]
    distance = load_start - start
    ahead = stride == load_stride and distance * stride >= stride * stride
    return distance if ahead and load.pred in (store.pred, TRUE) else None


def _block(
    stores: list[Store], size_bytes: int, courses: dict[Node, tuple[int, int]]
) -> list[Store]:
    """The first stores, if they cover exactly that many adjacent bytes."""
    covered = 0
    for count, store in enumerate(stores, 1):
        if courses[store][0] != courses[stores[0]][0] + covered:
            break
        covered += store.size_bytes
        if covered == size_bytes:
            return stores[:count]
    return []


def _are_apart(found: list[Sweep]) -> bool:
    ends: dict[Memory, int] = {}
    for sweep in sorted(found, key=reach):
        start, end = reach(sweep)
        if start < ends.get(sweep.memory, 0):
            return False
        ends[sweep.memory] = end
    return True
