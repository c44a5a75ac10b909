"""What `clhls compile` and `clhls synth` print."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.diagnostics import counted
from clhls.ir.kernel import Module
from clhls.plan.design import Plan
from clhls.report.data import Facts, interval, scarcest
from clhls.report.remarks import remarks
from clhls.target import RESOURCE_NAMES


def summary(plan: Plan, source: Module, facts: Facts) -> str:
    found = (remark for each in plan.kernels for remark in remarks(each, source, plan.target))
    lines = [line for name, kernel in facts["kernels"].items() for line in _kernel(name, kernel)]
    return "\n".join([*map(str, dict.fromkeys(found)), *lines, *_shrunk(facts), _fit(facts)])


def _shrunk(facts: Facts) -> Iterator[str]:
    if shrunk := facts["shrunk"]:
        kind, slowdown = shrunk["scarce"], shrunk["slowdown"]
        cost = f"about {slowdown:,.{int(slowdown < 10)}f} times as slow"
        yield (
            f"made smaller to fit, and {cost if slowdown >= 1.05 else 'hardly slower'}: the "
            f"fastest design needs about {shrunk['fastest_area'][kind]:,} {RESOURCE_NAMES[kind]}"
        )


def _kernel(name: str, kernel: Facts) -> Iterator[str]:
    shape = [kernel["kind"]]
    shape += [counted(kernel["simd"], "lane")] * (kernel["simd"] > 1)
    shape += [counted(kernel["compute_units"], "compute unit")] * (kernel["compute_units"] > 1)
    area = ", ".join(
        counted(kernel["area"][key], words[:-1]) for key, words in RESOURCE_NAMES.items()
    )
    yield f"kernel {name} ({', '.join(shape)}): about {area}"
    for each in kernel["rewrites"]:
        yield f"  rewritten at {each['file']}:{each['line']}: {each['summary']}"
    if kernel["rewrites"]:
        yield f"  it goes no further because {kernel['forecast']['limit']}"
    loops = [("work-items", each["lines"][0], each) for each in kernel["item_loops"]]
    loops += [("loop", each["line"], each) for each in kernel["loops"]]
    for what, line, loop in sorted(loops, key=lambda entry: entry[2]["pipeline"]):
        yield f"  {what} at {loop['file']}:{line}: {_rate(loop)}"


def _rate(loop: Facts) -> str:
    parts = [interval(loop["ii"], loop["ii_exact"])]
    if loop["bus_cycles"] > loop["ii"]:
        parts.append(f"the bus needs up to {loop['bus_cycles']:g}")
    if loop["inner_loops"]:
        parts.append("limited by the loops inside")
    else:
        parts.append(f"latency {loop['latency']}")
    parts += [loop["task"]] if loop["task"] else []
    if loop["interleaving"] > 1:
        parts.append(f"{loop['interleaving']} invocations interleaved")
    elif loop["work_items"]:
        parts.append(f"{loop['work_items']:,} in flight")
    return ", ".join(parts)


def _fit(facts: Facts) -> str:
    area, target = facts["area"], facts["target"]
    kind = scarcest(facts)
    verdict = ": it is unlikely to fit" if area[kind] > target["capacity"][kind] else ""
    used = f"{area[kind]:,} of the {target['capacity'][kind]:,} {RESOURCE_NAMES[kind]}"
    return f"in all about {used} of target '{target['name']}'{verdict}"


def path_summary(steps: list[Facts]) -> str:
    lines = ["critical path:"]
    for step in steps:
        at = f"{step['file']}:{step['line']}: " if step["file"] else ""
        delay = "" if step["delay_ps"] is None else f"{step['delay_ps'] / 1000:.2f} ns"
        lines.append(f"  {delay:>8}  {at}{step['what']}")
    return "\n".join(lines)
