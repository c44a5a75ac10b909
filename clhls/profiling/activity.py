"""What each loop did with its cycles, in the user's words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from clhls.backend.stalls import Hold
from clhls.cost.memory import MemoryCost, MemoryTiming
from clhls.diagnostics import Span
from clhls.ir.dispatch import Dispatch
from clhls.ir.kinds import is_cached
from clhls.ir.nodes import Access, Atomic, ChannelAccess, ChannelRead, Const, Loop, Node, Store
from clhls.ir.objects import Channel
from clhls.plan.design import Body, Bottleneck, Cluster, Interlock, KernelPlan, LoopPlan, Order
from clhls.schedule.explain import cause

SATURATED = 0.8
"""The share of the beats that the bus can give, above which a wait is for bandwidth."""
WASTEFUL = 0.6
"""The share of the bytes in its beats that an access uses, below which its stride is at fault."""
ROW_BOUND = 0.25
"""The share of an SDRAM's time spent in opening rows, above which those are at fault."""

_CAUSES = {"memory": "dependence", "channel": "channel order"}


@dataclass(frozen=True)
class Measurement:
    counts: Counter[Any]
    """By the keys of `backend.counters`, summed over compute units."""
    memory: MemoryTiming
    """The one that was simulated."""
    stall: float
    """The chance that it pauses in a cycle."""

    @property
    def cycles(self) -> int:
        return self.counts[None, "cycles"]

    def efficiency(self, *accesses: Access) -> float:
        """Bytes used over bytes moved. A cache can make it more than 1."""
        used, beats = (sum(self.counts[x, what] for x in accesses) for what in ("bytes", "beats"))
        return used / (beats * self.memory.beat_bytes) if beats else 1.0

    @cached_property
    def memory_cost(self) -> MemoryCost:
        """Of a board's memory, which cannot read and write at once."""
        beats = sum(self.counts[None, "beats", way] for way in ("read", "write"))
        events = (self.counts[None, x] for x in ("row misses", "turnarounds", "refreshes"))
        return self.memory.counted_cost(beats, *events, occupied=self.counts[None, "occupied"])

    @property
    def misses_rows(self) -> bool:
        return self.memory_cost.row_misses > ROW_BOUND * self.memory_cost.cycles


@dataclass(frozen=True)
class Stall:
    """Cycles are the mean over compute units."""

    cause: str
    span: Span
    text: str
    subject: Node | None = None
    cycles: float = 0.0
    hidden: float = 0.0
    """The part of `cycles` in which the loop could have started another invocation."""
    help: str = ""
    """Where the remedy is not the same for all stalls with its cause."""

    @property
    def felt(self) -> float:
        return self.cycles - self.hidden

    @property
    def is_channel_wait(self) -> bool:
        return self.cause in ("channel empty", "channel full")


@dataclass(eq=False)
class Activity:
    """Of a loop, or of a kernel's outermost body. Cycles are the mean over compute units."""

    kernel: KernelPlan
    plan: LoopPlan | None
    parent: Activity | None
    measurement: Measurement
    stalls: list[Stall] = field(default_factory=list)
    inner: list[Activity] = field(default_factory=list)
    polls: float = 0.0
    """The iterations that only found a channel empty or full."""

    @property
    def body(self) -> Body:
        return self.plan.body if self.plan else self.kernel.body

    @property
    def origin(self) -> str:
        return self.plan.loop.hints.origin if self.plan else "kernel"

    @property
    def span(self) -> Span:
        """A loop over work-items has no line of its own. It takes that with the most effects."""
        if self.origin != "items":
            return self.plan.loop.span if self.plan else self.kernel.kernel.span
        effects = self.effects()
        spans = [x.span for x in effects if not isinstance(x, Loop)] or [x.span for x in effects]
        lines = Counter(span.line for span in spans)
        return max(spans, key=lambda span: lines[span.line], default=self.kernel.kernel.span)

    @property
    def work(self) -> float:
        return self.mean("tokens") - self.polls

    def total(self, *what: object) -> int:
        return self.measurement.counts[self.body, *what]

    def mean(self, *what: object) -> float:
        return self.total(*what) / self.kernel.compute_units

    def nodes(self) -> Iterator[Node]:
        return (node for cluster in self.body.clusters for node in cluster.nodes)

    def effects(self) -> list[Node]:
        found = (node for node in self.nodes() if isinstance(node, Access | ChannelAccess | Loop))
        return sorted(found, key=lambda node: node.span.line)

    def walk(self) -> Iterator[Activity]:
        yield self
        for each in self.inner:
            yield from each.walk()

    def bus_load(self, direction: str) -> float:
        """The share of the bus that anyone used while this was busy."""
        measurement = self.measurement
        used: float = self.total("beats", direction)
        if not measurement.memory.duplex:
            ways = ("read", "write")
            everyone = max(sum(measurement.counts[None, "beats", way] for way in ways), 1)
            used = sum(self.total("beats", way) for way in ways)
            used *= measurement.counts[None, "occupied"] / everyone
        return used / max(self.total("busy"), 1) / (1 - measurement.stall)

    def awaited_order(self) -> Bottleneck | None:
        """What keeps the iterations from overlapping, if anything does for half of the time."""
        if self.plan and self.plan.controller == "ring" and self.plan.exclusive:
            return self.plan.bottleneck
        order = max(self.body.orders, key=lambda each: self.total("ordered", each), default=None)
        return (
            order.reason
            if order and 2 * self.total("ordered", order) > self.total("busy")
            else None
        )


def direction_of(access: Access) -> str:
    return "write" if isinstance(access, Store) else "read"


def channel_of(access: ChannelAccess) -> tuple[Channel, int]:
    assert isinstance(access.index, Const)
    return access.channel, access.index.value


def activities(kernel: KernelPlan, measurement: Measurement) -> Activity:
    """That of the outermost body, with the others inside it."""
    holds: dict[Body, list[Hold]] = {}
    for (subject, what, *rest), cycles in measurement.counts.items():
        if what == "held" and cycles:
            holds.setdefault(subject, []).extend(rest)

    def build(plan: LoopPlan | None, parent: Activity | None) -> Activity:
        activity = Activity(kernel, plan, parent, measurement)
        overlaps = plan is not None and not plan.exclusive
        activity.inner = [build(each, activity) for each in activity.body.loops.values()]
        for hold in holds.get(activity.body, ()):
            cycles, hidden = activity.mean("held", hold), activity.mean("draining", hold) * overlaps
            activity.stalls.append(replace(_describe(activity, hold), cycles=cycles, hidden=hidden))
        if polling := _polling(activity):
            activity.stalls.append(polling)
            activity.polls = polling.cycles
        return activity

    return build(None, None)


def _describe(activity: Activity, hold: Hold) -> Stall:
    match subject := hold.subject:
        case Loop():
            inner = next(
                each for each in activity.inner if each.body is activity.body.loops[subject].body
            )
            what = "work-items" if inner.origin == "items" else "loop"
            at = f"line {inner.span.line}" if inner.span.file == activity.span.file else inner.span
            return Stall("inner loop", activity.span, f"waits for the {what} at {at}")
        case ChannelAccess():
            return _channel(subject)
        case Store() if hold.kind == "acknowledgement":
            text = f"a later access waits until this store to '{subject.memory.name}' is in memory"
            return Stall("dependence", subject.span, text)
        case Access() if subject in activity.body.units:
            return _memory(activity, subject)
        case Access() if is_cached(subject):
            text = f"the cache of '{subject.memory.name}' fetches or writes back"
            remedy = "make accesses that are near in time near in memory, or allow more block RAM"
            return Stall("latency", subject.span, text, help=remedy)
        case Access():
            text = f"another store has the one write port of '{subject.memory.name}'"
            return Stall(
                "collision", subject.span, text, help="give each store an array of its own"
            )
        case Interlock(load=load):
            text = f"an earlier iteration has yet to store to the same word of '{load.memory.name}'"
            return Stall("collision", load.span, text, help="spread the accesses over more words")
        case Order():
            return _scheduled(subject.reason)
        case Cluster() if hold.kind == "turns":
            return Stall("channel order", activity.span, "two calls share one channel")
        case Cluster(bottleneck=reason):
            reason = reason or activity.body.bottleneck
            return (
                _scheduled(reason)
                if reason
                else Stall("interval", activity.span, f"the loop has II={subject.ii}")
            )
    return _outside(activity) if hold.kind == "outside" else _passing(activity)


def _outside(activity: Activity) -> Stall:
    if activity.plan:
        return Stall("back pressure", activity.span, "what follows the loop is not ready")
    if activity.measurement.counts[None, "beats", "write"]:
        return Stall("latency", activity.span, "the kernel waits until its last store is in memory")
    return _passing(activity)


def _passing(activity: Activity) -> Stall:
    plan = activity.plan
    if plan and plan.controller == "ring" and plan.bottleneck and not activity.inner:
        return _scheduled(plan.bottleneck)
    return Stall("fill and drain", activity.span, "the pipeline fills or drains")


def _scheduled(reason: Bottleneck) -> Stall:
    return Stall(_CAUSES.get(reason.kind, reason.kind), reason.span, cause(reason))


def _channel(access: ChannelAccess) -> Stall:
    if isinstance(access.channel, Dispatch):
        return Stall("dispatch", access.span, "the compute unit waits for a work-group")
    state = "empty" if isinstance(access, ChannelRead) else "full"
    channel, index = channel_of(access)
    name = channel.name_of(index)
    return Stall(f"channel {state}", access.span, f"channel '{name}' is {state}", access)


def _memory(activity: Activity, access: Access) -> Stall:
    name, direction = access.memory.name, direction_of(access)
    if isinstance(access, Atomic):
        return Stall("atomic", access.span, f"an atomic update of '{name}' waits its turn", access)
    if activity.bus_load(direction) < SATURATED:
        verb = "store to" if isinstance(access, Store) else "load of"
        return Stall("latency", access.span, f"the {verb} '{name}' is slow to be answered", access)
    if (used := activity.measurement.efficiency(access)) < WASTEFUL:
        text = f"the bus is full, and '{name}' uses {used:.0%} of the bytes that it {direction}s"
        return Stall("stride", access.span, text, access)
    return Stall("bandwidth", access.span, f"'{name}' waits for the bus, which is full", access)


def _polling(activity: Activity) -> Stall | None:
    """A loop round a call that does not block is as good as stalled while nothing moves."""
    counts = activity.measurement.counts
    calls = [node for node in activity.nodes() if isinstance(node, ChannelAccess)]
    moved = [counts[channel_of(call), "elements"] for call in calls]
    moved += [counts[access, "count"] for access in activity.body.units]
    refusals = {
        call: counts[channel_of(call), "empty" if isinstance(call, ChannelRead) else "full"]
        for call in calls
        if not call.blocking
    }
    if not refusals or activity.inner:
        return None
    call = max(refusals, key=refusals.__getitem__)
    polls = min(activity.total("tokens") - max(moved), refusals[call])
    return replace(_channel(call), cycles=polls) if polls > 0 else None
