"""A compiled program, and the ways to get one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clhls import probes
from clhls.compilation import Compilation
from clhls.compiled import Compiled
from clhls.diagnostics import Span
from clhls.errors import CompileError, LaunchError, ToolchainError
from clhls.frontend import read_source
from clhls.ir.kernel import Module
from clhls.manifest import Manifest
from clhls.options import BUS_WIDTHS, Options, parse_options
from clhls.runtime.settings import DEFAULT_MAX_CYCLES, NO_PROFILE, Settings, check_settings
from clhls.saved.archive import FILE_NAME, MOST_BYTES
from clhls.target import IdealMemory, Target

if TYPE_CHECKING:  # The devices need NumPy, so they are imported when one is opened.
    from clhls.runtime.device import Device
    from clhls.runtime.engine import Engine, Result
    from clhls.runtime.sizes import Size

StrPath = str | os.PathLike[str]


def compile(
    path: StrPath,
    options: str | Iterable[str] | None = None,
    target: StrPath | Target = "generic",
    *,
    clock_mhz: float | None = None,
    bus_width: int | None = None,
) -> Program:
    """Compiles an OpenCL C file. `options` are spelt as on the command line."""
    return compile_source(
        read(path), options, target, clock_mhz=clock_mhz, bus_width=bus_width, filename=path
    )


def compile_source(
    text: str,
    options: str | Iterable[str] | None = None,
    target: StrPath | Target = "generic",
    *,
    clock_mhz: float | None = None,
    bus_width: int | None = None,
    filename: StrPath = "kernel.cl",
) -> Program:
    """Compiles OpenCL C text. `filename` is used in messages, and names the Verilog module."""
    parsed, device = resolve(options, target, clock_mhz, bus_width)
    return Program(Compiled.from_text(text, os.fspath(filename), parsed, device)).plan()


def load(path: StrPath) -> Program:
    """The program in a folder that `clhls compile` or `clhls build` wrote, or in its one file."""
    file = Path(path, FILE_NAME) if os.path.isdir(path) else Path(path)
    if not file.exists() and Path(path, "manifest.json").exists():
        raise ToolchainError(
            f"{path} has no {FILE_NAME}, which the first release did not write; compile it again, "
            "or open the board that was flashed from it with clhls.connect"
        )
    try:
        with file.open("rb") as stream:
            data = stream.read(min(file.stat().st_size, MOST_BYTES) + 1)
    except OSError as cause:
        raise ToolchainError(f"cannot read {file}: {cause.strerror}") from None
    return from_bytes(data, str(file))


def from_bytes(data: bytes, origin: str = "the binary") -> Program:
    """The program that `Program.to_bytes` saved. `origin` is what messages call the data."""
    return Program(Compiled.from_bytes(bytes(data), origin))


def connect(folder: StrPath, port: str) -> Device:
    """Opens a board that was flashed from a folder that `clhls build` wrote. Compiles nothing."""
    from clhls.runtime.board import open_board
    from clhls.runtime.device import Device

    def contents(name: str) -> str:
        try:
            return Path(folder, name).read_text("utf-8-sig", errors="replace")
        except OSError as cause:
            raise ToolchainError(f"cannot read {Path(folder, name)}: {cause.strerror}") from None

    def read_probes() -> probes.ProbeTable:
        return probes.ProbeTable.from_json(contents(probes.FILE_NAME))

    manifest = Manifest.from_json(contents("manifest.json"))
    return Device(manifest, partial(open_board, manifest, Settings(port=port), read_probes))


def read(path: StrPath) -> str:
    try:
        return read_source(os.fspath(path))
    except OSError as cause:
        raise CompileError(f"{path}: error: cannot read the file: {cause.strerror}") from None


def resolve(
    options: str | Iterable[str] | None,
    target: StrPath | Target,
    clock_mhz: float | None,
    bus_width: int | None,
) -> tuple[Options, Target]:
    parsed = parse_options(options)
    device = _target(
        parsed.target if parsed.target and target == "generic" else target,
        parsed.clock_mhz if clock_mhz is None else clock_mhz,
        parsed.bus_width if bus_width is None else bus_width,
    )
    # However the target was spelt, the design and its id are the same.
    return replace(parsed, target=None, clock_mhz=None, bus_width=None), device


def _target(name: StrPath | Target, clock_mhz: float | None, bus_width: int | None) -> Target:
    from clhls.boards import find_target

    target = name if isinstance(name, Target) else find_target(os.fspath(name))
    if clock_mhz is not None and not 1 <= clock_mhz <= 1000:
        raise CompileError(f"error: the clock must be from 1 to 1000 MHz, not {clock_mhz}")
    if bus_width is not None and bus_width not in BUS_WIDTHS:
        raise CompileError(f"error: the bus width must be one of {BUS_WIDTHS}, not {bus_width}")
    if bus_width not in (None, target.bus_width):  # a board's own memory has only one width
        target = replace(target, memory=IdealMemory(), memory_clock_mhz=None)
    # The design's id is a hash of these, so 20, 20.0 and NumPy's numbers must come out alike.
    clock = float(clock_mhz or target.clock_mhz)
    return replace(
        target,
        clock_mhz=int(clock) if clock.is_integer() else clock,
        bus_width=int(bus_width or target.bus_width),
    )


class Program:
    """What `compile` and `load` give."""

    def __init__(self, contents: Compiled) -> None:
        self._contents = contents

    @property
    def manifest(self) -> Manifest:
        """The contents of `manifest.json`."""
        return self._contents.manifest

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the compiler has warned of so far."""
        return self._contents.warnings

    @property
    def emulated(self) -> Module:
        """The IR that the emulator runs."""
        return self._contents.emulated

    @property
    def compilation(self) -> Compilation:
        """The compiler's own results, which change from one release to the next."""
        return self._contents.compilation

    def plan(self) -> Program:
        """Plans the hardware now, if that is yet to be done, so that its errors are raised now."""
        _ = self._contents.compilation, self.manifest
        return self

    def verilog(self) -> str:
        """One self-contained Verilog-2005 file."""
        return self._contents.verilog()

    def component(self) -> Any:
        """A new Amaranth `wiring.Component` with the ports of the Verilog module."""
        return self._contents.component()

    def probed(self) -> Any:
        """A new design for a board, which changes from one release to the next."""
        return self._contents.probed()

    def report(self) -> dict[str, Any]:
        """The contents of `report.json`."""
        return self._contents.report()

    def least_periods(self) -> dict[str, tuple[float, Span]]:
        """For each `io` stream: the fewest cycles that an element takes, and in which loop."""
        from clhls.cost.streams import least_periods

        return least_periods(self.compilation.plan)

    def to_bytes(self) -> bytes:
        """One self-contained file, which `from_bytes` reads. It is made without planning."""
        return self._contents.to_bytes()

    def save(self, folder: StrPath, *, bound_for: StrPath | None = None) -> list[str]:
        """Writes the Verilog, its driver, the manifest, the reports and the file for `load`.

        Gives all their names but the reports'. `bound_for` is where they will be moved to.
        """
        from clhls.backend.c_driver import c_driver, driver_file

        name, home = self.compilation.source.name, Path(bound_for or folder)
        self._spare_libraries(home / f"{name}.v")
        files = {
            f"{name}.v": self.verilog(),
            driver_file(home, name): c_driver(self.manifest),
            "manifest.json": self.manifest.to_json(),
        }
        self.save_report(folder)
        for file, text in files.items():
            Path(folder, file).write_text(text, "utf-8")
        Path(folder, FILE_NAME).write_bytes(self.to_bytes())
        return [*files, FILE_NAME]

    def _spare_libraries(self, path: Path) -> None:
        libraries = self._contents.options.libraries
        texts = {text for x in libraries for each in x.functions for _, text in each.sources}
        if path.is_file() and texts and path.read_text("utf-8-sig", "replace") in texts:
            raise ToolchainError(f"{path} belongs to a library; give -o another folder")

    def save_report(self, folder: StrPath, **measured: Any) -> None:
        """Writes `report.json` and `report.html`, with a `synthesis` or a `profile` if given."""
        self._contents.write_report(Path(folder), self.report() | measured)

    def open(
        self,
        backend: str | None = None,
        *,
        latency: int | None = None,
        stall: float = 0.0,
        seed: int = 0,
        max_cycles: int | None = None,
        vcd: StrPath | None = None,
        port: str | None = None,
        profile: bool = False,
    ) -> Device:
        """A device that runs this program. With no back end named, the fastest simulator."""
        from clhls.runtime.device import Device

        if max_cycles is None and backend != "board":
            max_cycles = DEFAULT_MAX_CYCLES
        waveform = Path(vcd) if vcd else None
        settings = Settings(latency, stall, seed, max_cycles, waveform, port, bool(profile))
        check_settings(backend, settings)
        each = settings.for_each_engine()
        return Device(self.manifest, lambda: self._engine(backend, next(each)))

    def run(
        self,
        kernel: str,
        /,
        *args: object,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
        backend: str | None = None,
        **settings: Any,
    ) -> Result:
        """Runs one launch on a new device, and updates the arrays that it writes in place.

        `settings` are the keywords of `open`.
        """
        from clhls.runtime.arguments import find_kernel
        from clhls.runtime.one_launch import launch_once

        info, device = find_kernel(self.manifest, kernel), partial(self.open, backend, **settings)
        return launch_once(device, info, args, global_size, local_size, global_offset)

    def _engine(self, backend: str | None, settings: Settings) -> Engine:
        if backend == "emulator":
            from clhls.runtime.emulator import Emulator

            return Emulator(self.emulated, settings)
        if backend == "board":
            from clhls.runtime.board import open_board

            contents = self._contents
            if settings.profile and not contents.options.monitors:
                raise LaunchError(NO_PROFILE)
            manifest = contents.saved_manifest or self.manifest
            summarise = contents.profile if settings.profile else None
            return open_board(manifest, settings, lambda: contents.probes[0], summarise)
        from clhls.sim.simulation import open_simulator

        compiled = self.compilation
        return open_simulator(backend, compiled.plan, compiled.source, self.manifest, settings)
