"""Finds the global accesses that go to the next element in each iteration.

If their loop runs one invocation at a time, their units need only the first address. That saves
the pipeline's counter, and the units' queues and comparisons of addresses.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

from clhls.analysis.counted import constant_step, varying
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Carried, Const, Load, Loop, Node, Op, Store, walk
from clhls.ir.opcodes import Opcode
from clhls.plan.design import Body
from clhls.plan.units import LoadPlan
from clhls.schedule.loops.persistent import persistent_values
from clhls.schedule.lsu.scoreboards import may_be_watched
from clhls.target import Target

Path = list[Node]
"""From a counter to the address that is made of it."""


class SequentialLoops:
    """Which loops get sequential units. Each draft of the plan may show more that can."""

    def __init__(self, kernel: Kernel, known: Mapping[int, bool], target: Target) -> None:
        """`known` is `Needs.sequential`."""
        body = kernel.body
        loops = [node for node in walk(body) if isinstance(node, Loop)]
        handed_on = persistent_values(body)
        found = {loop.hints.label: _paths(loop, handed_on, kernel, target) for loop in loops}
        self._paths = {label: paths for label, paths in found.items() if paths}
        outermost = (node.hints.label for node in body if isinstance(node, Loop))
        self.known = {**{label: True for label in outermost if label in self._paths}, **known}

    @property
    def paths(self) -> dict[Node, Path]:
        chosen = (paths for label, paths in self._paths.items() if self.known.get(label))
        return {access: path for paths in chosen for access, path in paths.items()}

    def learned(self, draft: Body) -> dict[int, bool]:
        """A loop that stops being fit is never chosen again, so the drafts come to an end."""
        fit = {
            plan.loop.hints.label
            for plan in draft.all_loops()
            if plan.exclusive and not _prefetches(plan.body)
        }
        found = {label: True for label in self._paths if label in fit}
        return found | {label: was and label in fit for label, was in self.known.items()}


def _prefetches(body: Body) -> bool:
    """A prefetcher gains by reading on into the next invocation, which a restart would undo."""
    return any(isinstance(u, LoadPlan) and u.kind == "prefetching" for u in body.units.values())


def _paths(
    loop: Loop, handed_on: Container[Node], kernel: Kernel, target: Target
) -> dict[Node, Path]:
    inside = varying(loop)
    watched = may_be_watched(loop, kernel.dependences)
    found: dict[Node, Path] = {}
    for node in loop.body:
        if isinstance(node, Load | Store) and is_global(node) and node.site not in watched:
            size = node.size_bytes
            if size == node.align_bytes <= target.bus_width // 8:
                path = _path(node.offset, size.bit_length() - 1, inside)
                bits = target.address_bits - (size.bit_length() - 1)
                if path and path[0] not in handed_on and min(n.width for n in path) >= bits:
                    found[node] = path
    return found


def _path(value: Node, zeros: int, inside: Container[Node]) -> Path | None:
    """If the value grows by 2**zeros in each iteration, for plain reasons."""
    match value:
        case Carried() if value in inside and not zeros and constant_step(value) == 1:
            return [value]
        case Op(code=Opcode.ZEXT, args=[source]):
            pass
        case Op(code=Opcode.CONCAT, args=[Const(value=0) as low, source]) if low.width == zeros:
            zeros = 0
        case Op(code=Opcode.ADD, args=[a, b]) if (a in inside) != (b in inside):
            source = a if a in inside else b
        case _:
            return None
    path = _path(source, zeros, inside)
    return path and [*path, value]
