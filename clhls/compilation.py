"""From a translated module to its Plan."""

from __future__ import annotations

import difflib
import sys
from dataclasses import dataclass, replace

from clhls.cost.budget import budget
from clhls.diagnostics import Diagnostics
from clhls.driver import PASSES, RESOLVE
from clhls.errors import CompileError
from clhls.garbage import seldom_collected
from clhls.ir.kernel import Module
from clhls.options import Options
from clhls.passes.lower.expand import expand_math
from clhls.passes.manager import (
    Context,
    inspect,
    names,
    run_on_module,
)
from clhls.plan.design import Plan
from clhls.plan.text import dump_plan
from clhls.refine.loop import plan_program
from clhls.stages import Stages
from clhls.target import Target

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
    passes = Stages(source, context)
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


def _check_pass_names(asked: tuple[str, ...]) -> None:
    known = ["all", FRONT_END, *names(PASSES)]
    for name in asked:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"they are {', '.join(known)}"
            raise CompileError(f"error: there is no pass '{name}'; {hint}")
