"""The units' Verilog under Icarus, with X on every input that is not valid."""

import shutil
import subprocess
from typing import get_args

import pytest
from amaranth import Cat, Module, Mux, Signal
from amaranth.back import verilog

from clhls.boards.families import ECP5, ICE40_UP
from clhls.ir.nodes import LsuKind
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.schedule.lsu.atomics import plan_atomic
from tests.rtl_templates.lsu.unit_bench import Bench, target

BENCH = """
module bench;
  reg clk = 0, rst = 1;
  wire seen;
  wire [7:0] fewest;
  top top(.clk(clk), .rst(rst), .junk(1'bx), .seen(seen), .fewest(fewest));
  initial begin
    repeat (1200) begin
      #1 clk = 1; #1 clk = 0; rst = 0;
      if (seen === 1'bx) begin $display("unknown"); $finish; end
    end
    $display("%0d", fewest);
  end
endmodule
"""


def surround(bench):
    """Gives `junk`, the parity of all that is valid, and the fewest requests that a unit took."""
    m, axi = Module(), bench.axi
    m.submodules.units = bench.module
    junk, seen, fewest = Signal(name="junk"), Signal(name="seen"), Signal(8, name="fewest")
    noise = Signal(31, init=12345)
    m.d.sync += noise.eq(Cat(noise[30] ^ noise[27], noise))

    def when(valid, value):
        return Mux(valid, value, junk.replicate(len(value)))

    left = Signal(9)
    m.d.comb += [axi.arready.eq(left == 0), axi.rvalid.eq((left != 0) & noise[0])]
    m.d.comb += Cat(axi.rlast, axi.rdata).eq(when(axi.rvalid, Cat(left == 1, noise.replicate(3))))
    m.d.sync += left.eq(Mux(axi.arvalid & axi.arready, axi.arlen + 1, left - axi.rvalid))
    m.d.comb += [axi.awready.eq(1), axi.wready.eq(1)]
    m.d.sync += axi.bvalid.eq(axi.wvalid & axi.wlast)
    watched = [Mux(axi.arvalid, axi.araddr, 0), Mux(axi.awvalid, axi.awaddr, 0)]
    watched.append(Mux(axi.wvalid, Cat(axi.wdata, axi.wstrb), 0))

    least = 255
    for k, client in enumerate(bench.clients):
        request, taken = client.unit.request, Signal(8)
        payload = request.payload.as_value()
        m.d.comb += request.valid.eq(request.ready & noise[k])
        m.d.comb += payload.eq(when(request.valid, noise.replicate(8)[: len(payload)]))
        m.d.sync += taken.eq(taken + (request.valid & (taken < 255)))
        least, before = Signal(8), least
        m.d.comb += least.eq(Mux(taken < before, taken, before))
        if client.answers:
            m.d.comb += client.unit.response.ready.eq(noise[k + 9])
            watched.append(Mux(client.unit.response.valid, client.unit.response.payload, 0))
        else:
            watched.append(client.unit.idle)
    m.d.comb += [seen.eq(Cat(watched).xor()), fewest.eq(least)]
    return m, [junk, seen, fewest]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize("family", [ECP5, ICE40_UP], ids=lambda family: family.name)
def test_no_unknown_leaves_while_valid(family, tmp_path):
    where = target(64, 20, family=family)
    plans = [plan_load(2, 2, 2, kind, where) for kind in get_args(LsuKind)]
    plans += [plan_load(12, 4, 12, "burst-coalesced", where), plan_atomic("add", where)]
    plans += [plan_store(12, 4, 3, 12, "burst-coalesced", where, counted=True)]
    plans += [plan_store(2, 2, 1, 2, kind, where) for kind in ("burst-coalesced", "pipelined")]
    design, ports = surround(Bench(where, plans))
    (tmp_path / "all.v").write_text(verilog.convert(design, ports=ports, emit_src=False) + BENCH)
    subprocess.run(["iverilog", "-g2005", "-o", "all", "all.v"], cwd=tmp_path, check=True)
    done = subprocess.run(["vvp", "all"], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert done.stdout.strip().isdigit()
    assert int(done.stdout) > 10
