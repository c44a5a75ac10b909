"""A bitstream for a whole board, and the folder that holds it."""

from __future__ import annotations

import gc
import hashlib
import json
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from amaranth.hdl import UnusedElaboratable

from clhls.boards.board import BUS_WIDTH, Board
from clhls.boards.clocking import Pll, nearest_pll
from clhls.boards.design import BoardDesign
from clhls.boards.endpoints.kinds import Endpoint
from clhls.diagnostics import Span
from clhls.errors import ToolchainError
from clhls.manifest import Manifest
from clhls.rtl_templates.board.link_pipes import MOST_ELEMENT_BYTES
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.board.uart import link_rate
from clhls.target import Resources, Target
from clhls.toolchain.fit import check_fit
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.implement import Placement, map_to_cells, place_and_route
from clhls.toolchain.yowasp import Progress, Stalled, quiet

FORMAT = 1
RECORD = "build.json"
UNFINISHED = "unfinished"
"""The subfolder in which a build is made. A failed one leaves its logs there."""
LOGS = "logs"

_MARK = ".clhls"
"""An empty file that tells `UNFINISHED` from a folder of the user's with that name."""
_ROUTED = "routed"
_CLOCK_STEPS = 4
_STEP_MARGIN = 0.97
"""A slower design is synthesized anew, so it may come out a little worse than the last."""
_HOPELESS = 0.85
"""Seeds differ by less than this, so a clock that is missed by more is given up at once."""


class Compiled(Protocol):
    """What a build needs of a `Program`."""

    def component(self) -> Any: ...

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


def read_build(folder: Path) -> Build:
    """Raises `ToolchainError` unless the folder holds a whole build. Unknown keys are ignored."""
    try:
        fields = json.loads((folder / RECORD).read_text(encoding="utf-8-sig"))
        if (found := fields.pop("format")) != FORMAT:
            raise ToolchainError(f"{folder} has format {found}; this clhls reads {FORMAT}")
        fields.setdefault("rates", {})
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
    progress: Progress = quiet,
) -> Build:
    """Tries each seed and then slower clocks, until timing is met.

    Nothing that `folder` held is touched before the new bitstream is complete.
    """
    target, flow = board.target, FLOWS[board.target.family.name]
    _check_board(manifest, board)
    flow.nextpnr.require()
    check_fit(program.report(), target)
    staging = folder / UNFINISHED
    work = _clear(staging)
    progress("writing the Verilog and the report")
    program.save(staging, bound_for=folder)

    rates: dict[str, int] = {}

    def elaborate(pll: Pll) -> BoardDesign:
        design = BoardDesign(board, pll, program.component(), manifest)
        rates.update(_rates(program, design.endpoints))
        return design

    pll, seed, placement = _meet_timing(board, manifest.clock_mhz, elaborate, work, seeds, progress)
    name = f"{manifest.name}.{flow.bitstream}"
    arguments = flow.packer_arguments(board.part, _ROUTED, name)
    flow.packer.run(arguments, work / "pack.log", "writing the bitstream", progress)
    (work / _ROUTED).unlink()
    bitstream = (work / name).rename(staging / name)
    build = Build(
        target=board.name,
        design_id=manifest.design_id,
        bitstream=name,
        sha256=_digest(bitstream),
        requested_clock_mhz=manifest.clock_mhz,
        clock_mhz=round(pll.output_mhz, 4),
        fmax_mhz=round(placement.slowest_mhz, 2),
        seed=seed,
        baud=link_rate(board.baud, pll.output_mhz)[0],
        rates=rates,
        **asdict(placement.used),
    )
    text = json.dumps({"format": FORMAT, **asdict(build)}, indent=2) + "\n"
    (staging / RECORD).write_text(text, encoding="utf-8")
    # Only the main thread is interrupted, and it waits for this one even then.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_publish, staging, folder).result()
    return build


def _check_board(manifest: Manifest, board: Board) -> None:
    if manifest.bus_width != BUS_WIDTH:
        raise ToolchainError(
            f"the memory of {board.name} is {BUS_WIDTH} bits wide, not {manifest.bus_width}; "
            "leave out --bus-width"
        )
    if isinstance(board.memory, SdramChip) and manifest.clock_mhz > board.memory.max_clock_mhz:
        raise ToolchainError(
            f"the SDRAM of {board.name} runs at up to {board.memory.max_clock_mhz:g} MHz, "
            f"not {manifest.clock_mhz:g}"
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


def _meet_timing(
    board: Board,
    clock_mhz: float,
    elaborate: Callable[[Pll], BoardDesign],
    work: Path,
    seeds: Sequence[int],
    progress: Progress,
) -> tuple[Pll, int, Placement]:
    """Leaves the routed design in `work`."""
    family = board.target.family.name
    flow, misses = FLOWS[family], []
    pins = f"top.{flow.constraints}"
    for _ in range(_CLOCK_STEPS):
        if (pll := nearest_pll(family, board.oscillator_mhz, clock_mhz)) is None:
            misses.append(f"the PLL of {board.name} makes no clock as slow as {clock_mhz:.4g} MHz")
            break
        progress(f"elaborating for {pll.output_mhz:.4g} MHz")
        files = _prepare(board, partial(elaborate, pll))
        (work / pins).write_text(files[pins], encoding="utf-8", newline="\n")
        target = replace(board.target, clock_mhz=pll.output_mhz)
        sources = {x: text for x, text in files.items() if "_library" in x}
        ffs = map_to_cells(files["top.il"], sources, target, work, progress)
        seed, placed = _try_seeds(
            target, work, seeds, flow.board_arguments(pins, _ROUTED), progress
        )
        if placed.slowest_mhz >= pll.output_mhz:
            return pll, seed, replace(placed, used=placed.used + Resources(ffs=ffs))
        misses.append(f"it reached {placed.slowest_mhz:.4g} MHz of {pll.output_mhz:.4g}")
        progress(f"timing was missed: {misses[-1]}")
        clock_mhz = placed.slowest_mhz * _STEP_MARGIN
    raise ToolchainError(f"the design does not meet timing: {'; '.join(misses)}\n  logs: {work}")


def _prepare(board: Board, elaborate: Callable[[], BoardDesign]) -> Any:
    """The RTLIL and the constraints. Amaranth would warn of a refused design's parts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnusedElaboratable)
        try:
            return board.platform().prepare(elaborate(), emit_src=False).files
        except ToolchainError as error:
            message = str(error)
        gc.collect()
    raise ToolchainError(message)


def _try_seeds(
    target: Target, work: Path, seeds: Sequence[int], arguments: list[str], progress: Progress
) -> tuple[int, Placement]:
    """The best. If it meets timing it was also the last, so its routed design is in `work`."""
    placements: dict[int, Placement] = {}
    for seed in seeds:
        try:
            placements[seed] = place_and_route(target, work, seed, arguments, progress)
        except Stalled:
            if seed == seeds[-1] and not placements:
                raise
            continue
        best_mhz = max(placed.slowest_mhz for placed in placements.values())
        if not _HOPELESS * target.clock_mhz <= best_mhz < target.clock_mhz:
            break
    return max(placements.items(), key=lambda pair: pair[1].slowest_mhz)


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
