"""A profile as plain data: `Result.profile`, and the `profile` of report.json."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clhls.cost.memory import memory_timing
from clhls.diagnostics import NOWHERE, Span
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Access, Atomic, Store
from clhls.plan.design import Plan
from clhls.profiling.activity import Activity, Measurement, Stall, activities
from clhls.profiling.bottleneck import Verdict, find_bottleneck, lost_overlaps, unit_cycles
from clhls.report.data import UNITS, Facts, place
from clhls.report.remarks import remarks
from clhls.target import IdealMemory

FORMAT = 1


def profile(plan: Plan, source: Module, stall: float, launched: str, counts: Counter[Any]) -> Facts:
    """`counts` are those of one launch's cycles, and `stall` is the simulated memory's."""
    is_ideal = (None, "occupied") not in counts
    simulated = replace(plan.target, memory=IdealMemory()) if is_ideal else plan.target
    measurement = Measurement(counts, memory_timing(simulated), stall)
    roots = [activities(kernel, measurement) for kernel in plan.kernels]
    copies: dict[str, list[Activity]] = defaultdict(list)
    for root in roots:
        if any(unit_cycles(root)):
            copies[root.kernel.kernel.name].append(root)
    sources = {kernel.name: kernel for kernel in source.kernels}
    writer = _Writer(measurement, plan)
    return {
        "format": FORMAT,
        "cycles": measurement.cycles,
        "clock_mhz": plan.target.clock_mhz,
        "bottleneck": writer.bottleneck(find_bottleneck(launched, roots, source.kernels), source),
        "bus": {direction: writer.bus(direction) for direction in ("read", "write")},
        "memory": None if is_ideal else writer.memory(),
        "kernels": {name: writer.kernel(each, sources[name]) for name, each in copies.items()},
        "channels": writer.channels(),
    }


def _stalls(copies: Sequence[Activity], source: Kernel) -> list[Stall]:
    """Largest first, and without the obvious: that a kernel waits for its loops."""
    totals: dict[Stall, float] = defaultdict(float)
    for root in copies:
        for activity in root.walk():
            for stall in activity.stalls:
                if activity.plan or stall.cause != "inner loop":
                    totals[Stall(stall.cause, stall.span, stall.text)] += stall.felt
        for lost in lost_overlaps(root, source):
            totals[Stall(lost.kind, lost.span, lost.message)] += lost.cycles
    means = (replace(stall, cycles=cycles / len(copies)) for stall, cycles in totals.items())
    return sorted((each for each in means if round(each.cycles)), key=lambda each: -each.cycles)


class _Writer:
    def __init__(self, measurement: Measurement, plan: Plan) -> None:
        self._measurement, self._counts, self._plan = measurement, measurement.counts, plan

    def _share(self, cycles: float) -> float:
        return round(cycles / self._measurement.cycles, 4)

    def _mb_per_s(self, beats: int) -> float:
        per_cycle = beats * self._measurement.memory.beat_bytes / self._measurement.cycles
        return round(per_cycle * self._plan.target.clock_mhz, 1)

    def bottleneck(self, verdict: Verdict, source: Module) -> Facts:
        """The remedy for what the schedule imposes is that of the compiler's remark."""
        kernel = next(each for each in self._plan.kernels if each.kernel.name == verdict.kernel)
        made = remarks(kernel, source, self._plan.target)
        remedy = verdict.help
        if verdict.kind == "bandwidth" and self._plan.target.baud is None:  # a board's bus is fixed
            remedy = "widen --bus-width, or move fewer bytes"
        foreseen = (remark.help for remark in made if remark.span == verdict.span)
        return {
            "kind": verdict.kind,
            "kernel": verdict.kernel,
            **place(verdict.span),
            "share": self._share(verdict.cycles),
            "message": verdict.message,
            "help": remedy or next(foreseen, ""),
        }

    def bus(self, direction: str) -> Facts:
        beats = self._counts[None, "beats", direction]
        return {
            "beats": beats,
            "bursts": self._counts[None, "bursts", direction],
            "busy": self._share(beats * self._measurement.memory.beat_cycles),
            "mb_per_s": self._mb_per_s(beats),
        }

    def memory(self) -> Facts:
        cost = self._measurement.memory_cost
        lost = {
            "row misses": cost.row_misses,
            "turnarounds": cost.turnarounds,
            "refreshes": cost.refresh,
        }
        return {
            "busy": self._share(self._counts[None, "occupied"]),
            **{
                what.replace(" ", "_"): {"count": self._counts[None, what], "share": self._share(x)}
                for what, x in lost.items()
            },
        }

    def kernel(self, copies: Sequence[Activity], source: Kernel) -> Facts:
        """The copies of an autorun kernel count as its compute units."""
        lines: dict[tuple[str, int], Facts] = {}

        def line(span: Span) -> Facts:
            span = source.span if span == NOWHERE else span
            empty: Facts = {"occupancy": 0.0, "stalls": [], "loops": [], "accesses": []}
            return lines.setdefault((span.file, span.line), place(span) | empty)

        for activity in (each for root in copies for each in root.walk() if each.total("tokens")):
            counters = source.span, NOWHERE  # those of work-items have no line of their own
            spans = (node.span for node in activity.nodes() if node.span not in counters)
            for facts in map(line, (activity.span, *spans)):
                facts["occupancy"] = max(facts["occupancy"], self._share(activity.work))
            if activity.plan:
                line(activity.span)["loops"].append(self._loop(activity))
            for access in activity.body.units:
                line(access.span)["accesses"].append(self._access(access))
        for stall in _stalls(copies, source):
            facts = {"cause": stall.cause, "text": stall.text, "cycles": round(stall.cycles)}
            line(stall.span)["stalls"].append(facts | {"share": self._share(stall.cycles)})
        return {
            "busy": [self._share(cycles) for root in copies for cycles in unit_cycles(root)],
            "lines": [lines[key] for key in sorted(lines)],
        }

    def _loop(self, activity: Activity) -> Facts:
        return {
            "what": UNITS.get(activity.origin, "loop"),
            "invocations": activity.total("invocations"),
            "iterations": activity.total("tokens"),
            "busy": self._share(activity.mean("busy")),
            "in_flight": round(activity.total("in flight") / activity.total("busy"), 1),
        }

    def _access(self, access: Access) -> Facts:
        counts = {key: self._counts[access, key] for key in ("count", "bytes", "beats", "bursts")}
        return {
            "buffer": access.memory.name,
            "direction": {Store: "store", Atomic: "atomic"}.get(type(access), "load"),
            **counts,
            "burst_length": round(counts["beats"] / max(counts["bursts"], 1), 1),
            "efficiency": round(self._measurement.efficiency(access), 3),
            "mb_per_s": self._mb_per_s(counts["beats"]),
        }

    def channels(self) -> list[Facts]:
        counts = self._counts
        return [
            {
                "name": channel.name_of(key[1]),
                **place(channel.span),
                "depth": queue.depth,
                "elements": counts[key, "elements"],
                "mean_fill": round(counts[key, "fill"] / self._measurement.cycles, 2),
                "full": self._share(counts[key, "full"]),
                "empty": self._share(counts[key, "empty"]),
            }
            for channel, queue in self._plan.channels.items()
            for key in ((channel, index) for index in range(channel.count))
            if (key, "elements") in counts
        ]
