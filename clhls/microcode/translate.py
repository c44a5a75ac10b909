"""Translates a kernel's IR into microinstructions: a main program, and its subroutines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clhls.cost.trips import Trips, typical_size
from clhls.ir import nodes
from clhls.ir.nodes import Const, Input, Leaf, Loop, Node, Op, walk
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.microcode.arithmetic import Arithmetic
from clhls.microcode.bits import Value, literal, pack, unpack
from clhls.microcode.design import Design
from clhls.microcode.emitter import Emitter
from clhls.microcode.hot_loops import LoopCall, staying
from clhls.microcode.isa import HIGH, LOW, ZERO, Bit, Code, Field, Label, Line, Word, word_count
from clhls.microcode.operators import (
    expansion,
    fits_an_instruction,
    general_form,
    is_large,
    kind,
    own_form,
    steps,
)
from clhls.microcode.ports import HALT, Surroundings
from clhls.microcode.steppers import Stepper
from clhls.microcode.storage import Contents, Storage


@dataclass
class Routine:
    lines: list[Line]
    entry: Label = field(default_factory=Label)
    calls: float = 0
    """How many are likely in a launch."""


@dataclass
class Program:
    design: Design
    calls: Container[Op]
    """The large operations that call subroutines."""
    pipelines: Collection[Loop]
    """The loops that stay in hardware."""
    outside: Collection[Memory]
    """What those access. The program too reaches it through ports, with the source's accesses."""
    mains: list[Routine] = field(default_factory=list)
    """One for each kernel."""
    subroutines: dict[Hashable, Routine] = field(default_factory=dict)
    """None calls another."""
    surroundings: Surroundings = field(default_factory=Surroundings)
    contents: Contents = field(default_factory=Contents)
    circuits: dict[Op, int] = field(default_factory=dict)
    """The number of each form that is an instruction."""
    steppers: dict[Loop, Stepper] = field(default_factory=dict)
    linkage: list[Word] = field(default_factory=list)
    """The registers of a call: its return address, and its operands or its result."""

    def passing(self, count: int) -> list[Word]:
        self.linkage += (Word() for _ in range(count + 1 - len(self.linkage)))
        return self.linkage[1 : count + 1]

    def stepper(self, loop: Loop) -> Stepper:
        before = self.steppers.values()
        firsts = sum(len(each.sets) for each in before), sum(len(each.gets) for each in before)
        return self.steppers.setdefault(loop, Stepper(loop, *firsts))


def translate(bodies: Sequence[list[Node]], design: Design, inlined: Container[Op]) -> Program:
    """A kind of large operation is a subroutine if it has several sites that are not `inlined`."""
    pipelines = dict.fromkeys(staying(bodies, design.loops))
    kept = dict.fromkeys(node for loop in pipelines for node in loop.body)
    coded = (node for body in bodies for node in walk(body) if node not in kept)
    ops = (node for node in coded if isinstance(node, Op) and node not in inlined)
    large = {op: kind(op) for op in ops if is_large(op, multiplies=design.multiplies)}
    sites = Counter(large.values())
    calls = {op for op, key in large.items() if sites[key] > 1}
    outside = dict.fromkeys(node.memory for node in kept if isinstance(node, nodes.Access))
    program = Program(design, calls, pipelines, outside)
    for body in bodies:
        emit, trips = Emitter(two_fields=design.two_fields), Trips(body, typical_size(body))
        program.mains.append(main := Routine(emit.lines, calls=1))
        emit.place(main.entry)
        _Translator(program, emit, trips, _unused_bits(body, [])).body(body)
        emit.ordered(Code.TRAP, c=HIGH, number=HALT)
        program.contents.next_kernel()
    return program


def _unused_bits(body: list[Node], results: list[Node]) -> dict[Node, int]:
    """How many of each value's lowest bits nothing takes."""
    unused = dict.fromkeys(results, 0)
    for node in walk(body):
        is_slice = isinstance(node, Op) and node.code is Opcode.SLICE
        low = node.attr if isinstance(node, Op) and is_slice and isinstance(node.attr, int) else 0
        unused.update({arg: min(unused.get(arg, low), low) for arg in node.args})
    return unused


class _Translator:
    """For the kernel, or for the expansion of one operation."""

    def __init__(
        self, program: Program, emit: Emitter, trips: Trips, unused: Mapping[Node, int]
    ) -> None:
        self._program, self._emit, self._trips, self._unused = program, emit, trips, unused
        self._arithmetic = Arithmetic(emit)
        self._storage = Storage(emit, program.contents, program.surroundings)
        self._values: dict[Node, Value] = {}

    def value(self, node: Node) -> Value:
        if node in self._values or not isinstance(node, Leaf):
            return self._values[node]
        if isinstance(node, Input):
            return self._program.surroundings.input(self._emit, node)
        return literal(node.value if isinstance(node, Const) else 0, node.width)

    def body(self, body: list[Node], *, stepped: bool = False) -> None:
        for node in body:
            if isinstance(node, Loop) and node in self._program.pipelines:
                self._pipeline(node)
            elif isinstance(node, Loop):
                (self._step if stepped else self._loop)(node)
            elif isinstance(node, Op):
                self._values[node] = self._op(node, [*map(self.value, node.args)])
            elif isinstance(node, nodes.Effect) and not isinstance(node, nodes.Fence):
                self._values[node] = self._effect(node, [*map(self.value, node.args)])

    def _effect(self, node: nodes.Effect, args: list[Value]) -> Value:
        (pred,), surroundings = args[0], self._program.surroundings
        match node:
            case nodes.Access() if node.memory in self._program.outside:
                return surroundings.call(self._emit, node, pred, args)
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
        program, design = self._program, self._program.design
        if op.code is Opcode.TABLE and isinstance(op.attr, tuple):
            return self._storage.look_up(op.attr, op.width, args[0])
        if op.code is not Opcode.EXTERNAL and not is_large(op, multiplies=design.multiplies):
            return self._arithmetic.operate(op, args, self._unused.get(op, 0))
        if kind(op) in design.circuits and fits_an_instruction(op):
            return self._circuit(general_form(op), args)
        if op.code is Opcode.EXTERNAL or kind(op) in design.circuits:
            return program.surroundings.call(self._emit, op, HIGH, args)
        if op in program.calls:
            return self._call(op, args)
        form = general_form(op) if kind(op) in design.steppers else own_form(op)
        return self._expand(self._emit, form, args)

    def _circuit(self, form: Op, args: list[Value]) -> Value:
        emit, circuits = self._emit, self._program.circuits
        a, b, c, *_ = *(emit.whole(each) for each in self._packed(args)), ZERO, ZERO
        number = circuits.setdefault(form, len(circuits))
        return unpack([emit.pure(Code.CIRCUIT, a, b, Bit(c.word), number)], form.width)

    def _expand(self, emit: Emitter, form: Op, args: Sequence[Value]) -> Value:
        design = self._program.design
        inside = expansion(form, multiplies=design.multiplies)
        unused = _unused_bits(inside.body, [inside.result])
        inner = _Translator(self._program, emit, Trips([*inside.loops], 1), unused)
        inner._values.update(zip(form.args, args, strict=True))
        inner.body(inside.body, stepped=kind(form) in design.steppers)
        return inner.value(inside.result)

    def _call(self, op: Op, args: list[Value]) -> Value:
        emit, program, form = self._emit, self._program, general_form(op)
        if kind(op) not in program.subroutines:
            program.subroutines[kind(op)] = self._subroutine(form)
        routine, back = program.subroutines[kind(op)], Label()
        routine.calls += emit.executions
        passed = (x for x, leaf in zip(args, form.args, strict=True) if isinstance(leaf, Input))
        words = [*self._packed(passed)]
        for register, word in zip(program.passing(len(words)), words, strict=True):
            emit.move(register, word)
        emit.move(program.linkage[0], Field(back))
        emit.jump(routine.entry)
        emit.place(back)
        results = [Field(emit.copy(each)) for each in program.passing(word_count(op.width))]
        return unpack(results, op.width)

    def _subroutine(self, form: Op) -> Routine:
        program = self._program
        emit = Emitter(two_fields=program.design.two_fields)
        routine = Routine(emit.lines)
        emit.place(routine.entry)
        count = sum(word_count(each.width) for each in form.args if isinstance(each, Input))
        passed = map(Field, program.passing(count))
        args = [
            unpack([next(passed) for _ in range(word_count(leaf.width))], leaf.width)
            if isinstance(leaf, Input)
            else self.value(leaf)
            for leaf in form.args
        ]
        words = pack(emit, self._expand(emit, form, args))
        _move_together(emit, program.passing(len(words)), words)
        emit.jump(program.linkage[0])
        return routine

    def _pipeline(self, loop: Loop) -> None:
        call, (pred,) = LoopCall.of(loop), self.value(loop.pred)
        bits = self._program.surroundings.call(
            self._emit, call, pred, [*map(self.value, call.args)]
        )
        for result in loop.results:
            own, bits = bits[: result.width], bits[result.width :]
            self._values[result] = self._arithmetic.select(pred, own, self.value(result.skipped))

    def _step(self, loop: Loop) -> None:
        """The loop's last iteration is left to the program, which needs little or none of it."""
        emit, stepper = self._emit, self._program.stepper(loop)
        words = [*self._packed(self.value(source) for _, source in stepper.given)]
        for number, word in zip(stepper.sets, words, strict=True):
            delay = steps(loop) + 1 if number == stepper.sets[-1] else 0
            emit.ordered(Code.SET, word, number=number, delay=delay)
        got = (emit.ordered(Code.GET, number=each) for each in stepper.gets)
        for each in loop.carried:
            words = [next(got) for _ in range(word_count(each.width))]
            self._values[each] = unpack(words, each.width)
        self.body(loop.body)
        self._values.update({each: self.value(each.value) for each in loop.results})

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
        values = [unpack([*map(Field, x)], y.width) for x, y in zip(registers, firsts, strict=True)]
        self._values.update(zip(loop.carried, values, strict=False))
        with emit.scope(self._trips[loop]):
            if pred != HIGH:
                emit.jump(end, ~pred)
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
            nexts.append(arithmetic.subtract(left, literal(1, len(left))))
        lasts = [[again], *(self.value(each.value) for each in loop.results)]
        words, needed = [*self._packed(nexts)], {bit.word for each in lasts for bit in each}
        kept = {each: emit.copy(each) for each in own if each in needed}
        _move_together(emit, own, words)
        (again,), *lasts = ([x._replace(word=kept.get(x.word, x.word)) for x in y] for y in lasts)
        emit.jump(top, again)
        return lasts

    def _packed(self, values: Iterable[Value]) -> Iterator[Field]:
        return (word for each in values for word in pack(self._emit, each))


def _move_together(emit: Emitter, targets: Sequence[Word], sources: Sequence[Field]) -> None:
    """Each target gets what its source held before any of the moves."""
    pending = {to: x for to, x in zip(targets, sources, strict=True) if x != Field(to)}
    readers = Counter(x.word for to, x in pending.items() if x.word is not to)
    free = [each for each in pending if not readers[each]]
    while pending:
        if not free:  # only cycles are left
            saved = emit.copy(first := next(iter(pending)))
            pending = {
                to: x._replace(word=saved) if x.word is first else x for to, x in pending.items()
            }
            free.append(first)
        source = pending.pop(target := free.pop())
        emit.move(target, source)
        readers[source.word] -= 1
        if source.word in pending and not readers[source.word]:
            free.append(source.word)
