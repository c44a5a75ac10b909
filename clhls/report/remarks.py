"""Why a kernel is slower or larger than it might be, and what would help."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from clhls.diagnostics import Diagnostic
from clhls.ir.nodes import Access, Node, Op, Store
from clhls.ir.objects import Space
from clhls.report.traffic import beats, bus_cycles
from clhls.schedule.explain import cause
from clhls.schedule.plan import Bottleneck, KernelPlan, LoopPlan
from clhls.target import Target

_FLOAT_REDUCTIONS = {"float_add", "float_multiply", "double_add", "double_multiply"}


def remarks(plan: KernelPlan, target: Target) -> list[Diagnostic]:
    found = list(_aliasing(plan))
    for loop in plan.body.all_loops():
        if loop.loop.hints.origin in ("source", "items"):
            found += [*_interval(loop), *_bus(loop, target, plan.kernel.attributes.compute_units)]
    return sorted(dict.fromkeys(found), key=lambda each: (each.span.file, each.span.line))


def steps(bottleneck: Bottleneck) -> list[str]:
    """The operations round a recurrence. The inside of an operator counts as one."""
    floats = [node for node in bottleneck.operations if node.name in _FLOAT_REDUCTIONS]
    named = (_step(node) for node in floats or bottleneck.operations)
    return [name for name, _ in groupby(filter(None, named))]


def _step(node: Node) -> str:
    if isinstance(node, Access):
        return "store" if isinstance(node, Store) else "load"
    if not isinstance(node, Op):
        return ""
    return node.name if node.name in _FLOAT_REDUCTIONS else node.code.name.lower()


def _interval(plan: LoopPlan) -> Iterator[Diagnostic]:
    bottleneck = plan.bottleneck
    if plan.ii == 1 or bottleneck is None or bottleneck.kind == "pragma":
        return
    what = "the loop" if plan.loop.hints.origin == "source" else "the work-item pipeline"
    pace = "runs its inner loops in turn" if plan.body.loops else f"has II={plan.ii}"
    message = f"{what} {pace} because {cause(bottleneck)}"
    yield Diagnostic("remark", bottleneck.span, message, _remedy(plan, bottleneck))


def _remedy(plan: LoopPlan, bottleneck: Bottleneck) -> str:
    name = bottleneck.variable
    if bottleneck.kind == "recurrence" and len({*steps(bottleneck)} & _FLOAT_REDUCTIONS) == 1:
        return (
            f"if '{name}' is a sum or a product, keep {plan.ii + 1} partial results, "
            "or pass -fp-relaxed (changes rounding)"
        )
    if bottleneck.kind == "recurrence" and not plan.body.units:
        return "shorten the path from one value to the next, or lower --clock"
    if bottleneck.kind == "memory" and plan.loop.hints.origin == "source":
        return f"if no two iterations touch one element, add '#pragma ivdep array({name})'"
    if bottleneck.kind == "port":
        return f"split '{name}' into arrays that are each written once in an iteration"
    return ""


def _bus(plan: LoopPlan, target: Target, units: int) -> Iterator[Diagnostic]:
    cycles = units * bus_cycles(plan, target)
    if cycles <= 1.25 * plan.ii or plan.body.loops:
        return
    beat_bytes = target.bus_width // 8
    hungriest = max(plan.body.units, key=lambda access: beats(plan, access, target))
    message = f"the bus allows one iteration in {cycles:.3g} cycles, if every access is enabled"
    if beats(plan, hungriest, target) * beat_bytes >= 2 * hungriest.size_bytes:
        message += f": this uses {hungriest.size_bytes} of the {beat_bytes} bytes in a beat"
        remedy = "put what neighbouring iterations use side by side in memory"
    else:
        remedy = "widen --bus-width; or use fewer lanes, which would be as fast and smaller"
    yield Diagnostic("remark", hungriest.span, message, remedy)


def _aliasing(plan: KernelPlan) -> Iterator[Diagnostic]:
    """Once for a kernel, where ordering for overlapping buffers is built into a loop."""
    for loop in plan.body.all_loops():
        body = loop.body
        drains = [aliased for cluster in body.clusters for aliased in cluster.drains.values()]
        if any(drains) or any(order.aliased for order in body.orders):
            memories = (each.memory for each in plan.kernel.arguments if each.memory)
            loose = [each for each in memories if each.space is Space.GLOBAL and not each.restrict]
            yield Diagnostic(
                "remark",
                loose[0].span,
                "the kernel has logic to keep its accesses in order if its buffers overlap",
                f"if they never do, declare {', '.join(repr(m.name) for m in loose)} restrict",
            )
            return
