"""The feedback FIFO and the ring controller, against naive models."""

import gc
import random
from collections import deque

import pytest
from amaranth.sim import Simulator

from clhls.rtl_templates.stream.feedback import FeedbackFifo
from clhls.rtl_templates.stream.reorder import ReorderBuffer
from clhls.rtl_templates.stream.ring import Ring


def simulate(component, bench):
    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_an_early_tap_gives_the_value_of_a_fixed_number_of_iterations_ago():
    fifo, rng = FeedbackFifo(16, 5, early={4: 3}), random.Random(1)
    history = [-5, -4, -3, -2, -1, *range(100, 400)]

    async def bench(ctx):
        for k, initial in enumerate(fifo.initial):
            ctx.set(initial, history[4 - k])
        ctx.set(fifo.restart, 1)
        await ctx.tick()
        ctx.set(fifo.restart, 0)
        read = written = 0
        while read < 200:
            pushes = written < read and (rng.random() < 0.6 or read - written == 3)
            pops = rng.random() < 0.7
            assert ctx.get(fifo.taps[4]) == history[read] & 0xFFFF
            ctx.set(fifo.i, history[5 + written])
            ctx.set(fifo.push, pushes)
            ctx.set(fifo.pop, pops << 4)
            await ctx.tick()
            read, written = read + pops, written + pushes

    simulate(fifo, bench)


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_a_slot_cannot_be_read_before_it_is_written():
    with pytest.raises(ValueError, match="Slot 2 of 4 cannot be read 3 pushes early"):
        FeedbackFifo(8, 4, early={2: 3})
    gc.collect()  # the half-made component warns as it goes


@pytest.mark.parametrize("in_step", [False, True])
@pytest.mark.parametrize("capacity", [1, 2, 7])
def test_a_token_leaves_a_ring_after_its_own_trips(capacity, in_step):
    ring, rng = Ring(capacity, in_step=in_step), random.Random(capacity)
    waiting = deque((number, 3 if in_step else rng.randint(1, 5)) for number in range(40))
    circling, left = deque(), []

    async def bench(ctx):
        for _ in range(3000):
            returned = bool(circling) and rng.random() < 0.8
            ctx.set(ring.offered, bool(waiting) and rng.random() < 0.7)
            ctx.set(ring.returned, returned)
            ctx.set(ring.finished, returned and circling[0][1] == 0)
            ctx.set(ring.body_ready, rng.random() < 0.9)
            ctx.set(ring.exit_ready, rng.random() < 0.7)
            *_, admit, repeat, leave = await ctx.tick().sample(ring.admit, ring.repeat, ring.leave)
            if leave:
                left.append(circling.popleft())
            if admit or repeat:
                number, trips = (waiting if admit else circling).popleft()
                circling.append((number, trips - 1))
            assert len(circling) <= capacity
            if len(left) == 40:
                return

    simulate(ring, bench)
    assert sorted(left) == [(number, 0) for number in range(40)]
    assert (left == sorted(left)) == (in_step or capacity == 1)


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_a_reorder_buffer_gives_results_in_the_order_of_their_starts(depth):
    buffer, rng = ReorderBuffer(8, depth, "lutram"), random.Random(depth)
    started, fresh, running, given = 0, deque(), [], []

    async def bench(ctx):
        nonlocal started
        for _ in range(3000):
            starts = ctx.get(buffer.room) and started < 60 and rng.random() < 0.7
            if fresh and rng.random() < 0.5:
                running.insert(0, fresh.popleft())
            else:
                rng.shuffle(running)
            ctx.set(buffer.write, bool(running))
            if running:
                tag, number = running[0]
                is_done = rng.random() < 0.4
                ctx.set(buffer.write_tag, tag)
                ctx.set(buffer.done, is_done)
                ctx.set(buffer.result, number if is_done else 255)
                del running[: int(is_done)]
            if starts:
                fresh.append((ctx.get(buffer.tag), started))
                started += 1
            ctx.set(buffer.start, starts)
            ctx.set(buffer.o.ready, rng.random() < 0.7)
            if ctx.get(buffer.o.valid & buffer.o.ready):
                given.append(ctx.get(buffer.o.payload))
            assert started - len(given) <= depth
            await ctx.tick()
            if len(given) == 60:
                return

    simulate(buffer, bench)
    assert given == list(range(60))
