"""Makes every kernel that can be run as microcode, whatever its size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from unittest.mock import patch

from clhls import compilation
from clhls.microcode import overlap
from clhls.microcode.sharing import can_be_microcoded, groups_of
from clhls.refine import loop
from clhls.refine.attempts import Machine
from clhls.refine.search import Search
from clhls.target import Resources

ROOMS = (
    Resources(),
    Resources(dsps=2),
    Resources(luts=400, dsps=2, brams=60),
    Resources(luts=900, dsps=0, brams=60),
    Resources(luts=600, dsps=4, brams=60),
    Resources(luts=1500, dsps=8, brams=60),
    Resources(luts=4000, dsps=16, brams=60),
)
"""From the bare datapath, with and without a multiplier, to one that has every part."""


@contextmanager
def microcoded(room: Resources) -> Iterator[None]:
    """Each datapath may take `room`. A loop overlaps its iterations even where that loses."""

    def planned(passes, options, target):
        version = replace(Search(options, target).version(options.level), level="s")
        kernels = {x.name: x for x in passes.optimise(version).kernels if can_be_microcoded(x)}
        machines = tuple(Machine(each, room) for each in groups_of(kernels.values()))
        version = replace(version, machines=machines)
        with (
            patch.object(loop, "next_attempt", lambda search: search.begin("microcode", version)),
            patch.object(loop, "choose", lambda search: search.trials[0]),
        ):
            return loop.plan_program(passes, options, target)

    with (
        patch.object(compilation, "plan_program", planned),
        patch.object(overlap, "_LEAST_GAIN", inf),
    ):
        yield
