"""Finds the forwarding caches that a source writes out: its last few keys, and their values.

Where a key matches, the load's value is not used. So the load need not wait for the stores of
those iterations.
"""

from __future__ import annotations

from collections import defaultdict

from clhls.analysis.affine import Affine
from clhls.ir.nodes import Carried, Const, Load, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode

_EXTENSIONS = Opcode.ZEXT, Opcode.SEXT


def cached_iterations(loop: Loop, affine: Affine) -> dict[Node, int]:
    """For each load: the iterations back in which it is not used if its offset was the same."""
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in [*loop.carried, *walk(loop.body), *loop.results, loop]:
        for arg in node.args:
            users[arg].append(node)
    found: dict[Node, int] = {}
    for load in (each for each in loop.body if isinstance(each, Load)):
        keys, ages = _keys(load.offset, loop, affine), set()
        for x, y in _misses(load, users):
            ages |= {_age(old, key, loop) for key, old in ((x, y), (y, x)) if _bare(key) in keys}
        found[load] = next(age for age in range(len(ages) + 1) if age + 1 not in ages)
    return found


def _misses(value: Node, users: dict[Node, list[Node]]) -> list[list[Node]]:
    """The pairs that must differ for the value to be used, where a carried one replaces it."""
    pairs = []
    while len(users[value]) == 1 and isinstance(user := users[value][0], Op):
        match user.code, user.args:
            case Opcode.SELECT, [Op(code=Opcode.EQ) as test, Carried(), other] if other is value:
                pairs.append(test.args)
        value = user
    return pairs


def _keys(offset: Node, loop: Loop, affine: Affine) -> set[Node]:
    """The values that are the same in two iterations if the offset is, and is in bounds."""
    keys = {offset}
    while isinstance(offset, Op):
        moving = [arg for arg in offset.args if loop in affine.nest(arg)]
        scales = offset.code in (Opcode.SHL, Opcode.MUL) and isinstance(offset.args[1], Const)
        is_injective = offset.code in (Opcode.ADD, *_EXTENSIONS) or (scales and offset.no_wrap)
        if len(moving) != 1 or not is_injective:
            break
        keys.add(offset := moving[0])
    return keys


def _bare(value: Node) -> Node:
    while isinstance(value, Op) and value.code in _EXTENSIONS:
        value = value.args[0]
    return value


def _age(value: Node, key: Node, loop: Loop) -> int:
    """How many iterations ago `key` was what the value is now; 0 if it never was."""
    for age in range(1, len(loop.carried) + 1):
        if not (isinstance(value, Carried) and value in loop.carried):
            break
        if (value := value.next) is key:
            return age
    return 0
