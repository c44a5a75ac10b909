"""A flip-flop with many loads gets a twin, which must always hold the same value."""

import pytest

from clhls.toolchain.netlist import Netlist
from clhls.toolchain.replication import add_twins, copy_for_chains

CLOCK, INPUT, DATA, STALL, DECIDED = range(2, 7)


def stalling(loads):
    """`stall` enables so many registers, and a LUT that enables one more."""
    names = {"all": {"bits": list(range(2, 100)), "attributes": {}}}
    netlist = Netlist({"cells": {}, "ports": {}, "netnames": names})
    netlist.add("before", "LUT4", {"INIT": "01"}, {"A": INPUT}, {"Z": DATA})
    netlist.add("stall", "TRELLIS_FF", {"REGSET": "SET"}, {"CLK": CLOCK, "DI": DATA}, {"Q": STALL})
    netlist.add("control", "LUT4", {"INIT": "10"}, {"A": STALL}, {"Z": DECIDED})
    for k, enable in enumerate([DECIDED, *[STALL] * loads]):
        netlist.add(
            f"bit{k}", "TRELLIS_FF", {}, {"CLK": CLOCK, "CE": enable, "DI": INPUT}, {"Q": 10 + k}
        )
    return netlist


def made_of(netlist, net):
    """The cell that drives the net, and so on back to the inputs."""
    if net not in netlist.drivers:
        return net
    name, output = netlist.drivers[net]
    cell = netlist.cells[name]
    pins = (pin for pin in cell["connections"] if pin != output)
    return (
        cell["type"],
        cell["parameters"],
        {x: made_of(netlist, netlist.net(name, x)) for x in pins},
    )


@pytest.mark.parametrize(("loads", "added_cells"), [(8, 0), (64, 2)])
def test_only_the_control_logic_moves_to_the_twin(loads, added_cells):
    before, after = stalling(loads), stalling(loads)
    add_twins(after)
    assert len(after.cells) - len(before.cells) == added_cells
    assert len(after.loads[STALL]) == loads + (not added_cells)
    assert made_of(after, DECIDED) == made_of(before, DECIDED)


@pytest.mark.parametrize(("lengths", "drivers"), [((30, 30, 30), 3), ((30, 4), 1)])
def test_each_long_carry_chain_gets_its_own_flip_flop(lengths, drivers):
    netlist = stalling(0)
    for chain, length in enumerate(lengths):
        carry = "0"
        for k in range(length):
            inputs = {"CIN": carry, "A0": STALL}
            netlist.add(
                f"adder{chain}.{k}", "CCU2C", {}, inputs, {"COUT": (carry := netlist.new_net())}
            )
    before = made_of(netlist, STALL)
    copy_for_chains(netlist)
    nets = {(x.split(".")[0], netlist.net(x, "A0")) for x in netlist.of_type("CCU2C")}
    assert (len(nets), len({net for _, net in nets})) == (len(lengths), drivers)
    assert all(made_of(netlist, net) == before for _, net in nets)
