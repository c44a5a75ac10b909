"""What an iteration asks of the bus to global memory."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

from clhls.cost.memory import MemoryCost, Transfer, memory_timing
from clhls.cost.traffic import beats, miss_transfer, transfers
from clhls.ir.kernel import Module
from clhls.ir.nodes import Access, Store, Stride
from clhls.plan.design import KernelPlan, LoopPlan
from clhls.report.strides import Site, site_of, strides_along_rows
from clhls.target import Target


class Traffic:
    """Of one compute unit. `source` is the program as the front end made it."""

    def __init__(self, plan: KernelPlan, source: Module, target: Target) -> None:
        self.target, self.timing = target, memory_timing(target)
        self._source = next(each for each in source.kernels if each.name == plan.kernel.name)
        loops = plan.body.all_loops()
        self._callers = {inner: outer for outer in loops for inner in outer.body.loops.values()}
        self._caches = {x.memory: x.cache for lanes in plan.rams for x in lanes if x.cache}

    @cached_property
    def _along_rows(self) -> dict[Site, Stride]:
        return strides_along_rows(self._source)

    def stride(self, plan: LoopPlan, access: Access) -> Stride:
        """From one token to the next. In an interleaved loop, that is in the loop round it."""
        in_turn = plan.interleaving > 1
        strides = access.strides[in_turn:]
        stride = strides[0] if strides else "unknown"
        stepping = self._callers.get(plan) if in_turn else plan
        if stride == "unknown" and stepping and stepping.loop.hints.origin == "items":
            return self._along_rows.get(site_of(access), "unknown")
        return stride

    def beats(self, plan: LoopPlan, access: Access) -> Fraction:
        unit = plan.body.units[access]
        return beats(access, unit, self.stride(plan, access), self.timing.beat_bytes)

    def bus_use(self, plan: LoopPlan, access: Access) -> Fraction:
        """The share of the bytes in its beats that the access wants."""
        moved = self.beats(plan, access) * self.target.bus_width / 8
        return access.size_bytes / moved if moved > access.size_bytes else Fraction(1)

    def transfers(self, plan: LoopPlan, access: Access) -> list[Transfer]:
        unit = plan.body.units[access]
        return transfers(access, unit, self.stride(plan, access), self.timing.beat_bytes)

    def cost(self, plan: LoopPlan, accesses: Iterable[Access]) -> MemoryCost:
        return self.timing.cost([x for each in accesses for x in self.transfers(plan, each)])

    def limiting(self, plan: LoopPlan, accesses: Iterable[Access]) -> dict[Access, Fraction]:
        """The beats of each. Where reads and writes go at once, only of those that are more."""
        ways: tuple[dict[Access, Fraction], ...] = {}, {}
        for access in accesses:
            way = self.timing.duplex and isinstance(access, Store)
            ways[way][access] = self.beats(plan, access)
        return max(ways, key=lambda way: sum(way.values()))

    def bus_cycles(self, plan: LoopPlan) -> float:
        """The least cycles for an iteration that the memory allows."""
        moves = [x for each in plan.body.units for x in self.transfers(plan, each)]
        for node in (x for cluster in plan.body.clusters for x in cluster.nodes):
            if isinstance(node, Access) and (cache := self._caches.get(node.memory)):
                moves.append(miss_transfer(node, cache, self.stride(plan, node)))
        return self.timing.cycles(moves)
