"""Stalls that a board's probes add to a design which has been built without them."""

from __future__ import annotations

from amaranth import Cat, Fragment, Value

from clhls.backend.core import Core
from clhls.ir.nodes import Node


class Holds:
    def __init__(self) -> None:
        self._conditions: dict[int, dict[tuple[int, int], Value]] = {}
        """By the identity of a cluster's enable; then by that of a condition, and its stage."""

    def add(self, core: Core, node: Node, condition: Value) -> None:
        """Stalls the cluster of a probed node while `condition` is high and a token is at it."""
        cluster, probe = next(x for x in core.probes.clusters.items() if node in x[0].stage)
        stage, conditions = cluster.stage[node], self._conditions.setdefault(id(probe.go), {})
        conditions[id(condition), stage] = condition & probe.valid[stage]

    def apply(self, fragment: Fragment) -> Fragment:
        """Only one module may drive a signal, so each enable is changed where it is assigned."""
        for statement in list(fragment.statements.get("comb", ())):
            if held := self._conditions.get(id(getattr(statement, "lhs", None))):
                fragment.add_statements(
                    "comb", statement.lhs.eq(statement.rhs & ~Cat(held.values()).any())
                )
        for child, *_ in fragment.subfragments:
            self.apply(child)
        return fragment
