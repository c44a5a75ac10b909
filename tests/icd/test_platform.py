"""The driver, through the system's loader and through pyopencl's."""

import os
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

import clhls
from clhls.boards import find_board
from tests.boards.simulated import SLOW_MOTION, SimulatedBoard, needs_verilator

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "host"
SCENES = Path(__file__).with_name("scenes.py")


def under_clhls(*command, options=(), folder=None):
    words = [sys.executable, "-m", "clhls", "exec", *options, "--", *map(str, command)]
    variables = os.environ | {"PYOPENCL_NO_CACHE": "1", "CLHLS_DEADLOCK_SECONDS": "2"}
    return subprocess.run(
        words, cwd=folder, env=variables, capture_output=True, text=True, timeout=600
    )


def scene(name, *options):
    done = under_clhls(sys.executable, SCENES, name, options=options)
    assert done.returncode == 0, done.stderr
    return done


def test_clinfo_runs_clean():
    done = under_clhls("clinfo", options=["--platform-name=Intel", "--device-type=gpu"])
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"Platform Name +Intel\n", done.stdout)
    assert re.search(r"Device Type +GPU\n", done.stdout)
    assert not re.search(r"<.*error|: error", done.stdout)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a host")
    script = 'cc "$1/host.c" $(aocl compile-config) $(aocl link-config) -o host'
    script += ' && aoc -march=emulator -v -c "$1/stages.cl" && aoc stages.aoco'
    done = under_clhls("sh", "-c", script, "sh", EXAMPLE, folder=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("backend", ["emulator", "native"])
def test_a_host_in_c_runs_two_queues_joined_by_a_channel(example, backend):
    done = under_clhls("./host", options=["--backend", backend], folder=example)
    assert done.returncode == 0, done.stderr
    (nanoseconds,) = re.findall(r"add up to 2686700, in (\d+) ns", done.stdout)
    assert backend == "emulator" or 200 < int(nanoseconds) / 10 < 400


@needs_verilator
def test_the_same_host_runs_on_a_simulated_board(example, tmp_path, monkeypatch):
    program = clhls.compile(EXAMPLE / "stages.cl", target="icebreaker")
    (tmp_path / "stages.aocx").write_bytes(program.to_bytes())
    board = SimulatedBoard.from_design(program, find_board("icebreaker"), tmp_path)
    patience = f"from clhls.runtime import serial_link; vars(serial_link).update({SLOW_MOTION})"
    (tmp_path / "sitecustomize.py").write_text(patience)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with board.plugged_in() as line:
        options = ["--backend=board", "--target=icebreaker", f"--port={line.port}"]
        done = under_clhls(example / "host", options=options, folder=tmp_path)
    assert "add up to 2686700" in done.stdout, done.stderr


def test_aoc_finds_a_library_in_a_folder(tmp_path):
    folder = EXAMPLE.with_name("library")
    flags = "-march=emulator", "-bsp-flow=flat", "-L", folder, "-l", "gcd.xml"
    done = under_clhls("aoc", *flags, folder / "divisors.cl", folder=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert clhls.load(tmp_path / "divisors.aocx").manifest.name == "divisors"


def test_a_warning_is_given_once_for_each_place():
    assert scene("races_twice").stderr.count("data race") == 1


def test_aoc_gives_errors_at_their_lines(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {\n  x = 1;\n}\n")
    done = under_clhls("aoc", "k.cl", folder=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("k.cl:2:3: error: ")


@pytest.mark.parametrize("flags", [["-o"], ["-o", "."], ["-o", "/"]])
def test_aoc_needs_a_name_for_its_output(tmp_path, flags):
    (tmp_path / "k.cl").write_text("kernel void k() {}")
    done = under_clhls("aoc", "k.cl", *flags, folder=tmp_path)
    assert (done.returncode, done.stderr) == (1, "error: -o needs the name of a file\n")


@pytest.mark.parametrize(
    "name",
    [
        "arrays_reductions_and_scans",
        "images_and_samplers",
        "images_and_samplers_pass_through_typedefs_and_binaries",
        "a_header_with_an_impossible_name_fails_only_its_build",
        "images_are_filled_copied_and_mapped",
        "arguments_say_what_they_are",
        "sub_buffers_that_overlap_are_one_buffer",
        "maps_copies_fills_and_rectangles",
        "binaries_round_trip_and_units_link",
        "user_events_hold_commands_and_callbacks_follow",
        "a_partner_may_come_from_another_thread",
        "mistakes_get_their_codes",
    ],
)
def test_a_host_in_pyopencl(name):
    assert "Traceback" not in scene(name).stderr


@pytest.mark.parametrize("backend", ["emulator", "amaranth"])
def test_a_kernel_sees_which_buffers_are_null(backend):
    assert not scene("a_buffer_may_be_null", f"--backend={backend}").stderr


def test_overlapping_sub_buffers_in_hardware():
    assert not scene("sub_buffers_that_overlap_are_one_buffer", "--backend=amaranth").stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fault", "out of bounds, at index 4"),
        ("deadlock", "'c'"),
        ("server_dies", "the driver's server has ended"),
    ],
)
def test_a_failure_reaches_the_host_and_the_user(name, message):
    assert message in scene(name).stderr


def test_a_kernels_lines_follow_the_hosts():
    assert scene("prints").stdout == "before\nitem 0\nitem 1\n"


def test_the_server_ends_with_a_host_that_is_killed():
    server = int(under_clhls(sys.executable, SCENES, "host_dies").stdout)
    try:
        watched = os.pidfd_open(server)
    except ProcessLookupError:
        return
    ended = select.select([watched], [], [], 60)[0]
    os.close(watched)
    assert ended


def test_a_mistake_in_the_settings_is_reported_before_the_host_starts():
    done = under_clhls("true", options=["--options=-O9"])
    assert done.returncode == 1 and "unknown option '-O9'" in done.stderr
