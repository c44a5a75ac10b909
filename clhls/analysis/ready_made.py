"""The operations of a large kernel that get a ready-made circuit each.

A circuit is built, scheduled and converted once, however many copies there are. An operator that is
expanded in place can share logic with its neighbours, but costs that time for every copy.
"""

from __future__ import annotations

from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Const, Op, walk
from clhls.ir.opcodes import Opcode

MOST_EXPANDED = 64
"""A kernel with more heavy operations than this is large. They take some 30,000 LUTs."""
_MOST_IN_LANES = 24
"""The optimiser's lanes have little to share, and may be planned for several budgets."""
_HEAVY = frozenset({Opcode.FADD, Opcode.FMUL, Opcode.FMA, Opcode.FDIV, Opcode.FSQRT, Opcode.MATH})


def ready_made(kernel: Kernel) -> set[Op]:
    """None is on a recurrence, where a stage that expansion saves would shorten the interval."""
    heavy = {node for node in walk(kernel.body) if isinstance(node, Op) and _is_heavy(node)}
    has_lanes = any(each.lanes > 1 for each in kernel.notes.rewrites)
    is_large = len(heavy) > (_MOST_IN_LANES if has_lanes else MOST_EXPANDED)
    return heavy.difference(recurrences(kernel.body)) if is_large else set()


def _is_heavy(op: Op) -> bool:
    return op.code in _HEAVY and not all(isinstance(arg, Const) for arg in op.args)
