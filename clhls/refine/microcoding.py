"""The last resort: which kernels run as microcode, and what their datapaths may spend.

The largest kernel goes first, and then the next, until the program fits. All that can take turns
share one datapath. What is then left of the budget is offered to the datapaths, for their speed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import size_rank
from clhls.cost.cells import bram_count
from clhls.microcode.isa import WORD_BITS, WORD_BYTES
from clhls.microcode.machine import can_be_microcoded
from clhls.microcode.sharing import groups_of
from clhls.refine.attempts import Machine, Trial, Version
from clhls.refine.branch import Branch
from clhls.target import Resources

_LEAST_DATAPATH = Resources(luts=1000)
"""None is smaller, on any family."""
_MOST_OFFERS = 4
_LEAST_CUT = 1 / 6
"""Of an offer. A smaller cut would mostly buy the same parts again."""

_Slowed = Callable[[Version], Branch]
"""Plans a version, and slows it until it fits or as far as it goes."""


def try_microcode(slowed: _Slowed, dedicated: Sequence[Branch], budget: Resources) -> None:
    """For a program of which no version fits without microcode."""
    device = dedicated[0].version.device
    best = min(dedicated, key=lambda each: _rank(each, budget))
    trial, areas = best.smallest, _areas(best.smallest)
    if bram_count(device.family, WORD_BITS, array_bytes(trial) // WORD_BYTES) > budget.brams:
        return
    kernels = [each.kernel for each in trial.plan.kernels]
    possible = dict.fromkeys(each.name for each in kernels if can_be_microcoded(each))
    names = sorted(possible, key=lambda name: size_rank(areas[name], budget), reverse=True)
    for count in range(1, len(names) + 1):
        coded = names[:count]
        rest = sum((area for name, area in areas.items() if name not in coded), Resources())
        if count < len(names) and not (rest + _LEAST_DATAPATH).fits(budget):
            continue
        groups = groups_of([each for each in kernels if each.name in coded])
        room = Resources(dsps=max(budget.dsps - rest.dsps, 0) // len(groups))
        machines = tuple(Machine(each, room) for each in groups)
        bare = slowed(Version("s", Resources(), device, machines))
        if bare.fitting or _rank(bare, budget) < _rank(best, budget):
            best = bare
        if bare.fitting:
            break
    if best.version.machines:
        _offer_the_rest(slowed, best, budget)


def _rank(branch: Branch, budget: Resources) -> tuple[float, float]:
    return size_rank(branch.smallest.area, budget)


def array_bytes(trial: Trial) -> int:
    """Of one copy of each array of the kernel that has most. Microcode cannot do with less."""
    memories = ([ram.memory for rams in each.rams for ram in rams] for each in trial.plan.kernels)
    return max(sum(bank.size_bytes or 0 for bank in each) for each in memories)


def _areas(trial: Trial) -> dict[str, Resources]:
    """The copies of an autorun kernel have one name."""
    areas: dict[str, Resources] = defaultdict(Resources)
    for each in trial.plan.kernels:
        areas[each.kernel.name] += total(kernel_area(each, trial.plan.target))
    return areas


def _offer_the_rest(slowed: _Slowed, bare: Branch, budget: Resources) -> None:
    """A datapath only guesses what its parts take, so an offer is cut by what it was overspent."""
    machines = {each.kernels[0]: each for each in bare.version.machines}
    own, least = _areas(bare.fastest), _areas(bare.smallest)
    base = sum((own[name] - least[name] for name in machines), bare.smallest.area)
    left = budget - base
    offer = left
    for _ in range(_MOST_OFFERS if left.luts > 0 else 0):
        luts, brams = offer.luts // len(machines), offer.brams // len(machines)
        dsps = (left.dsps - offer.dsps) // len(machines)
        offers = (
            replace(x, room=Resources(luts, 0, x.room.dsps - dsps, own[name].brams + brams))
            for name, x in machines.items()
        )
        branch = slowed(replace(bare.version, machines=tuple(offers)))
        if branch.fitting:
            return
        spent = branch.smallest.area - base
        cuts = {
            kind: _cut(getattr(offer, kind), amount, getattr(left, kind))
            for kind, amount in vars(spent).items()
            if amount > getattr(left, kind)
        }
        offer = replace(offer, **cuts)


def _cut(offered: int, spent: int, left: int) -> int:
    return min(offered, spent) - max(spent - left, int(_LEAST_CUT * offered))
