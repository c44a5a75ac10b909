"""The model of global memory's time, against the SDRAM controller that boards have."""

import random
from dataclasses import replace
from math import ceil, inf

import pytest
from amaranth.sim import Simulator

from clhls.boards import find_target
from clhls.cost.memory import MemoryTiming, Transfer, memory_timing, strided_transfer
from clhls.rtl_templates.board.sdram import SdramController

WORD = 4


def stream(words, burst=16, write=False):
    return Transfer(WORD * words, write, burst_beats=burst)


def runs(words, run, stride, write=False):
    return Transfer(WORD * words, write, WORD * run, WORD * stride)


PATTERNS = {
    "one stream": [stream(512)],
    "copy": [stream(256), stream(256, write=True)],
    "add": [stream(256), stream(256), stream(256, write=True)],
    "add in short bursts": [stream(16, 4), stream(16, 4), stream(16, 4, write=True)],
    "add in single words": [stream(12, 1), stream(12, 1), stream(12, 1, write=True)],
    "sum of rows": [stream(512), stream(32, 1, write=True)],
    "column": [runs(128, 1, 256)],
    "column of short rows": [runs(256, 1, 64)],
    "written column": [runs(128, 1, 1024, write=True)],
    "row and column": [stream(128), runs(128, 1, 256)],
    "transpose": [stream(128), runs(128, 1, 256, write=True)],
    "tile": [runs(512, 8, 256)],
    "gather": [stream(128), runs(128, 1, inf)],
    "scatter": [stream(128), runs(128, 1, inf, write=True)],
    "update": [runs(96, 1, inf), runs(96, 1, inf, write=True)],
}


def accesses(transfer, dice):
    """Each a share of the transfer's time, a word's address and whether it is written."""
    words = int(transfer.size_bytes) // WORD
    run = words if transfer.run_bytes == inf else int(transfer.run_bytes) // WORD
    burst, start = min(run, transfer.burst_beats), dice.randrange(1 << 16) << 5
    for first in range(0, words, run):
        for k in range(run):
            yield (first + k) // burst * burst / words, start + k, transfer.write
        jump = dice.randrange(1 << 23) if transfer.stride_bytes == inf else transfer.stride_bytes
        start = (start + int(jump) // WORD) % (1 << 22)


def simulated_cycles(target, transfers):
    """The mean over several placements of the buffers."""
    dice, commands = random.Random(1), []
    places = ceil(800 * WORD / sum(each.size_bytes for each in transfers))
    for _ in range(places):
        merged = (each for transfer in transfers for each in accesses(transfer, dice))
        commands += sorted(merged, key=lambda each: each[0])
    controller, cycles = SdramController(target.memory, target.clock_mhz, warm=True), 0
    command = controller.port.command

    async def bench(ctx):
        nonlocal cycles
        ctx.set(command.valid, 1)
        for _, address, write in commands:
            ctx.set(command.payload, {"address": address, "tag": {"write": write}})
            taken = False
            while not taken:
                _, _, taken = await ctx.tick().sample(command.ready)
                cycles += 1

    simulator = Simulator(controller)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return cycles / places


@pytest.mark.slow
@pytest.mark.parametrize("name", PATTERNS)
def test_the_model_is_within_a_tenth_of_the_controller(name):
    target, transfers = find_target("ulx3s-85f"), PATTERNS[name]
    simulated = simulated_cycles(target, transfers)
    assert memory_timing(target).cycles(transfers) == pytest.approx(simulated, rel=0.1)


def test_a_slower_clock_shortens_a_row_miss():
    target = replace(find_target("ulx3s-85f"), clock_mhz=50, memory_clock_mhz=50)
    transfers = PATTERNS["column"]
    simulated = simulated_cycles(target, transfers)
    assert memory_timing(target).cycles(transfers) == pytest.approx(simulated, rel=0.1)


@pytest.mark.parametrize(("target", "cycles"), [("generic", 64), ("icebreaker", 768)])
def test_only_the_ideal_memory_reads_and_writes_at_once(target, cycles):
    assert memory_timing(find_target(target)).cycles(PATTERNS["add"]) == cycles


@pytest.mark.parametrize(
    ("stride", "beats"), [(0, 0), (4, 0.25), (-4, 0.25), (8, 0.5), (64, 1), ("scattered", 1)]
)
def test_a_strided_access_takes_the_beats_that_it_passes(stride, beats):
    assert MemoryTiming(16, 1).beats(strided_transfer(4, stride, write=False)) == beats


def test_a_run_that_may_start_within_a_beat_takes_more():
    timing = MemoryTiming(16, 1)
    assert timing.beats(Transfer(32, run_bytes=32)) == 2
    assert timing.beats(Transfer(32, run_bytes=32, align_bytes=4)) == 2.75
