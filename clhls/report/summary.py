"""The few lines that `clhls compile` prints."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.report.facts import Facts, report
from clhls.report.remarks import remarks
from clhls.schedule.plan import Plan


def summary(plan: Plan) -> str:
    kernels = report(plan)["kernels"]
    found = (remark for each in plan.kernels for remark in remarks(each, plan.target))
    lines = [line for name, facts in kernels.items() for line in _kernel(name, facts)]
    return "\n".join([*map(str, dict.fromkeys(found)), *lines])


def _kernel(name: str, facts: Facts) -> Iterator[str]:
    area = facts["area"]
    yield (
        f"kernel {name} ({facts['kind']}): about {area['luts']:,} LUTs, {area['ffs']:,} "
        f"flip-flops, {area['dsps']} DSPs, {area['brams']} block RAMs"
    )
    if facts["item_loops"]:
        yield f"  work-items: II={max(loop['ii'] for loop in facts['item_loops'])}"
    for loop in facts["loops"]:
        turns = f", {loop['interleaving']} invocations in turn" if loop["interleaving"] > 1 else ""
        yield f"  loop at {loop['file']}:{loop['line']}: II={loop['ii']}{turns}"
