"""Finds the loops that retry a compare-and-swap until no one else has got in between."""

from __future__ import annotations

from clhls.analysis.predicates import literals
from clhls.ir.nodes import TRUE, Atomic, Carried, Load, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode


def lock_free_swaps(body: list[Node]) -> set[Node]:
    """Each expects the value that it last saw, and its loop goes on only if that has changed.

    Such a loop never waits for another work-item to get anywhere, as one that takes a lock does.
    """
    loops = (each for each in walk(body) if isinstance(each, Loop))
    return {x for loop in loops for x in loop.body if isinstance(x, Atomic) and _retries(loop, x)}


def _retries(loop: Loop, swap: Atomic) -> bool:
    if swap.kind != "cmpxchg":
        return False
    expected, goes_on = swap.args[3], literals(loop.again)
    failures = (
        x for x, holds in goes_on if isinstance(x, Op) and x.code is Opcode.EQ and not holds
    )
    has_failed = any({*test.args} == {swap, expected} for test in failures)
    has_run = swap.pred is TRUE or literals(swap.pred).keys() <= goes_on.keys()
    return has_failed and has_run and _is_last_seen(expected, swap, loop)


def _is_last_seen(value: Node, swap: Atomic, loop: Loop) -> bool:
    if isinstance(value, Carried) and value in loop.carried:
        value = value.next
        while isinstance(value, Op) and value.code is Opcode.SELECT:
            taken = dict(literals(loop.again).keys()).get(value.args[0])
            if taken is None:
                return False
            value = value.args[1 if taken else 2]
    is_read = isinstance(value, Load) and (value.memory, value.offset) == (swap.memory, swap.offset)
    return value is swap or (is_read and value in loop.body)
