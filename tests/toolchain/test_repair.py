"""What follows when an ECP5 design has only just missed its clock."""

import json

import pytest

from clhls.boards import find_target
from clhls.target import Resources
from clhls.toolchain import implement
from clhls.toolchain.repair import repair
from clhls.toolchain.slack import Timing
from clhls.toolchain.slices import Slices
from clhls.toolchain.yowasp import Stalled, quiet

CLOCK, ENABLE, OTHER = 1, 2, 3
TILES = [(x, y) for x in range(30) for y in range(30)]


def cell(kind, bel, parameters=None, **nets):
    return {
        "type": kind,
        "parameters": parameters or {},
        "attributes": {"NEXTPNR_BEL": bel},
        "connections": {pin: [net] for pin, net in nets.items()},
        "port_directions": dict.fromkeys(nets, "input"),
    }


def flip_flop(bel, **nets):
    return cell("TRELLIS_FF", bel, **{"CLK": CLOCK, **nets})


def detour(far):
    """Two flip-flops side by side, with a LUT between them that lies so many tiles away."""
    cells = {
        "from$1": flip_flop("X0/Y0/SLICEA.FF0", Q=10),
        "gate": cell("TRELLIS_COMB", f"X1/Y{far}/SLICEA.K0", A=10, F=11),
        "to": flip_flop("X2/Y0/SLICEA.FF0", M=11, Q=12),
        "near": flip_flop("X3/Y0/SLICEA.FF0", M=12),
    }
    wire, edge = "({0}:{0}:{0})".format(500 + 100 * (far + 1)), "(posedge M) (posedge CLK) (0:0:0)"
    sdf = rf"""
        (INTERCONNECT from\$1/Q gate/A {wire} {wire})
        (INTERCONNECT gate/F to/M {wire} {wire})
        (INTERCONNECT to/Q near/M (600:600:600) (600:600:600))
        (INSTANCE from\$1)
        (IOPATH CLK Q (400:450:500) (400:450:500))
        (SETUPHOLD {edge} (0:0:0))
        (INSTANCE gate)
        (IOPATH A F (200:200:250) (200:200:250))
        (INSTANCE to)
        (SETUPHOLD {edge} (0:0:0))
    """
    names = {"clk": {"bits": [CLOCK], "attributes": {"ROUTING": "wires"}}}
    return {"cells": cells, "netnames": names}, sdf


def test_the_slack_is_what_the_worst_delays_leave_of_the_period():
    timing = Timing(detour(20)[1], lambda pin: 5000)
    assert [*map(timing.slack_ps, timing.wires)] == [-950, -950, float("inf")]


def test_the_cells_of_a_late_path_come_together():
    module, sdf = detour(20)
    repair(module, sdf, {"clk": 200}, TILES)
    points = Slices(module["cells"], TILES).points
    (x, y), ends = points["gate"], (points["from$1"], points["to"])
    assert 500 + 250 + sum(500 + 100 * (abs(x - u) + abs(y - v)) for u, v in ends) < 4400
    assert module["netnames"]["clk"]["attributes"] == {}


def test_cells_with_time_to_spare_stay():
    module, sdf = detour(5)
    repair(module, sdf, {"clk": 200}, TILES)
    assert module["cells"] == detour(5)[0]["cells"]


@pytest.mark.parametrize(
    ("there", "site"),
    [
        (flip_flop("X5/Y5/SLICEA.FF0", CE=ENABLE), "SLICEA.FF1"),
        (flip_flop("X5/Y5/SLICEA.FF0", CE=OTHER), "SLICEB.FF0"),
        (flip_flop("X5/Y5/SLICEA.FF0", CE=ENABLE, LSR=OTHER), None),
        (flip_flop("X5/Y5/SLICEA.FF0", CE=ENABLE, CLK=OTHER), None),
        (cell("TRELLIS_COMB", "X5/Y5/SLICEA.K1", {"MODE": "CCU2"}), "SLICEB.FF0"),
        (cell("TRELLIS_COMB", "X5/Y5/SLICEA.K0", {"MODE": "DPRAM"}, WCK=CLOCK), None),
    ],
)
def test_a_flip_flop_goes_only_where_it_can_share_the_controls(there, site):
    moving = flip_flop(old := "X0/Y0/SLICEA.FF0", CE=ENABLE)
    slices = Slices({"moving": moving, "there": there}, TILES)
    assert slices.move(slices.groups["moving"], (5, 5)) == bool(site)
    assert moving["attributes"]["NEXTPNR_BEL"] == (f"X5/Y5/{site}" if site else old)


def test_a_lut_takes_its_flip_flop_along_and_a_carry_chain_stays():
    cells = {
        "gate": cell("TRELLIS_COMB", "X0/Y0/SLICEC.K1", F=10),
        "fed": flip_flop("X0/Y0/SLICEC.FF1", DI=10),
        "adder": cell("TRELLIS_COMB", "X0/Y0/SLICEA.K0", {"MODE": "CCU2"}, F=11),
        "sum": flip_flop("X0/Y0/SLICEA.FF0", DI=11),
    }
    slices = Slices(cells, TILES)
    assert {*slices.groups} == {"gate", "fed", "sum"}
    assert not slices.move(slices.groups["gate"], (50, 50))
    assert slices.move(slices.groups["gate"], (4, 2))
    assert cells["fed"]["attributes"]["NEXTPNR_BEL"] == "X4/Y2/SLICEA.FF0"
    assert slices.move(slices.groups["sum"], (4, 2))
    assert cells["sum"]["connections"] == {"CLK": [CLOCK], "M": [11]}
    assert [cells[x]["parameters"].get("SD") for x in ("fed", "sum")] == [None, "0 "]


@pytest.mark.parametrize(
    ("dsps", "outcomes", "reached_mhz"),
    [
        (0, [100], 100),
        (0, [95, 102], 102),
        (0, [95, 94, 97, 96, 93], 97),
        (0, [90, 91, 92, 93, 94, 95], 95),
        (0, [95, Stalled("stuck")], 95),
        (0, [80], 80),
        (100, [95], 95),
    ],
)
def test_only_a_near_miss_is_routed_again(dsps, outcomes, reached_mhz, monkeypatch, tmp_path):
    runs = []

    def run(target, stem, arguments, **rest):
        runs.append("--no-place" in arguments)
        if isinstance(outcome := outcomes[len(runs) - 1], Stalled):
            raise outcome
        module, sdf = detour(20)
        (tmp_path / "repair.json").write_text(json.dumps({"modules": {"top": module}}))
        (tmp_path / "repair.sdf").write_text(sdf)
        return implement.Placement(Resources(luts=5), {"clk": outcome}, (), {"clk": 100}, stem)

    monkeypatch.setattr(implement, "_run_nextpnr", run)
    cells = Resources(ffs=7, dsps=dsps)
    placed = implement.place_and_route(find_target("generic"), tmp_path, cells, 1, None, quiet)
    assert (placed.slowest_mhz, placed.used) == (reached_mhz, Resources(luts=5, ffs=7))
    assert runs == [False, *[True] * (len(outcomes) - 1)]
    best = outcomes.index(reached_mhz)
    assert placed.routed.name == "nextpnr-seed1" + f"-repair{best}" * bool(best)
