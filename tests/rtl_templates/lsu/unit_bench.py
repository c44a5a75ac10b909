"""Memory units behind an interconnect, on a memory that checks the AXI4 rules."""

import random
from collections import deque
from dataclasses import replace

from amaranth import Cat, Module
from amaranth.hdl import Fragment
from amaranth.sim import Simulator

from clhls.backend import units
from clhls.boards.generic import GENERIC
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan

MEMORY_BYTES = 1 << 14


def target(bus_width=256, latency=40, **changes):
    return replace(GENERIC, bus_width=bus_width, memory_latency_cycles=latency, **changes)


class Memory:
    """Reads see memory as their address arrives, and writes land with their response: the worst
    that AXI allows. With `stall`, it also takes addresses and data in whatever order it likes."""

    def __init__(self, where, stall, rng):
        self.bytes = bytearray(rng.randbytes(MEMORY_BYTES))
        self.beat_bytes, self.latency = where.bus_width // 8, where.memory_latency_cycles
        self.stall, self.rng = stall, rng
        self.read_bursts, self.write_bursts = [], []
        self.reads, self.addresses, self.beats, self.writes = deque(), deque(), deque(), deque()
        self.waiting = {}
        self.ready = {"ar": 0, "aw": 0, "w": 0}
        self.responds = self.returns = self.allows_empty_beats = False

    def drive(self, cycle):
        """arready, awready, wready, bvalid, rvalid, rlast and rdata, as one number."""
        goes = [self.rng.random() >= self.stall for _ in range(5)]
        self.ready = dict(zip(self.ready, goes, strict=False))
        self.responds = bool(goes[3] and self.writes and self.writes[0][0] <= cycle)
        self.returns = bool(goes[4] and self.reads and self.reads[0][0] <= cycle)
        _, last, data = self.reads[0] if self.returns else (0, 1, 0)
        flags = [*goes[:3], self.responds, self.returns, last]
        return sum(flag << k for k, flag in enumerate(flags)) | data << 6

    def observe(self, cycle, channels):
        for name, (valid, *payload) in channels.items():
            assert self.waiting.pop(name, None) in (None, (valid, *payload)), f"{name} changed"
            if valid and self.ready[name]:
                getattr(self, f"_take_{name}")(cycle, *payload)
            elif valid:
                self.waiting[name] = (valid, *payload)
        if self.returns:
            self.reads.popleft()
        if self.responds:
            for address, byte in self.writes.popleft()[1]:
                self.bytes[address] = byte
        while self.addresses and len(self.beats) >= len(self.addresses[0]):
            self._finish_write(cycle, self.addresses.popleft())

    def _burst(self, address, length):
        starts = range(address, address + (length + 1) * self.beat_bytes, self.beat_bytes)
        assert address % self.beat_bytes == 0
        assert starts[0] // 4096 == starts[-1] // 4096
        return starts

    def _take_ar(self, cycle, address, length):
        starts = self._burst(address, length)
        self.read_bursts.append(starts)
        for start in starts:
            data = int.from_bytes(self.bytes[start : start + self.beat_bytes], "little")
            self.reads.append((cycle + self.latency, start == starts[-1], data))

    def _take_aw(self, cycle, address, length):
        self.addresses.append(self._burst(address, length))
        self.write_bursts.append(self.addresses[-1])

    def _take_w(self, cycle, data, strobe, last):
        self.beats.append((data.to_bytes(self.beat_bytes, "little"), strobe, last))

    def _finish_write(self, cycle, starts):
        changes = []
        for start in starts:
            data, strobe, last = self.beats.popleft()
            assert last == (start == starts[-1])
            assert strobe or self.allows_empty_beats
            changes += [(start + k, byte) for k, byte in enumerate(data) if strobe >> k & 1]
        self.writes.append((cycle + self.latency, changes))


class Client:
    """One unit, fed as a pipeline feeds it: `valid` only while `ready`, and rubbish otherwise."""

    def __init__(self, plan):
        make = {LoadPlan: units.load_unit, StorePlan: units.store_unit}
        self.unit = make.get(type(plan), units.atomic_unit)(plan)
        self.plan = plan
        self.todo = deque()
        self.sent_at, self.responses, self.answered_at = [], [], []
        self.between = 0 if isinstance(plan, LoadPlan) and plan.steady else None
        """The payload while no request is made, if it must hold still."""
        self.deaf_until = 0
        """The cycle before which it takes no response."""
        self.answers = not isinstance(plan, StorePlan)

    def add(self, requests):
        layout = self.unit.request.payload.shape()
        self.todo.extend(layout.const(request).as_bits() for request in requests)

    def done(self, ctx):
        if self.answers:
            return not self.todo and len(self.responses) == len(self.sent_at)
        return not self.todo and ctx.get(self.unit.idle)


class Bench:
    def __init__(self, where, plans, *, stall=0.0, seed=0):
        self.rng = random.Random(seed)
        self.stall = stall
        self.memory = Memory(where, stall, self.rng)
        self.clients = [Client(plan) for plan in plans]
        self.cycle = 0
        self.watch = lambda ctx: None
        """Called before each clock edge."""
        ports = [
            [client.unit.bus for client in self.clients if isinstance(client.plan, kind)]
            for kind in (LoadPlan, StorePlan, AtomicPlan)
        ]
        self.module = Module()
        parts = [client.unit for client in self.clients]
        self.module.submodules += [*parts, *units.shared_buffers(zip(plans, parts, strict=True))]
        self.module.submodules.interconnect = interconnect = units.interconnect(*ports, where)
        self.axi = axi = interconnect.axi
        self._driven = Cat(
            axi.arready, axi.awready, axi.wready, axi.bvalid, axi.rvalid, axi.rlast, axi.rdata
        )

    def run(self, script):
        simulator = Simulator(Fragment.get(self.module, None))
        simulator.add_clock(1e-8)
        simulator.add_testbench(script)
        simulator.run()

    async def finish(self, ctx, *, together=False, interval=1, limit=20_000):
        """Runs until every client is done, and gives the cycles taken. Clients that go `together`
        send their requests in the same cycles, as the accesses of one loop do."""
        start = self.cycle
        while not all(client.done(ctx) for client in self.clients):
            blocked = [(len(c.todo), len(c.sent_at) - len(c.responses)) for c in self.clients]
            assert self.cycle - start < limit, f"stuck with (unsent, unanswered) {blocked}"
            await self.step(ctx, together=together, interval=interval)
        return self.cycle - start

    async def restart(self, ctx, client, **request):
        """Begins a run of a sequential unit."""
        client.between = client.unit.request.payload.shape().const(request).as_bits()
        ctx.set(client.unit.restart, 1)
        await self.step(ctx)
        ctx.set(client.unit.restart, 0)

    async def step(self, ctx, *, together=False, interval=1):
        axi, rng = self.axi, self.rng
        busy = [client for client in self.clients if client.todo]
        able = [client for client in busy if ctx.get(client.unit.request.ready)]
        if (together and able != busy) or self.cycle % interval:
            able = []
        for client in self.clients:
            request = client.unit.request
            sends = client in able and rng.random() >= self.stall
            payload = request.payload.as_value()
            idle = rng.getrandbits(len(payload)) if client.between is None else client.between
            bits = client.todo.popleft() if sends else idle
            ctx.set(Cat(request.valid, payload), bits << 1 | sends)
            client.sent_at += [self.cycle] * sends
            if client.answers:
                response, takes = client.unit.response, rng.random() >= self.stall
                takes &= self.cycle >= client.deaf_until and (
                    client.between is None or len(client.responses) < len(client.sent_at) - sends
                )
                ctx.set(response.ready, takes)
                if takes and ctx.get(response.valid):
                    client.responses.append(ctx.get(response.payload))
                    client.answered_at.append(self.cycle)
        ctx.set(self._driven, self.memory.drive(self.cycle))
        self.watch(ctx)
        channels = {
            "ar": (axi.arvalid, axi.araddr, axi.arlen),
            "aw": (axi.awvalid, axi.awaddr, axi.awlen),
            "w": (axi.wvalid, axi.wdata, axi.wstrb, axi.wlast),
        }
        seen = {name: tuple(map(ctx.get, signals)) for name, signals in channels.items()}
        self.memory.observe(self.cycle, seen)
        await ctx.tick()
        self.cycle += 1


def wander(rng, count, size_bytes, align_bytes, low=0, high=MEMORY_BYTES):
    """Runs of rising, falling, overlapping, repeated and scattered addresses, many near a page's
    end."""
    step = -(-size_bytes // align_bytes) * align_bytes
    address, addresses = low, []
    while len(addresses) < count:
        stride = rng.choice([step, step, step, -step, align_bytes, -align_bytes, 0, 2 * step])
        address = rng.choice([address, rng.randrange(low, high), 4096 - 3 * step - align_bytes])
        for _ in range(rng.choice([1, 1, 3, 20])):
            address = min(max(address, low), high - step) // align_bytes * align_bytes
            addresses.append(address)
            address += stride
    return addresses[:count]
