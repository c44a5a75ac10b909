"""The loops of a kernel, each with the ways to rewrite it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from clhls.analysis.overlap import may_overlap
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Load, Loop, Node, walk
from clhls.nests import read_ahead
from clhls.nests.model import Model
from clhls.nests.outline import Outline, fingerprint, loops_in, outline
from clhls.nests.prices import Prices
from clhls.nests.restrictions import left_alone, may_assume
from clhls.nests.survey import Findings, Survey
from clhls.nests.unrolling import copies


@dataclass(frozen=True)
class Site:
    """A loop that can be rewritten as a whole."""

    parameters: Mapping[Node, Node]
    """For each input of its options' kernels that was made up, the value from round the loop."""
    findings: Findings


Known = dict[Hashable, tuple[Outline, Findings]]
"""What was found in other variants of the kernel, most of whose loops are the same."""


class Choices:
    def __init__(
        self, kernel: Kernel, prices: Prices, sizes: Sequence[int], known: Known, *, widely: bool
    ) -> None:
        """`sizes` are what an unknown size is taken to be, alike in all variants of a kernel."""
        self.kernel, self.sizes, self._known = kernel, sizes, known
        self._survey = Survey(prices, widely, may_assume(kernel), may_overlap(kernel))
        self._left_alone = left_alone(kernel)
        self._order = {node: k for k, node in enumerate(walk(kernel.body))}
        self._seen = Counter[Hashable]()

    @cached_property
    def sites(self) -> dict[Loop, Site]:
        return dict(self._visit(None, 0))

    @cached_property
    def model(self) -> Model:
        return Model(self.kernel, self._survey.prices, [(each, {}) for each in self.sizes])

    def _visit(self, parent: Loop | None, tiled_levels: int) -> Iterator[tuple[Loop, Site]]:
        """`tiled_levels` of the loops from here inwards are in a band that is tiled already."""
        for loop in loops_in(parent.body if parent else self.kernel.body):
            levels = tiled_levels
            if (self._survey.widely or _may_gain_cheaply(loop)) and loop not in self._left_alone:
                site = self._site(loop, parent, tiled_levels)
                levels = site.findings.tiled_levels
                yield from [(loop, site)] * bool(site.findings.options)
            yield from self._visit(loop, max(levels - 1, 0))

    def _site(self, loop: Loop, parent: Loop | None, tiled_levels: int) -> Site:
        """Two loops of one variant share nothing, since each needs RAMs of its own."""
        outlined = outline(self.kernel, loop, self._order)
        given = [
            (each.size, {leaf: each.value(value) for leaf, value in outlined.parameters.items()})
            for each in self.model.values
        ]
        typical = tuple((size, *values.values()) for size, values in given)
        survey = replace(self._survey, is_overlapped=bool(parent and self.model.overlaps(parent)))
        question = survey, fingerprint(outlined), typical, tiled_levels
        self._seen[question] += 1
        if (key := (question, self._seen[question])) not in self._known:
            self._known[key] = outlined, survey.of(outlined.kernel, given, tiled_levels)
        first, findings = self._known[key]
        return Site(
            dict(zip(first.parameters, outlined.parameters.values(), strict=True)), findings
        )


def _may_gain_cheaply(loop: Loop) -> bool:
    """Whether it has only short loops in it, reads one array in several places, or has runs."""
    inner = loops_in(loop.body)
    if (inner and all(copies(each) for each in inner)) or read_ahead.may_gain(loop):
        return True
    if len(inner) == 1:
        return _may_gain_cheaply(inner[0])
    read = [node.memory for node in loop.body if isinstance(node, Load)]
    return not inner and len(set(read)) < len(read)
