"""Splits a polynomial that holds selects into the cases of their conditions."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.conditions import Known, assuming, decided
from clhls.ir.nodes import Node, Op
from clhls.ir.opcodes import Opcode

_DEEPEST_FORK = 4


@dataclass(frozen=True)
class Fork:
    condition: Node
    if_true: Step
    if_false: Step


Step = Fork | int
"""A distance that is a constant in each case."""


def lengths(step: Step) -> list[int]:
    return [step] if isinstance(step, int) else lengths(step.if_true) + lengths(step.if_false)


def replaced(value: Polynomial, symbol: Node, by: Polynomial) -> Polynomial:
    """With `by` in the place of the symbol's own term."""
    return value.where(lambda monomial: monomial != (symbol,)) + by * value.terms.get((symbol,), 0)


class Cases:
    """Only the selects `within` some nodes are looked into, and only where they stand alone."""

    def __init__(self, affine: Affine, within: Container[Node]) -> None:
        self._affine, self._within = affine, within

    def select_in(self, value: Polynomial) -> Op | None:
        for monomial in value.terms:
            match monomial:
                case (Op(code=Opcode.SELECT, width=32) as select,) if select in self._within:
                    if sum(select in each for each in value.terms) == 1:
                        return select
        return None

    def arm(self, value: Polynomial, select: Op, truth: bool) -> Polynomial:
        return replaced(value, select, self._affine[select.args[2 - truth]])

    def settled(self, value: Polynomial, known: Known) -> Polynomial:
        """As far as what is known decides its selects."""
        while select := self.select_in(value):
            if (truth := decided(known, select.args[0])) is None:
                break
            value = self.arm(value, select, truth)
        return value

    def split(self, value: Polynomial, known: Known, depth: int = _DEEPEST_FORK) -> Step | None:
        """None unless every case is a constant."""
        value = self.settled(value, known)
        if not ((select := self.select_in(value)) and depth):
            return value.constant
        choice = select.args[0]
        x, y = (
            self.split(value, {**known, **assuming(choice, k)}, depth - 1) for k in (True, False)
        )
        return None if x is None or y is None else Fork(choice, x, y)

    def nearest(self, value: Polynomial) -> Polynomial:
        """One of the cases: that whose constant term is least changed."""
        offset = value.offset
        while select := self.select_in(value):
            arms = (self.arm(value, select, truth) for truth in (True, False))
            value = min(arms, key=lambda each: abs(each.offset - offset))
        return value
