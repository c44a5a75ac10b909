"""A DRAM's size and timings. It needs no Amaranth, so the cost model can read it too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

BANK_BITS = 2
CAS_LATENCY = 3
BURST_LENGTH = 2
"""Transfers of 16 bits that make a word, and so the cycles that a word takes."""


@dataclass(frozen=True)
class SdramCycles:
    """The least distances between commands, as a controller keeps them at one clock."""

    rp: int
    """From a precharge to the next command."""
    rcd: int
    """From an activation to the next command."""
    rfc: int
    """From a refresh to the next command."""
    ras: int
    """From an activation to a precharge."""
    recovery: int
    """From a write to a precharge."""
    turnaround: int
    """From a read to a write."""
    refresh_interval: int
    power_up: int
    beat: int = BURST_LENGTH
    """From a read or a write to the next of its kind."""
    write_to_read: int = BURST_LENGTH
    bank_switch: int = 0
    """From an access to any command for another bank, if each bank has timers of its own."""
    lead: int = 2
    """From a command at the controller's port to the first on the pins, if nothing delays it."""
    answer: int = 8
    """From a read or a write to its response."""
    merge: int = 0
    """What a write of part of a word loses, where that word must be read first."""


@dataclass(frozen=True, kw_only=True)
class SdramChip:
    """The default timings are those of the slowest grade of PC133 parts, so any such chip works."""

    row_bits: int
    column_bits: int
    max_clock_mhz: float = 133
    least_clock_mhz: float = 10
    power_up_ns: float = 200_000
    refresh_all_rows_ns: float = 64_000_000
    rp_ns: float = 20
    rcd_ns: float = 20
    rrd_ns: float = 15
    ras_ns: float = 45
    rc_ns: float = 67.5
    rfc_ns: float = 67.5
    wr_ns: float = 15
    bank_bits: int = BANK_BITS
    data_pins: int = 16
    word_bits: int = 32
    """Of the controller's port."""
    resource: str = "sdram"
    mask_pins: str = "dqm"
    """The subsignal that lets a write leave some bytes alone; empty if the board wires none."""
    in_flight: int = 16
    """The accesses that the kernels may have under way: enough to keep the controller busy."""

    def __post_init__(self) -> None:
        if not (11 <= self.row_bits <= 13 and 8 <= self.column_bits <= 10):
            raise ValueError(
                "an SDRAM has 11 to 13 row bits and 8 to 10 column bits, "
                f"not {self.row_bits} and {self.column_bits}"
            )
        shape = self.bank_bits, self.data_pins, self.word_bits, self.mask_pins
        if shape != (BANK_BITS, 16, 32, "dqm"):
            raise ValueError("an SdramChip has 4 banks, 16 data pins and dqm; others need LiteDram")

    @property
    def row_bytes(self) -> int:
        return self.data_pins // 8 << self.column_bits

    @property
    def row_word_bits(self) -> int:
        """Of the address of a word in its row."""
        return (8 * self.row_bytes // self.word_bits).bit_length() - 1

    @property
    def word_address_bits(self) -> int:
        return self.row_word_bits + self.bank_bits + self.row_bits

    @property
    def address_bits(self) -> int:
        return self.size_bytes.bit_length() - 1

    @property
    def size_bytes(self) -> int:
        return self.row_bytes << self.row_bits + self.bank_bits

    def cycles(self, clock_mhz: float) -> SdramCycles:
        def at_least(time_ns: float) -> int:
            return ceil(round(time_ns * clock_mhz / 1000, 6))

        # A refresh may start a few cycles late, so they are asked for a little too often.
        interval_ns = 0.99 * self.refresh_all_rows_ns / (1 << self.row_bits)
        return SdramCycles(
            rp=at_least(self.rp_ns),
            rcd=at_least(max(self.rcd_ns, self.rrd_ns)),
            rfc=at_least(self.rfc_ns),
            ras=max(at_least(self.ras_ns), at_least(self.rc_ns) - at_least(self.rp_ns)),
            recovery=BURST_LENGTH - 1 + max(at_least(self.wr_ns), 2),
            turnaround=CAS_LATENCY + BURST_LENGTH + 1,
            refresh_interval=int(interval_ns * clock_mhz / 1000),
            power_up=at_least(self.power_up_ns),
        )


@dataclass(frozen=True, kw_only=True)
class LiteDram(SdramChip):
    """A DRAM behind LiteDRAM's controller, which takes its timings from its own `module`.

    Those that are given here serve the cost model and the simulators.
    """

    module: str
    """A class in `litedram.modules`."""
    is_ddr3: bool
    clock_mhz: float
    """Of the controller. A DDR3 chip runs at twice that."""
    least_clock_mhz: float = 40
    """The packet link shares the clock, and must keep up with a gigabit."""
    in_flight: int = 32

    def __post_init__(self) -> None:
        if self.word_bits != self.data_pins * (8 if self.is_ddr3 else 1):
            raise ValueError(f"{self.data_pins} data pins make no word of {self.word_bits} bits")

    def cycles(self, clock_mhz: float) -> SdramCycles:
        """LiteDRAM's state machines add cycles of their own, which were measured at its port."""
        least = super().cycles(clock_mhz)
        beat, turnaround, write_to_read, answer = (2, 17, 12, 16) if self.is_ddr3 else (1, 6, 6, 6)
        return replace(
            least,
            rcd=least.rcd + 1,
            recovery=least.recovery + 3 * self.is_ddr3,
            turnaround=turnaround,
            beat=beat,
            write_to_read=write_to_read,
            bank_switch=4 + self.is_ddr3,
            lead=3,
            answer=answer,
            merge=0 if self.mask_pins else answer + 4,
        )
