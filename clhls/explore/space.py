"""The points of a search: every combination of the values that were asked for."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import gcd, prod
from typing import TypeVar

from clhls.cost.budget import budget
from clhls.diagnostics import Diagnostics, Span
from clhls.errors import Error, LaunchError
from clhls.explore.design import Design, Factor, source_loops
from clhls.frontend import read_tokens
from clhls.interface import describe
from clhls.ir.kernel import Kernel, KernelAttributes, Size3
from clhls.ir.nodes import FALSE, Barrier, ChannelAccess, Input, Loop, Node, Role, walk
from clhls.manifest import Manifest
from clhls.options import Limit, Options
from clhls.runtime.job import Job
from clhls.runtime.sizes import geometry
from clhls.target import Target

MOST_POINTS = 1000

_Value = TypeVar("_Value")
_LANES, _UNITS, _FACTORS = (1, 2, 4, 8, 16), range(1, 9), (1, 2, 4, 8)
_MOST_COPIES = 16
"""Lanes times units times the unroll factor, in a search that names no values."""
_BUDGETS = (100, 70, 50, 35, 25)
_GROUP_WIDTH = 64
_GROUP_ROLES = (Role.LOCAL_ID, Role.GROUP_ID, Role.LOCAL_SIZE, Role.NUM_GROUPS)


@dataclass(frozen=True)
class Axes:
    """The values to try. What has none stays as the source has it."""

    lanes: Sequence[int] = ()
    units: Sequence[int] = ()
    groups: Sequence[Size3] = ()
    unroll: Mapping[int | None, Sequence[Factor]] = field(default_factory=dict)
    """By the line of a loop, or under None for all the other innermost loops together."""
    macros: Mapping[str, Sequence[str]] = field(default_factory=dict)
    budgets: Sequence[int] = ()
    """Percentages of the budget, each of which the optimiser fills with its best design."""

    def __len__(self) -> int:
        """How many combinations there are; 0 if no value is named."""
        named = self.lanes, self.units, self.groups, self.budgets
        axes = *named, *self.unroll.values(), *self.macros.values()
        return prod(len(axis) for axis in axes if axis) if any(axes) else 0


@dataclass(frozen=True)
class Point:
    settings: dict[str, str]
    """For a table: the name and the value of each thing that the search varies."""
    design: Design | None = None
    job: Job | None = None
    edits: tuple[str, ...] = ()
    """The lines that make the source into this design."""
    as_written: bool = False
    problem: str = ""
    """Why there is no design."""

    @cached_property
    def digest(self) -> str:
        return self.design.digest(spans=False) if self.design else ""


@dataclass(frozen=True)
class Source:
    text: str
    filename: str
    options: Options
    target: Target
    read_job: Callable[[Manifest], Job]
    """Macros can change the arguments' types, so the values are read for each manifest."""


def list_points(source: Source, axes: Axes) -> list[Point]:
    """The source as written is among them, if it compiles so. Raises an error that all share."""
    if len(axes) > MOST_POINTS:
        raise LaunchError(f"{len(axes):,} points are past the limit of {MOST_POINTS:,}")
    points: list[Point] = []
    errors: list[Error] = []
    for values in product(*axes.macros.values()):
        macros = dict(zip(axes.macros, values, strict=True))
        try:
            points += _Variant(source, macros).points(axes)
        except Error as problem:
            errors.append(problem)
            points.append(Point(macros, problem=str(problem)))
    if len(errors) == len(points):
        raise errors[0]
    _check_macros(points, axes)
    try:
        return _with_source(points, _Variant(source, {}).as_written(axes))
    except Error:  # it needs one of the macros
        return points


def _check_macros(points: list[Point], axes: Axes) -> None:
    for name in (name for name, values in axes.macros.items() if len(values) > 1):
        digests: dict[str, set[str]] = defaultdict(set)
        for point in points:
            digests[str(point.settings | {name: ""})].add(point.digest)
        if all(len(each) == 1 and "" not in each for each in digests.values()):
            raise LaunchError(
                f"the macro '{name}' changes nothing: the source does not use it, "
                "or defines it without #ifndef"
            )


def _with_source(points: list[Point], written: Point) -> list[Point]:
    same = next((point for point in points if point.digest == written.digest), None)
    if same is None:
        return [written, *points]
    return [replace(point, as_written=True) if point is same else point for point in points]


def _limited(point: Point, percent: int | None) -> Point:
    if percent is None:
        return point
    design = point.design
    assert design is not None
    point = replace(point, settings=point.settings | {"budget": f"{percent}%"})
    if percent == 100:
        return point
    room = vars(budget(design.options, design.target).scaled(percent / 100))
    options = replace(design.options, limits=tuple(Limit(*pair) for pair in room.items()))
    words = " ".join(f"--limit {kind}={amount}" for kind, amount in room.items())
    return replace(point, design=replace(design, options=options), edits=(words, *point.edits))


class _Variant:
    """The program under one setting of the macros."""

    def __init__(self, source: Source, macros: dict[str, str]) -> None:
        kept = (x for x in source.options.defines if x.partition("=")[0] not in macros)
        defines = [f"{name}={value}" for name, value in macros.items()]
        options = replace(source.options, defines=(*kept, *defines))
        tokens = read_tokens(source.text, source.filename, options, Diagnostics())
        options = replace(options, defines=(), include_dirs=(), must_fit=False)
        design = Design(tokens, source.filename, options, source.target)
        module = design.translate(Diagnostics())
        self._optimises = options.level == "3"
        self._manifest = describe(module, options, source.target)
        job = source.read_job(self._manifest)
        self._plain = Point(macros, design, job, tuple(shlex.quote(f"-D{x}") for x in defines))
        self._calls = {call.kernel: call for call in job.calls}
        if not self._calls:
            raise LaunchError("there is no launch to time: the program has only autorun kernels")
        running = [x for x in module.kernels if x.name in self._calls or x.kind == "autorun"]
        self._kernel = next((kernel for kernel in running if kernel.kind == "ndrange"), None)
        self._loops = [loop for kernel in running for loop in source_loops(kernel)]

    def as_written(self, axes: Axes) -> Point:
        axes = axes or self._default_axes()
        point = self._replicated(axes, None, None, None)
        return replace(_limited(point, 100 if axes.budgets else None), as_written=True)

    def points(self, given: Axes) -> list[Point]:
        axes = given or self._default_axes()
        if self._kernel is None and (axes.lanes or axes.units or axes.groups):
            raise LaunchError("lanes, units and groups are for an NDRange kernel, and none is run")
        shapes = product(_or_none(axes.groups), _or_none(axes.lanes), _or_none(axes.units))
        points = [
            self._unrolled(
                self._replicated(axes, group, lanes, units),
                dict(zip(axes.unroll, factors, strict=True)),
            )
            for group, lanes, units in shapes
            for factors in product(*axes.unroll.values())
            if given or prod(map(int, (lanes or 1, units or 1, *factors))) <= _MOST_COPIES
        ]
        return [_limited(point, share) for point in points for share in _or_none(axes.budgets)]

    def _default_axes(self) -> Axes:
        if self._optimises:
            return Axes(budgets=_BUDGETS)
        unroll: dict[int | None, Sequence[Factor]] = {None: _FACTORS} if self._innermost() else {}
        if self._kernel is None or _has(self._kernel.body, ChannelAccess):
            if not unroll:
                raise LaunchError("there is nothing to vary by default; name a macro with --vary")
            return Axes(unroll=unroll)
        width = self._usual_group(self._kernel)[0]
        return Axes([lanes for lanes in _LANES if width % lanes == 0], _UNITS, unroll=unroll)

    def _replicated(
        self, axes: Axes, group: Size3 | None, lanes: int | None, units: int | None
    ) -> Point:
        point, kernel = self._plain, self._kernel
        if kernel is None:
            return point
        own = kernel.attributes
        new = replace(own, simd=lanes or own.simd, compute_units=units or own.compute_units)
        if group or new != own:
            new = replace(new, reqd_work_group_size=group or self._usual_group(kernel))
        shown = [
            ("group", axes.groups, _spelt(new.reqd_work_group_size)),
            ("lanes", axes.lanes, str(new.simd)),
            ("units", axes.units, str(new.compute_units)),
        ]
        settings = point.settings | {name: value for name, varies, value in shown if varies}
        if new == own:
            return replace(point, settings=settings)
        assert point.design is not None and point.job is not None
        new = replace(new, max_work_group_size=None, max_group_items=None)
        calls = (
            replace(call, local_size=None) if call.kernel == kernel.name else call
            for call in point.job.calls
        )
        return Point(
            settings,
            replace(point.design, attributes={kernel.name: new}),
            replace(point.job, calls=tuple(calls)),
            (*point.edits, *_attribute_lines(kernel, new)),
        )

    def _unrolled(self, point: Point, factors: Mapping[int | None, Factor]) -> Point:
        settings = dict(point.settings)
        chosen: dict[Loop, Factor] = {}
        for line, factor in sorted(factors.items(), key=lambda pair: pair[0] is not None):
            settings["unroll" if line is None else f"unroll:{line}"] = str(factor)
            if not (loops := self._innermost() if line is None else self._at(line)):
                raise LaunchError(
                    "there is no innermost loop to unroll; name one by its line"
                    if line is None
                    else f"no loop of the kernel starts at line {line}"
                )
            chosen |= dict.fromkeys(loops, factor)
        unroll = {x.span: factor for x, factor in chosen.items() if factor != (x.hints.unroll or 1)}
        edits = [line for pair in unroll.items() for line in _pragma_lines(*pair)]
        assert point.design is not None
        return Point(
            settings, replace(point.design, unroll=unroll), point.job, (*point.edits, *edits)
        )

    def _at(self, line: int) -> list[Loop]:
        """The last that starts on the line, with each of its inlined copies."""
        assert self._plain.design is not None
        place = self._plain.design.filename, line
        there = [loop for loop in self._loops if (loop.span.file, loop.span.line) == place]
        return [loop for loop in there if loop.span == there[-1].span]

    def _innermost(self) -> list[Loop]:
        """A loop that the source unrolls fully counts as straight code."""
        rolled = [x for x in self._loops if x.hints.unroll != "full" and x.again is not FALSE]
        inner = (x for x in rolled if not any(node in rolled for node in walk(x.body)))
        return [loop for loop in inner if not _has(loop.body, Barrier, ChannelAccess)]

    def _usual_group(self, kernel: Kernel) -> Size3:
        """That of a plain run. If the kernel cannot tell, a small one, to keep units busy."""
        call, info = self._calls[kernel.name], self._manifest.kernel(kernel.name)
        shape = geometry(info, call.global_size, call.local_size, call.global_offset)
        leaves = (arg for node in walk(kernel.body) for arg in node.args if isinstance(arg, Input))
        tells = info.has_barrier or any(leaf.role in _GROUP_ROLES for leaf in leaves)
        if tells or call.local_size or info.reqd_work_group_size:
            return shape.local_size
        return gcd(shape.global_size[0], _GROUP_WIDTH), 1, 1


def _or_none(axis: Sequence[_Value]) -> Sequence[_Value | None]:
    return [*axis] or [None]


def _has(body: Sequence[Node], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in walk(body))


def _spelt(group: Size3 | None) -> str:
    return "x".join(map(str, group)).removesuffix("x1").removesuffix("x1") if group else "any"


def _attribute_lines(kernel: Kernel, new: KernelAttributes) -> list[str]:
    def spell(given: KernelAttributes) -> list[str]:
        return [
            f"reqd_work_group_size{given.reqd_work_group_size}",
            f"num_simd_work_items({given.simd})",
            f"num_compute_units({given.compute_units})",
        ]

    changed = [line for line in spell(new) if line not in spell(kernel.attributes)]
    heading = f"// before kernel '{kernel.name}' at {kernel.span}, in place of any like them"
    return [heading, *(f"__attribute__(({line}))" for line in changed)]


def _pragma_lines(loop: Span, factor: Factor) -> list[str]:
    pragma = "#pragma unroll" if factor == "full" else f"#pragma unroll {factor}"
    return [f"// before the loop at {loop}, in place of any like it", pragma]
