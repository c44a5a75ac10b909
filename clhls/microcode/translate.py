"""Translates a kernel's IR into microinstructions: a main program, and its subroutines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clhls.cost.trips import Trips
from clhls.ir import nodes
from clhls.ir.nodes import Const, Input, Leaf, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.microcode.arithmetic import Arithmetic
from clhls.microcode.bits import HIGH, LOW, Value, condition, literal, pack, unpack
from clhls.microcode.emitter import ONE, Emitter
from clhls.microcode.isa import Code, Label, Line, Word, word_count
from clhls.microcode.operators import expansion, general_form, is_large, kind
from clhls.microcode.ports import HALT, Surroundings
from clhls.microcode.storage import Contents, Storage


@dataclass
class Routine:
    lines: list[Line]
    entry: Label = field(default_factory=Label)
    calls: float = 0
    """How many are likely in a launch."""


@dataclass
class Program:
    multiplies: bool
    """Whether the datapath has a multiplier."""
    circuits: Container[Hashable]
    """The kinds of large operation that stay in hardware."""
    shared: Container[Hashable]
    """Those that are subroutines."""
    routines: dict[Hashable, Routine] = field(default_factory=dict)
    """The main program comes first. No other calls a subroutine."""
    surroundings: Surroundings = field(default_factory=Surroundings)
    contents: Contents = field(default_factory=Contents)
    linkage: list[Word] = field(default_factory=list)
    """The registers of a call: its return address, and its operands or its result."""

    def passing(self, count: int) -> list[Word]:
        self.linkage += (Word() for _ in range(count + 1 - len(self.linkage)))
        return self.linkage[1 : count + 1]


def translate(
    body: list[Node], trips: Trips, circuits: Container[Hashable], *, multiplies: bool
) -> Program:
    ops = (node for node in walk(body) if isinstance(node, Op))
    sites = Counter(kind(op) for op in ops if is_large(op, multiplies=multiplies))
    program = Program(multiplies, circuits, {key for key, count in sites.items() if count > 1})
    emit = Emitter()
    program.routines[None] = Routine(emit.lines, calls=1)
    _Translator(program, emit, trips, None).body(body)
    emit.ordered(Code.TRAP, c=ONE, number=HALT)
    return program


class _Translator:
    """`given` has the inputs of an operator's expansion. Without it, they are the launch's."""

    def __init__(
        self, program: Program, emit: Emitter, trips: Trips, given: Mapping[Node, Value] | None
    ) -> None:
        self._program, self._emit, self._trips = program, emit, trips
        self._arithmetic = Arithmetic(emit)
        self._storage = Storage(emit, program.contents, program.surroundings)
        self._values: dict[Node, Value] = dict(given or {})

    def value(self, node: Node) -> Value:
        if node in self._values or not isinstance(node, Leaf):
            return self._values[node]
        if isinstance(node, Input):
            return self._program.surroundings.input(self._emit, node)
        return literal(node.value if isinstance(node, Const) else 0, node.width)

    def body(self, body: list[Node]) -> None:
        for node in body:
            if isinstance(node, Loop):
                self._loop(node)
            elif isinstance(node, Op):
                self._values[node] = self._op(node, [*map(self.value, node.args)])
            elif isinstance(node, nodes.Effect) and not isinstance(node, nodes.Fence):
                self._values[node] = self._effect(node, [*map(self.value, node.args)])

    def _effect(self, node: nodes.Effect, args: list[Value]) -> Value:
        (pred,), surroundings = args[0], self._program.surroundings
        match node:
            case nodes.Load():
                return self._storage.load(node, pred, args[1])
            case nodes.Store():
                self._storage.store(node, pred, *args[1:])
            case nodes.Check():
                surroundings.check(self._emit, node, pred, args[1])
            case _:
                return surroundings.call(self._emit, node, pred, args)
        return []

    def _op(self, op: Op, args: list[Value]) -> Value:
        program = self._program
        if op.code is Opcode.TABLE and isinstance(op.attr, tuple):
            return self._storage.look_up(op.attr, op.width, args[0])
        if op.code is not Opcode.EXTERNAL and not is_large(op, multiplies=program.multiplies):
            return self._arithmetic.operate(op, args)
        if op.code is Opcode.EXTERNAL or kind(op) in program.circuits:
            return program.surroundings.call(self._emit, op, HIGH, args)
        if kind(op) in program.shared:
            return self._call(op, args)
        pairs = zip(op.args, general_form(op).args, strict=True)
        leaves = [own if isinstance(own, Const) else general for own, general in pairs]
        return self._expand(self._emit, op, leaves, args)

    def _expand(self, emit: Emitter, op: Op, leaves: list[Node], args: Sequence[Value]) -> Value:
        body, result = expansion(op, leaves, multiplies=self._program.multiplies)
        given = dict(zip(leaves, args, strict=True))
        inner = _Translator(self._program, emit, Trips(body, 1), given)
        inner.body(body)
        return inner.value(result)

    def _call(self, op: Op, args: list[Value]) -> Value:
        emit, program, form = self._emit, self._program, general_form(op)
        if kind(op) not in program.routines:
            program.routines[kind(op)] = self._subroutine(form)
        routine, back = program.routines[kind(op)], Label()
        routine.calls += emit.executions
        passed = (x for x, leaf in zip(args, form.args, strict=True) if isinstance(leaf, Input))
        words = [word for each in passed for word in pack(emit, each)]
        for register, word in zip(program.passing(len(words)), words, strict=True):
            emit.move(register, word)
        emit.move(program.linkage[0], back)
        emit.jump(routine.entry)
        emit.place(back)
        return unpack([*map(emit.copy, program.passing(word_count(op.width)))], op.width)

    def _subroutine(self, form: Op) -> Routine:
        emit, program = Emitter(), self._program
        routine = Routine(emit.lines)
        emit.place(routine.entry)
        passed = iter(
            program.passing(sum(word_count(x.width) for x in form.args if isinstance(x, Input)))
        )
        args = [
            unpack([next(passed) for _ in range(word_count(leaf.width))], leaf.width)
            if isinstance(leaf, Input)
            else self.value(leaf)
            for leaf in form.args
        ]
        words = pack(emit, self._expand(emit, form, form.args, args))
        _move_together(emit, program.passing(len(words)), words)
        emit.jump(program.linkage[0])
        return routine

    def _loop(self, loop: Loop) -> None:
        emit, top, end = self._emit, Label(), Label()
        (pred,) = self.value(loop.pred)
        counter = [loop.repeats] if loop.repeats else []
        firsts = [*(each.init for each in loop.carried), *counter]
        registers = [
            [Word(depth=emit.depth + 1) for _ in range(word_count(x.width))] for x in firsts
        ]
        own = [register for each in registers for register in each]
        for register, word in zip(own, [*self._packed(map(self.value, firsts))], strict=True):
            emit.move(register, word)
        values = [unpack(each, x.width) for each, x in zip(registers, firsts, strict=True)]
        self._values.update(zip(loop.carried, values, strict=False))
        skip = None if pred == HIGH else condition(emit, ~pred)
        with emit.scope(self._trips[loop]):
            if skip:
                emit.jump(end, skip)
            emit.place(top)
            self.body(loop.body)
            lasts = self._end_iteration(loop, own, values[-1] if counter else None, top)
            emit.place(end)
        for result, last in zip(loop.results, lasts, strict=True):
            self._values[result] = self._arithmetic.select(pred, last, self.value(result.skipped))

    def _end_iteration(
        self, loop: Loop, own: list[Word], left: Value | None, top: Label
    ) -> list[Value]:
        """Gives the results, in words that the next iteration's carried values do not overwrite."""
        emit, arithmetic = self._emit, self._arithmetic
        nexts, (again,) = [self.value(each.next) for each in loop.carried], self.value(loop.again)
        if left is not None:
            again = ~arithmetic.equal(left, [LOW] * len(left))
            nexts.append(arithmetic.add(left, literal(1, len(left)), subtract=True))
        lasts = [self.value(each.value) for each in loop.results]
        words, goes_on = [*self._packed(nexts)], condition(emit, again)
        needed = {goes_on, *(bit.word for each in lasts for bit in each)}
        kept = {each: emit.copy(each) for each in own if each in needed}
        _move_together(emit, own, words)
        emit.jump(top, kept.get(goes_on, goes_on))
        return [[bit._replace(word=kept.get(bit.word, bit.word)) for bit in each] for each in lasts]

    def _packed(self, values: Iterable[Value]) -> Iterator[Word]:
        return (word for each in values for word in pack(self._emit, each))


def _move_together(emit: Emitter, targets: Sequence[Word], sources: Sequence[Word]) -> None:
    """Each target gets what its source held before any of the moves."""
    pending = {to: source for to, source in zip(targets, sources, strict=True) if to is not source}
    readers = Counter(pending.values())
    free = [each for each in pending if not readers[each]]
    while pending:
        if not free:  # only cycles are left
            saved = emit.copy(first := next(iter(pending)))
            pending = {to: saved if source is first else source for to, source in pending.items()}
            free.append(first)
        source = pending.pop(target := free.pop())
        emit.move(target, source)
        readers[source] -= 1
        if source in pending and not readers[source]:
            free.append(source)
