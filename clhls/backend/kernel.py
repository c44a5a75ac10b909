"""One compute unit of one kernel."""

from __future__ import annotations

from functools import partial

from amaranth import Cat, Module, Signal, Value

from clhls.backend.body import BodyBuilder
from clhls.backend.circuits import SharedOperators
from clhls.backend.core import Core
from clhls.backend.links import Offer
from clhls.backend.loops import build_loop
from clhls.backend.pipeline import leaf_value
from clhls.backend.shared import Shared
from clhls.ir.nodes import DISTINCT, Access, ChannelRead, Effect, Load
from clhls.plan.design import KernelPlan
from clhls.rtl_templates.stream.parts import fires


def build_core(plan: KernelPlan, *, monitors: bool) -> Core:
    m = Module()
    start = Signal()
    done = Signal()
    autorun = plan.kernel.kind == "autorun"
    core = Core(plan.kernel, m, start, done, {})
    shared = Shared(m, plan, core, monitors=monitors)
    shared.operators = SharedOperators(shared, plan.operators)
    if autorun:
        running = Signal()
        m.d.sync += running.eq(1)
        m.d.comb += start.eq(~running)

    launched = Signal()
    taken = Signal()
    m.d.sync += launched.eq(start | launched & ~taken)
    body = BodyBuilder(m, shared, plan.body, partial(leaf_value, shared), build_loop)
    body.build(Offer(launched, taken, {}), None, None)
    body.finish()
    shared.operators.finish()

    finishing = Signal()
    caches = [each.cache for each in shared.caches.values()]
    is_written = Cat(shared.units[store].idle for store in shared.flushes).all()
    idle = Cat(is_written, *(each.idle for each in caches)).all() if caches else is_written
    m.d.comb += [each.flush.eq(finishing) for each in caches]
    m.d.sync += finishing.eq(body.leaves | finishing & ~idle)
    m.d.sync += done.eq(finishing & idle)
    for reasons in shared.flushes.values():
        reasons.append(finishing)
    for load, unit in shared.units.items():
        if isinstance(load, Load):
            stale = [
                _completes(shared, effect) & (~shared.input(DISTINCT) if aliased else 1)
                for effect, aliased in plan.invalidators.get(load, {}).items()
            ]
            m.d.comb += unit.invalidate.eq(Cat(start, *stale).any())
    if monitors:
        flushing = [finishing] if caches else []
        m.d.comb += core.probes.moving.eq(Cat(start, ~is_written, *flushing, *shared.moving).any())
    shared.finish()
    return core


def _completes(shared: Shared, effect: Effect) -> Value:
    """High when a write is in memory, or when the pipeline takes what it has read."""
    if isinstance(effect, ChannelRead):
        return fires(shared.channel(effect))
    assert isinstance(effect, Access)
    unit = shared.units[effect]
    return fires(unit.response) if isinstance(effect, Load) else unit.acknowledged
