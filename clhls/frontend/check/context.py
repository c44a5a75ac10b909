"""What is known while a program is checked: the scopes, and the function that is open."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pycparser import c_ast

from clhls.diagnostics import NOWHERE, Span
from clhls.frontend import limits, tree
from clhls.frontend.dialect import Dialect
from clhls.frontend.problems import AlreadyReported, Fatal, Invalid, Problems, suggestion
from clhls.frontend.syntax.parser import parse_expression
from clhls.frontend.syntax.tokens import Token
from clhls.frontend.types import BOOL, Float, Qualifiers, Type
from clhls.ir.opcodes import FloatMode

if TYPE_CHECKING:
    from clhls.frontend.check.attributes import Attributes


@dataclass(frozen=True)
class Qualified:
    """A type with the qualifiers of its objects; in a scope, a typedef."""

    type: Type
    qualifiers: Qualifiers = field(default_factory=Qualifiers)


Symbol = Qualified | tree.Variable | tree.Function | tree.Constant


@dataclass
class Goto:
    """A named label, from its first mention."""

    label: tree.Label = field(default_factory=tree.Label)
    uses: list[tuple[Span, tuple[tree.Loop, ...]]] = field(default_factory=list)
    """Each `goto`, with the loops round it."""
    defined: Span | None = None


@dataclass
class Signature:
    """What the declarations of a function say, beyond its types."""

    attributes: Attributes
    parameter_attributes: list[Attributes] = field(default_factory=list)
    is_kernel: bool = False
    lengths: list[tree.Declaration] = field(default_factory=list)
    """These keep the lengths of the parameters' variable arrays as they are on entry."""


@dataclass
class Body:
    """The function being checked."""

    function: tree.Function
    enclosing: list[tree.Loop | tree.Switch] = field(default_factory=list)
    gotos: dict[str, Goto] = field(default_factory=dict)
    labels: int = 0
    """How many named labels have been passed."""
    is_unstructured: bool = False
    """A jump goes backward, or into a loop."""
    fusing: bool = False
    """Inside a `loop_fuse` block, and outside its loops."""

    @property
    def loops(self) -> tuple[tree.Loop, ...]:
        return tuple(outer for outer in self.enclosing if isinstance(outer, tree.Loop))


class Context:
    def __init__(
        self,
        problems: Problems,
        dialect: Dialect,
        mode: FloatMode,
        literal_type: Float,
        skipped_names: set[str],
    ) -> None:
        self.problems = problems
        self.dialect = dialect
        self.mode = mode
        self.literal_type = literal_type
        """Of a floating literal with no suffix."""
        self.skipped_names = skipped_names
        """Already reported as unknown, or perhaps declared in text that had an error."""
        built_in: dict[str, Symbol] = {
            name: Qualified(type) for name, type in dialect.type_names.items()
        }
        if dialect is not Dialect.C:
            built_in["false"], built_in["true"] = (tree.Constant(BOOL, NOWHERE, k) for k in (0, 1))
        self.names: ChainMap[str, Symbol] = ChainMap({}, built_in)
        self.tags: ChainMap[str, Type] = ChainMap()
        self.definitions: dict[c_ast.Node, Type] = {}
        """The type of each struct, union or enum body: several declarators can share one."""
        self.functions: dict[str, tree.Function] = {}
        self.signatures: dict[tree.Function, Signature] = {}
        self.pipes: dict[str, tree.Variable] = {}
        """The first argument of each name that is a pipe."""
        self.externs: set[str] = set()
        """Variables that are only announced; a program is one translation unit."""
        self.statics: dict[str, tree.Variable] = {}
        """By the names of their `Static`s."""
        self.tops: tuple[str, ...] = ()
        """The functions of a C program that become kernels."""
        self.defined: set[str] = set()
        """The functions that have a body anywhere in the program."""
        self.lengths: list[tree.Declaration] | None = None
        """As in `Signature`, while the parameters of a C function are checked."""
        self.body: Body | None = None
        self.program = tree.Program([], [], [])
        self.table_bytes = 0
        self._operations = 0
        self._depth = 0

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self.names, self.tags, self.mode
        self.names, self.tags = self.names.new_child(), self.tags.new_child()
        try:
            yield
        finally:
            self.names, self.tags, self.mode = outer

    @contextmanager
    def nested(self, span: Span) -> Iterator[None]:
        if self._depth >= limits.TREE_DEPTH:
            raise Fatal(span, f"the code nests past the limit of {limits.TREE_DEPTH:,} levels")
        self._operations += self.body is not None
        if self._operations > limits.OPERATIONS:
            raise Fatal(span, f"the program is past the limit of {limits.OPERATIONS:,} operations")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def declaring(self, name: str | None) -> Iterator[None]:
        """Reports an error in a declaration, and keeps quiet about the name's uses after it."""
        with self.problems.recovering():
            yield
            return
        if name:
            self.skipped_names.add(name)

    def declare(self, name: str, symbol: Symbol, span: Span) -> None:
        old = self.names.maps[0].get(name)
        if old is not None and old != symbol:
            note = None if isinstance(old, Qualified) else (old.span, "it was first declared here")
            raise Invalid(span, f"'{name}' is already declared in this scope", note=note)
        self.names[name] = symbol

    def unknown(self, name: str, span: Span, message: str, known: Iterable[str]) -> Exception:
        if name in self.skipped_names:
            return AlreadyReported()
        self.skipped_names.add(name)
        if name in self.externs:
            return Invalid(span, f"'{name}' is extern, and is not defined before this use")
        hint = suggestion(name, known)
        looks_like_macro = len(name) > 1 and name.isupper() and not hint
        help = f"if it is a macro, define it with -D{name}=VALUE" if looks_like_macro else ""
        return Invalid(span, message + hint, help)

    def parse(self, tokens: list[Token], span: Span) -> Any:
        """The argument of a pragma or an attribute, as an expression in this scope."""
        names = (token.text for token in tokens)
        type_names = [name for name in names if isinstance(self.names.get(name), Qualified)]
        return parse_expression(tokens, span, type_names, self.dialect)

    def note_arithmetic(self, type: Type, span: Span) -> None:
        """Remembers an operation that would be in float but for a literal."""
        if isinstance(type, Float) and type.literal:
            self.program.double_literals[span] = type.literal

    def mark_costly(self) -> None:
        if self.body:
            self.body.function.costly += 1
