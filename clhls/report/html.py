"""report.html: the facts of report.json beside the source, as one offline page."""

from __future__ import annotations

from fractions import Fraction

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from clhls.diagnostics import counted
from clhls.plan.design import Plan
from clhls.report import diagrams
from clhls.report.data import Facts, scarcest, storage
from clhls.report.listing import listings
from clhls.report.rewrites import roofline
from clhls.target import RESOURCE_NAMES


def page(plan: Plan, facts: Facts, filename: str, text: str) -> str:
    files = listings(plan, facts, filename, text)
    prefixes = {file: f"L{k}-" if k else "L" for k, file in enumerate(files)}

    def anchor(at: Facts | None) -> str:
        """The id of a line of the listing; "" if it is not there."""
        is_shown = at is not None and at["line"] in files.get(at["file"], ())
        return f"{prefixes[at['file']]}{at['line']}" if at and is_shown else ""

    environment = Environment(
        loader=PackageLoader("clhls.report", "page"),
        autoescape=True,
        bytecode_cache=FileSystemBytecodeCache(),  # compiling takes far longer than rendering
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        anchor=anchor,
        counted=counted,
        storage=storage,
        figure=lambda number: f"{round(number, 2):,.10g}",
        fraction=lambda share: Fraction(share).limit_denominator(64),
        percent=lambda share: f"{100 * share:.{0 if share >= 0.095 or not share else 1}f}%",
        sentence=lambda words: words[:1].upper() + words[1:] + "." * (words[-1:] not in ".?"),
    )
    environment.globals.update(
        diagrams=diagrams, roofline=roofline, filename=filename, RESOURCE_NAMES=RESOURCE_NAMES
    )
    environment.globals.update(scarcest=RESOURCE_NAMES[scarcest(facts)])
    measured = {"synthesis": None, "profile": None}
    return environment.get_template("page.html").render(measured | facts, facts=facts, files=files)
