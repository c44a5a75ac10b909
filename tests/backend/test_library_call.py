"""Kernels call Verilog modules, at a fixed latency or with a handshake."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.cli import main
from tests.backend.icarus import needs_icarus
from tests.harness import build

EXAMPLE = Path(__file__).parents[2] / "examples" / "library"
MIX = {
    "mix.xml": """<RTL_SPEC><FUNCTION name="blend" module="mixer">
        <IS_STALL_FREE value="yes"/><IS_FIXED_LATENCY value="yes"/><EXPECTED_LATENCY value="2"/>
        <AVALON port="c" type="clock"/>
        <INPUT port="pair" width="32"/><INPUT port="k" width="8"/><OUTPUT port="y" width="32"/>
        <C_MODEL><FILE name="mix é.cl"/></C_MODEL>
        <REQUIREMENTS><FILE name="mix é.v"/></REQUIREMENTS>
        </FUNCTION></RTL_SPEC>""",
    "mix é.v": """module mixer(input c, input [31:0] pair, input [7:0] k, output reg [31:0] y);
        reg [31:0] first;
        always @(posedge c) begin first <= {pair[15:0], pair[31:16]} + k; y <= ~first; end
        endmodule""",
    "mix é.cl": "uint blend(ushort2 pair, uchar k) { return ~(as_uint(pair.yx) + k); }",
}
LOOP = """kernel void k(global uint *restrict a, int n)
{ uint s = 1; for (int i = 0; i < n; i++) a[i] = BODY; }"""


@pytest.fixture
def library(tmp_path):
    for name, text in MIX.items():
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path / "mix.xml"


def run(program, count, backend, **settings):
    a = np.arange(count, dtype=np.uint32) * np.uint32(0x01234567)
    cycles = program.run("k", a, count, backend=backend, **settings).cycles
    return a.tolist(), cycles


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "interval"),
    [
        ("blend(as_ushort2(a[i]), i) ^ blend((ushort2)(1, i), 3)", 1),
        ("i & 1 ? (s = blend(as_ushort2(s), a[i])) : 0", 5),
    ],
)
def test_a_fixed_latency_keeps_the_rate_and_survives_stalls(body, interval, library):
    program = build(LOOP.replace("BODY", body), f"-l '{library}'")
    expected, _ = run(program, 128, "emulator")
    assert run(program, 128, "native", latency=7, stall=0.6)[0] == expected
    (_, short), (found, long) = (run(program, count, "native") for count in (64, 128))
    assert (found, round((long - short) / 64)) == (expected, interval)


@pytest.mark.slow
def test_a_module_with_a_handshake_runs_from_a_saved_program(tmp_path, rng):
    shutil.copytree(EXAMPLE, source := tmp_path / "source")
    data = clhls.compile(source / "divisors.cl", options=["-l", source / "gcd.xml"]).to_bytes()
    shutil.rmtree(source)
    (tmp_path / "saved").write_bytes(data)
    program, x = clhls.load(tmp_path / "saved"), rng.integers(0, 500, 50, np.uint16)
    for settings in ({"backend": "emulator"}, {"backend": "native", "latency": 3, "stall": 0.5}):
        program.run("divisors", found := x.copy(), 42, global_size=len(x), **settings)
        assert found.tolist() == np.gcd(x, 42).tolist()
    with pytest.raises(clhls.LaunchError, match="only the native back end"):
        program.open("amaranth")


@pytest.mark.slow
def test_verilog_s_other_operators_are_simulated(library):
    library.with_name("mix é.v").write_text("""
        module mixer(input c, input [31:0] pair, input [7:0] k, output reg [31:0] y);
        wire signed [15:0] a = pair[15:0], b = {1'b1, pair[30:16]};
        wire signed [15:0] q = a / b, r = a % b, up = a <<< k[1:0], down = a >> k[1:0];
        reg [31:0] first, part;
        always @* begin part = 0; part[k[3:0] +: 4] = pair[k[3:0] +: 4]; end
        always @(posedge c) begin
            case (k[1:0])
                0: first <= {q, r};
                1: first <= {up, down};
                default: first <= part;
            endcase
            y <= first ~^ (first && first[0] || first === 2) ^ ~^first;
        end
        endmodule""")
    library.with_name("mix é.cl").write_text("""uint blend(short2 p, uchar k) {
        short a = p.x, b = p.y | 0x8000;
        uint x = k & 2 ? as_uint(p) & 15 << (k & 15)
            : as_uint(k & 1 ? (short2)((ushort)a >> 1, a << 1) : (short2)(a % b, a / b));
        return ~(x ^ (x & 1 || x == 2)) ^ (~popcount(x) & 1);
    }""")
    program = build(LOOP.replace("BODY", "blend(as_short2(a[i]), i)"), f"-l '{library}'")
    assert run(program, 256, "native")[0] == run(program, 256, "emulator")[0]


@needs_icarus
def test_the_verilog_is_self_contained(tmp_path):
    words = [str(EXAMPLE / "divisors.cl"), "-l", str(EXAMPLE / "gcd.xml"), "-o", str(tmp_path)]
    assert main(["compile", *words]) == 0
    subprocess.run(["iverilog", "-g2005", "divisors.v"], cwd=tmp_path, check=True)


def test_a_library_s_verilog_is_not_overwritten(tmp_path, capsys):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    source = (tmp_path / "divisors.cl").rename(tmp_path / "gcd.cl")
    assert main(["compile", str(source), "-l", str(tmp_path / "gcd.xml"), "-o", str(tmp_path)]) == 1
    assert "gcd.v belongs to a library" in capsys.readouterr().err
    assert (tmp_path / "gcd.v").read_text() == (EXAMPLE / "gcd.v").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</RTL_SPEC>", "", "must be its XML file"),
        ('width="8"', 'width="16"', "must match the ports 'pair' of 32 bits, 'k' of 16"),
        ('"mixer"', '"a; b"', "the module of <FUNCTION> must be an identifier"),
        ("é.v", "none.v", "cannot read .*none.v"),
        ('name="blend"', 'name="other"', "no C model of the library defines 'other'"),
        ('FREE value="yes"', 'FREE value="no"', "needs the <AVALON> port 'resetn'"),
        ("<AVALON", '<HAS_SIDE_EFFECTS value="yes"/><AVALON', "side effects"),
        ('<EXPECTED_LATENCY value="2"/>', "", "needs an <EXPECTED_LATENCY>"),
    ],
)
def test_a_mistake_in_the_description_is_named(old, new, message, library):
    library.write_text(library.read_text("utf-8-sig").replace(old, new), "utf-8")
    with pytest.raises(clhls.CompileError, match=message):
        clhls.compile_source(LOOP.replace("BODY", "blend((ushort2)i, 1)"), ["-l", library])
