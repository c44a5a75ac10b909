"""Random statements, helper functions and type definitions. Every loop ends within a few trips."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from typing import Any

from clhls.target import Target
from tests.harness import Call
from tools.fuzz.expressions import Expressions
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.typesystem import (
    INT,
    UCHAR,
    UINT,
    USHORT,
    Array,
    Number,
    Record,
    Type,
    Variable,
    declarator,
    leaves,
)

Weights = Mapping[Callable[[], Piece | None], float]


@dataclass(frozen=True, eq=False)
class Case:
    """A program, and the launches to make of it. If there are none, it may be invalid."""

    source: Piece
    calls: list[Call]
    has_channels: bool = False
    """Then the kernels run together, and the emulator stands in for PoCL."""
    target: Target | str = "generic"
    options: str = ""
    random_choices: bool = False
    """Whether the loop-nest optimiser is to choose at random."""


@dataclass(frozen=True)
class _Jumps:
    """Where control may go from here."""

    statements: tuple[str, ...] = ()
    returns: Type | None = None


@dataclass
class Signature:
    """The parameters of a kernel, and the arguments for them."""

    parameters: list[str] = field(default_factory=list)
    arguments: list[Any] = field(default_factory=list)

    def add(self, parameter: str, argument: Any) -> None:
        self.parameters.append(parameter)
        self.arguments.append(argument)

    def __str__(self) -> str:
        return ", ".join(self.parameters)


class Statements(Expressions):
    """`size` is roughly how many statements to write. Names at file scope end in `tag`."""

    most_loops = 3
    most_trips = 7

    def __init__(self, rng: Random, tag: str, size: int) -> None:
        super().__init__(rng)
        self.tag, self.budget = tag, size
        self.definitions: list[Piece] = []
        self.records: list[Record] = []
        self.procedures: list[tuple[str, Number]] = []
        self.jumps = _Jumps()
        self.loops = 0
        self._serial = count()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    @contextmanager
    def scope(self, *added: Variable, jumps: tuple[str, ...] = ()) -> Iterator[None]:
        saved = self.variables, self.jumps
        self.variables = [*self.variables, *added]
        self.jumps = replace(self.jumps, statements=self.jumps.statements + jumps)
        yield
        self.variables, self.jumps = saved

    def weights(self) -> Weights:
        return {
            self.assignment: 10,
            self.declaration: 3,
            self.branch: 3,
            self.loop: 3,
            self.jump: 2,
            self.switch: 0.7,
            self.labelled: 0.5,
            self.pointer: 1,
            self.retargeting: 1,
            self.side_effect: 1,
            self.vector_access: 0.7,
            self.procedure_call: 1,
        }

    def block(self, most: int = 3) -> Piece:
        """At least one statement, with a scope of its own."""
        pieces = []
        with self.scope():
            for _ in range(self.rng.randint(1, most)):
                self.budget -= 1
                weights: Weights = self.weights() if self.budget > 0 else {self.assignment: 1}
                pieces.append(self.pick(weights))
                if self.budget <= 0:
                    break
        return sequence(pieces)

    def blocks(self) -> Piece:
        """Spends what is left of the budget."""
        pieces = []
        while self.budget > 0:
            self.budget -= 1
            pieces.append(self.pick(self.weights()))
        return sequence(pieces)

    def value_types(self) -> list[Number | Record]:
        return [self.number(), self.number(), *self.records]

    def any_type(self) -> Type:
        kind: Type = self.number()
        if self.records and self.chance(0.2):
            return self.rng.choice(self.records)
        if kind == self.scalar() or self.chance(0.15):
            kind = Array(self.scalar(), self.rng.choice([2, 3, 4, 8, 8]))
            return Array(kind, 2) if kind.length < 8 and self.chance(0.3) else kind
        return kind

    def declaration(self, kind: Type | None = None) -> Piece:
        kind, name = kind or self.any_type(), self.name("v")
        piece = statement(f"{declarator(kind, name)} = @;", self.expression(kind, 1))
        self.variables.append(Variable(name, kind))
        return piece

    def target(self) -> tuple[Piece, Type]:
        """An lvalue to assign to."""
        variable = self.rng.choice([each for each in self.variables if each.writable])
        kind = variable.type
        while not isinstance(kind, Number):
            if isinstance(kind, Array):
                kind = kind.element
            elif variable.space == "__private" and self.chance(0.3):
                # Never a buffer's record, since a copy may do anything to its padding.
                break
            else:
                kind = self.rng.choice(kind.fields)[1]
        if isinstance(kind, Number) and self.chance(0.4):
            kind = replace(kind, lanes=self.rng.choice([1, min(2, kind.lanes)]))
        return self.part(fixed(variable.name), variable.type, kind, 1), kind

    def assignment(self) -> Piece:
        place, kind = self.target()
        operators = ["="]
        if isinstance(kind, Number):
            wraps = kind.kind == "f" or (kind.kind == "u" and kind.bits > 16) or kind == UCHAR
            operators += ["+=", "+=", "-=", "*="] * wraps + ["^=", "^=", "|="] * (kind.kind != "f")
        operator = self.rng.choice(operators)
        converts = operator in ("=", "^=") and kind in self.scalars and self.chance(0.3)
        value = self.expression(self.integer() if converts else kind, self.rng.randint(1, 2))
        return statement(f"@ {operator} @;", place, value)

    def side_effect(self) -> Piece | None:
        """Effects that a condition guards within an expression."""
        plain = [v.name for v in self.variables if v.writable and v.type in (UINT, USHORT, UCHAR)]
        plain = [name for name in plain if name.isidentifier()]  # so that they can't alias
        if len(plain) < 2:
            return None
        a, b = self.rng.sample(plain, 2)
        forms = [f"@ && {a}++;", f"@ || ({a} ^= --{b});", f"{a} = @ ? {b}-- : ({b} >>= 1, 5);"]
        return statement(self.rng.choice(forms), self.condition())

    def branch(self) -> Piece:
        if self.chance(0.5):
            return statement("if (@) {\n@}", self.condition(), self.block(), heirs=(1,))
        parts = self.condition(), self.block(2), self.block(2)
        return statement("if (@) {\n@} else {\n@}", *parts, heirs=(1, 2))

    def jump(self) -> Piece | None:
        if self.jumps.returns and self.chance(0.5):
            value = self.expression(self.jumps.returns, 1)
            return statement("if (@) return @;", self.condition(), value)
        if not self.jumps.statements:
            return None
        return statement(f"if (@) {self.rng.choice(self.jumps.statements)};", self.condition())

    def pragmas(self, *, constant: bool) -> Piece:
        choices = ["unroll 2", "unroll 3", *["unroll"] * (2 * constant)]
        return statement(f"#pragma {self.rng.choice(choices)}" * self.chance(0.25))

    def loop(self) -> Piece | None:
        if self.loops >= self.most_loops:
            return None
        most = self.rng.randint(1, max(self.most_trips >> self.loops, 3))
        constant = self.chance(0.4)
        trips = fixed(str(most)) if constant else fixed("(@)", self.index(most + 1, 2))
        i, kind = self.name("i"), self.rng.choice(["int"] * 4 + ["uint", "short", "long"])
        test = self.condition(0)
        head, holes, tail = self.rng.choices(
            [
                (f"for ({kind} {i} = 0; {i} < @; {i}++)", [trips], ""),
                (f"for ({kind} {i} = 0; {i} < @; {i} += 2)", [trips], ""),
                (f"for (int {i} = @ - 1; {i} >= 0; {i}--)", [trips], ""),
                (f"for (int {i} = 0; {i} < @ && @; ++{i})", [trips, test], ""),
                (f"{{\nint {i} = @;\nwhile ({i}--)", [trips], "\n}"),
                (f"{{\nint {i} = 0;\ndo", [], f" while (++{i} < {most} && @);\n}}"),
            ],
            [8, 1, 2, 1, 1, 1],
        )[0]
        # A bound that the body can change is still at most `most`, so the loop still ends.
        pragmas = self.pragmas(constant=constant) if head.startswith("for") else fixed("")
        counter = Variable(i if "int" in kind[:3] else f"(int){i}", INT, False, bound=most - 1)
        self.loops += 1
        with self.scope(replace(counter, addressable=False), jumps=("break", "continue")):
            body = self.block()
        self.loops -= 1
        parts = [pragmas, *holes, body, *[test] * ("@" in tail)]
        return statement(f"@{head} {{\n@}}{tail}", *parts)

    def switch(self) -> Piece:
        labels = [f"case {k}" for k in self.rng.sample(range(-1, 5), self.rng.randint(1, 3))]
        labels.insert(self.rng.randint(0, len(labels)), self.rng.choice(["default", "case 9"]))
        value = self.expression(INT, 1)
        with self.scope(jumps=("break",)):
            arms = [
                statement(f"{label}: {{\n@}}{' break;' * self.chance(0.6)}", self.block(1))
                for label in labels
            ]
        return statement("switch (@ % 4) {\n@}", value, sequence(arms))

    def labelled(self) -> Piece:
        label = self.name("skip")
        with self.scope(jumps=(f"goto {label}",) * 2):
            return statement(
                f"{{\nif (@) goto {label};\n@}}\n{label}:;", self.condition(), self.block()
            )

    def _arrays(self, least: int) -> list[tuple[Variable, Number, int]]:
        return [
            (each, each.type.element, each.type.length)
            for each in self.variables
            if each.addressable and isinstance(each.type, Array) and each.type.length >= least
            if isinstance(each.type.element, Number) and each.type.element.lanes == 1
        ]

    def pointer(self) -> Piece | None:
        """A pointer to two elements of one of several arrays, or to their bytes."""
        if not (arrays := self._arrays(2)):
            return None
        first, kind, _ = self.rng.choice(arrays)
        alike = [
            (each.name, length)
            for each, element, length in arrays
            if (element, each.space, each.writable) == (kind, first.space, first.writable)
        ]
        seen = UCHAR if kind.kind != "f" and self.chance(0.2) else kind
        spelt = f"{first.space} {'' if first.writable else 'const '}{seen} *"

        def address() -> Piece:
            name, length = self.rng.choice(alike)
            template = self.rng.choice([f"&{name}[@]", f"({name} + (@))"])
            return fixed(f"({spelt})" * (seen != kind) + template, self.index(length - 1))

        def value() -> Piece:
            if self.chance(0.5):
                return address()
            return Piece("@ ? @ : @", (self.condition(0), address(), address()), None, (1, 2))

        name, reach = self.name("p"), Array(seen, 2 * kind.bits // seen.bits)
        piece = statement(f"{spelt}{name} = @;", value())
        self.variables.append(Variable(name, reach, first.writable, first.space, retarget=value))
        return piece

    def retargeting(self) -> Piece | None:
        if not (pointers := [(v.name, v.retarget) for v in self.variables if v.retarget]):
            return None
        name, value = self.rng.choice(pointers)
        return statement(f"{name} = @;", value())

    def vector_access(self) -> Piece | None:
        if not (arrays := self._arrays(4)):
            return None
        array, element, length = self.rng.choice(arrays)
        kind = replace(element, lanes=self.rng.choice([2, 3, 4]))
        where = fixed(f"0, {array.name} + (@)", self.index(length - kind.lanes + 1))
        if array.writable and self.chance(0.6):
            return statement(f"vstore{kind.lanes}(@, @);", self.expression(kind, 1), where)
        self.variables.append(Variable(name := self.name("v"), kind))
        return statement(f"{kind} {name} = vload{kind.lanes}(@);", where)

    def procedure_call(self) -> Piece | None:
        if not self.procedures:
            return None
        name, kind = self.rng.choice(self.procedures)
        names = [
            f"&{each.name}" if each.type == kind else f"{each.name} + 1"
            for each in self.variables
            if each.writable and each.addressable and each.space == "__private"
            if each.type == kind or (isinstance(each.type, Array) and each.type.element == kind)
        ]
        if not names:
            return None
        pointers = ", ".join(self.rng.choices(names, k=2))
        return statement(f"{name}({pointers}, @);", self.expression(INT, 1))

    def define_record(self) -> Record:
        name = f"{self.name('Record')}{self.tag}"
        is_union = self.chance(0.2)
        members: list[Type] = [UINT, Array(UCHAR, 4), replace(USHORT, lanes=2)]
        if not is_union:
            kinds = (self.any_type() for _ in count())
            # A three-lane vector has padding that a store may change.
            members = [
                next(k for k in kinds if getattr(k, "lanes", 1) != 3 and len([*leaves(k, "")]) < 9)
                for _ in range(self.rng.randint(1, 4))
            ]
        record = Record(name, tuple((f"m{k}", kind) for k, kind in enumerate(members)), is_union)
        flat = all(isinstance(kind, Number) and kind.lanes == 1 for kind in members)
        packed = "__attribute__((packed)) " * (flat and self.chance(0.5))
        fields = " ".join(f"{declarator(kind, member)};" for member, kind in record.fields)
        keyword = "union" if is_union else "struct"
        self.definitions.append(statement(f"typedef {keyword} {packed}{{ {fields} }} {name};"))
        self.records.append(record)
        return record

    def define_table(self) -> None:
        kind, length = self.scalar(), self.rng.choice([4, 5, 16])
        name = f"{self.name('table')}{self.tag}"
        entries = ", ".join(self.literal(kind) for _ in range(length))
        self.definitions.append(statement(f"__constant {kind} {name}[] = {{{entries}}};"))
        self.variables.append(Variable(name, Array(kind, length), False, "__constant"))

    def define_function(self) -> None:
        """A function with no effects. Call this while only tables are in scope."""
        name, result = f"{self.name('f')}{self.tag}", self.number()
        kinds: list[Type] = [result, self.rng.choice(self.value_types())]
        parameters = [Variable(self.name("a"), kind) for kind in kinds]
        with self.scope(*parameters):
            self.jumps, self.loops = _Jumps(returns=result), self.most_loops - 1
            parts = self.block(2), self.expression(result, 2)
        self.loops = 0
        listed = ", ".join(declarator(each.type, each.name) for each in parameters)
        self.definitions.append(statement(f"{result} {name}({listed})\n{{\n@return @;\n}}", *parts))
        self.functions.append((name, result, kinds))

    def define_procedure(self) -> None:
        """A function that works through two pointers, which may be equal."""
        name, kind = f"{self.name('g')}{self.tag}", self.scalar()
        pointees = [Variable(text, kind) for text in ("(*x)", "y[0]")]
        with self.scope(*pointees, Variable("z", INT), jumps=("return",)):
            self.loops = self.most_loops - 1
            body = self.block()
        self.loops = 0
        header = f"void {name}({kind} *x, {kind} *y, int z)"
        self.definitions.append(statement(f"{header}\n{{\n@}}", body))
        self.procedures.append((name, kind))

    def outputs(self, variables: list[Variable], slot: Callable[[Number, int], str]) -> Piece:
        """Stores a few scalars of each variable to `slot(type, k)`, for k below 32."""
        found: list[tuple[Number, str]] = []
        for variable in variables:
            scalars = list(leaves(variable.type, variable.name))
            found += self.rng.sample(scalars, min(len(scalars), 4))
        lines = [f"{slot(kind, k)} = {name};" for k, (kind, name) in enumerate(found[:32])]
        return sequence(map(statement, lines))

    def program(self, header: Piece, *body: Piece) -> Piece:
        return fixed("@@\n{\n@}\n", sequence(self.definitions), header, sequence(body))
