"""The boards on Ethernet: the real back end, over loopback, against their RGMII and DRAM pins."""

import struct
import time
import zlib
from ipaddress import IPv4Address

import numpy as np
import pytest

import clhls
from clhls.boards import find_board
from clhls.runtime import packet_link
from tests.boards.networked import ARP, NETWORK, NetworkedBoard, arp, udp, unchanged, unreliable
from tests.boards.simulated import needs_verilator
from tests.sim.test_board_memory import PATTERNS, cycles_of_each

pytestmark = [pytest.mark.slow, needs_verilator]

SOURCE = (
    PATTERNS.read_text()
    + r"""
kernel void say(int n) { printf("%d\n", n); }
kernel void ends(global uchar *p, int n) { for (int i = 0; i < n; i++) p[4 * i + 3] = 0; }
"""
)
BOARDS = ["colorlight-5a-75b", "ecpix5-45f"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = {}

    def build(name):
        if name not in made:
            program, folder = (
                clhls.compile_source(SOURCE, target=name),
                tmp_path_factory.mktemp(name),
            )
            made[name] = program, NetworkedBoard.from_design(program, find_board(name), folder)
        return made[name]

    return build


@pytest.fixture
def colorlight(built):
    program, board = built(BOARDS[0])
    with board.plugged_in() as cable, program.open("board", port=cable.port) as device:
        yield device, cable


@pytest.mark.parametrize("name", BOARDS)
def test_kernels_run_in_about_the_simulators_cycles(built, name, rng, monkeypatch, capsys):
    program, board = built(name)
    a, b = rng.integers(-(2**30), 2**30, (2, 1001), np.int32)
    with board.plugged_in() as cable, program.open("board", port=cable.port) as device:
        buffers = [device.buffer(x) for x in (a, b, np.full(1001, 7, np.int32))]
        device.launch("add", *buffers, 999)
        np.testing.assert_array_equal(buffers[2].read(), [*(a + b)[:999], 7, 7])
        device.launch("ends", buffers[0].view(0, 4004), 1001)
        np.testing.assert_array_equal(buffers[0].read(), a & 0x00FF_FFFF)
        device.launch("say", -5).wait()
        assert capsys.readouterr().out == "-5\n"
    with board.plugged_in() as cable, program.open("board", port=cable.port) as device:
        at_pins = cycles_of_each(device, monkeypatch)
    with program.open("native") as device:
        simulated = cycles_of_each(device, monkeypatch)
    print(name, {each: (simulated[each], at_pins[each]) for each in at_pins})
    # Where the refreshes fall is chance, and one of DDR3's is a tenth of the shortest launch.
    assert simulated == pytest.approx(at_pins, rel=0.2)


def test_a_round_trip_of_half_a_millisecond_leaves_over_30_mb_a_second(built, rng):
    _, board = built(BOARDS[0])
    data, rates = rng.integers(0, 256, 200_000, np.uint8), []
    with (
        board.plugged_in(round_trip_us=500) as cable,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(packet_link, "PATIENCE_SECONDS", (120,))
        link = packet_link.PacketLink(cable.port)
        for move in (
            lambda: link.write_memory(4, data.tobytes()),
            lambda: link.read_memory(4, len(data)),
        ):
            link.read_register(0)
            began, found = cable.heard[-1][0], move()
            rates.append(len(data) / (cable.heard[-1][0] - began) / 1e6)
        link.close()
    print(rates)
    assert found == data.tobytes() and min(rates) > 30


def test_lost_repeated_and_reordered_packets_change_nothing(colorlight, rng, monkeypatch):
    device, cable = colorlight
    monkeypatch.setattr(packet_link, "PATIENCE_SECONDS", (0.1,) * 12 + (1, 2, 4, 8))
    cable.to_board, cable.to_host = unreliable(1), unreliable(2)
    counts = rng.integers(0, 1000, 4096, np.int32)
    buffer = device.buffer(counts)
    for _ in range(5):
        device.launch("update", buffer, buffer, buffer, 4).wait()
    counts[:4] += 5 * np.arange(4, dtype=np.int32)
    np.testing.assert_array_equal(buffer.read(), counts)
    assert len(cable.to_board.seen) == len(cable.to_host.seen) == 5


def test_a_replay_of_a_whole_session_launches_and_writes_nothing(colorlight):
    device, cable = colorlight
    recorded = []
    cable.to_board = lambda packet: recorded.append(packet) or [packet]
    buffer = device.buffer(np.zeros(4, np.int32))
    device.launch("update", buffer, buffer, buffer, 4).wait()
    cable.to_board = lambda packet: [*recorded[:20], packet]
    for _ in range(2):
        np.testing.assert_array_equal(buffer.read(), np.arange(4))


def test_the_board_answers_only_its_host_and_only_sound_requests(colorlight):
    device, cable = colorlight
    recorded, stranger = [], IPv4Address("192.0.2.9")
    buffer = device.buffer(np.arange(4, dtype=np.int32))
    cable.to_board = lambda packet: recorded.append(packet) or [packet]
    buffer.read()
    cable.to_board, request = unchanged, recorded[0]
    time.sleep(0.1)
    before = len(cable.heard)

    def sealed(body):
        return body + struct.pack("<I", zlib.crc32(body))

    other_format = sealed(request[:1] + b"\x18" + request[2:-4])
    for packet in (b"", request[:-1], sealed(request[:12]), other_format, request + bytes(1400)):
        cable.send(udp(packet, 9))
    cable.send(udp(request, 9, sender=stranger))
    cable.send(udp(request, 9, receiver=stranger))
    cable.send(arp(1, sender=stranger))
    cable.send(arp(1))
    np.testing.assert_array_equal(buffer.read(), np.arange(4))
    answer, *replies = (frame for _, frame in cable.heard[before:])
    assert answer[12:14] == ARP and answer[38:42] == NETWORK.host.packed
    assert replies and all(frame[36:38] != b"\0\x09" for frame in replies)


def test_another_program_and_a_dead_cable_are_noticed(built, colorlight, monkeypatch):
    device, cable = colorlight
    buffer = device.buffer(np.zeros(4, np.int32))
    built(BOARDS[0])[0].open("board", port=cable.port).close()
    with pytest.raises(clhls.ToolchainError, match="was opened by another program"):
        buffer.read()
    monkeypatch.setattr(packet_link, "PATIENCE_SECONDS", (0.01, 0.01))
    cable.to_host = lambda packet: []
    with pytest.raises(clhls.ToolchainError, match="no valid answer in 2 attempts"):
        buffer.read()
    with pytest.raises(clhls.ToolchainError, match=f"no clhls design answers at {cable.port}"):
        packet_link.PacketLink(cable.port)


def test_a_byte_lane_that_never_reads_well_is_named(built):
    program, board = built(BOARDS[1])
    with (
        board.plugged_in("+dead_lane") as cable,
        pytest.raises(clhls.ToolchainError, match=r"levelling failed on byte lane 1, .* 0{8} 0{8}"),
    ):
        program.open("board", port=cable.port)
