"""Holds the figures against the project's targets."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from bench import suite
from bench.suite import Design
from bench.tables import MISSING, Lookup, Row, area_ratio, mean, number, ratio, speedups
from bench.timing import ROUNDS

Values = Mapping[str, float | None]


def verdict(
    target: str,
    values: Values,
    passes: Callable[[float, float], bool],
    limit: float,
    form: str,
    *,
    provisional: bool = False,
) -> Row:
    """A target for several kernels is missed if any misses it, and met only when all are known.

    The figures shown are those that miss it, or else the closest.
    """
    known = {name: value for name, value in values.items() if value is not None}
    failing = [name for name, value in known.items() if not passes(value, limit)]
    shown = failing or sorted(known, key=lambda name: abs(known[name] - limit))[:1]
    figures = ", ".join(f"{name} {number(known[name], form)}".strip() for name in shown)
    if not failing and len(known) < len(values):
        return target, f"{figures}, of {len(known)} measured" if known else MISSING, "Not measured"
    state = "**Missed**" if failing else "Met"
    return target, figures, state + ", with fewer seeds" * provisional


def targets(look: Lookup, costs: dict[str, Any] | None) -> Iterator[Row]:
    yield "Target", "Measured", ""
    yield from _hardware(look)
    yield from _bambu(look)
    yield from _compiler(look, costs or {})


def _closes(target: str, designs: Sequence[Design], look: Lookup) -> Row:
    speeds = {f"`{design.name}`": look(design).fmax_mhz for design in designs}
    provisional = any(look(each).fmax_mhz and look(each).lacks_seeds for each in designs)
    clock_mhz = designs[0].clock_mhz
    return verdict(target, speeds, operator.ge, clock_mhz, ".1f", provisional=provisional)


def _hardware(look: Lookup) -> Iterator[Row]:
    yield _closes("Every kernel closes 100 MHz", suite.STANDARD, look)
    yield _closes("Integer streams close 200 MHz", suite.STREAMS, look)
    yield _closes("A float pipeline closes 150 MHz", suite.FLOATS, look)
    crc = suite.BY_NAME["crc32"]
    per_byte = {"": ratio(look(crc).cycles, crc.job().ideal_cycles)}
    yield verdict("`crc32` takes a cycle a byte, within 5%", per_byte, operator.le, 1.05, ".3f")
    for title, field, limit in ("LUTs", "luts", 1.2), ("Flip-flops", "ffs", 1.5):
        ratios = {
            f"`{ours.name}` at {ours.bus_width} bits": area_ratio(look(ours), look(direct), field)
            for ours, direct in suite.AGAINST_BASELINES
        }
        target = f"{title} are within {limit} times each baseline's"
        yield verdict(target, ratios, operator.le, limit, ".2f")


def _bambu(look: Lookup) -> Iterator[Row]:
    gains = speedups(suite.AGAINST_BAMBU, look)
    names = (f"`{design.name}`" for design, _ in suite.AGAINST_BAMBU)
    each = dict(zip(names, gains, strict=True))
    yield verdict("Not unrolled, each kernel is faster than Bambu's", each, operator.gt, 1, ".2f")
    target = "Not unrolled, 2.5 times as fast as Bambu by geometric mean"
    yield verdict(target, {"": mean(gains)}, operator.ge, 2.5, ".2f")
    best = {"": mean(speedups(suite.AGAINST_BAMBUS_BEST, look))}
    yield verdict("At -O3, 8 times as fast as Bambu's best", best, operator.ge, 8, ".2f")


def _compiler(look: Lookup, costs: dict[str, Any]) -> Iterator[Row]:
    def cost(name: str, field: str = "seconds") -> float | None:
        return costs[name][field] if costs else None

    for name, limit in ("vector_add", 1), ("tiled_matmul", 15):
        seconds = {"": look(suite.BY_NAME[name]).compile_seconds}
        yield verdict(f"`{name}` compiles in under {limit} s", seconds, operator.lt, limit, ".1f")
    growth = {
        name: ratio(cost("many", field), cost("few", field))
        for name, field in (("time", "seconds"), ("memory", "peak_kib"))
    }
    target = f"{ROUNDS[1]} unrolled rounds cost at most 15 times as much as {ROUNDS[0]}"
    yield verdict(target, growth, operator.le, 15, ".1f")
    for name, limit in ("first run", 10), ("cached run", 2):
        target = f"A {name} of `vector_add` on the native simulator takes under {limit} s"
        yield verdict(target, {"": cost(name)}, operator.lt, limit, ".1f")
