"""A call of a built-in function, and the checks that its handlers share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from clhls.diagnostics import Span, counted
from clhls.frontend import tree
from clhls.frontend.check import conversions
from clhls.frontend.check.context import Context
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value
from clhls.frontend.problems import Invalid
from clhls.frontend.types import Pointer, Type

Emit = Callable[[Lowering, list[Value]], Value]


@dataclass
class Site:
    cx: Context
    name: str
    arguments: list[tree.Expr]
    span: Span

    @property
    def types(self) -> list[Type]:
        return [argument.type for argument in self.arguments]

    def expect(self, count: int) -> None:
        if len(self.arguments) != count:
            takes = counted(count, "argument")
            raise Invalid(self.span, f"'{self.name}' takes {takes}, not {len(self.arguments)}")

    def no_match(self, help: str = "") -> Invalid:
        given = ", ".join(map(str, self.types))
        return Invalid(self.span, f"there is no '{self.name}' for the arguments ({given})", help)

    def convert(self, index: int, type: Type) -> None:
        self.arguments[index] = conversions.implicit(self.cx, self.arguments[index], type, "pass")

    def pointer(self, index: int, *, writes: bool) -> Pointer:
        type, span = self.types[index], self.arguments[index].span
        if not isinstance(type, Pointer):
            raise Invalid(span, f"'{self.name}' needs a pointer here, not '{type}'")
        if writes and type.qualifiers.read_only:
            raise Invalid(span, f"'{self.name}' cannot write through '{type}', which is read-only")
        return type

    def pure(self, type: Type, emit: Emit) -> tree.Expr:
        return tree.Intrinsic(type, self.span, self.arguments, emit)

    def launch_value(self, type: Type, emit: Emit) -> tree.Expr:
        """Has no effect, but is not known at compile time."""
        return tree.Intrinsic(type, self.span, self.arguments, emit, pure=False)

    def effect(self, type: Type, emit: Emit) -> tree.Expr:
        self.cx.mark_costly()
        return self.launch_value(type, emit)


Handler = Callable[[Site], tree.Expr]
