"""Copies an ECP5's flip-flop that has many loads, once for each group of loads that lie together.

Only a flip-flop that follows another is copied. The stage before it is empty, and so has time for
the long wires that the copies take off the stage after it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from clhls.toolchain.netlist import Netlist

_GROUP = 64
"""The most loads of one copy."""
_LOCAL_NET = 16
"""A net with more loads than this says little about which cells lie together."""
_SEARCHED_CELLS = 24 * _GROUP

Pin = tuple[str, str]


def replicate_registers(netlist: Netlist) -> None:
    for name in netlist.of_type("TRELLIS_FF"):
        output = netlist.net(name, "Q")
        if len(netlist.loads[output]) > 2 * _GROUP and is_plain_delay(netlist, name):
            loads = [pin for pin in netlist.loads[output] if _may_move(netlist, *pin)]
            for k, group in enumerate(_groups(netlist, loads)):
                copy = netlist.copy(name, f"{name}$copy{k}", "Q")
                for cell, pin in group:
                    netlist.connect(cell, pin, copy)
            if not netlist.loads[output]:
                netlist.remove(name)


def is_plain_delay(netlist: Netlist, name: str) -> bool:
    """Whether a flip-flop follows another, and the two are not a synchronizer.

    The first of those may take long to settle, and copies of the second could then disagree.
    """
    first = netlist.driver(netlist.net(name, "DI"))
    if not (netlist.is_a(first, "TRELLIS_FF") and _has_clock_of(netlist, first, name)):
        return False
    source = netlist.driver(netlist.net(first, "DI"))
    if netlist.is_a(source, "TRELLIS_FF"):
        return _has_clock_of(netlist, source, name)
    return any(netlist.is_a(source, kind) for kind in ("LUT4", "CCU2C", "DP16KD"))


def _has_clock_of(netlist: Netlist, name: str, other: str) -> bool:
    return netlist.net(name, "CLK") == netlist.net(other, "CLK")


def _may_move(netlist: Netlist, cell: str, pin: str) -> bool:
    """A port, a clock, and a pin of several bits stay with the original."""
    return bool(cell) and "CLK" not in pin and len(netlist.cells[cell]["connections"][pin]) == 1


def _groups(netlist: Netlist, loads: list[Pin]) -> Iterator[list[Pin]]:
    waiting: dict[str, list[Pin]] = {}
    for load in loads:
        waiting.setdefault(load[0], []).append(load)
    while waiting:
        group: list[Pin] = []
        for cell in _neighbourhood(netlist, next(iter(waiting))):
            group += waiting.pop(cell, ())
            if len(group) >= _GROUP:
                break
        yield group


def _neighbourhood(netlist: Netlist, start: str) -> Iterator[str]:
    """The cells near one, nearest first. Those of one carry chain lie side by side."""
    seen, pending = {start}, deque([start])
    for _ in range(_SEARCHED_CELLS):
        if not pending:
            return
        yield (cell := pending.popleft())
        for pin, nets in netlist.cells[cell]["connections"].items():
            local = (x for x in nets if isinstance(x, int) and len(netlist.loads[x]) <= _LOCAL_NET)
            for net in local:
                for name in netlist.driver(net), *(name for name, _ in netlist.loads[net]):
                    if name and name not in seen:
                        seen.add(name)
                        (pending.appendleft if pin in ("CIN", "COUT") else pending.append)(name)
