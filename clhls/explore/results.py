"""The outcome of a search, as the plain data of explore.json and as text."""

from __future__ import annotations

from dataclasses import asdict

from clhls.explore.search import Outcome, Rules, Trial
from clhls.report.data import Facts
from clhls.tables import table
from clhls.target import RESOURCE_NAMES

FORMAT = 1


def facts(outcome: Outcome, rules: Rules, source: str, target: str) -> Facts:
    """`front`, `best` and `reference` are indices into `points`."""
    index = {trial: number for number, trial in enumerate(outcome.trials)}
    return {
        "format": FORMAT,
        "source": source,
        "target": target,
        "clock_mhz": rules.clock_mhz,
        "room": asdict(rules.room),
        "points": [_point(trial) for trial in outcome.trials],
        "front": [index[trial] for trial in outcome.front],
        "best": outcome.best and index[outcome.best],
        "reference": outcome.reference and index[outcome.reference],
    }


def _point(trial: Trial) -> Facts:
    point = trial.point
    return {
        "settings": point.settings,
        "as_written": point.as_written,
        "edits": list(point.edits),
        **{name: value for name, value in vars(trial).items() if name != "point"},
    }


def label(point: Facts) -> str:
    named = ", ".join(f"{name} {value}" for name, value in point["settings"].items())
    return "as written" if point["as_written"] and not named else named


def rows(found: Facts) -> list[tuple[str, ...]]:
    """The heads, and then a row for each point."""
    names = list({name: None for x in reversed(found["points"]) for name in x["settings"]})
    clocks = ["MHz"] * any(point["placed"] for point in found["points"])
    listed = [("", *names, *RESOURCE_NAMES.values(), "area", "cycles", *clocks, "time/us", "")]
    for number, point in enumerate(found["points"]):
        mark = "best" if number == found["best"] else "front" * (number in found["front"])
        figures = [
            *(((point["area"] or {}).get(kind), ",") for kind in RESOURCE_NAMES),
            (point["share"], ".1%"),
            (point["cycles"], ","),
            *[(point["fmax_mhz"], ".1f")] * len(clocks),
            (point["time_us"], ",.2f"),
        ]
        cells = ("" if value is None else format(value, style) for value, style in figures)
        settings = (point["settings"].get(name, "-") for name in names)
        listed.append((mark, *settings, *cells, _note(point)))
    return listed


def _note(point: Facts) -> str:
    status = "" if point["status"] == "ok" else f"{point['status']}: "
    notes = "as written" * point["as_written"], status + point["note"].partition("\n")[0]
    return "; ".join(filter(None, notes))


def conclusion(found: Facts) -> list[str]:
    """Sentences on the best point, which there must be."""
    points = found["points"]
    best, reference = points[found["best"]], points[found["reference"]]
    area = "as placed" if best["placed"] else "by the estimate"
    text = (
        f"best: {label(best)}: {best['time_us']:,.2f} us in {best['share']:.0%} of the room, {area}"
    )
    if reference["as_written"] and reference is not best:
        text += f"; {reference['time_us'] / best['time_us']:.3g} times as fast as the source"
    differing = sum(point["status"] == "differs" for point in points)
    basis = "the source as written" if reference["as_written"] else label(reference)
    checked = f"results were compared with those of {basis}"
    return [f"{checked}: {differing or 'none'} differed", text]


def text(found: Facts) -> str:
    lines = [*table(rows(found))]
    if found["best"] is not None:
        edits = found["points"][found["best"]]["edits"]
        lines += ["", *conclusion(found), "", *(edits or ["the source needs no change"])]
    return "\n".join(lines)
