"""Copies the flip-flops of an ECP5 whose signals go all over the chip, as nextpnr does not.

A placer can put a flip-flop near only one of the places that want it. Each copy can go to another,
and the long wires then lie in the stage before.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from clhls.toolchain.netlist import Net, Netlist

_GROUP = 64
"""The most loads of one copy."""
_MANY_LOADS = 24
_SEARCHED_CELLS = 24 * _GROUP
_LOADS_ROUND_A_RAM = 3
"""Block RAMs lie far apart, so each takes a signal as far as so many more loads would."""
_GATES = ("LUT4", "CCU2C")
_BLOCKS = ("DP16KD", "TRELLIS_DPR16X4", "MULT18X18D")

Pin = tuple[str, str]


def replicate_registers(netlist: Netlist) -> None:
    for name in netlist.of_type("TRELLIS_FF"):
        if _is_hub(netlist, netlist.net(name, "Q")) and is_plain_delay(netlist, name):
            _copy_for_each_group(netlist, name)
    for name in netlist.of_type("LUT4"):
        if _is_hub(netlist, netlist.net(name, "Z")):
            _copy_inputs(netlist, name)


def add_twins(netlist: Netlist) -> None:
    """Gives each widely used LUT or flip-flop a twin, for the few loads with more logic to come.

    The placer puts an enable's driver among the hundreds that it enables. The twin can lie beside
    the control logic, which at a fast clock has no time for the way from there.
    """
    for name in netlist.of_type("LUT4"):
        _add_twin(netlist, name, "Z")
    for name in netlist.of_type("TRELLIS_FF"):
        twin = _add_twin(netlist, name, "Q")
        # A flip-flop is fastest in the cell of its own LUT.
        if twin and netlist.is_a(source := netlist.driver(netlist.net(name, "DI")), "LUT4"):
            _copy_for(netlist, source, f"{twin}$data", [(twin, "DI")])


def _add_twin(netlist: Netlist, name: str, output: str) -> str | None:
    loads = [*netlist.loads[netlist.net(name, output)]]
    early = [(cell, pin) for cell, pin in loads if _leads_on(netlist, cell)]
    if not 0 < len(early) <= len(loads) - _MANY_LOADS:
        return None
    if output == "Q" and _synchronizes(netlist, name):
        return None
    _copy_for(netlist, name, twin := f"{name}$twin", early)
    return twin


def _copy_for(netlist: Netlist, name: str, copy: str, loads: list[Pin]) -> None:
    """Adds the like of a LUT or a flip-flop, which takes over some of its loads."""
    net = netlist.copy(name, copy, "Z" if netlist.is_a(name, "LUT4") else "Q")
    for cell, pin in loads:
        netlist.connect(cell, pin, net)


def _leads_on(netlist: Netlist, name: str) -> bool:
    """Whether it is a LUT that does more than feed one flip-flop's data."""
    if not netlist.is_a(name, "LUT4"):
        return False
    return [pin for _, pin in netlist.loads[netlist.net(name, "Z")]] != ["DI"]


def _is_hub(netlist: Netlist, net: Net) -> bool:
    loads = netlist.loads[net]
    rams = sum(netlist.is_a(cell, "DP16KD") for cell, _ in loads)
    return len(loads) + _LOADS_ROUND_A_RAM * rams > 2 * _GROUP


def _copy_for_each_group(netlist: Netlist, name: str) -> None:
    """For a flip-flop with an empty stage before it, which has time for the longest wire."""
    output = netlist.net(name, "Q")
    loads = [pin for pin in netlist.loads[output] if _may_move(netlist, *pin)]
    for k, group in enumerate(_groups(netlist, loads)):
        _copy_for(netlist, name, f"{name}$copy{k}", group)
    if not netlist.loads[output]:
        netlist.remove(name)


def _copy_inputs(netlist: Netlist, lut: str) -> None:
    """Gives a LUT flip-flops of its own, which can follow it to the middle of its loads."""
    for pin in "ABCD":
        name = netlist.driver(net := netlist.net(lut, pin))
        is_shared = netlist.is_a(name, "TRELLIS_FF") and len(netlist.loads[net]) > 1
        if is_shared and not _synchronizes(netlist, name):
            _copy_for(netlist, name, f"{lut}$copy{pin}", [(lut, pin)])


def is_plain_delay(netlist: Netlist, name: str) -> bool:
    """Whether a flip-flop follows another, and may be copied."""
    source = netlist.driver(netlist.net(name, "DI"))
    return netlist.is_a(source, "TRELLIS_FF") and not _synchronizes(netlist, name)


def _synchronizes(netlist: Netlist, name: str) -> bool:
    """Whether a flip-flop may be one of the two that take in a signal of another clock.

    The first may take long to settle, so that copies of either could disagree.
    """
    first = netlist.driver(netlist.net(name, "DI"))
    pair = [name, first] if netlist.is_a(first, "TRELLIS_FF") else [name]
    modes = (netlist.cells[each]["parameters"].get("SRMODE", "").strip() for each in pair)
    return "ASYNC" in modes or any(_has_foreign_input(netlist, each) for each in pair)


def _has_foreign_input(netlist: Netlist, name: str) -> bool:
    """Whether a flip-flop's data comes from a port, or through gates from a pin or another clock."""
    pending = [netlist.driver(netlist.net(name, "DI"))]
    if pending == [""]:
        return True
    seen = {"", *pending}
    for cell in pending:
        if any(netlist.is_a(cell, kind) for kind in _GATES):
            pending += (sources := netlist.sources(cell) - seen)
            seen |= sources
        elif netlist.is_a(cell, "TRELLIS_FF"):
            if netlist.net(cell, "CLK") != netlist.net(name, "CLK"):
                return True
        elif not any(netlist.is_a(cell, kind) for kind in _BLOCKS):
            return True
    return False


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
        for pin, name in netlist.neighbours(cell):
            if name not in seen:
                seen.add(name)
                (pending.appendleft if pin in ("CIN", "COUT") else pending.append)(name)
