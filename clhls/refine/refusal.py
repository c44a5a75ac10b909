"""Refuses a design that cannot keep a pragma or clearly cannot fit, at the line to blame."""

from __future__ import annotations

from collections import Counter
from typing import NoReturn

from clhls.cost.area import kernel_area, program_area
from clhls.cost.budget import clear_excess
from clhls.diagnostics import Span, error
from clhls.options import Options
from clhls.plan.design import LoopPlan, Plan
from clhls.schedule.explain import cause
from clhls.target import RESOURCE_NAMES, Resources


def refuse_missed_pragma(plan: LoopPlan) -> NoReturn:
    assert plan.bottleneck is not None
    asked, least = plan.loop.hints.ii, plan.body.ii
    raise error(
        plan.loop.span,
        f"this loop cannot have II={asked}: its least initiation interval is {least}, "
        f"because {cause(plan.bottleneck)}",
        f"ask for '#pragma ii {least}' or more, or lower the clock",
    )


def refuse_if_too_large(plan: Plan, options: Options, room: Resources) -> None:
    """Only a board or `--limit` is a bound. Any other design may be meant for a larger device."""
    area, limited = program_area(plan), {each.kind for each in options.limits}
    over = [kind for kind in limited if getattr(area, kind) > getattr(room, kind)]
    over += clear_excess(area, plan.target.free) if plan.target.baud else []
    if not over:
        return
    kind = min(over, key=list(RESOURCE_NAMES).index)
    users = Counter[tuple[Span, str]]()
    items = [item for each in plan.kernels for item in kernel_area(each, plan.target)]
    for item in items:
        users[item.span, item.what] += getattr(item.area, kind)
    for channel, queue in plan.channels.items():
        users[channel.span, f"channel '{channel.name}'"] += getattr(queue.area, kind)
    (((span, what), most),) = users.most_common(1)
    bound = f"{plan.target.name} has {getattr(plan.target.free, kind):,} for kernels"
    if kind in limited:
        bound = f"--limit allows {getattr(room, kind):,}"
    how, remedy = "at its smallest", "make this smaller, or choose a larger target"
    if options.level == "1":
        how, remedy = "as it is written", "leave out -O1, to let the compiler slow it down"
    elif any(x.what == what and x.array and x.array.span == span for x in items):
        remedy = "make this array smaller, or pass a __global buffer to the kernel in its place"
    raise error(
        span,
        f"the design does not fit: {how} it needs about {getattr(area, kind):,} "
        f"{RESOURCE_NAMES[kind]}, and {bound}; {most:,} go to {what} here",
        remedy,
    )
