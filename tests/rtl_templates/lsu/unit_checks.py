"""Each kind of unit against a naive model, on wandering addresses and under random stalls."""

import random
from typing import get_args

from clhls.boards.families import ECP5, ICE40_UP
from clhls.ir.nodes import AtomicKind, LsuKind
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.schedule.lsu.atomics import plan_atomic
from tests.rtl_templates.lsu.unit_bench import MEMORY_BYTES, Bench, target, wander

SIZES = [(1, 1), (2, 2), (4, 4), (4, 4), (3, 1), (3, 4), (8, 4), (12, 4), (12, 16), (16, 4)]
SIZES += [(16, 16), (20, 2), (32, 4), (64, 64), (64, 8), (128, 4), (4, 64)]


def random_target(rng):
    return target(
        rng.choice([32, 64, 256, 512]),
        rng.choice([1, 3, 12]),
        family=rng.choice([ECP5, ICE40_UP]),
        clock_mhz=rng.choice([24, 150]),
        address_bits=rng.choice([14, 32]),
    )


def random_hints(rng, size_bytes):
    stride_bytes = rng.choice([size_bytes, size_bytes, -size_bytes, None, 0, 1000])
    return stride_bytes, {"interval": rng.choice([1, 1, 1, 2, 5, 999]), "least": rng.random() < 0.2}


def random_bursts(rng):
    return {"burst_words": rng.choice([1, 1, 4, 64])}


def random_load(seed, kind=None):
    """Memory changes twice, and each change is followed by `invalidate`."""
    rng = random.Random(seed)
    where, plans, chances = random_target(rng), [], []
    for _ in range(rng.choice([1, 1, 2, 3])):
        size_bytes, align_bytes = rng.choice(SIZES)
        stride_bytes, hints = random_hints(rng, size_bytes)
        chances.append(rng.choice([1, 0.8]))
        hints |= {"conditional": chances[-1] < 1, "cache_bytes": rng.choice([1, 256])}
        hints |= random_bursts(rng)
        chosen = kind or rng.choice(get_args(LsuKind))
        plans.append(plan_load(size_bytes, align_bytes, stride_bytes, chosen, where, **hints))
    bench = Bench(where, plans, stall=rng.choice([0, 0.1, 0.5]), seed=seed)
    count = max(8, 240 // sum(plan.element.span + 3 for plan in plans))
    routes = [wander(rng, count, plan.size_bytes, plan.element.align_bytes) for plan in plans]

    async def script(ctx):
        for _ in range(3):
            expected = []
            for client, route, chance in zip(bench.clients, routes, chances, strict=True):
                requests = [{"address": a, "enable": rng.random() < chance} for a in route]
                client.add(requests)
                expected.append(requests)
                route.reverse() if rng.random() < 0.3 else route.insert(0, route[-1])
            await bench.finish(ctx)
            for client, requests in zip(bench.clients, expected, strict=True):
                got = client.responses[-len(requests) :]
                for request, response in zip(requests, got, strict=True):
                    held = bench.memory.bytes[request["address"] :][: client.plan.size_bytes]
                    assert not request["enable"] or response == int.from_bytes(held, "little")
            bench.memory.bytes[:] = rng.randbytes(MEMORY_BYTES)
            for level in (1, 0):
                for client in bench.clients:
                    ctx.set(client.unit.invalidate, level)
                if level:
                    await bench.step(ctx)

    bench.run(script)


def random_store(seed, kind=None):
    """Each unit has a part of memory to itself."""
    rng = random.Random(seed)
    where, plans = random_target(rng), []
    for _ in range(rng.choice([1, 1, 2, 3])):
        size_bytes, align_bytes = rng.choice(SIZES)
        lanes = rng.choice([n for n in (1, 2, 3, 4, 5, 16) if size_bytes % n == 0])
        stride_bytes, hints = random_hints(rng, size_bytes)
        chosen = kind or rng.choice(["burst-coalesced", "burst-coalesced", "pipelined"])
        hints |= {"counted": rng.random() < 0.6, **random_bursts(rng)}
        plans.append(
            plan_store(size_bytes, align_bytes, lanes, stride_bytes, chosen, where, **hints)
        )
    bench = Bench(where, plans, stall=rng.choice([0, 0.1, 0.5]), seed=seed)
    count = max(16, 600 // sum(plan.element.span + 3 for plan in plans))
    expected = bytearray(bench.memory.bytes)
    writes = [_add_stores(rng, c, count, 5120 * k, expected) for k, c in enumerate(bench.clients)]
    retired, flush_chance = [0] * len(plans), rng.choice([0, 0.1, 1])

    def has_landed(k, index):
        """Its bytes are in memory, or those of later requests are."""
        return all(
            any(later.get(address) == bench.memory.bytes[address] for later in writes[k][index:])
            for address in writes[k][index]
        )

    def watch(ctx):
        for k, client in enumerate(bench.clients):
            ctx.set(client.unit.flush, rng.random() < flush_chance)
            sent = sum(cycle < bench.cycle for cycle in client.sent_at)
            if ctx.get(client.unit.idle):
                assert all(has_landed(k, index) for index in range(max(sent - 3, 0), sent))
            for _ in range(ctx.get(client.unit.retired) if client.plan.count_bits else 0):
                assert retired[k] < sent
                assert has_landed(k, retired[k])
                retired[k] += 1

    async def script(ctx):
        await bench.finish(ctx)
        assert bench.memory.bytes == expected
        for _ in range(3):
            await bench.step(ctx)

    bench.watch = watch
    bench.run(script)
    assert retired == [count if plan.count_bits else 0 for plan in plans]


def _add_stores(rng, client, count, low, expected):
    plan, writes = client.plan, []
    lane_bytes, full = plan.size_bytes // plan.lanes, (1 << plan.lanes) - 1
    for address in wander(rng, count, plan.size_bytes, plan.element.align_bytes, low, low + 5120):
        mask, data = rng.choice([full, full, full, 0, rng.randint(0, full)]), rng.randbytes(128)
        offsets = [k for k in range(plan.size_bytes) if mask >> k // lane_bytes & 1]
        writes.append({address + k: data[k] for k in offsets})
        for k in offsets:
            expected[address + k] = data[k]
        value = int.from_bytes(data[: plan.size_bytes], "little")
        client.add([{"address": address, "data": value, "mask": mask}])
    return writes


def updated(kind, width, old, operand, compare):
    def signed(value):
        return value ^ 1 << width - 1

    return {
        "add": (old + operand) % 2**width,
        "and": old & operand,
        "or": old | operand,
        "xor": old ^ operand,
        "smin": min(old, operand, key=signed),
        "smax": max(old, operand, key=signed),
        "umin": min(old, operand),
        "umax": max(old, operand),
        "xchg": operand,
        "cmpxchg": operand if old == compare else old,
    }[kind]


def random_atomics(seed, kinds=None, widths=(32,)):
    """The sites' requests, in the order that the engine took them, must explain every answer."""
    rng = random.Random(seed)
    where = random_target(rng)
    kinds = kinds or rng.choices(get_args(AtomicKind), k=rng.randint(1, 4))
    plans = [
        plan_atomic(kind, where, width=widths[k % len(widths)], **random_hints(rng, 4)[1])
        for k, kind in enumerate(kinds)
    ]
    bench = Bench(where, plans, stall=rng.choice([0, 0.1, 0.5]), seed=seed)
    bench.memory.allows_empty_beats = len(widths) > 1  # the half that a narrow site leaves alone
    words = [rng.choice([0, 4, 8, 128, 132, 4 * rng.randrange(1000)]) for _ in range(8)]
    enabled = []
    for client in bench.clients:
        size = client.plan.width // 8
        values = [0, 1, 2**31, 2**32 - 1, 256**size // 2, rng.getrandbits(8 * size)]
        requests = [
            {"address": address, "operand": rng.choice(values), "compare": rng.choice(values)}
            | {"enable": rng.random() < 0.8}
            for _ in range(max(6, 24 // len(kinds)))
            for address in [rng.choice(words) & -size] * rng.choice([1, 1, 4])
        ]
        client.add(requests)
        enabled.append([(k, r) for k, r in enumerate(requests) if r["enable"]])
    expected, order = bytearray(bench.memory.bytes), []

    def watch(ctx):
        for k, client in enumerate(bench.clients):
            port = client.unit.bus.request
            order.extend([k] * (ctx.get(port.valid) and ctx.get(port.ready)))

    async def script(ctx):
        await bench.finish(ctx)
        assert all(ctx.get(client.unit.idle) for client in bench.clients)

    bench.watch = watch
    bench.run(script)
    for site in order:
        (index, request), width = enabled[site].pop(0), plans[site].width
        word = slice(request["address"], request["address"] + width // 8)
        old = int.from_bytes(expected[word], "little")
        assert bench.clients[site].responses[index] == old
        new = updated(kinds[site], width, old, request["operand"], request["compare"])
        expected[word] = new.to_bytes(width // 8, "little")
    assert not any(enabled)
    assert bench.memory.bytes == expected
