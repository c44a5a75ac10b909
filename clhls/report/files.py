"""Writes report.json and report.html."""

from __future__ import annotations

import json
from pathlib import Path

from clhls.plan.design import Plan
from clhls.report.data import Facts
from clhls.report.html import page

_MEASURED = ("synthesis", "profile")


def write_report(folder: Path, facts: Facts, plan: Plan, filename: str, text: str) -> None:
    """What was measured earlier stays, if the folder's report is of this very design."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "report.json"
    facts = facts | {key: value for key, value in _kept(path, facts).items() if key not in facts}
    path.write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
    # A file's name may have bytes that are not UTF-8.
    (folder / "report.html").write_text(page(plan, facts, filename, text), "utf-8", "replace")


def _kept(path: Path, facts: Facts) -> Facts:
    try:
        earlier = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    planned = (key for key in facts if key not in _MEASURED)
    if isinstance(earlier, dict) and all(earlier.get(key) == facts[key] for key in planned):
        return {key: earlier[key] for key in _MEASURED if key in earlier}
    return {}
