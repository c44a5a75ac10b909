import json
from pathlib import Path

import pytest
from amaranth import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from clhls.boards import find_target
from clhls.cli import main
from clhls.toolchain.implement import DoesNotFit, _RouterWatch
from clhls.toolchain.synth import synthesize
from clhls.toolchain.yosys import write_design
from clhls.toolchain.yowasp import Stalled, Tool


class Probe(wiring.Component):
    """Has more ports than any part has pins, and its slowest path joins two of them."""

    wide: In(400)
    held: Out(400)
    a: In(64)
    b: In(64)
    total: Out(64)
    address: In(8)
    word: Out(16)

    def elaborate(self, platform):
        m = Module()
        m.submodules.ram = ram = memory.Memory(
            shape=16, depth=256, init=[], attrs={"no_rw_check": 1, "ram_style": "block"}
        )
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [write.addr.eq(self.wide), write.data.eq(self.a), write.en.eq(self.b[0])]
        m.d.comb += [read.addr.eq(self.address), self.word.eq(read.data)]
        held = Signal(400, reset_less=True)
        m.d.sync += held.eq(self.wide)
        m.d.comb += [self.held.eq(held), self.total.eq(self.a + self.b)]
        return m


@pytest.mark.slow
def test_ports_are_timed_but_not_counted(tmp_path):
    steps = []
    synthesize(Probe(), find_target("icebreaker"), tmp_path, seeds=(1, 2), progress=steps.append)
    facts = json.loads((tmp_path / "synth.json").read_text())
    assert (facts["format"], facts["ffs"], facts["dsps"], facts["brams"]) == (1, 400, 0, 1)
    assert 464 <= facts["luts"] <= 470
    assert facts["fmax_mhz"] == min(each["fmax_mhz"] for each in facts["seeds"])
    assert 30 < facts["fmax_mhz"] < 50
    assert facts["critical_path"][-1]["cell"].startswith("total")
    assert "placing and routing, seed 2: routing" in steps


@pytest.mark.slow
def test_area_alone_on_the_ecp5(tmp_path):
    result = synthesize(Probe(), find_target("generic"), tmp_path, seeds=())
    assert (result.area.ffs, result.area.brams, result.fmax_mhz) == (400, 1, None)
    assert 64 <= result.area.luts <= 72


class Multipliers(wiring.Component):
    x: In(160)
    y: Out(288)

    def elaborate(self, platform):
        m = Module()
        for k in range(9):
            product = self.x.word_select(k, 16) * self.x.word_select(k + 1, 16)
            m.d.sync += self.y.word_select(k, 32).eq(product)
        return m


@pytest.mark.slow
def test_what_the_placer_cannot_fit(tmp_path):
    with pytest.raises(DoesNotFit, match=r"needs 9 ICESTORM_DSP of 8\n  log: .*seed1.log"):
        synthesize(Multipliers(), find_target("icebreaker"), tmp_path)
    assert not (tmp_path / "synth.json").exists()


def test_a_router_that_gets_nowhere_is_stopped(tmp_path):
    watch = _RouterWatch(tmp_path)
    row = "Info: {:10} |  2800813       4937 | 1000     0 | {:9}|       0.11     404.25|"
    for thousands in range(1000):
        watch(row.format(thousands * 1000, 5000 - thousands))
    with pytest.raises(Stalled, match="4,713 connections"):
        for thousands in range(1000, 2000):
            watch(row.format(thousands * 1000, 4713))


def test_a_tool_that_falls_silent_is_stopped(tmp_path):
    silent = Tool("placer", "threading", "Event().wait()", "")
    with pytest.raises(Stalled, match=r"placer reported no progress for 0\.1 s; try another seed"):
        silent.run([], tmp_path / "log", "placing", patience_s=0.1)


@pytest.mark.slow
def test_a_xilinx_design_is_counted_and_said_not_to_be_timed(tmp_path, capsys):
    source = tmp_path / "k.cl"
    source.write_text("kernel void k(global float *x, float y) { x[get_global_id(0)] *= y; }")
    assert main(["synth", str(source), "--target=generic-xc7", "-o", str(tmp_path)]) == 0
    assert "not placed or timed" in capsys.readouterr().out
    counted, report = (
        json.loads((tmp_path / f"{x}.json").read_text()) for x in ("synth", "report")
    )
    assert (counted["dsps"], report["area"]["dsps"], counted["fmax_mhz"]) == (2, 2, None)
    assert 0.7 < report["area"]["luts"] / counted["luts"] < 2


def test_yosys_is_given_the_same_line_ends_on_every_system(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "write_text", None)  # on Windows it would write CRLF
    write_design("module \\top\nend\n", {}, tmp_path)
    assert (tmp_path / "design.il").read_bytes() == b"module \\top\nend\n"
