"""A whole board design under Verilator, with its RGMII pins behind a UDP socket on loopback."""

import random
import select
import socket
import struct
import subprocess
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import migen
from litedram.phy import ECP5DDRPHY

from clhls.boards.litex import dram
from clhls.boards.network import Network
from clhls.rtl_templates.board.packet_format import UDP_PORT
from clhls.runtime import packet_link
from tests.boards.simulated import memory_pins, verilate, write_design

NETWORK = Network.parse("192.0.2.50", "192.0.2.1")
"""These are only ever written in the simulated frames."""
HOST_MAC, BOARD_MAC = bytes([2, 0, 0, 0, 0, 1]), NETWORK.mac.to_bytes(6)
PREAMBLE = b"\x55" * 7 + b"\xd5"
ARP, IP = b"\x08\x06", b"\x08\x00"
ARP_HEAD = b"\x00\x01\x08\x00\x06\x04"
RGMII_PINS = {"rx_clk": "rx_clk", "rx_data": "rx_data", "tx_data": "tx_data"}


class ModelPhy(migen.Module):
    """`ddr3.v` in the place of the PHY, of whose cells there are no models."""

    def __init__(self, pads, clock_hz):
        real = ECP5DDRPHY(pads, clock_hz)
        vars(self).update(
            {x: getattr(real, x) for x in vars(real) if x.startswith(("_rdly", "_burst"))}
        )
        self.settings, self.dfi, self._dly_sel = real.settings, real.dfi, real._dly_sel
        self.init, phases = SimpleNamespace(stop=0, reset=0), real.dfi.phases
        inputs = ["cs_n", "ras_n", "cas_n", "we_n", "bank", "address", "wrdata", "wrdata_mask"]
        self.specials += migen.Instance(
            "ddr3",
            p_READ_LATENCY=real.settings.read_latency,
            p_WRITE_LATENCY=real.settings.write_latency,
            i_clk=migen.ClockSignal(),
            i_reset_n=phases[0].reset_n,
            i_cke=phases[0].cke,
            **{f"i_{name}": migen.Cat(getattr(x, name) for x in phases) for name in inputs},
            o_rddata=migen.Cat(x.rddata for x in phases),
            o_rddata_valid=phases[0].rddata_valid,
            i_lanes=real._dly_sel.storage,
            i_reset_delay=real._rdly_dq_rst.re,
            i_next_delay=real._rdly_dq_inc.re,
            i_reset_bitslip=real._rdly_dq_bitslip_rst.re,
            i_next_bitslip=real._rdly_dq_bitslip.re,
            i_clear=real._burstdet_clr.re,
            o_burst_seen=real._burstdet_seen.status,
        )


def arp(operation, sender=NETWORK.host):
    body = ARP_HEAD + bytes([0, operation]) + HOST_MAC + sender.packed
    return BOARD_MAC + HOST_MAC + ARP + body + BOARD_MAC + NETWORK.address.packed


def udp(payload, port, sender=NETWORK.host, receiver=NETWORK.address):
    head = struct.pack("!BBHIBB", 0x45, 0, 28 + len(payload), 0, 64, 17)
    addresses = sender.packed + receiver.packed
    checksum = 0xFFFF - int.from_bytes(head + addresses) % 0xFFFF
    datagram = struct.pack("!HHHH", port, UDP_PORT, 8 + len(payload), 0) + payload
    return BOARD_MAC + HOST_MAC + IP + head + checksum.to_bytes(2) + addresses + datagram


def unchanged(packet):
    return [packet]


def unreliable(seed):
    """Loses, repeats, damages and holds back datagrams, each one time in ten."""
    dice, held = random.Random(seed), []

    def fault(packet):
        place = dice.randrange(len(packet))
        damaged = packet[:place] + bytes([packet[place] ^ 4]) + packet[place + 1 :]
        roll = min(dice.randrange(10), 4)
        fault.seen.add(roll)
        late = [held.pop(dice.randrange(len(held)))] if held and dice.random() < 0.2 else []
        held.extend([packet] * (roll in (1, 3)))
        return [[], [packet, packet], [damaged], [], [packet]][roll] + late

    fault.seen = set()
    return fault


@dataclass
class Cable:
    """The host's end. Each fault is a function from a datagram to those that arrive instead."""

    port: str
    process: subprocess.Popen
    to_board: object = unchanged
    to_host: object = unchanged
    heard: list = field(default_factory=list)
    """Each frame from the board, with its time in seconds."""

    def send(self, frame):
        frame = frame.ljust(60, b"\0")
        frame = PREAMBLE + frame + struct.pack("<I", zlib.crc32(frame))
        self.process.stdin.write(struct.pack("<qH", 0, len(frame)) + frame)


@dataclass
class NetworkedBoard:
    executable: Path
    clock_mhz: float
    link_mhz: float

    @classmethod
    def from_design(cls, program, board, folder, clock_mhz=None):
        with mock.patch.object(dram, "ECP5DDRPHY", ModelPhy):
            clocks = write_design(program, board, folder, clock_mhz, NETWORK)
        control = "ctrl" if board.memory.is_ddr3 else "ctl"
        pins = RGMII_PINS | {f"{way}_{control}": f"{way}_ctl" for way in ("rx", "tx")}
        pins = {f"eth_rgmii_0__{pin}": net for pin, net in pins.items()}
        ports = "input rx_clk, rx_ctl, input [3:0] rx_data, output tx_ctl, output [3:0] tx_data"
        lines = [] if board.memory.is_ddr3 else memory_pins(board, pins)
        return cls(verilate(board, folder, ports, lines, pins, "ethernet_bridge.cpp"), *clocks)

    @contextmanager
    def plugged_in(self, *flags, round_trip_us=0):
        """Fails if the simulation complains."""
        command = [self.executable, self.clock_mhz, self.link_mhz, round_trip_us, *flags]
        command.append(f"+period_ps={round(1e6 / self.link_mhz)}")
        pipe, stop, problems = subprocess.PIPE, threading.Event(), []
        with (
            socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server,
            mock.patch.object(packet_link, "PATIENCE_SECONDS", (0.5, 2, 8, 30)),
            subprocess.Popen(map(str, command), stdin=pipe, stdout=pipe, bufsize=0) as process,
        ):
            server.bind(("127.0.0.1", 0))
            cable = Cable("{}:{}".format(*server.getsockname()), process)
            relay = threading.Thread(target=_relay, args=(server, cable, stop, problems))
            relay.start()
            try:
                yield cable
            finally:
                stop.set()
                relay.join()
                process.kill()
                assert not problems, problems


def _relay(server, cable, stop, problems):
    pending, output = b"", cable.process.stdout
    while not stop.is_set():
        readable, _, _ = select.select([server, output], [], [], 0.02)
        if server in readable:
            packet, (_, port) = server.recvfrom(2048)
            for each in cable.to_board(packet):
                cable.send(udp(each, port))
        if output in readable:
            pending += (more := output.read(1 << 16))
            if not more:
                problems.append(pending)
                return
        while len(pending) >= 10 and len(pending) >= (end := 10 + _length(pending)):
            if not pending[10:].startswith(PREAMBLE):
                problems.append(pending)
                return
            frame, check = pending[18 : end - 4], pending[end - 4 : end]
            assert len(frame) >= 60 and check == struct.pack("<I", zlib.crc32(frame))
            cable.heard.append((int.from_bytes(pending[:8], "little") / 1e12, frame))
            pending = pending[end:]
            _deliver(server, cable, frame)


def _length(record):
    return int.from_bytes(record[8:10], "little")


def _deliver(server, cable, frame):
    if frame[12:22] == ARP + ARP_HEAD + b"\x00\x01":
        assert frame[38:42] == NETWORK.host.packed
        cable.send(arp(2))
    elif frame[12:14] == IP:
        assert frame[:12] == HOST_MAC + BOARD_MAC and int.from_bytes(frame[14:34]) % 0xFFFF == 0
        assert frame[26:34] == NETWORK.address.packed + NETWORK.host.packed
        source, port, length = struct.unpack_from("!HHH", frame, 34)
        assert source == UDP_PORT and length == int.from_bytes(frame[16:18]) - 20
        for each in cable.to_host(frame[42 : 34 + length]):
            server.sendto(each, ("127.0.0.1", port))
