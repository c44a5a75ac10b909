"""Gives caches and lanes to a nest that gathers from a buffer, as a sparse matrix's rows do.

Each gather takes a whole beat of the bus, and on an SDRAM it opens a row. But the inner loop's
invocations are likely to come back to the same elements. The kind of a unit changes no result.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Load, Loop, Node, Op
from clhls.ir.rewriter import Rewriter
from clhls.nests.lanes import lanes_for, with_lanes
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.nests.prices import Prices
from clhls.nests.sketch import Sketch


class Gathers:
    def __init__(self, nest: Nest, loads: Collection[Load]) -> None:
        self._nest, self._loads = nest, loads
        self._loops, self.most_lanes = lanes_for(nest, loads)

    def build(self, lanes: int) -> Kernel:
        marker = _Marker(self._loads)
        kernel = marker.run(self._nest.kernel)
        loops = [marker.copies[each] for each in self._loops]
        return tidied(with_lanes(kernel, loops, lanes))

    def describe(self, lanes: int) -> Rewrite:
        names = ", ".join(dict.fromkeys(f"'{each.memory.name}'" for each in self._loads))
        sketch = Sketch()
        sketch.nest(self._nest.root, self._loops, lanes)
        summary = f"gathers {names} through " + (
            f"the caches of {lanes} lanes" if lanes > 1 else "a cache"
        )
        return Rewrite(self._nest.root.span, summary, lanes, code=sketch.lines)


def find_gathers(nest: Nest, prices: Prices) -> Gathers | None:
    """For an outlined loop, in the innermost loops that it holds directly."""
    if prices.memory.is_on_chip:  # a cache would be no faster
        return None
    inner = (each for each in loops_in(nest.root.body) if not loops_in(each.body))
    loads = [x for loop in inner for x in _gathers(loop.body) if nest.is_read_only(x.memory)]
    return Gathers(nest, loads) if loads else None


def _gathers(body: list[Node]) -> list[Load]:
    """The loads from buffers at addresses that the same iteration has loaded."""
    loaded: set[Node] = set()
    for node in body:
        if isinstance(node, Load) or (isinstance(node, Op) and not loaded.isdisjoint(node.args)):
            loaded.add(node)
    return [x for x in body if isinstance(x, Load) and is_global(x) and x.offset in loaded]


class _Marker(Rewriter):
    def __init__(self, loads: Collection[Load]) -> None:
        super().__init__()
        self._loads = loads
        self.copies: dict[Loop, Loop] = {}

    def iteration(self, loop: Loop, copy: Loop) -> None:
        self.copies[loop] = copy
        super().iteration(loop, copy)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Load) and node in self._loads:
            return self.copy(replace(node, revisits=True), self.args(node))
        return super().node(node)
