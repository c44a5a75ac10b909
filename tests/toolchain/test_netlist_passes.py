"""What is done to the cells after Yosys, proved against Yosys's own models of them."""

import json
import subprocess
from dataclasses import replace

import pytest
from amaranth import Cat, Const, Instance, Module, Mux, Signal
from amaranth.back import rtlil
from amaranth.lib.memory import Memory

import clhls
from clhls.backend.top import Top
from clhls.boards import find_target
from clhls.rtl_templates.bus.control import ID_SIGNAL
from clhls.toolchain.implement import NETLIST, map_to_cells
from clhls.toolchain.netlist import Netlist
from clhls.toolchain.yosys import run_yosys
from tests.boards import ecp5_models

pytestmark = pytest.mark.slow
MODELS = {
    "generic": "+/lattice/common_sim.vh +/lattice/ccu2c_sim.vh",
    "icebreaker": "+/ice40/cells_sim.v",
}


def mapped(text, target, folder, sources=None, **changes):
    device = replace(find_target(target), **changes)
    map_to_cells(text, sources or {}, device, folder, lambda text: None)
    return json.loads((folder / NETLIST).read_text())["modules"]["top"]


def prove_equal(text, top, target, folder):
    (folder / "gold.il").write_text(text)
    (folder / "gate.json").write_text(json.dumps({"modules": {"gate": top}}))
    run_yosys(
        f"read_verilog -defer -DNO_ICE40_DEFAULT_ASSIGNMENTS {MODELS[target]}; read_rtlil gold.il; "
        "read_json gate.json; miter -equiv -make_assert top gate miter; hierarchy -top miter; "
        "proc; flatten; opt_clean; sat -verify -prove-asserts",
        folder,
    )


@pytest.mark.parametrize("target", MODELS)
def test_adders_take_in_their_operands_and_the_id_comes_back(target, tmp_path):
    m, s = Module(), Signal()
    a, b, c = (Signal(8, name=name) for name in "abc")
    design_id, y = Signal(32, name=ID_SIGNAL), Signal(64)
    sums = a + Mux(s, b, c), b - (c ^ s.replicate(8)), Mux(s, a, c) - b, Mux(s, b, a) + ~s
    m.d.comb += design_id.eq(Const(0x5AC3_693C, 32) | 0)
    m.d.comb += y.eq(Cat(Mux(s, design_id, Cat(a, b, c, a)), *(each[:8] for each in sums)))
    text = rtlil.convert(m, ports=[s, a, b, c, y], emit_src=False)
    top = mapped(text, target, tmp_path)
    prove_equal(text, top, target, tmp_path)
    if target == "generic":  # those of the id, and an inverter
        assert sum(cell["type"] == "LUT4" for cell in top["cells"].values()) <= 33


def test_lone_flip_flops_of_an_ice40_take_no_tile_for_their_enable(tmp_path):
    m, enables, d, lone, word = Module(), Signal(9), Signal(8), Signal(8), Signal(8)
    for k, enable in enumerate(enables):
        with m.If(enable):
            m.d.sync += lone[k].eq(d[k]) if k < 8 else word.eq(d)
    top = mapped(rtlil.convert(m, ports=[enables, d, lone, word]), "icebreaker", tmp_path)
    assert (
        len({x["connections"]["E"][0] for x in top["cells"].values() if "E" in x["connections"]})
        == 1
    )


def test_the_id_changes_only_the_contents_of_luts(tmp_path):
    program = clhls.compile_source("__kernel void k(void) {}")
    wirings = []
    for design_id in 0x0000_0001, 0xF0F1_A5C2:
        top = Top(program.compilation.plan, replace(program.manifest, design_id=design_id))
        cells = mapped(rtlil.convert(top, emit_src=False), "generic", tmp_path)["cells"]
        wirings.append([(name, cell["connections"]) for name, cell in cells.items()])
    assert wirings[0] == wirings[1]


REGISTERS_BENCH = """
module bench;
  reg clk = 0, stall = 1, other = 1;
  reg [17:0] a = 0, b = 0;
  wire [98:0] x, y;
  integer cycle, equal = 0, changes = 0;
  top gold(.out0(x[35:0]), .out1(x[44:36]), .out2(x[80:45]), .out3(x[98:81]), .rst(1'b0), .*);
  gate gate(.out0(y[35:0]), .out1(y[44:36]), .out2(y[80:45]), .out3(y[98:81]), .rst(1'b0), .*);
  always @(x[80:36]) changes = changes + 1;
  initial begin
    for (cycle = 0; cycle < 500; cycle = cycle + 1) begin
      #1 {a, b, stall, other} = {$random, $random};
      {a[10:3], b[10:3]} = 0;
      other = other && a[2:0] != b[2:0];  // a read during a write is left undefined
      #1 clk = 1;
      #1 clk = 0;
      equal = equal + (x === y && cycle >= 10);  // the RTL starts unknown
    end
    $display("%0d %0d", equal, changes > 100);
  end
endmodule
"""


def simulated(text, top, bench, folder):
    """What the bench prints, with the RTL as `top` and its cells as `gate`."""
    (folder / "gold.il").write_text(text)
    (folder / "gate.json").write_text(json.dumps({"modules": {"gate": top}}))
    run_yosys(
        f"read_verilog -defer {MODELS['generic']}; read_json gate.json; hierarchy -top gate; "
        "proc; flatten -wb; read_rtlil gold.il; proc; write_verilog both.v",
        folder,
    )
    (folder / "bench.v").write_text(bench + ecp5_models.models())
    subprocess.run(["iverilog", "-g2012", "bench.v", "both.v"], cwd=folder, check=True)
    return subprocess.check_output(["vvp", "a.out"], cwd=folder, text=True).split()


@pytest.mark.parametrize(("clock_mhz", "packs"), [(100, False), (150, True)])
def test_multipliers_and_block_rams_take_in_their_registers(clock_mhz, packs, tmp_path):
    """The last RAM's register has an enable of its own, and so stays outside."""
    m, stall, other = Module(), Signal(name="stall"), Signal(name="other")
    a, b = Signal(18, name="a"), Signal(18, name="b")
    values = [(a * b, ~stall)]
    for width, enable in (9, ~stall), (36, ~stall), (18, other):
        ram = Memory(shape=width, depth=18432 // width, init=[], attrs={"no_rw_check": 1})
        m.submodules += ram
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [write.addr.eq(b), write.data.eq(Cat(a, b)), write.en.eq(other)]
        m.d.comb += [read.addr.eq(a), read.en.eq(~stall)]
        values.append((read.data, enable))
    outputs = [Signal(len(x), name=f"out{k}", reset_less=True) for k, (x, _) in enumerate(values)]
    for output, (value, enable) in zip(outputs, values, strict=True):
        with m.If(enable):
            m.d.sync += output.eq(value)
    text = rtlil.convert(m, ports=[stall, other, a, b, *outputs])
    top = mapped(text, "generic", tmp_path, clock_mhz=clock_mhz)
    netlist = Netlist(top)
    assert len(netlist.of_type("TRELLIS_FF")) == (18 if packs else 36 + 9 + 36 + 18)
    assert all(net in netlist.drivers for net in top["ports"]["out1"]["bits"])
    for name in netlist.of_type("MULT18X18D") * packs:
        inverter, _ = netlist.drivers[netlist.net(name, "CE0")]
        assert [netlist.net(inverter, "D")] == top["ports"]["stall"]["bits"]
    rams = [netlist.cells[name] for name in netlist.of_type("DP16KD")]
    registered = [x for x in rams if x["parameters"]["REGMODE_B"] == "OUTREG"]
    assert len(registered) == 2 * packs
    assert all(x["connections"]["OCEB"] == x["connections"]["CEB"] for x in registered)
    assert simulated(text, top, REGISTERS_BENCH, tmp_path) == ["490", "1"]


LIBRARY = """module product(input clock, input [1:0] a, output reg y, output z);
  wire p;
  MULT18X18D #(.REG_OUTPUT_CLK("CLK0")) m(.CLK0(clock), .CE0(1'b1), .A0(a[0]), .B0(a[1]), .P0(p));
  always @(posedge clock) y <= p;
  DP16KD r(.CLKA(clock), .ADA4(a[0]), .DOA0(z));
endmodule
"""


def test_the_cells_of_a_library_stay_as_they_are(tmp_path):
    """Its multiplier's output register is already in use, and its RAM leaves much unsaid."""
    m, clock, a, y, z = Module(), Signal(), Signal(2), Signal(), Signal()
    m.submodules += Instance("product", i_clock=clock, i_a=a, o_y=y, o_z=z)
    text = rtlil.convert(m, ports=[clock, a, y, z])
    top = mapped(text, "generic", tmp_path, {"k_library0.v": LIBRARY}, clock_mhz=150)
    kinds = sorted(cell["type"] for cell in top["cells"].values() if cell["type"][0] != "$")
    assert kinds == ["DP16KD", "MULT18X18D", "TRELLIS_FF"]


WIDE_BENCH = """
module bench;
  reg clk = 0, stall = 1, choice = 0;
  reg [7:0] a = 0, b = 0;
  wire [415:0] x, y;
  integer cycle, equal = 0, changes = 0;
  top gold(.product(x[15:0]), .picked(x[215:16]), .gated(x[415:216]), .rst(1'b0), .*);
  gate gate(.product(y[15:0]), .picked(y[215:16]), .gated(y[415:216]), .rst(1'b0), .*);
  always @(x) changes = changes + 1;
  initial begin
    for (cycle = 0; cycle < 300; cycle = cycle + 1) begin
      #1 {a, b, stall, choice} = $random;
      #1 clk = 1;
      #1 clk = 0;
      equal = equal + (x === y);
    end
    $display("%0d %0d", equal, changes > 100);
  end
endmodule
"""


def delayed(m, value, stages, domain="sync"):
    for _ in range(stages):
        value, earlier = Signal(len(value), reset_less=True), value
        m.d[domain] += value.eq(earlier)
    return value


def test_signals_that_go_far_get_registers_near_their_loads(tmp_path):
    m, stall, choice = Module(), Signal(name="stall"), Signal(name="choice")
    a, b, product = Signal(8, name="a"), Signal(8, name="b"), Signal(16, name="product")
    picked, gated = (Signal(200, name=name, reset_less=True) for name in ("picked", "gated"))
    with m.If(~stall):
        m.d.comb += product.eq(delayed(m, a + b, 2) * delayed(m, a ^ b, 2))
    late, other = delayed(m, choice ^ stall, 2), delayed(m, choice & stall, 1)
    m.d.sync += picked.eq(Mux(late, Cat(a, picked), Cat(b, other, picked[:150], picked)))
    with m.If(other ^ picked[0]):
        m.d.sync += gated.eq(Cat(a, gated))
    text = rtlil.convert(m, ports=[stall, choice, a, b, product, picked, gated])
    netlist = Netlist(top := mapped(text, "generic", tmp_path))
    (multiplier,) = netlist.of_type("MULT18X18D")
    assert netlist.cells[multiplier]["parameters"]["REG_INPUTB_CLK"] == "CLK0"
    flip_flops = netlist.of_type("TRELLIS_FF")
    assert max(len(netlist.loads[netlist.net(x, "Q")]) for x in flip_flops) <= 64
    (hub,) = (x for x in netlist.of_type("LUT4") if len(netlist.loads[netlist.net(x, "Z")]) > 99)
    inputs = [netlist.net(hub, pin) for pin in "ABCD"]
    assert [len(netlist.loads[net]) for net in inputs if net != "0"] == [1, 1]
    assert simulated(text, top, WIDE_BENCH, tmp_path) == ["300", "1"]


@pytest.mark.parametrize("gate", [lambda x, y: x, lambda x, y: x & y], ids=["bare", "gated"])
def test_a_synchronizer_is_never_copied(gate, tmp_path):
    m, choice, a, picked = Module(), Signal(), Signal(8), Signal(200, reset_less=True)
    late = delayed(m, gate(delayed(m, choice ^ a[0], 1, "other"), a[1]), 2)
    m.d.sync += picked.eq(Mux(late, Cat(a, picked), Cat(a[:3], picked)))
    top = mapped(rtlil.convert(m, ports=[choice, a, picked]), "generic", tmp_path)
    assert len(Netlist(top).of_type("TRELLIS_FF")) == 203
