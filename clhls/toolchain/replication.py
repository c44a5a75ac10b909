"""Copies the flip-flops of an ECP5 whose signals go all over the chip, as nextpnr does not.

A placer can put a flip-flop near only one of the places that want it. Each copy can go to another,
and the long wires then lie in the stage before.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from clhls.toolchain.netlist import Netlist
from clhls.toolchain.trellis import Places

_GROUP = 64
"""The most loads of one copy."""
_MANY_LOADS = 24
_SEARCHED_CELLS = 24 * _GROUP
_LOADS_ROUND_A_RAM = 3
"""Block RAMs lie far apart, so each takes a signal as far as so many more loads would."""
_GATES = ("LUT4", "CCU2C")
_BLOCKS = ("DP16KD", "TRELLIS_DPR16X4", "MULT18X18D")

Pin = tuple[str, str]


def replicate_registers(netlist: Netlist, places: Places) -> None:
    """If a floorplan gives `places`, they say which loads lie together, and LUTs are copied too.

    The router strings the loads of one net together, so the last can be far behind the first.
    """

    def copy_for_groups(name: str) -> list[str]:
        loads = _movable_loads(netlist, name)
        groups = _regions(netlist, loads, places) if places else _groups(netlist, loads)
        return _copy_for_each(netlist, name, groups)

    for name in netlist.of_type("TRELLIS_FF"):
        if _is_hub(netlist, name) and is_plain_delay(netlist, name):
            copy_for_groups(name)
    for name in netlist.of_type("LUT4"):
        if _is_hub(netlist, name):
            _copy_inputs(netlist, name, lambda source: not _synchronizes(netlist, source))
            for copy in copy_for_groups(name) if places else ():
                _copy_inputs(netlist, copy, lambda source: is_plain_delay(netlist, source))


def add_twins(netlist: Netlist) -> None:
    """Gives each widely used LUT or flip-flop a twin, for the few loads with more logic to come.

    The placer puts an enable's driver among the hundreds that it enables. The twin can lie beside
    the control logic, which at a fast clock has no time for the way from there.
    """
    for name in netlist.of_type("LUT4"):
        _add_twin(netlist, name)
    for name in netlist.of_type("TRELLIS_FF"):
        twin = _add_twin(netlist, name)
        # A flip-flop is fastest in the cell of its own LUT.
        if twin and netlist.is_a(source := netlist.driver(netlist.net(name, "DI")), "LUT4"):
            _copy_for(netlist, source, f"{twin}$data", [(twin, "DI")])


def copy_for_chains(netlist: Netlist) -> None:
    """Gives each carry chain its own copy of a flip-flop that steers several, as to load counters.

    At a fast clock a long chain leaves time for only a short wire, and chains may lie far apart.
    """
    for name in netlist.of_type("TRELLIS_FF"):
        chains: dict[str, list[Pin]] = {}
        for cell, pin in _loads(netlist, name):
            if netlist.is_a(cell, "CCU2C"):
                chains.setdefault(_first_of_chain(netlist, cell), []).append((cell, pin))
        steered = [each for each in chains.values() if len(each) >= _MANY_LOADS]
        if len(steered) > 1 and not _synchronizes(netlist, name):
            for k, loads in enumerate(steered[1:]):
                _copy_for(netlist, name, f"{name}$chain{k}", loads)


def _first_of_chain(netlist: Netlist, name: str) -> str:
    while netlist.is_a(before := netlist.driver(netlist.net(name, "CIN")), "CCU2C"):
        name = before
    return name


def _add_twin(netlist: Netlist, name: str) -> str | None:
    loads = _loads(netlist, name)
    gates = [(cell, pin) for cell, pin in loads if netlist.is_a(cell, "LUT4")]
    is_enable = len(gates) < _MANY_LOADS  # any more are the bits of a multiplexer
    early = [(cell, pin) for cell, pin in gates if is_enable or _leads_on(netlist, cell)]
    if not 0 < len(early) <= len(loads) - _MANY_LOADS:
        return None
    if netlist.is_a(name, "TRELLIS_FF") and _synchronizes(netlist, name):
        return None
    _copy_for(netlist, name, twin := f"{name}$twin", early)
    return twin


def _copy_for(netlist: Netlist, name: str, copy: str, loads: list[Pin]) -> None:
    """Adds the like of a LUT or a flip-flop, which takes over some of its loads."""
    net = netlist.copy(name, copy, _output(netlist, name))
    for cell, pin in loads:
        netlist.connect(cell, pin, net)


def _leads_on(netlist: Netlist, name: str) -> bool:
    """Whether a LUT does more than feed one flip-flop's data."""
    return [pin for _, pin in _loads(netlist, name)] != ["DI"]


def _weight(netlist: Netlist, loads: Iterable[Pin]) -> int:
    return sum(1 + _LOADS_ROUND_A_RAM * netlist.is_a(cell, "DP16KD") for cell, _ in loads)


def _is_hub(netlist: Netlist, name: str) -> bool:
    return _weight(netlist, _loads(netlist, name)) > 2 * _GROUP


def _output(netlist: Netlist, name: str) -> str:
    return "Z" if netlist.is_a(name, "LUT4") else "Q"


def _loads(netlist: Netlist, name: str) -> list[Pin]:
    return [*netlist.loads[netlist.net(name, _output(netlist, name))]]


def _movable_loads(netlist: Netlist, name: str) -> list[Pin]:
    """A port, a clock, and a pin of several bits stay with the original."""
    return [
        (cell, pin)
        for cell, pin in _loads(netlist, name)
        if cell and "CLK" not in pin and len(netlist.cells[cell]["connections"][pin]) == 1
    ]


def _copy_for_each(netlist: Netlist, name: str, groups: Iterable[list[Pin]]) -> list[str]:
    """Gives the copies' names."""
    copies = {f"{name}$copy{k}": group for k, group in enumerate(groups)}
    for copy, group in copies.items():
        _copy_for(netlist, name, copy, group)
    if not _loads(netlist, name):
        netlist.remove(name)
    return [*copies]


def _copy_inputs(netlist: Netlist, lut: str, may_copy: Callable[[str], bool]) -> None:
    """Gives a LUT flip-flops of its own, which can follow it to the middle of its loads."""
    for pin in "ABCD":
        name = netlist.driver(net := netlist.net(lut, pin))
        if netlist.is_a(name, "TRELLIS_FF") and len(netlist.loads[net]) > 1 and may_copy(name):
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
    """Whether its data comes from a port, or through any gates from a pin or another clock."""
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


def _regions(netlist: Netlist, loads: list[Pin], places: Places) -> Iterator[list[Pin]]:
    """Halves the loads across their longer side, until each part is small enough."""
    if _weight(netlist, loads) <= _GROUP:
        yield loads
        return
    points = {load: places.get(load[0], (0, 0)) for load in loads}
    spans = [max(side) - min(side) for side in zip(*points.values(), strict=True)]
    across = spans.index(max(spans))
    loads = sorted(loads, key=lambda load: (points[load][across], points[load]))
    yield from _regions(netlist, loads[: len(loads) // 2], places)
    yield from _regions(netlist, loads[len(loads) // 2 :], places)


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
