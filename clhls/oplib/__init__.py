"""The operator library: the logic of each operator on its own, with its area and its latency."""

from clhls.oplib.logic import OperatorCost, operator_cost, operator_cycles

__all__ = ["OperatorCost", "operator_cost", "operator_cycles"]
