"""Programs: from source or from a binary, and built whole or compiled and linked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

import clhls.program
from clhls.compiled import Compiled
from clhls.errors import CompileError, Error
from clhls.frontend import Token
from clhls.icd import units
from clhls.icd.calls import (
    Pointer,
    Query,
    UInt,
    entry,
    handle,
    read_text,
    reference_counted,
    string,
    uint,
    words,
)
from clhls.icd.contexts import Context
from clhls.icd.host import Shape
from clhls.icd.instances import Instance
from clhls.icd.objects import Object, Session
from clhls.icd.platform import Device, check_devices
from clhls.icd.status import Refusal, Status, require
from clhls.icd.units import Unit
from clhls.manifest import KernelInfo
from clhls.options import Options, split_options
from clhls.target import Target

SOURCE_NAME = "program.cl"
"""What messages call a source, which OpenCL passes with no name."""

_SUCCESS, _NONE, _ERROR = 0, -1, -2
_BINARIES_QUERY = 0x1166
_LINKER_ONLY = ("-create-library", "-enable-link-options")


class Stage(IntEnum):
    NONE = 0
    OBJECT = 1
    LIBRARY = 2
    EXECUTABLE = 4


class Program(Object):
    INVALID = Status.INVALID_PROGRAM

    def __init__(self, context: Context, source: str | None = None) -> None:
        super().__init__(context.cl, context)
        self.context, self.source = context, source
        self.status, self.options, self.log = _NONE, "", ""
        self.unit: Unit | None = None
        """What has been compiled and not linked."""
        self.loaded: Compiled | None = None
        """What a binary held, if that was an executable."""
        self.executable: clhls.program.Program | None = None
        self.tokens: Sequence[Token] = ()
        """Of the executable. Only they tell an image from a buffer, or a sampler from a number."""
        self.kernel_objects = 0
        self._instance: Instance | None = None

    @property
    def stage(self) -> Stage:
        if self.unit:
            return Stage.LIBRARY if self.unit.is_library else Stage.OBJECT
        return Stage.EXECUTABLE if self.executable else Stage.NONE

    @property
    def kernels(self) -> list[KernelInfo]:
        """Those that a host can launch."""
        if not self.executable or self.status == _ERROR:  # Intel's hosts may not build a binary
            raise Refusal(Status.INVALID_PROGRAM_EXECUTABLE)
        return [each for each in self.executable.manifest.kernels if each.kind != "autorun"]

    @property
    def instance(self) -> Instance:
        assert self.executable
        self._instance = self._instance or Instance(self.context, self.executable)
        return self._instance

    def binary(self) -> bytes:
        made = self.unit or self.executable
        return made.to_bytes() if made else b""

    def attempt(self, options: str, step: Callable[[], None], failure: Status) -> Status:
        """Runs one step of building, and keeps its outcome and its log."""
        require(not self.kernel_objects, Status.INVALID_OPERATION)
        self.destroy()
        self.options, self.log, self.status = options, "", _ERROR
        if self.source is not None:
            self.unit = self.executable = None
        try:
            step()
        except Refusal as refusal:
            self.log = refusal.reason + "\n"
            return refusal.status
        except Error as error:
            self.log = f"{error}\n" if isinstance(error, CompileError) else f"error: {error}\n"
            return failure
        self.status = _SUCCESS
        return Status.SUCCESS

    def finish(self, compiled: Compiled) -> None:
        """Makes the executable. Hardware is planned now, so that its errors are in the log."""
        program = clhls.program.Program(compiled)
        _ = program.manifest
        raises_warnings = compiled.options.warnings_are_errors and program.warnings
        if raises_warnings or self.cl.settings.backend in ("amaranth", "native"):
            program.plan()
        self.unit, self.executable, self.tokens = None, program, compiled.tokens
        self.log = "".join(f"{each}\n" for each in program.warnings)

    def destroy(self) -> None:
        if self._instance:
            self._instance.close()
        self._instance = None


def _resolve(cl: Session, options: str, invalid: Status) -> tuple[Options, Target]:
    try:
        given = [word for word in split_options(options) if word not in (*_LINKER_ONLY, "-g")]
        return clhls.program.resolve(
            [*given, *split_options(cl.settings.options)], cl.target, None, None
        )
    except Error as error:
        raise Refusal(invalid, str(error)) from None


def _notify(program: Program, function: int, user_data: int) -> None:
    if function:
        host = program.cl.host
        callback = host.register(Shape.ON_OBJECT, function, program.handle, user_data)
        host.call_back(callback, afterwards=program.hold().let_go)


reference_counted(Program, "Program", 28)


@entry("clCreateProgramWithSource", 26)
def create_from_source(
    cl: Session, context: Context, count: UInt, strings: int, lengths: int
) -> Program:
    require(count and strings, Status.INVALID_VALUE)
    addresses = cl.host.read_words(strings, count)
    require(all(addresses), Status.INVALID_VALUE)
    sizes = cl.host.read_words(lengths, count) if lengths else [0] * count
    # Many hosts count the terminator in a length.
    parts = [
        cl.host.read(at, size).rstrip(b"\0") if size else cl.host.read_string(at)
        for at, size in zip(addresses, sizes, strict=True)
    ]
    return Program(context, b"".join(parts).decode(errors="replace"))


@entry("clCreateProgramWithBinary", 27)
def create_from_binary(
    cl: Session,
    context: Context,
    count: UInt,
    devices: int,
    lengths: int,
    binaries: int,
    statuses: int,
) -> Program:
    require(count and lengths and binaries, Status.INVALID_VALUE)
    check_devices(cl, count, devices)
    (size_bytes,), (address,) = cl.host.read_words(lengths, 1), cl.host.read_words(binaries, 1)
    cl.host.write(statuses, uint(Status.INVALID_VALUE) * count)
    require(size_bytes and address, Status.INVALID_VALUE)
    cl.host.write(statuses, uint(Status.INVALID_BINARY) * count)
    data = bytes(cl.host.read(address, size_bytes))
    reason = "the binary is another compiler's; make it again with the aoc of `clhls exec`"
    require(not data.startswith(b"\x7fELF"), Status.INVALID_BINARY, reason)
    try:
        loaded = units.load(data)
    except Error as error:
        raise Refusal(Status.INVALID_BINARY, str(error)) from None
    cl.host.write(statuses, uint(Status.SUCCESS) * count)
    program = Program(context)
    if isinstance(loaded, Unit):
        program.unit = loaded
    else:
        program.loaded, program.executable = loaded, clhls.program.Program(loaded)
        program.tokens = loaded.tokens
    return program


@entry("clCreateProgramWithBuiltInKernels", 97)
def create_from_built_ins(
    cl: Session, context: Context, count: UInt, devices: int, names: int
) -> Program:
    check_devices(cl, count, devices)
    raise Refusal(Status.INVALID_VALUE)


@entry("clBuildProgram", 30)
def build(
    cl: Session,
    program: Program,
    count: UInt,
    devices: int,
    options: int,
    notify: int,
    user_data: int,
) -> None:
    check_devices(cl, count, devices)
    require(notify or not user_data, Status.INVALID_VALUE)

    def step() -> None:
        if program.loaded:  # its options were fixed when it was saved
            program.finish(program.loaded)
            return
        parsed, target = _resolve(cl, program.options, Status.INVALID_BUILD_OPTIONS)
        if program.source is not None:
            compiled = Compiled.from_text(program.source, SOURCE_NAME, parsed, target)
        elif program.unit:
            compiled = program.unit.translate()
        else:
            raise Refusal(Status.INVALID_OPERATION, "error: the program has been linked")
        program.finish(compiled)

    status = program.attempt(read_text(cl, options), step, Status.BUILD_PROGRAM_FAILURE)
    _notify(program, notify, user_data)
    require(status == Status.SUCCESS, status)


@entry("clCompileProgram", 98)
def compile_unit(
    cl: Session,
    program: Program,
    count: UInt,
    devices: int,
    options: int,
    header_count: UInt,
    headers: int,
    names: int,
    notify: int,
    user_data: int,
) -> None:
    check_devices(cl, count, devices)
    require(notify or not user_data, Status.INVALID_VALUE)
    require(bool(header_count) == bool(headers) == bool(names), Status.INVALID_VALUE)
    require(program.source is not None, Status.INVALID_OPERATION)
    texts: dict[str, str] = {}
    if header_count:
        pairs = cl.host.read_words(names, header_count), cl.host.read_words(headers, header_count)
        for name, header in zip(*pairs, strict=True):
            texts.setdefault(read_text(cl, name), Program.find(cl, header).source or "")

    def step() -> None:
        parsed, target = _resolve(cl, program.options, Status.INVALID_COMPILER_OPTIONS)
        program.unit = Unit.compile(program.source or "", SOURCE_NAME, parsed, target, texts)

    status = program.attempt(read_text(cl, options), step, Status.COMPILE_PROGRAM_FAILURE)
    _notify(program, notify, user_data)
    require(status == Status.SUCCESS, status)


@entry("clLinkProgram", 99)
def link(
    cl: Session,
    context: Context,
    count: UInt,
    devices: int,
    options: int,
    input_count: UInt,
    inputs: int,
    notify: int,
    user_data: int,
) -> Pointer:
    """A link that fails gives a program too, for its log."""
    check_devices(cl, count, devices)
    require((notify or not user_data) and input_count and inputs, Status.INVALID_VALUE)
    given = [Program.find(cl, each) for each in cl.host.read_words(inputs, input_count)]
    parts = [each.unit for each in given if each.unit]
    require(len(parts) == len(given), Status.INVALID_OPERATION)
    program = Program(context)

    def step() -> None:
        _resolve(cl, program.options, Status.INVALID_LINKER_OPTIONS)
        unit = Unit.link(parts)
        if "-create-library" in split_options(program.options):
            program.unit = unit
        else:
            program.finish(unit.translate())

    status = program.attempt(read_text(cl, options), step, Status.LINK_PROGRAM_FAILURE)
    _notify(program, notify, user_data)
    return Pointer(lambda: status, program.handle)


@entry("clGetProgramInfo", 32)
def get_program_info(cl: Session, program: Program, query: Query) -> None:
    if query.name == _BINARIES_QUERY:  # the value is a list of places to write to
        require(not query.value or query.room_bytes >= len(words(0)), Status.INVALID_VALUE)
        if query.value:
            cl.host.write(cl.host.read_words(query.value, 1)[0], program.binary())
        cl.host.write(query.size_result, words(len(words(0))))
        return
    query.answer(
        0x1160,
        reference_count=uint(program.references),
        context=handle(program.context),
        num_devices=uint(1),
        devices=words(cl.host.device),
        source=string(program.source or ""),
        binary_sizes=lambda: words(len(program.binary())),
        binaries=None,
        num_kernels=lambda: words(len(program.kernels)),
        kernel_names=lambda: string(";".join(each.name for each in program.kernels)),
    )


@entry("clGetProgramBuildInfo", 33)
def get_build_info(cl: Session, program: Program, device: Device, query: Query) -> None:
    query.answer(
        0x1181,
        status=uint(program.status),
        options=string(program.options),
        log=string(program.log),
        binary_type=uint(program.stage),
    )
