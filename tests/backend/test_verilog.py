"""The Verilog itself: its text, and its results under Icarus, which has X, with stalling buses."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import clhls
from tests.backend.icarus import needs_icarus, run_verilog
from tests.harness import Call, execute

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
i32 = np.int32

HISTOGRAM = """
__kernel void histogram(__global const uchar *restrict pixels, __global uint *restrict out, int n)
{
    uint bins[256];
    for (int i = 0; i < 256; i++)
        bins[i] = 0;
    for (int i = 0; i < n; i++)
        bins[pixels[i]]++;
    for (int i = 0; i < 256; i++)
        out[i] = bins[i];
}
"""
GROUPS = """
__attribute__((reqd_work_group_size(8, 1, 1), num_compute_units(2)))
__kernel void mirror(__global float *data, __global int *count, float by)
{
    __local float tile[8];
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[7 - get_local_id(0)] + by;
    atomic_inc(count);
}
"""
RIPPLE = """
__kernel void ripple(__global const short *from, __global short *to, int n)
{
    for (int i = 0; i < n; i++)
        if (from[i] != 9)
            to[i + 1] = from[i] + 3;
}
"""


def ints(n, dtype=np.int32):
    return np.random.default_rng(n).integers(0, 100, n).astype(dtype)


twice = ints(30, np.int16)
CASES = {
    "vector_add": (
        EXAMPLES / "vector_add.cl",
        32,
        [Call("vector_add", ints(300), ints(301), ints(302), global_size=(300,))],
    ),
    "fir": (EXAMPLES / "fir.cl", 256, [Call("fir", ints(299, np.int16), ints(299), i32(299))]),
    "histogram": (HISTOGRAM, 64, [Call("histogram", ints(90, np.uint8), ints(256), i32(90))]),
    "groups": (
        GROUPS,
        512,
        [
            Call(
                "mirror",
                *(ints(40, np.float32), ints(1), np.float32(0.25)),
                global_size=(40,),
                local_size=(8,),
            )
        ],
    ),
    "aliasing": (RIPPLE, 128, [Call("ripple", twice, twice, i32(29))]),
}


@needs_icarus
@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_emulator_s_results(name, tmp_path):
    source, bus_width, calls = CASES[name]
    text = source.read_text() if isinstance(source, Path) else source
    program = clhls.compile_source(text, bus_width=bus_width)
    with program.open("emulator") as device:
        expected = execute(device, calls).arrays
    buffers, _ = run_verilog(program, tmp_path, *calls)
    assert [array.tobytes() for array in buffers] == [array.tobytes() for array in expected]


@needs_icarus
def test_pipes_are_axi_streams_beside_the_memory_port(tmp_path):
    signal = ints(100, np.int16)
    padded, smoothed = np.pad(signal, (7, 0)), np.zeros_like(signal)
    calls = Call("smooth_stream", i32(100)), Call("smooth_chunk", padded, smoothed, i32(100))
    program = clhls.compile(EXAMPLES / "smooth.cl", bus_width=32)
    streams = {"send": {"samples": signal}, "receive": {"smoothed": signal.nbytes}}
    (_, stored), streamed = run_verilog(program, tmp_path, *calls, **streams)
    expected = np.convolve(signal, np.ones(8, np.int16))[:100] // 8
    assert stored.tobytes() == streamed["smoothed"] == expected.tobytes()


def ports(text, module):
    header = re.search(rf"^module \\?{module} ?\((.*?)\);", text, re.M | re.S)
    return set(re.findall(r"\w+", header[1]))


def test_a_streaming_block_has_no_memory_port():
    found = ports(clhls.compile(EXAMPLES / "envelope.cl").verilog(), "envelope")
    ends = ("s_axis_audio", "m_axis_level")
    streams = {f"{end}_t{signal}" for end in ends for signal in ("data", "valid", "ready")}
    assert {name for name in found if not name.startswith("s_axi_")} == {
        *("clk", "rst", "irq"),
        *streams,
    }


def test_the_text_keeps_names_and_is_the_same_anywhere(tmp_path):
    (tmp_path / "fir.cl").write_bytes((EXAMPLES / "fir.cl").read_bytes().replace(b"\n", b"\r\n"))
    text = clhls.compile(EXAMPLES / "fir.cl").verilog()
    assert text == clhls.compile(tmp_path / "fir.cl").verilog()
    assert {"clk", "rst", "irq", "m_axi_araddr", "s_axi_wdata"} <= ports(text, "fir")
    assert all(name in text for name in ("window", "samples", "count"))
    assert not re.search(r"\.py\b|/site-packages|port\$|-1:0|always @\*", text)


@needs_icarus
@pytest.mark.parametrize(("filename", "module"), [("table.cl", "table"), ("2 é*/.cl", "cl_")])
def test_any_file_name_and_lonely_channels_give_legal_verilog_2005(filename, module, tmp_path):
    source = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    channel int unread, unwritten, unused;
    __kernel void module(__global int *wire, int reg)
    { write_channel_intel(unread, reg + read_channel_intel(unwritten)); }
    """
    text = clhls.compile_source(source, "-w", filename=filename).verilog()
    assert re.search(rf"^module \\?{module}\w* ?\(", text, re.M)
    (tmp_path / "design.v").write_text(text)
    subprocess.run(["iverilog", "-g2005", "design.v"], cwd=tmp_path, check=True)


@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
@pytest.mark.parametrize("name", ["fir", "smooth", "logistic"])
def test_it_passes_verilator_s_default_lint(name, tmp_path):
    (tmp_path / "design.v").write_text(clhls.compile(EXAMPLES / f"{name}.cl").verilog())
    subprocess.run(["verilator", "--lint-only", "design.v"], cwd=tmp_path, check=True)


def test_the_header_lists_the_ports_and_the_registers():
    header = clhls.compile(EXAMPLES / "smooth.cl").verilog().partition("\nmodule ")[0]
    assert "s_axis_samples_*  AXI4-Stream in, 16 bits wide" in header
    assert re.search(r"0x0010 +bus_errors", header)
    assert re.search(r"kernel smooth_chunk\n// +0x0[12]00 +control", header)


@needs_icarus
def test_a_member_called_tlast_is_the_stream_s(tmp_path):
    source = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    typedef struct { short data; uchar tlast; } beat;
    channel beat in __attribute__((io("in"))), out __attribute__((io("out")));
    __attribute__((autorun, max_global_work_dim(0))) kernel void k() {
        for (;;) {
            beat x = read_channel_intel(in);
            write_channel_intel(out, (beat){x.data + x.tlast, 2 * !x.tlast});
        }
    }"""
    (tmp_path / "design.v").write_text(
        clhls.compile_source(source, filename="framed.cl").verilog()
        + """
        module bench;
            reg clk = 0, rst = 1;
            reg [15:0] n = 0;
            wire [15:0] data;
            wire last, valid, ready;
            framed dut(.clk(clk), .rst(rst), .s_axis_in__tdata(n), .s_axis_in__tlast(n == 2),
                .s_axis_in__tvalid(!rst), .s_axis_in__tready(ready), .m_axis_out_tdata(data),
                .m_axis_out_tlast(last), .m_axis_out_tvalid(valid), .m_axis_out_tready(1'b1));
            always #1 clk = !clk;
            always @(posedge clk) begin
                rst <= 0;
                if (!rst && ready) n <= n + 1;
                if (!rst && valid) $write("%0d:%0d ", data, last);
            end
            initial #60 $finish;
        endmodule"""
    )
    subprocess.run(["iverilog", "-g2005", "design.v"], cwd=tmp_path, check=True)
    said = subprocess.run(["vvp", "a.out"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert said.startswith("0:1 1:1 3:0 3:1 4:1 ")
