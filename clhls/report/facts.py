"""The Plan as plain data: the contents of report.json."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from clhls.cost.area import kernel_area, total
from clhls.diagnostics import Diagnostic
from clhls.ir.kernel import Module
from clhls.plan.design import Body, KernelPlan, LoopPlan, Plan
from clhls.report.area import area_by_line
from clhls.report.channels import channel_facts
from clhls.report.data import Facts, place
from clhls.report.loops import lines_of, loop_facts
from clhls.report.lsus import lsu_facts
from clhls.report.memory import memory_facts
from clhls.report.names import Names
from clhls.report.pipelines import over, pipeline_facts
from clhls.report.remarks import remarks
from clhls.report.rewrites import forecast_facts, rewrite_facts
from clhls.report.traffic import Traffic
from clhls.target import Resources, Target

FORMAT = 1


def report(plan: Plan, source: Module, design_id: int, messages: Iterable[Diagnostic]) -> Facts:
    """`messages` are the warnings and remarks that were given on the way to the plan."""
    copies: dict[str, list[KernelPlan]] = defaultdict(list)
    for each in plan.kernels:
        copies[each.kernel.name].append(each)
    target = plan.target
    kernels = {name: _kernel(each, source, target) for name, each in copies.items()}
    channels = channel_facts(plan)
    areas = (Resources(**each["area"]) for each in [*kernels.values(), *channels])
    return {
        "format": FORMAT,
        "name": plan.name,
        "design_id": design_id,
        "target": {
            "name": target.name,
            "clock_mhz": target.clock_mhz,
            "bus_width": target.bus_width,
            "memory_latency": target.memory_latency_cycles,
            "capacity": asdict(target.capacity),
        },
        "area": asdict(sum(areas, Resources())),
        "shrunk": plan.shrunk and asdict(plan.shrunk),
        "messages": [_message(each) for each in messages],
        "channels": channels,
        "kernels": kernels,
    }


def _message(each: Diagnostic) -> Facts:
    words = {"severity": each.severity, "message": each.message, "help": each.help}
    return place(each.span) | words


def _kernel(copies: list[KernelPlan], source: Module, target: Target) -> Facts:
    """The copies of an autorun kernel are alike, so the first speaks for all but their area."""
    plan = copies[0]
    kernel, names = plan.kernel, Names(plan)
    attributes, traffic = kernel.attributes, Traffic(plan, source, target)
    pipelines, numbers = pipeline_facts(plan.body, kernel.span, names)
    loops = sorted(plan.body.all_loops(), key=lambda x: (x.loop.span.line, x.loop.span.column))
    items = [item for each in copies for item in kernel_area(each, target)]
    item_loops = sorted((each for each in loops if over(each) == "work-items"), key=lines_of)
    in_turn = [x for each in item_loops for x in each.body.all_loops() if x.interleaving > 1]

    def described(each: LoopPlan) -> Facts:
        caller = next(body for body in numbers if each.loop in body.loops)
        lanes = attributes.simd if each in item_loops or each in in_turn else None
        return loop_facts(each, caller, names, lanes, traffic) | {"pipeline": numbers[each.body]}

    lsus, fallback_lsus = _lsus(plan, numbers, traffic)
    return {
        **place(kernel.span),
        "kind": kernel.kind,
        "simd": attributes.simd,
        "compute_units": len(copies) if kernel.kind == "autorun" else attributes.compute_units,
        "remarks": [_message(each) for each in remarks(plan, source, target)],
        "loops": [described(each) for each in loops if each.loop.hints.origin == "source"],
        "rewrites": [rewrite_facts(each) for each in kernel.notes.rewrites],
        "forecast": kernel.notes.forecast and forecast_facts(kernel.notes.forecast, target),
        "item_loops": [described(each) for each in item_loops],
        "lsus": lsus,
        "fallback_lsus": fallback_lsus,
        "memories": memory_facts(plan, target),
        "area": asdict(total(items)),
        "area_by_line": area_by_line(items, plan, names),
        "pipelines": pipelines,
    }


def _lsus(
    plan: KernelPlan, numbers: dict[Body, int], traffic: Traffic
) -> tuple[list[Facts], list[Facts]]:
    """Those of every launch, and those of one whose buffers overlap."""
    loops = {each.body: each for each in plan.body.all_loops()}
    sites = [(access, body) for body in numbers for access in body.units]
    sites.sort(key=lambda site: (site[0].span.file, site[0].span.line, site[0].site))
    found: tuple[list[Facts], list[Facts]] = [], []
    for access, body in sites:
        loop = loops.get(body)
        facts = lsu_facts(access, body, loop, traffic) | {"pipeline": numbers[body]}
        found[access.fallback].append(facts)
    return found
