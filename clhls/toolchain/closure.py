"""Timing closure: the seeds and the clocks with which a board's design meets timing."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amaranth.hdl import UnusedElaboratable

from clhls.boards.board import Board
from clhls.boards.clocking import Pll, nearest_pll
from clhls.boards.design import BoardDesign, Fitting
from clhls.boards.network import Network
from clhls.errors import ToolchainError
from clhls.target import Resources, Target
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.implement import Placement, map_to_cells, place_and_route
from clhls.toolchain.retune import retune
from clhls.toolchain.yowasp import Progress, Stalled

_CLOCK_STEPS = 4
_STEP_MARGIN = 0.97
"""A slower design is synthesized anew, so it may come out a little worse than the last."""
_JITTER_MARGIN = 0.98
_HOPELESS = 0.85
"""Seeds differ by less than this, so a clock that is missed by more is given up at once."""


@dataclass(frozen=True)
class Goal:
    clock_mhz: float
    """What the kernels were scheduled for."""
    link_mhz: float
    network: Network | None
    seeds: Sequence[int]
    is_tunable: bool
    """Whether the logic is the same at any rate of the kernels' clock."""
    may_raise: bool


@dataclass(frozen=True)
class Closure:
    pll: Pll
    link_mhz: float
    seed: int
    fmax_mhz: float
    """Of the kernels' clock."""
    used: Resources
    routed: Path


def close_timing(
    board: Board,
    goal: Goal,
    elaborate: Callable[[Fitting], BoardDesign],
    work: Path,
    progress: Progress,
) -> Closure:
    """Tries each seed, and then slower clocks."""
    family, clock_mhz, link_mhz = board.target.family.name, goal.clock_mhz, goal.link_mhz
    flow, misses = FLOWS[family], list[str]()

    def pll_for(mhz: float) -> Pll:
        if (pll := nearest_pll(family, board.oscillator_mhz, mhz)) is None:
            misses.append(f"the PLL of {board.name} makes no clock as slow as {mhz:.4g} MHz")
            raise _failure(misses, work)
        return pll

    for _ in range(_CLOCK_STEPS):
        pll = pll_for(clock_mhz)
        progress(f"elaborating for {pll.output_mhz:.4g} MHz")
        files, link_mhz = _prepare(board, elaborate, Fitting(pll, link_mhz, goal.network))
        target = replace(board.target, clock_mhz=pll.output_mhz)
        seed, placed = _implement(target, files, work, goal, progress)
        fmax_mhz, share = placed.kernel_mhz, placed.fixed_share
        is_met, routed = fmax_mhz >= pll.output_mhz, placed.routed
        misses += [] if is_met else [f"it reached {fmax_mhz:.4g} MHz of {pll.output_mhz:.4g}"]
        if share >= 1 and (is_met or goal.is_tunable):
            allowed_mhz = _JITTER_MARGIN * (
                flow.trusted_mhz(fmax_mhz, placed.used) if is_met else fmax_mhz
            )
            if not is_met or (goal.is_tunable and goal.may_raise and allowed_mhz > pll.output_mhz):
                retune(target, routed, pll := pll_for(allowed_mhz), progress)
            return Closure(pll, link_mhz, seed, fmax_mhz, placed.used, routed)
        if share < 1:
            misses.append(f"the link, the memory or the video reached {share:.0%} of its clock")
            if board.ethernet or family != "ecp5":
                break
            link_mhz *= share * _STEP_MARGIN
        progress(f"timing was missed: {misses[-1]}")
        clock_mhz = clock_mhz if is_met else fmax_mhz * _STEP_MARGIN
    raise _failure(misses, work)


def _failure(misses: Sequence[str], work: Path) -> ToolchainError:
    return ToolchainError(f"the design does not meet timing: {'; '.join(misses)}\n  logs: {work}")


def _prepare(
    board: Board, elaborate: Callable[[Fitting], BoardDesign], fitting: Fitting
) -> tuple[Any, float]:
    """The design's files, and its link's clock. Amaranth would warn of a refused design's parts."""

    def prepare(design: BoardDesign) -> tuple[Any, float]:
        return board.platform().prepare(design, emit_src=False).files, design.link_mhz

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnusedElaboratable)
        try:
            return prepare(elaborate(fitting))
        except ToolchainError as error:
            message = str(error)
        gc.collect()
    raise ToolchainError(message)


def _implement(
    target: Target, files: Any, work: Path, goal: Goal, progress: Progress
) -> tuple[int, Placement]:
    """The best seed. The clocks that cannot change count first."""
    flow = FLOWS[target.family.name]
    pins = f"top.{flow.constraints}"
    (work / pins).write_text(files[pins], encoding="utf-8", newline="\n")
    sources = {x: text for x, text in files.items() if "_library" in x or x.startswith("clhls_")}
    cells = map_to_cells(files["top.il"], sources, target, work, progress, files[pins])
    placements: dict[int, Placement] = {}

    def merit(seed: int) -> tuple[float, float]:
        return min(placements[seed].fixed_share, 1), placements[seed].kernel_mhz / target.clock_mhz

    for seed in goal.seeds:
        try:
            placements[seed] = place_and_route(target, work, cells, seed, pins, progress)
        except Stalled:
            if seed == goal.seeds[-1] and not placements:
                raise
            continue
        if target.family.name != "ecp5":  # the link is on the oscillator, unknown to nextpnr
            wanted_mhz = dict.fromkeys(placements[seed].fmax_mhz, goal.link_mhz)
            placements[seed] = replace(placements[seed], wanted_mhz=wanted_mhz)
        fixed, kernels = max(map(merit, placements))
        if not _HOPELESS <= (fixed if fixed < 1 else kernels) < 1:
            break
    best = max(placements, key=merit)
    return best, placements[best]
