"""Chooses the load-store unit of each global access."""

from __future__ import annotations

from clhls.ir.nodes import TRUE, Access, Atomic, Load, LsuKind, Store, Stride
from clhls.schedule.units import AtomicPlan, LoadPlan, StorePlan, plan_atomic, plan_load, plan_store
from clhls.target import Target

_COLD_CYCLES = 24
"""An access that comes no oftener than this gains nothing from keeping a line."""
_BRAMS_FOR_CACHES = 100
"""On a smaller device, only the source can ask for a cache."""


def choose_unit(
    access: Access,
    target: Target,
    *,
    interval: int,
    interleaved: bool,
    rivals: int,
    counted: bool,
    least: bool,
) -> LoadPlan | StorePlan | AtomicPlan:
    """In an `interleaved` loop, neighbouring tokens are neighbours in the loop round it."""
    if isinstance(access, Atomic):
        return plan_atomic(access.kind, target, interval=interval, least=least)
    strides = access.strides[interleaved:] or ("unknown",)
    kind = _kind(access, strides, target, interval)
    size, align = access.size_bytes, access.align_bytes
    stride = strides[0] if isinstance(strides[0], int) else None
    if isinstance(access, Store):
        lanes = access.mask.width
        return plan_store(
            size,
            align,
            lanes,
            stride,
            kind,
            target,
            interval=interval,
            counted=counted,
            least=least,
        )
    return plan_load(
        size,
        align,
        stride,
        kind,
        target,
        interval=interval,
        cache_bytes=access.cache_bytes,
        rivals=rivals,
        conditional=access.pred is not TRUE,
        least=least,
    )


def _kind(access: Access, strides: tuple[Stride, ...], target: Target, interval: int) -> LsuKind:
    if isinstance(access, Load) and access.volatile:
        return "pipelined"
    if access.lsu:
        return access.lsu
    beat_bytes = target.bus_width // 8
    within_beat = access.size_bytes <= min(access.align_bytes, beat_bytes)

    def is_near(stride: Stride) -> bool:
        return isinstance(stride, int) and abs(stride) < beat_bytes

    if interval >= _COLD_CYCLES:
        return "pipelined"
    if strides[0] == "unknown" or is_near(strides[0]):
        return "burst-coalesced"
    if isinstance(strides[0], int) and abs(strides[0]) <= access.size_bytes:
        return "burst-coalesced"
    # Each access is to another line. An outer loop may come back to the same ones.
    reused = isinstance(access, Load) and len(strides) > 1 and is_near(strides[1])
    if reused and target.capacity.brams >= _BRAMS_FOR_CACHES:
        return "cached"
    return "pipelined" if within_beat else "burst-coalesced"
