"""The whole design: the kernels' cores, and the registers, channels and bus round them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.build import Platform
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.backend.core import Core
from clhls.backend.kernel import build_core
from clhls.backend.turns import take_turns
from clhls.backend.units import interconnect, queue
from clhls.cost.delays import is_fast
from clhls.ir.dispatch import Dispatch
from clhls.ir.nodes import ARGUMENT_ROLES, Input, Op, Role, launch_input, walk
from clhls.libraries import LibraryFunction
from clhls.manifest import FORMAT, GLOBAL_REGISTERS, KernelInfo, Manifest, identifier, stream_name
from clhls.plan.design import Plan
from clhls.rtl_templates.bus.axi import axi4, axi4_lite
from clhls.rtl_templates.bus.control import Control, Field, Launcher
from clhls.rtl_templates.stream.dispatcher import Dispatcher


class Top(wiring.Component):
    """Has `s_axi`, `irq`, `m_axi` if a kernel takes a buffer, and a stream for each `io` channel.

    `monitors` gives the cores their probes, for a simulator or a board.
    """

    def __init__(self, plan: Plan, manifest: Manifest, *, monitors: bool = False) -> None:
        self._plan = plan
        self._manifest = manifest
        self.cores = [
            build_core(each, monitors=monitors)
            for each in plan.kernels
            for _ in range(each.compute_units)
        ]
        for host in (each for each in self.cores if each.kernel.guests):
            guests = (self.cores_of(each.name).values() for each in host.kernel.guests)
            take_turns(host, [core for (core,) in guests])
        members = {
            "s_axi": In(axi4_lite(address_bits=manifest.control_address_bits)),
            "irq": Out(1),
        }
        if manifest.has_memory:
            members["m_axi"] = Out(axi4(data_bits=manifest.bus_width))
        for info in manifest.streams:
            flow = In if info.direction == "in" else Out
            members[info.port] = flow(stream.Signature(8 * info.size_bytes))
        super().__init__(members)

    @property
    def verilog_sources(self) -> dict[str, str]:
        """The files of the library modules that it instantiates, by names that are safe to use."""
        nodes = (node for each in self._plan.kernels for node in walk(each.kernel.body))
        attributes = (node.attr for node in nodes if isinstance(node, Op))
        called = (each for each in attributes if isinstance(each, LibraryFunction))
        files = dict.fromkeys(file for each in called for file in each.sources)
        return {
            f"{self._manifest.name}_library{k}{PurePath(name).suffix}": text
            for k, (name, text) in enumerate(files)
        }

    def cores_of(self, kernel: str) -> dict[str, Core]:
        """By the names of their submodules."""
        cores = [core for core in self.cores if core.kernel.name == kernel]
        prefixes = ["kernel"] if len(cores) == 1 else [f"unit{k}" for k in range(len(cores))]
        return {identifier(f"{x}_{kernel}"): core for x, core in zip(prefixes, cores, strict=True)}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        manifest = self._manifest
        if isinstance(platform, Platform):
            for file in self.verilog_sources.items():
                platform.add_file(*file)
        launchers = []
        for info in manifest.kernels:
            cores = self.cores_of(info.name)
            for name, core in cores.items():
                m.submodules[name] = core.logic
            if info.kind != "autorun":
                launchers.append(self._launcher(m, info, [*cores.values()]))
        registers = manifest.registers
        m.submodules.control = control = Control(
            launchers,
            address_bits=manifest.control_address_bits,
            constants={registers["id"]: manifest.design_id, registers["format"]: FORMAT},
            status_address=registers["interrupt_status"],
            enable_address=registers["interrupt_enable"],
            flags=self._flags(),
            id_address=registers["id"],
        )
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)
        m.d.comb += self.irq.eq(control.irq)
        self._connect_channels(m)
        self._connect_memory(m)
        return m

    def _flags(self) -> dict[int, Value]:
        if not self._manifest.has_memory:
            return {}
        bus = self.m_axi  # both SLVERR and DECERR have the upper bit set
        errors = Cat(bus.rvalid & bus.rresp[1], bus.bvalid & bus.bresp[1])
        return {GLOBAL_REGISTERS["bus_errors"]: errors}

    def _launcher(self, m: Module, info: KernelInfo, cores: Sequence[Core]) -> Launcher:
        fields: list[Field] = []
        values: dict[Input, Value] = {}
        inputs = [pair for core in cores for pair in core.inputs.items()]
        starts = [core.start for core in cores]
        if (dispatcher := _dispatcher(m, info, cores)) is not None:
            inputs += _dispatcher_inputs(dispatcher)
            starts.append(dispatcher.start)
        for leaf, signal in inputs:
            if leaf not in values:
                stored = self._fields(info, leaf)
                fields += stored
                values[leaf] = Cat(Const(0, stored[0].low), *(each.signal for each in stored))
            m.d.comb += signal.eq(values[leaf])
        assert info.interrupt_bit is not None
        launcher = Launcher(
            identifier(info.name),
            units=len(cores),
            control_address=info.registers["control"],
            cycles_address=info.registers["cycles"],
            interrupt_bit=info.interrupt_bit,
            fields=fields,
            is_split=is_fast(self._plan.target),
        )
        m.d.comb += [start.eq(launcher.start) for start in starts]
        m.d.comb += launcher.done.eq(Cat(core.done for core in cores))
        return launcher

    def _fields(self, info: KernelInfo, leaf: Input) -> list[Field]:
        """The registers that hold an input, without the bits that are always zero."""
        low, high = 0, leaf.width
        if leaf.role in ARGUMENT_ROLES:
            argument = info.arguments[leaf.index]
            assert argument.register is not None
            name, address = argument.name + "_null" * (leaf.role is Role.NULL), argument.register
        else:
            name = f"{leaf.role.value}{leaf.index}"
            address = info.registers[leaf.role.value] + 4 * leaf.index
        if leaf.role is Role.ADDRESS:
            low = self._manifest.buffer_align_bytes.bit_length() - 1
            high = max(low, min(high, self._manifest.address_bits))
        fields = []
        for bit in range(0, high, 32):
            signal = Signal(
                min(high - bit, 32) - low,
                name=identifier(f"{info.name}_{name}" + (f"_{bit // 32}" if high > 32 else "")),
                reset_less=leaf.role is not Role.DISTINCT,
            )
            fields.append(Field(address + bit // 8, signal, low))
        return fields

    def _connect_channels(self, m: Module) -> None:
        writers = {key: port for core in self.cores for key, port in core.sinks.items()}
        readers = {key: port for core in self.cores for key, port in core.sources.items()}
        streams = {info.name: info for info in self._manifest.streams}
        for number, (channel, plan) in enumerate(self._plan.channels.items()):
            for index in range(channel.count):
                writer, reader = writers.get((channel, index)), readers.get((channel, index))
                if writer is None and reader is None:
                    continue
                if channel.io is not None:
                    info = streams[stream_name(channel, index)]
                    port = getattr(self, info.port)
                    writer, reader = (port, reader) if info.direction == "in" else (writer, port)
                suffix = "" if channel.count == 1 else f"_{index}"
                fifo = queue(plan)
                m.submodules[identifier(f"channel{number}_{channel.name}{suffix}")] = fifo
                if writer is not None:
                    m.d.comb += _join(writer, fifo.i)
                if reader is not None:
                    m.d.comb += _join(fifo.o, reader)

    def _connect_memory(self, m: Module) -> None:
        readers = [port for core in self.cores for port in core.readers]
        writers = [port for core in self.cores for port in core.writers]
        atomics = [port for core in self.cores for port in core.atomics]
        if readers or writers or atomics:
            m.submodules.memory = memory = interconnect(
                readers, writers, atomics, self._plan.target
            )
            wiring.connect(m, wiring.flipped(self.m_axi), memory.axi)


def _dispatcher(m: Module, info: KernelInfo, cores: Sequence[Core]) -> Dispatcher | None:
    """Adds the dispatcher of a kernel that has several compute units, and joins it to them."""
    for key in cores[0].sources:
        if isinstance(channel := key[0], Dispatch):
            dispatcher = Dispatcher(units=len(cores), dimensions=channel.dimensions)
            m.submodules[identifier(f"dispatcher_{info.name}")] = dispatcher
            for port, core in zip(dispatcher.o, cores, strict=True):
                m.d.comb += _join(port, core.sources[key])
            return dispatcher
    return None


def _dispatcher_inputs(dispatcher: Dispatcher) -> list[tuple[Input, Signal]]:
    return [
        (launch_input(role, dimension), signal)
        for role in (Role.NUM_GROUPS, Role.LOCAL_SIZE, Role.GLOBAL_OFFSET)
        for dimension, signal in enumerate(getattr(dispatcher, role.value))
    ]


def _join(source: Any, sink: Any) -> list[Any]:
    """Unlike `wiring.connect`, takes either view of a stream, and pads a payload to whole bytes."""
    return [
        sink.payload.eq(source.payload),
        sink.valid.eq(source.valid),
        source.ready.eq(sink.ready),
    ]
