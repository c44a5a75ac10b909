"""From an optimised module to its Plan."""

from __future__ import annotations

from clhls.cost.queues import plan_queue
from clhls.ir.kernel import Module
from clhls.options import Options
from clhls.plan.design import Plan
from clhls.plan.verifier import verify_plan
from clhls.refine.tuning import Tuner
from clhls.target import Target


def plan_module(module: Module, options: Options, target: Target) -> Plan:
    """Takes kernels whose operators are not yet expanded."""
    tuners = [Tuner(kernel, options, target) for kernel in module.kernels]
    while unsettled := next((each for each in tuners if each.plan is None), None):
        unsettled.step()
    kernels = [each.plan for each in tuners if each.plan]
    for each in kernels:
        verify_plan(each)
    channels = {each: plan_queue(each.width, each.capacity, target) for each in module.channels}
    return Plan(module.name, target, kernels, channels)
