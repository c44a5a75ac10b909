"""Builds the logic of an operator once for each signature, and measures it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

from clhls.cost.chaining import pipeline_cycles
from clhls.cost.operators import gates_area
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Loop, Node, Op, Print, walk
from clhls.oplib.signature import Signature, signature_of
from clhls.passes.lower.clean_up import clean_up, lower_math
from clhls.passes.lower.expand import expand_iteratively, expand_operators
from clhls.plan.design import Port
from clhls.target import Resources, Target

_REMEMBERED = 1024


@dataclass(frozen=True)
class OperatorCost:
    area: Resources
    latency_cycles: int
    """The stages that it takes on its own; 1 if it fits in a cycle."""


def operator_cost(op: Op, target: Target) -> OperatorCost:
    """Of any operation, expanded or not, in a pipeline that takes one in every cycle.

    The answer is remembered for like operations. Of the flip-flops, only those that carry about
    its operands' bits through each stage are counted: the rest depend on the schedule.
    """
    signature = signature_of([op])
    cycles = _cycles(signature, target)
    held = Resources(ffs=(cycles - 1) * sum(port.input.width for port in signature.ports))
    return OperatorCost(logic_area(signature, target) + held, cycles)


def operator_cycles(op: Op, target: Target) -> int:
    """The cycles from a feedback FIFO, through the operation, and back."""
    return _cycles(signature_of([op]), target)


@lru_cache(_REMEMBERED)
def _cycles(signature: Signature, target: Target) -> int:
    return pipeline_cycles(logic(signature, target, 0)[0], target)


@lru_cache(_REMEMBERED)
def logic(signature: Signature, target: Target, steps: int) -> tuple[list[Node], list[Node]]:
    """The circuit's nodes, and its result for each of the signature's codes.

    Unless `steps` is 0, it iterates where it can, in loops of at most so many steps.
    """
    b = Builder()
    args = [
        b.resize(each.input, width, signed=each.signed) if isinstance(each, Port) else each
        for each, width in signature.operands
    ]
    results = [b.op(code, signature.width, args, signature.attr) for code in signature.codes]
    b.append(Print(args=[TRUE, *results], format=""))
    expand = partial(expand_iteratively, most_steps=steps) if steps else expand_operators
    *nodes, outputs = clean_up(expand(lower_math(Kernel("", "task", (), b.body)), target)).body
    return nodes, outputs.args[1:]


@lru_cache(_REMEMBERED)
def logic_area(signature: Signature, target: Target, *, steps: int = 0) -> Resources:
    """All of the circuit but its pipeline registers."""
    nodes, results = logic(signature, target, steps)
    loops = [node for node in nodes if isinstance(node, Loop)]
    ends = [arg for loop in loops for each in loop.carried for arg in each.args]
    state = sum(each.width for loop in loops for each in loop.carried)
    ops = [node for node in walk(nodes) if isinstance(node, Op)]
    return gates_area(ops, [*results, *ends], target) + Resources(luts=state, ffs=state)
