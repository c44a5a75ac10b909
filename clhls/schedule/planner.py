"""From an optimised module to its Plan."""

from __future__ import annotations

from functools import partial

from clhls.cost.delays import Clock
from clhls.cost.queues import plan_queue
from clhls.diagnostics import error
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Input, walk
from clhls.options import Options
from clhls.plan.design import Body, KernelPlan, LoopPlan, Plan
from clhls.plan.verifier import verify_plan
from clhls.schedule.explain import cause
from clhls.schedule.loops.bodies import Shape, plan_body
from clhls.schedule.loops.context import Facts, Setting
from clhls.schedule.loops.control import Choices, lower_control
from clhls.schedule.loops.controllers import missing_guard, plan_loop
from clhls.schedule.loops.persistent import persistent_values
from clhls.schedule.lsu.sequential import SequentialLoops
from clhls.schedule.onchip.memories import choose_copies, choose_storage, most_replicas
from clhls.schedule.onchip.rams import plan_rams, ports_to_share, wide_words
from clhls.schedule.pipeline.hazards import Hazards, SharedPort
from clhls.schedule.pipeline.liveness import liveness
from clhls.schedule.pipeline.modulo import Limits
from clhls.schedule.sharing.budgets import plan_with_sharing
from clhls.target import Target


def plan_module(module: Module, options: Options, target: Target) -> Plan:
    """Takes kernels whose operators are not yet expanded."""
    plan = partial(plan_kernel, options=options, target=target)
    kernels = [plan_with_sharing(kernel, target, plan) for kernel in module.kernels]
    channels = {each: plan_queue(each.width, each.capacity, target) for each in module.channels}
    return Plan(module.name, target, kernels, channels)


def plan_kernel(kernel: Kernel, options: Options, target: Target) -> KernelPlan:
    planner = _KernelPlanner(kernel, options, target)
    plain = plan = planner.plan(frozenset())
    # A loop keeps its persistent values only if that lets its invocations overlap at no cost.
    before = plain.body.loops_by_label()
    persistent = {loop.hints.label for loop in persistent_values(kernel.body).values()}
    persistent = {
        label for label in persistent if _is_plain_stream(before[label]) or before[label].body.loops
    }
    while persistent:
        plan = planner.plan(frozenset(persistent))
        after = plan.body.loops_by_label()
        gained = {
            label
            for label in persistent
            if _is_plain_stream(after[label])
            and not after[label].exclusive
            and after[label].body.ii <= before[label].body.ii
        }
        if gained == persistent:
            break
        persistent, plan = gained, plain
    verify_plan(plan)
    _check_intervals(plan.body)
    return plan


def _is_plain_stream(plan: LoopPlan) -> bool:
    return plan.controller == "stream" and not plan.runs_on


class _KernelPlanner:
    def __init__(self, kernel: Kernel, options: Options, target: Target) -> None:
        self._kernel, self._options, self._target = kernel, options, target
        self._copies = copies = choose_copies(kernel.body, target, options.ram_budget)
        self._storage = {each: choose_storage(each, n, target) for each, n in copies.items()}
        self._replicas = {each: most_replicas(each, n, target) for each, n in copies.items()}

    def plan(self, persistent: frozenset[int]) -> KernelPlan:
        """Plans again for as long as a draft shows loops that need guards, or RAMs that need
        arbiters or have too many replicas."""
        sequential = SequentialLoops(self._kernel, self._target)
        choices = Choices(persistent=persistent, sequential=sequential.paths)
        shared_ports: set[SharedPort] = set()
        while True:
            facts = self._facts(choices, shared_ports)
            body, _ = plan_body(
                facts, Shape(None, single=True), Setting(invariant_depth=0), plan_loop
            )
            rams = plan_rams(body, self._storage, self._copies)
            wanted = (
                (plan.loop.hints.label, missing_guard(facts, plan)) for plan in body.all_loops()
            )
            guards = {**choices.guards, **{label: guard for label, guard in wanted if guard}}
            arbitrated = choices.arbitrated | {ram.memory for ram in rams if ram.arbitrated}
            excess = ports_to_share(body, rams, self._replicas)
            sequential.learn(body)
            learned = Choices(guards, persistent, arbitrated, sequential.paths)
            if choices == learned and excess <= shared_ports:
                return KernelPlan(
                    self._kernel,
                    body,
                    _inputs(facts),
                    wide_words(body, rams),
                    facts.hazards.invalidators,
                )
            choices = learned
            shared_ports |= excess

    def _facts(self, choices: Choices, shared_ports: set[SharedPort]) -> Facts:
        lowered = lower_control(self._kernel, choices, self._copies)
        alive = liveness(lowered.body, {loop: each.bits for loop, each in lowered.loops.items()})
        hazards = Hazards(
            lowered.body, alive.live, self._kernel.dependences, self._copies, shared_ports
        )
        limits = Limits(Clock(self._target, self._storage), self._replicas, choices.arbitrated)
        return Facts(self._target, lowered, alive, hazards, limits, self._options.least_queues)


def _inputs(facts: Facts) -> list[Input]:
    live = [node for node in walk(facts.lowered.body) if node in facts.liveness.live]
    used = [arg for node in live for arg in node.args]
    used += [bit for control in facts.lowered.loops.values() for bit in control.bits]
    return [leaf for leaf in dict.fromkeys(used) if isinstance(leaf, Input)]


def _check_intervals(body: Body) -> None:
    for plan in body.all_loops():
        asked, least = plan.loop.hints.ii, plan.body.ii
        if asked is not None and least > asked:
            assert plan.bottleneck is not None
            raise error(
                plan.loop.span,
                f"this loop cannot have II={asked}: its least initiation interval is {least}, "
                f"because {cause(plan.bottleneck)}",
                f"ask for '#pragma ii {least}' or more, or lower the clock",
            )
