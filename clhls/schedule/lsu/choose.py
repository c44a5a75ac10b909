"""Chooses the load-store unit of each global access."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from clhls.cost.queues import plan_queue
from clhls.cost.unit_areas import load_area
from clhls.ir.nodes import TRUE, Access, Atomic, LsuKind, Node, Store, Stride
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.schedule.lsu.units import plan_atomic, plan_load, plan_store
from clhls.target import Target

_COLD_CYCLES = 24
"""An access that comes no oftener than this gains nothing from keeping a line."""
_BRAMS_TO_SPARE = 100
"""On a smaller device, only the source can ask for a cache or a prefetcher."""
_ASKED = "the source asks for it"

_Choice = tuple[LsuKind, str]
"""A kind, and the reason for it."""


@dataclass(frozen=True)
class Demand:
    """What a body asks of the units in it."""

    interval: int
    """The fewest cycles between tokens."""
    lap: int | None
    """The same for a loop that runs an iteration at a time: its stores can still pile up."""
    loads: int
    interleaved: bool
    """Neighbouring tokens are neighbours in the loop round this one."""
    waits_for_each: bool
    """A loop that does little but wait for its loads, an iteration at a time."""
    refills_often: bool
    """A short loop that drains before its next invocation starts."""
    stale: Container[Access]
    """Loads that the kernel's own stores keep making drop their lines."""
    sequential: Container[Node]
    steady: Container[Node]
    """The sequential loads whose predicates, and what they read, hold still while the loop runs."""
    near: Container[Node]
    """The stores that have a small cluster to themselves."""
    lean: bool
    """Area matters more than the rate of this body's accesses."""
    least_queues: bool


def choose_unit(
    access: Access, demand: Demand, target: Target, *, counted: bool
) -> LoadPlan | StorePlan | AtomicPlan:
    """A `counted` store tells how many of its requests have been acknowledged."""
    interval, least = demand.interval, demand.least_queues
    if isinstance(access, Atomic):
        plan = plan_atomic(access.kind, target, interval=interval, least=least)
        return replace(plan, polls=access.handover.polls)
    strides = access.strides[demand.interleaved :] or ("unknown",)
    stride = strides[0] if isinstance(strides[0], int) else None
    if access.volatile and stride is not None and stride < 0:
        stride = None  # a unit that runs backwards would reverse the parts of a merged access
    size, align = access.size_bytes, access.align_bytes
    if isinstance(access, Store):
        interval = demand.lap or interval
        plain = _plain_kind(access, strides[0], demand, target)
        kind, reason = (access.lsu, _ASKED) if access.lsu else plain
        store = plan_store(
            size,
            align,
            access.mask.width,
            stride,
            kind,
            target,
            interval=interval,
            counted=counted,
            sequential=access in demand.sequential,
            near=access in demand.near,
            least=least,
        )
        return replace(store, reason=reason)
    kind, reason = _load_kind(access, strides, demand, target)
    load = plan_load(
        size,
        align,
        stride,
        kind,
        target,
        interval=interval,
        cache_bytes=access.cache_bytes,
        rivals=demand.loads - 1,
        conditional=access.pred is not TRUE,
        sequential=access in demand.sequential,
        steady=access in demand.steady,
        least=least,
    )
    return replace(load, reason=reason)


def with_room(load: LoadPlan, answers: int, target: Target) -> LoadPlan:
    """The unit, with a deeper queue at its exit if it could not keep that many answers."""
    if answers <= load.capacity:
        return load
    queue = plan_queue(8 * load.shape.size_bytes, max(answers, 2), target)
    latency_cycles = load.latency_cycles + queue.latency_cycles
    if load.steady and load.steps is None:  # it answers unasked, so no queue may follow it
        latency_cycles -= load.arrivals.latency_cycles
        roomy = replace(load, arrivals=queue, capacity=queue.depth, latency_cycles=latency_cycles)
    else:
        latency_cycles -= load.responses is not None
        capacity = load.capacity + queue.depth
        roomy = replace(load, responses=queue, capacity=capacity, latency_cycles=latency_cycles)
    return replace(roomy, area=load_area(roomy, target))


def _is_near(stride: Stride, access: Access, target: Target) -> bool:
    """Whether such a step often stays in the line, or goes on to the next."""
    reach = max(target.bus_width // 8 - 1, access.size_bytes)
    return isinstance(stride, int) and abs(stride) <= reach


def _plain_kind(access: Access, stride: Stride, demand: Demand, target: Target) -> _Choice:
    if demand.interval >= _COLD_CYCLES:
        return "pipelined", "it is used too seldom to gain from keeping a line"
    in_one_beat = access.size_bytes <= min(access.align_bytes, target.bus_width // 8)
    far = stride != "unknown" and not _is_near(stride, access, target)
    if far and in_one_beat:
        return "pipelined", "one access is far from the next"
    if far:
        return "burst-coalesced", "an element may take more than one beat"
    return (
        "burst-coalesced",
        f"one access {'may be' if stride == 'unknown' else 'is'} near the next",
    )


def _load_kind(
    load: Access, strides: tuple[Stride, ...], demand: Demand, target: Target
) -> _Choice:
    if load.volatile:
        return "pipelined", "the pointer is volatile"
    if load.lsu:
        return load.lsu, _ASKED
    inner, outer = (*strides, "unknown")[:2]
    near = _is_near(inner, load, target)
    if demand.waits_for_each and (near or inner == "unknown"):
        return "burst-coalesced", "the loop waits for each load, and most find their line at hand"
    is_hot = demand.interval < _COLD_CYCLES and load not in demand.stale
    if is_hot and target.capacity.brams >= _BRAMS_TO_SPARE:
        revisits = isinstance(outer, int) and abs(outer) < target.bus_width // 8
        if revisits and (demand.refills_often or not (near or inner == "unknown")):
            return "cached", "the loop round this one comes back to the same lines"
        if demand.refills_often and near and inner != 0 and outer != "unknown":
            return "prefetching", "the loop drains after each row, and the next most likely follows"
    return _plain_kind(load, inner, demand, target)
