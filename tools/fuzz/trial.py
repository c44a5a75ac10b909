"""Runs one generated case at each level, and shrinks it if a level disagrees."""

from __future__ import annotations

import signal
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import clhls
from tests import harness
from tests.collisions import spoilt_collisions
from tools.fuzz.cached import tiny_caches
from tools.fuzz.channels import Channels
from tools.fuzz.choices import first_design, random_choices, unplanned
from tools.fuzz.cold import Cold
from tools.fuzz.counters import Counters
from tools.fuzz.cursors import Cursors
from tools.fuzz.forms import Forms
from tools.fuzz.handovers import Handovers
from tools.fuzz.lanes import Lanes
from tools.fuzz.microcoded import ROOMS, microcoded
from tools.fuzz.mutants import directly_written, mutant
from tools.fuzz.ndrange import NDRange
from tools.fuzz.nests import Nests
from tools.fuzz.pieces import Piece, render, shrink
from tools.fuzz.places import Places
from tools.fuzz.recurrences import Recurrences
from tools.fuzz.rings import Rings
from tools.fuzz.statements import Case
from tools.fuzz.streams import Streams
from tools.fuzz.tasks import Floats, Language, Loops

_Writer = (
    Language
    | Streams
    | Places
    | Cursors
    | Recurrences
    | Rings
    | Nests
    | NDRange
    | Channels
    | Counters
    | Handovers
)
_WRITERS: dict[str, type[_Writer]] = {
    "language": Language,
    "floats": Floats,
    "loops": Loops,
    "streams": Streams,
    "places": Places,
    "cursors": Cursors,
    "recurrences": Recurrences,
    "rings": Rings,
    "nests": Nests,
    "forms": Forms,
    "lanes": Lanes,
    "cold": Cold,
    "ndrange": NDRange,
    "channels": Channels,
    "counters": Counters,
    "handovers": Handovers,
}
PROFILES = [*_WRITERS, "mutants"]

Arrays = list[Any]

_POCL_OPTIONS = "-cl-opt-disable"
"""Its optimiser takes far longer than these kernels take to run."""
_MAX_CYCLES = 300_000
_MAX_CYCLES_TOGETHER = 30_000
"""A kernel that polls in vain looks busy, so only this ends it."""


@dataclass(frozen=True)
class Recipe:
    """All that decides a case and how it is run."""

    profile: str
    seed: int
    size: int = 12
    hardware: str | None = None
    """The simulator, if the hardware is run too."""
    least_queues: bool = False
    small: bool = False
    """Whether the design must fit a random part of the LUTs that its fastest form takes."""
    microcode: bool = False
    caches: bool = False

    def case(self) -> Case:
        rng = Random(f"{self.profile} {self.seed}")
        if self.profile == "mutants":
            written = Recipe(rng.choice(list(_WRITERS)), self.seed, 4).case()
            return mutant(rng, rng.choice([directly_written(), [render(written.source)]]))
        size = rng.randint(-(-self.size // 3), self.size)
        case = _WRITERS[self.profile](rng, f"_{self.seed}", size).case()
        return replace(case, options=f"{case.options} -O3") if self.caches else case


@dataclass(frozen=True)
class Failure:
    level: str
    cause: str
    """What tells this failure from others, and stays the same as the case shrinks."""
    message: str


def references(cases: Sequence[Case]) -> list[Arrays | None]:
    """What PoCL gives for each case. Building them together saves most of its time."""
    plain = [case for case in cases if case.calls and not case.has_channels]
    text = "".join(render(case.source) for case in plain)
    program = plain and harness.build_on_pocl(text, _POCL_OPTIONS)
    return [harness.run_on_pocl(program, c.calls) if c in plain else None for c in cases]


def attempt(
    recipe: Recipe, case: Case, text: str, want: Arrays | None, last: str | None = None
) -> Failure | None:
    """The first level, up to `last`, that fails. With no reference, the emulator's is taken."""
    levels = ["compiler", *harness.SOFTWARE, *["stalling"] * bool(recipe.hardware)]
    last = last if case.calls else "compiler"
    rng, level = Random(recipe.seed), levels[0]
    memory = {"latency": rng.choice([1, 2, 7, 7, 40]), "stall": rng.choice([0, 0.1, 0.3, 0.6])}
    try:
        seconds = 600 if recipe.hardware else 90 if recipe.small else 20  # for up to three builds
        with warnings.catch_warnings(), _deadline(seconds):
            warnings.simplefilter("error", clhls.KernelWarning)
            with _steered(recipe, case, rng):
                program = _built(recipe, case, text)
            for level in levels[1 : levels.index(last) + 1 if last else None]:
                most = _MAX_CYCLES_TOGETHER if recipe.profile == "handovers" else _MAX_CYCLES
                settings = {
                    "seed": recipe.seed,
                    "max_cycles": most * (100 if recipe.microcode else 1),
                }
                if level == "stalling":
                    is_cached = recipe.hardware == "native"
                    with nullcontext() if is_cached else spoilt_collisions():
                        device = program.open(recipe.hardware, **memory, **settings)
                else:
                    device = harness.open_level(program, level, **settings)
                with device:
                    got = harness.execute(device, case.calls, case.has_channels).arrays
                harness.assert_same(got, want := want or got, "wrong result")
    except Exception as error:
        if isinstance(error, clhls.CompileError) and not case.calls:
            return None
        return Failure(level, _cause(error), "".join(traceback.format_exception(error, limit=-3)))
    return None


@contextmanager
def _steered(recipe: Recipe, case: Case, rng: Random) -> Iterator[None]:
    """Takes from the compiler the choices that are to be made at random."""
    with ExitStack() as steering:
        if recipe.microcode:
            steering.enter_context(microcoded(rng.choice(ROOMS)))
        elif recipe.caches:
            steering.enter_context(tiny_caches(rng.choice([4, 8, 64])))
        elif case.random_choices:
            steering.enter_context(random_choices(recipe.seed))
            if not recipe.small:
                steering.enter_context(first_design() if recipe.hardware else unplanned())
        yield


def _built(recipe: Recipe, case: Case, text: str) -> clhls.Program:
    def build(options: str, *, must_fit: bool = False) -> clhls.Program:
        fields = {"least_queues": recipe.least_queues, "must_fit": must_fit}
        return harness.build(text, options, target=case.target, **fields)

    program = build(case.options)
    if not recipe.small:
        return program
    luts = int(program.report()["area"]["luts"] * Random(recipe.seed).uniform(0.4, 1))
    try:
        return build(f"{case.options} --limit luts={luts}", must_fit=True)
    except clhls.CompileError as error:
        if "does not fit" not in str(error):
            raise
        return build("-Os")


def shrunk(recipe: Recipe, case: Case, failure: Failure, seconds: float) -> tuple[str, Failure]:
    """The smallest text found in that time that fails in the same way, and how it fails."""
    end, latest = time.process_time() + seconds, failure
    needs_pocl = failure.level == "emulator" and "assert_same" in failure.cause

    def fails(source: Piece) -> bool:
        nonlocal latest
        if time.process_time() > end:
            return False
        text, want = render(source), None
        if needs_pocl:
            if attempt(recipe, case, text, None, "emulator"):
                return False
            want = harness.run_on_pocl(harness.build_on_pocl(text, _POCL_OPTIONS), case.calls)
        found = attempt(recipe, case, text, want, failure.level)
        if found is None or (found.level, found.cause) != (failure.level, failure.cause):
            return False
        latest = found
        return True

    return render(shrink(case.source, fails)), latest


def _cause(error: Exception) -> str:
    name = type(error).__name__
    if isinstance(error, clhls.CompileError):
        return f"{name}: {str(error).splitlines()[0].partition('error: ')[2]}"
    if isinstance(error, TimeoutError):
        return name
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{name} in {Path(frame.filename).name}, {frame.name}"


@contextmanager
def _deadline(cpu_seconds: int) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TimeoutError(f"still running after {cpu_seconds} s")

    previous = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
