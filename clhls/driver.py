"""From source text to Plan. `PASSES` is the order of the passes."""

from __future__ import annotations

import difflib
import sys
from dataclasses import dataclass, replace
from functools import cache, partial

from clhls.analysis.aliasing import gains_by_distinct_buffers
from clhls.analysis.overlap import may_overlap
from clhls.analysis.ready_made import ready_made
from clhls.cost.budget import budget
from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from clhls.garbage import seldom_collected
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import ChannelAccess, Op, walk
from clhls.ir.text import dump
from clhls.microcode.buffers import merge_buffers
from clhls.microcode.machine import microcode
from clhls.microcode.replication import for_as_many_items, unreplicated
from clhls.microcode.sharing import on_one_datapath
from clhls.nests.optimise import optimise_nests
from clhls.oplib import operator_cycles
from clhls.options import Level, Options
from clhls.passes.loops.autorun import repeat_autorun
from clhls.passes.loops.channel_bursts import unroll_channel_bursts
from clhls.passes.loops.count_loops import count_loops
from clhls.passes.loops.final_counters import final_counters
from clhls.passes.loops.flatten_nests import flatten_nests
from clhls.passes.loops.fuse_loops import fuse_loops
from clhls.passes.loops.note_trips import note_trips
from clhls.passes.loops.shorten_recurrences import shorten_recurrences
from clhls.passes.loops.sink_updates import sink_updates
from clhls.passes.loops.split_handed_values import split_handed_values
from clhls.passes.loops.unroll import remark_on_lost_hints, unroll_fully, unroll_partly
from clhls.passes.loops.wrap_remainders import wrap_remainders
from clhls.passes.lower.channels import resolve_channels
from clhls.passes.lower.clean_up import clean_up, lower_math
from clhls.passes.lower.drop_models import drop_models
from clhls.passes.lower.expand import expand_math, expand_operators, repeated_math, varying_math
from clhls.passes.lower.notes import note_operators, note_source
from clhls.passes.lower.separate_checks import separate_checks
from clhls.passes.lower.size import check_size
from clhls.passes.lower.stripe_channels import stripe_channels
from clhls.passes.lower.widen_channels import widen_channels
from clhls.passes.lower.widen_checks import widen_checks
from clhls.passes.manager import (
    Context,
    ModulePass,
    Pass,
    Repeat,
    Step,
    inspect,
    names,
    plain,
    run_on_kernel,
    run_on_module,
    steady,
)
from clhls.passes.memory.addresses import reduce_addresses
from clhls.passes.memory.bank import bank_memories
from clhls.passes.memory.coalesce import coalesce
from clhls.passes.memory.constant_tables import constant_tables
from clhls.passes.memory.delay_lines import delay_lines
from clhls.passes.memory.follow_cursors import follow_cursors
from clhls.passes.memory.forward_across_iterations import forward_across_iterations
from clhls.passes.memory.forward_by_address import forward_by_address
from clhls.passes.memory.forward_values import forward_values
from clhls.passes.memory.handovers import mark_handovers
from clhls.passes.memory.hoist_loads import hoist_loads
from clhls.passes.memory.keep_in_registers import keep_in_registers
from clhls.passes.memory.local_atomics import expand_local_atomics
from clhls.passes.memory.merge_stores import merge_exclusive_stores
from clhls.passes.memory.promote import promote
from clhls.passes.memory.record_dependences import record_dependences
from clhls.passes.memory.share_store_units import gather_stores, serialise_stores
from clhls.passes.memory.sink_stores import sink_stores
from clhls.passes.memory.split_writes import split_writes
from clhls.passes.memory.versions import assume_distinct, can_join, join_versions, roll_up
from clhls.passes.ndrange.channel_loops import order_channel_loops
from clhls.passes.ndrange.global_ids import recognise_global_ids
from clhls.passes.ndrange.launch import lower_ndrange
from clhls.passes.ndrange.lone_loops import lone_loops
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.demote_doubles import demote_doubles
from clhls.passes.scalar.extremes import regroup_extremes
from clhls.passes.scalar.narrow import narrow
from clhls.passes.scalar.powers import simplify_powers
from clhls.passes.scalar.reassociate import reassociate
from clhls.passes.scalar.share_operators import share_operators
from clhls.passes.scalar.simplify import simplify
from clhls.plan.decisions import Decisions
from clhls.plan.design import Plan
from clhls.plan.text import dump_plan
from clhls.refine.attempts import Machine, Version
from clhls.refine.loop import plan_program
from clhls.refine.sharing import shared_operators
from clhls.target import Resources, Target

TIDY = (plain(simplify), plain(dead_code), plain(count_loops))

RESOLVE = (
    ModulePass("order-channel-loops", lambda m, c: order_channel_loops(m, c.diagnostics)),
    ModulePass("mark-handovers", lambda m, _: mark_handovers(m)),
    plain(simplify_powers),
    plain(demote_doubles),
)
"""These decide results, so the emulator runs what they make."""

UNROLL_BURSTS = ModulePass(
    "unroll-channel-bursts",
    lambda m, c: unroll_channel_bursts(
        m, c.target.bus_width, lambda k: count_loops(dead_code(simplify(k)))
    ),
    when=lambda c: c.options.level in ("2", "3"),
)

ASSUME_DISTINCT = replace(
    plain(assume_distinct),
    when=lambda k, c: c.options.level != "s" and not k.has_one_version and may_overlap(k),
)
"""The passes from here to the end of `OPTIMISE` also run on the kernel's other versions."""

FLATTEN = (
    *TIDY,
    replace(plain(constant_tables), when=lambda k, c: c.options.level != "1"),
    Repeat(
        (plain(delay_lines), plain(unroll_fully), plain(promote)),
        clean_up=TIDY,
        compare=lambda rolled, flat, c: remark_on_lost_hints(rolled, flat, c.diagnostics),
    ),
    steady("fuse-loops", lambda k, c: fuse_loops(k, c.diagnostics)),
    steady("flatten-nests", lambda k, c: flatten_nests(k, c.diagnostics)),
    plain(hoist_loads),
    plain(keep_in_registers),
    plain(forward_values),
    *TIDY,
    plain(share_operators),
    steady("unroll-partly", lambda k, c: unroll_partly(k, c.diagnostics)),
    *TIDY,
)
"""These unroll loops, and turn into values the arrays that can be."""

CHECK = (
    ModulePass("resolve-channels", lambda m, c: resolve_channels(m, c.diagnostics)),
    ModulePass("widen-channels", lambda m, _: widen_channels(m)),
    ModulePass(
        "stripe-channels", lambda m, _: stripe_channels(m), lambda c: c.options.level in "23"
    ),
    ModulePass("check-size", lambda m, c: check_size(m, c.target)),
)

REASSOCIATE = (
    steady("reassociate", lambda k, c: reassociate(k, partial(operator_cycles, target=c.target))),
)
"""This changes rounding, so the emulator runs a kernel that it has changed as it leaves it."""

ARITHMETIC = (plain(separate_checks), plain(balance), plain(narrow))

AFTER_NESTS = (
    *TIDY,
    plain(promote),
    plain(hoist_loads),
    plain(forward_values),
    plain(forward_across_iterations),
    *TIDY,
)


def _math_to_share(kernel: Kernel, context: Context) -> set[Op]:
    if context.options.level == "s":
        return varying_math(kernel.body)  # microcode too has its own way to expand a call
    return repeated_math(kernel) | ready_made(kernel)


def _aims_for_speed(kernel: Kernel, context: Context) -> bool:
    return context.options.level in "23"


def _was_rewritten(kernel: Kernel, context: Context) -> bool:
    return bool(kernel.notes.rewrites)


OPTIMISE: tuple[Step, ...] = (
    plain(drop_models),
    plain(note_source),
    Pass("expand-math", lambda k, c: expand_math(k, _math_to_share(k, c))),
    plain(regroup_extremes),
    plain(recognise_global_ids),
    plain(lone_loops),
    steady("lower-ndrange", lambda k, c: lower_ndrange(k, c.diagnostics)),
    plain(repeat_autorun),
    replace(plain(final_counters), when=_aims_for_speed),
    plain(wrap_remainders),
    *TIDY,
    # Memory, while addresses are still the source's arithmetic.
    plain(expand_local_atomics),
    plain(hoist_loads),
    plain(forward_values),
    plain(forward_across_iterations),
    replace(plain(follow_cursors), when=_aims_for_speed),
    *TIDY,
    ModulePass("optimise-nests", optimise_nests, when=lambda c: c.options.level in ("2", "3")),
    *(replace(each, when=_was_rewritten) for each in AFTER_NESTS),
    replace(plain(forward_by_address), when=_aims_for_speed),
    replace(plain(gather_stores), when=_aims_for_speed),
    plain(coalesce),
    plain(merge_exclusive_stores),
    replace(plain(serialise_stores), when=_aims_for_speed),
    Pass("split-writes", lambda k, c: split_writes(k, c.target.family, c.budget), _aims_for_speed),
    plain(sink_stores),
    plain(dead_code),
)


MICROCODE = Pass(
    "microcode",
    lambda k, c: microcode(k, c.microcode or Resources(), c.target),
    when=lambda k, c: c.microcode is not None,
)

LOWER = (
    replace(plain(merge_buffers), when=MICROCODE.when),
    plain(note_trips),
    plain(widen_checks),
    plain(record_dependences),
    Pass("sink-updates", lambda k, c: sink_updates(k, c.target), _aims_for_speed),
    replace(plain(split_handed_values), when=_aims_for_speed),
    steady("bank-memories", lambda k, c: bank_memories(k, c.target.family)),
    steady("reduce-addresses", lambda k, c: reduce_addresses(k, c.target)),
    Pass("shorten-recurrences", lambda k, c: shorten_recurrences(k, c.target), _aims_for_speed),
    *ARITHMETIC,
    plain(note_operators),
)


def _shared(kernel: Kernel, context: Context) -> set[Op]:
    return shared_operators(kernel, context.decisions, context.target)


EXPAND = (
    Pass("lower-math", lambda k, c: lower_math(k, _shared(k, c))),
    Pass("expand-operators", lambda k, c: expand_operators(k, c.target, _shared(k, c))),
    plain(clean_up),
)
"""These depend on which operators are shared, so they run again when that is revised."""

PASSES: tuple[Step, ...] = (
    *RESOLVE,
    UNROLL_BURSTS,
    ASSUME_DISTINCT,
    *FLATTEN,
    *CHECK,
    *REASSOCIATE,
    *OPTIMISE,
    MICROCODE,
    *LOWER,
    *EXPAND,
)

FRONT_END = "front-end"
"""What `--print-after` calls the IR as it is before any pass."""


@dataclass(frozen=True)
class Compilation:
    filename: str
    text: str
    source: Module
    """As the front end translated it."""
    emulated: Module
    """As close to the source as still gives the hardware's bits."""
    optimised: Module
    plan: Plan
    diagnostics: Diagnostics


@seldom_collected()
def compile_module(
    source: Module,
    text: str,
    filename: str,
    options: Options,
    target: Target,
    diagnostics: Diagnostics,
) -> Compilation:
    context = Context(options, target, budget(options, target), diagnostics)
    _check_pass_names(options.debug.print_after)
    for kernel in source.kernels:
        inspect(FRONT_END, kernel, context)
    source = run_on_module(RESOLVE, source, context)
    passes = _Passes(source, context)
    with context.stopwatch.timing("plan"):
        chosen, plan = plan_program(passes, options, target)
    if options.debug.print_plan:
        print(dump_plan(plan), file=sys.stderr)
    if options.debug.time_passes:
        print(context.stopwatch, file=sys.stderr)
    pairs = zip(chosen.kernels, plan.kernels, strict=True)
    kernels = (expand_math(passes.runnable.get(given, each.kernel)) for given, each in pairs)
    module = replace(chosen, kernels=tuple(kernels))
    warnings = [each for each in diagnostics.messages if each.severity == "warning"]
    if warnings and options.warnings_are_errors and not options.no_warnings:
        raise CompileError("\n".join(str(replace(each, severity="error")) for each in warnings))
    return Compilation(filename, text, source, passes.emulations[chosen], module, plan, diagnostics)


class _Passes:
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


def _check_pass_names(asked: tuple[str, ...]) -> None:
    known = ["all", FRONT_END, *names(PASSES)]
    for name in asked:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"they are {', '.join(known)}"
            raise CompileError(f"error: there is no pass '{name}'; {hint}")
