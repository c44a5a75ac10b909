"""The host's choice of a DDR3 PHY's read settings."""

import pytest

from clhls import ToolchainError
from clhls.rtl_templates.board.dram_control import Register, Strobe
from clhls.runtime.levelling import ready_dram


class Phy:
    """Each lane reads well only with the pairs of a bitslip and a delay in its window."""

    def __init__(self, *windows, started=True):
        self.windows, self.started, self.levelled = windows, started, 0
        self.settings, self.lanes, self.data = [(0, 0), (0, 0)], 0, b""

    def read_word(self, space, address):
        return self.started | self.levelled << 1 | 0b1100

    def write_memory(self, address, data):
        self.data = data

    def read_memory(self, address, size):
        wrong = [x not in window for x, window in zip(self.settings, self.windows, strict=True)]
        return bytes(byte ^ wrong[k % 2] for k, byte in enumerate(self.data))

    def set_words(self, sets):
        for _, register, value in sets:
            self.levelled |= register == Register.LEVELLED
            self.lanes = value if register == Register.LANES else self.lanes
            for lane in (k for k in (0, 1) if register == Register.STROBES and self.lanes >> k & 1):
                slip, delay = (0, 0) if value & Strobe.RESET_DELAY else self.settings[lane]
                slip, delay = (
                    slip + (value == Strobe.NEXT_BITSLIP),
                    delay + (value == Strobe.NEXT_DELAY),
                )
                self.settings[lane] = slip, delay


def test_each_lane_gets_the_middle_of_its_widest_window_once():
    phy = Phy(
        {(0, 6), (0, 7), (1, 0), (1, 1), (2, 2), (2, 3), (2, 4)}, {(0, 0), (3, 5), (3, 6), (3, 7)}
    )
    ready_dram(phy)
    assert phy.settings == [(2, 3), (3, 6)] and phy.levelled
    phy.data = b"a buffer"
    ready_dram(phy)
    assert phy.data == b"a buffer"


def test_what_fails_is_named():
    with pytest.raises(ToolchainError, match="byte lane 0, whose delays passed as 00000000 0"):
        ready_dram(phy := Phy(set(), {(1, 1)}))
    assert not phy.levelled
    with pytest.raises(ToolchainError, match="does not finish its start-up"):
        ready_dram(Phy(started=False))
