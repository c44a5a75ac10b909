"""Units that count their own addresses, in runs of any start and length, under random stalls."""

import random
from dataclasses import replace

import pytest

from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.rtl_templates.lsu.direct_combiner import DirectCombiner
from clhls.rtl_templates.lsu.part import find
from clhls.schedule.lsu.shared_buffers import sharing
from tests.rtl_templates.lsu.unit_bench import MEMORY_BYTES, Bench, target
from tests.rtl_templates.lsu.unit_checks import random_bursts, random_target

COALESCED = "burst-coalesced"
SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 24))]


def setting(rng):
    where = random_target(rng)
    size = rng.choice([n for n in (1, 2, 4, 4, 8, 32, 64) if n <= where.bus_width // 8])
    hints = {"interval": rng.choice([1, 1, 1, 3, 999]), "least": rng.random() < 0.2}
    return where, size, hints | {"sequential": True} | random_bursts(rng)


def runs(rng, size, longest=40):
    """Many end near a page's end, and some go on where the last one stopped, or repeat it."""
    start = count = 0
    for _ in range(5):
        fresh = [rng.randrange(MEMORY_BYTES // 2) // size * size, 4096 - 3 * size]
        start = rng.choice([*fresh, start, (start + count * size) % (MEMORY_BYTES // 2)])
        count = rng.choice([1, 2, 9, longest])
        yield range(start, start + count * size, size)


@pytest.mark.parametrize("seed", SEEDS)
def test_loads(seed):
    rng = random.Random(seed)
    where, size, hints = setting(rng)
    kind = rng.choice([COALESCED, COALESCED, "pipelined", "prefetching", "cached"])
    steady = seed % 2 == 0
    plan = plan_load(size, size, size, kind, where, steady=steady, **hints)
    bench = Bench(where, [plan], stall=rng.choice([0, 0.1, 0.5]), seed=seed)
    (client,) = bench.clients

    async def script(ctx):
        for run in runs(rng, size):
            enable = rng.random() < 0.8
            await bench.restart(ctx, client, address=run.start, enable=enable)
            ctx.set(client.unit.invalidate, 0)
            enables = [enable if steady else rng.random() < 0.6 for _ in run]
            client.add({"address": run.start, "enable": each} for each in enables)
            await bench.finish(ctx)
            for address, on, got in zip(run, enables, client.responses[-len(run) :], strict=True):
                assert not on or got.to_bytes(size, "little") == bench.memory.bytes[address:][:size]
            bench.memory.bytes[:] = rng.randbytes(MEMORY_BYTES)
            ctx.set(client.unit.invalidate, kind == "cached")

    bench.run(script)


@pytest.mark.parametrize("seed", SEEDS)
def test_loads_that_share_a_ram(seed):
    """Each goes at its own pace, and one may stop for long enough to fill its part of the RAM."""
    rng = random.Random(seed)
    where = target(rng.choice([64, 256]), rng.choice([1, 3, 40]), clock_mhz=rng.choice([24, 200]))
    count = rng.choice([2, 3, 4]) if where.bus_width == 256 else 2
    sizes = [rng.choice([1, where.bus_width // (64 if count == 2 else 128)]) for _ in range(count)]
    hints = {"sequential": True, "steady": True}
    alone = [plan_load(n, n, n, COALESCED, where, **hints) for n in sizes]
    plans = sharing(alone, where)
    bench = Bench(where, plans, stall=rng.choice([0, 0.1, 0.5]), seed=seed)

    async def script(ctx):
        for both in zip(*(runs(rng, size, longest=120) for size in sizes), strict=True):
            enables = [rng.random() < 0.9 for _ in both]
            for client, run, enable in zip(bench.clients, both, enables, strict=True):
                await bench.restart(ctx, client, address=run.start, enable=enable)
                client.add({"address": run.start, "enable": enable} for _ in run)
            rng.choice(bench.clients).deaf_until = bench.cycle + rng.choice([0, 150])
            await bench.finish(ctx)
            for client, run, enable in zip(bench.clients, both, enables, strict=True):
                got = (x.to_bytes(run.step, "little") for x in client.responses[-len(run) :])
                assert not enable or b"".join(got) == bench.memory.bytes[run.start : run.stop]
            bench.memory.bytes[:] = rng.randbytes(MEMORY_BYTES)

    bench.run(script)


@pytest.mark.parametrize("seed", SEEDS)
def test_stores(seed):
    rng = random.Random(seed)
    where, size, hints = setting(rng)
    lanes = rng.choice([n for n in (1, 1, 2, 4) if n <= size])
    kind = rng.choice([COALESCED, COALESCED, "pipelined"])
    plan = plan_store(size, size, lanes, size, kind, where, counted=seed % 2 == 0, **hints)
    store_in_runs(rng, seed, where, plan)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_stores_that_count_blocks(seed):
    rng = random.Random(seed)
    where, size, hints = setting(rng)
    hints |= {"interval": rng.choice([1, 3]), "steady": True}
    plan = plan_store(size, size, 1, size, COALESCED, where, **hints)
    assert plan.words.counts_blocks
    store_in_runs(rng, seed, where, plan)


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_stores_with_one_register_for_a_beat(seed):
    rng = random.Random(seed)
    where, size = target(rng.choice([128, 256]), rng.choice([1, 40])), 2
    hints = {"interval": rng.choice([1, 2]), "sequential": True, "steady": seed % 3 == 0}
    plan = plan_store(size, size, rng.choice([1, 2]), size, COALESCED, where, alone=True, **hints)
    assert find(plan.parts, DirectCombiner)
    store_in_runs(rng, seed, where, plan)


def store_in_runs(rng, seed, where, plan):
    """With an idle second store, the interconnect copies each beat and address."""
    size, lanes, (entrance, *others) = plan.size_bytes, plan.lanes, plan.parts
    plan = replace(plan, parts=(replace(entrance, passes_stalls=seed % 4 == 1), *others))
    plans = [plan] * rng.choice([1, 2])
    bench = Bench(where, plans, stall=rng.choice([0, 0.1, 0.5]), seed=seed)
    client = bench.clients[0]
    expected, flush_chance, retired = bytearray(bench.memory.bytes), rng.choice([0, 0.1, 1]), []

    def watch(ctx):
        ctx.set(client.unit.flush, rng.random() < flush_chance)
        retired.append(ctx.get(client.unit.retired) if plan.count_bits else 0)

    async def script(ctx):
        for run in runs(rng, size):
            await bench.restart(ctx, client, address=run.start)
            chance = rng.choice([1, 1, 1, 0] if plan.words.counts_blocks else [1, 0.5, 0.1])
            for address in run:
                data, mask = rng.randbytes(size), [rng.random() < chance for _ in range(lanes)]
                for k in (k for k in range(size) if mask[k * lanes // size]):
                    expected[address + k] = data[k]
                bits = sum(on << lane for lane, on in enumerate(mask))
                value = int.from_bytes(data, "little")
                client.add([{"address": run.start, "data": value, "mask": bits}])
            while client.todo or not ctx.get(client.unit.settled):
                await bench.step(ctx)
        await bench.finish(ctx)
        assert bench.memory.bytes == expected
        for _ in range(3):
            await bench.step(ctx)

    bench.watch = watch
    bench.run(script)
    assert sum(retired) == (len(client.sent_at) if plan.count_bits else 0)
