"""The design as a board holds it: `Top`, with the probes that its host reads over the link."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from amaranth import Cat, Const, Elaboratable, Fragment, Module, Mux, Signal, Value

from clhls import probes
from clhls.backend.core import Core
from clhls.backend.counters import Counters, Key
from clhls.backend.holds import Holds
from clhls.backend.monitors import longest_ii, waiter
from clhls.backend.printer import Printer
from clhls.backend.top import Top
from clhls.ir.dispatch import Dispatch
from clhls.ir.nodes import ChannelAccess, Check, Print, walk
from clhls.manifest import Manifest
from clhls.plan.design import Plan
from clhls.probes import CheckSite, PrintSite, ProbeTable
from clhls.rtl_templates.board.dram_events import events_of
from clhls.rtl_templates.board.word_bus import word_bus

_QUIET_CYCLES = 1 << 16
"""Far longer than any memory takes."""
_GROUP_BITS = 4


class Probed(Elaboratable):
    """Has the `printf` calls and the channel waits, and with `monitors` checks and counters.

    `pipes` has each stream for the host, and whether it goes to a kernel. `probes` is the bus of
    `Space.PROBES`. The board drives `memory_events`, and `counted` says what each counter counts.
    """

    def __init__(self, plan: Plan, manifest: Manifest, *, monitors: bool) -> None:
        nodes = (node for each in plan.kernels for node in walk(each.kernel.body))
        is_watched = manifest.needs_host and (monitors or any(map(_is_always_probed, nodes)))
        monitors = monitors and is_watched
        self.top = top = Top(plan, manifest, monitors=is_watched)
        self.s_axi, self.m_axi = top.s_axi, top.m_axi if manifest.has_memory else None
        self.pipes = {
            each.port: (getattr(top, each.port), each.direction == "in")
            for each in manifest.host_streams
        }
        self._holds = Holds()
        prints = [node for core in top.cores for node, _, _ in core.probes.prints]
        self._printer = Printer(top.cores, self._holds) if prints else None
        if self._printer:
            self.pipes["0_printf"] = self._printer.o, False
        self._waits = [
            (waiter(core, access), signal)
            for core in top.cores
            for access, signal in core.probes.waits
            if _is_always_probed(access)
        ]
        self._quiet_bits = (max(_QUIET_CYCLES, 2 * longest_ii(plan)) - 1).bit_length()
        self._checks = [(core, *x) for core in top.cores for x in core.probes.checks if monitors]
        self._faulted = Signal(name="faulted")
        for core, check, _, _ in self._checks:
            self._holds.add(core, check, self._faulted)

        events = events_of(plan.target.memory)
        is_counted = monitors and manifest.has_memory
        self.memory_events = {what: Signal(name="event") for what in events if is_counted}
        self._counters = None
        if monitors:
            self._counters = Counters(plan, manifest, top, probes.COUNT_BITS, self.memory_events)
        self._counts = self._counters.counts if self._counters else []
        self.counted: list[Key] = [key for key, _ in self._counts]
        self.table = self._describe(prints)
        words = self.table.first_counter + 2 * self.table.counters
        self.probes = word_bus(2 + words.bit_length()).flip().create(path=("probes",))

    def _describe(self, prints: list[Print]) -> ProbeTable:
        checks = tuple(_check_site(core, check) for core, check, _, _ in self._checks)
        limits = ((x.kernel, x.argument) for x in checks if x.argument is not None)
        return ProbeTable(
            tuple(PrintSite(x.format, tuple(arg.width for arg in x.args[1:])) for x in prints),
            tuple((_text(x.access.span), str(x).partition(": kernel ")[2]) for x, _ in self._waits),
            checks,
            tuple(dict.fromkeys(limits)),
            len(self.counted),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.top = self._holds.apply(Fragment.get(self.top, platform))
        if self._printer:
            m.submodules.printer = self._printer
        if self._counters:
            m.submodules.counters = self._counters.logic
        words = {probes.SIGNATURE: Const(self.table.signature, 32)}
        words |= self._watch_waits(m) if self._waits else {}
        words |= self._watch_checks(m) if self._checks else {}
        words |= {self.table.first_counter + 2 * k: x for k, (_, x) in enumerate(self._counts)}
        _serve(m, self.probes, words, self.table.first_counter if self._counts else None)
        return m

    def _watch_waits(self, m: Module) -> dict[int, Value]:
        waits, moved = Signal(len(self._waits)), Signal(len(self.top.cores))
        quiet = Signal(self._quiet_bits + 1)
        m.d.sync += waits.eq(Cat(signal for _, signal in self._waits))
        m.d.sync += moved.eq(Cat(core.probes.moving for core in self.top.cores))
        with m.If(moved.any()):
            m.d.sync += quiet.eq(0)
        with m.Elif(~quiet[-1]):
            m.d.sync += quiet.eq(quiet + 1)
        masks = (waits[low : low + 32] for low in range(0, len(waits), 32))
        return {probes.STUCK: quiet[-1], **dict(enumerate(masks, start=probes.WAITS))}

    def _watch_checks(self, m: Module) -> dict[int, Value]:
        """A check takes three cycles to stop the accesses that follow it."""
        limits = dict(self._limits(m))
        site = Signal(range(len(self._checks) + 1))
        found = Signal(max(len(offset) for *_, offset in self._checks), reset_less=True)
        for number, (core, check, strobe, offset) in reversed(list(enumerate(self._checks, 1))):
            first, second = (Signal(len(offset), name="offset", reset_less=True) for _ in range(2))
            happened, failed = Signal(), Signal()
            limit = limits.get((core.kernel.name, check.memory.argument), check.memory.size_bytes)
            m.d.sync += [happened.eq(strobe), first.eq(offset), second.eq(first)]
            m.d.sync += failed.eq(happened & (first + check.size_bytes > limit))
            with m.If(failed & ~self._faulted):
                m.d.sync += [site.eq(number), found.eq(second), self._faulted.eq(1)]
        return dict(enumerate((site, found[:32], found[32:]), start=probes.FAULT))

    def _limits(self, m: Module) -> Iterator[tuple[tuple[str, int | None], Signal]]:
        bus = self.probes
        for address, key in enumerate(self.table.limits, start=self.table.first_limit):
            limit = Signal(32, reset_less=True)
            with m.If(bus.start & bus.write & (bus.address == address)):
                m.d.sync += limit.eq(bus.value)
            yield key, limit


def _serve(m: Module, bus: Any, words: Mapping[int, Value], first_counter: int | None) -> None:
    """Reads in two steps if there are counters, since those are many and far apart."""
    if first_counter is None:
        m.d.comb += [bus.result.eq(_select(m, bus.address, words)), bus.done.eq(bus.start)]
        return
    groups: dict[int, dict[int, Value]] = {}
    for address, value in words.items():
        groups.setdefault(address >> _GROUP_BITS, {})[address % (1 << _GROUP_BITS)] = value
    nearer = {k: Signal(probes.COUNT_BITS, name="group", reset_less=True) for k in groups}
    m.d.sync += [nearer[k].eq(_select(m, bus.address[:_GROUP_BITS], x)) for k, x in groups.items()]
    found, progress = Signal(probes.COUNT_BITS, reset_less=True), Signal(2)
    is_high = bus.address[0] & (bus.address >= first_counter)
    m.d.sync += progress.eq(Cat(bus.start, progress))
    with m.If(progress[0] & ~is_high):
        m.d.sync += found.eq(_select(m, bus.address[_GROUP_BITS:], nearer))
    m.d.comb += [bus.result.eq(Mux(is_high, found[32:], found[:32])), bus.done.eq(progress[-1])]


def _select(m: Module, index: Value, values: Mapping[int, Value]) -> Signal:
    chosen = Signal(max(map(len, values.values())))
    with m.Switch(index):
        for number, value in values.items():
            with m.Case(number):
                m.d.comb += chosen.eq(value)
    return chosen


def _is_always_probed(node: object) -> bool:
    if isinstance(node, ChannelAccess):
        return node.blocking and not isinstance(node.channel, Dispatch)
    return isinstance(node, Print)


def _text(place: object) -> str:
    """A file may have bytes that are not UTF-8, in its name or its lines."""
    return str(place).encode(errors="replace").decode()


def _check_site(core: Core, check: Check) -> CheckSite:
    memory, span = check.memory, check.span
    return CheckSite(
        kernel=core.kernel.name,
        span=replace(span, file=_text(span.file), text=_text(span.text), via=()),
        writes=check.writes,
        size_bytes=check.size_bytes,
        offset_bits=check.args[1].width,
        memory=memory.name,
        element_bytes=memory.element_bytes,
        memory_bytes=memory.size_bytes or 0,
        argument=memory.argument,
    )
