"""Emits microinstructions, tidying them as the IR's builder does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from clhls.microcode.isa import (
    ONES,
    WRITES_NOTHING,
    Code,
    Instruction,
    Label,
    Line,
    Word,
    compute,
    result_mask,
)


@cache
def constant(value: int) -> Word:
    return Word(value, value)


ZERO, ONE = constant(0), constant(1)


@dataclass
class _Scope:
    executions: float
    lines: list[Line] = field(default_factory=list)
    known: dict[tuple[object, ...], Word] = field(default_factory=dict)


class Emitter:
    """A pure instruction is folded, shared with its like, and taken out of loops."""

    def __init__(self) -> None:
        self._scopes = [_Scope(1)]

    @property
    def lines(self) -> list[Line]:
        return self._scopes[0].lines

    @property
    def depth(self) -> int:
        return len(self._scopes) - 1

    @property
    def executions(self) -> float:
        """How often the code that comes next is likely to run."""
        return self._scopes[-1].executions

    def pure(self, code: Code, a: Word, b: Word = ZERO, c: Word = ZERO, number: int = 0) -> Word:
        if (simpler := _simpler(code, a, b, c, number)) is not None:
            return simpler
        depth = max(a.depth, b.depth, c.depth)
        scope, key = self._scopes[depth], (code, a, b, c, number)
        if key not in scope.known:
            scope.known[key] = target = Word(result_mask(code, a, b, c, number), depth=depth)
            scope.lines.append(Instruction(code, target, (a, b, c), number, scope.executions))
        return scope.known[key]

    def ordered(
        self, code: Code, a: Word = ZERO, b: Word = ZERO, c: Word = ZERO, number: int = 0
    ) -> Word:
        """One of `IN_ORDER`. Gives its result, if it has one."""
        result = Word(depth=self.depth)
        target = None if code in WRITES_NOTHING else result
        self._scopes[-1].lines.append(Instruction(code, target, (a, b, c), number, self.executions))
        return result

    def move(self, target: Word, source: Word) -> None:
        line = Instruction(Code.SELECT, target, (source, ZERO, ONE), 0, self.executions)
        self._scopes[-1].lines.append(line)

    def copy(self, source: Word) -> Word:
        """A word that keeps the value when `source` is given another."""
        target = Word(source.mask, depth=self.depth)
        self.move(target, source)
        return target

    def jump(self, address: Word, condition: Word = ONE) -> None:
        self.ordered(Code.JUMP, address, ZERO, condition)

    def place(self, label: Label) -> None:
        self._scopes[-1].lines.append(label)

    @contextmanager
    def scope(self, repeats: float = 1) -> Iterator[None]:
        """For code that may be skipped or repeated. What it takes out comes before all of it."""
        self._scopes.append(scope := _Scope(self.executions * repeats))
        yield
        self._scopes.pop()
        self._scopes[-1].lines += scope.lines
        for line in scope.lines:
            if isinstance(line, Instruction) and line.target:
                line.target.depth = min(line.target.depth, self.depth)


def _simpler(code: Code, a: Word, b: Word, c: Word, number: int) -> Word | None:
    if a.value is not None and b.value is not None and c.value is not None:
        value = compute(code, a.value, b.value, c.value, number)
        return None if value is None else constant(value)
    if not result_mask(code, a, b, c, number):
        return ZERO
    match code:
        case Code.SELECT if c.value is not None or a is b:
            return a if c.mask >> number & 1 else b
        case Code.MERGE if c is ZERO or (c.value == ONES and not number):
            return a if c.value else b
        case Code.ADD | Code.XOR if c is ZERO and ZERO in (a, b):
            return b if a is ZERO else a
        case Code.FUNNEL if c is ZERO:
            return a
    return None
