"""The loops of a kernel, each with the ways to rewrite it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from clhls.analysis.overlap import may_overlap
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Load, Loop, Node, Store, walk
from clhls.ir.objects import Ivdep
from clhls.ir.rewriter import Rewriter
from clhls.nests import read_ahead
from clhls.nests.band import only_counts
from clhls.nests.independence import Independence
from clhls.nests.model import Model
from clhls.nests.nest import Nest
from clhls.nests.outline import Outline, fingerprint, loops_in, outline, root_of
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
        if parent and self._is_independent_only_here(loop, outlined.kernel):
            outlined = replace(outlined, kernel=_with_promise(outlined.kernel))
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

    def _is_independent_only_here(self, loop: Loop, outlined: Kernel) -> bool:
        """Whether its iterations are apart by the bounds of the loops round it, as in a Cholesky
        factorisation. The outline knows nothing of those."""
        root, survey = root_of(outlined), self._survey
        if not (root and survey.widely) or survey.is_aliased or not _sums_in_place(loop):
            return False
        alone = Independence(nest := Nest(outlined, root), may_assume=False)
        return only_counts(nest, root) and not alone.holds(root) and self._independence.holds(loop)

    @cached_property
    def _independence(self) -> Independence:
        return Independence(Nest(self.kernel, loops_in(self.kernel.body)[0]), may_assume=False)


def _sums_in_place(loop: Loop) -> bool:
    """Whether a long inner loop gives a result from what the loop stores, so that tiles may pay."""
    stored = {node.memory for node in walk(loop.body) if isinstance(node, Store)}
    sums = [each for each in loops_in(loop.body) if each.results and not copies(each)]
    return any(isinstance(node, Load) and node.memory in stored for node in walk(sums))


def _with_promise(outlined: Kernel) -> Kernel:
    promised = Rewriter().run(outlined)
    for root in loops_in(promised.body):
        root.hints = replace(root.hints, ivdep=(*root.hints.ivdep, Ivdep()))
    return promised


def _may_gain_cheaply(loop: Loop) -> bool:
    """Whether it has only short loops in it, reads one array in several places, or has runs."""
    inner = loops_in(loop.body)
    if (inner and all(copies(each) for each in inner)) or read_ahead.may_gain(loop):
        return True
    if len(inner) == 1:
        return _may_gain_cheaply(inner[0])
    read = [node.memory for node in loop.body if isinstance(node, Load)]
    return not inner and len(set(read)) < len(read)
