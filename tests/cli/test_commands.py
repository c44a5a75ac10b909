import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clhls.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
ADD = EXAMPLES / "vector_add.cl"
ADD_VALUES = ["a=1,2,3", "b=range:10:13", "sum=zeros:3"]


@pytest.fixture
def clhls(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def emulate(clhls, source, *words):
    Path("my kernel.cl").write_text(source)
    return clhls("run", "my kernel.cl", "--backend", "emulator", *words)[:2]


def test_compile_writes_its_files(clhls):
    status, out, _ = clhls("compile", EXAMPLES / "fir.cl", "--bus-width", "64", "--clock", "50")
    folder = Path("build/fir")
    manifest = json.loads((folder / "manifest.json").read_text())
    assert status == 0
    assert "II" in out
    assert (manifest["bus_width"], manifest["clock_mhz"]) == (64, 50)
    assert json.loads((folder / "report.json").read_text())["kernels"]["fir"]["loops"][0]["ii"] == 1
    assert "module fir" in (folder / "fir.v").read_text()
    assert "fir" in (folder / "report.html").read_text()


def test_run_prints_written_buffers_and_cycles_and_a_waveform(clhls):
    words = "--global", "3", "--backend", "amaranth", "--vcd", "add.vcd"
    status, out, _ = clhls("run", ADD, ADD_VALUES[0], *words, *ADD_VALUES[1:])
    assert status == 0
    assert re.fullmatch(r"sum = \[11, 13, 15\]\nvector_add: \d+ cycles\n", out)
    assert "$enddefinitions" in Path("add.vcd").read_text()


def test_run_reads_and_saves_npy_files(clhls):
    np.save("in put.npy", np.arange(6, dtype=np.int32).reshape(2, 3))
    words = "a=in put.npy", "b=ones:6", "sum=in put.npy", "--global=6", "-o", "out"
    assert clhls("run", ADD, "--backend", "emulator", *words)[0] == 0
    assert np.load("out/sum.npy").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_options_reach_the_compiler(clhls):
    Path("my headers").mkdir()
    Path("my headers/scale.h").write_text("#define SCALE 7")
    source = """#include "scale.h"
        __kernel void k(__global int *out, int2 v, __local int *spare) {
            spare[1] = SCALE * F(v.x) + v.y + __FAST_RELAXED_MATH__;
            out[0] = spare[1];
        }"""
    options = "-DF(x)=(x + 1)", "-I", "my headers", "-cl-fast-relaxed-math", "-cl-std=CL1.2", "-w"
    outcome = emulate(clhls, source, *options, "out=0", "v=2,100", "spare=8")
    assert outcome == (0, "out = [122]\nk: finished\n")


def test_kernels_run_together_and_streams_reach_the_host(clhls):
    source = """#pragma OPENCL EXTENSION cl_intel_channels : enable
        channel int link, rx __attribute__((io("rx"))), tx __attribute__((io("tx")));
        __kernel void first(int n) {
            for (int i = 0; i < n; i++) write_channel_intel(link, 2 * read_channel_intel(rx));
        }
        __kernel void second(int n) {
            for (int i = 0; i < 4; i++) write_channel_intel(tx, read_channel_intel(link) + n);
        }"""
    words = "--kernel", "first", "--kernel", "second", "n=4", "second.n=100", "rx=range:4", "tx=4"
    expected = "tx = [100, 102, 104, 106]\nfirst: finished\nsecond: finished\n"
    assert emulate(clhls, source, *words) == (0, expected)
    assert "choose with --kernel" in clhls("run", "my kernel.cl")[2]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "usage: clhls"),
        (["simulate"], 2, "invalid choice"),
        (["compile"], 2, "required: K.cl"),
        (["compile", ADD, "-cl-unknown"], 2, "unrecognized arguments: -cl-unknown"),
        (["compile", ADD, "--clock", "nan"], 2, "a positive number of MHz"),
        (["compile", ADD, "--bus-width", "48"], 2, "invalid choice"),
        (["run", ADD, "a"], 2, "expected ARG=VALUE"),
        (["run", ADD, "a=1", "a=2"], 2, "'a' is given more than once"),
        (["run", ADD, "--global", "1,2,3,4"], 2, "expected X[,Y[,Z]]"),
        (["run", ADD, "--backend", "emulator", "--vcd", "x.vcd"], 2, "--vcd needs"),
        (["run", ADD, *ADD_VALUES, "--port", "port"], 2, "--port needs --backend board"),
        (["run", ADD, *ADD_VALUES, "--backend=board", "--port=port"], 2, "the --target that"),
        (["run", ADD, *ADD_VALUES, "--backend=emulator", "--global=4", "-o", ADD], 1, "exists"),
        (["compile", "absent.cl"], 1, "absent.cl: error: cannot read"),
        (["compile", ADD, "-Dsize_t=@"], 1, "vector_add.cl:8:"),
        (["compile", ADD, "--target", "abacus"], 1, "abacus"),
        (["compile", ADD, "-o", ADD], 1, "File exists"),
        (["run", ADD, "--kernel", "add"], 1, "there is no kernel 'add'"),
        (["run", ADD, "a=1"], 1, "give ARG=VALUE for b ("),
        (["run", ADD, *ADD_VALUES, "summ=1"], 1, "did you mean 'sum'?"),
        (["run", ADD, "a=0.5", *ADD_VALUES[1:]], 1, "argument 'a': expected integers"),
        (["run", ADD, *ADD_VALUES, "--global", "4", "--local", "3"], 1, "a multiple of"),
        (["run", ADD, *ADD_VALUES, "--global", "4", "--backend", "emulator"], 1, "out of bounds"),
    ],
)
def test_mistakes_get_a_message_and_a_status(clhls, words, status, message):
    outcome = clhls(*words)
    assert outcome[:2] == (status, "")
    assert message in outcome[2]


def test_python_m_shows_warnings_as_plain_lines(tmp_path):
    (source := tmp_path / "race.cl").write_text("__kernel void k(__global int *n) { ++*n; }")
    words = "run", source, "--backend", "emulator", "--global", "8", "n=0"
    done = subprocess.run([sys.executable, "-m", "clhls", *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "n = [8]\nk: finished\n")
    assert "race" in done.stderr
    assert "KernelWarning" not in done.stderr


def test_text_that_the_terminal_cannot_show_is_escaped(clhls, monkeypatch):
    monkeypatch.setattr(sys, "stdout", narrow := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    Path("k.cl").write_text('__kernel void k() { printf("é → "); }', "utf-8")
    assert clhls("run", "k.cl", "--backend=emulator")[0] == 0
    assert narrow.buffer.getvalue().startswith(b"\xe9 \\u2192 k: finished")


def test_too_little_memory_is_an_error_like_any_other(clhls, monkeypatch):
    monkeypatch.setattr("clhls.cli.values.array", lambda *_: bytes(1 << 62))
    assert clhls("run", ADD, *ADD_VALUES) == (1, "", "error: out of memory\n")


def test_nothing_slow_is_imported_before_an_interrupt_can_be_caught():
    code = "import sys, clhls.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "clhls.cli" in modules and not {"numpy", "rich", "amaranth"} & set(modules)


@pytest.mark.slow
def test_a_streaming_kernel_compiles_without_the_slowest_imports(tmp_path):
    code = "import sys, clhls.cli; clhls.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "compile", ADD, "-o", tmp_path]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "clhls.backend.verilog" in modules
    assert not {"numpy", "mpmath", "amaranth_boards", "clhls.nests", "clhls.sim"} & modules


def test_an_ndrange_kernel_with_no_size_says_that_one_item_ran(tmp_path, capsys):
    source = tmp_path / "k.cl"
    source.write_text("kernel void k(global int *a) { a[get_global_id(0)] = 1; }")
    assert main(["run", str(source), "--backend", "emulator", "a=zeros:4"]) == 0
    assert "one work-item ran; give --global N for more" in capsys.readouterr().out
