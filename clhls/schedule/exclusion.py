"""Which clusters never hold tokens at the same time, and so can share hardware with no arbiter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from clhls.ir.nodes import Loop
from clhls.plan.design import Body, Cluster


@dataclass(frozen=True)
class _Step:
    """Where, in one body, a cluster is: that cluster itself, or inside a loop that it calls."""

    body: Body
    index: int
    loop: Loop | None


Path = tuple[_Step, ...]


def clusters_of(body: Body, path: Path = ()) -> Iterator[tuple[Path, Cluster]]:
    for index, cluster in enumerate(body.clusters):
        yield (*path, _Step(body, index, None)), cluster
        for operation in cluster.variable_latency:
            if isinstance(operation, Loop):
                yield from clusters_of(
                    body.loops[operation].body, (*path, _Step(body, index, operation))
                )


def never_together(a: Path, b: Path) -> bool:
    """Whether two clusters never hold tokens at the same time."""
    for x, y in zip(a, b, strict=False):
        if x != y:
            if x.index == y.index and x.loop and y.loop:
                return False  # called side by side
            first = 2 * min(x.index, y.index)
            last = max(2 * step.index + (2 if step.loop else 1) for step in (x, y))
            orders = x.body.orders
            return x.body.single or any(o.distance == 1 and o.covers(first, last) for o in orders)
    return False
