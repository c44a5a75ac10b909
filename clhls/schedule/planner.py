"""From a kernel and the decisions about it to its Plan, or to the reason why they give none."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.delays import Clock
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_cached
from clhls.ir.nodes import Access, Input, buffer_address, walk
from clhls.options import Options
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan
from clhls.schedule.loops.bodies import Shape, plan_body
from clhls.schedule.loops.context import Facts, Setting
from clhls.schedule.loops.control import lower_control
from clhls.schedule.loops.controllers import plan_loop
from clhls.schedule.lsu.sequential import SequentialLoops
from clhls.schedule.onchip.memories import (
    can_write_twice,
    choose_copies,
    choose_storage,
    most_replicas,
)
from clhls.schedule.onchip.rams import (
    contended_second_ports,
    plan_rams,
    ports_to_share,
    wide_words,
    with_cache,
)
from clhls.schedule.pipeline.cuts import late_reads, uncut_interlocks
from clhls.schedule.pipeline.hazards import Hazards
from clhls.schedule.pipeline.liveness import liveness
from clhls.schedule.pipeline.modulo import Limits
from clhls.schedule.sharing.operators import common_kinds, plan_operators
from clhls.target import Target


def plan_kernel(
    kernel: Kernel, decisions: Decisions, options: Options, target: Target
) -> KernelPlan | Needs:
    """Schedules, once, a kernel in which only the operators that are to be shared are unexpanded.

    If the schedule shows a need for guards, for arbiters, for fewer replicas or for more
    clusters, it gives what `decisions.needs` must be in place of a Plan.
    """
    copies = choose_copies(kernel, decisions, target, options.ram_budget)
    storage = {each: choose_storage(each, n, target) for each, n in copies.items()}
    replicas = {each: most_replicas(each, n, target) for each, n in copies.items()}
    sequential = SequentialLoops(kernel, decisions.needs.sequential, target)
    met = replace(decisions.needs, sequential=sequential.known)

    lowered = lower_control(kernel, decisions, sequential.paths, copies, target)
    alive = liveness(lowered.body, {loop: each.bits for loop, each in lowered.loops.items()})
    hazards = Hazards(lowered.body, alive.live, kernel.dependences, copies, met.shared_ports)
    common = common_kinds(lowered.body, alive.live - alive.sim_only, decisions)
    dual = frozenset(each for each, kind in storage.items() if can_write_twice(each, kind, target))
    dual -= met.one_write_port | met.arbitrated
    limits = Limits(Clock(target, storage), replicas, met.arbitrated, common, dual)
    facts = Facts(target, decisions, lowered, alive, hazards, limits, options.least_queues)
    body, _ = plan_body(facts, Shape(None, single=True), Setting(invariant_depth=0), plan_loop)
    rams = plan_rams(body, storage, copies)

    needs = Needs(
        guarded=met.guarded | {plan.loop.hints.label for plan in body.all_loops() if plan.runs_on},
        arbitrated=met.arbitrated | {ram.memory for ram in rams if ram.arbitrated},
        shared_ports=met.shared_ports | ports_to_share(body, rams, replicas),
        one_write_port=met.one_write_port | contended_second_ports(body, rams),
        interlocks=met.interlocks | uncut_interlocks(body),
        late_reads=met.late_reads | late_reads(body),
        sequential=sequential.learned(body),
    )
    if needs != met:
        return needs
    rams = [with_cache(each, target, least=options.least_queues) for each in rams]
    operators = plan_operators(body, across_bodies=bool(common))
    return KernelPlan(
        kernel, body, _inputs(facts), wide_words(body, rams), operators, hazards.invalidators
    )


def _inputs(facts: Facts) -> list[Input]:
    live = [node for node in walk(facts.lowered.body) if node in facts.liveness.live]
    used = [arg for node in live for arg in node.args]
    used += [bit for control in facts.lowered.loops.values() for bit in control.bits]
    used += [buffer_address(x.memory) for x in live if isinstance(x, Access) and is_cached(x)]
    return [leaf for leaf in dict.fromkeys(used) if isinstance(leaf, Input)]
