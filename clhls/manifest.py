"""What a host needs to know to run a design, without the compiler: `manifest.json`.

The register map follows from the kernels' signatures alone. Every register is 32 bits wide, and
every address is in bytes from the start of the AXI4-Lite port.
"""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVar

from clhls.errors import ToolchainError
from clhls.ir.kernel import (
    DEFAULT_MAX_GROUP_ITEMS,
    ArgumentRole,
    Size3,
)
from clhls.ir.objects import Channel, Member
from clhls.ir.sharing import Sharing

FORMAT = 1

_Record = TypeVar("_Record")

GLOBAL_REGISTERS = {
    "id": 0x00,
    "format": 0x04,
    "interrupt_status": 0x08,
    "interrupt_enable": 0x0C,
    "bus_errors": 0x10,
}
BUS_ERRORS = ("read", "write")
"""What each bit of `bus_errors` says has failed."""

KERNEL_REGISTERS = {
    "control": 0x00,
    "cycles": 0x08,  # two words, the low one first
    "distinct": 0x10,
    "work_dim": 0x14,
    "group_items": 0x18,
    "total_groups": 0x1C,
    "global_size": 0x20,  # this one and the rest: a word for each of x, y and z
    "global_offset": 0x30,
    "local_size": 0x40,
    "num_groups": 0x50,
}
"""From the start of a kernel's block. After `cycles`, the names are those of `ir.nodes.Role`."""

ARGUMENTS_OFFSET = 0x80
BLOCK_ALIGN_BYTES = 0x100

START = BUSY = 1
"""Bit 0 of `control`: writing it starts the kernel, and it reads 1 until the kernel is done."""


@dataclass(frozen=True)
class ArgumentInfo:
    name: str
    kind: Literal["buffer", "local", "value", "pipe"]
    type_name: str
    size_bytes: int
    """Of the value, of what is pointed to, or of a pipe's element."""
    scalar: str | None
    """NumPy's name for that type or its vector element; None for any other."""
    written: bool
    """The kernel may store to this buffer."""
    limit_bytes: int | None
    """The most that a launch may ask for a `__local` pointer."""
    register: int | None
    """Where a buffer's address goes, or a value's bytes in as many words as they need."""
    sharing: Sharing = "plain"
    members: tuple[Member, ...] = ()
    """Of the value or of what is pointed to, if it is a struct."""
    role: ArgumentRole = "given"
    declared_bytes: int | None = None
    """Of a buffer that C declares as an array, or that the device gives."""
    initial: str = ""
    """What a static variable's buffer first holds, in hexadecimal. The rest of it is zero."""

    @property
    def words(self) -> int:
        return {"buffer": 1, "value": -(-self.size_bytes // 4)}.get(self.kind, 0)


@dataclass(frozen=True)
class KernelInfo:
    name: str
    kind: Literal["task", "ndrange", "autorun"]
    arguments: tuple[ArgumentInfo, ...]
    reqd_work_group_size: Size3 | None
    max_work_group_size: Size3 | None
    max_group_items: int | None
    """As the attributes give them; None where the source does not say."""
    has_barrier: bool
    uses_channels: bool
    simd: int
    compute_units: int
    uses_global_offset: bool
    max_work_dim: int
    registers: dict[str, int]
    """The address of each of `KERNEL_REGISTERS`. An autorun kernel has none."""
    interrupt_bit: int | None
    """Its bit in `interrupt_status` and `interrupt_enable`. Past 32 kernels, bits are shared."""
    channel_group: int = 0
    """Kernels that use channels have the same number if those join them, however indirectly."""

    @property
    def most_group_items(self) -> int | None:
        """The largest work-group that may be launched, if there is a limit."""
        stated = self.reqd_work_group_size or self.max_work_group_size or self.max_group_items
        return self.max_group_items if stated or not self.has_barrier else DEFAULT_MAX_GROUP_ITEMS

    @property
    def given(self) -> tuple[ArgumentInfo, ...]:
        """The arguments that the source declares, and a host passes."""
        return tuple(each for each in self.arguments if each.role == "given")


@dataclass(frozen=True)
class StreamInfo:
    """An `io` channel or a host pipe."""

    name: str
    """As the source gives it, and as the host calls it."""
    port: str
    """The name made legal: a member of the component, and part of the Verilog ports' names."""
    channel: str
    direction: Literal["in", "out"]
    """As the design sees it."""
    size_bytes: int
    scalar: str | None
    members: tuple[Member, ...] = ()
    endpoint: str = ""
    """What `--io` joins it to on a board, in place of the host."""

    @property
    def verilog_prefix(self) -> str:
        return f"{'s' if self.direction == 'in' else 'm'}_axis_{self.port}"

    @property
    def has_last(self) -> bool:
        """Whether the element is a struct that ends in one byte called `tlast`."""
        ends = [(x.name, x.size_bytes * x.count) for x in self.members[1:][-1:]]
        return ends == [("tlast", 1)]

    @property
    def data_bits(self) -> int:
        """Of the Verilog's `tdata`."""
        return 8 * (self.members[-1].offset_bytes if self.has_last else self.size_bytes)


@dataclass(frozen=True)
class Manifest:
    name: str
    """Of the Verilog module."""
    design_id: int
    """What the `id` register reads: a hash of the program, the options and the target."""
    target: str
    clock_mhz: float
    bus_width: int
    address_bits: int
    """The bits of a global address that can be other than zero."""
    baud: int | None
    """The fastest rate of a board's serial bridge, or the rate of its Ethernet."""
    buffer_align_bytes: int
    control_address_bits: int
    registers: dict[str, int]
    kernels: tuple[KernelInfo, ...]
    """One for each name in the source, autorun kernels included."""
    streams: tuple[StreamInfo, ...]
    link_format: int = 1
    """Of a board's host link: 1 for the serial link, and 2 for the packet link."""
    may_have_probes: bool = False
    """Whether the link has a space for them, which it lacks in the first release's designs."""

    @property
    def has_memory(self) -> bool:
        """Whether the design has an `m_axi` port."""
        return any(each.kind == "buffer" for kernel in self.kernels for each in kernel.arguments)

    @property
    def host_streams(self) -> tuple[StreamInfo, ...]:
        """Those that a board's link carries, in its order."""
        return tuple(each for each in self.streams if not each.endpoint)

    @property
    def needs_host(self) -> bool:
        is_launched = any(each.kind != "autorun" for each in self.kernels)
        return is_launched or bool(self.host_streams) or not self.streams

    def kernel(self, name: str) -> KernelInfo:
        return next(kernel for kernel in self.kernels if kernel.name == name)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"

    @staticmethod
    def from_json(text: str) -> Manifest:
        try:
            fields = json.loads(text)
            if (found := fields.pop("format")) != FORMAT:
                raise ToolchainError(f"the manifest has format {found}; this clhls reads {FORMAT}")
            fields["kernels"] = tuple(map(_kernel_from_json, fields["kernels"]))
            fields["streams"] = tuple(_known(StreamInfo, stream) for stream in fields["streams"])
            return _known(Manifest, fields)
        except (ValueError, KeyError, TypeError, AttributeError) as cause:
            raise ToolchainError(f"the manifest is damaged: {cause!r}") from cause


def _kernel_from_json(fields: dict[str, Any]) -> KernelInfo:
    for argument in fields["arguments"]:
        # The first release did not write the sharing, and only the type can hint at it.
        if "volatile" in argument["type_name"].split():
            argument.setdefault("sharing", "polled")
    fields["arguments"] = [_known(ArgumentInfo, argument) for argument in fields["arguments"]]
    fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
    return _known(KernelInfo, fields)


def _known(kind: type[_Record], fields: dict[str, Any]) -> _Record:
    """Keys may be added without a new format, so those that `kind` lacks are left out."""
    if "members" in fields:
        fields["members"] = tuple(_known(Member, member) for member in fields["members"])
    return kind(**{key: fields[key] for key in fields.keys() & kind.__annotations__})


def stream_name(channel: Channel, index: int) -> str:
    """The name of an `io` channel's stream, or of one element's if it is an array."""
    return f"{channel.io}" if channel.count == 1 else f"{channel.io}_{index}"


def identifier(text: str) -> str:
    """The nearest name that Verilog, Python and Amaranth all take."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name[:1].isalpha() else f"cl_{name}"
