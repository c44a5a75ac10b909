"""What an iteration asks of the bus to global memory."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from math import ceil, inf

from clhls.cost.memory import MemoryCost, Transfer, memory_timing
from clhls.ir.kernel import Module
from clhls.ir.nodes import Access, Atomic, Store, Stride
from clhls.plan.design import KernelPlan, LoopPlan
from clhls.plan.units import AtomicPlan
from clhls.report.strides import Site, site_of, strides_along_rows
from clhls.target import Target


class Traffic:
    """Of one compute unit. `source` is the program as the front end made it."""

    def __init__(self, plan: KernelPlan, source: Module, target: Target) -> None:
        self.target, self.timing = target, memory_timing(target)
        self._source = next(each for each in source.kernels if each.name == plan.kernel.name)
        loops = plan.body.all_loops()
        self._callers = {inner: outer for outer in loops for inner in outer.body.loops.values()}

    @cached_property
    def _along_rows(self) -> dict[Site, Stride]:
        return strides_along_rows(self._source)

    def stride(self, plan: LoopPlan, access: Access) -> Stride:
        """From one token to the next: where invocations take turns, that of the loop round it."""
        in_turn = plan.interleaving > 1
        strides = access.strides[in_turn:]
        stride = strides[0] if strides else "unknown"
        stepping = self._callers.get(plan) if in_turn else plan
        if stride == "unknown" and stepping and stepping.loop.hints.origin == "items":
            return self._along_rows.get(site_of(access), "unknown")
        return stride

    def beats(self, plan: LoopPlan, access: Access) -> Fraction:
        """The beats that an access takes in an iteration, if it is enabled and no cache hits."""
        beat_bytes = self.target.bus_width // 8
        whole = Fraction(-(-access.size_bytes // beat_bytes))
        if isinstance(access, Atomic) or plan.body.units[access].kind == "pipelined":
            return whole
        stride = self.stride(plan, access)
        if isinstance(stride, int):
            return min(whole, Fraction(abs(stride), beat_bytes))
        return whole if stride == "scattered" else Fraction(access.size_bytes, beat_bytes)

    def bus_use(self, plan: LoopPlan, access: Access) -> Fraction:
        """The share of the bytes in its beats that the access wants."""
        moved = self.beats(plan, access) * self.target.bus_width / 8
        return access.size_bytes / moved if moved > access.size_bytes else Fraction(1)

    def transfers(self, plan: LoopPlan, access: Access) -> list[Transfer]:
        """Those of one iteration. An atomic both reads and writes."""
        moved = float(self.beats(plan, access) * self.timing.beat_bytes)
        stride, unit = self.stride(plan, access), plan.body.units[access]
        jump = abs(stride) if isinstance(stride, int) else inf
        if isinstance(unit, AtomicPlan):
            return [Transfer(moved, write, moved, jump, 1) for write in (False, True)]
        write = isinstance(access, Store)
        burst_bytes = max(unit.words.burst_words * unit.words.word_bytes, moved)
        burst = ceil(burst_bytes / self.timing.beat_bytes)
        if jump <= moved or (stride == "unknown" and unit.kind != "pipelined"):
            return [Transfer(moved, write, burst_beats=burst)]
        return [Transfer(moved, write, moved, jump, burst)]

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
        return self.cost(plan, self.limiting(plan, plan.body.units)).cycles
