"""What a board file says: a platform of Amaranth's, a clock, a memory and a programmer."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, log2
from typing import Any

from amaranth.build import Subsignal

from clhls.boards.families import describe_part
from clhls.diagnostics import counted
from clhls.rtl_templates.board import link, packet_format
from clhls.rtl_templates.board.chip_ram import ANSWER_CYCLES, BANK_BYTES, BANKED_ANSWER_CYCLES
from clhls.rtl_templates.board.sdram_chip import LiteDram, SdramChip
from clhls.rtl_templates.board.uart import link_rate
from clhls.target import Family, OnChipMemory, Part, Resources, Target

__all__ = [
    "BUS_WIDTH",
    "BlockRam",
    "Board",
    "Ethernet",
    "LiteDram",
    "Programmer",
    "SdramChip",
    "Spram",
    "iceprog",
    "open_fpga_loader",
]
"""What a board file may use."""

BUS_WIDTH = 32
"""Of every memory but a `LiteDram`."""
_GIGABIT = 1_000_000_000


@dataclass(frozen=True)
class BlockRam:
    """Global memory in block RAM, which the kernels then cannot use."""

    size_bytes: int

    def __post_init__(self) -> None:
        if self.size_bytes < 4096 or self.size_bytes.bit_count() != 1:
            raise ValueError(f"size_bytes must be a power of 2 from 4096, not {self.size_bytes}")


@dataclass(frozen=True)
class Spram:
    """Global memory in the four single-port RAMs of an iCE40 UltraPlus."""

    @property
    def size_bytes(self) -> int:
        return 128 * 1024


@dataclass(frozen=True, kw_only=True)
class Ethernet:
    """A gigabit PHY on the resource "eth_rgmii". The FPGA adds the delays that the PHY does not."""

    rx_delay_ns: float = 2
    tx_delay_ns: float = 2
    resets_phy: bool = True


Memory = BlockRam | Spram | SdramChip

_LATENCY_CYCLES = {BlockRam: 6, Spram: 6, SdramChip: 30, LiteDram: 48}
_SHELL_AREA = {
    "ecp5": Resources(luts=510, ffs=300),
    "ice40": Resources(luts=560, ffs=300),
    "gowin": Resources(luts=460, ffs=300),
}
"""The reset, the host link and the way from AXI to the memory, as synthesized with no kernels.

An iCE40's figure allows a logic cell for half of the flip-flops, which share none with a LUT.
"""
_SDRAM_CONTROLLER_AREA = Resources(luts=430, ffs=420)
"""With the queues to and from its clock."""
_LITEX_AREA = {
    False: Resources(luts=5550, ffs=2650, brams=4),
    True: Resources(luts=7900, ffs=4000, brams=4),
}
"""By whether the DRAM is DDR3: what LiteEth, LiteDRAM and the packet link add to the shell."""
_BANK_AREA = Resources(luts=3, ffs=85)
"""The registers round each bank of a large block RAM."""
_MEMORY_NAMES = {BlockRam: "block RAM", Spram: "SPRAM", SdramChip: "SDRAM", LiteDram: "SDRAM"}


@dataclass(frozen=True)
class Programmer:
    """Command lines, to which the bitstream's path is added."""

    to_sram: tuple[str, ...] | None
    """None if the board can only be loaded through its flash."""
    to_flash: tuple[str, ...]
    source: str
    """Where to get the program."""

    def __post_init__(self) -> None:
        for command in (self.to_flash, *([] if self.to_sram is None else [self.to_sram])):
            if not (isinstance(command, tuple | list) and command):
                raise ValueError(
                    f"a command is a tuple of words, such as ('iceprog',), not {command!r}"
                )


def open_fpga_loader(board: str, cable: str | None = None) -> Programmer:
    """`board` is a name that `openFPGALoader --list-boards` shows. Some have no cable built in."""
    command = ("openFPGALoader", "--board", board, *(("--cable", cable) if cable else ()))
    source = "the package 'openfpgaloader' of Debian, Ubuntu or Homebrew"
    return Programmer(command, (*command, "--write-flash"), source)


def iceprog(*, to_sram: bool) -> Programmer:
    source = "the package 'fpga-icestorm' of Debian or Ubuntu, or 'icestorm' of Homebrew"
    return Programmer(("iceprog", "-S") if to_sram else None, ("iceprog",), source)


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    platform: type[Any]
    """It needs a `default_clk`, a "uart" resource and, for an `SdramChip`, an "sdram" one."""
    clock_mhz: float
    """What the kernels are scheduled for, and the clock of an `SdramChip`."""
    memory: Memory
    baud: int = _GIGABIT
    """The fastest rate of the serial bridge. The link takes a lower one if its clock needs it."""
    ethernet: Ethernet | None = None
    """In place of the serial link. It goes with a `LiteDram`."""
    programmer: Programmer
    held_high: tuple[tuple[str, str], ...] = ()
    """Pins to drive high, each as a resource and one of its subsignals."""

    def __post_init__(self) -> None:
        for name, kind, expected in (
            ("platform", type, "a class, with no () after it"),
            ("memory", Memory, "BlockRam(...), Spram() or SdramChip(...)"),
            ("baud", int, "an integer"),
            ("programmer", Programmer, "a Programmer"),
        ):
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}")
        if describe_part(self.part)[0].name not in _SHELL_AREA:
            raise ValueError(f"no open tool makes a bitstream for an {self.part.device}")
        if isinstance(self.memory, LiteDram) != isinstance(self.ethernet, Ethernet):
            raise ValueError("a board has both ethernet=Ethernet(...) and a LiteDram, or neither")
        if not self.ethernet and self.baud == _GIGABIT:
            raise ValueError("a board needs baud=, the fastest rate of its serial bridge")
        self._check_pins()
        if isinstance(self.memory, Spram) and self.part.device != "iCE40UP5K":
            raise ValueError(f"an {self.part.device} has no SPRAM")
        if isinstance(self.memory, SdramChip) and self.target.family.name != "ecp5":
            raise ValueError(f"SDRAM is supported on an ECP5, not on an {self.part.device}")
        if self.target.free.brams < 0:
            raise ValueError(
                f"the memory takes {self.target.reserved.brams} block RAMs, "
                f"but an {self.part.device} has {self.target.capacity.brams}"
            )
        if self.clock_mhz <= 0 or self.baud <= 0:
            raise ValueError(f"the rates must be positive, not {self.clock_mhz} and {self.baud}")
        if not self.ethernet:
            link_rate(self.baud, self.link_mhz)

    def _check_pins(self) -> None:
        """Amaranth would cut or pad a signal to fit its pins, and the memory would lose data."""
        resources = {each.name: each for each in self.platform.resources if each.number == 0}
        pins = {("eth_rgmii", f"{x}_data"): 4 for x in ("rx", "tx")}
        pins = pins if self.ethernet else {("uart", "rx"): 1, ("uart", "tx"): 1}
        pins |= dict.fromkeys(self.held_high, 1)
        if isinstance(chip := self.memory, SdramChip):
            widths = {"ba": chip.bank_bits, "a": chip.row_bits, "dq": chip.data_pins}
            widths |= {chip.mask_pins: chip.data_pins // 8} if chip.mask_pins else {}
            widths |= dict.fromkeys(("clk", "ras", "cas", "we"), 1)
            pins |= {(chip.resource, name): width for name, width in widths.items()}
        needed = {self.platform.default_clk, *(name for name, _ in pins)}
        if missing := sorted(map(str, needed - set(resources))):
            raise ValueError(f"the platform has no resource named {', '.join(missing)}")
        for (resource, name), least in pins.items():
            signals = (each for each in resources[resource].ios if isinstance(each, Subsignal))
            found = sum(len(each.ios[0]) for each in signals if each.name == name)
            if found < least or (name == "dq" and found > least):
                raise ValueError(
                    f"'{name}' of the resource '{resource}' needs {counted(least, 'pin')}, "
                    f"and the platform gives it {found}"
                )

    @property
    def part(self) -> Part:
        platform = self.platform
        if hasattr(platform, "part"):  # Gowin's order code holds the package and the speed
            return Part(platform.family, platform.part)
        return Part(platform.device, platform.package, getattr(platform, "speed", ""))

    @property
    def oscillator_mhz(self) -> float:
        return float(self.platform().default_clk_frequency) / 1e6

    @property
    def link_mhz(self) -> float:
        """The clock of the link and of any DRAM. Only an ECP5 has a second PLL for it.

        Elsewhere it is the oscillator, halved until it is no faster than the kernels.
        """
        if isinstance(self.memory, LiteDram):
            return self.memory.clock_mhz
        is_ecp5 = describe_part(self.part)[0].name == "ecp5"
        if is_ecp5:
            return self.clock_mhz
        halvings = max(ceil(log2(self.oscillator_mhz / self.clock_mhz)), 0)
        return self.oscillator_mhz / (1 << halvings)

    @property
    def memory_description(self) -> str:
        kib = self.memory.size_bytes >> 10
        size = f"{kib >> 10} MB" if kib >> 10 else f"{kib} KB"
        is_ddr3 = isinstance(self.memory, LiteDram) and self.memory.is_ddr3
        return f"{size} {'DDR3' if is_ddr3 else _MEMORY_NAMES[type(self.memory)]}"

    @property
    def target(self) -> Target:
        family, capacity = describe_part(self.part)
        banked = isinstance(self.memory, BlockRam) and self.memory.size_bytes > BANK_BYTES
        on_chip = OnChipMemory(BANKED_ANSWER_CYCLES if banked else ANSWER_CYCLES)
        dram = self.memory if isinstance(self.memory, SdramChip) else None
        return Target(
            name=self.name,
            family=family,
            capacity=capacity,
            clock_mhz=self.clock_mhz,
            bus_width=dram.word_bits if dram else BUS_WIDTH,
            memory_latency_cycles=_LATENCY_CYCLES[type(self.memory)] + 2 * banked,
            address_bits=self.memory.size_bytes.bit_length() - 1,
            part=self.part,
            baud=self.baud,
            memory=dram or on_chip,
            reserved=self._reserved(family),
            memory_clock_mhz=self.link_mhz if dram else None,
            link_format=packet_format.FORMAT if self.ethernet else link.FORMAT,
        )

    def _reserved(self, family: Family) -> Resources:
        if isinstance(self.memory, LiteDram):
            return _SHELL_AREA[family.name] + _LITEX_AREA[self.memory.is_ddr3]
        if isinstance(self.memory, SdramChip):
            return _SHELL_AREA[family.name] + _SDRAM_CONTROLLER_AREA
        if isinstance(self.memory, Spram):
            return _SHELL_AREA[family.name]
        block_bits = min(depth * width for depth, width in family.bram_shapes)
        banks = self.memory.size_bytes // BANK_BYTES
        memory = Resources(brams=8 * self.memory.size_bytes // block_bits)
        return _SHELL_AREA[family.name] + memory + _BANK_AREA * (banks if banks > 1 else 0)
