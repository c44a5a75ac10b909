"""Changes that gain little by themselves, and give the other rewrites a nest that they can use."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.affine import Affine
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Loop, Node, walk
from clhls.ir.rewriter import Rewriter
from clhls.nests.expansion import expanded, is_unordered
from clhls.nests.interchange import along_rows
from clhls.nests.nest import Nest
from clhls.nests.outline import inline, loops_in, outline, root_of, tidied
from clhls.nests.partial_sums import with_partial_sums
from clhls.nests.restrictions import left_alone, may_assume
from clhls.nests.skewing import gathered
from clhls.nests.swaps import in_pairs
from clhls.nests.unflattening import flat_index, unflattened


def reshaped(kernel: Kernel) -> Kernel | None:
    """None if no loop changes. The buffers must be distinct. The notes say what was done."""
    reshaper = _Reshaper(kernel)
    result = reshaper.run(kernel)
    if not reshaper.rewrites:
        return None
    notes = replace(kernel.notes, rewrites=(*kernel.notes.rewrites, *reshaper.rewrites))
    assumptions = *kernel.assumptions, *reshaper.assumptions
    return tidied(replace(result, notes=notes, assumptions=assumptions))


class _Reshaper(Rewriter):
    """Changes the outermost loops that it can."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._kernel, self._may_assume = kernel, may_assume(kernel)
        self._fixed, self._affine = left_alone(kernel), Affine(kernel.body)
        self._in_bands: set[Node] = set()
        self.rewrites: list[Rewrite] = []
        self.assumptions: list[Node] = []

    def loop(self, loop: Loop) -> None:
        if loop not in self._fixed and (loops_in(loop.body) or flat_index(loop, self._affine)):
            outlined = outline(self._kernel, loop, self._affine.order)
            root = root_of(outlined.kernel)
            if root and (found := self._changed(loop, Nest(outlined.kernel, root))):
                inline(self, loop, replace(outlined, kernel=found[0]))
                self.assumptions += found[0].assumptions
                self.rewrites.append(Rewrite(loop.span, found[1]))
                return
        super().loop(loop)

    def _changed(self, loop: Loop, nest: Nest) -> tuple[Kernel, str] | None:
        if new := in_pairs(nest):
            return new, "unrolls the loop by two, so that each access has one buffer"
        if new := unflattened(nest, may_assume=self._may_assume):
            return new, "makes a loop over rows and one over columns"
        if new := gathered(nest):
            return new, "gathers the updates of each place, which the source scatters"
        if new := along_rows(nest, may_assume=self._may_assume):
            return new, "interchanges the loops, so that the innermost goes along rows"
        if loop in self._in_bands or is_unordered(nest, may_assume=self._may_assume):
            self._in_bands.update(walk(loop.body))
        elif new := expanded(with_partial_sums(nest)):
            return new, "runs the inner loops of a strip of iterations first"
        return None
