# amaranth: UnusedElaboratable=no
"""The dispatcher deals each work-group to one compute unit."""

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.sim import Simulator

from clhls.rtl_templates.stream.dispatcher import Dispatcher

SIZES, OFFSETS = (8, 3, 2), (5, 0, 9)


def deal(launches, patience):
    """For each launch, the words that each unit took. Unit k takes one every patience[k] cycles."""
    dimensions = len(launches[0])
    dut = Dispatcher(units=len(patience), dimensions=dimensions)
    taken = []

    async def bench(ctx):
        for counts in launches:
            for d in range(dimensions):
                ctx.set(dut.num_groups[d], counts[d])
                ctx.set(dut.local_size[d], SIZES[d])
                ctx.set(dut.global_offset[d], OFFSETS[d])
            taken.append([[] for _ in patience])
            for cycle in range(300):
                ctx.set(dut.start, cycle == 0)
                for port, period, words in zip(dut.o, patience, taken[-1], strict=True):
                    ctx.set(port.ready, cycle % period == 0)
                    if ctx.get(port.valid & port.ready):
                        words.append(ctx.get(port.payload))
                await ctx.tick()

    simulator = Simulator(dut)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    rtlil.convert(dut)
    return taken


def word(group):
    fields = [(g, offset + g * n) for g, offset, n in zip(group, OFFSETS, SIZES, strict=False)]
    return 1 | sum((g | origin << 32) << 1 + 64 * d for d, (g, origin) in enumerate(fields))


def test_every_group_is_dealt_once_and_every_unit_is_stopped():
    launches = [(3, 2, 2), (1, 1, 1), (1, 4, 1)]
    for counts, units in zip(launches, deal(launches, (1, 7, 2)), strict=True):
        groups = [word(group) for group in np.ndindex(counts)]
        assert sorted(each for words in units for each in words[:-1]) == sorted(groups)
        assert [words[-1] & 1 for words in units] == [0, 0, 0]


def test_equal_units_get_equal_shares_and_a_slow_one_gets_less():
    assert [len(words) - 1 for words in deal([(6,)], (1, 1, 1))[0]] == [2, 2, 2]
    assert [len(words) - 1 for words in deal([(40,)], (4, 36))[0]] == [36, 4]


def test_bad_parameters_are_named():
    with pytest.raises(ValueError, match="not 2 and 4"):
        Dispatcher(units=2, dimensions=4)
