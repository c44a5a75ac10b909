"""The few lines that `clhls compile` prints."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.report.facts import Facts, report
from clhls.schedule.plan import Plan


def summary(plan: Plan) -> str:
    kernels = report(plan)["kernels"]
    return "\n".join(line for name, facts in kernels.items() for line in _kernel(name, facts))


def _kernel(name: str, facts: Facts) -> Iterator[str]:
    area = facts["area"]
    yield (
        f"kernel {name} ({facts['kind']}): about {area['luts']:,} LUTs, {area['ffs']:,} "
        f"flip-flops, {area['dsps']} DSPs, {area['brams']} block RAMs"
    )
    loops = [("work-items", loop) for loop in facts["item_loops"]]
    loops += [(f"loop at {loop['file']}:{loop['line']}", loop) for loop in facts["loops"]]
    for label, loop in loops:
        reason = f", because {loop['bottleneck']['cause']}" if loop["bottleneck"] else ""
        yield f"  {label}: II={loop['ii']}{reason}"
