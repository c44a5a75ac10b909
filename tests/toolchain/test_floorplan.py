"""The sites that the floorplan chooses, for netlists made for the purpose."""

from itertools import count

from clhls.target import Part
from clhls.toolchain.floorplan import floorplan
from clhls.toolchain.netlist import Netlist
from clhls.toolchain.replication import replicate_registers
from clhls.toolchain.trellis import block_sites, pin_cells

PART = Part("LFE5U-45F", "BG381")
LANES = 12


def lanes(source=""):
    """Each is a DSP that feeds a RAM through 16 flip-flops. The first DSP reads a pin."""
    module = {"cells": {}, "ports": {"pad": {"bits": [2, 3]}}, "netnames": {}}
    netlist, nets = Netlist(module, ["library.v"]), count(4)
    for lane in range(LANES):
        netlist.add(f"dsp{lane}", "MULT18X18D", {}, {"A0": "0" if lane else 3}, {})
        netlist.add(f"ram{lane}", "DP16KD", {}, {}, {})
        for bit in range(16):
            netlist.connect(f"dsp{lane}", f"P{bit}", product := next(nets), "output")
            netlist.connect(f"ram{lane}", f"DIA{bit}", held := next(nets))
            netlist.add(f"ff{lane}_{bit}", "TRELLIS_FF", {}, {"DI": product}, {"Q": held})
    netlist.cells["ram0"]["attributes"] = {"src": source}
    return netlist


def test_the_blocks_of_a_lane_get_neighbouring_sites_of_their_own_kinds():
    netlist, sites = lanes(), block_sites(PART)
    assert len(sites) == 72 + 108
    pins = pin_cells(netlist, PART, 'LOCATE COMP "pad[1]" SITE "G2";')
    assert pins == {"dsp0": (0, 35)}
    floorplan(netlist, sites, pins)
    by_name = {site.bel: site for site in sites}
    blocks = [(f"dsp{lane}", f"ram{lane}") for lane in range(LANES)]
    chosen = [[by_name[netlist.cells[x]["attributes"]["BEL"]] for x in pair] for pair in blocks]
    assert len({site for pair in chosen for site in pair}) == 2 * LANES
    for dsp, ram in chosen:
        assert (dsp.kind, ram.kind) == ("MULT18X18D", "DP16KD")
        assert abs(dsp.point[0] - ram.point[0]) <= 4 and abs(dsp.point[1] - ram.point[1]) == 12
    assert chosen[0][0].point[0] < 45


def test_a_design_that_is_too_large_or_has_blocks_of_a_library_is_left_to_nextpnr():
    sites = block_sites(PART)
    for netlist, room in (lanes(), sites[:20]), (lanes("library.v:3"), sites):
        floorplan(netlist, room, {})
        assert not any("BEL" in cell.get("attributes", ()) for cell in netlist.cells.values())


def test_a_lut_that_addresses_many_rams_is_copied_for_each_region():
    netlist = Netlist({"cells": {}, "ports": {}, "netnames": {}})
    clock, early, late, other, address = range(2, 7)
    for name, data, output in ("early", other, early), ("late", early, late), ("other", 7, other):
        netlist.add(name, "TRELLIS_FF", {}, {"CLK": clock, "DI": data}, {"Q": output})
    netlist.add("not", "LUT4", {}, {"A": other}, {"Z": 7})
    netlist.add("mux", "LUT4", {}, {"A": late, "B": other, "C": "0", "D": "0"}, {"Z": address})
    places = {f"ram{k}": (k % 2 * 100, k // 2) for k in range(64)}
    for name in places:
        netlist.add(name, "DP16KD", {}, {"ADB0": address}, {})
    netlist = Netlist({"cells": netlist.cells, "ports": {}, "netnames": {}})
    replicate_registers(netlist, places)
    regions = {}
    for name, place in places.items():
        regions.setdefault(netlist.driver(netlist.net(name, "ADB0")), []).append(place)
    corners = sorted((min(each), max(each)) for each in regions.values())
    assert corners == [((x, y), (x, y + 15)) for x in (0, 100) for y in (0, 16)]
    # Only the flip-flop with an empty stage before it has time to reach a copy in each region.
    for pin, data, copies in ("A", early, 4), ("B", 7, 1):
        sources = {netlist.driver(netlist.net(lut, pin)) for lut in regions}
        assert [netlist.net(each, "DI") for each in sources] == [data] * copies
