"""Runs a list of named passes, and prints, verifies and times them if the options ask.

The list itself is in `clhls.driver`.
"""

from __future__ import annotations

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby

from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel, Module
from clhls.ir.text import dump
from clhls.ir.verifier import verify
from clhls.options import Options
from clhls.plan.decisions import Decisions
from clhls.target import Resources, Target


class Stopwatch:
    """The processor time that each step of a compilation has taken."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._runs: Counter[str] = Counter()

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        """A step that is timed within another does not count towards that one."""
        start = time.process_time() - sum(self._seconds.values())
        try:
            yield
        finally:
            self._seconds[name] += time.process_time() - sum(self._seconds.values()) - start
            self._runs[name] += 1

    def __str__(self) -> str:
        slowest_first = sorted(self._seconds.items(), key=lambda pair: -pair[1])
        rows = [f"{seconds:8.3f} {self._runs[name]:5}  {name}" for name, seconds in slowest_first]
        total = f"{sum(self._seconds.values()):8.3f} {self._runs.total():5}  in all"
        return "\n".join([" seconds  runs  pass", *rows, total])


@dataclass(frozen=True)
class Context:
    """What a pass may know besides the code."""

    options: Options
    target: Target
    budget: Resources
    """For the whole program."""
    diagnostics: Diagnostics
    decisions: Decisions = field(default_factory=Decisions)
    """About the kernel, once there are any."""
    microcode: Resources | None = None
    """What the kernel may spend on its operators, if it is to run as microcode."""
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    made: dict[tuple[object, ...], Kernel] = field(default_factory=dict)
    """What each stretch of steady passes has made of each kernel, for all versions to share."""


@dataclass(frozen=True)
class Pass:
    """Gives a new kernel, and leaves the one that it is given as it was."""

    name: str
    run: Callable[[Kernel, Context], Kernel]
    when: Callable[[Kernel, Context], bool] | None = None
    is_steady: bool = False
    """What it makes depends on nothing but the kernel, the compilation's target and `setting`."""
    setting: Callable[[Context], Hashable] | None = None

    def applies(self, kernel: Kernel, context: Context) -> bool:
        return self.when is None or self.when(kernel, context)


@dataclass(frozen=True)
class ModulePass:
    """A pass that must see all the kernels together."""

    name: str
    run: Callable[[Module, Context], Module]
    when: Callable[[Context], bool] = lambda context: True


@dataclass(frozen=True)
class Repeat:
    """Runs `passes` and then `clean_up`, until `passes` give back the kernel that they got."""

    passes: tuple[Pass, ...]
    clean_up: tuple[Pass, ...]
    compare: Callable[[Kernel, Kernel, Context], None]
    """Is shown the first kernel and the last, to remark on what was lost."""


Step = Pass | ModulePass | Repeat


def plain(function: Callable[[Kernel], Kernel]) -> Pass:
    """The pass, named after the function, of a function that needs only the kernel."""
    return steady(function.__name__.replace("_", "-"), lambda kernel, _: function(kernel))


def steady(name: str, run: Callable[[Kernel, Context], Kernel]) -> Pass:
    """A pass that needs no more of its context than the target and the diagnostics."""
    return Pass(name, run, is_steady=True)


def names(steps: Iterable[Step]) -> list[str]:
    """In the order that they first run."""
    groups = ((*s.passes, *s.clean_up) if isinstance(s, Repeat) else (s,) for s in steps)
    return list(dict.fromkeys(each.name for group in groups for each in group))


def run_on_module(steps: Sequence[Step], module: Module, context: Context) -> Module:
    """Between two module passes, each kernel goes through all the steps before the next starts."""
    for _, group in groupby(steps, lambda step: isinstance(step, ModulePass)):
        stretch = list(group)
        if for_kernels := [step for step in stretch if not isinstance(step, ModulePass)]:
            kernels = (run_on_kernel(for_kernels, each, context) for each in module.kernels)
            module = replace(module, kernels=tuple(kernels))
        for step in (x for x in stretch if isinstance(x, ModulePass) and x.when(context)):
            with context.stopwatch.timing(step.name):
                module = step.run(module, context)
            for kernel in module.kernels:
                inspect(step.name, kernel, context)
    return module


def run_on_kernel(steps: Iterable[Pass | Repeat], kernel: Kernel, context: Context) -> Kernel:
    """Steady passes run once on a kernel, however many versions of the program come to it."""
    for is_unconditional, group in groupby(steps, _is_unconditional):
        stretch = list(group)
        if is_unconditional:
            kernel = _run_once(stretch, kernel, context)
        for step in () if is_unconditional else stretch:
            is_kept = isinstance(step, Pass) and step.is_steady and step.applies(kernel, context)
            kernel = (_run_once if is_kept else _run)([step], kernel, context)
    return kernel


def _run_once(steps: Sequence[Pass | Repeat], kernel: Kernel, context: Context) -> Kernel:
    settings = (x.setting(context) for x in steps if isinstance(x, Pass) and x.setting)
    if (key := (kernel, len(steps), *names(steps), *settings)) not in context.made:
        context.made[key] = _run(steps, kernel, context)
    return context.made[key]


def _is_unconditional(step: Pass | Repeat) -> bool:
    """And steady, with no setting."""
    passes = (*step.passes, *step.clean_up) if isinstance(step, Repeat) else (step,)
    return all(each.is_steady and each.when is None and each.setting is None for each in passes)


def _run(steps: Iterable[Pass | Repeat], kernel: Kernel, context: Context) -> Kernel:
    for step in steps:
        if isinstance(step, Repeat):
            first = kernel
            while (changed := _run(step.passes, kernel, context)) is not kernel:
                kernel = _run(step.clean_up, changed, context)
            step.compare(first, kernel, context)
        elif step.applies(kernel, context):
            with context.stopwatch.timing(step.name):
                before, kernel = kernel, step.run(kernel, context)
            inspect(step.name, kernel, context, changed=kernel is not before)
    return kernel


def inspect(name: str, kernel: Kernel, context: Context, *, changed: bool = True) -> None:
    """Does what `--print-after` and `--verify-each` ask, for the kernel that a pass has made."""
    debug = context.options.debug
    if name in debug.print_after or (changed and "all" in debug.print_after):
        print(f"; after {name}\n{dump(kernel)}", file=sys.stderr)
    if changed and debug.verify_each:
        try:
            verify(kernel)
        except AssertionError as fault:
            raise AssertionError(f"after the pass '{name}': {fault}") from None
