"""From an optimised module to its Plan."""

from __future__ import annotations

from clhls.diagnostics import error
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Input, Node, walk
from clhls.ir.objects import Memory
from clhls.options import Options
from clhls.schedule.bodies import Shape, plan_body
from clhls.schedule.context import Facts, Setting
from clhls.schedule.control import Guard, lower_control
from clhls.schedule.explain import cause
from clhls.schedule.hazards import Hazards
from clhls.schedule.liveness import liveness
from clhls.schedule.loops import missing_guard, plan_loop
from clhls.schedule.memories import choose_copies, choose_storage, most_replicas
from clhls.schedule.modulo import Limits
from clhls.schedule.plan import Body, KernelPlan, Plan
from clhls.schedule.sharing import plan_rams
from clhls.schedule.timing import Clock
from clhls.schedule.units import plan_queue
from clhls.target import Target


def plan_module(module: Module, options: Options, target: Target) -> Plan:
    kernels = [plan_kernel(kernel, options, target) for kernel in module.kernels]
    channels = {each: plan_queue(each.width, each.capacity, target) for each in module.channels}
    return Plan(module.name, target, kernels, channels)


def plan_kernel(kernel: Kernel, options: Options, target: Target) -> KernelPlan:
    """Plans again for as long as a draft shows loops that need guards, or RAMs arbiters."""
    copies = choose_copies(kernel.body, target, options.ram_budget)
    storage = {memory: choose_storage(memory, count, target) for memory, count in copies.items()}
    replicas = {memory: most_replicas(memory, count, target) for memory, count in copies.items()}
    guards: dict[int, Guard] = {}
    arbitrated: frozenset[Memory] = frozenset()
    while True:
        lowered = lower_control(kernel, guards, copies)
        controls: dict[Node, list[Node]] = {
            loop: [bit for bit in (control.last, control.stop) if bit]
            for loop, control in lowered.loops.items()
        }
        alive = liveness(lowered.body, controls)
        hazards = Hazards(lowered.body, alive.live, kernel.dependences, copies)
        limits = Limits(Clock(target, storage), replicas, arbitrated)
        facts = Facts(target, lowered, alive, hazards, limits, options.least_queues)
        body, _ = plan_body(facts, Shape(None, single=True), Setting(still_depth=0), plan_loop)
        rams = plan_rams(body, storage, copies)
        loops = [plan for each in body.walk() for plan in each.loops.values()]
        missing = {x.loop.hints.label: guard for x in loops if (guard := missing_guard(facts, x))}
        contended = {ram.memory for ram in rams if ram.arbitrated}
        if not missing and contended <= arbitrated:
            break
        guards |= missing
        arbitrated |= contended
    _check_intervals(body)
    used = (arg for node in walk(lowered.body) if node in alive.live for arg in node.args)
    bits = (bit for values in controls.values() for bit in values)
    inputs = [leaf for leaf in dict.fromkeys([*used, *bits]) if isinstance(leaf, Input)]
    return KernelPlan(kernel, body, inputs, rams, hazards.invalidators())


def _check_intervals(body: Body) -> None:
    for plan in (plan for each in body.walk() for plan in each.loops.values()):
        asked, least = plan.loop.hints.ii, plan.body.ii
        if asked is not None and least > asked:
            assert plan.bottleneck is not None
            raise error(
                plan.loop.span,
                f"this loop cannot have II={asked}: its least initiation interval is {least}, "
                f"because {cause(plan.bottleneck)}",
                f"ask for '#pragma ii {least}' or more, or lower the clock",
            )
