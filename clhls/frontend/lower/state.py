"""What is known while one kernel, or one constant expression, is lowered."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clhls.diagnostics import Span
from clhls.frontend import limits, tree
from clhls.frontend.dialect import BUILT_IN_FOLDER
from clhls.frontend.lower.flow import Flow
from clhls.frontend.lower.objects import Objects
from clhls.frontend.lower.statics import Statics
from clhls.frontend.lower.values import Value
from clhls.frontend.problems import Fatal
from clhls.ir.builder import Builder
from clhls.ir.kernel import Size3
from clhls.ir.opcodes import FloatMode


class NotConstant(Exception):
    """A constant expression needs something that is only known at run time."""


@dataclass
class Budget:
    operations: int = limits.OPERATIONS


class _SourceBuilder(Builder):
    """What a function of the compiler's own headers builds stands at the program's call of it."""

    @property
    def span(self) -> Span:
        return self._span

    @span.setter
    def span(self, span: Span) -> None:
        if not span.file.startswith(BUILT_IN_FOLDER):
            self._span = span


class Lowering:
    def __init__(
        self,
        mode: FloatMode,
        objects: Objects,
        budget: Budget,
        entry: tree.Entry | None = None,
        compute_id: Size3 | None = None,
        statics: Statics | None = None,
    ) -> None:
        self.b: Builder = _SourceBuilder()
        self.flow = Flow(self.b, self.charge)
        self.mode = mode
        """As the options give it, for the operations that no pragma affects."""
        self.objects = objects
        self.compute_id = compute_id
        self.calls: tuple[tree.Call, ...] = ()
        """Those being inlined, outermost first."""
        self.statics = statics or Statics()
        self.static_at: dict[int, tree.Variable] = {}
        """The static variable that each tag stands for."""
        self.read_only: set[int] = set()
        """The tags of the variables that the prologue has set up."""
        self.unrolls = False
        """A pragma further out asks for every loop to be unrolled."""
        self.bound: dict[tree.Placeholder, Value] = {}
        self.warnings: list[tuple[Span, str]] = []
        self._budget = budget
        self._entry = entry

    @property
    def entry(self) -> tree.Entry:
        if self._entry is None:
            raise NotConstant
        return self._entry

    @property
    def is_run_time(self) -> bool:
        return self._entry is not None

    def require_run_time(self) -> None:
        if not self.is_run_time:
            raise NotConstant

    @contextmanager
    def unrolling(self, asked: bool) -> Iterator[None]:
        outer, self.unrolls = self.unrolls, self.unrolls or asked
        yield
        self.unrolls = outer

    def charge(self, operations: int) -> None:
        self._budget.operations -= operations
        if self._budget.operations < 0:
            raise Fatal(
                self.calls[0].span if self.calls else self.b.span,
                f"with its calls inlined, the program is past the limit of "
                f"{limits.OPERATIONS:,} operations",
            )
