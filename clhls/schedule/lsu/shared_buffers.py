"""Lets slow streams keep their words in one RAM, which is most of a load unit's area.

A RAM has some least depth, and a stream that takes many cycles over a word needs only a part of it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.queues import worth
from clhls.cost.unit_areas import unit_area
from clhls.ir.nodes import Access
from clhls.oplib.lsu.traffic import luts_after, power_of_two
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.rtl_templates.lsu.bursts import Gatherer
from clhls.rtl_templates.lsu.fetch import OwnBuffer
from clhls.rtl_templates.lsu.part import Ram, find, substituted
from clhls.rtl_templates.lsu.shared_buffer import CHUNKS, FEWEST_WORDS, BufferShare
from clhls.rtl_templates.lsu.unpacker import Unpacker
from clhls.target import Target

_UNCROWDED_LOADS = 2
"""A share has no word to spare. Among more loads than this it must wait for the bus, and so cannot
also wait to form bursts."""


def share_buffers(
    units: Mapping[Access, LoadPlan | StorePlan | AtomicPlan], target: Target
) -> dict[Access, LoadPlan]:
    """New plans for those that gain. Each joins the group before it for as long as that pays."""
    loads = {access: plan for access, plan in units.items() if isinstance(plan, LoadPlan)}
    waiting = [access for access, plan in loads.items() if _most_clients(plan) > 1]
    waiting.sort(key=lambda access: -_most_clients(loads[access]))
    shared: dict[Access, LoadPlan] = {}
    while waiting:
        own = [loads[access] for access in waiting]
        counts = [n for n in range(2, len(own) + 1) if n <= _most_clients(own[n - 1])]
        groups = [own[:1], *(sharing(own[:n], target, len(shared)) for n in counts)]
        best = min(groups, key=lambda group: _growth(own, group, target) / len(group))
        shared.update(zip(waiting, best, strict=False))
        del waiting[: len(best)]
    if len(loads) > _UNCROWDED_LOADS:
        return {access: _without_linger(plan) for access, plan in shared.items()}
    return shared


def sharing(plans: Sequence[LoadPlan], target: Target, group: int = 0) -> list[LoadPlan]:
    """The same units, with one RAM among them."""
    each_words = power_of_two(max(FEWEST_WORDS, *(plan.words_needed - 1 for plan in plans)))
    depth = max(each_words * power_of_two(len(plans)), LUTRAM_WORDS)
    ram = Ram(plans[0].words.word_bits, depth, "lutram" if target.family.has_lutram else "bram")
    copies = luts_after(ram.storage, target) < 2
    shares = [BufferShare(ram, len(plans), group, index, copies) for index in range(len(plans))]
    return [_with_share(plan, share, target) for plan, share in zip(plans, shares, strict=True)]


def _with_share(plan: LoadPlan, share: BufferShare, target: Target) -> LoadPlan:
    words = replace(plan.words, outstanding=share.depth, bounded=True)
    parts = substituted(plan.parts, OwnBuffer, lambda _: share)
    levels = luts_after("registers", target)
    parts = substituted(parts, Unpacker, lambda each: replace(each, select_luts=levels))
    return replace(plan, parts=parts, words=words)


def _without_linger(plan: LoadPlan) -> LoadPlan:
    if find(plan.parts, BufferShare) is None:
        return plan
    parts = substituted(plan.parts, Gatherer, lambda each: replace(each, linger_cycles=0))
    return replace(plan, parts=parts)


def _most_clients(plan: LoadPlan) -> int:
    """A chunk must last until the unit's next turn."""
    return plan.element.places // CHUNKS if find(plan.parts, Unpacker) else 1


def _growth(own: Sequence[LoadPlan], shared: Sequence[LoadPlan], target: Target) -> float:
    pairs = zip(own, shared, strict=False)
    return sum(worth(unit_area(new, target) - unit_area(old, target)) for old, new in pairs)
