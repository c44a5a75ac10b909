"""What the compiler knows about a device: its speed, its resources and its memory."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field

from clhls.rtl_templates.board.sdram_chip import SdramChip

MOST_LUTRAM_BITS = 1024
"""A memory up to this size goes in LUT RAM, in a family that has any."""


RESOURCE_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "DSPs", "brams": "block RAMs"}


@dataclass(frozen=True)
class Delays:
    """Delays after place and route, each with its share of routing."""

    register_ps: int
    """Clock to output plus set-up: the part of a cycle that no operator can use."""
    lut_ps: int
    """One level of 4-input LUTs."""
    carry_base_ps: int
    carry_bit_ps: int
    """An add, subtract or ordering of n bits takes carry_base_ps + n * carry_bit_ps."""
    product_ps: int | None
    """One DSP multiplier; None where it must stand alone between registers."""
    bram_read_ps: int
    """How much later a block RAM's data comes than a register's."""
    bram_setup_ps: int
    """How much earlier a RAM needs its address and data than a register does."""


@dataclass(frozen=True)
class Resources:
    luts: int = 0
    ffs: int = 0
    dsps: int = 0
    brams: int = 0

    def __add__(self, other: Resources) -> Resources:
        return Resources(
            self.luts + other.luts,
            self.ffs + other.ffs,
            self.dsps + other.dsps,
            self.brams + other.brams,
        )

    def __sub__(self, other: Resources) -> Resources:
        return self + other * -1

    def __mul__(self, count: int) -> Resources:
        return Resources(self.luts * count, self.ffs * count, self.dsps * count, self.brams * count)

    def fits(self, room: Resources) -> bool:
        return (
            self.luts <= room.luts
            and self.ffs <= room.ffs
            and self.dsps <= room.dsps
            and self.brams <= room.brams
        )

    def scaled(self, share: float) -> Resources:
        """Rounded down."""
        return Resources(*(int(amount * share) for amount in astuple(self)))


@dataclass(frozen=True)
class Family:
    """A kind of FPGA, at one speed grade."""

    name: str
    delays: Delays
    dsp_bits: int
    """The width of a DSP multiplier's operands, signed or unsigned; 0 if there are no DSPs."""
    has_lutram: bool
    bram_shapes: tuple[tuple[int, int], ...]
    """Each (depth, width) that one block RAM can take with a read port and a write port."""
    lut_inputs: int = 4
    dsp_extra_bits: int = 0
    """By how much one of a DSP's operands may be wider than `dsp_bits`."""
    has_true_dual_port: bool = False
    """Whether a block RAM can write through both its ports."""


@dataclass(frozen=True)
class Part:
    """One FPGA, named as Amaranth's platforms name it."""

    device: str
    package: str
    speed: str = ""


@dataclass(frozen=True)
class IdealMemory:
    """Takes an address and a beat in every cycle in each direction, wherever they lie."""


@dataclass(frozen=True)
class OnChipMemory:
    """Block RAM or SPRAM with one port, which reads or writes a word in every cycle."""

    answer_cycles: int
    """From a word's command to its response."""


GlobalMemory = IdealMemory | OnChipMemory | SdramChip
"""`cost.memory` says how long each takes."""


@dataclass(frozen=True)
class Target:
    name: str
    family: Family
    capacity: Resources
    clock_mhz: float
    bus_width: int
    """Bits in one beat of the AXI4 port to global memory."""
    memory_latency_cycles: int
    """From a read address to its first beat. Every FIFO is sized to hide this much."""
    address_bits: int = 32
    """The bits of a global address that can be other than zero."""
    part: Part | None = None
    """What `synth` places the design on."""
    baud: int | None = None
    """The bits in a second of the link to the host; None if the target is not a board."""
    memory: GlobalMemory = field(default_factory=IdealMemory)
    reserved: Resources = Resources()
    """What a board's host link, its memory's controller and the memory itself take."""
    memory_clock_mhz: float | None = None
    """Of a DRAM's controller. Any other memory is on the kernels' clock."""
    link_format: int = 1
    """1 for the serial link, and 2 for the packet link."""

    @property
    def memory_mhz(self) -> float:
        return self.memory_clock_mhz or self.clock_mhz

    @property
    def free(self) -> Resources:
        """What is left for the kernels."""
        return self.capacity - self.reserved

    @property
    def period_ps(self) -> int:
        return round(1e6 / self.clock_mhz)
