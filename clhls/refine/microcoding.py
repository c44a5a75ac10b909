"""The last resort: which kernels run as microcode, and what their datapaths may spend.

The largest kernel goes first, and then the next, until the program fits. All that can take turns
share one datapath. What is then left of the budget is offered to the datapaths, for their speed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import size_rank
from clhls.cost.cells import bram_count
from clhls.microcode.isa import WORD_BITS, WORD_BYTES
from clhls.microcode.sharing import can_be_microcoded, groups_of
from clhls.refine.attempts import Attempt, Machine, Trial, Version
from clhls.refine.branch import Branch
from clhls.refine.search import Search
from clhls.target import Resources

_LEAST_DATAPATH = Resources(luts=1000)
"""None is smaller, on any family."""
_MOST_OFFERS = 4
_LEAST_CUT = 1 / 6
"""Of an offer. A smaller cut would mostly buy the same parts again."""


def microcode_another_kernel(search: Search) -> Attempt | None:
    """For a program of which no version fits without microcode."""
    dedicated = _dedicated(search)
    can_do_without = any(x.fits(search.ceiling) for each in dedicated for x in each.trials)
    if can_do_without or not search.must_slow or any(x.fitting for x in search.branches()):
        return None
    best = min(dedicated, key=_rank)
    device = search.version(search.level).device
    attempts = (
        search.begin("microcode", Version("s", Resources(), device, machines))
        for machines in _ever_more_machines(best.smallest, search.budget)
    )
    return next(filter(None, attempts), None)


def offer_the_rest(search: Search) -> Attempt | None:
    """A datapath only estimates its parts, so each offer is cut by what the last was overspent."""
    coded, offered = search.branches("microcode"), search.branches("offer")
    if not coded or len(offered) == _MOST_OFFERS or any(each.fitting for each in offered):
        return None
    bare = coded[-1] if coded[-1].fitting else min([*_dedicated(search), *coded], key=_rank)
    machines = {each.kernels[0]: each for each in bare.version.machines}
    own, least = _areas(bare.fastest), _areas(bare.smallest)
    base = sum((own[name] - least[name] for name in machines), bare.smallest.area)
    offer = left = search.budget - base
    if not machines or left.luts <= 0:
        return None
    for each in offered:
        offer = _cut(offer, each.smallest.area - base, left)
    luts, brams = offer.luts // len(machines), offer.brams // len(machines)
    dsps = (left.dsps - offer.dsps) // len(machines)
    rams = {name: own[name].brams + brams for name in machines}
    if offer.brams < left.brams < 0:  # not even the shortest program has room at its own rate
        rams = dict.fromkeys(machines, 0)
    offers = (
        replace(x, room=Resources(luts, 0, x.room.dsps - dsps, rams[name]))
        for name, x in machines.items()
    )
    return search.begin("offer", replace(bare.version, machines=tuple(offers)))


def _dedicated(search: Search) -> list[Branch]:
    return [each for each in search.branches() if not each.version.machines]


def _ever_more_machines(trial: Trial, budget: Resources) -> Iterator[tuple[Machine, ...]]:
    """For one kernel of the trial, then two, and so on, but only those that may fit."""
    family, areas = trial.plan.target.family, _areas(trial)
    if bram_count(family, WORD_BITS, array_bytes(trial) // WORD_BYTES) > budget.brams:
        return
    kernels = [each.kernel for each in trial.plan.kernels]
    possible = dict.fromkeys(each.name for each in kernels if can_be_microcoded(each))
    names = sorted(possible, key=lambda name: size_rank(areas[name], budget), reverse=True)
    for count in range(1, len(names) + 1):
        coded = names[:count]
        rest = sum((area for name, area in areas.items() if name not in coded), Resources())
        if count == len(names) or (rest + _LEAST_DATAPATH).fits(budget):
            groups = groups_of([each for each in kernels if each.name in coded])
            room = Resources(dsps=max(budget.dsps - rest.dsps, 0) // len(groups))
            yield tuple(Machine(each, room) for each in groups)


def _rank(branch: Branch) -> tuple[float, float]:
    return size_rank(branch.smallest.area, branch.budget)


def array_bytes(trial: Trial) -> int:
    """Of one copy of each array of the kernel that has most. Microcode cannot do with less."""
    memories = (
        [ram.memory for rams in each.rams for ram in rams if not ram.cache]
        for each in trial.plan.kernels
    )
    return max(sum(bank.size_bytes or 0 for bank in each) for each in memories)


def _areas(trial: Trial) -> dict[str, Resources]:
    """The copies of an autorun kernel have one name."""
    areas: dict[str, Resources] = defaultdict(Resources)
    for each in trial.plan.kernels:
        areas[each.kernel.name] += total(kernel_area(each, trial.plan.target))
    return areas


def _cut(offer: Resources, spent: Resources, left: Resources) -> Resources:
    amounts = vars(offer).copy()
    for kind, amount in vars(spent).items():
        if (excess := amount - getattr(left, kind)) > 0:
            offered = amounts[kind]
            amounts[kind] = min(offered, amount) - max(excess, int(_LEAST_CUT * offered))
    return Resources(**amounts)
