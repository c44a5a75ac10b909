"""What the loop-nest optimiser did, and where that puts a kernel on the roofline."""

from __future__ import annotations

from dataclasses import asdict

from clhls.cost.memory import memory_timing
from clhls.ir.kernel import Forecast, Rewrite
from clhls.report.axis import Axis
from clhls.report.data import Facts, place
from clhls.target import Target

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 560, 15, 260
_ROOM = 2
"""The plot goes on by this factor beyond what it must show."""


def rewrite_facts(rewrite: Rewrite) -> Facts:
    return {
        **place(rewrite.span),
        "summary": rewrite.summary,
        "lanes": rewrite.lanes,
        "kept": [asdict(each) for each in rewrite.kept],
        "code": [*rewrite.code],
    }


def forecast_facts(forecast: Forecast, target: Target) -> Facts:
    timing = memory_timing(target)
    figures = {key: round(x) for key, x in vars(forecast).items() if isinstance(x, int | float)}
    peak = timing.peak_bytes_per_cycle * (1 + timing.duplex)
    return figures | {"limit": forecast.limit, "peak_bytes_per_cycle": peak}


def roofline(kernel: Facts) -> Facts | None:
    """The drawing: iterations a cycle against iterations for each byte that the bus moves."""
    forecast = kernel["forecast"]
    work, peak = forecast["operations"], forecast["peak_bytes_per_cycle"]
    if not (work and forecast["moved_bytes"] and forecast["moved_bytes_as_written"]):
        return None
    points = {
        name: (work / forecast[f"moved_bytes{suffix}"], work / forecast[f"cycles{suffix}"])
        for name, suffix in (("as written", "_as_written"), ("this design", ""))
    }
    # Unrolled inner loops do the work of lanes too, so the roof is never below the design.
    roof = max([points["this design"][1], 1, *(each["lanes"] for each in kernel["rewrites"])])
    across = [roof / peak, *(x for x, _ in points.values())]
    left, right = min(across) / _ROOM, max(across) * _ROOM
    x = Axis.over([left, right], _LEFT, _RIGHT)
    y = Axis.over([roof * _ROOM, left * peak, *(y for _, y in points.values())], _BOTTOM, _TOP)
    corners = (left, left * peak), (roof / peak, roof), (right, roof)
    return {
        "x": x,
        "y": y,
        "roof": " ".join(f"{x.at(a)},{y.at(b)}" for a, b in corners),
        "points": {name: (x.at(a), y.at(b)) for name, (a, b) in points.items()},
    }
