import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from clhls.rtl_templates.board import chip_ram
from clhls.rtl_templates.board.chip_ram import BlockRamMemory
from clhls.rtl_templates.board.ram_port import BurstSplitter, HostPriority

ADDRESS_BITS = 12
HOST_WORD = 1000


@pytest.mark.parametrize(("bank_word_bits", "latency"), [(10, 4), (8, 6)], ids=["whole", "banks"])
def test_bursts_and_the_host_share_a_block_ram_at_a_word_a_cycle(
    monkeypatch, bank_word_bits, latency
):
    monkeypatch.setattr(chip_ram, "_BANK_WORD_BITS", bank_word_bits)
    m, dice = Module(), random.Random(0)
    m.submodules.splitter = splitter = BurstSplitter(ADDRESS_BITS)
    m.submodules.priority = priority = HostPriority(ADDRESS_BITS)
    m.submodules.ram = ram = BlockRamMemory(ADDRESS_BITS)
    wiring.connect(m, splitter.ram, priority.kernels)
    wiring.connect(m, priority.ram, ram.port)
    axi, host = splitter.axi, priority.host
    bursts = [(dice.randrange(230, 270), dice.choice([1, 1, 2, 16])) for _ in range(20)]
    beats = [
        (at + k, dice.getrandbits(32), dice.getrandbits(4)) for at, n in bursts for k in range(n)
    ]
    model = bytearray(1 << ADDRESS_BITS)
    for word, value, strobe in beats:
        for lane in (lane for lane in range(4) if strobe >> lane & 1):
            model[4 * word + lane] = value >> 8 * lane & 0xFF
    read, host_read, acknowledged = [], [], []

    async def offer(ctx, valid, ready, fields):
        for signal, value in [*fields, (valid, 1)]:
            ctx.set(signal, value)
        await ctx.tick().until(ready)
        ctx.set(valid, 0)

    async def addresses(ctx):
        for at, n in bursts:
            await offer(ctx, axi.awvalid, axi.awready, [(axi.awaddr, 4 * at), (axi.awlen, n - 1)])
        for at, n in bursts:
            await offer(ctx, axi.arvalid, axi.arready, [(axi.araddr, 4 * at), (axi.arlen, n - 1)])

    async def data(ctx):
        for _, value, strobe in beats:
            await offer(ctx, axi.wvalid, axi.wready, [(axi.wdata, value), (axi.wstrb, strobe)])

    async def host_accesses(ctx):
        for write in (1, 0):
            await ctx.tick().repeat(len(beats) * 2 // 3)
            command = {"tag": {"write": write}, "address": HOST_WORD, "data": 77, "mask": 15}
            await offer(ctx, host.command.valid, host.command.ready, [(host.command.p, command)])

    async def responses(ctx):
        # A cycle for each word and for each of the host's accesses, and the latency.
        for _ in range(2 * len(beats) + 2 + latency):
            read.extend([(ctx.get(axi.rdata), ctx.get(axi.rlast))] * ctx.get(axi.rvalid))
            host_read.extend([ctx.get(host.response.p.data)] * ctx.get(host.response.valid))
            acknowledged.append(ctx.get(axi.bvalid))
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    for source in (addresses, data, host_accesses):
        simulator.add_testbench(source, background=True)
    simulator.add_testbench(responses)
    simulator.run()
    assert read == [
        (int.from_bytes(model[4 * (at + k) :][:4], "little"), k == n - 1)
        for at, n in bursts
        for k in range(n)
    ]
    assert (sum(acknowledged), host_read[1:]) == (len(bursts), [77])
