"""A profile as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from clhls.diagnostics import counted
from clhls.tables import table

Facts = Mapping[str, Any]

_LEAST_SHARE = 0.005
"""Smaller stalls would be shown as 0%."""


def show(profile: Facts) -> str:
    lines = [f"profile of {profile['cycles']:,} cycles"]
    for name, kernel in profile["kernels"].items():
        busy = ", ".join(f"{share:.0%}" for share in kernel["busy"])
        lines += ["", f"kernel {name}: {'units ' * (len(kernel['busy']) > 1)}busy {busy}"]
        rows = [row for line in kernel["lines"] for row in _line(line)]
        lines += table([("line", "occupancy", "stalled", ""), *rows])
    accesses = [
        _access(line, access)
        for kernel in profile["kernels"].values()
        for line in kernel["lines"]
        for access in line["accesses"]
    ]
    if accesses:
        lines += ["", "global memory: " + "; ".join(_bus(*each) for each in profile["bus"].items())]
        lines += [_memory(profile["memory"])] if profile["memory"] else []
        lines += table([("line", "count", "MB/s", "burst", "used", ""), *accesses])
    if profile["channels"]:
        heads = "channel", "elements", "depth", "mean fill", "full", "empty", ""
        lines += ["", "channels:", *table([heads, *map(_channel, profile["channels"])])]
    verdict = profile["bottleneck"]
    lines += [
        "",
        f"{_place(verdict)}: bottleneck ({verdict['kind']}, {verdict['share']:.0%} of the cycles): "
        + verdict["message"],
    ]
    return "\n".join(lines + [f"  help: {verdict['help']}"] * bool(verdict["help"]))


def _place(facts: Facts) -> str:
    return f"{facts['file']}:{facts['line']}"


def _line(line: Facts) -> Iterator[tuple[str, ...]]:
    notes = [("", _loop(loop)) for loop in line["loops"]]
    notes += [
        (f"{stall['share']:.0%}", f"{stall['cause']}: {stall['text']}")
        for stall in line["stalls"]
        if stall["share"] >= _LEAST_SHARE
    ]
    if not notes and line["occupancy"] < _LEAST_SHARE:
        return
    for row, note in enumerate(notes or [("", "")]):
        yield ("", "", *note) if row else (_place(line), f"{line['occupancy']:.0%}", *note)


def _loop(loop: Facts) -> str:
    times = f" in {loop['invocations']:,} runs" * (loop["invocations"] > 1)
    iterations = counted(loop["iterations"], "iteration")
    return f"{loop['what']}: {iterations}{times}, {loop['in_flight']:g} in flight"


def _access(line: Facts, access: Facts) -> tuple[str, ...]:
    share = access["efficiency"]
    used = f"{share:.0%}" if share <= 1 else f"{share:.1f}x"
    traffic = f"{access['mb_per_s']:,.0f}", f"{access['burst_length']:.1f}", used
    what = f"{access['direction']} '{access['buffer']}'"
    return _place(line), f"{access['count']:,}", *(traffic if access["beats"] else "---"), what


def _bus(direction: str, bus: Facts) -> str:
    return f"{direction}s {bus['mb_per_s']:,.0f} MB/s, {bus['busy']:.0%} of the bus"


def _memory(memory: Facts) -> str:
    lost = (
        f"{memory[what]['count']:,} {what.replace('_', ' ')} take {memory[what]['share']:.0%}"
        for what in ("row_misses", "turnarounds", "refreshes")
        if memory[what]["count"]
    )
    return "; ".join([f"board memory: busy {memory['busy']:.0%}", *lost])


def _channel(channel: Facts) -> tuple[str, ...]:
    sizes = f"{channel['elements']:,}", str(channel["depth"]), f"{channel['mean_fill']:.1f}"
    return channel["name"], *sizes, f"{channel['full']:.0%}", f"{channel['empty']:.0%}", ""
