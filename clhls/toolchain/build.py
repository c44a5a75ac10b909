"""A bitstream for a whole board, and the folder that holds it."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

from clhls import probes
from clhls.boards.board import Board
from clhls.boards.design import BoardDesign, Fitting
from clhls.boards.endpoints.kinds import Endpoint
from clhls.boards.network import Network
from clhls.diagnostics import Span
from clhls.errors import ToolchainError
from clhls.manifest import Manifest
from clhls.rtl_templates.board.link_pipes import MOST_ELEMENT_BYTES
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.board.uart import link_rate
from clhls.toolchain.closure import Goal, close_timing
from clhls.toolchain.fit import check_fit
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.yowasp import Progress, quiet

FORMAT = 1
RECORD = "build.json"
UNFINISHED = "unfinished"
"""The subfolder in which a build is made. A failed one leaves its logs there."""
LOGS = "logs"

_MARK = ".clhls"
"""An empty file that tells `UNFINISHED` from a folder of the user's with that name."""


class Compiled(Protocol):
    """What a build needs of a `Program`."""

    def probed(self) -> Any: ...

    def report(self) -> dict[str, Any]: ...

    def least_periods(self) -> Mapping[str, tuple[float, Span]]: ...

    def save(self, folder: Path, *, bound_for: Path) -> object: ...


@dataclass(frozen=True)
class Build:
    """The contents of build.json."""

    target: str
    design_id: int
    bitstream: str
    sha256: str
    requested_clock_mhz: float
    clock_mhz: float
    fmax_mhz: float
    seed: int
    baud: int
    luts: int
    ffs: int
    dsps: int
    brams: int
    rates: dict[str, int] = field(default_factory=dict)
    """The elements in a second of each stream whose endpoint sets its rate."""
    link_clock_mhz: float | None = None
    """Also that of a DRAM."""
    address: str | None = None
    host: str | None = None


def read_build(folder: Path) -> Build:
    """Raises `ToolchainError` unless the folder holds a whole build. Unknown keys are ignored."""
    try:
        fields = json.loads((folder / RECORD).read_text(encoding="utf-8-sig"))
        if (found := fields.pop("format")) != FORMAT:
            raise ToolchainError(f"{folder} has format {found}; this clhls reads {FORMAT}")
        fields = {"rates": {}, **dict.fromkeys(("link_clock_mhz", "address", "host")), **fields}
        build = Build(**{name: fields[name] for name in Build.__dataclass_fields__})
        if _digest(folder / build.bitstream) != build.sha256:
            raise ToolchainError(f"{folder / build.bitstream} has changed since it was built")
    except KeyError as cause:
        raise ToolchainError(f"{folder / RECORD} is damaged: it has no {cause}") from cause
    except (OSError, ValueError, TypeError, AttributeError) as cause:
        raise ToolchainError(f"{folder} holds no build made by `clhls build`: {cause}") from cause
    return build


def build_board(
    program: Compiled,
    manifest: Manifest,
    board: Board,
    folder: Path,
    *,
    seeds: Sequence[int] = (1, 2, 3),
    raise_clock: bool = True,
    memory_mhz: float | None = None,
    network: Network | None = None,
    progress: Progress = quiet,
) -> Build:
    """With `raise_clock`, the kernels get the rate that timing allows, unless they have endpoints.

    Nothing that `folder` held is touched before the new bitstream is complete.
    """
    target, flow = board.target, FLOWS[board.target.family.name]
    _check_board(manifest, board, memory_mhz, network)
    flow.nextpnr.require()
    check_fit(program.report(), target)
    staging = folder / UNFINISHED
    work = _clear(staging)
    progress("writing the Verilog and the report")
    program.save(staging, bound_for=folder)
    rates: dict[str, int] = {}

    def elaborate(fitting: Fitting) -> BoardDesign:
        design = BoardDesign(board, fitting, probed := program.probed(), manifest)
        rates.update(_rates(program, design.endpoints))
        (staging / probes.FILE_NAME).write_bytes(probed.table.to_json())
        return design

    # An endpoint divides the kernels' clock, so its logic is for one rate.
    is_tunable = manifest.host_streams == manifest.streams
    link_mhz = memory_mhz or board.link_mhz
    goal = Goal(manifest.clock_mhz, link_mhz, network, seeds, is_tunable, raise_clock)
    closed = close_timing(board, goal, elaborate, work, progress)
    name = f"{manifest.name}.{flow.bitstream}"
    arguments = flow.packer_arguments(board.part, closed.routed.name, name)
    flow.packer.run(arguments, work / "pack.log", "writing the bitstream", progress)
    for routed in work.glob("routed*"):
        routed.unlink()
    build = Build(
        target=board.name,
        design_id=manifest.design_id,
        bitstream=name,
        sha256=_digest((work / name).rename(staging / name)),
        requested_clock_mhz=manifest.clock_mhz,
        clock_mhz=round(closed.pll.output_mhz, 4),
        fmax_mhz=round(closed.fmax_mhz, 2),
        seed=closed.seed,
        baud=board.baud if board.ethernet else link_rate(board.baud, closed.link_mhz)[0],
        rates=rates,
        link_clock_mhz=round(closed.link_mhz, 4) if manifest.needs_host else None,
        address=str(network.address) if network else None,
        host=str(network.host) if network else None,
        **asdict(closed.used),
    )
    text = json.dumps({"format": FORMAT, **asdict(build)}, indent=2) + "\n"
    (staging / RECORD).write_text(text, encoding="utf-8")
    # Only the main thread is interrupted, and it waits for this one even then.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_publish, staging, folder).result()
    return build


def _check_board(
    manifest: Manifest, board: Board, memory_mhz: float | None, network: Network | None
) -> None:
    if manifest.bus_width != board.target.bus_width:
        raise ToolchainError(
            f"the memory of {board.name} is {board.target.bus_width} bits wide, not "
            f"{manifest.bus_width}; leave out --bus-width"
        )
    if isinstance(chip := board.memory, SdramChip):
        if not chip.least_clock_mhz <= (mhz := memory_mhz or board.link_mhz) <= chip.max_clock_mhz:
            raise ToolchainError(
                f"the memory of {board.name} runs at {chip.least_clock_mhz:g} to "
                f"{chip.max_clock_mhz:g} MHz, not {mhz:g}"
            )
    elif memory_mhz:
        raise ToolchainError(
            f"the memory of {board.name} is on the kernels' clock; leave out --memory-clock"
        )
    if network and not board.ethernet:
        raise ToolchainError(f"{board.name} is not on Ethernet; leave out --address and --host")
    if board.ethernet and manifest.needs_host and not network:
        raise ToolchainError(
            f"{board.name} is on Ethernet; give it a free IPv4 address with --address, and that of "
            "the one machine which it may answer with --host"
        )
    for stream in manifest.host_streams:
        if stream.size_bytes > MOST_ELEMENT_BYTES:
            raise ToolchainError(
                f"stream '{stream.name}' has elements of {stream.size_bytes:,} bytes, "
                f"and a board's link carries up to {MOST_ELEMENT_BYTES:,}"
            )


def _rates(program: Compiled, endpoints: Sequence[Endpoint]) -> Iterator[tuple[str, int]]:
    """Of the endpoints that cannot wait. Refuses a kernel that is sure to be too slow for one."""
    for each in endpoints:
        if each.period_cycles is None:
            continue
        yield each.request.stream.name, round(each.request.clock_hz / each.period_cycles)
        cycles, span = program.least_periods().get(each.request.stream.name, (0, None))
        if span and cycles > each.period_cycles:
            raise each.request.error(
                f"it moves an element every {each.period_cycles:.4g} cycles, and the loop at "
                f"{span.file}:{span.line} takes at least {cycles:.4g}; speed that up, raise "
                "--clock or lower the rate"
            )


def _clear(staging: Path) -> Path:
    """Gives an empty folder for the logs. Only what a build left is removed."""
    if staging.is_dir() and any(staging.iterdir()):
        if not (staging / _MARK).exists():
            raise ToolchainError(
                f"a build is made in {staging}, which holds other files; give -o another folder"
            )
        shutil.rmtree(staging)
    staging.mkdir(parents=True, exist_ok=True)
    (staging / _MARK).touch()
    (staging / LOGS).mkdir()
    return staging / LOGS


def _publish(staging: Path, folder: Path) -> None:
    """Replaces the last build's files and no others. The record, their seal, goes last."""
    for stale in (folder / LOGS).glob("nextpnr-seed*"):  # every other log is overwritten
        stale.unlink()
    shutil.copytree(staging / LOGS, folder / LOGS, dirs_exist_ok=True)
    for path in sorted(staging.iterdir(), key=lambda path: path.name == RECORD):
        if path.is_file() and path.name != _MARK:
            path.replace(folder / path.name)
    shutil.rmtree(staging)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
