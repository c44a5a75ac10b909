"""From a plan to the component that holds all of its hardware."""

from __future__ import annotations

from functools import partial

from clhls.backend.kernel import build_core
from clhls.backend.top import Top
from clhls.backend.units import queue
from clhls.manifest import Manifest
from clhls.schedule.plan import Plan


def build_top(plan: Plan, manifest: Manifest, *, monitors: bool = False) -> Top:
    cores = [
        build_core(each, plan.target, monitors=monitors)
        for each in plan.kernels
        for _ in range(1 if each.kernel.kind == "autorun" else each.kernel.attributes.compute_units)
    ]
    queues = {channel: partial(queue, each) for channel, each in plan.channels.items()}
    return Top(manifest, cores, queues)
