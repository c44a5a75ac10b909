"""Moves the LUTs before an ECP5's adders into the adders' own.

Each half of a CCU2C has a LUT of four inputs, of which Yosys uses two. So the gate or the
multiplexer that makes an operand often fits there, which saves a LUT and its delay for each bit.

The half's LUT says whether the carry passes. If it does not, the carry out is the entry of the same
table at which C and D are low.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

from clhls.toolchain.netlist import Net, Netlist

_PINS = "ABCD"


class Table(NamedTuple):
    """A LUT. Its first input is the lowest bit of the index."""

    contents: int
    inputs: tuple[Net, ...]

    def entry(self, values: Mapping[Net, int]) -> int:
        return sum(values[net] << k for k, net in enumerate(self.inputs))

    def renamed(self, names: Mapping[Net, Net]) -> Table:
        return Table(self.contents, tuple(names.get(net, net) for net in self.inputs))


def fold_into_carries(netlist: Netlist) -> None:
    """A LUT goes only if every cell that reads it can take it in."""
    for name in netlist.of_type("LUT4"):
        output = netlist.net(name, "Z")
        readers = [*netlist.loads[output]]
        if not all(_is_operand(netlist, *reader) for reader in readers):
            continue
        lut = _table(netlist, name, "")
        halves = [(cell, pin[1]) for cell, pin in readers]
        merged = {half: folded(_table(netlist, *half), lut, output) for half in halves}
        if all(merged.values()):
            netlist.remove(name)
            for (cell, half), table in merged.items():
                assert table is not None
                netlist.cells[cell]["parameters"][f"INIT{half}"] = f"{table.contents:016b}"
                for pin, net in zip(_PINS, table.inputs, strict=True):
                    netlist.connect(cell, pin + half, net)


def _is_operand(netlist: Netlist, name: str, pin: str) -> bool:
    return netlist.is_a(name, "CCU2C") and pin != "CIN"


def _table(netlist: Netlist, name: str, half: str) -> Table:
    contents = int(netlist.cells[name]["parameters"][f"INIT{half}"].replace("x", "0"), 2)
    nets = (netlist.net(name, pin + half) for pin in _PINS)
    return Table(contents, tuple("0" if net == "x" else net for net in nets))


def folded(half: Table, lut: Table, output: Net) -> Table | None:
    """One half of a CCU2C that does the work of both, if there is one. `lut` drives `output`."""
    used = (net for net in (*half.inputs, *lut.inputs) if isinstance(net, int) and net != output)
    nets: list[Net] = [*dict.fromkeys(used)]
    if len(nets) > len(_PINS):
        return None
    numbers: dict[Net, Net] = {net: k for k, net in enumerate([*nets, output])}
    found = _search(half.renamed(numbers), lut.renamed(numbers), len(nets))
    return found and found.renamed({k: net for net, k in numbers.items()})


@cache
def _search(half: Table, lut: Table, count: int) -> Table | None:
    """The inputs are numbered from 0, and the LUT's output is `count`. Spare pins are tied high."""
    choices: list[Net] = [*range(count), *["1"] * (len(_PINS) - count)]
    for inputs in permutations(choices):
        entries = set(_entries(Table(0, inputs), half, lut, count))
        if len(entries) == len(dict(entries)):
            return Table(sum(bit << index for index, bit in entries), inputs)
    return None


def _entries(new: Table, half: Table, lut: Table, count: int) -> Iterator[tuple[int, int]]:
    """Each index that the new table needs, with its bit. Two may contradict each other."""
    for bits in product((0, 1), repeat=count):
        values: dict[Net, int] = {"0": 0, "1": 1}
        values.update(enumerate(bits))
        values[count] = lut.contents >> lut.entry(values) & 1
        old_index, index = half.entry(values), new.entry(values)
        passes = half.contents >> old_index & 1
        yield index, passes
        if not passes:
            yield index & 3, half.contents >> (old_index & 3) & 1
