"""The counters of a profile. Nothing depends on them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value

from clhls.backend.core import Core, Probes
from clhls.backend.stalls import HoldFinder
from clhls.backend.top import Top
from clhls.ir.dispatch import Dispatch
from clhls.ir.nodes import Access, Atomic, Loop, Store
from clhls.manifest import Manifest, stream_name
from clhls.plan.design import Body, KernelPlan, Order, Plan
from clhls.rtl_templates.stream.parts import fires

_LEVEL_BITS = 32

Key = tuple[Hashable, ...]
"""A part of the plan, or None for the whole device, and then what is counted of it."""


class Counters:
    """They count only while a launched kernel runs. Compute units have the same keys."""

    def __init__(
        self,
        plan: Plan,
        manifest: Manifest,
        top: Top,
        bits: int,
        memory_events: Mapping[str, Value],
    ) -> None:
        self._bits = bits
        self.logic = self._m = Module()
        self.counts: list[tuple[Key, Signal]] = []
        self._counting = Signal(name="counting")
        self._beats = self._bus(top.m_axi) if manifest.has_memory else {}
        self._count((None, "cycles"), Const(1))
        for what, event in memory_events.items():
            self._count((None, what), event)
        launched = []
        for kernel in plan.kernels:
            cores = [core for core in top.cores if core.kernel is kernel.kernel]
            busy = [self._core(kernel, unit, core) for unit, core in enumerate(cores)]
            launched += [] if kernel.kernel.kind == "autorun" else busy
        self._m.d.comb += self._counting.eq(Cat(launched).any())
        self._channels(plan, manifest, top)

    def _count(self, key: Key, amount: Value, when: Value | int = 1) -> None:
        self.counts.append((key, total := Signal(self._bits, name="count")))
        with self._m.If(self._counting & when):
            self._m.d.sync += total.eq(total + amount)

    def _level(self, up: Value, down: Value) -> Signal:
        level = Signal(_LEVEL_BITS, name="level")
        self._m.d.sync += level.eq(level + up - down)
        return level

    def _between(self, start: Signal, done: Signal) -> Value:
        started = Signal(name="started")
        self._m.d.sync += started.eq(start | started & ~done)
        return start | started

    def _bus(self, axi: Any) -> dict[str, Value]:
        beats = {"read": axi.rvalid & axi.rready, "write": axi.wvalid & axi.wready}
        bursts = {"read": axi.arvalid & axi.arready, "write": axi.awvalid & axi.awready}
        for direction in beats:
            self._count((None, "beats", direction), beats[direction])
            self._count((None, "bursts", direction), bursts[direction])
        return beats

    def _core(self, kernel: KernelPlan, unit: int, core: Core) -> Value:
        """Gives a bit that is high while the unit runs."""
        start, done = core.probes.run or (core.start, core.done)
        running = self._between(start, done)
        busy = running | self._between(core.start, core.done) if core.probes.run else running
        self._count((kernel, "busy", unit), busy)
        waits = (waits for x, waits in core.probes.waits if not isinstance(x.channel, Dispatch))
        self._count((kernel, "channel waits"), Cat(waits).any())
        finishing = self._level(_moves(core.probes, kernel.body, -1, -1), done) != 0
        self._body(core.probes, kernel.body, running, wanted=Const(1), answered=finishing)
        for access, lsu in core.probes.units.items():
            assert isinstance(access, Access)
            self._access(access, lsu)
        return busy

    def _body(
        self, probes: Probes, body: Body, busy: Value, wanted: Value, answered: Value
    ) -> None:
        """While `wanted`, an invocation is at the entry; at other times the body only drains."""
        enters, leaves = _moves(probes, body, 0, 0), _moves(probes, body, -1, -1)
        self._count((body, "busy"), busy)
        self._count((body, "tokens"), enters)
        self._count((body, "in flight"), self._level(enters, leaves) + enters)
        for direction, beat in self._beats.items() if body.units else ():
            self._count((body, "beats", direction), beat, busy)
        finder = HoldFinder(self._m, probes, body, answered)
        for hold, code in finder.holds.items():
            held = busy & ~enters & (finder.code == code)
            self._count((body, "held", hold), held)
            self._count((body, "draining", hold), held & ~wanted)
        for index, cluster in enumerate(body.clusters):
            probe = probes.clusters[cluster]
            for reason, passes in probe.entry:
                if isinstance(reason, Order):
                    self._count((body, "ordered", reason), probe.offers[0] & ~passes)
            for place, operation in enumerate(cluster.variable_latency, start=1):
                if isinstance(operation, Loop):
                    done = probes.clusters[body.clusters[index + 1]].offers[place]
                    asked, taken = (
                        _moves(probes, body, index, -1),
                        _moves(probes, body, index + 1, 0),
                    )
                    inner = body.loops[operation].body
                    self._count((inner, "invocations"), asked)
                    self._body(
                        probes,
                        inner,
                        self._level(asked, taken) != 0,
                        probes.requests[operation],
                        done,
                    )

    def _access(self, access: Access, lsu: Any) -> None:
        asked, request = fires(lsu.request), lsu.request.payload
        lanes = request.mask if isinstance(access, Store) else request.enable
        lane_bytes = access.size_bytes // len(lanes)
        self._count((access, "count"), lanes.any(), asked)
        self._count((access, "bytes"), _ones(lanes) * lane_bytes, asked)
        if not isinstance(access, Atomic):  # atomics share one engine, which merges them
            sent = fires(lsu.bus.address)
            self._count((access, "bursts"), sent)
            self._count((access, "beats"), lsu.bus.address.payload.length + 1, sent)

    def _channels(self, plan: Plan, manifest: Manifest, top: Top) -> None:
        writers = {key: port for core in top.cores for key, port in core.sinks.items()}
        readers = {key: port for core in top.cores for key, port in core.sources.items()}
        ports = {info.name: getattr(top, info.port) for info in manifest.streams}
        for key in writers | readers:
            channel, index = key
            if channel not in plan.channels:
                continue
            host = ports[stream_name(channel, index)] if channel.io else None
            ends = writers.get(key, host), readers.get(key, host)
            up, down = (Const(0) if end is None else fires(end) for end in ends)
            level = self._level(up, down)
            self._count((key, "elements"), up)
            self._count((key, "fill"), level)
            self._count((key, "full"), level == plan.channels[channel].depth)
            self._count((key, "empty"), level == 0)


def _moves(probes: Probes, body: Body, index: int, stage: int) -> Value:
    """High when a token leaves a stage of a cluster. Either index may count from the end."""
    cluster = body.clusters[index]
    probe = probes.clusters[cluster]
    return probe.valid[stage % cluster.stages] & probe.go


def _ones(bits: Value) -> Value:
    half = len(bits) // 2
    return _ones(bits[:half]) + _ones(bits[half:]) if half else bits
