"""What a kernel loses because its buffers may overlap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from clhls.analysis.affine import Affine
from clhls.analysis.counted import constant_step
from clhls.analysis.overlap import Overlap, may_alias
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Carried, Load, Loop, Result, Store, cone, walk
from clhls.ir.objects import Memory, Space

_NARROWEST_BUS_BYTES = 4


def gains_by_distinct_buffers(fast: Kernel, given: Kernel) -> bool:
    """Compares a kernel with its version for distinct buffers, after the same passes."""
    without = _Outline(given)
    return _Outline(fast).parts() != without.parts() or without.holds_up_a_recurrence()


class _Outline:
    def __init__(self, kernel: Kernel) -> None:
        self._affine = Affine(kernel.body)
        self._loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
        self._accesses = [node for node in walk(kernel.body) if isinstance(node, Access)]
        leaders = dict.fromkeys(recurrences(kernel.body).values())
        self._recurrent = {
            self._affine.nest(each)[-1]
            for each in leaders
            if not (isinstance(each, Carried) and constant_step(each))
        }
        """The loops that carry more than counters."""

    def parts(self) -> Counter[object]:
        """The loops, and the global accesses that each of them repeats."""
        affine = self._affine
        found = Counter[object](_path([*affine.nest(loop), loop]) for loop in self._loops)
        addresses = cone(access.offset for access in self._accesses)
        for access in (each for each in self._accesses if each.memory.space is Space.GLOBAL):
            nest = affine.nest(access)
            # A unit keeps its last beat, so loading one word again and again costs nothing, unless
            # other invocations of the loop come in between.
            if isinstance(access, Load) and access not in addresses and _is_one_word(access):
                moves_in = affine.nest(access.offset)
                nest = nest if moves_in and nest[-1] in self._recurrent else moves_in
            if nest:
                found[_path(nest), type(access), access.memory.argument, access.size_bytes] += 1
        return found

    def holds_up_a_recurrence(self) -> bool:
        """What follows a write to another buffer stands a cluster later than it might."""
        return any(
            (_loads_after_writes(loop) and self._carries(loop)) or _writes_handed_value(loop)
            for loop in self._loops
        )

    def _carries(self, loop: Loop) -> bool:
        """Whether an iteration waits for the one before: for a value, for memory, or to go on."""
        if loop.hints.counts_work_items:
            return False
        if loop.repeats is None or loop in self._recurrent:
            return True
        overlap = Overlap(self._affine)
        accesses = [node for node in walk(loop.body) if isinstance(node, Access)]
        writes = {each.memory: each for each in accesses if not isinstance(each, Load)}
        loads = (each for each in accesses if isinstance(each, Load) and each.memory in writes)
        return any(overlap.carried(writes[load.memory], load, loop) for load in loads)


def _path(loops: Iterable[Loop]) -> tuple[object, ...]:
    return tuple((each.span, each.repeats is None, each.hints.unrolled) for each in loops)


def _is_one_word(access: Access) -> bool:
    return access.size_bytes <= min(access.align_bytes, _NARROWEST_BUS_BYTES)


def _writes_handed_value(loop: Loop) -> bool:
    """Whether an inner loop waits for a store, which waits for its previous invocation's result."""
    for place, inner in enumerate(loop.body):
        if isinstance(inner, Loop):
            handed = {
                x for x in loop.carried if isinstance(x.next, Result) and x.next in inner.results
            }
            accesses = [node for node in walk(inner.body) if isinstance(node, Access)]
            for store in (x for x in loop.body[:place] if handed and isinstance(x, Store)):
                if any(may_alias(store, each) for each in accesses) and handed & cone(store.args):
                    return True
    return False


def _loads_after_writes(loop: Loop) -> bool:
    writes: dict[Memory, Access] = {}
    for node in walk(loop.body):
        if isinstance(node, Load):
            if any(may_alias(write, node) for write in writes.values()):
                return True
        elif isinstance(node, Access):
            writes[node.memory] = node
    return False
