"""Makes the loop-nest optimiser choose at random, with tiles so small that tests can cross them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from clhls import driver
from clhls.nests import choices, optimise, search
from clhls.nests.tiles import search as tiles
from clhls.nests.windows import build as windows
from clhls.refine.search import Search


@contextmanager
def random_choices(seed: int, *, schedules: bool) -> Iterator[None]:
    """The choices are only ever among rewrites that the optimiser holds to be right.

    Unless it `schedules`, the compiler stops after the passes, which is all that the interpreter
    needs and takes half the time.
    """
    rng = Random(seed)

    def try_a_few(self):
        for _ in range(2):
            self._estimate(self._tiling(tuple(rng.randrange(len(x)) for x in self._scales)))

    def any_design(self, variants, start, room):
        design = self.design(rng.choice([*variants]), {})
        for _ in range(3):
            moves = [*self._moves(design, cheap=False)]
            design = rng.choice(moves or [design])
        return [design]

    def all_of(options, prices):
        return [*options]

    def unplanned(passes, options, target):
        module = passes.optimise(Search(options, target).first().version)
        return module, SimpleNamespace(kernels=[SimpleNamespace(kernel=x) for x in module.kernels])

    replacements = [
        *[(driver, "plan_program", unplanned)] * (not schedules),
        (tiles._Search, "run", try_a_few),
        (tiles, "_LANES", (1, 2, 3)),
        (tiles, "_EXTENTS", (1, 2, 1, 3, 4, 8)),
        (tiles, "frontier", all_of),
        (choices, "frontier", all_of),
        (choices, "_LANES", (2, 4)),
        (choices, "_GAIN", 0),
        (windows, "_STRIP_STEPS", {1: (), 2: (9,), 3: (9, 9)}),
        (windows, "_WHOLE_ROW_GAIN", 1),
        (optimise, "_LEAST_REUSE", 0),
        (optimise, "_SPECULATION_GAIN", rng.choice([0, 0, inf, inf, inf])),
        (optimise, "_MOST_TRIED_WORDS", rng.choice([1024, 2048, 4096])),
        (search.Search, "ladder", any_design),
    ]
    with ExitStack() as patched:
        for owner, name, value in replacements:
            patched.enter_context(patch.object(owner, name, value))
        yield
