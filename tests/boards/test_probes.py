"""printf, channel waits, bounds checks and counters, read through a simulated board's UART."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.boards import find_board
from clhls.probes import FILE_NAME, ProbeTable
from tests.boards.simulated import SimulatedBoard, needs_verilator

SOURCE = Path(__file__).with_name("probed.cl")
BOARD, KERNEL_MHZ = "ulx3s-25f", 62.5


@pytest.fixture(scope="module")
def program():
    return clhls.compile(SOURCE, "--monitors", BOARD, clock_mhz=KERNEL_MHZ)


@pytest.fixture(scope="module")
def board(program, tmp_path_factory):
    return SimulatedBoard.from_design(program, find_board(BOARD), tmp_path_factory.mktemp("probed"))


@pytest.fixture
def port(board):
    with board.plugged_in() as line:
        yield line.port


def on_a_board(test):
    return pytest.mark.slow(needs_verilator(test))


@on_a_board
def test_more_is_printed_than_the_ring_holds_and_none_is_lost(program, port, capsys, tmp_path):
    program.run("tell", 70, np.float32(1.5), backend="emulator")
    expected = capsys.readouterr().out
    (tmp_path / "manifest.json").write_text(program.manifest.to_json())
    with pytest.raises(clhls.ToolchainError, match=f"cannot read .*{FILE_NAME}"):
        clhls.connect(tmp_path, port)
    table = program._contents.probes[0]
    (tmp_path / FILE_NAME).write_bytes(replace(table, prints=table.prints[::-1]).to_json())
    with pytest.raises(clhls.ToolchainError, match="another release of clhls built the design"):
        clhls.connect(tmp_path, port)
    (tmp_path / FILE_NAME).write_bytes(table.to_json())
    with clhls.connect(tmp_path, port) as device:
        device.launch("tell", 70, np.float32(1.5)).wait()
    assert capsys.readouterr().out == expected and expected.count("\n") == 70


@on_a_board
def test_a_hung_launch_names_its_kernel_and_its_channel(program, port):
    with program.open("board", port=port) as device:
        with pytest.raises(clhls.Deadlock, match=r"cl:16: kernel 'give' waits to write 'numbers'"):
            device.launch("give", 99).wait()
        out = device.buffer(np.zeros(9, np.int32))
        device.launch("give", 3)
        with pytest.raises(
            clhls.Deadlock, match=r"move\n.*:21: kernel 'take' waits to read [^\n]*$"
        ):
            device.launch("take", out, 9).wait()
        device.launch("take", out, 9), device.launch("give", 9)
        np.testing.assert_array_equal(out.read(), np.arange(9))


@on_a_board
def test_an_access_out_of_bounds_gets_the_simulators_message(program, port):
    messages = []
    for settings in ({"backend": "amaranth"}, {"backend": "board", "port": port}):
        with program.open(**settings) as device, pytest.raises(clhls.KernelFault) as fault:
            device.launch("give", 12)
            device.launch("take", device.buffer(np.zeros(9, np.int32)), 12).wait()
        messages.append(str(fault.value))
    assert messages[0] == messages[1] and "at index 9; it has 9 elements" in messages[0]


@on_a_board
def test_a_profile_is_like_the_simulators_though_the_clocks_differ(program, port):
    found = []
    for settings in ({"backend": "native"}, {"backend": "board", "port": port}):
        with program.open(**settings, profile=True) as device:
            out = device.empty(4000, np.int32)
            found.append(device.launch("fill", out, 4000).wait())
    simulated, at_pins = (each.profile for each in found)
    assert found[1].cycles == pytest.approx(found[0].cycles, rel=0.01)
    assert 1.25 * 4000 < found[1].cycles < 1.4 * 4000  # a word takes two cycles at 100 MHz
    assert at_pins["bus"]["write"]["beats"] == simulated["bus"]["write"]["beats"] == 4000
    assert at_pins["bottleneck"]["kind"] == simulated["bottleneck"]["kind"] == "bandwidth"
    for what in ("row_misses", "refreshes"):
        assert at_pins["memory"][what]["count"] > 8


def test_only_what_is_asked_for_is_built_in():
    table, _ = (plain := clhls.compile(SOURCE, target=BOARD))._contents.probes
    assert (len(table.prints), len(table.waits), table.checks, table.counters) == (3, 2, (), 0)
    with pytest.raises(clhls.LaunchError, match="a board that was built with --monitors"):
        plain.open("board", port="none", profile=True)


@pytest.mark.parametrize(("text", "message"), [('{"format": 2}', "has format 2"), ("[", "damaged")])
def test_a_table_that_cannot_be_read(text, message):
    with pytest.raises(clhls.ToolchainError, match=message):
        ProbeTable.from_json(text)
