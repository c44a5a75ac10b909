"""Endpoints at their pins, against models of what is on the other side."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

import clhls
from clhls.boards import find_board
from clhls.boards.clocking import nearest_pll
from clhls.boards.design import BoardDesign, Fitting
from clhls.boards.endpoints.wiring import join_streams, make_endpoints
from clhls.cli import main
from clhls.rtl_templates.io.dvi import Dvi, Sweep

ROOT = Path(__file__).parents[2]
RELAY = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel A a __attribute__((io("a")));
channel B b __attribute__((io("b")));
__attribute__((autorun, max_global_work_dim(0))) kernel void relay()
{ for (int n = 0;; n++) { A x = read_channel_intel(a); write_channel_intel(b, Y); } }
"""


def relay(a, b, y="x", types=("uchar", "uchar"), target="icebreaker"):
    options = [f"-DA={types[0]}", f"-DB={types[1]}", f"-DY={y}", f"--io=a={a}", f"--io=b={b}"]
    return clhls.compile_source(RELAY, options, target=target)


class Bench:
    """A program with its endpoints. `run` calls a model of the outside once in each cycle."""

    def __init__(self, program, clock_mhz=24):
        self.module, top = Module(), program.component()
        self.module.submodules.top = top
        made = make_endpoints(program.manifest, find_board("icebreaker").platform(), clock_mhz)
        join_streams(self.module, top, made)
        self.cores = {each.request.stream.name: each.core for each in made}

    def run(self, cycles, outside):
        async def testbench(context):
            for cycle in range(cycles):
                outside(context, cycle)
                await context.tick()

        simulator = Simulator(self.module)
        simulator.add_clock(1e-6)
        simulator.add_testbench(testbench)
        simulator.run()

    def trace(self, cycles, signal, outside=lambda context, cycle: None):
        levels = []
        self.run(cycles, lambda *x: (outside(*x), levels.append(x[0].get(signal))))
        return levels


class Edges:
    def __init__(self, signal):
        self.signal, self.level = signal, signal.init

    def __call__(self, context):
        """1 for a rise and -1 for a fall."""
        before, self.level = self.level, context.get(self.signal)
        return self.level - before


def test_buttons_are_debounced_and_leds_hold_their_value():
    bench = Bench(relay("buttons", "leds", "n + 1"), clock_mhz=0.002)  # a sample in 10 cycles
    levels = [0] * 50 + [1, 0, 1, 0] * 3 + [1] * 60 + [0] * 60

    def press(context, cycle):
        context.set(bench.cores["a"].pins, levels[cycle])

    shown = bench.trace(len(levels), bench.cores["b"].pins, press)
    assert [value for value, _ in groupby(shown)] == [0, 1, 2, 3]


def test_a_uart_echoes_bytes_that_follow_with_no_gap():
    bench, text = Bench(relay("uart:baud=3M", "uart:baud=3M", "x ^ 32")), b"\x00Hi\xff!"
    bits = [1, *(bit for x in text for bit in (0, *(x >> k & 1 for k in range(8)), 1)), *[1] * 25]

    def send(context, cycle):
        context.set(bench.cores["a"].rx, bits[cycle // 8])

    line, heard, at = bench.trace(8 * len(bits), bench.cores["b"].tx, send), [], 0
    while 0 in line[at:]:
        at = line.index(0, at) + 4
        heard.append(sum(line[at + 8 * (k + 1)] << k for k in range(8)))
        at += 72
        assert line[at]
    assert heard == [each ^ 32 for each in text]


@pytest.mark.parametrize("kind", ["pwm", "sigma-delta"])
@pytest.mark.parametrize(
    ("element", "value", "share"), [("uchar", 64, 0.25), ("short", 16384, 0.75), ("uchar", 0, 0)]
)
def test_the_mean_of_a_modulated_pin_is_the_level(kind, element, value, share):
    ends = "gpio:pins=button0,rate=240k", f"{kind}:pins=led0,rate=240k"
    bench = Bench(relay(*ends, value, ("uchar", element)))
    levels = bench.trace(700, bench.cores["b"].pin)[300:]
    assert np.mean(levels) == pytest.approx(share, abs=0.01)
    pulses = sum(level for level, _ in groupby(levels))
    assert pulses <= 5 if kind == "pwm" or not share else pulses > 90


def test_samples_pass_from_one_spi_converter_to_another():
    end = "spi:pins=pmod0.1..3,rate=200k,bits=12,sck=4M"
    bench = Bench(relay(end, end, "x + 1", ("ushort", "ushort")))
    adc, dac = bench.cores["a"], bench.cores["b"]
    samples, edges = [0xABC, 0x001, 0x800, 0x7FE], [Edges(x.sck) for x in (adc, dac)]
    selects, sending, received = [Edges(x.cs_n) for x in (adc, dac)], [], []
    unsent = iter(samples + [0] * 9)

    def converters(context, cycle):
        if selects[0](context) < 0:
            sending[:] = map(int, f"{next(unsent):012b}0")
            context.set(adc.data, sending.pop(0))
        if edges[0](context) < 0:
            context.set(adc.data, sending.pop(0))
        if selects[1](context) < 0:
            received.append("")
        if edges[1](context) > 0:
            received[-1] += str(context.get(dac.data))

    bench.run(6 * 120, converters)
    assert received[1:5] == [f"{each + 1:012b}" for each in samples]


@pytest.mark.slow
def test_the_audio_example_filters_from_i2s_to_i2s(rng):
    pins = ["--io=line_out=i2s:pins=pmod0.1..4", "--io=line_in=i2s:pins=pmod0.7..10"]
    bench = Bench(clhls.compile(ROOT / "examples/tone_control.cl", options=pins))
    adc, dac = bench.cores["line_in"], bench.cores["line_out"]
    samples = rng.integers(-32768, 32768, (8, 2))
    slots = (f"{x & 0xFFFF:016b}".ljust(32, "1") for x in samples.ravel())
    sending, heard, edges = [*"".join(slots), *"0" * 200], [], [Edges(x.sck) for x in (adc, dac)]

    def codec(context, cycle):
        if edges[0](context) < 0:
            context.set(adc.data, int(sending.pop(0)))
        if edges[1](context) > 0:
            heard.append((context.get(dac.lrck), str(context.get(dac.data))))
        assert not context.get(adc.lost) and not context.get(dac.lost)

    bench.run(10 * 512, codec)
    words = ["".join(bit for _, bit in slot) for _, slot in groupby(heard, lambda x: x[0])]
    played = np.uint16([int(word[1:17], 2) for word in words]).view(np.int16).reshape(-1, 2)
    total, expected = np.zeros(2, int), []
    for each in samples:
        total += each - (total >> 3)
        expected.append((total >> 3).tolist())
    assert played.tolist() == [[0, 0]] * 2 + expected


def test_a_kernel_reads_how_many_elements_were_lost():
    source = RELAY.replace("A x = read_channel_intel(a)", "A x = read_channel_intel(c)").replace(
        "channel B", 'channel A c __attribute__((io("c")));\nchannel B'
    )
    ends = [
        "--io=a=gpio:pins=button0,rate=2400k",
        "--io=b=leds:pins=pmod0.1..4",
        "--io=c=losses:of=a",
    ]
    never = source.replace("Y)", "x); if (x == 200) read_channel_intel(a)")
    bench = Bench(clhls.compile_source(never, ["-DA=uchar", "-DB=uchar", *ends]))
    shown = [value for value, _ in groupby(bench.trace(100, bench.cores["b"].pins))]
    assert shown == list(range(8))  # of ten samples, three wait in the channel


CONTROLS = {0b1101010100: 0, 0b0010101011: 1, 0b0101010100: 2, 0b1010101011: 3}


def decoded(symbol):
    word = (symbol ^ -(symbol >> 9)) & 0xFF
    return (word ^ word << 1 ^ (0 if symbol >> 8 & 1 else 0xFE)) & 0xFF


def watch(module, screen, pixels, source=None):
    """The lines of the picture, each a list of pixels, and the syncs between them."""
    module.domains += [ClockDomain("sync"), ClockDomain("dvi")]
    lanes = [[] for _ in range(4)]

    async def monitor(context):
        for _ in range(5 * pixels):
            halves = await context.tick("dvi").sample(screen.first, screen.second)
            for k, lane in enumerate(lanes):
                lane += [each >> k & 1 for each in halves[2:]]

    simulator = Simulator(module)
    simulator.add_clock(10e-9)
    simulator.add_clock(8e-9, domain="dvi")
    simulator.add_testbench(monitor)
    if source:
        simulator.add_testbench(source, background=True)
    simulator.run()
    start = "".join(map(str, lanes[3])).index("0" + "1" * 5, 20) + 1
    symbols = [
        np.reshape(x[start:][: 10 * (pixels - 5)], (-1, 10)) @ (1 << np.arange(10)) for x in lanes
    ]
    assert set(symbols[3]) == {0b0000011111}
    lines, syncs = [], []
    for is_blank, run in groupby(zip(*symbols[:3], strict=True), lambda x: x[0] in CONTROLS):
        if is_blank:
            syncs.append([CONTROLS[each[0]] for each in run])
            continue
        run = [tuple(map(int, each)) for each in run]
        assert abs(np.cumsum([[x.bit_count() - 5 for x in each] for each in run], 0)).max() <= 5
        lines.append([sum(decoded(x) << 8 * k for k, x in enumerate(each)) for each in run])
    return lines, syncs


MODE = Sweep(16, 2, 3, 1), Sweep(4, 1, 1, 1)


@pytest.mark.slow
def test_the_picture_example_reaches_a_monitor():
    top = clhls.compile(ROOT / "examples/rings.cl", options="-DWIDTH=16 -DHEIGHT=4").component()
    m = Module()
    m.submodules.top, m.submodules.screen = top, (screen := Dvi(32, MODE))
    wiring.connect(m, top.screen, screen.stream)
    lines, syncs = watch(m, screen, 2 * 22 * 7)
    expected = [
        [
            ((x * x + y * y >> 5) - t & 255) << 16 | ((x ^ y) & 255) << 8 | t + y & 255
            for x in range(-8, 8)
        ]
        for t in range(2)
        for y in range(-2, 2)
    ]
    assert lines[:8] == expected
    assert syncs[1] == [3, 3, 2, 2, 2, 3]
    assert len(syncs[4]) == 6 + 3 * 22 and sum(each < 2 for each in syncs[4]) == 22


@pytest.mark.slow
def test_a_late_pixel_is_black_and_the_rest_stay_in_place():
    m = Module()
    m.submodules.screen = screen = Dvi(8, MODE)

    async def source(context):
        for count in range(1, 129):
            if count == 21:
                context.set(screen.stream.valid, 0)
                await context.tick().repeat(120)
            context.set(screen.stream.payload, count)
            context.set(screen.stream.valid, 1)
            await context.tick().until(screen.stream.ready)

    lines, _ = watch(m, screen, 2 * 22 * 7, source)
    shown = [pixel & 255 for line in lines[:8] for pixel in line]
    assert 0 in shown[20:64] and shown[64:] == list(range(65, 129))
    assert all(pixel in (0, place) for place, pixel in enumerate(shown, 1))


def prepared(program, board="icebreaker"):
    board = find_board(board)
    pll = nearest_pll(board.target.family.name, board.oscillator_mhz, board.clock_mhz)
    design = BoardDesign(board, Fitting(pll, board.link_mhz), program.probed(), program.manifest)
    return board.platform().prepare(design, emit_src=False).files


def test_the_documented_component_gets_its_pin(tmp_path):
    page = (ROOT / "docs/reference/endpoints.md").read_text("utf-8")
    (tmp_path / "my own.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    files = prepared(relay("uart", f"{tmp_path}/my own.py:Toggle:pins=pmod1.10"))
    pins = {line.split()[2] for line in files["top.pcf"].splitlines() if line.startswith("set_io")}
    assert {"6", "28", "35"} <= pins and "link" not in files["top.il"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ends", "message"),
    [
        (("uart", "lamp"), "no endpoint 'lamp'; there are gpio"),
        (("leds", "uart"), "the program reads this stream"),
        (("uart:bawd=3", "leds"), "no setting 'bawd'"),
        (("uart:baud=fast", "leds"), "baud must be a positive number"),
        (("uart:baud=7M", "leds"), "misses its rate by 14%"),
        (("uart", "pwm:pins=led0"), "it needs rate="),
        (("uart", "gpio:pins=pmod0.5"), "pmod0 has the pins 1, 2, 3, 4, 7"),
        (("uart", "gpio:pins=pmod9.1"), "no pin 'pmod9.1'; the board has pmod0"),
        (("uart", "gpio:pins=button0"), "'button0' cannot be an output"),
        (("gpio:pins=pmod0.1", "gpio:pins=pmod0.1"), "'pmod0.1' is taken already"),
        (("uart", "i2s:pins=pmod0.1..3"), "those for mclk, lrck, sck, data, in that order"),
        (("uart", "dvi"), "it moves an element every 0.96 cycles"),
        (("losses:of=c", "leds"), "no endpoint that counts its losses is 'c'"),
        (("uart", "missing.py:f"), "cannot call f: FileNotFoundError"),
    ],
)
def test_a_mistake_is_named(ends, message, tmp_path, capsys):
    (source := tmp_path / "k.cl").write_text(RELAY)
    words = ["-DA=uchar", "-DB=uchar", "-DY=x", f"--io=a={ends[0]}", f"--io=b={ends[1]}"]
    assert main(["build", str(source), "--target=icebreaker", "-o", str(tmp_path), *words]) == 1
    said = capsys.readouterr().err
    assert message in said and "--io " in said and "Unused" not in said


def test_a_stream_that_the_program_lacks_is_named():
    with pytest.raises(
        clhls.CompileError, match="names 'c', and the program's streams are 'a', 'b'"
    ):
        clhls.compile_source(RELAY, "-DA=int -DB=int -DY=x --io c=leds")


def test_a_host_keeps_its_uart_and_the_other_streams():
    source = RELAY + "kernel void k(global int *p) { *p = 1; }"
    program = clhls.compile_source(
        source, "-DA=uchar -DB=uchar -DY=x --io b=leds", target="icebreaker"
    )
    text = prepared(program)["top.il"]
    assert "pipe_a" in text and "pipe_b" not in text and "endpoint_b" in text


EVERY_KIND = {
    "keys": "buttons",
    "lamps": "leds",
    "typed": "uart",
    "echoed": "uart",
    "line_in": "i2s:pins=pmod0.1..4",
    "line_out": "i2s:pins=pmod0.7..10",
    "sampled": "spi:pins=pmod1.1..3,rate=100k",
    "converted": "spi:pins=pmod1.7..9,rate=100k",
    "levels": "gpio:pins=pmod1.4",
    "dimmed": "pwm:pins=pmod1.10,rate=50k",
    "lost": "losses:of=typed",
    "hummed": "sigma-delta:pins=pmod2.1,rate=48k",
    "count": "gpio:pins=pmod2.2..4,rate=1k",
}
EVERY_ENDPOINT = Path(__file__).with_name("every_endpoint.cl")


@pytest.mark.slow
def test_every_kind_but_video_builds_and_meets_timing(tmp_path, capsys):
    words = [f"--io={name}={endpoint}" for name, endpoint in EVERY_KIND.items()]
    assert (
        main(["build", str(EVERY_ENDPOINT), "--target=icebreaker", f"-o={tmp_path}", *words]) == 0
    )
    assert re.search(r"runs at 24 MHz .* with no host link", capsys.readouterr().out)


def test_video_and_a_memory_share_the_second_of_a_small_ecp5s_two_plls():
    program = clhls.compile(EVERY_ENDPOINT, "-DSCREEN --io screen=dvi", "ulx3s-25f")
    text = prepared(program, "ulx3s-25f")["top.il"]
    assert text.count("cell \\EHXPLLL") == 2
    dividers = re.findall(r"parameter (?:signed )?\\(CLKO\w+)_DIV (\d+)", text)
    assert dividers[-4:] == [("CLKOP", "20"), ("CLKOS2", "5"), ("CLKOS3", "5"), ("CLKOS", "4")]
