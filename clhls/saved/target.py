"""A target as data, since the board file that it came from is a program and may be gone."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Literal

import msgspec

from clhls.boards.families import describe_part
from clhls.boards.generic import GENERIC
from clhls.rtl_templates.board.sdram_chip import LiteDram, SdramChip
from clhls.saved.archive import storable
from clhls.target import GlobalMemory, IdealMemory, OnChipMemory, Part, Resources, Target

_Kind = Literal["ideal", "on-chip", "sdram", "litedram"]
_MEMORIES: dict[_Kind, type[GlobalMemory]] = {
    "ideal": IdealMemory,
    "on-chip": OnChipMemory,
    "sdram": SdramChip,
    "litedram": LiteDram,
}


@dataclass(frozen=True)
class SavedTarget:
    """The family's delays and shapes are not stored: they follow from the part."""

    name: str
    part: Part | None
    capacity: Resources
    reserved: Resources
    clock_mhz: int | float
    bus_width: Literal[32, 64, 128, 256, 512]
    memory_latency_cycles: int
    address_bits: int
    baud: int | None
    memory_kind: _Kind
    memory: dict[str, bool | int | float | str]
    memory_clock_mhz: int | float | None = None
    link_format: int = 1

    @staticmethod
    def of(target: Target) -> SavedTarget:
        fields = {name: getattr(target, name, None) for name in SavedTarget.__dataclass_fields__}
        fields["name"] = storable(target.name)
        fields["memory"] = asdict(target.memory)
        fields["memory_kind"] = next(k for k, x in _MEMORIES.items() if x is type(target.memory))
        return SavedTarget(**fields)  # type: ignore[arg-type]

    def restore(self) -> Target:
        clocks = self.clock_mhz, self.memory_clock_mhz or 1
        if not (all(1 <= mhz <= 1000 for mhz in clocks) and 1 <= self.address_bits <= 32):
            raise ValueError("the target's clock or address width is out of range")
        kind = _MEMORIES[self.memory_kind]
        msgspec.convert(self.memory, kind)  # only a check, since it turns 20 into 20.0
        return Target(
            name=self.name,
            family=describe_part(self.part)[0] if self.part else GENERIC.family,
            capacity=self.capacity,
            clock_mhz=self.clock_mhz,
            bus_width=self.bus_width,
            memory_latency_cycles=self.memory_latency_cycles,
            address_bits=self.address_bits,
            part=self.part,
            baud=self.baud,
            memory=kind(**self.memory),  # type: ignore[arg-type]
            reserved=self.reserved,
            memory_clock_mhz=self.memory_clock_mhz,
            link_format=self.link_format,
        )
