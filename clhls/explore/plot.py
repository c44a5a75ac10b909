"""explore.html: time against area, and the table, as one offline page."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from clhls.explore import results
from clhls.report.axis import Axis
from clhls.report.data import Facts

_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 700, 20, 380


def page(found: Facts) -> str:
    environment = Environment(
        loader=PackageLoader("clhls.explore", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    solved = found["best"] is not None
    return environment.get_template("plot.html").render(
        found,
        rows=results.rows(found),
        conclusion=results.conclusion(found) if solved else [],
        plot=_plot(found) if solved else None,
    )


def _plot(found: Facts) -> Facts:
    timed = {n: point for n, point in enumerate(found["points"]) if point["time_us"]}
    x = Axis.over([100 * point["share"] for point in timed.values()], _LEFT, _RIGHT)
    y = Axis.over([point["time_us"] for point in timed.values()], _BOTTOM, _TOP)
    marks = {
        number: {
            "x": x.at(100 * point["share"]),
            "y": y.at(point["time_us"]),
            "kind": _kind(found, number),
            "label": results.label(point),
            "point": point,
        }
        for number, point in timed.items()
    }
    first, *rest = (marks[number] for number in found["front"])
    steps = "".join(f"H{mark['x']}V{mark['y']}" for mark in rest)
    return {
        "box": {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
        "x_ticks": x.ticks(),
        "y_ticks": y.ticks(),
        "marks": sorted(marks.values(), key=lambda mark: mark["kind"] in ("front", "best")),
        "front": f"M{first['x']},{first['y']}{steps}",
    }


def _kind(found: Facts, number: int) -> str:
    if number == found["best"]:
        return "best"
    if number in found["front"]:
        return "front"
    return "other" if found["points"][number]["status"] == "ok" else "rejected"
