"""Plans the load-store unit of each global access, of the kind that `oplib.lsu.kinds` gives it."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.memory import memory_timing
from clhls.ir.nodes import TRUE, Access, Atomic, Load, Store
from clhls.oplib.lsu.kinds import Demand, Kind, Kinds
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.schedule.lsu.atomics import plan_atomic
from clhls.target import Target


def choose_units(demand: Demand, target: Target) -> dict[Access, LoadPlan | StorePlan | AtomicPlan]:
    kinds = Kinds(demand, memory_timing(target))
    rivals = sum(isinstance(access, Load) for access in demand.accesses) - 1

    def unit(access: Access) -> LoadPlan | StorePlan | AtomicPlan:
        if isinstance(access, Atomic):
            return _atomic(access, demand, target)
        if isinstance(access, Store):
            return _store(access, kinds[access], demand, target)
        return _load(access, kinds[access], rivals, demand, target)

    return {access: unit(access) for access in demand.accesses}


def _atomic(atomic: Atomic, demand: Demand, target: Target) -> AtomicPlan:
    interval, least = demand.interval, demand.least_queues
    plan = plan_atomic(atomic.kind, target, width=atomic.width, interval=interval, least=least)
    return replace(plan, polls=atomic.handover.polls)


def _store(store: Store, kind: Kind, demand: Demand, target: Target) -> StorePlan:
    plan = plan_store(
        store.size_bytes,
        store.align_bytes,
        store.mask.width,
        kind.stride_bytes,
        kind.name,
        target,
        interval=demand.lap or demand.interval,
        counted=store in demand.counted,
        burst_words=kind.burst_words,
        sequential=store in demand.sequential,
        steady=store in demand.steady,
        near=store in demand.near,
        alone=demand.innermost and all(x is store or isinstance(x, Load) for x in demand.accesses),
        least=demand.least_queues,
    )
    return replace(plan, reason=kind.reason)


def _load(load: Access, kind: Kind, rivals: int, demand: Demand, target: Target) -> LoadPlan:
    plan = plan_load(
        load.size_bytes,
        load.align_bytes,
        kind.stride_bytes,
        kind.name,
        target,
        interval=demand.interval,
        cache_bytes=load.cache_bytes,
        rivals=rivals,
        burst_words=kind.burst_words,
        conditional=load.pred is not TRUE,
        sequential=load in demand.sequential,
        steady=load in demand.steady,
        least=demand.least_queues,
    )
    return replace(plan, reason=kind.reason)
