"""An SDRAM chip's size and timings. It needs no Amaranth, so the cost model can read it too."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

BANK_BITS = 2
CAS_LATENCY = 3
BURST_LENGTH = 2
"""Transfers of 16 bits that make a word, and so the cycles that a word takes."""


@dataclass(frozen=True)
class SdramCycles:
    """The least distances between commands, as `SdramController` keeps them at one clock."""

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


@dataclass(frozen=True, kw_only=True)
class SdramChip:
    """The default timings are those of the slowest grade of PC133 parts, so any such chip works."""

    row_bits: int
    column_bits: int
    max_clock_mhz: float = 133
    power_up_ns: float = 200_000
    refresh_all_rows_ns: float = 64_000_000
    rp_ns: float = 20
    rcd_ns: float = 20
    rrd_ns: float = 15
    ras_ns: float = 45
    rc_ns: float = 67.5
    rfc_ns: float = 67.5
    wr_ns: float = 15

    def __post_init__(self) -> None:
        if not (11 <= self.row_bits <= 13 and 8 <= self.column_bits <= 10):
            raise ValueError(
                "an SDRAM has 11 to 13 row bits and 8 to 10 column bits, "
                f"not {self.row_bits} and {self.column_bits}"
            )

    @property
    def row_bytes(self) -> int:
        return 2 << self.column_bits

    @property
    def size_bytes(self) -> int:
        return self.row_bytes << self.row_bits + BANK_BITS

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
