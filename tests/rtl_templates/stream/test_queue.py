# amaranth: UnusedElaboratable=no
"""Queues and counters against naive models."""

import random

import pytest
from amaranth import Cat
from amaranth.back import rtlil
from amaranth.sim import Simulator

from clhls.rtl_templates.stream.counters import Cycle
from clhls.rtl_templates.stream.queue import Queue

LATENCY_CYCLES = {"registers": 1, "lutram": 2, "bram": 3}


def drive(queue, depth, chances, guarded=True):
    """Offers and takes tokens at random. Gives the cycles at which each went in and came out."""
    rng, entered, left = random.Random(depth), [], []
    mask = (1 << len(queue.i.payload)) - 1

    async def bench(ctx):
        for cycle, (offer, take) in enumerate(chances):
            room = len(entered) - len(left) < depth
            valid, ready = rng.random() < offer and (guarded or room), rng.random() < take
            ctx.set(queue.i.valid, valid)
            ctx.set(queue.i.payload, len(entered) & mask if valid else rng.randint(0, mask))
            ctx.set(queue.o.ready, ready)
            *_, accepts, offers, payload = await ctx.tick().sample(
                queue.i.ready, queue.o.valid, queue.o.payload
            )
            assert accepts == (room or not guarded)
            if offers:
                assert len(left) < len(entered)
                assert payload == len(left) & mask
            if offers and ready:
                left.append(cycle)
            if valid and accepts:
                entered.append(cycle)

    simulator = Simulator(queue)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return entered, left


@pytest.mark.parametrize("storage", [*LATENCY_CYCLES, "chain"])
@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5, 8, 9, 16, 17])
def test_holds_exactly_its_depth_in_order(storage, depth):
    chances = ([(0.9, 0.2)] * 30 + [(0.6, 0.6)] * 20 + [(0.2, 0.9)] * 30) * 2 + [(0, 1)] * 22
    for width, guarded in [(8, True), (8, False), (0, True)][: 3 if storage == "bram" else 2]:
        entered, left = drive(
            Queue(width, depth, storage, guarded=guarded), depth, chances, guarded
        )
        assert len(left) == len(entered) > 15


@pytest.mark.parametrize("storage", ["lutram", "bram"])
@pytest.mark.parametrize("depth", [3, 4, 5, 15, 16, 17])
def test_a_direct_queue_keeps_the_same_time(storage, depth):
    chances = [(0.9, 0.2)] * 40 + [(0.6, 0.6)] * 30 + [(0.2, 0.9)] * 30
    plain, direct = (
        drive(Queue(8, depth, storage, guarded=False, direct=each), depth, chances, False)
        for each in (False, True)
    )
    assert plain == direct


@pytest.mark.parametrize(("storage", "latency"), LATENCY_CYCLES.items())
def test_latency_and_full_rate(storage, latency):
    rtlil.convert(Queue(8, latency + 1, storage))
    entered, left = drive(Queue(8, latency + 1, storage), latency + 1, [(1, 1)] * 20)
    assert entered == list(range(20))
    assert left == list(range(latency, 20))


def test_a_chain_passes_two_tokens_in_three_cycles():
    _, left = drive(Queue(8, 4, "chain"), 4, [(1, 0)] * 8 + [(1, 1)] * 12)
    assert left == [8, 9, 11, 12, 14, 15, 17, 18]


@pytest.mark.parametrize("depth", [2, 3, 4, 9])
def test_a_counter_marks_the_last_token_of_each_run(depth):
    queue, rng, marks = Queue(1, depth, "counter"), random.Random(depth), []
    runs = [1, 2, 1, 3, 12, 5]

    async def bench(ctx):
        for length in runs:
            unsent, until = length, len(marks) + length
            while len(marks) < until:
                valid, ready = unsent > 0 and rng.random() < 0.7, rng.random() < 0.4
                ctx.set(Cat(queue.i.valid, queue.i.payload), valid | (unsent == 1) << 1)
                ctx.set(queue.o.ready, ready)
                *_, accepts, offers, mark = await ctx.tick().sample(
                    queue.i.ready, queue.o.valid, queue.o.payload
                )
                unsent -= valid and accepts
                marks.extend([mark] * (offers and ready))

    simulator = Simulator(queue)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert marks == [k == length - 1 for length in runs for k in range(length)]


@pytest.mark.parametrize("bits", range(2, 11))
def test_cycles_have_their_length(bits):
    for states in (2**bits - 1, 2**bits):
        cycle = Cycle(states)
        assert cycle.bits == bits
        assert cycle.nth(states) == 0
        assert all(cycle.nth(step) for step in range(1, states) if states % step == 0)


def test_bad_parameters_are_named():
    with pytest.raises(ValueError, match="The depth must be at least 1, not 0"):
        Queue(8, 0)
    with pytest.raises(ValueError, match="not 'tape'"):
        Queue(8, 2, "tape")
