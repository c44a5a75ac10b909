"""Each kernel as hardware and on the processor: a table, and a plot of time against area."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench import suite
from bench.processor import measure
from bench.tables import Lookup, Row, mean, number, ratio
from clhls.report.axis import Axis

_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 640, 30, 400
_LABEL_HEIGHT = 13
_OURS, _THEIRS = "#1a66b3", "#b3541a"


@dataclass(frozen=True)
class Point:
    """None stands for what has not been measured."""

    cycles: int | None
    mhz: float | None
    luts: int | None

    @property
    def microseconds(self) -> float | None:
        return ratio(self.cycles, self.mhz)


Pair = tuple[str, Point, Point]
"""A kernel's name, its hardware and the processor."""


def pairs(look: Lookup) -> list[Pair]:
    """Hardware runs at the clock that it was compiled for, and the processor as fast as it can."""
    core = measure.implementation().facts()
    mhz, luts = (core["fmax_mhz"], core["area"]["luts"]) if core else (None, None)
    return [
        (
            found.design.name,
            Point(found.cycles, found.design.clock_mhz, found.area and found.area.luts),
            Point(measure.simulation(found.design).facts(), mhz, luts),
        )
        for found in map(look, suite.AGAINST_PROCESSOR)
    ]


def table(found: Sequence[Pair]) -> Iterator[Row]:
    yield (
        "Kernel",
        "µs",
        "The processor's cycles",
        "MHz",
        "µs",
        "Times as fast",
        "Share of its LUTs",
    )
    gains = [ratio(theirs.microseconds, ours.microseconds) for _, ours, theirs in found]
    shares = [ratio(ours.luts, theirs.luts) for _, ours, theirs in found]
    for (name, ours, theirs), gain, share in zip(found, gains, shares, strict=True):
        yield (
            *(f"`{name}`", number(ours.microseconds, ".1f"), number(theirs.cycles)),
            *(number(theirs.mhz, ".1f"), number(theirs.microseconds, ",.0f")),
            *(number(gain, ".1f"), number(share, ".2f")),
        )
    yield "Geometric mean", *[""] * 4, number(mean(gains), ".1f"), number(mean(shares), ".2f")


def plot(found: Sequence[Pair]) -> str | None:
    """As SVG, once every figure is known."""
    points = [point for _, *both in found for point in both]
    if not all(point.luts and point.microseconds for point in points):
        return None
    x = Axis.over([point.luts for point in points], _LEFT, _RIGHT)
    y = Axis.over([point.microseconds for point in points], _BOTTOM - 2 * _LABEL_HEIGHT, _TOP)
    shapes = [*_frame(x, y)]
    for side, colour in (1, _OURS), (2, _THEIRS):
        marks = [(y.at(each[side].microseconds), x.at(each[side].luts), each[0]) for each in found]
        shapes += _labelled(sorted(marks), colour)
    head = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 450" font-family="sans-serif"'
    return "\n".join([f'<svg {head} font-size="12">', *shapes, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "#333") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _frame(x: Axis, y: Axis) -> Iterator[str]:
    yield '<rect width="720" height="450" fill="white"/>'
    for place, text in x.ticks():
        yield f'<path d="M{place},{_TOP}V{_BOTTOM}" stroke="#ddd"/>'
        yield _text(place, _BOTTOM + 16, text, "middle")
    for place, text in y.ticks():
        yield f'<path d="M{_LEFT},{place}H{_RIGHT}" stroke="#ddd"/>'
        yield _text(_LEFT - 6, place + 4, text, "end")
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, "LUTs", "middle")
    yield _text(_LEFT - 6, _TOP - 12, "Time, µs", "end")
    yield _text(_LEFT + 20, _TOP - 12, "● clhls", colour=_OURS)
    yield _text(_LEFT + 90, _TOP - 12, "● VexRiscv", colour=_THEIRS)


def _labelled(marks: Sequence[tuple[float, float, str]], colour: str) -> Iterator[str]:
    """The marks come from the top down, and a label moves down until it covers no other."""
    labels: list[tuple[float, float]] = []
    for y, x, name in marks:
        below = (at + _LABEL_HEIGHT for near, at in labels if abs(near - x) < 70)
        labels.append((x, max([y + 4, *below])))
        yield f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}"/>'
        yield _text(x + 7, labels[-1][1], name, colour=colour)
