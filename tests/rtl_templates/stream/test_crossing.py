import random

import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from clhls.rtl_templates.stream.crossing import CrossingQueue

TOKENS = 100


def run(depth, o_period, i_chance=1.0, o_chance=1.0):
    """Gives each token with the cycle that it left in, and the most that were ever inside."""
    m, dice, left, levels = Module(), random.Random(depth), [], []
    m.domains += ClockDomain("near"), ClockDomain("far")
    m.submodules.queue = queue = CrossingQueue(8, depth, i_domain="near", o_domain="far")

    async def produce(context):
        for token in range(TOKENS):
            while dice.random() > i_chance:
                await context.tick("near")
            context.set(queue.i.valid, 1), context.set(queue.i.payload, token)
            await context.tick("near").until(queue.i.ready)
            context.set(queue.i.valid, 0)
            levels.append(token + 1 - len(left))

    async def consume(context):
        for cycle in range(100 * TOKENS):
            context.set(queue.o.ready, ready := dice.random() < o_chance)
            *_, valid, token = await context.tick("far").sample(queue.o.valid, queue.o.payload)
            left.extend([(token, cycle)] * (valid and ready))
            if len(left) == TOKENS:
                return

    simulator = Simulator(m)
    simulator.add_clock(1e-6, domain="near"), simulator.add_clock(o_period * 1e-6, domain="far")
    simulator.add_testbench(produce, background=True), simulator.add_testbench(consume)
    simulator.run()
    return left, max(levels)


@pytest.mark.parametrize("depth", [2, 16])
@pytest.mark.parametrize("o_period", [0.31, 1, 3.7])
def test_tokens_keep_their_order_at_any_ratio(depth, o_period):
    left, fullest = run(depth, o_period, 0.8, 0.1)
    assert [token for token, _ in left] == list(range(TOKENS)) and fullest == depth


def test_a_token_takes_three_cycles_and_one_moves_in_each():
    assert run(8, 1)[0] == [(token, token + 3) for token in range(TOKENS)]
