"""Works out a program's interface, which is its manifest, from the kernels' signatures."""

from __future__ import annotations

import keyword
from dataclasses import replace

from clhls.diagnostics import error
from clhls.errors import CompileError
from clhls.fingerprint import fingerprint
from clhls.ir.kernel import (
    Argument,
    Kernel,
    Module,
)
from clhls.ir.nodes import Atomic, Barrier, ChannelAccess, ChannelRead, ChannelWrite, Store, walk
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.ir.sharing import Sharing, buffer_sharing, channel_groups
from clhls.manifest import (
    ARGUMENTS_OFFSET,
    BLOCK_ALIGN_BYTES,
    GLOBAL_REGISTERS,
    KERNEL_REGISTERS,
    ArgumentInfo,
    KernelInfo,
    Manifest,
    StreamInfo,
    identifier,
    stream_name,
)
from clhls.options import Debug, Options
from clhls.target import Target

_COMPONENT_ATTRIBUTES = (
    "m_axi",
    "s_axi",
    "irq",
    "signature",
    "metadata",
    "elaborate",
    "verilog_sources",
    "src_loc",
    "cores",
    "cores_of",
)
"""The names that a stream's port cannot have."""


def describe(source: Module, options: Options, target: Target) -> Manifest:
    """The manifest of a program, given as the front end translated it."""
    kernels: list[KernelInfo] = []
    end = BLOCK_ALIGN_BYTES
    groups = channel_groups(source)
    for kernel in {kernel.name: kernel for kernel in source.kernels}.values():
        launchable = sum(info.kind != "autorun" for info in kernels)
        info = _describe_kernel(kernel, end, launchable % 32, groups.get(kernel.name, 0))
        kernels.append(info)
        if info.kind != "autorun":
            size = ARGUMENTS_OFFSET + 4 * sum(argument.words for argument in info.arguments)
            end += -(-size // BLOCK_ALIGN_BYTES) * BLOCK_ALIGN_BYTES
    # What the preprocessor's options did is in the source already, and paths differ by machine.
    options = replace(
        options,
        defines=(),
        include_dirs=(),
        libraries=(),
        no_warnings=False,
        warnings_are_errors=False,
        must_fit=True,
        debug=Debug(),
    )
    return Manifest(
        name=identifier(source.name),
        design_id=int(fingerprint(source.kernels, options, target, spans=False)[:8], 16),
        target=target.name,
        clock_mhz=target.clock_mhz,
        bus_width=target.bus_width,
        address_bits=target.address_bits,
        baud=target.baud,
        buffer_align_bytes=BUFFER_ALIGN_BYTES,
        control_address_bits=(end - 1).bit_length(),
        registers=GLOBAL_REGISTERS,
        kernels=tuple(kernels),
        streams=_describe_streams(source, dict(options.endpoints)),
        link_format=target.link_format,
        may_have_probes=True,
    )


def _describe_kernel(kernel: Kernel, base: int, interrupt_bit: int, group: int) -> KernelInfo:
    nodes = list(walk(kernel.body))
    written = {node.memory.argument for node in nodes if isinstance(node, Store | Atomic)}
    sharing = buffer_sharing(kernel)
    arguments = []
    address = base + ARGUMENTS_OFFSET
    for index, argument in enumerate(kernel.arguments):
        info = _describe_argument(argument, index in written, sharing.get(index, "plain"), address)
        arguments.append(info)
        address += 4 * info.words
    launchable = kernel.kind != "autorun"
    attributes = kernel.attributes
    return KernelInfo(
        name=kernel.name,
        kind=kernel.kind,
        arguments=tuple(arguments),
        reqd_work_group_size=attributes.reqd_work_group_size,
        max_work_group_size=attributes.max_work_group_size,
        max_group_items=attributes.max_group_items,
        has_barrier=any(isinstance(node, Barrier) for node in nodes),
        uses_channels=any(isinstance(node, ChannelAccess) for node in nodes),
        simd=attributes.simd,
        compute_units=attributes.compute_units,
        uses_global_offset=attributes.uses_global_offset,
        max_work_dim=attributes.max_work_dim,
        registers={name: base + at for name, at in KERNEL_REGISTERS.items() if launchable},
        interrupt_bit=interrupt_bit if launchable else None,
        channel_group=group,
    )


def _describe_argument(
    argument: Argument, written: bool, sharing: Sharing, address: int
) -> ArgumentInfo:
    local = argument.memory if argument.kind == "local" else None
    return ArgumentInfo(
        name=argument.name,
        kind=argument.kind,
        type_name=argument.type_name,
        size_bytes=argument.size_bytes,
        scalar=argument.scalar,
        written=written and argument.kind == "buffer",
        limit_bytes=local.size_bytes if local else None,
        register=address if argument.kind in ("buffer", "value") else None,
        sharing=sharing,
        members=argument.members,
        role=argument.role,
        declared_bytes=argument.memory.declared_bytes if argument.memory else None,
        initial=argument.initial.hex(),
    )


def _describe_streams(source: Module, endpoints: dict[str, str]) -> tuple[StreamInfo, ...]:
    nodes = [node for kernel in source.kernels for node in walk(kernel.body)]
    written = {node.channel for node in nodes if isinstance(node, ChannelWrite)}
    read = {node.channel for node in nodes if isinstance(node, ChannelRead)}
    taken = {*_COMPONENT_ATTRIBUTES, *keyword.kwlist}
    streams: dict[str, StreamInfo] = {}
    for channel in (each for each in source.channels if each.io is not None):
        if channel in written and channel in read:
            raise error(channel.span, f"io channel '{channel.name}' is both read and written")
        for index in range(channel.count):
            if (name := stream_name(channel, index)) in streams:
                other = streams[name].channel
                raise error(channel.span, f"the port '{name}' already belongs to '{other}'")
            port = identifier(name)
            while port in taken:
                port += "_"
            taken.add(port)
            streams[name] = StreamInfo(
                name=name,
                port=port,
                channel=channel.name,
                direction="out" if channel in written else "in",
                size_bytes=-(-channel.width // 8),
                scalar=channel.scalar,
                members=channel.members,
                endpoint=endpoints.pop(name, ""),
            )
    if endpoints:
        known = ", ".join(f"'{name}'" for name in streams) or "none"
        name = next(iter(endpoints))
        raise CompileError(f"error: --io names '{name}', and the program's streams are {known}")
    return tuple(streams.values())
