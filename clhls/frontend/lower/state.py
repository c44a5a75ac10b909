"""What is known while one kernel, or one constant expression, is lowered."""

from __future__ import annotations

from dataclasses import dataclass

from clhls.diagnostics import Span
from clhls.frontend import limits, tree
from clhls.frontend.lower.flow import Flow
from clhls.frontend.lower.objects import Objects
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


class Lowering:
    def __init__(
        self,
        mode: FloatMode,
        objects: Objects,
        budget: Budget,
        entry: tree.Entry | None = None,
        compute_id: Size3 | None = None,
    ) -> None:
        self.b = Builder()
        self.flow = Flow(self.b, self.charge)
        self.mode = mode
        """As the options give it, for the operations that no pragma affects."""
        self.objects = objects
        self.compute_id = compute_id
        self.calls: tuple[tree.Call, ...] = ()
        """Those being inlined, outermost first."""
        self.bound: dict[tree.Placeholder, Value] = {}
        self.warnings: list[tuple[Span, str]] = []
        self._budget = budget
        self._entry = entry

    @property
    def entry(self) -> tree.Entry:
        if self._entry is None:
            raise NotConstant
        return self._entry

    def require_run_time(self) -> None:
        if self._entry is None:
            raise NotConstant

    def charge(self, operations: int) -> None:
        self._budget.operations -= operations
        if self._budget.operations < 0:
            raise Fatal(
                self.calls[0].span if self.calls else self.b.span,
                f"with its calls inlined, the program is past the limit of "
                f"{limits.OPERATIONS:,} operations",
            )
