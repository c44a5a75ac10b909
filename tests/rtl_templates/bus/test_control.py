"""The control registers: starting a kernel, counting its cycles, and the interrupt."""

import pytest
from amaranth import Signal
from amaranth.sim import Simulator

from clhls.rtl_templates.bus.control import Control, Field, Launcher

STATUS, ENABLE, CONTROL, CYCLES, ARGUMENT = 0x8, 0xC, 0x100, 0x108, 0x180


class Rig:
    """Two kernels that share an interrupt bit. The first has two compute units and an address."""

    def __init__(self):
        self.address = Signal(25)
        self.first, self.second = (
            Launcher(
                f"k{k}",
                units=2 - k,
                control_address=CONTROL + 0x100 * k,
                cycles_address=CYCLES + 0x100 * k,
                interrupt_bit=0,
                fields=[] if k else [Field(ARGUMENT, self.address, 7)],
            )
            for k in range(2)
        )
        self.control = Control(
            [self.first, self.second],
            address_bits=10,
            constants={0: 0xCAFE_F00D},
            status_address=STATUS,
            enable_address=ENABLE,
        )
        self.bus = self.control.bus

    def run(self, testbench):
        simulator = Simulator(self.control)
        simulator.add_clock(1e-8)
        simulator.add_testbench(testbench)
        simulator.run()

    async def handshake(self, context, mine, theirs, *sampled):
        for signal in mine:
            context.set(signal, 1)
        values = await context.tick().sample(*sampled).until(theirs)
        for signal in mine:
            context.set(signal, 0)
        return values

    async def write(self, context, address, word):
        context.set(self.bus.awaddr, address)
        context.set(self.bus.wdata, word)
        await self.handshake(context, [self.bus.awvalid, self.bus.wvalid], self.bus.awready)
        await self.handshake(context, [self.bus.bready], self.bus.bvalid)

    async def read(self, context, address):
        context.set(self.bus.araddr, address)
        await self.handshake(context, [self.bus.arvalid], self.bus.arready)
        (word,) = await self.handshake(context, [self.bus.rready], self.bus.rvalid, self.bus.rdata)
        return word

    async def pulse(self, context, signal, value=1):
        context.set(signal, value)
        await context.tick()
        context.set(signal, 0)


def test_a_kernel_is_busy_until_all_its_units_are_done_and_ignores_writes_meanwhile():
    rig = Rig()

    async def testbench(context):
        assert [await rig.read(context, at) for at in (0, 0x40, CONTROL)] == [0xCAFE_F00D, 0, 0]
        await rig.write(context, ARGUMENT, 0x1280)
        await rig.write(context, CONTROL, 1)
        await rig.pulse(context, rig.first.done, 0b10)
        await rig.write(context, ARGUMENT, 0x4400)
        await rig.write(context, CONTROL, 1)
        assert await rig.read(context, CONTROL) == 1
        await rig.pulse(context, rig.first.done, 0b01)
        assert await rig.read(context, CONTROL) == 0
        assert context.get(rig.address) == 0x1280 >> 7

    rig.run(testbench)


def test_cycles_count_from_start_to_done():
    rig = Rig()

    async def testbench(context):
        for cycles in (50, 7):
            await rig.write(context, CONTROL, 1)  # returns at the end of the cycle of `start`
            await context.tick().repeat(cycles - 2)
            await rig.pulse(context, rig.first.done, 0b11)
            assert [await rig.read(context, CYCLES + at) for at in (0, 4)] == [cycles, 0]

    rig.run(testbench)


def test_the_interrupt_is_masked_shared_and_cleared():
    rig = Rig()

    async def testbench(context):
        await rig.write(context, CONTROL + 0x100, 1)
        await rig.pulse(context, rig.second.done)
        assert (await rig.read(context, STATUS), context.get(rig.control.irq)) == (1, 0)
        await rig.write(context, ENABLE, 1)
        await rig.write(context, STATUS, 0)
        assert context.get(rig.control.irq)
        await rig.write(context, STATUS, 1)
        assert (await rig.read(context, STATUS), context.get(rig.control.irq)) == (0, 0)

    rig.run(testbench)


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("first", [2**20 - 6, 2**20 - 5, 2**20 - 3, 2**32 - 5])
def test_the_count_carries_into_its_upper_half_even_in_the_last_cycle(is_split, first):
    where = {"control_address": 0, "cycles_address": 8, "interrupt_bit": 0}
    launcher = Launcher("k", units=1, fields=[], is_split=is_split, **where)

    async def testbench(context):
        for start, total in (first, first + 5), (None, 6):
            context.set(launcher.request, 1)
            await context.tick()
            context.set(launcher.request, 0)
            await context.tick()
            if start:
                context.set(launcher.cycles, start)
            await context.tick().repeat(4)
            context.set(launcher.done, 1)
            await context.tick()
            context.set(launcher.done, 0)
            await context.tick()
            assert context.get(launcher.cycles) == total

    simulator = Simulator(launcher)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()
