"""What an iteration asks of the bus to global memory."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

from clhls.ir.kernel import Module
from clhls.ir.nodes import Access, Atomic, Store, Stride
from clhls.plan.design import KernelPlan, LoopPlan
from clhls.report.strides import Site, site_of, strides_along_rows
from clhls.target import Target


class Traffic:
    """Of one compute unit. `source` is the program as the front end made it."""

    def __init__(self, plan: KernelPlan, source: Module, target: Target) -> None:
        self.target = target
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

    def busiest_way(self, plan: LoopPlan, accesses: Iterable[Access]) -> dict[Access, Fraction]:
        """The beats of the reads or of the writes, whichever are more: both go at once."""
        ways: tuple[dict[Access, Fraction], ...] = {}, {}
        for access in accesses:
            ways[isinstance(access, Store)][access] = self.beats(plan, access)
        return max(ways, key=lambda way: sum(way.values()))

    def bus_cycles(self, plan: LoopPlan) -> float:
        """The least cycles for an iteration that the bus allows."""
        return float(sum(self.busiest_way(plan, plan.body.units).values()))
