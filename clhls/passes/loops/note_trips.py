"""Notes on each loop how often it is likely to run, while its bounds are still plain arithmetic."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.trips import Trips, typical_size
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Loop, walk
from clhls.ir.rewriter import Rewriter


def note_trips(kernel: Kernel) -> Kernel:
    kernel = Rewriter().run(kernel)
    # A rewrite changes the depth of a nest, but all versions of a kernel must be timed alike.
    forecast = kernel.notes.forecast
    trips = Trips(kernel.body, forecast.size if forecast else typical_size(kernel.body))
    for loop in (node for node in walk(kernel.body) if isinstance(node, Loop)):
        likely = max(round(trips[loop]), 1) * loop.hints.unrolled
        loop.hints = replace(loop.hints, likely_trips=likely)
    return kernel
