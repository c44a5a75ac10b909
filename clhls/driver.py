"""The passes, in their order. `PASSES` is all of them, and `clhls.stages` runs its stretches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from clhls.analysis.overlap import may_overlap
from clhls.analysis.ready_made import ready_made
from clhls.analysis.streaming import only_streams
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Op
from clhls.microcode.buffers import merge_buffers
from clhls.oplib import operator_cycles
from clhls.passes.loops.autorun import repeat_autorun
from clhls.passes.loops.cap_counts import cap_counts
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
from clhls.passes.loops.widen_counters import widen_counters
from clhls.passes.loops.wrap_remainders import wrap_remainders
from clhls.passes.lower.broadcasts import stage_broadcasts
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
    plain,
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
from clhls.passes.memory.versions import assume_distinct
from clhls.passes.ndrange.channel_loops import order_channel_loops
from clhls.passes.ndrange.global_ids import recognise_global_ids
from clhls.passes.ndrange.grid_strides import count_grid_strides, merge_grid_strides
from clhls.passes.ndrange.idle_items import skip_idle_items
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
from clhls.refine.sharing import shared_operators
from clhls.target import Resources


def _aims_for_speed(context: Context) -> bool:
    return context.options.level in ("2", "3")


def _fills_the_board(context: Context) -> bool:
    return context.options.level == "3"


def _may_restructure(context: Context) -> bool:
    return context.options.level != "1"


def _only_if(holds: Callable[[Context], bool], step: Pass) -> Pass:
    return replace(step, when=lambda _, context: holds(context))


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
    when=_aims_for_speed,
)

ASSUME_DISTINCT = replace(
    plain(assume_distinct),
    when=lambda k, c: c.options.level != "s" and not k.has_one_version and may_overlap(k),
)
"""The passes from here to the end of `OPTIMISE` also run on the kernel's other versions."""

FLATTEN = (
    *TIDY,
    _only_if(_may_restructure, plain(constant_tables)),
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
    ModulePass("stripe-channels", lambda m, _: stripe_channels(m), when=_aims_for_speed),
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


def _may_guess(kernel: Kernel, context: Context) -> bool:
    if not _fills_the_board(context):
        return False
    from clhls.nests.restrictions import may_assume

    return may_assume(kernel)


def _was_rewritten(kernel: Kernel, context: Context) -> bool:
    return bool(kernel.notes.rewrites)


def _optimise_nests(module: Module, context: Context) -> Module:
    """The optimiser takes longer to load than a small kernel takes to compile."""
    if not _fills_the_board(context) and all(map(only_streams, module.kernels)):
        return module
    from clhls.nests.optimise import optimise_nests

    return optimise_nests(module, context)


def _lower_ndrange(kernel: Kernel, context: Context) -> Kernel:
    return lower_ndrange(kernel, context.diagnostics, widely=_fills_the_board(context))


OPTIMISE: tuple[Step, ...] = (
    plain(drop_models),
    plain(note_source),
    Pass("expand-math", lambda k, c: expand_math(k, _math_to_share(k, c))),
    plain(regroup_extremes),
    Pass("recognise-global-ids", lambda k, c: recognise_global_ids(k, may_assume=_may_guess(k, c))),
    _only_if(_may_restructure, plain(merge_grid_strides)),
    _only_if(_fills_the_board, plain(count_grid_strides)),
    plain(lone_loops),
    Pass("lower-ndrange", _lower_ndrange, is_steady=True, setting=_fills_the_board),
    plain(repeat_autorun),
    _only_if(_aims_for_speed, plain(final_counters)),
    _only_if(_aims_for_speed, plain(widen_counters)),
    plain(wrap_remainders),
    *TIDY,
    _only_if(_aims_for_speed, plain(skip_idle_items)),
    # Memory, while addresses are still the source's arithmetic.
    plain(expand_local_atomics),
    plain(hoist_loads),
    plain(forward_values),
    plain(forward_across_iterations),
    _only_if(_aims_for_speed, plain(follow_cursors)),
    *TIDY,
    ModulePass("optimise-nests", _optimise_nests, when=_aims_for_speed),
    *(replace(each, when=_was_rewritten) for each in AFTER_NESTS),
    _only_if(_aims_for_speed, plain(forward_by_address)),
    _only_if(_aims_for_speed, plain(gather_stores)),
    plain(coalesce),
    plain(merge_exclusive_stores),
    _only_if(_aims_for_speed, plain(serialise_stores)),
    _only_if(
        _aims_for_speed,
        Pass("split-writes", lambda k, c: split_writes(k, c.target.family, c.budget)),
    ),
    plain(sink_stores),
    plain(dead_code),
)


def _microcode(kernel: Kernel, context: Context) -> Kernel:
    from clhls.microcode.machine import microcode

    return microcode(kernel, context.microcode or Resources(), context.target)


MICROCODE = Pass("microcode", _microcode, when=lambda k, c: c.microcode is not None)

LOWER = (
    _only_if(_fills_the_board, Pass("cap-counts", lambda k, c: cap_counts(k, c.target))),
    replace(plain(merge_buffers), when=MICROCODE.when),
    plain(note_trips),
    plain(widen_checks),
    plain(record_dependences),
    _only_if(_aims_for_speed, Pass("sink-updates", lambda k, c: sink_updates(k, c.target))),
    _only_if(_aims_for_speed, plain(split_handed_values)),
    steady("bank-memories", lambda k, c: bank_memories(k, c.target.family)),
    steady("reduce-addresses", lambda k, c: reduce_addresses(k, c.target)),
    _only_if(
        _aims_for_speed, Pass("shorten-recurrences", lambda k, c: shorten_recurrences(k, c.target))
    ),
    *ARITHMETIC,
    plain(note_operators),
)


def _shared(kernel: Kernel, context: Context) -> set[Op]:
    return shared_operators(kernel, context.decisions, context.target)


EXPAND = (
    Pass("lower-math", lambda k, c: lower_math(k, _shared(k, c))),
    Pass("expand-operators", lambda k, c: expand_operators(k, c.target, _shared(k, c))),
    plain(clean_up),
    Pass("stage-broadcasts", lambda k, c: stage_broadcasts(k, c.target)),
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
