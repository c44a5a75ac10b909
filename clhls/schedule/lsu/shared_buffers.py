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
from clhls.oplib.lsu.traffic import power_of_two
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.rtl_templates.lsu.assembler import Assembler
from clhls.rtl_templates.lsu.fetch import OwnBuffer
from clhls.rtl_templates.lsu.part import Ram, find, substituted
from clhls.rtl_templates.lsu.shared_buffer import FEWEST_WORDS, BufferShare
from clhls.target import Target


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
    return shared


def sharing(plans: Sequence[LoadPlan], target: Target, group: int = 0) -> list[LoadPlan]:
    """The same units, with one RAM among them."""
    each_words = power_of_two(max(FEWEST_WORDS, *(plan.words_needed - 1 for plan in plans)))
    depth = max(each_words * power_of_two(len(plans)), LUTRAM_WORDS)
    ram = Ram(plans[0].words.word_bits, depth, "lutram" if target.family.has_lutram else "bram")
    shares = [BufferShare(ram, len(plans), group, index) for index in range(len(plans))]
    return [_with_share(plan, share) for plan, share in zip(plans, shares, strict=True)]


def _with_share(plan: LoadPlan, share: BufferShare) -> LoadPlan:
    words = replace(plan.words, outstanding=min(plan.words.outstanding, share.depth))
    return replace(plan, parts=substituted(plan.parts, OwnBuffer, lambda _: share), words=words)


def _most_clients(plan: LoadPlan) -> int:
    """Half a word must last until the other half has been read."""
    assembler = find(plan.parts, Assembler)
    if not (assembler and assembler.steady and assembler.in_place):
        return 1
    half_cycles = plan.element.places // 2 if plan.kind == "burst-coalesced" else 0
    return half_cycles - BufferShare.refill_cycles(0)


def _growth(own: Sequence[LoadPlan], shared: Sequence[LoadPlan], target: Target) -> float:
    pairs = zip(own, shared, strict=False)
    return sum(worth(unit_area(new, target) - unit_area(old, target)) for old, new in pairs)
