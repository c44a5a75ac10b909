import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Elaboratable, Module
from amaranth.build import Clock, Pins, Resource
from amaranth_boards.icebreaker import ICEBreakerPlatform

import clhls
from clhls.boards import find_board
from clhls.boards.clocking import nearest_pll, pll_parameters
from clhls.cli import main
from clhls.manifest import StreamInfo
from clhls.probes import ProbeTable
from clhls.target import Resources
from clhls.toolchain import build as building
from clhls.toolchain import closure
from clhls.toolchain.build import build_board, read_build
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.implement import Placement
from clhls.toolchain.retune import retune
from clhls.toolchain.yowasp import Stalled, Tool
from tests.boards.simulated import SimulatedBoard, needs_verilator

SOURCE = Path(__file__).with_name("products.cl")
PINNED = (StreamInfo("lamp", "lamp", "lamp", "out", 1, "uint8", endpoint="leds"),)
EMPTY = "__kernel void nothing() {}"


@pytest.mark.slow
@needs_verilator
def test_the_icebreakers_netlist_sums_products(tmp_path, capsys, rng):
    folder = tmp_path / "a build"
    assert main(["build", str(SOURCE), "--target", "icebreaker", "-o", str(folder)]) == 0
    assert "with the host link at 3,000,000 baud" in capsys.readouterr().out
    assert sorted(os.listdir(folder)) == [
        *("build.json", "logs", "manifest.json", "probes.json", "products.bin", "products.h"),
        *("products.v", "program.clhls", "report.html", "report.json"),
    ]
    build = read_build(folder)
    assert (build.dsps, build.baud) == (2, 3_000_000) and 28 < build.clock_mhz <= build.fmax_mhz

    board = SimulatedBoard.from_netlist(build, folder, find_board("icebreaker"), tmp_path)
    x = rng.integers(0, 2**16, 201, np.uint16)
    with board.plugged_in() as line, clhls.connect(folder, line.port) as device:
        device._engine.allocate(65_536 - 256)  # so that both SPRAM banks are used
        source, result = device.buffer(x), device.buffer(np.zeros(len(x), np.uint32))
        cycles = device.launch("products", source, result, 40_503, 65_521, len(x)).wait().cycles
        expected = np.convolve(x, [40_503, 65_521])[:-1].astype(np.uint32)
        np.testing.assert_array_equal(result.read(), expected)
    assert 1.5 * len(x) < cycles < 1.5 * len(x) + 100


class FastOscillator(ICEBreakerPlatform):
    resources = (
        Resource("clk12", 0, Pins("35", dir="i"), Clock(96e6)),
        *(each for each in ICEBreakerPlatform.resources if each.name != "clk12"),
    )


@pytest.mark.slow
def test_a_fast_oscillator_is_divided_for_the_link(tmp_path):
    board = replace(find_board("icebreaker"), platform=FastOscillator)
    program = clhls.compile_source(EMPTY, target="icebreaker")
    assert build_board(program, program.manifest, board, tmp_path).link_clock_mhz == 24


class EmptyDesign(Elaboratable):
    endpoints = ()

    def elaborate(self, platform):
        return Module()


class Tools:
    """Stands in for Yosys, nextpnr and the packer, with the speed that each run is to reach."""

    def __init__(self, monkeypatch, folder):
        self.folder, self.runs, self.speeds = folder, [], iter(())
        monkeypatch.setattr(closure, "map_to_cells", lambda *arguments: Resources())
        monkeypatch.setattr(closure, "place_and_route", self._place)
        monkeypatch.setattr(building, "BoardDesign", self._design)
        monkeypatch.setattr(closure, "retune", self._retune)
        monkeypatch.setattr(Tool, "run", self._pack)
        self.program = clhls.compile_source(EMPTY, target="icebreaker")
        monkeypatch.setattr(self.program, "probed", lambda: SimpleNamespace(table=ProbeTable()))
        monkeypatch.setattr(self.program, "save", lambda folder, bound_for: None)

    def build(self, *speeds, board="icebreaker", raise_clock=False, **changes):
        self.runs, self.speeds = [], iter(speeds)
        manifest = replace(self.program.manifest, **changes)
        return build_board(
            self.program, manifest, find_board(board), self.folder, raise_clock=raise_clock
        )

    def contents(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def _design(self, board, fitting, *rest):
        design = EmptyDesign()
        design.link_mhz = fitting.link_mhz
        return design

    def _retune(self, target, routed, pll, progress):
        routed.write_text(f"{routed.read_text()} set to {pll.output_mhz}")

    def _place(self, target, work, cells, seed, pins, progress):
        self.runs.append((target.clock_mhz, seed))
        if isinstance(speed := next(self.speeds), BaseException):
            raise speed
        (routed := work / f"routed{seed}").write_text(f"{target.clock_mhz} {seed}")
        speed, share = speed if isinstance(speed, tuple) else (speed, 100)
        reached = {"clk": speed, "link_clk": share}
        return Placement(Resources(), reached, (), {"link_clk": 1}, routed)

    def _pack(self, arguments, log, *rest):
        shutil.copy(log.parent / arguments[-2], log.parent / arguments[-1])


@pytest.fixture
def tools(monkeypatch, tmp_path):
    return Tools(monkeypatch, tmp_path)


def test_other_seeds_come_before_a_slower_clock(tools):
    build = tools.build(23, Stalled(), 25)
    assert (build.clock_mhz, build.seed, build.fmax_mhz) == (24, 3, 25)
    assert tools.contents()["kernel.bin"] == b"24.0 3"


@pytest.mark.parametrize(
    ("speeds", "mhz", "routed"), [((33,), 32.25, b"24.0 1"), ((22, 23.5, 23), 22.875, b"24.0 2")]
)
def test_the_routed_design_gets_the_rate_that_timing_allows(tools, speeds, mhz, routed):
    build = tools.build(*speeds, raise_clock=True)
    assert (build.requested_clock_mhz, build.clock_mhz, build.baud) == (24, mhz, 3_000_000)
    assert tools.contents()["kernel.bin"] == routed + f" set to {mhz}".encode()


def test_a_design_with_endpoints_is_built_anew_for_a_slower_clock_and_never_a_faster(tools):
    build = tools.build(22, 23.5, 23, 22, 40, raise_clock=True, streams=PINNED)
    assert tools.runs == [(24, 1), (24, 2), (24, 3), (22.5, 1), (22.5, 2)]
    assert (build.clock_mhz, tools.contents()["kernel.bin"]) == (22.5, b"22.5 2")


def test_a_memory_that_misses_its_clock_is_slowed_and_the_kernels_are_not(tools):
    build = tools.build((120, 0.8), 101, board="ulx3s-25f", clock_mhz=100)
    assert (build.clock_mhz, build.link_clock_mhz) == (100, 77.6)


def test_paths_that_are_not_timed_keep_the_clock_down():
    assert FLOWS["gowin"].trusted_mhz(100, Resources(brams=1)) == pytest.approx(60, abs=0.1)
    assert FLOWS["ice40"].trusted_mhz(45, Resources(dsps=1)) == 40
    assert FLOWS["ecp5"].trusted_mhz(150, Resources(dsps=1, brams=1)) == 150


def test_only_the_kernels_pll_is_changed_in_an_ecp5s_configuration(tmp_path):
    def configuration(kernel_pll):
        def group(pll, *lines):
            words = pll_parameters("ecp5", pll).items()
            lines += tuple(f"word: {x} {n - x.endswith('DIV'):07b}" for x, n in words)
            return "\n".join([".tile_group MIB_R50C2:PLL0_LL MIB_R50C3:BANKREF8", *lines, "\n"])

        return group(usual, "enum: CLKOS2_ENABLE ENABLED") + group(
            kernel_pll, "enum: CLKOS2_ENABLE DISABLED"
        )

    usual, faster = (nearest_pll("ecp5", 25, mhz) for mhz in (100, 123))
    (routed := tmp_path / "routed").write_text(configuration(usual))
    assert (
        "CLKOP_DIV 0010111\nword: CLKOP_CPHASE 0010111" in routed.read_text()
    )  # as nextpnr has it
    retune(find_board("ulx3s-25f").target, routed, faster, print)
    assert routed.read_text() == configuration(faster) != configuration(usual)


@pytest.mark.parametrize(
    ("outcome", "error", "message"),
    [
        (12, clhls.ToolchainError, "reached 12 MHz of 24; the PLL .* no clock as slow as"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failed_build_leaves_the_last_good_one(tools, outcome, error, message):
    (tools.folder / "notes.txt").write_text("mine")
    good = tools.build(30)
    before = tools.contents()
    with pytest.raises(error, match=message):
        tools.build(outcome)
    assert tools.contents() == before and read_build(tools.folder) == good
    assert tools.build(23, 31).seed == 2
    assert sorted(os.listdir(tools.folder)) == [
        "build.json",
        "kernel.bin",
        "logs",
        "notes.txt",
        "probes.json",
    ]


def test_a_build_removes_its_old_logs_and_none_of_the_users_files(tools):
    (logs := tools.folder / "logs").mkdir()
    (logs / "mine.log").touch()
    tools.build(30)
    (logs / "nextpnr-seed3.log").touch()
    tools.build(30)
    assert sorted(os.listdir(logs)) == ["mine.log", "top.pcf"]
    (tools.folder / "unfinished").mkdir()
    (draft := tools.folder / "unfinished/draft.cl").touch()
    with pytest.raises(clhls.ToolchainError, match="holds other files"):
        tools.build(30)
    assert draft.exists()


def test_a_record_may_gain_keys_but_not_lose_them(tools):
    build, path = tools.build(30), tools.folder / "build.json"
    path.write_text(path.read_text().replace("{", '{"later": 1,', 1))
    assert read_build(tools.folder) == build
    path.write_text(path.read_text().replace("sha256", "md5"))
    with pytest.raises(clhls.ToolchainError, match="it has no 'sha256'"):
        read_build(tools.folder)


def test_a_bus_that_the_board_lacks(tools):
    with pytest.raises(clhls.ToolchainError, match="32 bits wide, not 64"):
        tools.build(bus_width=64)


def test_what_cannot_fit_is_refused_with_its_lines(tmp_path, capsys):
    source = tmp_path / "big.cl"
    source.write_text(
        "__kernel void big(__global int *x, long a, long b) {\n"
        "  for (int i = 0; i < 99; i++)\n"
        "    x[i] = (a + i) * (b ^ i) >> 32;\n"
        "}\n"
    )
    assert (
        main(["build", str(source), "-O1", "--target", "icebreaker", "-o", str(tmp_path / "o")])
        == 1
    )
    message = capsys.readouterr().err
    assert "big.cl:3:20: error" in message and "about 10 DSPs, and icebreaker has 8" in message
    assert not (tmp_path / "o").exists()


@pytest.fixture
def programmer(tools, tmp_path_factory, monkeypatch):
    """A folder that is the whole PATH, and a finished build."""
    tools.build(30)
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder))

    def install(name, status=0):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" > "{folder}/called"\nexit {status}\n')
        (folder / name).chmod(0o755)
        return folder / "called"

    return install


def rename_target(folder, name):
    record = json.loads((folder / "build.json").read_text())
    (folder / "build.json").write_text(json.dumps(record | {"target": name}))


@pytest.mark.parametrize(
    ("board", "options", "tool", "words"),
    [
        ("icebreaker", ["--persist"], "iceprog", ""),
        ("hx8k-breakout", [], "iceprog", "-S "),
        ("ulx3s-25f", [], "openFPGALoader", "--board ulx3s "),
        ("colorlight-5a-75b", [], "openFPGALoader", "--board colorlight --cable ft232 "),
        ("ecpix5-85f", [], "openFPGALoader", "--board ecpix5 "),
        ("tang-nano-9k", ["--persist"], "openFPGALoader", "--board tangnano9k --write-flash "),
    ],
)
def test_flash_calls_the_boards_programmer(programmer, tmp_path, board, options, tool, words):
    rename_target(tmp_path, board)
    called = programmer(tool)
    assert main(["flash", str(tmp_path), *options]) == 0
    assert called.read_text() == f"{words}{tmp_path / 'kernel.bin'}\n"


def test_what_stops_a_flash(programmer, tmp_path, capsys):
    def complaint(*options):
        assert main(["flash", str(tmp_path), *options]) == 1
        return capsys.readouterr().err

    assert "give --persist" in complaint()
    assert "install the package 'fpga-icestorm'" in complaint("--persist")
    programmer("iceprog", status=2)
    assert "iceprog failed with status 2" in complaint("--persist")
    assert "built for 'icebreaker', not 'icepi-zero'" in complaint("--target", "icepi-zero")
    rename_target(tmp_path, "mine.py")
    assert "give its board file with --target" in complaint()
    (tmp_path / "kernel.bin").write_text("cut sho")
    assert "has changed since it was built" in complaint()
    (tmp_path / "build.json").unlink()
    assert "holds no build" in complaint()
