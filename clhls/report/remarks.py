"""Why a kernel is slower or larger than it might be, and what would help."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import get_args

from clhls.analysis.dependence import scopes
from clhls.cost.area import kernel_area, total
from clhls.cost.duration import Durations, short_trips
from clhls.diagnostics import Diagnostic, counted
from clhls.ir.kernel import Kernel, Module
from clhls.ir.kinds import is_cached, is_global
from clhls.ir.nodes import Access, Atomic, ChannelAccess, Load, Loop, Store, walk
from clhls.ir.objects import Memory, Space
from clhls.options import BUS_WIDTHS
from clhls.plan.decisions import Slowing
from clhls.plan.design import Bottleneck, KernelPlan, LoopPlan
from clhls.report.certainty import surely_carried
from clhls.report.data import UNITS, interval, listed
from clhls.report.literals import costly_literals
from clhls.report.loops import guards_overlap, is_exact, on_the_cycle, steps
from clhls.report.memory import variables
from clhls.report.names import Names
from clhls.report.traffic import Traffic
from clhls.schedule.explain import cause
from clhls.schedule.onchip.memories import copies_reason, replica_area
from clhls.target import Target

_WORTH_A_REMARK = Fraction(5, 4)
"""How much longer than it might an iteration must take."""


def remarks(plan: KernelPlan, source: Module, target: Target) -> list[Diagnostic]:
    traffic = Traffic(plan, source, target)
    written = next(each for each in source.kernels if each.name == plan.kernel.name)
    checks, names = _Checks(plan, written, target), Names(plan)
    found = [*_aliasing(plan), *_arbiters(plan), *_budget(plan, checks)]
    found += costly_literals(written, plan.kernel, target)
    for loop in plan.body.all_loops():
        found += () if loop.loop.hints.task else _too_few_copies(loop, checks)
        if loop.loop.hints.origin in ("source", "items") and not loop.loop.hints.task:
            found += [*_interval(loop, checks, names), *_bus(loop, plan, traffic)]
    return sorted(dict.fromkeys(found), key=lambda each: (each.span.file, each.span.line))


@dataclass(frozen=True)
class _Checks:
    """Whether a remedy could be followed."""

    plan: KernelPlan
    source: Kernel
    target: Target

    def may_promise(self, loop: LoopPlan, bottleneck: Bottleneck) -> bool:
        """Whether `ivdep` may be true, and would lift the order."""
        accesses = (each for each in bottleneck.operations if isinstance(each, Access))
        hints = loop.loop.hints
        if hints.origin != "source" or any(x.atomic or x.handover.flag for x in accesses):
            return False
        return not surely_carried(self.source, hints.id, bottleneck.variable)

    def has_room_to_double(self, *memories: Memory) -> bool:
        target, wholes = self.target, {each.bank_of or each for each in memories}
        area = total(kernel_area(self.plan, target))
        for ram in (ram for lanes in self.plan.rams for ram in lanes):
            if (ram.memory.bank_of or ram.memory) in wholes:
                now, then = (replica_area(ram.memory, k * ram.copies, target) for k in (1, 2))
                area += (then - now).scaled(max(len(ram.readers), 1))
        return area.fits(target.free)

    def more_copies(self, memory: Memory) -> list[str]:
        remedy = f"give '{memory.name}' more copies, with the attribute 'private_copies'"
        return [remedy] * self.has_room_to_double(memory)


def _interval(plan: LoopPlan, checks: _Checks, names: Names) -> Iterator[Diagnostic]:
    bottleneck, kernel = plan.bottleneck, checks.plan.kernel
    if plan.ii == 1 or bottleneck is None or bottleneck.kind in ("pragma", *get_args(Slowing)):
        return
    what = "the loop" if plan.loop.hints.origin == "source" else "the work-item pipeline"
    rate = (
        "runs its inner loops in turn"
        if plan.body.loops
        else f"has {interval(plan.ii, is_exact(plan))}"
    )
    message = f"{what} {rate} because {cause(bottleneck)}"
    if bottleneck.kind != "recurrence":
        yield Diagnostic("remark", bottleneck.span, message, _remedy(plan, bottleneck, checks))
        return
    if path := steps(on_the_cycle(plan, bottleneck), names):
        named = ["an inner loop" if each == "loop" else each for each in path]
        message += f", through: {listed(named, 5)}"
    if plan.interleaving > 1 and plan.ii > plan.body.ii:
        lap_cycles = Durations(short_trips).lap(plan)
        message += (
            f"; it takes {lap_cycles:.0f} cycles to come round, and only {plan.interleaving} "
            "invocations are interleaved"
        )
    yield Diagnostic("remark", bottleneck.span, message, _loosen(plan, bottleneck, kernel))


def _loosen(plan: LoopPlan, recurrence: Bottleneck, kernel: Kernel) -> str:
    if plan.interleaving > 1 and plan.interleaving == plan.loop.hints.max_interleaving:
        return "raise 'max_interleaving', or leave it out"
    path = on_the_cycle(plan, recurrence)
    if any(isinstance(node, Loop | Atomic) for node in path):
        return ""
    if loads := [node for node in path if isinstance(node, Load) and is_global(node)]:
        buffers = listed(f"'{load.memory.name}'" for load in loads)
        return f"copy {buffers} into an array on chip first, where a read takes a cycle"
    if not {recurrence.span, *(node.span for node in path)}.isdisjoint(kernel.notes.reductions):
        relax = "pass -fp-relaxed to let the compiler reassociate it (that changes rounding)"
        by_hand = f", or keep {plan.ii + 1} partial results in a shifted array"
        return relax + by_hand * (plan.interleaving == 1)
    clock = "lower --clock, which fits more of the path into a cycle"
    is_outermost = any(
        plan.loop.hints.label == x.hints.label for x in kernel.body if isinstance(x, Loop)
    )
    if not is_outermost or any(isinstance(node, ChannelAccess) for node in walk(plan.loop.body)):
        return clock
    return (
        "do several independent ones in one launch, as work-items or in an outer loop, so that "
        f"they interleave; or {clock}"
    )


def _remedy(plan: LoopPlan, bottleneck: Bottleneck, checks: _Checks) -> str:
    name, is_source = bottleneck.variable, plan.loop.hints.origin == "source"
    kernel = checks.plan.kernel
    promise = f"if no two iterations touch one element, add '#pragma ivdep array({name})'"
    match bottleneck.kind, bottleneck.operations:
        case "memory", [Access() as access, *_] if _declares(plan, access.memory, kernel):
            return "".join(checks.more_copies(access.memory))
        case "memory", operations if any(isinstance(each, Atomic) for each in operations):
            return ""
        case "memory", [access, *_] if is_source and is_global(access):
            copy = "work on a copy in an array on chip"
            return f"{promise}; else {copy}" if checks.may_promise(plan, bottleneck) else copy
        case "memory", _ if not plan.body.loops and checks.may_promise(plan, bottleneck):
            return promise
        case "port", [access, *_] if is_cached(access):
            return ""
        case "port", [Store(), *_]:
            return f"split '{name}' into arrays that are each written once in an iteration"
        case "port", [Load(memory=memory), *_] if checks.has_room_to_double(memory):
            return (
                f"raise 'max_replicates' on '{name}': by default its replicas get half the device"
            )
        case "channel", []:
            return "pass the values in one call, as a vector or a struct"
    return ""


def _declares(plan: LoopPlan, memory: Memory, kernel: Kernel) -> bool:
    loop = scopes(kernel.body).get(memory)
    return loop is not None and loop.hints.label == plan.loop.hints.label


def _too_few_copies(plan: LoopPlan, checks: _Checks) -> Iterator[Diagnostic]:
    """Short inner loops need many iterations round them under way, to hide a load's latency."""
    body, origin, kernel = plan.body, plan.loop.hints.origin, checks.plan.kernel
    durations = Durations(short_trips)
    needs = [durations.invocation(each).cycles for each in body.loops.values() if each.trips]
    if (
        not needs
        or len(needs) < len(body.loops)
        or durations.interval(body) <= _WORTH_A_REMARK * max(needs)
    ):
        return
    for order in body.orders:
        match order.reason.operations:
            case [Access(memory=memory), *_] if order.distance > 1 and _declares(
                plan, memory, kernel
            ):
                units = UNITS.get(origin, "iterations")
                message = (
                    f"only {order.distance} {units} can be under way, each with its copy of "
                    f"'{memory.name}': one takes about {durations.interval(body):.0f} cycles, and "
                    f"could take {max(needs):.0f}"
                )
                larger = ["use larger work-groups"] * (origin == "groups")
                remedy = "; or ".join([*larger, *checks.more_copies(memory)])
                yield Diagnostic("remark", memory.span, message, remedy)


def _bus(plan: LoopPlan, owner: KernelPlan, traffic: Traffic) -> Iterator[Diagnostic]:
    # A cache, and the engine of the atomics, may well serve an access without the bus.
    uncached = [access for access, unit in plan.body.units.items() if unit.kind != "cached"]
    uncached = [access for access in uncached if not isinstance(access, Atomic)]
    units = owner.compute_units
    beats, target = traffic.limiting(plan, uncached), traffic.target
    cost = traffic.cost(plan, beats)
    cycles = units * cost.cycles
    if cycles <= _WORTH_A_REMARK * plan.ii or plan.body.loops:
        return
    takes = f"so an iteration takes {cycles:.3g} cycles, if every access is enabled"
    remedy = "put what neighbouring iterations use side by side in memory"
    if unmerged := [x for x in beats if _is_volatile_stream(plan, x, traffic)]:
        worst = max(unmerged, key=beats.__getitem__)
        if 2 * sum(beats[each] for each in unmerged) >= sum(beats.values()):
            message = f"'{worst.memory.name}' is volatile and takes a beat for each access, {takes}"
            remedy = "leave out 'volatile', or unroll the loop so that neighbouring loads merge"
            yield Diagnostic("remark", worst.span, message, remedy)
            return
    misses = {x: traffic.cost(plan, [x]).row_misses for x in beats}
    if 2 * sum(misses.values()) >= cost.data:
        worst = max(misses, key=misses.__getitem__)
        what = "stride" if isinstance(traffic.stride(plan, worst), int) else "scattered access"
        message = f"this {what} keeps opening other rows of the SDRAM, {takes}"
        yield Diagnostic("remark", worst.span, message, remedy)
        return
    wasted = {x: (1 - traffic.bus_use(plan, x)) * each for x, each in beats.items()}
    if 2 * sum(wasted.values()) >= sum(beats.values()):
        worst = max(wasted, key=wasted.__getitem__)
        is_regular = isinstance(traffic.stride(plan, worst), int)
        what = "stride" if is_regular else "scattered access"
        message = f"this {what} wastes {1 - traffic.bus_use(plan, worst)} of the bus, {takes}"
        yield Diagnostic("remark", worst.span, message, remedy)
        return
    lanes = units * owner.kernel.attributes.simd * plan.loop.hints.unrolled
    what = "compute units" if units > 1 else "lanes" if lanes > 1 else "accesses"
    limit = f"{target.bus_width}-bit bus" if traffic.timing.duplex else "rate of the board's memory"
    message = f"these {what} exceed the {limit}, {takes}"
    hungriest = max(beats, key=beats.__getitem__)
    yield Diagnostic("remark", hungriest.span, message, _relieve(lanes, cycles / plan.ii, target))


def _is_volatile_stream(plan: LoopPlan, access: Access, traffic: Traffic) -> bool:
    """Whether it wastes the bus although its addresses follow each other."""
    is_dense = traffic.stride(plan, access) in (access.size_bytes, -access.size_bytes)
    return access.volatile and is_dense and traffic.bus_use(plan, access) < 1


def _relieve(lanes: int, overload: float, target: Target) -> str:
    remedies = []
    if target.baud is None and target.bus_width < max(BUS_WIDTHS):  # a board's bus is as it is
        remedies.append("widen --bus-width")
    divisors = (each for each in range(ceil(lanes / overload), lanes) if lanes % each == 0)
    if enough := next(divisors, 0):
        remedies.append(f"use {counted(enough, 'lane')} in all: as fast, and smaller")
    return "; or ".join(remedies)


def _aliasing(plan: KernelPlan) -> Iterator[Diagnostic]:
    """Once for a kernel that pays for buffers which may overlap."""
    memories = (each.memory for each in plan.kernel.arguments if each.memory)
    loose = [each for each in memories if each.space is Space.GLOBAL and not each.restrict]
    loops = plan.body.all_loops()
    hot = [each for each in loops if each.loop.hints.origin != "fallback"]
    apart = [access for each in hot for access in each.body.units if access.apart == "overlap"]
    if not loose or not (apart or len(hot) < len(loops) or any(map(guards_overlap, hot))):
        return
    message = "the kernel has logic to keep its accesses in order if its buffers overlap"
    if len(hot) < len(loops):
        message = "the kernel has a second, sequential version for launches whose buffers overlap"
    elif apart:
        buffers = listed(f"'{access.memory.name}'" for access in apart)
        message = f"the accesses to {buffers} cannot merge, because the buffers may overlap"
    remedy = f"if they never do, declare {', '.join(repr(m.name) for m in loose)} restrict"
    yield Diagnostic("remark", loose[0].span, message, remedy)


def _arbiters(plan: KernelPlan) -> Iterator[Diagnostic]:
    """Phases that write one local array are left alone: that is how barriers are used."""
    for memory, banks in variables(plan).items():
        bank = max(banks, key=lambda each: each.arbitrated)
        if bank.arbitrated and memory.space is Space.PRIVATE:
            message = (
                f"'{memory.name}' has an arbiter, since this write and that at line "
                f"{bank.stores[0].span.line} can come in one cycle; this one then waits"
            )
            remedy = "let each loop write an array of its own"
            yield Diagnostic("remark", bank.writers[-1][0].span, message, remedy)


def _budget(plan: KernelPlan, checks: _Checks) -> Iterator[Diagnostic]:
    target = checks.target
    declared_in = scopes(plan.kernel.body) if plan.rams else {}
    short: dict[Loop, list[Memory]] = defaultdict(list)
    for bank, *_ in variables(plan).values():
        loop = declared_in.get(bank.memory)
        if loop and bank.copies == 1 and copies_reason(bank.memory, loop, 1, target) == "budget":
            short[loop].append(bank.memory)
    for loop, memories in short.items():
        names = listed(f"'{memory.name}'" for memory in memories)
        message = (
            f"{UNITS.get(loop.hints.origin, 'iterations')} cannot overlap, because the budget has "
            f"no room for a second copy of {names}"
        )
        remedy = "raise --ram-budget, or " * checks.has_room_to_double(*memories)
        remedy += "make the arrays smaller"
        yield Diagnostic("remark", memories[0].span, message, remedy)
