"""report.html: the facts of report.json beside the source, as one offline page."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from clhls.report.facts import report
from clhls.schedule.plan import Plan


def page(plan: Plan, filename: str, text: str) -> str:
    environment = Environment(
        loader=PackageLoader("clhls.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    facts = report(plan)
    remarked = {
        remark["line"]
        for kernel in facts["kernels"].values()
        for remark in kernel["remarks"]
        if remark["file"] == filename
    }
    return environment.get_template("report.html").render(
        facts, filename=filename, lines=text.removesuffix("\n").split("\n"), remarked=remarked
    )
