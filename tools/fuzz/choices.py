"""Makes the loop-nest optimiser choose at random, with tiles so small that tests can cross them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from math import prod
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from clhls import compilation
from clhls.cost.time import Time
from clhls.nests import expansion, model, optimise, search, small_launches, survey, variants
from clhls.nests.estimate import NOTHING, Estimate, Size
from clhls.nests.tiles import search as tiles
from clhls.nests.windows import build as windows
from clhls.nests.windows import chain
from clhls.refine import loop, moves
from clhls.refine.search import Search

_ANY_ESTIMATE = Estimate(Time(NOTHING, NOTHING, NOTHING), Size(), NOTHING)


@contextmanager
def unplanned() -> Iterator[None]:
    """The compiler stops after the passes, which is all that the interpreter needs."""

    def passes_only(passes, options, target):
        module = passes.optimise(Search(options, target).version(options.level))
        return module, SimpleNamespace(kernels=[SimpleNamespace(kernel=x) for x in module.kernels])

    with patch.object(compilation, "plan_program", passes_only):
        yield


@contextmanager
def first_design() -> Iterator[None]:
    """The planner keeps the optimiser's first design, even if that is over the budget."""
    with (
        patch.object(loop, "next_attempt", moves.start),
        patch.object(loop, "choose", lambda search: search.trials[0]),
    ):
        yield


@contextmanager
def random_choices(seed: int) -> Iterator[None]:
    """The choices are only ever among rewrites that the optimiser holds to be right. No estimate
    matters then, so the model is spared the search for dependences.
    """
    rng = Random(seed)
    most_lanes = rng.choice([2, 3, 4, 4, 4, 4, 6, 9])  # the time to compile grows with them

    def try_a_few(self):
        points = iter(lambda: tuple(rng.randrange(len(x)) for x in self._scales), None)
        tilings = (x for x in map(self._tiling, points) if prod(x.lanes) <= most_lanes)
        for tiling in islice(tilings, 2):
            self._estimate(tiling)

    def any_design(self, forms, start, room):
        design = self.design(rng.choice([*forms]), {})
        for _ in range(3):
            others = self._moves(design, cheap=False)
            design = rng.choice(
                [x for x in others if len(x.chosen) > len(design.chosen)] or [design]
            )
        return [design]

    def as_written(self, forms, room):
        return self.design(next(iter(forms)), {})

    def all_of(options, prices):
        return [*options]

    replacements = [
        (model, "record_dependences", lambda kernel: kernel),
        (model, "coalesce", lambda kernel: kernel),
        (tiles._Search, "run", try_a_few),
        (tiles, "_LANES", (1, 2, 3)),
        (tiles, "_EXTENTS", (1, 2, 1, 3, 4, 8)),
        (tiles, "frontier", all_of),
        (survey, "frontier", all_of),
        (survey, "_LANES", (rng.choice([2, 4]),)),
        (survey.Survey, "_estimate", lambda *_: _ANY_ESTIMATE),
        (survey, "_GAIN", 0),
        (windows, "_STRIP_STEPS", {1: (), 2: (9,), 3: (9, 9)}),
        (chain.Chain, "strip_columns", rng.choice([1, 3, 5, 40])),
        (chain, "_LEAST_STRIP", 0),
        (windows, "_WHOLE_ROW_GAIN", 1),
        (variants, "_LEAST_REUSE", 0),
        (expansion, "_STRIP_TRIPS", rng.choice([1, 3, 4])),
        *[(optimise, "with_small_launches", lambda *_: None)] * (rng.random() < 0.6),
        (small_launches, "_TRIED_GAIN", 0),
        (small_launches, "_TESTED_GAIN", 0),
        (small_launches, "_MOST_WORDS", rng.choice([256, 512, 2048])),
        (small_launches, "_sizes", lambda *_: [rng.choice([4, 8, 16])]),
        (search.Search, "cheapest", as_written),
        (search.Search, "ladder", any_design),
    ]
    with ExitStack() as patched:
        for owner, name, value in replacements:
            patched.enter_context(patch.object(owner, name, value))
        yield
