"""The real back end, through a pseudo-terminal, against a ULX3S's UART and SDRAM pins."""

from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.boards import find_board
from clhls.runtime import link, serial_link
from tests.boards.simulated import HASTY_SECONDS, SimulatedBoard, needs_verilator, noise

pytestmark = [pytest.mark.slow, needs_verilator]

SOURCE = Path(__file__).with_name("errands.cl")
BOARD = "ulx3s-85f"
CYCLES_PER_WORD = 2


@pytest.fixture(scope="module")
def program():
    return clhls.compile(SOURCE, target=BOARD)


@pytest.fixture(scope="module")
def board(program, tmp_path_factory):
    return SimulatedBoard.from_design(program, find_board(BOARD), tmp_path_factory.mktemp("ulx3s"))


@pytest.fixture
def line(board):
    with board.plugged_in() as line:
        yield line


def integers(rng, count):
    return rng.integers(-(2**30), 2**30, count, np.int32)


def test_a_sum_across_rows_and_pages(program, line, rng):
    a, b, c = integers(rng, 401), integers(rng, 401), np.full(401, 7, np.int32)
    program.run("add", a, b, c, 400, backend="board", port=line.port)
    np.testing.assert_array_equal(c, [*(a + b)[:400], 7])


@pytest.mark.parametrize(
    ("kernel", "streams", "share"), [("sum", 1, 0.8), ("add", 3, 0.7)], ids=["reads", "add"]
)
def test_the_share_of_the_chips_peak(program, line, monkeypatch, kernel, streams, share):
    count = 16384
    with program.open("board", port=line.port) as device:
        # The contents do not matter, and would take minutes to send.
        monkeypatch.setattr(device._engine, "write", lambda buffer, data: None)
        buffers = [device.buffer(np.zeros(count, np.int32)) for _ in range(max(streams, 2))]
        cycles = device.launch(kernel, *buffers, count).wait().cycles
    assert share <= count * streams * CYCLES_PER_WORD / cycles < 1


def test_the_host_reaches_memory_while_a_kernel_fills_the_bus(program, line, monkeypatch, rng):
    count, data = 1 << 18, integers(rng, 100)
    with program.open("board", port=line.port) as device:
        with monkeypatch.context() as patch:
            patch.setattr(device._engine, "write", lambda buffer, data: None)
            buffers = [device.buffer(np.zeros(count, np.int32)) for _ in range(3)]
        device.launch("add", *buffers, count)
        np.testing.assert_array_equal(device.buffer(data).read(), data)


def test_the_chip_model_objects_to_broken_timings(board):
    with board.plugged_in(sdram_period_ps=9_000) as line:
        assert "tRP is broken" in line.complaint or "during power-up" in line.complaint
    with board.plugged_in(sdram_period_ps=30_000) as line:
        pass
    assert "SDRAM" in line.complaint


def test_host_pipes_that_wrap_round_their_rings(program, line, rng):
    x = rng.integers(0, 2**16, 300, np.uint16)
    with program.open("board", port=line.port) as device:
        device.send("questions", x)
        launch = device.launch("answer", len(x))
        answers = device.receive("answers", len(x))
        assert launch.wait().cycles > len(x)
        with pytest.raises(clhls.Deadlock, match="waits for stream 'answers', but no kernel runs"):
            device.receive("answers", 1)
    wide = x.astype(np.uint32)
    np.testing.assert_array_equal(answers.T, [wide, np.arange(len(x)), ~wide, wide << 16])


def test_a_noisy_line_gives_right_data_and_no_second_launch(program, line, rng):
    a, x = integers(rng, 150), np.arange(20, dtype=np.uint16)
    with program.open("board", port=line.port) as device:
        serial_link.PATIENCE_SECONDS = HASTY_SECONDS
        line.to_board, line.to_host = noise(1, 1 / 1000), noise(2, 1 / 500)
        source, total = device.buffer(a), device.buffer(np.zeros(1, np.int32))
        for count in range(146, 151):
            device.launch("sum", source, total, count).wait()
        device.send("questions", x)
        device.launch("answer", len(x))
        np.testing.assert_array_equal(device.receive("answers", len(x))[:, 0], x)
        np.testing.assert_array_equal(source.read(), a)
        assert total.read()[0] == np.cumsum(a)[-5:].sum().astype(np.int32)
    assert line.to_board.faults >= 5 and line.to_host.faults >= 5


def test_a_request_that_arrives_twice_launches_once(program, line):
    a, total = np.ones(10, np.int32), np.zeros(1, np.int32)
    with program.open("board", port=line.port) as device:
        source, result = device.buffer(a), device.buffer(total)
        line.to_board = lambda data: data + data
        device.launch("sum", source, result, 10).wait()
        assert result.read()[0] == 10


def test_a_late_reply_does_not_vouch_for_a_damaged_retry(program, line):
    frames, replies = [], bytearray()

    def damage_the_second(frame):
        frames.append(frame)
        return frame[:-1] + b"\x01" if len(frames) == 2 else frame

    def give_the_first_for_the_second(data):
        begin = len(replies)
        replies.extend(data)
        return bytes(replies[k - 4 if k < 8 else k] for k in range(max(begin, 4), len(replies)))

    with program.open("board", port=line.port) as device:
        serial_link.PATIENCE_SECONDS = (1, 2, 8, 120)
        line.to_board, line.to_host = damage_the_second, give_the_first_for_the_second
        buffer = device.buffer(np.arange(4, dtype=np.int32))
        assert len(frames) >= 3
        np.testing.assert_array_equal(buffer.read(), np.arange(4))


def test_a_line_that_goes_dead(program, line):
    with program.open("board", port=line.port) as device:
        serial_link.PATIENCE_SECONDS = (0.05, 0.2)
        line.to_host = lambda data: bytes(byte ^ 1 for byte in data)
        with pytest.raises(clhls.ToolchainError, match="no valid answer in 2 attempts"):
            device.buffer(np.zeros(4, np.int32))


def test_a_port_where_nothing_answers(program, line):
    serial_link._PROBE_SECONDS = (0.01,)
    line.to_board = lambda data: b""
    with pytest.raises(clhls.ToolchainError, match="no clhls design answers"):
        program.open("board", port=line.port)


def test_another_program_is_refused(line):
    other = clhls.compile_source(SOURCE.read_text().replace("+ b[i]", "- b[i]"), target=BOARD)
    with pytest.raises(clhls.ToolchainError, match=r"holds design \w{8}, but this program is"):
        other.open("board", port=line.port)


def test_a_hung_kernel_is_reset_and_buffers_survive(program, line):
    with program.open("board", port=line.port, max_cycles=100_000) as device:
        source, total = device.buffer(np.ones(9, np.int32)), device.buffer(np.zeros(1, np.int32))
        with pytest.raises(clhls.Timeout, match="'answer' still ran after 100,000 cycles"):
            device.launch("answer", 1).wait()
        device.launch("answer", 0).wait()
        device.launch("sum", source, total, 9).wait()
        assert total.read()[0] == 9


def test_a_board_that_restarts_is_noticed(program, board, line):
    with program.open("board", port=line.port) as device, board.plugged_in() as fresh:
        buffer = device.buffer(np.ones(4, np.int32))
        device._engine._board._port.port = fresh.port
        with pytest.raises(clhls.ToolchainError, match="has restarted"):
            buffer.read()


def test_a_long_transfer_shows_its_progress(program, line, monkeypatch, capsys):
    monkeypatch.setattr(link, "LONG_TRANSFER_SECONDS", 0.001)
    with program.open("board", port=line.port) as device:
        device.buffer(np.zeros(400, np.uint8))
    (shown,) = capsys.readouterr().err.splitlines()
    assert shown.startswith("writing the board's memory") and "400/400 bytes" in shown
