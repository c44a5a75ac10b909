"""Which sites of an ECP5's logic tiles are taken, and where a LUT or a flip-flop may go."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from clhls.toolchain.netlist import Cell
from clhls.toolchain.trellis import Point

LUT, FLIP_FLOP = "TRELLIS_COMB", "TRELLIS_FF"
_BEL = "NEXTPNR_BEL"
_SITE = re.compile(r"X(\d+)/Y(\d+)/(?:SLICE([A-D])\.\D+(\d)?)?")
_SLICES = "ABCD"
_SITE_NAMES = {LUT: "K", FLIP_FLOP: "FF"}


@dataclass(eq=False)
class Group:
    """A LUT, a flip-flop, or a LUT with the flip-flop that it feeds directly."""

    cells: dict[str, Cell]
    point: Point


class Slices:
    """Takes nextpnr's packed and placed cells. A tile has four slices of two LUTs and two
    flip-flops. Carry chains and LUT RAM stay where they are."""

    def __init__(self, cells: Mapping[str, Cell], logic_tiles: Iterable[Point]) -> None:
        self._logic_tiles = set(logic_tiles)
        self.points: dict[str, Point] = {}
        self._tiles: dict[Point, dict[tuple[int, str], Cell]] = defaultdict(dict)
        """The cells of each tile, by their number among its eight, and their type."""
        names = {}
        for name, cell in cells.items():
            site = _SITE.match(cell["attributes"][_BEL])
            assert site is not None
            self.points[name] = point = int(site[1]), int(site[2])
            if site[3]:
                number = 2 * _SLICES.index(site[3]) + int(site[4] or 0)
                self._tiles[point][number, cell["type"]] = cell
                names[id(cell)] = name
        self.groups: dict[str, Group] = {}
        """Of each cell that can move."""
        for point, tile in self._tiles.items():
            for members in _movable(tile):
                group = Group({names[id(each)]: each for each in members}, point)
                self.groups |= dict.fromkeys(group.cells, group)

    def move(self, group: Group, point: Point) -> bool:
        """Whether the tile had room."""
        number = next((k for k in range(8) if self._has_room(group, point, k)), None)
        if number is None:
            return False
        old = self._tiles[group.point]
        for name, cell in group.cells.items():
            del old[next(site for site, other in old.items() if other is cell)]
            self._tiles[point][number, cell["type"]] = cell
            site = f"SLICE{_SLICES[number // 2]}.{_SITE_NAMES[cell['type']]}{number % 2}"
            cell["attributes"][_BEL] = "X{}/Y{}/{}".format(*point, site)
            self.points[name] = point
            if len(group.cells) == 1 and cell["connections"].get("DI"):
                _feed_by_wire(cell)
        group.point = point
        return True

    def _has_room(self, group: Group, point: Point, number: int) -> bool:
        tile = self._tiles[point]
        near = [cell for (k, _), cell in tile.items() if k // 2 == number // 2]
        if point not in self._logic_tiles or not all(map(_is_plain, near)):
            return False
        for cell in group.cells.values():
            if (number, cell["type"]) in tile:
                return False
            if cell["type"] == FLIP_FLOP and not (
                all(_shares_clock(cell, other) for other in tile.values())
                and all(_enable(x) == _enable(cell) for x in near if x["type"] == FLIP_FLOP)
            ):
                return False
        return True


def _movable(tile: Mapping[tuple[int, str], Cell]) -> Iterator[list[Cell]]:
    """A LUT stays if the other one of its slice is more than a LUT, and so may be wired to it."""
    for number in range(8):
        luts = [tile[k, LUT] for k in (number, number ^ 1) if (k, LUT) in tile]
        lut = tile.get((number, LUT)) if all(map(_is_plain, luts)) else None
        flip_flop = tile.get((number, FLIP_FLOP))
        if lut and flip_flop and flip_flop["connections"].get("DI"):
            yield [lut, flip_flop]
        else:
            yield from ([each] for each in (lut, flip_flop) if each)


def _feed_by_wire(flip_flop: Cell) -> None:
    """One that leaves its adder can no longer take its data straight from the LUT beside it."""
    for each in flip_flop["connections"], flip_flop["port_directions"]:
        each["M"] = each.pop("DI")
    flip_flop["parameters"]["SD"] = "0 "


def _is_plain(cell: Cell) -> bool:
    if cell["type"] != LUT:
        return bool(cell["type"] == FLIP_FLOP)
    wired = {pin for pin, nets in cell["connections"].items() if nets}
    return cell["parameters"].get("MODE", "LOGIC") == "LOGIC" and wired <= {*"ABCDF"}


def _shares_clock(flip_flop: Cell, other: Cell) -> bool:
    """A tile's flip-flops have one clock and one reset, which LUT RAM takes for its writes."""
    if other["type"] != FLIP_FLOP:
        return not other["connections"].get("WCK")
    wiring = ("CLK", "LSR"), ("CLKMUX", "LSRMUX", "SRMODE", "GSR")
    return _controls(flip_flop, *wiring) == _controls(other, *wiring)


def _enable(flip_flop: Cell) -> Hashable:
    return _controls(flip_flop, ("CE",), ("CEMUX",))


def _controls(cell: Cell, pins: Iterable[str], settings: Iterable[str]) -> Hashable:
    nets = (tuple(cell["connections"].get(each, ())) for each in pins)
    return *nets, *map(cell["parameters"].get, settings)
