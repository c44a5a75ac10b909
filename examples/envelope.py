"""A level meter in Amaranth, built around the streaming kernel in `envelope.cl`."""

from pathlib import Path

from amaranth import Cat, Module, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator, SimulatorContext

import clhls


class LevelMeter(wiring.Component):
    """Lights one more of eight LEDs for every 6 dB of the signal's envelope."""

    audio: In(stream.Signature(signed(16)))
    leds: Out(8)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program = clhls.compile(Path(__file__).with_suffix(".cl"))
        m.submodules.envelope = envelope = program.component()
        wiring.connect(m, wiring.flipped(self.audio), envelope.audio)
        m.d.comb += envelope.level.ready.eq(1)
        with m.If(envelope.level.valid):
            m.d.sync += self.leds.eq(Cat(envelope.level.payload[7 + k :].any() for k in range(8)))
        return m


def watch(samples: list[int]) -> list[int]:
    """The LEDs in each cycle, while the meter is given a sample a cycle."""
    meter, shown = LevelMeter(), []

    async def testbench(context: SimulatorContext) -> None:
        context.set(meter.audio.valid, 1)
        for sample in samples:
            context.set(meter.audio.payload, sample)
            await context.tick().until(meter.audio.ready)
            shown.append(context.get(meter.leds))

    simulator = Simulator(meter)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()
    return shown


if __name__ == "__main__":
    for leds in watch([-30000] + [0] * 99)[::6]:
        print(f"{leds:08b}"[::-1].replace("1", "#").replace("0", "."))
