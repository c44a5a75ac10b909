"""The latencies that the plans state, and the rates that the units reach."""

import random

import pytest

from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.plan.units import StorePlan
from clhls.rtl_templates.lsu.bursts import Gatherer
from clhls.rtl_templates.lsu.cache import Cache
from clhls.rtl_templates.lsu.part import find
from clhls.schedule.lsu.atomics import plan_atomic
from tests.rtl_templates.lsu.unit_bench import MEMORY_BYTES, Bench, target

WIDE, NARROW, FAST = target(), target(32), target(clock_mhz=150)
COALESCED = "burst-coalesced"


def addresses(stride_bytes, start):
    rng = random.Random(start)
    if stride_bytes is None:
        return lambda k: rng.randrange(0, MEMORY_BYTES - 64, 4)
    return lambda k: (start + k * stride_bytes) % MEMORY_BYTES


def load(size, stride, kind=COALESCED, where=WIDE, start=0, **hints):
    return plan_load(size, min(size, 4), stride, kind, where, **hints), addresses(stride, start)


def store(size, stride, kind=COALESCED, where=WIDE, start=0, **hints):
    return plan_store(size, min(size, 4), 1, stride, kind, where, **hints), addresses(stride, start)


def run(accesses, count, where=WIDE, interval=1, flush=True):
    """Feeds the accesses as one loop does. Gives the bench and the cycles taken."""
    bench = Bench(where, [plan for plan, _ in accesses])
    for client, (plan, address) in zip(bench.clients, accesses, strict=True):
        on = "mask" if isinstance(plan, StorePlan) else "enable"
        client.add({"address": address(k), on: 1} for k in range(count))
    cycles = []

    def watch(ctx):
        for client in bench.clients:
            if not client.answers:
                ctx.set(client.unit.flush, flush and not client.todo)

    async def script(ctx):
        cycles.append(await bench.finish(ctx, together=True, interval=interval))

    bench.watch = watch
    bench.run(script)
    return bench, cycles[0]


def beats(bursts):
    return sum(map(len, bursts))


@pytest.mark.slow
@pytest.mark.parametrize(
    "access",
    [
        load(4, 4),
        load(1, 1),
        load(16, 16, start=28),
        load(32, 32, start=4),
        load(16, -16, start=9020),
        load(4, None, "pipelined"),
        load(4, None, "pipelined", conditional=False),
        load(4, None, "cached"),
        load(4, 4, "prefetching"),
        (plan_atomic("add", WIDE), lambda k: 0),
    ],
)
def test_a_stream_is_answered_within_the_stated_latency(access):
    client = run([access], 80)[0].clients[0]
    longest = max(b - a for a, b in zip(client.sent_at, client.answered_at, strict=True))
    assert access[0].latency_cycles - 3 <= longest <= access[0].latency_cycles


def test_a_lone_load_waits_for_no_burst():
    plan, _ = access = load(4, 4)
    assert run([access], 1)[0].clients[0].answered_at == [
        plan.latency_cycles - find(plan.parts, Gatherer).linger_cycles - 1
    ]


@pytest.mark.parametrize(
    "access", [store(4, 4), store(4, None, "pipelined"), store(64, 64, start=4)]
)
def test_a_lone_store_is_acknowledged_within_the_stated_latency(access):
    """`idle` follows two cycles after the acknowledgement."""
    plan = access[0]
    assert plan.latency_cycles - 2 <= run([access], 1)[1] - 2 <= plan.latency_cycles
    assert run([access], 1, flush=False)[1] - 2 <= plan.latency_cycles + plan.held_cycles


FULL_RATE = {
    "vector add": [load(4, 4), load(4, 4), store(4, 4)],
    "misaligned, filling the bus": [
        load(16, 16, start=4),
        load(16, 16, start=8),
        store(16, 16, start=12),
        store(16, 16),
    ],
    "misaligned and backwards": [load(16, -16, start=9004), store(16, -16, start=9012)],
    "at a fast clock": [
        load(4, 4, where=FAST),
        load(16, 16, where=FAST),
        store(4, 4, where=FAST),
        store(16, 16, where=FAST),
    ],
    "three words": [load(12, 12), store(12, 12)],
    "bytes and a sliding window": [load(12, 4), load(1, 1), store(1, 1)],
    "gather and scatter": [load(4, None, "pipelined"), store(4, None, "pipelined", counted=True)],
    "scattered, on coalescing units": [load(4, None), store(4, None)],
    "a column, cached": [load(4, 256, "cached", cache_bytes=256)],
    "prefetching": [load(4, 4, "prefetching", start=3600)],
    "eight stores": [store(4, 4, start=4 * k) for k in range(8)],
    "eight loads": [load(4, 4, rivals=7) for _ in range(8)],
    "atomics on one word": [(plan_atomic("add", WIDE), lambda k: 0)],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FULL_RATE)
def test_one_request_a_cycle(name):
    bench, _ = run(FULL_RATE[name], 300)
    assert bench.clients[0].sent_at == list(range(300))


@pytest.mark.slow
def test_units_for_a_longer_interval_keep_it():
    accesses = [load(4, 4, interval=2), load(4, None, "pipelined", interval=2)]
    accesses += [store(4, 4, interval=2), store(4, None, "pipelined", interval=2)]
    assert run(accesses, 150, interval=2)[0].clients[0].sent_at == list(range(0, 300, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "accesses", "beats_each"),
    [
        (WIDE, [load(4, 4), load(4, None, "pipelined"), store(4, 4)], 9 / 8),
        (WIDE, [store(4, 4, start=4 * k) for k in range(12)], 12 / 8),
        (WIDE, [load(64, 64, start=4), store(64, 64, start=12)], 2),
        (
            NARROW,
            [load(4, 4, where=NARROW), load(4, 4, where=NARROW), store(4, 4, where=NARROW)],
            2,
        ),
    ],
)
def test_a_crowded_bus_moves_a_beat_a_cycle(where, accesses, beats_each):
    short, long = (run(accesses, count, where)[1] for count in (120, 240))
    assert long - short <= 120 * beats_each + 1


@pytest.mark.slow
@pytest.mark.parametrize(("size", "stride"), [(4, 4), (4, -4), (16, 16), (16, -16), (64, 64)])
def test_a_stream_moves_each_line_once(size, stride):
    memory = run([load(size, stride, start=4100), store(size, stride, start=4100)], 100)[0].memory
    first, last = sorted([4100, 4100 + 99 * stride])
    lines = (last + size - 1) // 32 - first // 32 + 1
    assert beats(memory.read_bursts) == beats(memory.write_bursts) == lines
    if stride > 0:
        assert len(memory.read_bursts) <= lines // 2 + 1


def test_a_cache_fetches_a_line_once():
    plan = plan_load(4, 4, None, "cached", WIDE, cache_bytes=256)
    bench, _ = run([(plan, lambda k: k * 36 % 256)], 100)
    sweep = lines = find(plan.parts, Cache).lines
    assert beats(bench.memory.read_bursts) <= sweep + lines


def test_a_pipelined_load_reuses_nothing():
    bench, _ = run([(plan_load(4, 4, 0, "pipelined", WIDE), lambda k: 8)], 20)
    assert beats(bench.memory.read_bursts) == 20


def test_a_prefetcher_has_the_next_lines_ready():
    bench, _ = run([load(4, 32, "prefetching")], 3, interval=70)
    client = bench.clients[0]
    assert client.answered_at[-1] - client.sent_at[-1] < 12
    assert len(bench.memory.read_bursts[0]) == 8


def test_a_load_that_nobody_empties_does_not_block_the_bus():
    bench = Bench(WIDE, [load(4, None, "pipelined")[0], load(4, 4)[0]])
    stuck = bench.clients.pop(0).unit
    bench.clients[0].add({"address": 4 * k, "enable": 1} for k in range(100))

    def watch(ctx):
        ctx.set(stuck.request.valid, ctx.get(stuck.request.ready))
        ctx.set(stuck.request.payload.enable, 1)

    async def script(ctx):
        assert await bench.finish(ctx) < 180
        assert not ctx.get(stuck.request.ready)

    bench.watch = watch
    bench.run(script)
