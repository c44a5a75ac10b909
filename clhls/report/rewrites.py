"""What the loop-nest optimiser did, and where that puts a kernel on the roofline."""

from __future__ import annotations

from dataclasses import asdict

from clhls.cost.memory import memory_timing
from clhls.diagnostics import counted
from clhls.ir.kernel import Forecast, Rewrite
from clhls.ir.objects import Task, TaskKind
from clhls.report.axis import Axis
from clhls.report.data import Facts, place
from clhls.target import RESOURCE_NAMES, Target

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 560, 15, 260
_ROOM = 2
"""The plot goes on by this factor beyond what it must show."""
_TASKS: dict[TaskKind, str] = {
    "copy in": "copies '{variable}' on chip",
    "clear copies": "clears the private copies of '{variable}'",
    "merge copies": "merges the private copies into '{variable}'",
    "write back": "writes '{variable}' back",
    "attempts": "tries ever more words on chip",
    "tiles": "goes through tiles",
    "chunks": "goes through chunks",
    "strips": "goes through strips",
    "points": "goes through the points of a tile",
    "sweep": "works on a tile, in {lanes}",
    "copy tile": "copies a tile of '{variable}'",
    "read ahead": "reads ahead in '{variable}'",
    "store in turn": "makes an iteration's stores to '{variable}' in turn",
    "fetch streams": "fetches a chunk of each stream of '{variable}'",
}
_LIMITS = {
    "order": "its loops must keep their order, or would gain too little from more lanes",
    "memory": "global memory is as busy as it can be",
    "level": "only -O3 reorders loops and adds lanes",
    "budget": "a faster design would take more {scarcest} than the budget has",
}


def task_words(task: Task) -> str:
    """Completes "this loop ..."."""
    return _TASKS[task.kind].format(variable=task.variable, lanes=counted(task.lanes, "lane"))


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
    limit = _LIMITS[forecast.limit].format(scarcest=RESOURCE_NAMES[forecast.scarcest])
    return figures | {"limit": limit, "peak_bytes_per_cycle": peak}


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
