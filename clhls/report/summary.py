"""What `clhls compile` and `clhls synth` print."""

from __future__ import annotations

from collections.abc import Iterator

from clhls.diagnostics import counted
from clhls.ir.kernel import Module
from clhls.plan.design import Plan
from clhls.report.data import Facts, interval
from clhls.report.remarks import remarks
from clhls.target import RESOURCE_NAMES


def summary(plan: Plan, source: Module, facts: Facts) -> str:
    found = (remark for each in plan.kernels for remark in remarks(each, source, plan.target))
    lines = [line for name, kernel in facts["kernels"].items() for line in _kernel(name, kernel)]
    return "\n".join([*map(str, dict.fromkeys(found)), *lines, _fit(facts)])


def _kernel(name: str, kernel: Facts) -> Iterator[str]:
    shape = [kernel["kind"]]
    shape += [counted(kernel["simd"], "lane")] * (kernel["simd"] > 1)
    shape += [counted(kernel["compute_units"], "compute unit")] * (kernel["compute_units"] > 1)
    area = ", ".join(
        counted(kernel["area"][key], words[:-1]) for key, words in RESOURCE_NAMES.items()
    )
    yield f"kernel {name} ({', '.join(shape)}): about {area}"
    loops = [("work-items", each["lines"][0], each) for each in kernel["item_loops"]]
    loops += [("loop", each["line"], each) for each in kernel["loops"]]
    for what, line, loop in sorted(loops, key=lambda entry: entry[2]["pipeline"]):
        yield f"  {what} at {loop['file']}:{line}: {_rate(loop)}"


def _rate(loop: Facts) -> str:
    parts = [interval(loop["ii"], loop["ii_exact"])]
    if loop["bus_cycles"] > loop["ii"]:
        parts.append(f"the bus needs up to {loop['bus_cycles']:g}")
    if loop["inner_loops"]:
        parts.append("paced by the loops inside")
    else:
        parts.append(f"latency {loop['latency']}")
    if loop["interleaving"] > 1:
        parts.append(f"{loop['interleaving']} invocations in turn")
    elif loop["work_items"]:
        parts.append(f"{loop['work_items']:,} in flight")
    return ", ".join(parts)


def _fit(facts: Facts) -> str:
    area, target = facts["area"], facts["target"]
    shares = {key: area[key] / max(target["capacity"][key], 1) for key in RESOURCE_NAMES}
    scarcest = max(shares, key=shares.__getitem__)
    verdict = ": it is unlikely to fit" if shares[scarcest] > 1 else ""
    used = f"{area[scarcest]:,} of the {target['capacity'][scarcest]:,} {RESOURCE_NAMES[scarcest]}"
    return f"in all about {used} of target '{target['name']}'{verdict}"


def path_summary(steps: list[Facts]) -> str:
    lines = ["critical path:"]
    for step in steps:
        at = f"{step['file']}:{step['line']}: " if step["file"] else ""
        delay = "" if step["delay_ps"] is None else f"{step['delay_ps'] / 1000:.2f} ns"
        lines.append(f"  {delay:>8}  {at}{step['what']}")
    return "\n".join(lines)
