"""The critical path by source line."""

import json

import pytest
from amaranth import Fragment

import clhls
from clhls.cli import main
from clhls.report.timing import critical_path
from clhls.toolchain.implement import Hop
from clhls.toolchain.net_names import name_path

# At a slow clock the three adds share a cycle, and are much the longest path.
SOURCE = """#pragma OPENCL EXTENSION cl_intel_channels : enable
channel ulong samples __attribute__((io("samples")));
channel uchar peaks __attribute__((io("peaks")));
__attribute__((autorun, max_global_work_dim(0))) __kernel void k()
{
    ulong level = 0;
    while (1) {
        ulong raised = level + read_channel_intel(samples);
        ulong turned = rotate(raised, 7ul) + level;
        level = rotate(turned, 9ul) + raised;
        write_channel_intel(peaks, level >> 56);
    }
}
"""


@pytest.mark.slow
def test_synth_names_the_lines_of_the_longest_path(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text(SOURCE)
    assert main(["synth", "k.cl", "--target", "hx8k-breakout", "--clock", "10", "-o", "."]) == 0
    measured = json.loads((tmp_path / "report.json").read_text())["synthesis"]
    figures = json.loads((tmp_path / "synth.json").read_text())
    assert (measured["luts"], measured["fmax_mhz"]) == (figures["luts"], figures["fmax_mhz"])
    path = measured["critical_path"]
    assert [step["line"] for step in path if step["what"].startswith("add")] == [8, 9, 10]
    assert sum(step["delay_ps"] or 0 for step in path) == figures["critical_path"][-1]["arrival_ps"]
    assert "k.cl:9: add for 'turned'" in capsys.readouterr().out
    assert 'id="timing"' in (tmp_path / "report.html").read_text()


def cell(inputs, outputs):
    directions = {"I": "input", "O": "output"}
    return {"port_directions": directions, "connections": {"I": inputs, "O": outputs}}


def test_a_net_goes_by_its_own_name_and_not_by_the_neighbour_that_yosys_chose():
    def net(bits, name=None):
        return {"bits": bits, "attributes": {"hdlname": name} if name else {}}

    top = {
        "netnames": {
            "k.other_LUT4_A": net([2, 3]),
            "k.first": net([3], "k first"),
            "k.other_LUT4_Z": net([4]),
            "k.last": net([6], "k unit last"),
        },
        "cells": {"k.lut": cell([4], [5]), "k.flop": cell([5], [6])},
    }
    hops = [("k.other_LUT4_A[1]", 500), ("$nextpnr_1$CIN", 900), ("k.other_LUT4_Z", 2000)]
    path = [Hop(name, "k.lut_LC", arrival_ps) for name, arrival_ps in hops]
    assert name_path(top, path) == [([("k", "first")], 500), ([("k", "unit", "last")], 2000)]


def test_a_net_that_leaves_a_ram_goes_by_that_too():
    top = {
        "netnames": {"k.port": {"bits": [2], "attributes": {"hdlname": "k port"}}},
        "cells": {"k.tile_ram.1.0": cell([], [2]), "k.flop": cell([2], [3])},
    }
    start, _ = name_path(top, [Hop("k.port", "k.flop", 7000)])
    assert start == ([("k", "port"), ("k", "tile_ram")], 7000)


def test_units_and_the_system_are_named_in_words():
    text = "__kernel void k(__global int *a, int n)\n{\nfor (int i = 0; i < n; i++)\na[i] = n;\n}"
    program = clhls.compile_source(text)
    top, (plan,) = program.component(), program.compilation.plan.kernels
    Fragment.get(top, None)
    ((name, core),) = top.cores_of("k").items()
    points = [
        ([("memory", "reads", "grant")], 1000),
        ([(name, "valid"), (name, "store_a", "requests", "full")], 2500),
        ([(name, "store_a", "beats", "level")], 3000),
        ([(name, "loop_line3", "cluster__3_go")], 4000),
    ]
    path = critical_path(points, {name: (plan, core.origins)})
    assert [(step["line"], step["what"], step["delay_ps"]) for step in path] == [
        (None, "memory interconnect", 1000),
        (4, "store unit of 'a'", 2000),
        (3, "the loop's handshakes", 1000),
    ]
