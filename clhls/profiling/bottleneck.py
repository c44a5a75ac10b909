"""Names the one thing that most limits a launch.

Of the kernels that channels join, the bottleneck is in the one that waits least for the others. In
that kernel, each loop is a suspect for the cycles that it spends on neither its inner loops nor
what follows it. So is each loop that fails to keep its inner loops busy, and so are idle compute
units. The suspect with the most cycles is named.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clhls.diagnostics import Span
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Barrier, ChannelAccess, Effect, walk
from clhls.ir.objects import Channel
from clhls.profiling.activity import WASTEFUL, Activity, Stall, channel_of, direction_of
from clhls.schedule.explain import cause

_NOTABLE = 0.2
"""The share of a loop's or a kernel's cycles below which a kind of stall is not its limit."""
_FULL_BUS = 0.9

_HELP = {
    "bandwidth": "move fewer bytes: use narrower types, or keep on chip what is used again",
    "row misses": "put what neighbouring iterations use side by side in memory",
    "stride": "put what neighbouring iterations use side by side in memory",
    "latency": "read ahead into a private or local array, or let more iterations overlap",
    "atomic": "gather the updates in local memory, and write each total once",
    "fill and drain": "give each invocation more iterations, or let invocations overlap",
    "barrier": "use larger work-groups, or allow more private copies of local memory",
    "in turn": "merge the inner loops, or make the iterations round them independent",
    "compute units": "launch more and smaller work-groups, or build fewer units",
}


@dataclass(frozen=True)
class Verdict:
    kind: str
    kernel: str
    span: Span
    cycles: float
    message: str
    help: str = ""


def find_bottleneck(launched: str, roots: Sequence[Activity], sources: Sequence[Kernel]) -> Verdict:
    """`sources` are the kernels as the front end made them, with their barriers."""
    joined = _joined(launched, roots)
    root = max(joined, key=lambda each: max(unit_cycles(each)) - _channel_waits(each))
    if _channel_waits(root) > _NOTABLE * root.measurement.cycles and (found := _channel(root)):
        return found
    source = next(each for each in sources if each.name == root.kernel.kernel.name)
    suspects = [_own_limit(each) for each in root.walk()]
    suspects += [*lost_overlaps(root, source), *_idle_units(root)]
    verdict = max(suspects, key=lambda each: each.cycles)
    if verdict.kind == "iterations":  # a phase that idles for a third of the time is not the limit
        waits = [x for x in suspects if x.kind == "barrier" and 2 * x.cycles > verdict.cycles]
        verdict = max(waits, key=lambda each: each.cycles, default=verdict)
    return replace(verdict, message=verdict.message + _waiters(root, joined))


def unit_cycles(root: Activity) -> list[int]:
    counts = root.measurement.counts
    return [counts[root.kernel, "busy", unit] for unit in range(root.kernel.compute_units)]


def lost_overlaps(root: Activity, source: Kernel) -> Iterator[Verdict]:
    """For each loop, the cycles that it waits for inner loops while even the busiest is free."""
    for outer in root.walk():
        if outer.plan is None or not outer.inner:
            continue
        busiest = max(outer.inner, key=_occupied)
        waited = sum(stall.felt for stall in outer.stalls if stall.cause == "inner loop")
        if (lost := waited - _occupied(busiest)) <= 0:
            continue
        has_phases = any(each.origin == "items" for each in outer.walk() if each is not outer)
        if has_phases and (barrier := _barrier_after(busiest, source)):
            text = "work-items wait at the barrier, and too few other groups fill the gap"
            yield _verdict(outer, Stall("barrier", barrier, text), lost)
        elif reason := outer.awaited_order():
            text = f"the inner loops of {_subject(outer)} run in turn, because {cause(reason)}"
            yield _verdict(outer, Stall("in turn", reason.span, text), lost)
        elif delays := [x for each in busiest.walk() for x in _own_stalls(each) if x.hidden]:
            yield _verdict(outer, max(delays, key=lambda stall: stall.hidden), lost)


def _verdict(activity: Activity, stall: Stall, cycles: float) -> Verdict:
    name, remedy = activity.kernel.kernel.name, stall.help or _HELP.get(stall.cause, "")
    return Verdict(stall.cause, name, stall.span, cycles, stall.text, remedy)


def _own_stalls(activity: Activity) -> list[Stall]:
    others = ("inner loop", "back pressure")
    return [x for x in activity.stalls if x.cause not in others and not x.is_channel_wait]


def _occupied(activity: Activity) -> float:
    """The cycles in which the loop, or one inside it, could not have taken more work."""
    stalled = sum(stall.felt for stall in activity.stalls if stall.cause != "back pressure")
    return max([activity.work + stalled, *map(_occupied, activity.inner)])


def _subject(activity: Activity) -> str:
    match activity.origin:
        case "kernel":
            return "the kernel"
        case "items" | "groups":
            return f"the pipeline of work-{activity.origin}"
    return f"the loop at line {activity.span.line}"


def _own_limit(activity: Activity) -> Verdict:
    by_cause: dict[str, list[Stall]] = defaultdict(list)
    for stall in _own_stalls(activity):
        by_cause["bandwidth" if stall.cause == "stride" else stall.cause].append(stall)
    felt = {kind: sum(stall.felt for stall in each) for kind, each in by_cause.items()}
    cycles = activity.work + sum(felt.values())
    kind = max(felt, key=felt.__getitem__, default=None)
    if kind is None or felt[kind] < _NOTABLE * cycles:
        direction = max(("read", "write"), key=activity.bus_load)
        if activity.bus_load(direction) >= _FULL_BUS and (traffic := _bus(activity, direction)):
            return _verdict(activity, traffic, cycles)
        return _full_rate(activity, cycles)
    stall = max(by_cause[kind], key=lambda each: each.felt)
    if kind == "bandwidth":
        assert isinstance(stall.subject, Access)
        stall = _bus(activity, direction_of(stall.subject)) or stall
    if activity.plan is None and kind in ("latency", "fill and drain"):
        verdict = _verdict(activity, stall, cycles)
        return replace(verdict, help="give each launch more work, in a loop or in work-items")
    text = stall.text
    if kind == "latency" and (reason := activity.awaited_order()):
        text += f", and nothing overlaps that, because {cause(reason)}"
    if activity.plan:
        text += (
            f": {_subject(activity)} takes {cycles / max(activity.work, 1):.3g} cycles an iteration"
        )
        if kind in ("latency", "fill and drain") and (times := activity.total("invocations")) > 1:
            text += f", and starts {times:,} times"
    return _verdict(activity, replace(stall, text=text), cycles)


def _bus(activity: Activity, direction: str) -> Stall | None:
    """Blames the access that takes the most beats, or that wastes the most."""
    measurement = activity.measurement
    duplex, share = measurement.memory.duplex, min(activity.bus_load(direction), 1)
    accesses = [x for x in activity.body.units if not duplex or direction_of(x) == direction]
    if not accesses:
        return None
    load = f"the bus {direction}s at {share:.0%} of its full rate"
    if not duplex:
        load = f"the board's memory is busy in {share:.0%} of the cycles"
    if measurement.misses_rows:
        cost = measurement.memory_cost
        choppiest = max(accesses, key=lambda each: measurement.counts[each, "bursts"])
        text = f"{load}, and spends {cost.row_misses / cost.cycles:.0%} of that in opening rows"
        return Stall("row misses", choppiest.span, text)
    if measurement.efficiency(*accesses) >= WASTEFUL:
        hungriest = max(accesses, key=lambda each: measurement.counts[each, "beats"])
        return Stall("bandwidth", hungriest.span, load)
    worst = max(
        accesses, key=lambda x: measurement.counts[x, "beats"] * (1 - measurement.efficiency(x))
    )
    text = (
        f"{load}, and '{worst.memory.name}' uses {measurement.efficiency(worst):.0%} of each beat"
    )
    return Stall("stride", worst.span, text)


def _full_rate(activity: Activity, cycles: float) -> Verdict:
    iterations, times = activity.total("tokens"), activity.total("invocations")
    kind, text = "iterations", f"{_subject(activity)} runs at full rate"
    if activity.origin in ("items", "groups"):
        remedy = "add lanes with num_simd_work_items, or units with num_compute_units"
    else:
        trips = round(iterations / max(times, 1))
        # The first factor that leaves few lanes idle in the last iteration.
        factor = min((4, 2, 3, 5), key=lambda lanes: round(-trips % lanes / max(trips, 1), 1))
        remedy = f"unroll it, as with '#pragma unroll {factor}'"
        if activity.parent and activity.parent.plan and activity.parent.origin != "generated":
            kind = "inner loop"
            text += f", but {_subject(activity.parent)} waits for its {trips:,} iterations"
    return replace(_verdict(activity, Stall(kind, activity.span, text), cycles), help=remedy)


def _barrier_after(phase: Activity, source: Kernel) -> Span | None:
    """The barrier that ends the phase, or else the last."""
    spans = {node.span for each in phase.walk() for node in each.effects()}
    barrier, reached = None, False
    for node in walk(source.body):
        if isinstance(node, Barrier):
            barrier = node.span
            if reached:
                break
        reached |= isinstance(node, Effect) and node.span in spans
    return barrier


def _idle_units(root: Activity) -> Iterator[Verdict]:
    busy = unit_cycles(root)
    if len(busy) > 1:
        share = sum(busy) / len(busy) / max(*busy, 1)
        text = (
            f"the {len(busy)} compute units are busy for only {share:.0%} of the launch, on average"
        )
        yield _verdict(root, Stall("compute units", root.span, text), max(busy) * (1 - share))


def _channel_stalls(root: Activity) -> list[Stall]:
    return [stall for each in root.walk() for stall in each.stalls if stall.is_channel_wait]


def _channel_waits(root: Activity) -> float:
    polls = max(each.polls for each in root.walk())
    return root.measurement.counts[root.kernel, "channel waits"] + polls


def _channel(root: Activity) -> Verdict | None:
    """Even the busiest kernel waits, so no kernel is at fault."""
    stall = max(_channel_stalls(root), key=lambda each: each.cycles, default=None)
    if stall is None:
        return None
    assert isinstance(stall.subject, ChannelAccess)
    counts, key = root.measurement.counts, channel_of(stall.subject)
    remedy = "send more before waiting for an answer"
    if counts[key, "full"] > _NOTABLE / 4 * root.measurement.cycles:
        remedy = "give the channel a greater depth"
    text = f"{stall.text}, and the kernels run one after another rather than together"
    return replace(_verdict(root, replace(stall, text=text), stall.cycles), help=remedy)


def _waiters(root: Activity, joined: Sequence[Activity]) -> str:
    """A clause for the kernel that waits longest at a channel of the bottleneck's."""
    waits = [
        (stall, other)
        for other in joined
        for stall in _channel_stalls(other)
        if other is not root
        and isinstance(stall.subject, ChannelAccess)
        and channel_of(stall.subject) in _channels(root)
        and stall.cycles > _NOTABLE * root.measurement.cycles
    ]
    if not waits:
        return ""
    stall, other = max(waits, key=lambda pair: pair[0].cycles)
    return f"; so {stall.text}, and kernel '{other.kernel.kernel.name}' waits"


def _channels(root: Activity) -> set[tuple[Channel, int]]:
    nodes = (node for each in root.walk() for node in each.nodes())
    return {channel_of(node) for node in nodes if isinstance(node, ChannelAccess)}


def _joined(launched: str, roots: Sequence[Activity]) -> list[Activity]:
    """The launched kernel, or the one whose datapath runs it, and those that channels reach."""
    hosts = {x.name: root.kernel.kernel.name for root in roots for x in root.kernel.kernel.guests}
    launched = hosts.get(launched, launched)
    ends = {root: _channels(root) if root.kernel.compute_units == 1 else set() for root in roots}
    joined = [root for root in roots if root.kernel.kernel.name == launched]
    for root in joined:
        joined += [each for each in roots if each not in joined and ends[each] & ends[root]]
    return joined
