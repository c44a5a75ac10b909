"""Emits microinstructions, tidying them as the IR's builder does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from clhls.microcode.isa import (
    HIGH,
    LOW,
    SHIFTS,
    WRITES_NOTHING,
    ZERO,
    Bit,
    Code,
    Field,
    Instruction,
    Label,
    Line,
    Word,
    compute,
    constant,
    result_mask,
    result_ones,
)

_COMMUTATIVE = frozenset(
    Code[name]
    for name in ["AND", "OR", "XOR", "ADD", "CARRY", "EQUAL", "ZEROS", "LOW", "HIGH", "TABLE"]
)


@dataclass
class _Scope:
    executions: float
    lines: list[Line] = field(default_factory=list)
    known: dict[tuple[object, ...], Field] = field(default_factory=dict)


class Emitter:
    """A pure instruction is folded, shared with its like, and taken out of loops.

    A field that comes second is first moved to a register if it is signed, or unless the datapath
    has `two_fields`.
    """

    def __init__(self, *, two_fields: bool) -> None:
        self._two_fields = two_fields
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

    def pure(self, code: Code, a: Field, b: Field = ZERO, c: Bit = LOW, number: int = 0) -> Field:
        if (simpler := _simpler(code, a, b, c)) is not None:
            return simpler
        if _demand(b) > _demand(a) and (code in _COMMUTATIVE or code is Code.SELECT):
            a, b, c = b, a, ~c if code is Code.SELECT else c
        a = self.whole(a) if code in SHIFTS else a
        return self._shared(code, a, self._second(b), c, number)

    def whole(self, source: Field) -> Field:
        """The same value, in a register of its own."""
        return source if source.is_whole else self._shared(Code.XOR, source, ZERO, LOW, 0)

    def _second(self, b: Field) -> Field:
        return b if self._two_fields and not b.signed else self.whole(b)

    def _shared(self, code: Code, a: Field, b: Field, c: Bit, number: int) -> Field:
        depth = max(a.word.depth, b.word.depth, c.word.depth)
        scope, key = self._scopes[depth], (code, a, b, c, number)
        if key not in scope.known:
            target = Word(result_mask(code, a, b, c), result_ones(code, a, b), depth)
            scope.known[key] = Field(target)
            scope.lines.append(Instruction(code, target, a, b, c, number, scope.executions))
        return scope.known[key]

    def ordered(
        self,
        code: Code,
        a: Field = ZERO,
        b: Field = ZERO,
        c: Bit = LOW,
        number: int = 0,
        *,
        delay: int = 0,
    ) -> Field:
        """One of `IN_ORDER`. Gives its result, if it has one."""
        result = Word(depth=self.depth)
        target = None if code in WRITES_NOTHING else result
        line = Instruction(code, target, a, self._second(b), c, number, self.executions, delay)
        self._scopes[-1].lines.append(line)
        return Field(result)

    def move(self, target: Word, source: Field) -> None:
        line = Instruction(Code.XOR, target, source, executions=self.executions)
        self._scopes[-1].lines.append(line)

    def copy(self, source: Word) -> Word:
        """A word that keeps the value when `source` is given another."""
        target = Word(depth=self.depth)
        self.move(target, Field(source))
        return target

    def jump(self, address: Word, condition: Bit = HIGH) -> None:
        self.ordered(Code.JUMP, Field(address), ZERO, condition)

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


def _demand(operand: Field) -> tuple[bool, bool]:
    return operand.signed, not operand.is_whole


def _simpler(code: Code, a: Field, b: Field, c: Bit) -> Field | None:
    x, y = a.value, b.value
    if x is not None and y is not None and c.is_constant:
        value = compute(code, x, y, c.inverted)
        return None if value is None else constant(value)
    if (mask := result_mask(code, a, b, c)) == result_ones(code, a, b):
        return constant(mask)
    match code:
        case Code.SELECT if c.is_constant or a == b:
            return a if c.inverted else b
        case Code.ADD | Code.XOR | Code.OR if c == LOW and 0 in (x, y):
            return b if x == 0 else a
    return b if code in SHIFTS and x == 0 else None
