"""What to try next. Each move looks at the trials so far, and proposes an attempt or nothing.

`MOVES` goes from what costs least time to what costs most. The first that proposes an attempt
is followed, and then all are asked again. None proposes the same attempt twice, so that ends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from clhls.cost.budget import clear_excess, largest_share, shares
from clhls.refine.attempts import Attempt, Version
from clhls.refine.branch import Branch
from clhls.refine.choice import HARMLESS, fastest_fitting, room_for_overlap, smallest
from clhls.refine.microcoding import microcode_another_kernel, offer_the_rest
from clhls.refine.search import Search
from clhls.target import Resources

_MOST_VERSIONS = 4
"""In which the optimiser has the room of `-O3`, or what is left of it."""
_BACK_OFF = 0.97
"""On top of what the optimiser's estimate was out by."""
_LARGE = 0.4
"""A design with less of the device has room for any rewrite that `-O2` would make."""


def start(search: Search) -> Attempt | None:
    """The fastest design of the level that was asked for."""
    return (
        None if search.branches() else search.begin("level", search.version(search.options.level))
    )


def bisect(search: Search) -> Attempt | None:
    """Once a slowed design fits, one that is slowed less may too."""
    branches = [] if search.for_size else search.branches()
    return _first(each.middle_step(each.budget) for each in branches)


def trim(search: Search) -> Attempt | None:
    """A design that the optimiser has rewritten is slowed, but only where that is harmless."""
    last = search.branches("level")[-1]
    return last.last_step(HARMLESS - 1) if last.fastest.is_rewritten and not last.fitting else None


def back_off(search: Search) -> Attempt | None:
    """The optimiser gets less to spend. After `-O3` comes `-O2`, and last nothing at all."""
    tried = search.branches("level")
    last = tried[-1]
    version, is_rewritten = last.version, last.fastest.is_rewritten
    if last.is_slow_to_plan and _would_gain_little(last):
        return None
    if version.level != "3":
        is_over = is_rewritten and not last.fitting
        return search.begin("level", replace(version, room=Resources())) if is_over else None
    if last.fitting and (is_rewritten or not _is_cramped(last, search)):
        return None
    if is_rewritten and len(tried) < _MOST_VERSIONS:
        less = search.begin("level", replace(version, room=_backed_off(last)))
        return less or search.begin("level", search.version("2"))
    return search.begin("level", search.version("2"))


def probe_early(search: Search) -> Attempt | None:
    """Before a large design is planned again, the slowest shows whether any can fit."""
    last = search.branches("level")[-1]
    return _probe(search) if last.is_slow_to_plan and not last.fitting else None


def slow_down(search: Search) -> Attempt | None:
    """A version that might still win is slowed as far as it goes."""
    best = fastest_fitting(search.branches())
    return _first(
        each.last_step() or (each.mildest_step() if _mildest_may_do(each, search) else None)
        for each in _slowable(search)
        if search.for_size or not each.fitting
        if search.for_size or best is None or HARMLESS * each.slowest.cycles < best.cycles
    )


def optimise_for_size(search: Search) -> Attempt | None:
    """What the passes make at `-Os` has no fallback version, and shares its math functions."""
    tried = search.branches("level")
    last, best = tried[-1], fastest_fitting(tried)
    if best and (best.cycles <= HARMLESS * last.fastest.cycles or last.is_slow_to_plan):
        return None
    if search.for_size or not search.may_slow or _is_hopeless(search) or _is_won(last):
        return None
    return _probe(search) or search.begin("size", _plainest(search))


def give_up_dsps(search: Search) -> Attempt | None:
    """Products are made of LUTs, if DSPs are all that the smallest design lacks."""
    for branch in search.branches("level" if search.for_size else "size"):
        areas, device = [each.area for each in branch.trials], branch.version.device
        is_short = min(each.dsps for each in areas) > search.budget.dsps
        has_luts = min(each.luts for each in areas) <= search.ceiling.luts
        if is_short and has_luts and not fastest_fitting(search.branches()):
            device = replace(device, family=replace(device.family, dsp_bits=0))
            return search.begin("no DSPs", replace(branch.version, device=device))
    return None


def keep_accesses_in_flight(search: Search) -> Attempt | None:
    """At `-Os`, a design that is a little larger than the smallest may be several times as fast."""
    if not search.for_size:
        return None
    least = smallest(search)
    return search.branch_of(least).middle_step(room_for_overlap(least, search.budget))


MOVES: tuple[Callable[[Search], Attempt | None], ...] = (
    start,
    bisect,
    trim,
    back_off,
    probe_early,
    slow_down,
    optimise_for_size,
    give_up_dsps,
    microcode_another_kernel,
    offer_the_rest,
    keep_accesses_in_flight,
)


def next_attempt(search: Search) -> Attempt | None:
    return _first(move(search) for move in MOVES)


def _first(proposals: Iterable[Attempt | None]) -> Attempt | None:
    return next(filter(None, proposals), None)


def _is_won(last: Branch) -> bool:
    """The optimiser's design fits, so no plainer one needs to be tried."""
    return last.fastest.is_rewritten and last.fitting is not None


def _is_cramped(branch: Branch, search: Search) -> bool:
    """Whether the smaller budget of `-O3` may have cost a rewrite."""
    return largest_share(branch.fastest.area, search.target.free) > _LARGE


def _would_gain_little(branch: Branch) -> bool:
    """Without its rewrites: they have no lanes, and their RAM is not what is short."""
    rewrites = [x for each in branch.fastest.module.kernels for x in each.notes.rewrites]
    fits_ram = branch.slowest.area.brams <= branch.budget.brams
    return all(each.lanes == 1 for each in rewrites) and (fits_ram or not rewrites)


def _backed_off(branch: Branch) -> Resources:
    """Less than the optimiser meant to spend, of each kind that the plan has too much of."""
    forecasts = (each.notes.forecast for each in branch.fastest.module.kernels)
    expected = next(each.area for each in forecasts if each)
    amounts = vars(branch.version.room).copy()
    for kind, share in shares(branch.slowest.area, branch.budget).items():
        if share > 1:
            amounts[kind] = int(_BACK_OFF * getattr(expected, kind) / share)
    return Resources(**amounts)


def _slowable(search: Search) -> list[Branch]:
    """Of the levels' versions, only the last, and the last of each level that was rewritten."""
    tried = search.branches("level")
    if not search.may_slow:
        return []
    rewritten = {x.version.level: x for x in tried if x.fastest.is_rewritten}
    own = [] if _is_hopeless(search) else [*rewritten.values(), tried[-1]]
    return [*own, *search.branches("size", "no DSPs", "microcode", "offer")]


def _mildest_may_do(branch: Branch, search: Search) -> bool:
    """The mildest step may be smaller than the slowest, but only by a little."""
    return search.for_size or not clear_excess(branch.slowest.area, branch.budget)


def _plainest(search: Search) -> Version:
    return replace(search.branches("level")[-1].version, level="s", room=Resources())


def _probe(search: Search) -> Attempt | None:
    is_needed = search.must_slow and not search.for_size
    return search.begin("probe", _plainest(search)) if is_needed else None


def _is_hopeless(search: Search) -> bool:
    """Whether the slowest design is clearly too large, even if its products were in LUTs."""
    probes = search.branches("probe")
    return any({*clear_excess(x.fastest.area, search.ceiling)} - {"dsps"} for x in probes)
