"""From source text to Plan: the order of the passes.

The scheduler runs the last of them, `expand_operators` and `polish`, once it knows what is shared.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from clhls.analysis.ready_made import ready_made
from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from clhls.frontend import translate
from clhls.garbage import seldom_collected
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import TRUE, Op, Print
from clhls.options import Options
from clhls.passes.loops.autorun import repeat_autorun
from clhls.passes.loops.count_loops import count_loops
from clhls.passes.loops.flatten_nests import flatten_nests
from clhls.passes.loops.fuse_loops import fuse_loops
from clhls.passes.loops.unroll import remark_on_lost_hints, unroll_fully, unroll_partly
from clhls.passes.lower.channels import resolve_channels
from clhls.passes.lower.clean_up import polish
from clhls.passes.lower.expand import expand_math, expand_operators, repeated_math
from clhls.passes.lower.notes import note_operators, note_source
from clhls.passes.lower.separate_checks import separate_checks
from clhls.passes.lower.size import check_size
from clhls.passes.memory.addresses import reduce_addresses
from clhls.passes.memory.bank import bank_memories
from clhls.passes.memory.coalesce import coalesce
from clhls.passes.memory.delay_lines import delay_lines
from clhls.passes.memory.forward import forward_across_iterations, forward_values
from clhls.passes.memory.hoist_loads import hoist_loads
from clhls.passes.memory.local_atomics import expand_local_atomics
from clhls.passes.memory.merge_stores import merge_exclusive_stores
from clhls.passes.memory.promote import promote
from clhls.passes.memory.record_dependences import record_dependences
from clhls.passes.memory.version_aliases import version_aliases
from clhls.passes.ndrange.channel_loops import order_channel_loops
from clhls.passes.ndrange.launch import lower_ndrange
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.extremes import regroup_extremes
from clhls.passes.scalar.narrow import narrow
from clhls.passes.scalar.powers import simplify_powers
from clhls.passes.scalar.reassociate import reassociate
from clhls.passes.scalar.share_operators import share_operators
from clhls.passes.scalar.simplify import simplify
from clhls.plan.design import Plan
from clhls.schedule.pipeline.chaining import pipeline_cycles
from clhls.schedule.planner import plan_module
from clhls.target import Target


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


def compile_text(text: str, filename: str, options: Options, target: Target) -> Compilation:
    diagnostics = Diagnostics()
    source = translate(text, filename, options, diagnostics)
    return compile_module(source, text, filename, options, target, diagnostics)


@seldom_collected()
def compile_module(
    source: Module,
    text: str,
    filename: str,
    options: Options,
    target: Target,
    diagnostics: Diagnostics,
) -> Compilation:
    source = order_channel_loops(source, diagnostics)
    source = replace(source, kernels=tuple(map(simplify_powers, source.kernels)))
    flat = replace(source, kernels=tuple(_flatten(each, diagnostics) for each in source.kernels))
    flat = resolve_channels(flat, diagnostics)
    check_size(flat.kernels, target)
    emulated, optimised = [], []
    for original, kernel in zip(source.kernels, flat.kernels, strict=True):
        reordered = reassociate(kernel, partial(operator_cycles, target=target))
        emulated.append(expand_math(original if reordered is kernel else reordered))
        whole = repeated_math(reordered) | ready_made(reordered)
        expanded = expand_math(note_source(reordered), whole)
        optimised.append(_optimise(expanded, target, diagnostics))
    plan = plan_module(replace(flat, kernels=tuple(optimised)), options, target)
    module = replace(flat, kernels=tuple(expand_math(each.kernel) for each in plan.kernels))
    warnings = [each for each in diagnostics.messages if each.severity == "warning"]
    if warnings and options.warnings_are_errors and not options.no_warnings:
        raise CompileError("\n".join(str(replace(each, severity="error")) for each in warnings))
    checked = replace(source, kernels=tuple(emulated))
    return Compilation(filename, text, source, checked, module, plan, diagnostics)


def _tidy(kernel: Kernel) -> Kernel:
    return count_loops(dead_code(simplify(kernel)))


def _flatten(kernel: Kernel, diagnostics: Diagnostics) -> Kernel:
    """Unrolls loops, and turns into values the arrays that can be."""
    rolled = kernel = _tidy(kernel)
    while (flatter := promote(unroll_fully(delay_lines(kernel)))) is not kernel:
        kernel = _tidy(flatter)
    remark_on_lost_hints(rolled, kernel, diagnostics)
    kernel = flatten_nests(fuse_loops(kernel, diagnostics), diagnostics)
    kernel = _tidy(forward_values(hoist_loads(kernel)))
    kernel = share_operators(kernel)
    kernel = version_aliases(kernel) if kernel.kind == "task" else kernel
    return _tidy(unroll_partly(kernel, diagnostics))


def _optimise(kernel: Kernel, target: Target, diagnostics: Diagnostics) -> Kernel:
    kernel = _tidy(repeat_autorun(lower_ndrange(regroup_extremes(kernel), diagnostics)))
    # Memory, while addresses are still the source's arithmetic.
    kernel = version_aliases(kernel) if kernel.kind == "ndrange" else kernel
    kernel = expand_local_atomics(kernel)
    kernel = forward_values(hoist_loads(kernel))
    kernel = _tidy(forward_across_iterations(kernel))
    kernel = dead_code(merge_exclusive_stores(coalesce(kernel)))
    kernel = record_dependences(kernel)
    kernel = bank_memories(kernel, target.family)
    kernel = reduce_addresses(kernel, target)
    return note_operators(narrow(balance(separate_checks(kernel))))


def operator_cycles(op: Op, target: Target) -> int:
    """The cycles from a feedback FIFO, through an operation on inputs, and back."""
    kernel = Kernel("", "task", (), [op, Print(args=[TRUE, op], format="%d")])
    return pipeline_cycles(polish(expand_operators(kernel, target)).body, target)
