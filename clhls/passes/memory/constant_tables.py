"""Runs at compile time each loop that only fills arrays from constants, which then become ROMs.

The operators fold by the definitions that the hardware is built from, so the bits are the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Check,
    Const,
    Declare,
    Effect,
    Load,
    Loop,
    Node,
    Op,
    Store,
    Undef,
    accesses_by_memory,
    const,
    walk,
)
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.lower.expand import folding_builder
from clhls.passes.memory.promote import has_one_user

_MOST_OPERATIONS = 200_000
_MATH_OPERATIONS = 20
"""What a call of a math function counts as. Both bound the time that a loop may take to run."""


@dataclass(frozen=True)
class _Outcome:
    tables: dict[Memory, bytearray]
    results: list[Node]


def constant_tables(kernel: Kernel) -> Kernel:
    """Gives the same kernel if there is no such loop."""
    sites = accesses_by_memory(walk(kernel.body))
    order = {node: k for k, node in enumerate(walk(kernel.body))}

    def owns(loop: Loop, inside: set[Node], memory: Memory) -> bool:
        """Nothing else writes the array, and nothing reads it too early."""
        if not has_one_user(kernel, memory) or memory.hints != MemoryHints():
            return False
        others = [each for each in sites[memory] if each not in inside]
        return all(isinstance(each, Load) and order[each] > order[loop] for each in others)

    def outcomes(body: list[Node]) -> Iterator[tuple[Loop, _Outcome]]:
        for loop in (node for node in body if isinstance(node, Loop)):
            inside = set(walk([loop]))
            filled = {x.memory for x in inside if isinstance(x, Store)}
            is_own = filled and all(owns(loop, inside, each) for each in filled)
            if is_own and (outcome := _Evaluator(filled).run_alone(loop)):
                yield loop, outcome
            else:
                yield from outcomes(loop.body)

    found = dict(outcomes(kernel.body))
    return _Replacer(found).run(kernel) if found else kernel


class _NotConstant(Exception):
    pass


class _Evaluator(Rewriter):
    def __init__(self, filled: set[Memory]) -> None:
        super().__init__(folding_builder())
        self._tables = {each: bytearray(each.size_bytes or 0) for each in filled}
        self._left = _MOST_OPERATIONS

    def run_alone(self, loop: Loop) -> _Outcome | None:
        """If the loop is skipped its arrays hold nothing, so any contents will do then."""
        try:
            return _Outcome(self._tables, self._iterate(loop))
        except _NotConstant:
            return None

    def value(self, node: Node) -> Node:
        value = self.new.get(node, node)
        if isinstance(value, Undef):
            return const(value.width, 0)
        if not isinstance(value, Const):
            raise _NotConstant
        return value

    def _number(self, node: Node) -> int:
        value = self.value(node)
        assert isinstance(value, Const)
        return value.value

    def loop(self, loop: Loop) -> None:
        runs = self._number(loop.pred)
        values = self._iterate(loop) if runs else [self.value(x.skipped) for x in loop.results]
        self.new.update(zip(loop.results, values, strict=True))

    def _iterate(self, loop: Loop) -> list[Node]:
        values = [self.value(each.init) for each in loop.carried]
        left = self._number(loop.repeats) if loop.repeats else _MOST_OPERATIONS
        for _ in range(left + 1):
            self._spend(1)
            self.new.update(zip(loop.carried, values, strict=True))
            self.body(loop.body)
            values = [self.value(each.next) for each in loop.carried]
            if not self._number(loop.again):
                break
        return [self.value(each.value) for each in loop.results]

    def _spend(self, operations: int) -> None:
        self._left -= operations
        if self._left < 0:
            raise _NotConstant

    def node(self, node: Node) -> Node | None:
        self._spend(_MATH_OPERATIONS if isinstance(node, Op) and node.code is Opcode.MATH else 1)
        if isinstance(node, Op):
            return self.b.op(node.code, node.width, self.args(node), node.attr)
        if not isinstance(node, Load | Store | Check | Declare):
            raise _NotConstant
        if node.memory not in self._tables:
            if isinstance(node, Check) and node.memory.space is Space.CONSTANT:
                return self._check(node)
            raise _NotConstant
        if not isinstance(node, Effect) or not self._number(node.pred):
            return const(node.width, 0) if node.width else None
        return self._check(node) if isinstance(node, Check) else self._access(node)

    def _check(self, check: Check) -> Node | None:
        end = self._number(check.args[1]) + check.size_bytes
        if self._number(check.pred) and end > (check.memory.size_bytes or 0):
            raise _NotConstant  # the run must report it
        return None

    def _access(self, access: Load | Store) -> Node | None:
        table, start = self._tables[access.memory], self._number(access.offset)
        place = slice(start, start + access.size_bytes)
        if place.stop > len(table) or (isinstance(access, Store) and access.mask is not TRUE):
            raise _NotConstant
        if isinstance(access, Load):
            return const(access.width, int.from_bytes(table[place], "little"))
        table[place] = self._number(access.value).to_bytes(access.size_bytes, "little")
        return None


class _Replacer(Rewriter):
    def __init__(self, outcomes: dict[Loop, _Outcome]) -> None:
        super().__init__()
        self._outcomes = outcomes
        self._roms = {
            memory: replace(memory, space=Space.CONSTANT, contents=bytes(contents))
            for each in outcomes.values()
            for memory, contents in each.tables.items()
        }

    def loop(self, loop: Loop) -> None:
        if loop not in self._outcomes:
            super().loop(loop)
            return
        for result, value in zip(loop.results, self._outcomes[loop].results, strict=True):
            self.new[result] = self.b.select(self.value(loop.pred), value, self.args(result)[1])

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Load) and node.memory in self._roms:
            return self.copy(replace(node, memory=self._roms[node.memory]), self.args(node))
        return super().node(node)
