"""Counters only observe, and a profile reaches the terminal and the report."""

import json
from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"

MIXED = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int rx __attribute__((io("rx"))) __attribute__((depth(4)));
channel int lanes[2];
__kernel void feed(__global const int *a, int n) {
    for (int i = 0; i < n; i++) {
        write_channel_intel(lanes[0], a[3 * i]);
        write_channel_intel(lanes[1], read_channel_intel(rx));
    }
}
__kernel void tally(__global int *bins, __global short *odd, int n) {
    for (int i = 0; i < n; i++) {
        int x = read_channel_intel(lanes[0]) + read_channel_intel(lanes[1]);
        atomic_inc(&bins[x & 3]);
        if (i & 1) odd[i] = x;
    }
}"""


def run_mixed(backend, profile, times=1):
    outcomes = []
    with clhls.compile_source(MIXED).open(backend, stall=0.2, profile=profile) as device:
        a, bins = device.buffer(np.arange(96, dtype=np.int32)), device.buffer(np.zeros(4, np.int32))
        odd = device.buffer(np.zeros(32, np.int16))
        for _ in range(times):
            device.send("rx", np.ones(32, np.int32))
            launches = device.launch("feed", a, 32), device.launch("tally", bins, odd, 32)
            outcomes += [launch.wait() for launch in launches]
    return outcomes


@pytest.mark.slow
def test_cycles_are_the_same_with_counters_and_both_simulators_agree():
    plain, counted = run_mixed("amaranth", False), run_mixed("amaranth", True)
    assert [each.cycles for each in plain] == [each.cycles for each in counted]
    assert [each.profile for each in plain] == [None, None]
    assert run_mixed("native", True) == counted
    assert run_mixed("native", True) == counted  # from the cache


@pytest.mark.slow
def test_each_launch_counts_from_its_own_start():
    for result in run_mixed("amaranth", True, times=2)[1::2]:
        profile = result.profile
        assert {each["name"]: each["elements"] for each in profile["channels"]}.keys() == {
            "rx",
            "lanes[0]",
            "lanes[1]",
        }
        assert [each["elements"] for each in profile["channels"][1:]] == [32, 32]
        lines = profile["kernels"]["tally"]["lines"]
        accesses = {
            x["buffer"]: (x["count"], x["bytes"]) for line in lines for x in line["accesses"]
        }
        assert accesses == {"bins": (32, 128), "odd": (16, 32)}
        assert json.loads(json.dumps(profile)) == profile


@pytest.mark.slow
def test_the_verilog_has_no_counters():
    program = clhls.compile(EXAMPLES / "vector_add.cl")
    before = program.verilog()
    a = np.ones(8, np.int32)
    assert program.run(
        "vector_add", a, a, a.copy(), global_size=8, backend="amaranth", profile=True
    ).profile
    assert program.verilog() == before
    assert "counting" not in before and "latest_hold" not in before


def test_only_a_simulator_profiles():
    with pytest.raises(clhls.LaunchError, match="only a simulator takes a profile"):
        clhls.compile(EXAMPLES / "vector_add.cl").open("emulator", profile=True)


def test_the_command_prints_a_profile_and_adds_it_to_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = "a=ones:64", "b=ones:64", "sum=zeros:64", "--global=64", "--backend=amaranth"
    assert main(["run", str(EXAMPLES / "vector_add.cl"), *words, "--profile"]) == 0
    out = capsys.readouterr().out
    profile = json.loads(Path("build/vector_add/report.json").read_text())["profile"]
    assert f"vector_add: {profile['cycles']} cycles" in out
    assert profile["bottleneck"]["message"] in out
    assert "work-items: 64 iterations" in out and "store 'sum'" in out
