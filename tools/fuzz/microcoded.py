"""Makes every kernel that can be run as microcode, whatever its size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from clhls import driver
from clhls.microcode.machine import can_be_microcoded
from clhls.refine.attempts import Attempt
from clhls.refine.search import Search
from clhls.target import Resources


@contextmanager
def microcoded(room: Resources) -> Iterator[None]:
    """Each may spend `room` on a multiplier and on circuits."""
    plan_program, first = driver.plan_program, Search.first

    def planned(passes, options, target):
        version = replace(first(Search(options, target)).version, level="s")
        kernels = filter(can_be_microcoded, passes.optimise(version).kernels)
        rooms = tuple((each.name, room) for each in kernels)
        attempt = Attempt(replace(version, microcode=rooms))
        with (
            patch.object(Search, "first", lambda self: attempt),
            patch.object(Search, "after", lambda self, trial: setattr(self, "best", trial)),
        ):
            return plan_program(passes, options, target)

    with patch.object(driver, "plan_program", planned):
        yield
