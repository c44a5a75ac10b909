"""Finds the values that wait so long in a pipeline that a block RAM is cheaper than registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from itertools import pairwise

from clhls.cost.cells import delay_area
from clhls.cost.chaining import Chain
from clhls.cost.delays import varying_bits
from clhls.cost.queues import worth
from clhls.ir.nodes import Node
from clhls.schedule.pipeline.graph import Graph
from clhls.target import Resources

_GAIN = 1.1
"""Flip-flops lie beside LUTs that are needed anyway, so a RAM must save clearly."""


def long_delays(
    graph: Graph, chain: Chain, leaving: Container[Node], last: int
) -> dict[tuple[Node, int], int]:
    """As `Cluster.delays` has them. A register stays on each side of a RAM, which is slow."""
    family, clock = chain.clock.target.family, chain.clock
    if last < 4 or family.delays.bram_read_ps > clock.budget_ps:
        return {}
    uses: dict[Node, set[int]] = defaultdict(set)
    for node, stage in chain.stage.items():
        for value in graph.operands[node]:
            uses[value].add(stage)
    for value in (each for each in chain.ready if each in leaving):
        uses[value].add(last)
    found = {}
    for value, stages in uses.items():
        first = chain.earliest([value])
        for young, old in pairwise(sorted({0, *(stage - first for stage in stages)})):
            steps = old - young - 2
            saved = worth(Resources(ffs=steps * varying_bits(value)))
            if steps > 2 and saved > _GAIN * worth(delay_area(family, value.width, steps)):
                found[value, old - 1] = steps
    return found
