"""Places and routes sets of memory units with their interconnect, and compares the estimates.

Run it as `python -m tools.memory_units [WORD ...]`; with words, only the sets that have one of
them in their name.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from clhls.backend import units
from clhls.boards import find_target
from clhls.schedule.units import (
    AtomicPlan,
    LoadPlan,
    StorePlan,
    interconnect_area,
    plan_atomic,
    plan_load,
    plan_store,
)
from clhls.target import Target
from clhls.toolchain.synth import synthesize

FOLDER = Path("build/memory_units")
Plan = LoadPlan | StorePlan | AtomicPlan


class Units(wiring.Component):  # type: ignore[misc]
    """Units and their interconnect, with every port but those between them brought out."""

    def __init__(self, plans: Sequence[Plan], target: Target) -> None:
        loads = [plan for plan in plans if isinstance(plan, LoadPlan)]
        stores = [plan for plan in plans if isinstance(plan, StorePlan)]
        atomics = [plan for plan in plans if isinstance(plan, AtomicPlan)]
        shared = interconnect_area(loads, stores, atomics, target)
        self.estimate = sum((plan.area for plan in plans), shared)
        groups: list[list[Any]] = [
            [units.load_unit(plan) for plan in loads],
            [units.store_unit(plan) for plan in stores],
            [units.atomic_unit(plan) for plan in atomics],
        ]
        readers, writers, sites = ([unit.bus for unit in group] for group in groups)
        self._parts = [unit for group in groups for unit in group]
        self._parts.append(units.interconnect(readers, writers, sites, target))
        self._ports = {
            f"part{k}_{name}": (part, name)
            for k, part in enumerate(self._parts)
            for name in part.signature.members
            if name != "bus"
        }
        super().__init__({key: p.signature.members[n] for key, (p, n) in self._ports.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for k, part in enumerate(self._parts):
            m.submodules[f"part{k}"] = part
        for key, (part, name) in self._ports.items():
            outer, inner, member = (
                getattr(self, key),
                getattr(part, name),
                self.signature.members[key],
            )
            if member.is_signature:
                wiring.connect(m, wiring.flipped(outer), inner)
            else:
                m.d.comb += inner.eq(outer) if member.flow == wiring.In else outer.eq(inner)
        return m


def vector_add(size_bytes: int, target: Target) -> tuple[list[Plan], Target]:
    load = plan_load(size_bytes, 4, size_bytes, "burst-coalesced", target, conditional=False)
    return [load, load, plan_store(size_bytes, 4, 1, size_bytes, "burst-coalesced", target)], target


def indexed(count: int, interval: int, target: Target) -> tuple[list[Plan], Target]:
    load = plan_load(4, 4, None, "pipelined", target, interval=interval, conditional=False)
    store = plan_store(4, 4, 1, None, "pipelined", target, interval=interval)
    return [load, store] * count, target


def sets() -> dict[str, tuple[list[Plan], Target]]:
    wide = find_target("generic")
    return {
        "vector add, at 150 MHz": vector_add(4, replace(wide, clock_mhz=150)),
        "vector add, 32-bit bus": vector_add(4, replace(wide, bus_width=32)),
        "vector add, iCEBreaker": vector_add(4, find_target("icebreaker")),
        "vector add, 16 bytes at any multiple of 4": vector_add(16, wide),
        "gather and scatter": indexed(1, 1, wide),
        "12 loads and 12 stores outside loops": indexed(12, 1000, wide),
        "atomic add": ([plan_atomic("add", wide)], wide),
    }


def main(words: list[str]) -> None:
    print("| Units | LUTs | Estimate | Flip-flops | Block RAMs | MHz |\n|---|---|---|---|---|---|")
    for name, (plans, target) in sets().items():
        if words and not any(word in name for word in words):
            continue
        design = Units(plans, target)
        result = synthesize(design, target, FOLDER)
        area = result.area
        cells = [name, area.luts, design.estimate.luts, area.ffs, area.brams, result.fmax_mhz]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
