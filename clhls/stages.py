"""Runs the stretches of the list of passes, for each version of a program that is asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from clhls.analysis.aliasing import gains_by_distinct_buffers
from clhls.diagnostics import Diagnostics
from clhls.driver import (
    ASSUME_DISTINCT,
    CHECK,
    EXPAND,
    FLATTEN,
    LOWER,
    MICROCODE,
    OPTIMISE,
    REASSOCIATE,
    UNROLL_BURSTS,
)
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import ChannelAccess, walk
from clhls.ir.text import dump
from clhls.microcode.replication import for_as_many_items, unreplicated
from clhls.microcode.sharing import on_one_datapath
from clhls.options import Level, Options
from clhls.passes.lower.expand import expand_math
from clhls.passes.lower.widen_checks import widen_checks
from clhls.passes.manager import (
    Context,
    run_on_kernel,
    run_on_module,
)
from clhls.passes.memory.versions import assume_distinct, can_join, join_versions, roll_up
from clhls.plan.decisions import Decisions
from clhls.refine.attempts import Machine, Version
from clhls.target import Resources, Target


class Stages:
    """Runs the passes for the refiner, and none twice. Only their first run is heard from."""

    def __init__(self, source: Module, context: Context) -> None:
        self._source, self._context = source, context
        self.emulations: dict[Module, Module] = {}
        self.runnable: dict[Kernel, Kernel] = {}
        """For each microcoded kernel, the last form of it that the interpreter can run."""
        self.optimise, self._upper = cache(self._both), cache(self._run_upper)
        self._lower, self._coded = cache(self._run_lower), cache(self._run_microcode)
        self._rolled, self._lowered = cache(self._run_rolled), dict[object, Kernel]()
        self._text = cache(lambda module: [*map(dump, module.kernels)])

    def _both(self, version: Version) -> Module:
        upper, emulated = self._upper(version.level, version.room)
        pairs = list(zip(upper.kernels, emulated.kernels, strict=True))
        coded: dict[Kernel, Kernel] = {}
        for machine in version.machines:
            pairs = [(x[0].name in machine.kernels and self._rolled(x[0])) or x for x in pairs]
            coded |= self._coded(machine, *(x for x, _ in pairs if x.name in machine.kernels))
        kernels = (coded.get(x) or self._lower(x, version.level) for x, _ in pairs)
        new = replace(upper, kernels=tuple(kernels))
        emulated = replace(emulated, kernels=tuple(x for _, x in pairs))
        module = next((x for x in self.emulations if self._text(x) == self._text(new)), new)
        self.emulations.setdefault(module, emulated)
        return module

    def _at(self, level: Level) -> Context:
        diagnostics = Diagnostics() if self.emulations else self._context.diagnostics
        options = replace(self._context.options, level=level)
        return replace(self._context, options=options, diagnostics=diagnostics)

    def _run_upper(self, level: Level, room: Resources) -> tuple[Module, Module]:
        return _run_passes(self._source, replace(self._at(level), budget=room))

    def _run_lower(self, kernel: Kernel, level: Level) -> Kernel:
        """One that was made before is not planned again. Each run has channels of its own."""
        new = run_on_kernel(LOWER, kernel, self._at(level))
        if any(isinstance(node, ChannelAccess) for node in walk(new.body)):
            return new
        return self._lowered.setdefault((dump(new), new.notes.rewrites, new.notes.forecast), new)

    def _run_rolled(self, given: Kernel) -> tuple[Kernel, Kernel] | None:
        """The kernel as it is best microcoded and then emulated, unless that is as it was given."""
        source = self._source
        forms = unreplicated(next(each for each in source.kernels if each.name == given.name))
        modules = (_run_passes(Module(source.name, (each,)), self._at("s")) for each in forms)
        pairs = ((for_as_many_items(x.kernels[0], given), y.kernels[0]) for x, y in modules)
        return min(pairs, key=lambda pair: sum(1 for _ in walk(pair[0].body)), default=None)

    def _run_microcode(self, machine: Machine, *kernels: Kernel) -> dict[Kernel, Kernel]:
        """Each copy of an autorun kernel has a datapath of its own."""
        context, found = replace(self._at("s"), microcode=machine.room), dict[Kernel, Kernel]()
        for group in [kernels] if len(machine.kernels) > 1 else [(each,) for each in kernels]:
            host, *guests = on_one_datapath(group)
            host = run_on_kernel((MICROCODE,), host, context)
            lowered = [run_on_kernel(LOWER, each, context) for each in (host, *guests)]
            self.runnable |= zip(lowered, group if guests else [host], strict=True)
            found |= dict(zip(group, lowered, strict=True))
        return found

    def expand(self, kernel: Kernel, decisions: Decisions, device: Target) -> Kernel:
        context = replace(self._context, target=device, decisions=decisions)
        return run_on_kernel(EXPAND, kernel, context)


def _run_passes(source: Module, context: Context) -> tuple[Module, Module]:
    """Gives the module to lower, and the one that the emulator must run to have the same bits."""
    source, flat = _flatten(run_on_module((UNROLL_BURSTS,), source, context), context)
    versions = _optimise(flat, context)
    # If one end of a widened or striped channel is emulated as the passes leave it, all must be.
    keeps_channels = any(x.reassociated and x.optimised.has_one_version for x in versions)
    emulated, optimised = [], []
    for original, flattened, version in zip(source.kernels, flat.kernels, versions, strict=True):
        if ASSUME_DISTINCT.applies(original, context) or version.optimised.assumptions:
            version = _allow_overlap(version, replace(source, kernels=(original,)), context)
        given = flattened if keeps_channels and original.has_one_version else original
        emulated.append(for_emulation(version.reassociated or given))
        optimised.append(version.optimised)
    emulation = replace(flat if keeps_channels else source, kernels=tuple(emulated))
    return replace(flat, kernels=tuple(optimised)), emulation


def _flatten(source: Module, context: Context) -> tuple[Module, Module]:
    """The source, with a mark on the kernels whose channels change, and what is made of that.

    A marked kernel may no longer take its buffers to be distinct, so it is flattened again.
    """
    flat = run_on_module((ASSUME_DISTINCT, *FLATTEN, *CHECK), source, context)
    changed = set(flat.channels).difference(source.channels)

    def marked(kernel: Kernel, flattened: Kernel) -> Kernel:
        calls = (node for node in walk(flattened.body) if isinstance(node, ChannelAccess))
        is_new = not kernel.has_one_version and any(call.channel in changed for call in calls)
        return replace(kernel, has_one_version=True) if is_new else kernel

    kernels = tuple(map(marked, source.kernels, flat.kernels)) if changed else source.kernels
    if kernels == source.kernels:
        return source, flat
    return _flatten(replace(source, kernels=kernels), context)


def for_emulation(kernel: Kernel) -> Kernel:
    return widen_checks(expand_math(kernel), for_hardware=False)


@dataclass(frozen=True)
class _Version:
    optimised: Kernel
    reassociated: Kernel | None
    """What the emulator must run, if the source would give other bits."""


def _optimise(flat: Module, context: Context) -> list[_Version]:
    reordered = run_on_module(REASSOCIATE, flat, context)
    optimised = run_on_module(OPTIMISE, reordered, context)
    stages = zip(flat.kernels, reordered.kernels, optimised.kernels, strict=True)
    return [_Version(last, None if second is first else second) for first, second, last in stages]


def _allow_overlap(fast: _Version, source: Module, context: Context) -> _Version:
    """Joins the fast version of the module's one kernel to a fallback, or does without both."""
    (original,) = source.kernels

    def version(kernel: Kernel, options: Options) -> _Version:
        quiet = replace(context, options=options, diagnostics=Diagnostics())
        flat = run_on_module((*FLATTEN, *CHECK), replace(source, kernels=(kernel,)), quiet)
        return _optimise(flat, quiet)[0]

    alone = replace(original, has_one_version=True)  # with no fallback, it may assume nothing
    given = version(alone, replace(context.options, level=min(context.options.level, "2")))
    rewrites = fast.optimised.notes.rewrites
    is_needed = fast.optimised.assumptions or rewrites != given.optimised.notes.rewrites
    if not (is_needed or gains_by_distinct_buffers(fast.optimised, given.optimised)):
        return given
    rolled = roll_up(original)
    fallback = version(rolled, replace(context.options, level="1"))
    if not can_join(fast.optimised, fallback.optimised):
        return given
    joined = join_versions(fast.optimised, fallback.optimised, original)
    if not (fast.reassociated or fallback.reassociated):
        return _Version(joined, None)
    pair = fast.reassociated or assume_distinct(original), fallback.reassociated or rolled
    assuming = replace(pair[0], assumptions=fast.optimised.assumptions)
    return _Version(joined, join_versions(assuming, pair[1], original))
