import pytest
from amaranth.sim import Simulator

from clhls.rtl_templates.board.uart import UartReceiver

BYTES = [0x00, 0xFF, 0x55, 0xAA, 0x01, 0x80, 0x7E]


def received(divisor, levels, bit_cycles):
    receiver, got = UartReceiver(divisor), []

    async def line(ctx):
        for cycle in range(int(len(levels) * bit_cycles)):
            ctx.set(receiver.rx, levels[int(cycle / bit_cycles)])
            _, _, valid, byte = await ctx.tick().sample(receiver.o.valid, receiver.o.payload)
            got.extend([byte] * valid)

    simulator = Simulator(receiver)
    simulator.add_clock(1e-6)
    simulator.add_testbench(line)
    simulator.run()
    return got


def framed(byte, stop=1):
    return [0, *(byte >> bit & 1 for bit in range(8)), stop]


@pytest.mark.parametrize("error", [0.98, 1, 1.02])
@pytest.mark.parametrize("divisor", [4, 5, 33])
def test_bytes_with_no_gap_at_a_rate_that_is_a_little_off(divisor, error):
    levels = [1, *(level for byte in BYTES for level in framed(byte)), 1, 1]
    assert received(divisor, levels, divisor * error) == BYTES


def test_a_glitch_is_no_byte():
    assert received(16, [1] * 5 + [0] * 3 + [1] * 200, 1) == []


def test_a_byte_without_its_stop_bit_is_dropped():
    assert received(8, [1, *framed(0x0F, stop=0), *[1] * 12, *framed(0x33), 1], 8)[-1:] == [0x33]
    assert 0x0F not in received(8, [1, *framed(0x0F, stop=0), *[1] * 12], 8)
