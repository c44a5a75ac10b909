"""What all the clusters of one kernel have in common."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream

from clhls.backend.caches import CachePorts
from clhls.backend.core import Core
from clhls.backend.rams import RamPorts, Sites, pick
from clhls.backend.units import atomic_unit, load_unit, shared_buffers, store_unit
from clhls.ir.nodes import (
    Access,
    ChannelAccess,
    ChannelRead,
    Const,
    Input,
    Load,
    Node,
    Op,
    Store,
    buffer_address,
)
from clhls.ir.objects import Memory
from clhls.plan.design import KernelPlan, Ram
from clhls.plan.units import LoadPlan, StorePlan


class Shared:
    """The kernel's inputs, load-store units, RAMs and channel ends, and the names given so far."""

    operators: Any
    """The kernel's `circuits.SharedOperators`, which are built with the names given here."""

    def __init__(self, m: Module, plan: KernelPlan, core: Core, *, monitors: bool) -> None:
        self.core, self.monitors = core, monitors
        self._m = m
        self._names: Counter[str] = Counter()
        self.units: dict[Node, Any] = {}
        self.unit_plans = {k: v for body in plan.body.walk() for k, v in body.units.items()}
        self.flushes: dict[Node, list[Value]] = {}
        """For each store, the reasons to hurry."""
        self.moving: list[Value] = []
        self._channel_calls: dict[Any, list[tuple[Value, Value | None]]] = {}
        self.rams: dict[Memory, Sites] = {}
        self.caches = {ram.memory: self._add_cache(ram) for ram, *_ in plan.rams if ram.cache}
        self.rams.update(self.caches)
        for lanes in (each for each in plan.rams if not each[0].cache):
            ports = RamPorts(m, lanes, self.name(f"{lanes[0].memory.name}_ram", lanes[0].memory))
            self.rams.update({lane.memory: ports for lane in lanes})
        for access, unit_plan in self.unit_plans.items():
            self._add_unit(access, unit_plan)
        for body in plan.body.walk():
            for ram in shared_buffers((v, self.units[k]) for k, v in body.units.items()):
                m.submodules[self.name("shared_buffer")] = ram
        self.watches = {k: v for body in plan.body.walk() for k, v in body.watches.items()}
        for load, watches in self.watches.items():
            self._watch(load, [each.store for each in watches])

    def _add_cache(self, ram: Ram) -> CachePorts:
        name = self.name(f"{ram.memory.name}_cache", ram.memory)
        ports = CachePorts(self._m, ram, name, self.input(buffer_address(ram.memory)))
        self.core.readers.append(ports.loader.bus)
        self.core.writers.append(ports.storer.bus)
        self.moving.append(ports.cache.blocked)
        return ports

    def _add_unit(self, access: Access, plan: Any) -> None:
        if isinstance(plan, LoadPlan):
            unit, ports, verb = load_unit(plan), self.core.readers, "load"
        elif isinstance(plan, StorePlan):
            unit, ports, verb = store_unit(plan), self.core.writers, "store"
        else:
            unit, ports, verb = atomic_unit(plan), self.core.atomics, "atomic"
        name = self.name(f"{verb}_{access.memory.name}", access)
        self.units[access] = self._m.submodules[name] = unit
        ports.append(unit.bus)
        if self.monitors:
            self.core.probes.units[access] = unit
        if isinstance(access, Store):
            self.flushes[access] = []

    def _watch(self, load: Load, stores: list[Store]) -> None:
        """Joins a load's scoreboard to the stores that it may have to wait for."""
        m, unit = self._m, self.units[load]
        m.d.comb += unit.retired.eq(Cat(self.units[store].retired for store in stores))
        awaited = list(zip(stores, unit.waiting, strict=True))
        for store, waiting in awaited:
            hurry = Signal(name=self.name("hurry"))
            m.d.sync += hurry.eq(waiting)
            self.flushes[store].append(hurry)
        self.core.probes.awaited.update({load: awaited} if self.monitors else {})

    def name(self, wanted: str, origin: Node | Memory | None = None) -> str:
        """A Verilog identifier like `wanted` that the kernel does not have yet."""
        # No stem has two underscores in a row, so none looks like another with its number.
        stem = "_".join(re.findall("[A-Za-z0-9]+", wanted)) or "value"
        self._names[stem] += 1
        name = stem if self._names[stem] == 1 else f"{stem}__{self._names[stem]}"
        if origin is not None:
            self.core.origins[name] = origin
        return name

    def signal(self, node: Node, suffix: str = "", **options: Any) -> Signal:
        """For the node's value, named after its variable or else after what it is."""
        kind = node.code.name if isinstance(node, Op) else type(node).__name__
        stem = node.name or f"{kind.lower()}_line{node.span.line}"
        return Signal(node.width, name=self.name(f"{stem}{suffix}", node), **options)

    def input(self, leaf: Input) -> Signal:
        if leaf not in self.core.inputs:
            arguments = self.core.kernel.arguments
            is_argument = leaf.role.value in ("value", "address")
            stem = arguments[leaf.index].name if is_argument else f"{leaf.role.value}{leaf.index}"
            self.core.inputs[leaf] = Signal(leaf.width, name=self.name(stem, leaf))
        return self.core.inputs[leaf]

    def channel(self, access: ChannelAccess) -> Any:
        """The stream that the access reads or writes."""
        assert isinstance(access.index, Const)
        ends = self.core.sources if isinstance(access, ChannelRead) else self.core.sinks
        key = access.channel, access.index.value
        if key not in ends:
            path = (self.name(access.channel.name),)
            ends[key] = stream.Signature(access.channel.width).create(path=path)
            self._channel_calls[ends[key]] = []
        return ends[key]

    def call_channel(self, access: ChannelAccess, strobe: Value, data: Value | None = None) -> None:
        """Reads, or writes `data`. No two calls on one channel come in the same cycle."""
        self._channel_calls[self.channel(access)].append((strobe, data))

    def finish(self) -> None:
        comb = self._m.d.comb
        for ram in dict.fromkeys(self.rams.values()):
            ram.finish()
        for store, reasons in self.flushes.items():
            comb += self.units[store].flush.eq(Cat(reasons).any())
        for end, calls in self._channel_calls.items():
            strobe = Cat(strobe for strobe, _ in calls).any()
            if calls[0][1] is None:
                comb += end.ready.eq(strobe)
            else:
                comb += [end.valid.eq(strobe), end.payload.eq(pick(calls))]
