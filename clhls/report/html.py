"""report.html: one offline page."""

from __future__ import annotations

from html import escape

from clhls.report.summary import summary
from clhls.schedule.plan import Plan


def page(plan: Plan) -> str:
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>{escape(plan.name)}</title>\n'
    return f"{head}<pre>{escape(summary(plan))}</pre>\n"
