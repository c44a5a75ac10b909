"""When nextpnr gets a second run."""

import pytest

from clhls.boards import find_target
from clhls.target import Resources
from clhls.toolchain import implement
from clhls.toolchain.yowasp import Stalled, quiet


@pytest.mark.parametrize(
    ("dsps", "outcomes", "reached_mhz"),
    [
        (0, [100], 100),
        (0, [95, 102], 102),
        (0, [95, 92], 95),
        (0, [95, Stalled("stuck")], 95),
        (0, [80], 80),
        (100, [95], 95),
    ],
)
def test_only_a_near_miss_is_routed_again(dsps, outcomes, reached_mhz, monkeypatch, tmp_path):
    ripped_up = []

    def run(target, stem, seed, pins, arguments, progress):
        ripped_up.append("--tmg-ripup" in arguments)
        if isinstance(outcome := outcomes[len(ripped_up) - 1], Stalled):
            raise outcome
        return implement.Placement(Resources(luts=5), {"clk": outcome}, (), {"clk": 100}, stem)

    monkeypatch.setattr(implement, "_run_nextpnr", run)
    cells = Resources(ffs=7, dsps=dsps)
    placed = implement.place_and_route(find_target("generic"), tmp_path, cells, 1, None, quiet)
    assert (placed.slowest_mhz, placed.used) == (reached_mhz, Resources(luts=5, ffs=7))
    assert ripped_up == [False, True][: len(outcomes)]
    assert placed.routed.name.endswith("retry") == (reached_mhz != outcomes[0])


def test_a_second_run_is_given_up_once_it_has_routed_too_much(tmp_path):
    watch = implement._RouterWatch(tmp_path)
    row = "Info:       1000 | {:8}     100000 |  500   500 |       165|       1.63     171.08|"
    for rerouted in 0, 30_000, 50_000:
        watch(row.format(rerouted))
        watch("Info:     19 arcs ripped up due to negative slack WNS=-0.33ns TNS=-5.40ns.")
    with pytest.raises(Stalled, match="did not mend"):
        watch(row.format(50_001))
